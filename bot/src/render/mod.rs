//! An exchange as people see it. Whatever a model, tool or asker wrote is parsed and written anew, so that
//! it cannot ping anyone, link out or pass for a notice.

mod evidence;
mod inline;
mod markdown;
mod pack;
mod safe;
mod table;
mod terminal;
#[cfg(test)]
mod tests;

use harness::exchange::Exchange;
use harness::wording::Wording;

use self::markdown::Block;
use self::pack::Part;
pub use self::safe::{fenced, inert, one_line, thread_title};
pub use self::table::aligned;
pub use self::terminal::terminal;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Slack,
    Discord,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Message {
    /// Discord: the content. Slack: what a notification shows.
    pub text: String,
    /// Slack only.
    pub blocks: Vec<serde_json::Value>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct File {
    pub name: String,
    pub bytes: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Reply {
    /// Never empty.
    pub messages: Vec<Message>,
    pub files: Vec<File>,
}

#[derive(Clone, Copy)]
pub struct Renderer<'a> {
    pub dialect: Dialect,
    pub link_hosts: &'a [String],
    pub wording: &'a Wording,
}

/// When a reply becomes a file, the message keeps this much of its start and this much of its notices.
const EXCERPT: usize = 990;

impl Renderer<'_> {
    /// An ended exchange: the answer or the reason for none, exhibits, notices and the receipt.
    pub fn reply(&self, exchange: &Exchange, max_messages: usize) -> Reply {
        let max_rows = if self.dialect == Dialect::Slack {
            99
        } else {
            25
        };
        let shown = evidence::gather(exchange, self.wording, max_rows);
        let mut reply = self.fit(
            evidence::answer(exchange),
            shown.tables,
            &shown.notes,
            max_messages,
        );
        reply.files.extend(shown.files);
        reply
    }

    /// The placeholder, which names each lookup so far.
    pub fn progress(&self, exchange: &Exchange) -> Message {
        let working = self.wording.say("working", &[]);
        let mut parts = self.parts(&markdown::parse(&working), EXCERPT);
        parts.extend(self.notes(&evidence::steps(exchange, self.wording)));
        self.pack(parts, &working).swap_remove(0)
    }

    /// The host's own Markdown, which may quote untrusted text.
    pub fn host(&self, markdown: &str, max_messages: usize) -> Reply {
        self.fit(markdown, Vec::new(), &[], max_messages)
    }

    fn fit(
        &self,
        source: &str,
        tables: Vec<Block>,
        notes: &[String],
        max_messages: usize,
    ) -> Reply {
        let mut blocks = markdown::parse(source);
        let written = blocks.len();
        blocks.extend(tables);
        let mut parts = self.parts(&blocks, self.dialect.text_limit());
        parts.extend(self.notes(notes));
        let messages = self.pack(parts, source);
        if messages.len() <= max_messages.max(1) {
            return Reply {
                messages,
                files: Vec::new(),
            };
        }

        let mut footer = self.notes(&[self.wording.say("rest_in_file", &[])]);
        footer.extend(self.notes(notes));
        let mut parts = excerpt(self.parts(&blocks, EXCERPT));
        parts.extend(excerpt(footer));
        let tables = terminal::plain(&blocks[written..], false);
        let whole = [source, &tables, &notes.join("\n")].join("\n\n");
        let bytes = safe::unlinked(&inert(whole.trim_end()), self.link_hosts).into_bytes();
        let mut messages = self.pack(parts, source);
        messages.truncate(1);
        Reply {
            messages,
            files: vec![File {
                name: "answer.md".into(),
                bytes,
            }],
        }
    }
}

fn excerpt(parts: Vec<Part>) -> Vec<Part> {
    let mut used = 0;
    let fits = |part: &Part| {
        used += part.size() + 2;
        used <= EXCERPT + 2 && !matches!(part, Part::Table(..))
    };
    parts.into_iter().take(20).take_while(fits).collect()
}
