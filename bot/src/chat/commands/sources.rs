//! What the Sources button shows: each lookup with its arguments and first rows.

use std::sync::Arc;

use harness::evidence;
use harness::exchange::Exchange;
use harness::policy::Policy;
use harness::tools::{Lookup, LookupStatus};
use harness::wording::Phrase;
use offload::{Load, offload};

use crate::render;

const PREVIEW_ROWS: usize = 5;
const PREVIEW_CHARS: usize = 400;

/// The lookups that were run.
pub fn shown(exchange: &Exchange) -> impl Iterator<Item = &Lookup> {
    exchange
        .lookups
        .iter()
        .filter(|lookup| lookup.status != LookupStatus::Refused && lookup.tool.reads_data())
}

/// The lookups in Markdown. Each result is parsed again for its first rows, which can take a while.
pub async fn describe(exchange: Exchange, policy: Arc<Policy>) -> String {
    let load = Load::of(shown(&exchange).map(Lookup::bytes).sum());
    offload(load, move || {
        let described: Vec<_> = shown(&exchange)
            .map(|lookup| describe_one(lookup, &policy))
            .collect();
        if described.is_empty() {
            policy.wording.say(Phrase::NoLookup, &[])
        } else {
            described.join("\n")
        }
    })
    .await
}

fn describe_one(lookup: &Lookup, policy: &Policy) -> String {
    let started_at = lookup.started_at.to_zoned_datetime(policy.timezone.clone());
    let mut facts = vec![
        format!("`{}`", lookup.tool),
        started_at.strftime("%F %T %Z").to_string(),
        format!("{} ms", lookup.duration_ms),
        lookup.status.to_string(),
    ];
    if let Some(rows) = lookup.rows {
        facts.push(policy.wording.say(Phrase::SourcesRows, &[("rows", &rows)]));
    }
    if let Some(name) = &lookup.verified {
        facts.push(
            policy
                .wording
                .say(Phrase::ReceiptVerified, &[("name", &format!("`{name}`"))]),
        );
    }
    let mut described = facts.join(" · ");
    for block in [
        render::readable_arguments(&lookup.arguments),
        preview(lookup),
    ] {
        if !block.trim().is_empty() {
            described += &format!("\n{}", render::fenced(block.trim_end()));
        }
    }
    described
}

fn preview(lookup: &Lookup) -> String {
    if lookup.status == LookupStatus::Ok
        && let Some(first_rows) = evidence::preview(lookup.as_result(), PREVIEW_ROWS)
    {
        return render::aligned(&first_rows);
    }
    clipped(&lookup.result)
}

fn clipped(text: &str) -> String {
    match text.char_indices().nth(PREVIEW_CHARS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
