//! `onlooker.toml`.

mod admin;
mod changes;
pub mod file;
mod platforms;
mod schedule;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use admin::{AdminConfig, AuditConfig};
use anyhow::{Context, Result, bail, ensure};
use harness::access::Rule;
use harness::limits::Limits;
use harness::model::{Model, ModelConfig, Prices};
use harness::platform::PlatformId;
use harness::policy::Policy;
use harness::question::Asker;
use harness::scrub::{Redact, Scrubber};
use harness::store::Database;
use harness::wording::Wording;
use jiff::tz::TimeZone;
use mcp_client::ServerConfig;
pub use platforms::{DiscordConfig, SlackConfig, SlackMode};
pub use schedule::Schedule;
use secrecy::ExposeSecret;
use serde::Deserialize;

use self::file::SettingsFile;
use crate::error::usage;

/// The whole of `onlooker.toml`, with its variables filled in.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// The file itself.
    #[serde(skip)]
    pub path: PathBuf,
    /// Its text, as it was read.
    #[serde(skip)]
    pub text: String,
    #[serde(skip)]
    flat: changes::FlatSettings,
    /// The values of variables with secret names, and the secrets of the file before a reload.
    #[serde(skip)]
    more_secrets: Vec<String>,
    timezone: Option<String>,
    pub instructions: String,
    pub link_hosts: Vec<String>,
    /// Whom a refusal says to ask.
    pub contact: Option<String>,
    pub follow_threads: bool,
    /// Questions that Slack's agent view offers.
    pub suggestions: Vec<String>,
    model: Option<ModelConfig>,
    pub servers: BTreeMap<String, ServerConfig>,
    pub slack: Option<SlackConfig>,
    pub discord: Option<DiscordConfig>,
    pub access: Vec<Rule>,
    pub limits: Limits,
    pub audit: AuditConfig,
    pub admin: Option<AdminConfig>,
    pub schedules: Vec<Schedule>,
    pub redact: Redact,
    pub wording: Wording,
}

/// The reloadable settings that the bot reads and the harness does not.
pub struct BotSettings {
    pub link_hosts: Vec<String>,
    pub admins: Vec<PlatformId>,
    /// Where admins find the console, if it is served.
    pub console_url: Option<String>,
    pub prices: Option<Prices>,
}

impl BotSettings {
    pub fn is_admin(&self, asker: &Asker) -> bool {
        self.admins
            .iter()
            .any(|admin| admin.is(asker.platform, &asker.user))
    }
}

/// The sections whose variables a command needs.
#[derive(Clone, Copy, PartialEq)]
pub enum Needs {
    Audit,
    Servers,
    /// The servers, and who may use them.
    Access,
    Platforms,
    /// All but the chat platforms and the admin port.
    Answering,
    /// As for answering, but no server is called.
    Replaying,
    Everything,
}

impl Needs {
    fn includes(self, section: &str) -> bool {
        // It is passed on to the servers.
        if section == "timezone" {
            return true;
        }
        let is_only_for_serving = ["slack", "discord", "admin", "schedules"].contains(&section);
        match self {
            Self::Audit => section == "audit",
            Self::Servers => section == "servers",
            Self::Access => ["servers", "access"].contains(&section),
            Self::Platforms => ["servers", "slack", "discord"].contains(&section),
            Self::Answering => !is_only_for_serving,
            Self::Replaying => !is_only_for_serving && section != "servers",
            Self::Everything => true,
        }
    }
}

impl Config {
    /// Every error that it returns is a usage error.
    pub fn load(path: &Path, needs: Needs) -> Result<Self> {
        Self::read(path, needs).map_err(usage)
    }

    /// The file as it is now. The secrets of this one stay hidden, since connections keep using them.
    pub fn reload(&self) -> Result<Self> {
        let mut fresh = Self::load(&self.path, Needs::Everything);
        if let Ok(fresh) = &mut fresh {
            fresh.more_secrets.extend(self.secrets());
        }
        crate::log::hide(&fresh.as_ref().unwrap_or(self).secrets());
        fresh
    }

    /// The keys that differ from those that the bot `started` with, and that a reload does not apply.
    pub fn keys_that_need_a_restart(&self, started: &Self) -> Vec<String> {
        changes::needing_restart(&started.flat, &self.flat)
    }

