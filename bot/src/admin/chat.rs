//! The verbs of `/onlooker` that are for `[admin] users`. Their replies are private.

use std::sync::LazyLock;

use anyhow::Result;
use clap::Parser;
use harness::Harness;
use harness::question::Asker;
use regex::Regex;

use super::console::session;
use crate::audit::{Reader, Reading};
use crate::render::fenced;

pub const VERBS: [&str; 5] = ["audit", "stats", "pause", "resume", "console"];
pub const HELP: &str = "For admins: `/onlooker audit list|search|show|stats|events`, `stats`, `pause`, `resume` and `console`.";

/// A word, or several in straight or curly quotes.
static WORD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"["“„]([^"“”]*)["“”]|(\S+)"#).expect("a valid pattern"));

#[derive(Parser)]
#[command(name = "/onlooker audit", bin_name = "/onlooker audit", no_binary_name = true, about = None)]
struct Command {
    #[command(subcommand)]
    reading: Reading,
}

pub fn is_admin(harness: &Harness, asker: &Asker) -> bool {
    harness.policy().admins.contains(&asker.user)
}

/// `verb` is one of [`VERBS`], and the first word of `text`.
pub async fn command(harness: &Harness, asker: &Asker, verb: &str, text: &str) -> Result<String> {
    let policy = harness.policy();
    if !is_admin(harness, asker) {
        return Ok(policy.referral("admins_only"));
    }
    Ok(match (verb, &policy.console_url) {
        ("pause", _) => {
            set_paused(harness, asker, true).await?;
            "Paused. Running questions finish, and new ones are refused until `/onlooker resume`."
                .into()
        }
        ("resume", _) => {
            set_paused(harness, asker, false).await?;
            "Taking questions again.".into()
        }
        ("console", Some(url)) => {
            let link = session::link(&harness.store, url, &asker.user).await?;
            format!(
                "Paste this into your browser within {} minutes. It works once.\n\n`{link}`",
                session::LINK_LIFE.as_secs() / 60
            )
        }
        _ => read(harness, asker, verb, text).await?,
    })
}

async fn set_paused(harness: &Harness, asker: &Asker, paused: bool) -> Result<()> {
    harness.store.set_paused(paused).await?;
    harness
        .store
        .record_event(if paused { "paused" } else { "resumed" }, &asker.user, "")
        .await
}

async fn read(harness: &Harness, asker: &Asker, verb: &str, text: &str) -> Result<String> {
    // Phones turn two hyphens into a dash.
    let text = text.replace(" —", " --");
    let words = WORD
        .captures_iter(&text)
        .skip(1)
        .map(|found| found.extract::<1>().1[0]);
    let reading = match Command::try_parse_from(
        (verb == "stats")
            .then_some("stats")
            .into_iter()
            .chain(words),
    ) {
        Ok(command) => command.reading,
        Err(error) => return Ok(fenced(&error.to_string())),
    };
    let policy = harness.policy();
    let reader = Reader {
        store: &harness.store,
        zone: policy.timezone.clone(),
        prices: policy.prices,
    };
    let text = match reader.read(&reading).await {
        Ok(text) => text,
        Err(error) => return Ok(fenced(&crate::log::scrubbed(&format!("{error:#}")))),
    };
    harness
        .store
        .record_event(
            "viewed",
            &asker.user,
            &format!("in chat: {}", reading.subject()),
        )
        .await?;
    Ok(fenced(&text))
}
