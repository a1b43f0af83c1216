//! The parts that need no connection. `tests/e2e` has the rest, through the real binary.

mod catalog;
mod config;
mod gate;
mod results;

use std::sync::Arc;

use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use crate::definition::Listing;
use crate::registry::ServerRegistry;
use crate::{ServerConfig, Tool};

const SERVER: &str = "shop";

fn seeded() -> Config {
    Config {
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        ..Config::with_cases(256)
    }
}

fn config(toml: &str) -> ServerConfig {
    toml::from_str(toml).unwrap()
}

/// A tool without parameters or hints, with `fields` laid over it.
fn tool(name: &str, fields: Value) -> Value {
    let mut tool =
        json!({"name": name, "description": "Reads.", "inputSchema": {"type": "object"}});
    tool.as_object_mut()
        .unwrap()
        .extend(fields.as_object().unwrap().clone());
    tool
}

/// One server, whose listings a test supplies.
struct Bench(ServerRegistry);

impl Bench {
    fn new(toml: &str) -> Self {
        let mut registry = ServerRegistry::new(Default::default(), mpsc::unbounded_channel().0);
        registry.add(SERVER, &config(toml)).unwrap();
        Self(registry)
    }

    fn list(&mut self, tools: &[Value]) -> &mut Self {
        let mut listing = Listing::default();
        for tool in tools {
            listing.add(tool.clone());
        }
        self.0.listed(SERVER, listing);
        self
    }

    fn approve(&mut self) -> &mut Self {
        self.approve_only(|_| true)
    }

    fn approve_only(&mut self, wanted: impl Fn(Option<&str>) -> bool) -> &mut Self {
        let mut lock = self.0.lock().clone();
        for change in self.0.changes() {
            if wanted(change.tool.as_deref()) {
                change.apply(&mut lock);
            }
        }
        self.0.relock(lock);
        self
    }

    fn first(&self) -> Arc<Tool> {
        self.0.catalog().tools[0].clone()
    }
}
