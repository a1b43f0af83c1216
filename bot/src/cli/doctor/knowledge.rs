//! Checks the team's notes, and runs each verified lookup.

use futures::{StreamExt, stream};
use harness::knowledge::Knowledge;
use harness::policy::Policy;
use harness::store::Store;
use harness::teaching;
use mcp_client::ToolServers;

use super::Report;

const PART: &str = "knowledge";
const LOOKUPS_AT_ONCE: usize = 4;

/// Returns what could be read.
pub async fn check(
    policy: &Policy,
    store: &Store,
    servers: &dyn ToolServers,
    report: &mut Report,
) -> Knowledge {
    let knowledge = match teaching::load(&policy.knowledge_folder, store).await {
        Ok(knowledge) => knowledge,
        Err(error) => {
            report.fail(PART, format_args!("{error:#}"));
            return Knowledge::default();
        }
    };
    for problem in &knowledge.problems {
        report.fail(PART, problem);
    }
    for stray in &knowledge.strays {
        report.warn(
            PART,
            format_args!(
                "{} is left out, since it is neither a note (.md) nor a verified lookup (.toml)",
                stray.display()
            ),
        );
    }
    check_audiences(&knowledge, policy, report);

    let tries = knowledge.lookups.iter().map(async |lookup| {
        let outcome = teaching::try_call(
            servers,
            store,
            &lookup.content.tool,
            &lookup.content.arguments,
        )
        .await;
        let refusal = policy.scrubber.refusal(&lookup.content.arguments);
        (
            lookup.shown().name,
            outcome.err().map(|error| format!("{error:#}")).or(refusal),
        )
    });
    let mut tries = stream::iter(tries).buffered(LOOKUPS_AT_ONCE);
    let mut working = 0;
    while let Some((name, problem)) = tries.next().await {
        match problem {
            Some(problem) => report.fail(
                &format!("verified lookup {name}"),
                policy.scrubber.result(problem),
            ),
            None => working += 1,
        }
    }
    drop(tries);
    if !knowledge.notes.is_empty() || working > 0 {
        report.pass(
            PART,
            format_args!(
                "{} notes, and {working} verified lookups that run",
                knowledge.notes.len()
            ),
        );
    }
    knowledge
}

/// A misspelt name on either side keeps notes from their audience without a word.
fn check_audiences(knowledge: &Knowledge, policy: &Policy, report: &Report) {
    let named = policy.audiences();
    let kept = knowledge.audiences();
    for audience in named.iter().filter(|name| !kept.contains(&name.as_str())) {
        report.warn(
            PART,
            format_args!("a rule names the audience {audience}, and nothing is kept for it"),
        );
    }
    for audience in kept {
        let grants = harness::access::Grant::of_each_rule(&policy.rules);
        if !grants
            .iter()
            .any(|grant| grant.has_audience(&policy.rules, audience))
        {
            report.warn(
                PART,
                format_args!(
                    "no rule has knowledge = [{audience:?}], so only the terminal gets that folder"
                ),
            );
        }
    }
}
