//! Blocks into parts that fit a platform's limits, and parts into messages.

use serde_json::{Value, json};
use tabular::Table;

use super::inline::{chunks, size, slack_escape};
use super::markdown::{Block, Line, Span};
use super::{Dialect, EXCERPT, Message, Renderer, safe, table};

/// Slack takes 50 blocks, and the adapter adds its own.
const SLACK_BLOCKS: usize = 48;
const SLACK_MESSAGE: usize = 12_000;
const SLACK_TABLE_ROWS: usize = 100;
const SLACK_TABLE_COLUMNS: usize = 20;
const SLACK_TABLE_TEXT: usize = 9_000;

pub enum Part {
    Text(String),
    /// The host's small print.
    Note(String),
    /// A Slack table block, and the size of its text.
    Table(Value, usize),
}

impl Part {
    pub fn size(&self) -> usize {
        match self {
            Self::Text(text) | Self::Note(text) => size(text),
            Self::Table(_, size) => *size,
        }
    }
}

impl Dialect {
    /// A Discord message, or a Slack section.
    pub(super) fn text_limit(self) -> usize {
        if self == Self::Slack { 3_000 } else { 2_000 }
    }
}

impl Renderer<'_> {
    pub(super) fn parts(&self, blocks: &[Block], limit: usize) -> Vec<Part> {
        let parts = |block: &Block| match block {
            Block::Prose(lines) => {
                let lines = lines.iter().flat_map(|line| self.line(line, limit));
                join(lines, "\n", limit)
                    .into_iter()
                    .filter(|text| !text.trim().is_empty())
                    .map(Part::Text)
                    .collect()
            }
            Block::Code { language, text } => self.code(language, text, limit),
            Block::Table(rows) => match self.native(rows) {
                Some(part) => vec![part],
                None => self.code("", &table::narrow(rows), limit),
            },
        };
        blocks.iter().flat_map(parts).collect()
    }

    pub(super) fn notes(&self, notes: &[String]) -> Vec<Part> {
        let mark = if self.dialect == Dialect::Discord {
            "-# "
        } else {
            ""
        };
        let lines = |note: &String| {
            let spans = vec![Span {
                text: safe::one_line(note),
                ..Span::default()
            }];
            self.line(
                &Line {
                    spans,
                    ..Line::default()
                },
                EXCERPT - 120,
            )
        };
        notes
            .iter()
            .flat_map(lines)
            .filter(|line| !line.is_empty())
            .map(|line| Part::Note(format!("{mark}{line}")))
            .collect()
    }

    /// At least one message. A part is never split, so messages end between blocks where they can.
    pub(super) fn pack(&self, mut parts: Vec<Part>, source: &str) -> Vec<Message> {
        if parts.is_empty() {
            parts = self.notes(&[self.wording.say("nothing_to_show", &[])]);
        }
        match self.dialect {
            Dialect::Discord => pack_discord(parts),
            Dialect::Slack => pack_slack(parts, source),
        }
    }

    fn code(&self, language: &str, text: &str, limit: usize) -> Vec<Part> {
        let language = if self.dialect == Dialect::Discord {
            language
        } else {
            ""
        };
        let room = limit - language.len() - "```\n\n```".len();
        let text = safe::unlinked(text.trim_end(), self.link_hosts);
        let lines = text.lines().flat_map(|line| match self.verbatim(line) {
            whole if size(&whole) <= room => vec![whole],
            _ => join(chunks(line).map(|chunk| self.verbatim(chunk)), "", room),
        });
        join(lines, "\n", room)
            .into_iter()
            .map(|text| Part::Text(format!("```{language}\n{text}\n```")))
            .collect()
    }

    fn native(&self, table: &Table) -> Option<Part> {
        if self.dialect != Dialect::Slack
            || table.rows.len() >= SLACK_TABLE_ROWS
            || table.columns.len() > SLACK_TABLE_COLUMNS
        {
            return None;
        }
        let mut total = 0;
        let mut cell = |text: &String| {
            // Slack refuses an empty cell.
            let text = if text.is_empty() {
                "–".into()
            } else {
                safe::unlinked(text, self.link_hosts)
            };
            total += size(&text);
            json!({"type": "raw_text", "text": text})
        };
        let texts = table::texts(table);
        let rows: Vec<Vec<_>> = texts
            .iter()
            .map(|row| row.iter().map(&mut cell).collect())
            .collect();
        let setting = |is_numeric| json!({"align": if is_numeric { "right" } else { "left" }, "is_wrapped": true});
        let settings: Vec<_> = table::numeric_columns(&texts)
            .into_iter()
            .map(setting)
            .collect();
        (total <= SLACK_TABLE_TEXT).then(|| {
            Part::Table(
                json!({"type": "table", "rows": rows, "column_settings": settings}),
                total,
            )
        })
    }
}

/// Joins neighbours for as long as they stay within the limit.
fn join(texts: impl Iterator<Item = String>, glue: &str, limit: usize) -> Vec<String> {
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
            .is_some_and(|last: &Part| last.size() + 2 + part.size() <= limit);
        match (merged.last_mut(), part) {
            (Some(Part::Text(last)), Part::Text(text)) if fits => last.extend(["\n\n", &text]),
            (Some(Part::Note(last)), Part::Note(text)) if fits => last.extend(["\n", &text]),
            (_, part) => merged.push(part),
        }
    }
    merged
}

fn pack_discord(parts: Vec<Part>) -> Vec<Message> {
    let limit = Dialect::Discord.text_limit();
    let texts = merge(parts, limit)
        .into_iter()
        .filter_map(|part| match part {
            Part::Text(text) | Part::Note(text) => Some(text),
            Part::Table(..) => None,
        });
    join(texts, "\n", limit)
        .into_iter()
        .map(|text| Message {
            text,
            blocks: Vec::new(),
        })
        .collect()
}

fn pack_slack(parts: Vec<Part>, source: &str) -> Vec<Message> {
    let text = slack_escape(&safe::thread_title(&source.replace(['*', '`', '#'], "")));
    let mrkdwn = |text| json!({"type": "mrkdwn", "text": text, "verbatim": true});
    let mut messages: Vec<Message> = Vec::new();
    let (mut used, mut has_table) = (0, false);
    for part in merge(parts, Dialect::Slack.text_limit()) {
        let (needed, is_table) = (part.size(), matches!(part, Part::Table(..)));
        let block = match part {
            Part::Text(text) => json!({"type": "section", "text": mrkdwn(text), "expand": true}),
            Part::Note(text) => json!({"type": "context", "elements": [mrkdwn(text)]}),
            Part::Table(block, _) => block,
        };
        // Slack allows one table in a message.
        let fits = used + needed <= SLACK_MESSAGE && !(has_table && is_table);
        match messages
            .last_mut()
            .filter(|last| fits && last.blocks.len() < SLACK_BLOCKS)
        {
            Some(last) => last.blocks.push(block),
            None => {
                messages.push(Message {
                    text: text.clone(),
                    blocks: vec![block],
                });
                (used, has_table) = (0, false);
            }
        }
        used += needed;
        has_table |= is_table;
    }
    messages
}
