//! Prometheus metrics. Labels come from the configuration and the lock, never from people or content.

use std::sync::Arc;

use harness::Event;
use harness::exchange::Exchange;
use harness::tools::{Lookup, LookupStatus};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};
use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::RecvError;

use crate::chat::adapter::Adapter;
use crate::state::BotState;

pub const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Labels = Vec<(&'static str, String)>;

/// Every metric that `/metrics` serves.
pub struct Metrics {
    registry: Registry,
    questions: Family<Labels, Counter>,
    lookups: Family<Labels, Counter>,
    notices: Family<Labels, Counter>,
    tokens: Family<Labels, Counter>,
    ratings: Family<Labels, Counter>,
    answer_seconds: Histogram,
    lookup_seconds: Family<Labels, Histogram, fn() -> Histogram>,
    open_questions: Gauge,
    tasks: Gauge,
    server_up: Family<Labels, Gauge>,
    held_tools: Family<Labels, Gauge>,
    platform_ready: Family<Labels, Gauge>,
}

impl Default for Metrics {
    fn default() -> Self {
        let mut registry = Registry::with_prefix("onlooker");
        let to = &mut registry;
        Self {
            questions: add(to, "questions", "Questions that ended"),
            lookups: add(
                to,
                "lookups",
                "Lookups: ok, empty, error, timeout, refused or unfinished",
            ),
            notices: add(to, "notices", "Notices shown"),
            tokens: add(to, "tokens", "The model's tokens"),
            ratings: add(to, "ratings", "Ratings given"),
            answer_seconds: add_given(
                to,
                "answer_seconds",
                "From a question to its answer",
                seconds_histogram(),
            ),
            lookup_seconds: add_given(
                to,
                "lookup_seconds",
                "A lookup's time",
                Family::new_with_constructor(seconds_histogram),
            ),
            open_questions: add(to, "open_questions", "Questions that await their reply"),
            tasks: add(to, "tasks", "Tasks that are alive in the async runtime"),
            server_up: add(to, "server_up", "Whether an MCP server is up"),
            held_tools: add(to, "held_tools", "Tools that await review"),
            platform_ready: add(to, "platform_ready", "Whether questions can arrive"),
            registry,
        }
    }
}

/// Registers a new metric, and returns a handle on it.
fn add<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
    add_given(registry, name, help, M::default())
}

fn add_given<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
}

/// Its buckets double from 25 ms to about 200 s.
fn seconds_histogram() -> Histogram {
    Histogram::new(exponential_buckets(0.025, 2.0, 14))
}

impl Metrics {
    pub async fn follow(&self, mut events: Receiver<Event>) {
        loop {
            match events.recv().await {
                Ok(Event::Ended(exchange)) => self.count(&exchange),
                Ok(Event::TurnedAway(platform)) => {
                    let labels = vec![
                        ("platform", platform.to_string()),
                        ("outcome", "not_recorded".into()),
                    ];
                    self.questions.get_or_create(&labels).inc();
                }
                Ok(Event::Rated { helpful, .. }) => {
                    self.ratings
                        .get_or_create(&vec![("helpful", helpful.to_string())])
                        .inc();
                }
                Err(RecvError::Closed) => return,
                Err(RecvError::Lagged(_)) => {}
            }
        }
    }

    pub fn encode(&self, bot: &BotState, adapters: &[Arc<dyn Adapter>]) -> anyhow::Result<String> {
        self.open_questions
            .set(bot.harness().open_questions().try_into()?);
        let runtime = tokio::runtime::Handle::current().metrics();
        self.tasks.set(runtime.num_alive_tasks().try_into()?);
        let catalog = bot.harness().catalog();
        for server in &catalog.servers {
            let labels = vec![("server", server.name.clone())];
            let held = catalog
                .tools
                .iter()
                .filter(|tool| tool.server == server.name && tool.is_held());
            self.server_up
                .get_or_create(&labels)
                .set(server.down.is_none().into());
            self.held_tools
                .get_or_create(&labels)
                .set(held.count().try_into()?);
        }
        for adapter in adapters {
            let labels = vec![("platform", adapter.platform().to_string())];
            self.platform_ready
                .get_or_create(&labels)
                .set(adapter.is_ready().into());
        }
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry)?;
        Ok(text)
    }

    fn count(&self, exchange: &Exchange) {
        let labels = vec![
            ("platform", exchange.platform.to_string()),
            ("outcome", exchange.outcome.to_string()),
        ];
        self.questions.get_or_create(&labels).inc();
        if exchange.answer.is_some() {
            self.answer_seconds
                .observe(exchange.duration_ms as f64 / 1000.0);
        }
        let tokens = exchange.tokens;
        for (kind, count) in [
            ("input", tokens.input),
            ("cached", tokens.cached),
            ("output", tokens.output),
        ] {
            self.tokens
                .get_or_create(&vec![("kind", kind.into())])
                .inc_by(count.unsigned_abs());
        }
        for notice in &exchange.notices {
            self.notices
                .get_or_create(&vec![("kind", notice.kind.to_string())])
                .inc();
        }
        for lookup in &exchange.lookups {
            self.count_lookup(lookup);
        }
    }

    fn count_lookup(&self, lookup: &Lookup) {
        // Only a server's tool is named, since another name may be the model's invention.
        let tool = lookup.tool.on_server();
        // The encoder does not escape a label's value.
        let name = tool
            .map(|tool| tool.name.replace(['"', '\\'], "_"))
            .unwrap_or_default();
        let server = ("server", lookup.tool.server_column().to_owned());
        self.lookups
            .get_or_create(&vec![
                server.clone(),
                ("tool", name),
                ("result", result_label(lookup).into()),
            ])
            .inc();
        if tool.is_some() && lookup.status != LookupStatus::Refused {
            self.lookup_seconds
                .get_or_create(&vec![server])
                .observe(lookup.duration_ms as f64 / 1000.0);
        }
    }
}

fn result_label(lookup: &Lookup) -> &str {
    match lookup.status {
        LookupStatus::Ok if found_nothing(lookup) => "empty",
        LookupStatus::Error if lookup.timed_out => "timeout",
        LookupStatus::Pending => "unfinished",
        _ => lookup.status.as_ref(),
    }
}

fn found_nothing(lookup: &Lookup) -> bool {
    if lookup.rows == Some(0) {
        return true;
    }
    // A server that is recorded as metadata only leaves no arguments, and no result to judge by.
    if lookup.arguments.is_null() {
        return false;
    }
    lookup.structured.is_none() && ["", "[]", "{}", "null"].contains(&lookup.result.trim())
}
