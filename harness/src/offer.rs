//! The tools that one grant puts before the model, and the prompt prefix that goes with them.

use std::collections::HashMap;
use std::sync::Arc;

use mcp_client::{Catalog, ServerStatus, Tool, ToolState};
use parking_lot::Mutex;

use crate::admit::access::Grant;
use crate::exchange::{Notice, NoticeKind};
use crate::model::{Model, Prefix, ToolSpec};
use crate::policy::Policy;
use crate::{evidence, prompt};

pub struct Offer {
    pub catalog: Arc<Catalog>,
    pub tools: Vec<Arc<Tool>>,
    pub prefix: Prefix,
    /// The servers that are down and matter to this asker.
    pub down: Vec<String>,
    /// What this asker would have had, and does not.
    pub notices: Vec<Notice>,
    /// What to tell the admin, if the provider would refuse this many tools.
    pub too_many: Option<String>,
}

/// Offers that were built for the current catalog.
#[derive(Default)]
pub struct Offers(Mutex<HashMap<Grant, Arc<Offer>>>);

impl Policy {
    pub fn offer(&self, grant: &Grant, catalog: Arc<Catalog>, model: &dyn Model) -> Arc<Offer> {
        let mut offers = self.offers.0.lock();
        match offers.get(grant) {
            Some(offer) if Arc::ptr_eq(&offer.catalog, &catalog) => offer.clone(),
            _ => {
                let offer = Arc::new(Offer::new(self, grant, catalog, model));
                offers.insert(grant.clone(), offer.clone());
                offer
            }
        }
    }
}

impl Offer {
    fn new(policy: &Policy, grant: &Grant, catalog: Arc<Catalog>, model: &dyn Model) -> Self {
        let (mut tools, mut down, mut notices, mut guides) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for server in &catalog.servers {
            let ServerStatus { name, required, .. } = server;
            let pinned: Vec<_> = catalog
                .tools
                .iter()
                .filter(|tool| tool.pinned && tool.server == *name)
                .collect();
            let granted: Vec<_> = pinned
                .iter()
                .copied()
                .filter(|tool| grant.allows(&policy.rules, name, &tool.name))
                .collect();
            if let Some(cause) = &server.down {
                if *required || pinned.is_empty() || !granted.is_empty() {
                    let text = policy
                        .wording
                        .say("server_down", &[("server", name), ("cause", cause)]);
                    notices.push(Notice {
                        kind: NoticeKind::ServerDown,
                        text,
                    });
                    down.push(name.clone());
                }
                continue;
            }
            let (usable, held): (Vec<_>, Vec<_>) = granted
                .into_iter()
                .partition(|tool| tool.state == ToolState::Approved);
            if !held.is_empty() {
                let names = held
                    .iter()
                    .map(|tool| tool.name.as_str())
                    .collect::<Vec<_>>()
                    .join(", ");
                let text = policy
                    .wording
                    .say("tool_held", &[("server", name), ("tools", &names)]);
                notices.push(Notice {
                    kind: NoticeKind::ToolHeld,
                    text,
                });
            }
            guides.extend(
                server
                    .instructions
                    .as_deref()
                    .filter(|_| !usable.is_empty())
                    .map(|text| (name.as_str(), text)),
            );
            tools.extend(usable.into_iter().cloned());
        }
        let spec = |tool: &Arc<Tool>| ToolSpec {
            name: tool.alias.clone(),
            description: tool.description.clone(),
            schema: tool.input_schema.clone(),
        };
        let specs: Vec<_> = tools
            .iter()
            .map(spec)
            .chain(evidence::host_tools())
            .collect();
        let prefix = model.prefix(&prompt::system(&policy.instructions, &guides), &specs);
        let too_many = specs.len().checked_sub(model.max_tools()).filter(|excess| *excess > 0).map(|excess| {
            let (count, most) = (tools.len(), tools.len().saturating_sub(excess));
            format!("{count} tools are on offer, and the model's API takes {most}; narrow `allow`, or add [[access]] rules")
        });
        Self {
            catalog,
            tools,
            prefix,
            down,
            notices,
            too_many,
        }
    }

    pub fn has(&self, server: &str, name: &str) -> bool {
        self.tools
            .iter()
            .any(|tool| tool.server == server && tool.name == name)
    }

    pub fn lacks_required_server(&self) -> bool {
        self.catalog
            .servers
            .iter()
            .any(|server| server.required && server.down.is_some())
    }
}
