//! Whether the model calls tools, and whether it takes the tools that each rule offers.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use harness::access::Grant;
use harness::knowledge::Knowledge;
use harness::model::{CallResult, Message, Model, Prefix, Reply, ToolSpec};
use harness::policy::Policy;
use harness::tools::{Offer, OfferInputs};
use mcp_client::Catalog;
use serde_json::json;

use super::Report;
use crate::config::Config;

const PROBE: &str = "doctor__get_locker_code";
const BYTES_PER_TOKEN: usize = 4;

pub async fn check(
    config: &Config,
    policy: Policy,
    catalog: Arc<Catalog>,
    knowledge: Knowledge,
    report: &mut Report,
) {
    let model = match config.connect_model() {
        Ok(model) => model,
        Err(error) => {
            report.fail("model", format_args!("{error:#}"));
            return;
        }
    };
    let inputs = OfferInputs {
        policy: Arc::new(policy),
        catalog,
        knowledge: Arc::new(knowledge),
        max_tools: model.max_tools(),
    };
    let policy = &inputs.policy;
    let tester = ModelTester {
        model: &*model,
        policy,
    };
    let works = report.check("model", tester.probe().await);
    for (number, grant) in (1..).zip(Grant::of_each_rule(&policy.rules)) {
        let part = if grant == Grant::Everything {
            "every member".to_owned()
        } else {
            format!("rule {number}")
        };
        let offer = Offer::new(&inputs, &grant);
        if offer.tools.is_empty() {
            report.warn(
                &part,
                "it offers no tool now; compare its patterns with `onlooker tools`",
            );
        } else {
            report.check(&part, tester.try_offer(&offer, works).await);
        }
    }
}

struct ModelTester<'a> {
    model: &'a dyn Model,
    policy: &'a Policy,
}

impl ModelTester<'_> {
    /// A server without tool support may drop the tools silently, so the answer must hold what only a call gives.
    async fn probe(&self) -> Result<String> {
        let name = self.model.name();
        let code = format!("{:06}", rand::random_range(100_000..1_000_000));
        let schema = json!({"type": "object", "properties": {"locker": {"type": "string"}}, "required": ["locker"]});
        let tool = ToolSpec {
            name: PROBE.into(),
            description: "The code that opens a locker.".into(),
            schema,
        };
        let prefix = Prefix::new("Answer with the tool, in a few words.".into(), vec![tool]);
        let mut transcript = vec![Message::User("What is the code of locker B7?".into())];
        let reply = self.ask(&prefix, &transcript).await?;
        ensure!(
            reply
                .calls
                .iter()
                .any(|call| call.name == PROBE && call.arguments["locker"].is_string()),
            "{name} answers, but did not call the tool that it was given; choose a model that calls tools, \
             and on your own server turn tool calls on (see docs/models.md)"
        );
        let result = |id: &String| CallResult {
            id: id.clone(),
            text: format!("The code is {code}."),
            is_error: false,
        };
        let results = reply.calls.iter().map(|call| result(&call.id)).collect();
        transcript.extend([Message::Assistant(reply), Message::Results(results)]);
        ensure!(
            self.ask(&prefix, &transcript).await?.text.contains(&code),
            "{name} called the tool, but did not use its result; choose a stronger model, or check the server's chat template"
        );
        Ok(format!("{name} called a tool and used its result"))
    }

    /// Only the provider knows whether it takes these schemas, and how many tokens they are.
    async fn try_offer(&self, offer: &Offer, model_works: bool) -> Result<String> {
        if let Some(problem) = offer.too_many(self.model.max_tools()) {
            bail!("{problem}");
        }
        let tools = offer.tools.len();
        let estimate = offer.prefix.bytes() / BYTES_PER_TOKEN;
        ensure!(
            estimate < self.model.context_tokens(),
            "{tools} tools take about {estimate} tokens, and leave the model no room; narrow `allow` or the rule"
        );
        if !model_works {
            return Ok(format!(
                "{tools} tools, about {estimate} tokens before each question"
            ));
        }
        let reply = self
            .ask(&offer.prefix, &[Message::User("Say OK.".into())])
            .await;
        let tokens = reply
            .with_context(|| format!("the model did not take its {tools} tools"))?
            .tokens;
        Ok(format!(
            "{tools} tools, {} tokens before each question",
            tokens.input + tokens.cached
        ))
    }

    async fn ask(&self, prefix: &Prefix, transcript: &[Message]) -> Result<Reply> {
        let reply = tokio::time::timeout(
            self.policy.limits.deadline,
            self.model.complete(prefix, transcript, &Default::default()),
        )
        .await;
        Ok(reply.context(
            "no answer in time; check the model's server, or raise `deadline` under [limits]",
        )??)
    }
}
