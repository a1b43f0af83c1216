//! What the host does in chat without the model: `/onlooker` and the buttons. It is the same on every platform.

mod buttons;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
pub use buttons::{Pressed, press};
use harness::Harness;
use harness::admit::access;
use harness::offer::Offer;
use harness::question::Asker;
use jiff::Timestamp;

use crate::admin::chat as admin;

/// The private reply to `/onlooker TEXT`, in Markdown.
pub async fn command(harness: &Arc<Harness>, asker: &Asker, text: &str) -> String {
    let reply = match text
        .split_whitespace()
        .next()
        .unwrap_or_default()
        .to_lowercase()
        .as_str()
    {
        "status" => status(harness, asker).await,
        verb if admin::VERBS.contains(&verb) => admin::command(harness, asker, verb, text).await,
        _ => Ok(help(harness, asker, false).await),
    };
    reply.unwrap_or_else(|error| failure(harness, &error))
}

pub async fn help(harness: &Harness, asker: &Asker, saw_attachment: bool) -> String {
    let wording = &harness.policy().wording;
    let mut paragraphs =
        Vec::from_iter(saw_attachment.then(|| wording.say("only_attachments", &[])));
    paragraphs
        .extend(["help_intro", "help_asking", "help_follow_up"].map(|key| wording.say(key, &[])));
    paragraphs.push(match offer(harness, asker).await {
        Ok(offer) => tool_list(harness, &offer),
        Err(refusal) => refusal,
    });
    paragraphs.extend(["help_status", "help_audited"].map(|key| wording.say(key, &[])));
    paragraphs.extend(admin::is_admin(harness, asker).then(|| admin::HELP.into()));
    paragraphs.join("\n\n")
}

async fn status(harness: &Harness, asker: &Asker) -> Result<String> {
    let offer = match offer(harness, asker).await {
        Ok(offer) => offer,
        Err(refusal) => return Ok(refusal),
    };
    let policy = harness.policy();
    let (limits, wording) = (&policy.limits, &policy.wording);
    let used = harness
        .store
        .allowance(&asker.key(), &policy.today())
        .await?;
    let questions = limits
        .questions_per_user
        .left(used.rate_state, Timestamp::now());
    let tokens = (limits.daily_tokens_per_user - used.spent.by_asker)
        .min(limits.daily_tokens - used.spent.by_everyone);

    let mut paragraphs = Vec::from_iter(used.paused.then(|| wording.say("paused", &[])));
    paragraphs.push(tool_list(harness, &offer));
    paragraphs.extend(
        offer
            .notices
            .is_empty()
            .then(|| wording.say("status_all_up", &[])),
    );
    paragraphs.push(wording.say(
        "status_left",
        &[("questions", &questions), ("tokens", &tokens.max(0))],
    ));
    paragraphs.push(wording.say("help_audited", &[]));
    Ok(paragraphs.join("\n\n"))
}

/// What this asker has here, or why they have nothing.
async fn offer(harness: &Harness, asker: &Asker) -> Result<Arc<Offer>, String> {
    let policy = harness.policy();
    let grant =
        access::decide(&policy.rules, asker).map_err(|denial| policy.referral(denial.phrase()))?;
    Ok(policy.offer(
        &grant,
        harness.servers.for_question().await,
        &*harness.model,
    ))
}

fn tool_list(harness: &Harness, offer: &Offer) -> String {
    const MOST_NAMED: usize = 30;
    let policy = harness.policy();
    let mut by_server = BTreeMap::<_, Vec<_>>::new();
    for tool in &offer.tools {
        by_server
            .entry(&tool.server)
            .or_default()
            .push(format!("`{}`", tool.name));
    }
    let mut lines = vec![policy.referral(if by_server.is_empty() {
        "help_no_tools"
    } else {
        "help_tools"
    })];
    for (server, mut names) in by_server {
        let more = names.split_off(names.len().min(MOST_NAMED)).len();
        names.extend((more > 0).then(|| format!("+{more}")));
        lines.push(format!("- **{server}**: {}", names.join(", ")));
    }
    lines.extend(
        offer
            .notices
            .iter()
            .map(|notice| format!("- {}", notice.text)),
    );
    lines.join("\n")
}

fn failure(harness: &Harness, error: &anyhow::Error) -> String {
    tracing::error!("a command or a button failed: {error:#}");
    harness.policy().referral("desk_failed")
}
