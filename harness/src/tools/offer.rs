//! The tools that one grant puts before the model, and the prompt prefix that goes with them.

use std::collections::HashMap;
use std::sync::Arc;

use mcp_client::{Catalog, ServerStatus, Tool, ToolState};
use parking_lot::Mutex;

use super::HostTool;
use crate::access::Grant;
use crate::model::{Prefix, ToolSpec};
use crate::notice::{Notice, NoticeKind};
use crate::policy::Policy;
use crate::prompt;
use crate::wording::Phrase;

/// What the askers with one grant can use now.
pub struct Offer {
    pub catalog: Arc<Catalog>,
    pub tools: Vec<Arc<Tool>>,
    pub prefix: Prefix,
    /// The servers that are down and matter to these askers.
    pub down: Vec<String>,
    /// Tells these askers which of their servers are down, and which of their tools are held.
    pub notices: Vec<Notice>,
}

/// The latest offer for each grant, so that a prefix is not built again for each question.
#[derive(Default)]
pub(crate) struct Offers(Mutex<HashMap<Grant, CachedOffer>>);

struct CachedOffer {
    made_under: Arc<Policy>,
    offer: Arc<Offer>,
}

impl Offers {
    pub fn get(&self, policy: &Arc<Policy>, grant: &Grant, catalog: Arc<Catalog>) -> Arc<Offer> {
        let mut offers = self.0.lock();
        if let Some(CachedOffer { made_under, offer }) = offers.get(grant)
            && Arc::ptr_eq(made_under, policy)
            && Arc::ptr_eq(&offer.catalog, &catalog)
        {
            return offer.clone();
        }
        let offer = Arc::new(Offer::new(policy, grant, catalog));
        let cached = CachedOffer {
            made_under: policy.clone(),
            offer: offer.clone(),
        };
        offers.insert(grant.clone(), cached);
        offer
    }
}

impl Offer {
    pub fn new(policy: &Policy, grant: &Grant, catalog: Arc<Catalog>) -> Self {
        let mut offer = Self {
            catalog: catalog.clone(),
            tools: Vec::new(),
            prefix: Prefix::default(),
            down: Vec::new(),
            notices: Vec::new(),
        };
        for server in &catalog.servers {
            offer.add_server(server, policy, grant);
        }
        let system = prompt::system(&policy.instructions, &offer.server_instructions());
        offer.prefix = Prefix::new(system, offer.specs());
        offer
    }

    pub fn lacks_required_server(&self) -> bool {
        self.catalog
            .servers
            .iter()
            .any(|server| server.required && server.down.is_some())
    }

    /// What to tell the admin, if there are more tools than the model's API takes.
    pub fn too_many(&self, max_tools: usize) -> Option<String> {
        let all = self.prefix.tools().len();
        if all <= max_tools {
            return None;
        }
        let count = self.tools.len();
        let most = count.saturating_sub(all - max_tools);
        Some(format!(
            "{count} tools are on offer, and the model's API takes {most}; narrow `allow`, or add [[access]] rules"
        ))
    }

    fn add_server(&mut self, server: &ServerStatus, policy: &Policy, grant: &Grant) {
        let name = &server.name;
        let mut tools: Vec<_> = self
            .catalog
            .tools_of(name)
            .filter(|tool| tool.pinned)
            .cloned()
            .collect();
        let was_never_reviewed = tools.is_empty();
        tools.retain(|tool| grant.allows(&policy.rules, &tool.id()));
        if let Some(cause) = &server.down {
            if server.required || was_never_reviewed || !tools.is_empty() {
                let text = policy
                    .wording
                    .say(Phrase::ServerDown, &[("server", name), ("cause", cause)]);
                self.notices.push(Notice {
                    kind: NoticeKind::ServerDown,
                    text,
                });
                self.down.push(name.clone());
            }
            return;
        }
        let (usable, held): (Vec<_>, Vec<_>) = tools
            .into_iter()
            .partition(|tool| tool.state == ToolState::Approved);
        if !held.is_empty() {
            let names: Vec<_> = held.iter().map(|tool| tool.name.as_str()).collect();
            let text = policy.wording.say(
                Phrase::ToolHeld,
                &[("server", name), ("tools", &names.join(", "))],
            );
            self.notices.push(Notice {
                kind: NoticeKind::ToolHeld,
                text,
            });
        }
        self.tools.extend(usable);
    }

    /// The name and pinned instructions of each server that has a tool on offer.
    fn server_instructions(&self) -> Vec<(&str, &str)> {
        self.catalog
            .servers
            .iter()
            .filter(|server| self.tools.iter().any(|tool| tool.server == server.name))
            .filter_map(|server| Some((server.name.as_str(), server.instructions.as_deref()?)))
            .collect()
    }

    fn specs(&self) -> Vec<ToolSpec> {
        let of_servers = self.tools.iter().map(|tool| ToolSpec {
            name: tool.alias.clone(),
            description: tool.description.clone(),
            schema: tool.input_schema.clone(),
        });
        of_servers
            .chain(HostTool::all().map(HostTool::spec))
            .collect()
    }
}
