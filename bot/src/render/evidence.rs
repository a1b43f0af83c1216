//! What the host shows beside an answer: exhibits, notices and the receipt.

use harness::Step;
use harness::exchange::Exchange;
use harness::exhibit::{Exhibit, Form};
use harness::tools::LookupStatus;
use harness::wording::{Phrase, Wording};
use tabular::Table;

use super::Attachment;
use super::chart::chart_png;
use super::markdown::{Block, Line, Span, Style};
use super::safe::one_line;

/// A table with more text than this shows only its first rows.
const TABLE_TEXT: usize = 5_000;
const PREVIEW_ROWS: usize = 10;
const STEPS: usize = 8;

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
    // A reason often is the notice.
    let notices = exchange
        .notices
        .iter()
        .filter(|notice| notice.text != answer(exchange));
    extras
        .notes
        .extend(notices.map(|notice| format!("⚠️ {}", notice.text)));
    for exhibit in &exchange.exhibits {
        extras.add(exhibit, wording, max_rows);
    }
    extras.notes.extend(receipt(exchange, wording));
    extras
}

/// The latest lookups, a line each.
pub fn steps(steps: &[Step], wording: &Wording) -> Vec<String> {
    // A name that the model invented is its own text, which must not pass for the host's.
    let known = steps.iter().filter(|step| step.tool.is_known());
    let mut lines: Vec<_> = known
        .map(|step| format!("{} {}", status_sign(step.status), step.tool))
        .collect();
    if lines.len() > STEPS {
        let earlier = lines.len() - STEPS;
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

fn receipt(exchange: &Exchange, wording: &Wording) -> Option<String> {
    let mut tally: Vec<(String, Option<Phrase>, usize)> = Vec::new();
    for lookup in exchange
        .lookups
        .iter()
        .filter(|lookup| lookup.tool.is_known())
    {
        let name = lookup.tool.to_string();
        let flaw = match lookup.status {
            LookupStatus::Ok => lookup.partial.then_some(Phrase::ReceiptPartial),
            LookupStatus::Pending => Some(Phrase::ReceiptUnfinished),
            LookupStatus::Error | LookupStatus::Refused => Some(Phrase::ReceiptFailed),
        };
        match tally
            .iter_mut()
            .find(|entry| entry.0 == name && entry.1 == flaw)
        {
            Some((.., count)) => *count += 1,
            None => tally.push((name, flaw, 1)),
        }
    }
    let entries = tally.into_iter().map(|(name, flaw, count)| {
        let times = if count > 1 {
            format!(" ×{count}")
        } else {
            String::new()
        };
        let flaw = flaw
            .map(|key| format!(" ({})", wording.say(key, &[])))
            .unwrap_or_default();
        name + &times + &flaw
    });
    let lookups = entries.collect::<Vec<_>>().join(", ");
    (!lookups.is_empty()).then(|| wording.say(Phrase::Receipt, &[("lookups", &lookups)]))
}

impl AnswerExtras {
    fn add(&mut self, exhibit: &Exhibit, wording: &Wording, max_rows: usize) {
        let (table, total) = (&exhibit.table, exhibit.table.rows.len());
        // The model wrote the title, so a note quotes little of it.
        let title = format!("“{}”", super::safe::summary(&exhibit.title, 40));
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
            Form::Table => {
                let extras = rows_that_fit(table, max_rows);
                if extras < total {
                    self.notes.push(
                        wording.say(Phrase::FirstRows, &[("shown", &extras), ("total", &total)]),
                    );
                    self.attach_rows(exhibit);
                }
                let style = Style {
                    bold: true,
                    ..Style::default()
                };
                let spans = vec![Span {
                    text: one_line(&exhibit.title),
                    style,
                    link: None,
                }];
                let rows = Table {
                    columns: table.columns.clone(),
                    rows: table.rows[..extras].to_vec(),
                    truncated: false,
                };
                self.tables.extend([
                    Block::Prose(vec![Line {
                        spans,
                        ..Line::default()
                    }]),
                    Block::Table(rows),
                ]);
            }
        }
        if table.truncated {
            self.notes
                .push(wording.say(Phrase::RowsLeftOut, &[("title", &title), ("total", &total)]));
        }
    }

    fn attach_rows(&mut self, exhibit: &Exhibit) {
        self.attach(exhibit, "csv", tabular::csv::write(&exhibit.table));
    }

    /// The name is only letters, digits and hyphens: no path, address or mention.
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
            .take(48)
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

fn rows_that_fit(table: &Table, max_rows: usize) -> usize {
    let mut used = 0;
    let fitting = table.rows.iter().take(max_rows).take_while(|row| {
        used += row
            .iter()
            .map(|cell| cell.to_string().len() + 2)
            .sum::<usize>();
        used <= TABLE_TEXT
    });
    match fitting.count() {
        all if all == table.rows.len() => all,
        some => some.min(PREVIEW_ROWS),
    }
}
