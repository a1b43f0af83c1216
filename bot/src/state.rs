//! What the parts of a running bot share.

use std::sync::Arc;

use harness::Harness;
use harness::policy::Policy;
use harness::store::Store;
use parking_lot::RwLock;

use crate::config::BotSettings;

/// The harness, the audit, and the reloadable settings that the harness has no use for.
pub struct BotState {
    harness: Arc<Harness>,
    store: Arc<Store>,
    settings: RwLock<Arc<BotSettings>>,
}

impl BotState {
    pub fn new(harness: Arc<Harness>, store: Arc<Store>, settings: BotSettings) -> Arc<Self> {
        Arc::new(Self {
            harness,
            store,
            settings: RwLock::new(Arc::new(settings)),
        })
    }

    pub fn harness(&self) -> &Arc<Harness> {
        &self.harness
    }

    /// For the admin's tools and the commands. An adapter asks the harness instead.
    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn policy(&self) -> Arc<Policy> {
        self.harness.policy()
    }

    pub fn settings(&self) -> Arc<BotSettings> {
        self.settings.read().clone()
    }

    pub fn reconfigure(&self, policy: Policy, settings: BotSettings) {
        self.harness.set_policy(policy);
        *self.settings.write() = Arc::new(settings);
    }
}
