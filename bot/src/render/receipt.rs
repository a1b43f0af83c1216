//! The line under an answer that says what was looked up.

use harness::exchange::Exchange;
use harness::notice::NoticeKind;
use harness::tools::{Lookup, LookupStatus};
use harness::wording::{Phrase, Wording};
use mcp_client::ToolId;

/// The calls of one tool.
struct ReceiptEntry<'a> {
    tool: &'a ToolId,
    calls: usize,
    /// What is to be said of some of them, each with how many.
    remarks: Vec<(String, usize)>,
}

/// Names each server's tool once. The host's own only rework what those gave.
pub fn line(exchange: &Exchange, wording: &Wording) -> Option<String> {
    let mut entries: Vec<ReceiptEntry> = Vec::new();
    let completed = completed_pages(exchange);
    for (position, lookup) in exchange.lookups.iter().enumerate() {
        let Some(tool) = lookup
            .tool
            .on_server()
            .filter(|_| !is_corrected_slip(exchange, position))
        else {
            continue;
        };
        let at = entries
            .iter()
            .position(|entry| entry.tool == tool)
            .unwrap_or(entries.len());
        if at == entries.len() {
            entries.push(ReceiptEntry {
                tool,
                calls: 0,
                remarks: Vec::new(),
            });
        }
        entries[at].calls += 1;
        for remark in remarks(lookup, completed.contains(&position), wording) {
            entries[at].add(remark);
        }
    }
    let first_server = &entries.first()?.tool.server;
    let names_servers = entries
        .iter()
        .any(|entry| entry.tool.server != *first_server);
    let texts: Vec<_> = entries
        .iter()
        .map(|entry| entry.text(names_servers))
        .collect();
    Some(wording.say(Phrase::Receipt, &[("lookups", &texts.join(", "))]))
}

/// A failure has a notice unless a later call made it good, and a call with other arguments does that only for a slip.
fn is_corrected_slip(exchange: &Exchange, position: usize) -> bool {
    let failed = &exchange.lookups[position];
    let is_told = exchange
        .notices
        .iter()
        .any(|notice| matches!(notice.kind, NoticeKind::ToolError | NoticeKind::ServerDown));
    let mut successes = exchange.lookups[position..]
        .iter()
        .filter(|later| later.tool == failed.tool && later.status == LookupStatus::Ok)
        .peekable();
    matches!(failed.status, LookupStatus::Error | LookupStatus::Refused)
        && !is_told
        && successes.peek().is_some()
        && successes.all(|later| later.arguments != failed.arguments)
}

fn remarks(lookup: &Lookup, is_completed: bool, wording: &Wording) -> Vec<String> {
    let mut remarks = Vec::new();
    if let (Some(name), LookupStatus::Ok) = (&lookup.verified, lookup.status) {
        remarks.push(wording.say(Phrase::ReceiptVerified, &[("name", name)]));
    }
    let flaw = match lookup.status {
        LookupStatus::Ok if lookup.partial && !is_completed => Phrase::ReceiptPartial,
        LookupStatus::Ok => return remarks,
        LookupStatus::Pending => Phrase::ReceiptUnfinished,
        LookupStatus::Error | LookupStatus::Refused => Phrase::ReceiptFailed,
    };
    remarks.push(wording.say(flaw, &[]));
    remarks
}

/// The positions of the lookups that are partial only as pages, whose rest was read.
fn completed_pages(exchange: &Exchange) -> Vec<usize> {
    let is_told = exchange
        .notices
        .iter()
        .any(|notice| notice.kind == NoticeKind::Truncated);
    if is_told {
        return Vec::new();
    }
    harness::tools::pages_of_whole_results(&exchange.lookups)
}

impl ReceiptEntry<'_> {
    fn add(&mut self, remark: String) {
        match self.remarks.iter_mut().find(|(known, _)| *known == remark) {
            Some((_, count)) => *count += 1,
            None => self.remarks.push((remark, 1)),
        }
    }

    /// As in `find order ×3 (1 failed)`.
    fn text(&self, names_server: bool) -> String {
        let mut text = text::words_of_name(&self.tool.name).join(" ");
        if names_server {
            text = format!("{}: {text}", self.tool.server);
        }
        if self.calls > 1 {
            text += &format!(" ×{}", self.calls);
        }
        let counted = |(remark, count): &(String, usize)| {
            if *count < self.calls {
                format!("{count} {remark}")
            } else {
                remark.clone()
            }
        };
        if !self.remarks.is_empty() {
            text += &format!(
                " ({})",
                self.remarks
                    .iter()
                    .map(counted)
                    .collect::<Vec<_>>()
                    .join(", ")
            );
        }
        text
    }
}
