//! `/onlooker help` and `/onlooker status`: the tools and the budget that an asker has in a channel.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use harness::policy::Policy;
use harness::question::Asker;
use harness::tools::{Caller, Offer};
use harness::wording::Phrase;
use jiff::Timestamp;

use super::admin;
use crate::state::BotState;

const MAX_TOOLS_NAMED: usize = 30;

pub async fn help(bot: &BotState, asker: &Asker, saw_attachment: bool) -> String {
    let policy = bot.policy();
    let say = |phrase| policy.wording.say(phrase, &[]);
    let mut paragraphs = Vec::new();
    if saw_attachment {
        paragraphs.push(say(Phrase::OnlyAttachments));
    }
    paragraphs.extend([Phrase::HelpIntro, Phrase::HelpAsking, Phrase::HelpFollowUp].map(say));
    paragraphs.push(match offer(bot, asker).await {
        Ok(offer) => tool_list(&offer, &policy),
        Err(refusal) => refusal,
    });
    if policy.has_admins {
        paragraphs.push(say(Phrase::HelpRemember));
    }
    paragraphs.extend([Phrase::HelpStatus, Phrase::HelpAudited].map(say));
    if bot.settings().is_admin(asker) {
        paragraphs.push(admin::HELP.into());
    }
    paragraphs.join("\n\n")
}

pub async fn status(bot: &BotState, asker: &Asker) -> Result<String> {
    let offer = match offer(bot, asker).await {
        Ok(offer) => offer,
        Err(refusal) => return Ok(refusal),
    };
    let policy = bot.policy();
    let limits = &policy.limits;
    let allowance = bot
        .store()
        .allowances()
        .of(&asker.key(), &policy.today())
        .await?;
    let questions = limits
        .questions_per_user
        .left(allowance.rate_state, Timestamp::now());
    let own_tokens = limits.daily_tokens_per_user - allowance.spent.by_asker;
    let team_tokens = limits.daily_tokens - allowance.spent.by_everyone;
    let tokens = own_tokens.min(team_tokens).max(0);

    let wording = &policy.wording;
    let mut paragraphs = Vec::new();
    if allowance.paused {
        paragraphs.push(wording.say(Phrase::Paused, &[]));
    }
    paragraphs.push(tool_list(&offer, &policy));
    if offer.notices.is_empty() {
        paragraphs.push(wording.say(Phrase::StatusAllUp, &[]));
    }
    paragraphs.push(wording.say(
        Phrase::StatusLeft,
        &[("questions", &questions), ("tokens", &tokens)],
    ));
    paragraphs.push(wording.say(Phrase::HelpAudited, &[]));
    Ok(paragraphs.join("\n\n"))
}

/// The tools on offer to this asker, or else the words that refuse them.
async fn offer(bot: &BotState, asker: &Asker) -> Result<Arc<Offer>, String> {
    let policy = bot.policy();
    match Caller::admit(asker.clone(), policy.clone()) {
        Ok(caller) => Ok(bot.harness().offer(&caller).await),
        Err(denial) => Err(policy.say_with_contact(denial.phrase())),
    }
}

fn tool_list(offer: &Offer, policy: &Policy) -> String {
    let mut by_server = BTreeMap::<_, Vec<_>>::new();
    for tool in &offer.tools {
        by_server
            .entry(&tool.server)
            .or_default()
            .push(format!("`{}`", tool.name));
    }
    let heading = if by_server.is_empty() {
        Phrase::HelpNoTools
    } else {
        Phrase::HelpTools
    };
    let mut lines = vec![policy.say_with_contact(heading)];
    for (server, mut names) in by_server {
        if names.len() > MAX_TOOLS_NAMED {
            let left_out = names.split_off(MAX_TOOLS_NAMED);
            names.push(format!("+{}", left_out.len()));
        }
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
