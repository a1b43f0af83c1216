//! The buttons under a reply. Each checks who pressed it.

use anyhow::Result;
use harness::admit::access;
use harness::exchange::{Exchange, Lookup, LookupStatus, Outcome};
use harness::policy::Policy;
use harness::question::{Asker, IDLE, Standing};
use harness::{Harness, evidence};

use crate::render;
use crate::reply::Verb;

const PREVIEW_ROWS: usize = 5;
const PREVIEW_CHARS: usize = 400;

pub enum Pressed {
    /// Nothing is left to do.
    Done,
    /// Tell the one who pressed, privately, in Markdown.
    Tell(String),
    /// The rating is saved; offer the form for a reason.
    AskReason,
    /// Post this exchange in the channel.
    Share(Box<Exchange>),
}

/// `presser` is where the button is. `reason` is the form's text, for [`Verb::Reason`].
pub async fn press(
    harness: &Harness,
    presser: &Asker,
    verb: Verb,
    id: &str,
    reason: &str,
) -> Pressed {
    let pressed = try_press(harness, presser, verb, id, reason).await;
    pressed.unwrap_or_else(|error| Pressed::Tell(super::failure(harness, &error)))
}

async fn try_press(
    harness: &Harness,
    presser: &Asker,
    verb: Verb,
    id: &str,
    reason: &str,
) -> Result<Pressed> {
    let policy = harness.policy();
    let tell = |key| Ok(Pressed::Tell(policy.referral(key)));
    let exchange = harness.store.exchange(id).await?;
    let Some(exchange) =
        exchange.filter(|exchange| exchange.platform == presser.platform && !exchange.erased)
    else {
        return tell("press_gone");
    };
    let is_asker = exchange.user == presser.user;
    // What a button shows is private, and the rules that count are those of the exchange's channel.
    let privately = Asker {
        channel: exchange.channel.clone(),
        private: true,
        ..presser.clone()
    };
    let is_reader = !exchange.private
        && exchange.channel == presser.channel
        && access::decide(&policy.rules, &privately).is_ok();
    match verb {
        Verb::Stop if !is_asker && !policy.admins.contains(&presser.user) => tell("stop_not_yours"),
        Verb::Stop => harness.stop(id).await.map(|()| Pressed::Done),
        _ if !is_asker && !is_reader => tell("press_denied"),
        Verb::Helpful | Verb::Unhelpful | Verb::Reason => {
            harness
                .rate(id, &presser.user, verb == Verb::Helpful, reason)
                .await?;
            if verb == Verb::Unhelpful {
                Ok(Pressed::AskReason)
            } else {
                tell("rated")
            }
        }
        Verb::Sources if !may_use_tools(harness, &privately, &exchange, false).await? => {
            tell("sources_denied")
        }
        Verb::Sources => Ok(Pressed::Tell(
            tokio::task::spawn_blocking(move || sources(&exchange, &policy)).await?,
        )),
        Verb::Share if !is_asker || !exchange.private || exchange.outcome != Outcome::Answered => {
            tell("press_denied")
        }
        Verb::Share if presser.standing == Standing::Unknown => tell("share_failed"),
        Verb::Share => {
            let openly = Asker {
                private: false,
                ..presser.clone()
            };
            if !may_use_tools(harness, &openly, &exchange, true).await? {
                return tell("share_denied");
            }
            harness
                .store
                .record_event("shared", id, &presser.channel)
                .await?;
            Ok(Pressed::Share(Box::new(exchange)))
        }
    }
}

/// Whether the asker has every tool behind what would be shown.
async fn may_use_tools(
    harness: &Harness,
    asker: &Asker,
    exchange: &Exchange,
    with_history: bool,
) -> Result<bool> {
    let policy = harness.policy();
    let Ok(grant) = access::decide(&policy.rules, asker) else {
        return Ok(false);
    };
    // The host's own tools can read what earlier questions looked up.
    let first_seq = if with_history
        || exchange
            .lookups
            .iter()
            .any(|lookup| lookup.server.is_empty())
    {
        let idle = (with_history && exchange.private).then_some(IDLE);
        harness
            .store
            .history(exchange, idle, i64::MAX)
            .await?
            .last()
            .map(|earliest| earliest.seq)
    } else {
        None
    };
    let used = harness.store.tools_used(exchange, first_seq).await?;
    Ok(used
        .iter()
        .all(|(server, tool)| grant.allows(&policy.rules, server, tool)))
}

fn sources(exchange: &Exchange, policy: &Policy) -> String {
    let describe = |lookup: &Lookup| {
        let name = [&*lookup.server, &*lookup.tool].join("/");
        let time = lookup
            .started_at
            .to_zoned_datetime(policy.timezone.clone())
            .strftime("%F %T %Z")
            .to_string();
        let rows = lookup
            .rows
            .map(|rows| policy.wording.say("sources_rows", &[("rows", &rows)]));
        let facts = [
            Some(time),
            Some(format!("{} ms", lookup.duration_ms)),
            Some(lookup.status.to_string()),
            rows,
        ];
        let facts = facts.into_iter().flatten().collect::<Vec<_>>().join(" · ");
        let first_rows =
            evidence::preview(lookup, PREVIEW_ROWS).filter(|_| lookup.status == LookupStatus::Ok);
        let shown =
            first_rows.map_or_else(|| clipped(&lookup.result), |table| render::aligned(&table));
        let arguments = if lookup.arguments.is_null() {
            String::new()
        } else {
            clipped(&lookup.arguments.to_string())
        };
        format!(
            "`{}` · {facts}\n{}",
            name.trim_start_matches('/'),
            render::fenced(format!("{arguments}\n\n{shown}").trim())
        )
    };
    let ran = exchange
        .lookups
        .iter()
        .filter(|lookup| lookup.status != LookupStatus::Refused);
    let described: Vec<_> = ran.map(describe).collect();
    if described.is_empty() {
        policy.wording.say("no_lookup", &[])
    } else {
        described.join("\n")
    }
}

fn clipped(text: &str) -> String {
    text.char_indices()
        .nth(PREVIEW_CHARS)
        .map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}
