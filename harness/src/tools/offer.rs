//! The tools that one grant puts before the model, and the prompt prefix that goes with them.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use mcp_client::{Catalog, ServerStatus, Tool, ToolId, ToolState};
use parking_lot::Mutex;

use super::HostTool;
use super::directory::{self, ToolDirectory, spec_of};
use super::host::HostNeeds;
use crate::access::Grant;
use crate::knowledge::{Knowledge, KnowledgeView};
use crate::model::{Prefix, ToolSpec};
use crate::notice::{Notice, NoticeKind};
use crate::policy::Policy;
use crate::prompt;
use crate::prompt::SystemContext;
use crate::wording::Phrase;

/// Past this, the model searches for tools, and is not sent them all.
const MAX_DEFINITION_BYTES: usize = 64 << 10;

/// What the askers with one grant can use now.
pub struct Offer {
    pub catalog: Arc<Catalog>,
    pub tools: Vec<Arc<Tool>>,
    pub host_tools: Vec<HostTool>,
    pub knowledge: Arc<KnowledgeView>,
    /// Set if the tools are too many to send.
    pub(super) directory: Option<Arc<ToolDirectory>>,
    pub prefix: Prefix,
    /// The servers that are down and matter to these askers.
    pub down: Vec<String>,
    /// Tells these askers which of their servers are down, and which of their tools are held.
    pub notices: Vec<Notice>,
}

/// All that an offer is made from, beside a grant.
#[derive(Clone)]
pub struct OfferInputs {
    pub policy: Arc<Policy>,
    pub catalog: Arc<Catalog>,
    pub knowledge: Arc<Knowledge>,
    /// The most that the model's API takes.
    pub max_tools: usize,
}

/// The latest offer for each grant, so that a prefix is not built again for each question.
#[derive(Default)]
pub(crate) struct Offers(Mutex<HashMap<Grant, (OfferInputs, Arc<Offer>)>>);

impl Offers {
    pub fn get(&self, inputs: OfferInputs, grant: &Grant) -> Arc<Offer> {
        let mut offers = self.0.lock();
        if let Some((made_from, offer)) = offers.get(grant)
            && Arc::ptr_eq(&made_from.policy, &inputs.policy)
            && Arc::ptr_eq(&made_from.catalog, &inputs.catalog)
            && Arc::ptr_eq(&made_from.knowledge, &inputs.knowledge)
        {
            return offer.clone();
        }
        let offer = Arc::new(Offer::new(&inputs, grant));
        offers.insert(grant.clone(), (inputs, offer.clone()));
        offer
    }
}

impl Offer {
    pub fn new(inputs: &OfferInputs, grant: &Grant) -> Self {
        let policy = &inputs.policy;
        let mut offer = Self {
            catalog: inputs.catalog.clone(),
            tools: Vec::new(),
            host_tools: Vec::new(),
            knowledge: Arc::default(),
            directory: None,
            prefix: Prefix::default(),
            down: Vec::new(),
            notices: Vec::new(),
        };
        for server in &inputs.catalog.servers {
            offer.add_server(server, policy, grant);
        }
        let ids: HashSet<ToolId> = offer.tools.iter().map(|tool| tool.id()).collect();
        let has_audience = |audience: &str| grant.has_audience(&policy.rules, audience);
        offer.knowledge = Arc::new(KnowledgeView::new(
            &inputs.knowledge,
            has_audience,
            |tool| ids.contains(tool),
        ));

        let mut needs = HostNeeds {
            searches_tools: false,
            searches_notes: offer.knowledge.needs_search(),
            takes_proposals: policy.has_admins,
        };
        let mut specs: Vec<ToolSpec> = offer.tools.iter().map(|tool| spec_of(tool)).collect();
        let mut about_servers = offer.server_instructions();
        if specs.len() + HostTool::offered(needs).len() > inputs.max_tools
            || specs.iter().map(ToolSpec::bytes).sum::<usize>() > MAX_DEFINITION_BYTES
        {
            let directory = ToolDirectory::new(&offer.tools, &offer.catalog);
            needs.searches_tools = true;
            specs.clear();
            about_servers = vec![directory.gists()];
            offer.directory = Some(Arc::new(directory));
        }
        offer.host_tools = HostTool::offered(needs);
        specs.extend(offer.host_tools.iter().map(|tool| tool.spec()));
        let context = SystemContext {
            instructions: &policy.instructions,
            about_servers,
            knowledge: &offer.knowledge,
        };
        offer.prefix = Prefix::new(policy.scrubber.text(prompt::system(&context)), specs);
        offer
    }

    /// The tool that a model means by its name for it, or by `SERVER/TOOL`.
    pub(super) fn tool_named(&self, name: &str) -> Option<&Arc<Tool>> {
        let is_labelled =
            |tool: &&Arc<Tool>| name.split_once('/') == Some((&tool.server, &tool.name));
        self.tools
            .iter()
            .find(|tool| tool.alias == name)
            .or_else(|| self.tools.iter().find(is_labelled))
    }

    pub fn lacks_required_server(&self) -> bool {
        self.catalog
            .servers
            .iter()
            .any(|server| server.required && server.down.is_some())
    }

    /// What to tell the admin, if the model's API does not take even the host's own tools.
    pub fn too_many(&self, max_tools: usize) -> Option<String> {
        let count = self.prefix.tools().len();
        (count > max_tools).then(|| {
            format!("the bot needs to offer {count} tools; raise `max_tools` under [model]")
        })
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

    /// The pinned instructions of each server that has a tool on offer.
    fn server_instructions(&self) -> Vec<String> {
        let servers = self.catalog.servers.iter();
        let in_use =
            servers.filter(|server| self.tools.iter().any(|tool| tool.server == server.name));
        in_use.filter_map(directory::instructions_of).collect()
    }
}
