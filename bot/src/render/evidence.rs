//! What the host shows beside an answer: exhibits, notices and the receipt.

use harness::evidence::{QUERY_TOOL, SHOW_TOOL, chart_png};
use harness::exchange::{Exchange, Exhibit, Form, Lookup, LookupStatus};
use harness::wording::Wording;
use tabular::Table;

use super::File;
use super::markdown::{Block, Line, Span, Style};
use super::safe::one_line;

/// A table with more text than this shows only its first rows.
const TABLE_TEXT: usize = 5_000;
const PREVIEW_ROWS: usize = 10;
const STEPS: usize = 8;

#[derive(Default)]
pub struct Shown {
    pub tables: Vec<Block>,
    pub files: Vec<File>,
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

pub fn gather(exchange: &Exchange, wording: &Wording, max_rows: usize) -> Shown {
    let mut shown = Shown::default();
    // A reason often is the notice.
    let notices = exchange
        .notices
        .iter()
        .filter(|notice| notice.text != answer(exchange));
    shown
        .notes
        .extend(notices.map(|notice| format!("⚠️ {}", notice.text)));
    for exhibit in &exchange.exhibits {
        shown.add(exhibit, wording, max_rows);
    }
    shown.notes.extend(receipt(exchange, wording));
    shown
}

/// The latest lookups, a line each.
pub fn steps(exchange: &Exchange, wording: &Wording) -> Vec<String> {
    let step = |(name, lookup): (String, &Lookup)| match lookup.status {
        LookupStatus::Pending => format!("… {name}"),
        LookupStatus::Ok => format!("✓ {name}"),
        LookupStatus::Error | LookupStatus::Refused => format!("✗ {name}"),
    };
    let mut steps: Vec<_> = named(exchange).map(step).collect();
    if steps.len() > STEPS {
        let earlier = steps.len() - STEPS;
        steps.splice(
            ..earlier,
            [wording.say("working_earlier", &[("count", &earlier)])],
        );
    }
    steps
}

/// Lookups of real tools. A name that the model invented is its text, not the host's.
fn named(exchange: &Exchange) -> impl Iterator<Item = (String, &Lookup)> {
    exchange
        .lookups
        .iter()
        .filter_map(|lookup| match lookup.server.as_str() {
            "" => [QUERY_TOOL, SHOW_TOOL]
                .contains(&lookup.tool.as_str())
                .then(|| (lookup.tool.clone(), lookup)),
            server => Some((format!("{server}/{}", lookup.tool), lookup)),
        })
}

fn receipt(exchange: &Exchange, wording: &Wording) -> Option<String> {
    let mut tally: Vec<(String, Option<&str>, usize)> = Vec::new();
    for (name, lookup) in named(exchange) {
        let flaw = match lookup.status {
            LookupStatus::Ok => lookup.partial.then_some("receipt_partial"),
            LookupStatus::Pending => Some("receipt_unfinished"),
            LookupStatus::Error | LookupStatus::Refused => Some("receipt_failed"),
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
    (!lookups.is_empty()).then(|| wording.say("receipt", &[("lookups", &lookups)]))
}

impl Shown {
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
                        .push(wording.say("chart_as_rows", &[("title", &title)]));
                    self.attach_rows(exhibit);
                }
            },
            Form::Table => {
                let shown = rows_that_fit(table, max_rows);
                if shown < total {
                    self.notes
                        .push(wording.say("first_rows", &[("shown", &shown), ("total", &total)]));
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
                    rows: table.rows[..shown].to_vec(),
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
                .push(wording.say("rows_left_out", &[("title", &title), ("total", &total)]));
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
        self.files.push(File { name, bytes });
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
