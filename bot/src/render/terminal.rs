//! An exchange in a terminal.

use harness::exchange::Exchange;
use harness::wording::Wording;

use super::markdown::{self, Block, Line, Marker};
use super::{Attachment, aligned, evidence, safe};

/// Starts each of the host's lines, and appears in no one else's.
const HOST_MARK: char = '▌';
const MAX_ROWS: usize = 100;
// ANSI's codes for the two styles.
const BOLD: &str = "1";
const DIM: &str = "2";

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
            DIM,
            colour,
        ));
    }
    (text.trim_start_matches('\n').to_owned(), extras.files)
}

pub(super) fn plain(blocks: &[Block], colour: bool) -> String {
    let mut texts = Vec::new();
    for block in blocks {
        let text = match block {
            Block::Prose(lines) => {
                let lines: Vec<_> = lines.iter().map(|line| plain_line(line, colour)).collect();
                lines.join("\n")
            }
            Block::Code { text, .. } => text.trim_end().to_owned(),
            Block::Table(table) => aligned(table),
        };
        if !text.is_empty() {
            texts.push(text);
        }
    }
    texts.join("\n\n")
}

fn plain_line(line: &Line, colour: bool) -> String {
    let marker = match &line.marker {
        None => String::new(),
        Some(Marker::Bullet) => "- ".into(),
        Some(Marker::Number(number)) => format!("{number}. "),
    };
    let quote = if line.quoted { "> " } else { "" };
    let indent = "  ".repeat(line.indent);
    let mut plain = format!("{quote}{indent}{marker}");
    for span in &line.spans {
        let mut text = span.spelled_out();
        if span.style.struck {
            text = format!("~~{text}~~");
        }
        plain += &paint(&text, BOLD, colour && span.style.bold);
    }
    plain
}

fn paint(text: &str, code: &str, colour: bool) -> String {
    if colour {
        format!("\x1b[{code}m{text}\x1b[0m")
    } else {
        text.to_owned()
    }
}
