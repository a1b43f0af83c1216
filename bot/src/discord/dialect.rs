//! Discord's Markdown.

use serde_json::json;

use crate::render::{self, ChatDialect, ChatMessage, Markup, Part};

const MARKUP: Markup = Markup {
    text_limit: 2_000,
    max_table_rows: 25,
    bullet: "- ",
    indent: "  ",
    italic: "*",
    bold: "**",
    struck: "~~",
    note: "-# ",
    has_code_languages: true,
    needs_word_boundary: false,
};

/// How a message is written for Discord.
pub struct DiscordDialect;

impl ChatDialect for DiscordDialect {
    fn markup(&self) -> &'static Markup {
        &MARKUP
    }

    /// The dot is escaped, since Discord would renumber a real list.
    fn list_number(&self, number: &str) -> String {
        format!("{number}\\. ")
    }

    fn escape(&self, text: &str) -> String {
        let mut escaped = String::with_capacity(text.len());
        let mut previous = None;
        let mut characters = text.chars().peekable();
        while let Some(c) = characters.next() {
            let is_special = match c {
                // Inside a word, an underscore is no markup.
                '_' => !(is_in_word(previous) && is_in_word(characters.peek().copied())),
                // Here it could start a heading, or the small print that only the host may use.
                '#' => matches!(previous, None | Some('-' | ' ')),
                _ => "\\*~`|[]<>".contains(c),
            };
            if is_special {
                escaped.push('\\');
            }
            escaped.push(c);
            previous = Some(c);
        }
        escaped
    }

    fn escape_in_code(&self, text: &str) -> String {
        text.to_owned()
    }

    /// The angle brackets turn the link's preview off.
    fn link(&self, url: &str, label: Option<&str>) -> String {
        match label {
            Some(label) => format!("[{label}](<{url}>)"),
            None => format!("<{url}>"),
        }
    }

    fn pack(&self, parts: Vec<Part>, _source: &str) -> Vec<ChatMessage> {
        let texts = parts.into_iter().filter_map(|part| match part {
            Part::Text(text) | Part::Note(text) => Some(text),
            Part::Table(_) => None,
        });
        let contents = render::join(texts, "\n", MARKUP.text_limit);
        contents
            .into_iter()
            .map(|content| ChatMessage {
                fields: json!({"content": content}),
            })
            .collect()
    }

    /// The same text, with no links and no buttons.
    fn plainer(
        &self,
        message: &ChatMessage,
        _as_code: &dyn Fn(Vec<Vec<String>>) -> Vec<Part>,
    ) -> Option<ChatMessage> {
        if message.fields.get("components").is_some() {
            return None;
        }
        let content = render::unlinked(message.fields["content"].as_str()?, &[]);
        Some(ChatMessage {
            fields: json!({"content": content, "components": []}),
        })
    }
}

fn is_in_word(neighbour: Option<char>) -> bool {
    neighbour.is_some_and(|c| c.is_ascii_alphanumeric())
}
