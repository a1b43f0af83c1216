//! Cuts blocks into parts that fit a platform's limits, and packs the parts into messages.

use harness::wording::Phrase;
use tabular::{Cell, Table};

use super::dialect::{NativeTable, Part, size};
use super::inline::chunks;
use super::markdown::{Block, Line, Style};
use super::{ChatMessage, EXCERPT, PART_GAP, Renderer, safe, table};

/// A note's line fits an excerpt, beside the note that says where the rest is.
const MAX_NOTE_LINE: usize = EXCERPT - 120;

impl Renderer {
    pub(super) fn parts(&self, blocks: &[Block], limit: usize) -> Vec<Part> {
        let mut parts = Vec::new();
        for block in blocks {
            match block {
                Block::Prose(lines) => parts.extend(self.prose(lines, limit)),
                Block::Code { language, text } => parts.extend(self.code(language, text, limit)),
                Block::Table(rows) => match self.native(rows) {
                    Some(part) => parts.push(part),
                    None => parts.extend(self.code("", &table::narrow(rows), limit)),
                },
            }
        }
        parts
    }

    pub(super) fn notes(&self, notes: &[String]) -> Vec<Part> {
        let mark = self.dialect.markup().note;
        let mut parts = Vec::new();
        for note in notes {
            let note = Line::of_text(safe::one_line(note), Style::default());
            for line in self.line(&note, MAX_NOTE_LINE) {
                if !line.is_empty() {
                    parts.push(Part::Note(format!("{mark}{line}")));
                }
            }
        }
        parts
    }

    /// Gives at least one message. A part is never split, so messages end between blocks where they can.
    pub(super) fn pack(&self, mut parts: Vec<Part>, source: &str) -> Vec<ChatMessage> {
        if parts.is_empty() {
            parts = self.notes(&[self.wording.say(Phrase::NothingToShow, &[])]);
        }
        self.dialect
            .pack(merge(parts, self.dialect.markup().text_limit), source)
    }

    /// The message in each plainer form that its platform has, the plainest last.
    pub fn plainer_forms(&self, message: &ChatMessage) -> Vec<ChatMessage> {
        let as_code = |mut cells: Vec<Vec<String>>| {
            let columns = cells.remove(0);
            let rows = cells
                .into_iter()
                .map(|row| row.into_iter().map(Cell::Text).collect::<Vec<_>>())
                .collect();
            let text = table::narrow(&Table {
                columns,
                rows,
                truncated: false,
            });
            self.code("", &text, self.dialect.markup().text_limit)
        };
        let plainer = |message: &ChatMessage| self.dialect.plainer(message, &as_code);
        std::iter::successors(plainer(message), plainer).collect()
    }

    fn prose(&self, lines: &[Line], limit: usize) -> Vec<Part> {
        let lines = lines.iter().flat_map(|line| self.line(line, limit));
        join(lines, "\n", limit)
            .into_iter()
            .filter(|text| !text.trim().is_empty())
            .map(Part::Text)
            .collect()
    }

    fn code(&self, language: &str, text: &str, limit: usize) -> Vec<Part> {
        let language = if self.dialect.markup().has_code_languages {
            language
        } else {
            ""
        };
        let room = limit - language.len() - "```\n\n```".len();
        let text = safe::unlinked(text.trim_end(), &self.link_hosts);
        let lines = text.lines().flat_map(|line| match self.verbatim(line) {
            whole if size(&whole) <= room => vec![whole],
            _ => join(chunks(line).map(|chunk| self.verbatim(chunk)), "", room),
        });
        join(lines, "\n", room)
            .into_iter()
            .map(|text| Part::Text(format!("```{language}\n{text}\n```")))
            .collect()
    }

    /// The table as a part for the platform to draw, if the platform can.
    fn native(&self, rows: &Table) -> Option<Part> {
        let mut cells = table::texts(rows);
        let is_numeric = table::numeric_columns(&cells);
        for cell in cells.iter_mut().flatten() {
            *cell = safe::unlinked(cell, &self.link_hosts);
        }
        let table = NativeTable { cells, is_numeric };
        self.dialect.draws(&table).then_some(Part::Table(table))
    }
}

/// Joins neighbours for as long as they stay within the limit.
pub fn join(texts: impl Iterator<Item = String>, glue: &str, limit: usize) -> Vec<String> {
    let mut joined: Vec<String> = Vec::new();
    let mut used = 0;
    for text in texts {
        let needed = size(&text);
        match joined.last_mut() {
            Some(last) if used + glue.len() + needed <= limit => {
                last.extend([glue, &text]);
                used += glue.len() + needed;
            }
            _ => {
                joined.push(text);
                used = needed;
            }
        }
    }
    joined
}

/// Runs of text are joined within the limit, and so are runs of notes.
fn merge(parts: Vec<Part>, limit: usize) -> Vec<Part> {
    let mut merged = Vec::new();
    for part in parts {
        let fits = merged
            .last()
            .is_some_and(|last: &Part| last.size() + PART_GAP + part.size() <= limit);
        match (merged.last_mut(), part) {
            (Some(Part::Text(last)), Part::Text(text)) if fits => last.extend(["\n\n", &text]),
            (Some(Part::Note(last)), Part::Note(text)) if fits => last.extend(["\n", &text]),
            (_, part) => merged.push(part),
        }
    }
    merged
}
