//! Exchanges as lines of JSON or rows of CSV.

use anyhow::Result;
use harness::exchange::Exchange;
use harness::store::search::Found;
use serde::Serialize;
use tabular::csv::safe_text;

use crate::render::inert;

const COLUMNS: [&str; 21] = [
    "id",
    "asked_at",
    "platform",
    "channel",
    "channel_name",
    "user",
    "user_name",
    "outcome",
    "question",
    "answer",
    "reason",
    "lookups",
    "notices",
    "unverified",
    "ratings",
    "model",
    "input_tokens",
    "cached_tokens",
    "output_tokens",
    "duration_ms",
    "erased",
];

/// How an export is written.
#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum ExportFormat {
    /// Each exchange whole, on one line
    #[default]
    Jsonl,
    /// For a spreadsheet, without the lookups' results
    Csv,
}

impl ExportFormat {
    /// What comes before the first exchange. The byte order mark makes Excel read the file as UTF-8.
    pub fn header(self) -> Vec<u8> {
        match self {
            Self::Jsonl => Vec::new(),
            Self::Csv => format!("\u{feff}{}\r\n", COLUMNS.join(",")).into(),
        }
    }

    pub fn encode(self, page: &[Found]) -> Result<Vec<u8>> {
        match self {
            Self::Jsonl => json_lines(page),
            Self::Csv => csv_rows(page),
        }
    }
}

/// JSON leaves some characters raw that a terminal acts on. Escaped, they still read back the same.
pub fn json(value: &impl Serialize) -> Result<String> {
    let json = serde_json::to_string(value)?;
    if inert(&json) == json {
        return Ok(json);
    }
    let escape = |c: char| match c.to_string() {
        plain if inert(&plain) == plain => plain,
        _ => format!("\\u{:04x}", u32::from(c)),
    };
    Ok(json.chars().map(escape).collect())
}

fn json_lines(page: &[Found]) -> Result<Vec<u8>> {
    let mut lines = String::new();
    for found in page {
        lines += &json(&found.exchange)?;
        lines.push('\n');
    }
    Ok(lines.into())
}

fn csv_rows(page: &[Found]) -> Result<Vec<u8>> {
    let mut writer = csv::WriterBuilder::new()
        .terminator(csv::Terminator::CRLF)
        .from_writer(Vec::new());
    for found in page {
        let cells = row(&found.exchange).map(|cell| safe_text(&inert(&cell)).into_owned());
        writer.write_record(cells)?;
    }
    Ok(writer.into_inner()?)
}

fn row(exchange: &Exchange) -> [String; COLUMNS.len()] {
    fn lines<T>(items: &[T], line: impl Fn(&T) -> String) -> String {
        items.iter().map(line).collect::<Vec<_>>().join("\n")
    }
    [
        exchange.id.clone(),
        exchange.asked_at.to_string(),
        exchange.platform.to_string(),
        exchange.channel.clone(),
        exchange.channel_name.clone(),
        exchange.user.clone(),
        exchange.user_name.clone(),
        exchange.outcome.to_string(),
        exchange.question.clone(),
        exchange.answer.clone().unwrap_or_default(),
        exchange.reason.clone().unwrap_or_default(),
        lines(&exchange.lookups, |lookup| {
            format!("{} {} {}", lookup.tool, lookup.arguments, lookup.status)
        }),
        lines(&exchange.notices, |notice| {
            format!("{}: {}", notice.kind, notice.text)
        }),
        exchange.unverified.join("\n"),
        lines(&exchange.ratings, |rating| {
            format!(
                "{} {} {}",
                super::rating_word(rating),
                rating.user,
                rating.reason
            )
        }),
        exchange.model.clone(),
        exchange.tokens.input.to_string(),
        exchange.tokens.cached.to_string(),
        exchange.tokens.output.to_string(),
        exchange.duration_ms.to_string(),
        exchange.erased.to_string(),
    ]
}