    /// The folder that paths in the file, and the lock, are relative to.
    pub fn home(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new("."))
    }

    pub fn knowledge_folder(&self) -> PathBuf {
        self.home().join(harness::knowledge::files::FOLDER)
    }

    pub fn model(&self) -> Result<&ModelConfig> {
        self.model
            .as_ref()
            .with_context(|| format!("{} has no [model] section", self.path.display()))
    }

    /// Checks `[model]`. Nothing is sent until the first question.
    pub fn connect_model(&self) -> Result<Arc<dyn Model>> {
        self.model()
            .and_then(harness::model::connect)
            .map_err(usage)
    }

    pub fn prices(&self) -> Option<Prices> {
        self.model.as_ref()?.prices
    }

    pub fn database(&self) -> Result<Database> {
        Database::parse(&self.audit.database, self.home())
    }

    pub fn timezone(&self) -> Result<TimeZone> {
        let Some(name) = &self.timezone else {
            return Ok(TimeZone::try_system().unwrap_or(TimeZone::UTC));
        };
        TimeZone::get(name).ok().with_context(|| {
            format!("timezone {name:?} is unknown; use a name such as \"Europe/London\"")
        })
    }

    pub fn policy(&self) -> Result<Policy> {
        Ok(Policy {
            timezone: self.timezone()?,
            instructions: self.instructions.clone(),
            rules: self.access.clone(),
            limits: self.limits.clone(),
            wording: self.wording.clone(),
            contact: self.contact.clone(),
            scrubber: Scrubber::new(&self.secrets(), &self.redact)?,
            knowledge_folder: self.knowledge_folder(),
            has_admins: self.admin.is_some(),
        })
    }

    pub fn bot_settings(&self) -> BotSettings {
        BotSettings {
            link_hosts: self.link_hosts.clone(),
            admins: self
                .admin
                .as_ref()
                .map(|admin| admin.users.clone())
                .unwrap_or_default(),
            console_url: self.admin.as_ref().map(AdminConfig::console_url),
            prices: self.prices(),
        }
    }

    fn read(path: &Path, needs: Needs) -> Result<Self> {
        ensure!(
            path.exists(),
            "there is no {}; run `onlooker init`, or name the file with --config",
            path.display()
        );
        let file = SettingsFile::read(path)?;
        let mut config = Self {
            path: std::path::absolute(path)?,
            text: file.text().to_owned(),
            flat: changes::flatten(file.parse(|_| false)?),
            more_secrets: file.secret_variables(),
            ..file.parse(|section| needs.includes(section))?
        };
        config.pass_timezone_to_programs();
        crate::log::hide(&config.secrets());
        if needs != Needs::Audit {
            config.check().with_context(|| path.display().to_string())?;
        }
        Ok(config)
    }

    /// A server that the bot starts then counts the same days, unless it is told otherwise.
    fn pass_timezone_to_programs(&mut self) {
        let Some(name) = &self.timezone else {
            return;
        };
        for server in self
            .servers
            .values_mut()
            .filter(|server| server.url.is_none())
        {
            server
                .env
                .entry("TZ".into())
                .or_insert_with(|| name.clone());
        }
    }

    fn check(&self) -> Result<()> {
        ensure!(
            !self.servers.is_empty(),
            "no server is configured; add a [servers.NAME] section"
        );
        for pattern in self.access.iter().flat_map(|rule| &rule.tools.written) {
            let server = pattern.split('/').next().unwrap_or_default();
            if !server.contains(['*', '?', '[', '{']) && !self.servers.contains_key(server) {
                bail!("[[access]] names {pattern:?}, but there is no [servers.{server}]");
            }
        }
        for audience in self.access.iter().flat_map(|rule| &rule.knowledge) {
            ensure!(
                !audience.is_empty()
                    && !audience.contains(['/', '\\'])
                    && !audience.starts_with('.'),
                "`knowledge` under [[access]] takes the names of folders in knowledge/, such as \"finance\", not {audience:?}"
            );
        }
        for host in &self.link_hosts {
            if host.is_empty() || host.contains(['/', ' ']) {
                bail!("link_hosts takes host names, such as \"wiki.example.com\", not {host:?}");
            }
        }
        Ok(())
    }

    fn secrets(&self) -> Vec<String> {
        let mut tokens = Vec::new();
        if let Some(slack) = &self.slack {
            tokens.extend(slack.secrets());
        }
        if let Some(discord) = &self.discord {
            tokens.push(&discord.token);
        }
        if let Some(admin) = &self.admin
            && let Some(token) = &admin.token
        {
            tokens.push(token);
        }
        let mut secrets: Vec<_> = tokens
            .iter()
            .map(|token| token.expose_secret().to_owned())
            .collect();
        if let Some(model) = &self.model {
            secrets.extend(model.secrets());
        }
        secrets.extend(self.servers.values().flat_map(ServerConfig::secrets));
        if let Ok(database) = self.database()
            && let Some(password) = database.password()
        {
            secrets.push(password.to_owned());
        }
        secrets.extend_from_slice(&self.more_secrets);
        secrets.retain(|secret| !secret.contains("${"));
        secrets
    }
}
