//! An exchange in a terminal.

use harness::exchange::Exchange;
use harness::wording::Wording;

use super::markdown::{self, Block, Line, Marker, Span};
use super::{Attachment, aligned, evidence, safe};

/// Starts each of the host's lines, and appears in no one else's.
const HOST_MARK: char = '▌';
const MAX_ROWS: usize = 100;

/// The text to print, and the files to save beside it.
pub fn terminal(exchange: &Exchange, wording: &Wording, colour: bool) -> (String, Vec<Attachment>) {
    let extras = evidence::gather(exchange, wording, MAX_ROWS);
    let mut blocks = markdown::parse(evidence::answer(exchange));
    blocks.extend(extras.tables);
    let mut text = plain(&blocks, colour).replace(HOST_MARK, "|");
    for (number, note) in extras.notes.iter().enumerate() {
        text.push_str(if number == 0 { "\n\n" } else { "\n" });
        text.push_str(&paint(
            &format!("{HOST_MARK} {}", safe::one_line(note)),
            "2",
            colour,
        ));
    }
    (text.trim_start_matches('\n').to_owned(), extras.files)
}

pub(super) fn plain(blocks: &[Block], colour: bool) -> String {
    let block = |block: &Block| match block {
        Block::Prose(lines) => lines
            .iter()
            .map(|each| line(each, colour))
            .collect::<Vec<_>>()
            .join("\n"),
        Block::Code { text, .. } => text.trim_end().to_owned(),
        Block::Table(table) => aligned(table),
    };
    blocks
        .iter()
        .map(block)
        .filter(|text| !text.is_empty())
        .collect::<Vec<_>>()
        .join("\n\n")
}

fn line(line: &Line, colour: bool) -> String {
    let marker = match &line.marker {
        None => String::new(),
        Some(Marker::Bullet) => "- ".into(),
        Some(Marker::Number(number)) => format!("{number}. "),
    };
    let span = |span: &Span| {
        let text = if span.style.struck {
            format!("~~{}~~", span.spelled_out())
        } else {
            span.spelled_out()
        };
        paint(&text, "1", colour && span.style.bold)
    };
    let spans: String = line.spans.iter().map(span).collect();
    format!(
        "{}{}{marker}{spans}",
        if line.quoted { "> " } else { "" },
        "  ".repeat(line.indent)
    )
}

fn paint(text: &str, code: &str, colour: bool) -> String {
    if colour {
        format!("\x1b[{code}m{text}\x1b[0m")
    } else {
        text.to_owned()
    }
}
