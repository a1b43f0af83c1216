//! What the host shows beside an answer: exhibits, notices and the receipt.

use harness::Step;
use harness::exchange::Exchange;
use harness::exhibit::{Exhibit, Form};
use harness::tools::LookupStatus;
use harness::wording::{Phrase, Wording};
use tabular::Table;

use super::Attachment;
use super::chart::chart_png;
use super::markdown::{Block, Line, Style};
use super::safe::{one_line, summary};

/// A table with more text than this shows only its first rows.
const MAX_TABLE_TEXT: usize = 5_000;
const PREVIEW_ROWS: usize = 10;
const MAX_STEPS_SHOWN: usize = 8;
/// The model writes an exhibit's title, so the host's notes quote no more of it than this.
const QUOTED_TITLE_CHARS: usize = 40;
const MAX_FILE_STEM_CHARS: usize = 48;
const CELL_GAP: usize = 2;

/// All that goes with an answer's text.
#[derive(Default)]
pub struct AnswerExtras {
    pub tables: Vec<Block>,
    pub files: Vec<Attachment>,
    /// One line each, the receipt last.
    pub notes: Vec<String>,
}

pub fn answer(exchange: &Exchange) -> &str {
    exchange
        .answer
        .as_deref()
        .or(exchange.reason.as_deref())
        .unwrap_or_default()
}

pub fn gather(exchange: &Exchange, wording: &Wording, max_rows: usize) -> AnswerExtras {
    let mut extras = AnswerExtras::default();
    for notice in &exchange.notices {
        // The reason for having no answer is often a notice too, and is not shown twice.
        if notice.text != answer(exchange) {
            extras.notes.push(format!("⚠️ {}", notice.text));
        }
    }
    for exhibit in &exchange.exhibits {
        extras.add(exhibit, wording, max_rows);
    }
    if let Some(receipt) = super::receipt::line(exchange, wording) {
        extras.notes.push(receipt);
    }
    extras
}

/// The latest lookups, a line each.
pub fn steps(steps: &[Step], wording: &Wording) -> Vec<String> {
    // A name that the model invented is its own text, which must not pass for the host's.
    let known = steps.iter().filter(|step| step.tool.is_known());
    let mut lines: Vec<_> = known
        .map(|step| format!("{} {}", status_sign(step.status), step.tool))
        .collect();
    if lines.len() > MAX_STEPS_SHOWN {
        let earlier = lines.len() - MAX_STEPS_SHOWN;
        lines.splice(
            ..earlier,
            [wording.say(Phrase::WorkingEarlier, &[("count", &earlier)])],
        );
    }
    lines
}

fn status_sign(status: LookupStatus) -> char {
    match status {
        LookupStatus::Pending => '…',
        LookupStatus::Ok => '✓',
        LookupStatus::Error | LookupStatus::Refused => '✗',
    }
}

impl AnswerExtras {
    fn add(&mut self, exhibit: &Exhibit, wording: &Wording, max_rows: usize) {
        let table = &exhibit.table;
        let total = exhibit.table.rows.len();
        let title = format!("“{}”", summary(&exhibit.title, QUOTED_TITLE_CHARS));
        match exhibit.form {
            Form::Csv => self.attach_rows(exhibit),
            Form::Bar | Form::Line => match chart_png(exhibit) {
                Ok(png) => self.attach(exhibit, "png", png),
                Err(error) => {
                    tracing::warn!("a chart could not be drawn: {error:#}");
                    self.notes
                        .push(wording.say(Phrase::ChartAsRows, &[("title", &title)]));
                    self.attach_rows(exhibit);
                }
            },
            Form::Table => self.add_table(exhibit, wording, max_rows),
        }
        if table.truncated {
            self.notes
                .push(wording.say(Phrase::RowsLeftOut, &[("title", &title), ("total", &total)]));
        }
    }

    /// Shows a table under its title. If only its first rows fit, all of them are attached too.
    fn add_table(&mut self, exhibit: &Exhibit, wording: &Wording, max_rows: usize) {
        let table = &exhibit.table;
        let total = table.rows.len();
        let shown = rows_that_fit(table, max_rows);
        if shown < total {
            let note = wording.say(Phrase::FirstRows, &[("shown", &shown), ("total", &total)]);
            self.notes.push(note);
            self.attach_rows(exhibit);
        }
        let bold = Style {
            bold: true,
            ..Style::default()
        };
        let title = Line::of_text(one_line(&exhibit.title), bold);
        self.tables.push(Block::Prose(vec![title]));
        self.tables
            .push(Block::Table(harness::evidence::readable(&Table {
                columns: table.columns.clone(),
                rows: table.rows.iter().take(shown).collect(),
                truncated: false,
            })));
    }

    fn attach_rows(&mut self, exhibit: &Exhibit) {
        self.attach(exhibit, "csv", tabular::csv::write(&exhibit.table));
    }

    /// Attaches a file that is named for the exhibit's title. Only the title's letters and digits are used, so the name
    /// holds no path, address or mention.
    fn attach(&mut self, exhibit: &Exhibit, extension: &str, bytes: Vec<u8>) {
        let words = exhibit
            .title
            .split(|c: char| !c.is_alphanumeric())
            .filter(|word| !word.is_empty());
        let stem: String = words
            .collect::<Vec<_>>()
            .join("-")
            .to_lowercase()
            .chars()
            .take(MAX_FILE_STEM_CHARS)
            .collect();
        let stem = if stem.is_empty() {
            "results"
        } else {
            stem.trim_end_matches('-')
        };
        let mut name = format!("{stem}.{extension}");
        if self.files.iter().any(|file| file.name == name) {
            name = format!("{stem}_{}.{extension}", self.files.len() + 1);
        }
        self.files.push(Attachment { name, bytes });
    }
}

/// How many rows to show: all of them if they fit, or else only a preview.
fn rows_that_fit(table: &Table, max_rows: usize) -> usize {
    let mut used = 0;
    for (index, row) in table.rows.iter().enumerate() {
        for cell in row.cells() {
            used += cell.to_string().len() + CELL_GAP;
        }
        if index == max_rows || used > MAX_TABLE_TEXT {
            return index.min(PREVIEW_ROWS);
        }
    }
    table.rows.len()
}
