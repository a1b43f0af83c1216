//! An exchange as people see it. Whatever a model, tool or asker wrote is parsed and written anew, so that
//! it cannot ping anyone, link out or pass for a notice.

mod call;
mod chart;
mod dialect;
mod evidence;
mod inline;
mod markdown;
mod pack;
mod receipt;
mod safe;
mod table;
mod terminal;
#[cfg(test)]
mod tests;

use harness::Step;
use harness::exchange::Exchange;
use harness::wording::{Phrase, Wording};

pub use self::call::readable_arguments;
pub use self::dialect::{ChatDialect, ChatMessage, Markup, NativeTable, Part};
use self::markdown::Block;
pub use self::pack::join;
pub use self::safe::{fenced, inert, one_line, thread_title, unlinked};
pub use self::table::aligned;
pub use self::terminal::terminal;

/// A file that goes with a reply.
#[derive(Clone, Debug, PartialEq)]
pub struct Attachment {
    pub name: String,
    pub bytes: Vec<u8>,
}

/// A reply as it is to be posted: its messages, and then its files.
#[derive(Clone, Debug, PartialEq)]
pub struct RenderedReply {
    /// Never empty.
    pub messages: Vec<ChatMessage>,
    pub files: Vec<Attachment>,
}

/// Writes exchanges and the host's own text as one platform's messages.
pub struct Renderer {
    pub dialect: &'static dyn ChatDialect,
    pub link_hosts: Vec<String>,
    pub wording: Wording,
}

/// When a reply becomes a file, the message keeps this much of its start and this much of its notices.
const EXCERPT: usize = 990;
const MAX_EXCERPT_PARTS: usize = 20;
/// The size of the blank line between two parts.
const PART_GAP: usize = 2;

impl Renderer {
    /// An ended exchange: the answer or the reason for none, exhibits, notices and the receipt.
    pub fn reply(&self, exchange: &Exchange, max_messages: usize) -> RenderedReply {
        let max_rows = self.dialect.markup().max_table_rows;
        let extras = evidence::gather(exchange, &self.wording, max_rows);
        let mut reply = self.fit(
            evidence::answer(exchange),
            extras.tables,
            &extras.notes,
            max_messages,
        );
        reply.files.extend(extras.files);
        reply
    }

    /// The placeholder, which names each lookup so far.
    pub fn progress(&self, steps: &[Step]) -> ChatMessage {
        let working = self.wording.say(Phrase::Working, &[]);
        let mut parts = self.parts(&markdown::parse(&working), EXCERPT);
        parts.extend(self.notes(&evidence::steps(steps, &self.wording)));
        self.pack(parts, &working).swap_remove(0)
    }

    /// The host's own Markdown, which may quote untrusted text.
    pub fn host(&self, markdown: &str, max_messages: usize) -> RenderedReply {
        self.fit(markdown, Vec::new(), &[], max_messages)
    }

    /// Renders Markdown, tables and notes. If they take too many messages, it gives one with their start, and a file
    /// with all of them.
    fn fit(
        &self,
        source: &str,
        tables: Vec<Block>,
        notes: &[String],
        max_messages: usize,
    ) -> RenderedReply {
        let mut blocks = markdown::parse(source);
        let written = blocks.len();
        blocks.extend(tables);
        let mut parts = self.parts(&blocks, self.dialect.markup().text_limit);
        parts.extend(self.notes(notes));
        let messages = self.pack(parts, source);
        if messages.len() <= max_messages.max(1) {
            return RenderedReply {
                messages,
                files: Vec::new(),
            };
        }

        let mut footer = self.notes(&[self.wording.say(Phrase::RestInFile, &[])]);
        footer.extend(self.notes(notes));
        let mut parts = excerpt(self.parts(&blocks, EXCERPT));
        parts.extend(excerpt(footer));
        let tables = terminal::plain(&blocks[written..], false);
        let whole = [source, &tables, &notes.join("\n")].join("\n\n");
        let bytes = unlinked(&inert(whole.trim_end()), &self.link_hosts).into_bytes();
        let mut messages = self.pack(parts, source);
        messages.truncate(1);
        RenderedReply {
            messages,
            files: vec![Attachment {
                name: "answer.md".into(),
                bytes,
            }],
        }
    }
}

/// The first parts that fit in [`EXCERPT`], up to any table.
fn excerpt(parts: Vec<Part>) -> Vec<Part> {
    let mut kept = Vec::new();
    let mut used = 0;
    for part in parts.into_iter().take(MAX_EXCERPT_PARTS) {
        used += part.size();
        if used > EXCERPT || matches!(part, Part::Table(..)) {
            break;
        }
        used += PART_GAP;
        kept.push(part);
    }
    kept
}
