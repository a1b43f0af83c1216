//! Slack's mrkdwn and Block Kit.

use serde_json::{Value, json};

use crate::render::{self, ChatDialect, ChatMessage, Markup, NativeTable, Part};

const MARKUP: Markup = Markup {
    text_limit: 3_000,
    max_table_rows: MAX_TABLE_LINES - 1,
    bullet: "• ",
    indent: "    ",
    italic: "_",
    bold: "*",
    struck: "~",
    note: "",
    has_code_languages: false,
    needs_word_boundary: true,
};
/// Slack takes 50 blocks, and the surface adds two of its own.
const MAX_BLOCKS: usize = 48;
const MAX_MESSAGE_TEXT: usize = 12_000;
/// The header counts as one.
const MAX_TABLE_LINES: usize = 100;
const MAX_TABLE_COLUMNS: usize = 20;
const MAX_TABLE_TEXT: usize = 9_000;

/// How a message is written for Slack.
pub struct SlackDialect;

/// The blocks of one message, as it is being filled.
#[derive(Default)]
struct Blocks {
    blocks: Vec<Value>,
    text_size: usize,
    has_table: bool,
}

impl ChatDialect for SlackDialect {
    fn markup(&self) -> &'static Markup {
        &MARKUP
    }

    fn list_number(&self, number: &str) -> String {
        format!("{number}. ")
    }

    /// Slack has no escape for a backtick, which could close the code span around an address.
    fn escape(&self, text: &str) -> String {
        escape_entities(&text.replace('`', "ˋ"))
    }

    fn escape_in_code(&self, text: &str) -> String {
        escape_entities(text)
    }

    fn link(&self, url: &str, label: Option<&str>) -> String {
        let url = escape_entities(url);
        match label {
            Some(label) => format!("<{url}|{label}>"),
            None => format!("<{url}>"),
        }
    }

    fn draws(&self, table: &NativeTable) -> bool {
        table.cells.len() <= MAX_TABLE_LINES
            && table.is_numeric.len() <= MAX_TABLE_COLUMNS
            && table.size() <= MAX_TABLE_TEXT
    }

    fn pack(&self, parts: Vec<Part>, source: &str) -> Vec<ChatMessage> {
        let mut messages: Vec<Blocks> = Vec::new();
        for part in parts {
            match messages.last_mut() {
                Some(last) if last.has_room_for(&part) => last.push(part),
                _ => messages.push_mut(Blocks::default()).push(part),
            }
        }
        // With blocks, `text` is only what a notification shows.
        let text = escape_entities(&render::thread_title(&source.replace(['*', '`', '#'], "")));
        let with_text = |message: Blocks| {
            let mut fields = json!({"text": text});
            fields["blocks"] = message.blocks.into();
            ChatMessage { fields }
        };
        messages.into_iter().map(with_text).collect()
    }

    /// A table first becomes code blocks, and then all blocks become plain text.
    fn plainer(
        &self,
        message: &ChatMessage,
        as_code: &dyn Fn(Vec<Vec<String>>) -> Vec<Part>,
    ) -> Option<ChatMessage> {
        let blocks = message.fields.get("blocks")?.as_array()?;
        let Some(at) = blocks.iter().position(|block| block["type"] == "table") else {
            let texts = blocks.iter().filter_map(|block| {
                block["text"]["text"]
                    .as_str()
                    .or(block["elements"][0]["text"].as_str())
            });
            let text = texts.collect::<Vec<_>>().join("\n\n");
            return Some(ChatMessage {
                fields: json!({"text": text}),
            });
        };
        let mut code = Blocks::default();
        for part in as_code(cells_of(&blocks[at])) {
            code.push(part);
        }
        let mut fields = message.fields.clone();
        fields["blocks"] = [&blocks[..at], &code.blocks, &blocks[at + 1..]]
            .concat()
            .into();
        Some(ChatMessage { fields })
    }
}

impl Blocks {
    /// Slack allows one table in a message.
    fn has_room_for(&self, part: &Part) -> bool {
        let is_second_table = self.has_table && matches!(part, Part::Table(_));
        !is_second_table
            && self.blocks.len() < MAX_BLOCKS
            && self.text_size + part.size() <= MAX_MESSAGE_TEXT
    }

    fn push(&mut self, part: Part) {
        self.text_size += part.size();
        let block = match part {
            Part::Text(text) => json!({"type": "section", "text": mrkdwn(&text), "expand": true}),
            Part::Note(text) => json!({"type": "context", "elements": [mrkdwn(&text)]}),
            Part::Table(table) => {
                self.has_table = true;
                table_block(&table)
            }
        };
        self.blocks.push(block);
    }
}

fn table_block(table: &NativeTable) -> Value {
    let mut rows: Vec<Value> = Vec::new();
    for row in &table.cells {
        rows.push(row.iter().map(|text| table_cell(text)).collect());
    }
    let mut settings = Vec::new();
    for &is_numeric in &table.is_numeric {
        let align = if is_numeric { "right" } else { "left" };
        settings.push(json!({"align": align, "is_wrapped": true}));
    }
    json!({"type": "table", "rows": rows, "column_settings": settings})
}

fn cells_of(table: &Value) -> Vec<Vec<String>> {
    let items = |list: &Value| list.as_array().cloned().unwrap_or_default();
    let text = |cell: &Value| cell["text"].as_str().unwrap_or_default().to_owned();
    items(&table["rows"])
        .iter()
        .map(|row| items(row).iter().map(text).collect())
        .collect()
}

fn table_cell(text: &str) -> Value {
    // Slack refuses an empty cell.
    let text = if text.is_empty() { "–" } else { text };
    json!({"type": "raw_text", "text": text})
}

/// `verbatim` keeps Slack from making links and mentions of its own.
fn mrkdwn(text: &str) -> Value {
    json!({"type": "mrkdwn", "text": text, "verbatim": true})
}

fn escape_entities(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}
