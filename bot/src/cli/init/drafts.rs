//! Makes servers of each database, URL or JSON file that was named, with their secrets moved to variables.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow, ensure};
use mcp_client::{OnChange, ServerConfig};
use mcp_server::Starter;
use regex::Regex;
use url::{Host, Url};

use super::secrets::Secrets;
use super::{import, refuse_to_replace, say};
use crate::config::file::names_in;
use crate::error::usage;
use crate::setup;
use crate::setup::Dialog;
use crate::setup::database::{self, DatabaseChoices, HOW_TO_INCLUDE};

pub const QUESTION: &str = "Where is your data? A SQLite file, a postgres:// URL, an MCP server's URL, or a JSON file with mcpServers:";
const MAX_NAME_CHARS: usize = 32;

/// Matches a run of characters that is long enough to be a token. Some servers take one in their path.
static TOKEN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[A-Za-z0-9]{24}|[0-9a-fA-F-]{36}").expect("a valid pattern"));

/// The servers that `init` will configure, before their tools are reviewed.
pub struct ServerDrafts {
    /// As they are to be written, with `${NAME}` for each secret.
    pub servers: BTreeMap<String, ServerConfig>,
    home: PathBuf,
    force: bool,
    choices: DatabaseChoices,
    dialog: Dialog,
    /// `data.toml` is written early, so that its server can be reviewed. Unless it is kept, that is undone on drop.
    replaced: Option<ReplacedFile>,
}

struct ReplacedFile {
    path: PathBuf,
    /// None if there was no such file.
    old_content: Option<Vec<u8>>,
}

impl ServerDrafts {
    pub fn new(home: &Path, force: bool, choices: DatabaseChoices, dialog: Dialog) -> Self {
        Self {
            servers: BTreeMap::new(),
            home: home.into(),
            force,
            choices,
            dialog,
            replaced: None,
        }
    }

    pub async fn add(
        &mut self,
        location: &str,
        headers: &[String],
        secrets: &mut Secrets,
    ) -> Result<()> {
        let found = if location.starts_with("http://") || location.starts_with("https://") {
            vec![by_url(location, headers).map_err(usage)?]
        } else if location.to_lowercase().ends_with(".json") {
            import::read(Path::new(location)).map_err(usage)?
        } else {
            vec![("data".into(), self.database(location, secrets).await?)]
        };
        for (name, mut server) in found {
            let name = self.free_name(&name);
            for (_, value) in string_fields(&mut server) {
                for variable in names_in(value) {
                    secrets.request(&variable, &format!("A value for the server {name}"))?;
                }
            }
            move_secrets_to_variables(&name, &mut server, secrets);
            self.servers.insert(name, server);
        }
        Ok(())
    }

    /// Leaves the new `data.toml` in place.
    pub fn keep(&mut self) {
        self.replaced = None;
    }

    async fn database(&mut self, location: &str, secrets: &mut Secrets) -> Result<ServerConfig> {
        let path = self.home.join("data.toml");
        if self.replaced.is_some() {
            return Err(usage(anyhow!(
                "name one database; add the others to data.toml afterwards"
            )));
        }
        refuse_to_replace(&path, self.force)?;
        let is_postgres =
            location.starts_with("postgres://") || location.starts_with("postgresql://");
        let url = if is_postgres {
            location.to_owned()
        } else {
            self.sqlite_url(location).map_err(usage)?
        };
        let mut starter = self
            .choices
            .read(&url, &self.home)
            .await
            .context("cannot read the database")?;
        self.let_the_admin_choose(&mut starter)?;
        let text = starter.toml().await?;
        if let Err(refusal) = starter.check_role().await {
            return Err(usage(anyhow!(
                "{refusal}\nNothing was written. Run `onlooker init` again with the new URL."
            )));
        }
        self.replaced = Some(ReplacedFile {
            path: path.clone(),
            old_content: std::fs::read(&path).ok(),
        });
        setup::write(&path, &text)?;
        say(
            "data.toml lists the columns that askers can read, and is the place for notes on them.",
        )?;
        let mut env = BTreeMap::new();
        if let Some(name) = starter.url_variable() {
            env.insert(name.to_owned(), secrets.keep(name, &url));
        }
        Ok(ServerConfig {
            command: setup::data_command()?,
            env,
            // A new comment or note changes a description, and must not take the tool from askers.
            on_change: OnChange::Keep,
            ..Default::default()
        })
    }

    /// Shows what would be offered, until the admin has no more changes.
    fn let_the_admin_choose(&self, starter: &mut Starter) -> Result<()> {
        let question = "Press Enter to go on, or name tables or TABLE.COLUMNs to add or drop:";
        loop {
            say(&format!("{}{HOW_TO_INCLUDE}\n", starter.report()))?;
            loop {
                let typed = self.dialog.ask(question)?;
                if ["", "y", "yes"].contains(&typed.as_str()) {
                    return Ok(());
                }
                match database::amend(starter, &typed) {
                    Ok(()) => break,
                    Err(error) => eprintln!("{error:#}"),
                }
            }
        }
    }

    /// The file's URL. It is relative to the configuration where it can be, so that the folder can move.
    fn sqlite_url(&self, location: &str) -> Result<String> {
        ensure!(
            location.starts_with("sqlite:") || !location.contains("://"),
            "that kind of database is not supported; give a SQLite file or a postgres:// URL"
        );
        let file = location
            .strip_prefix("sqlite://")
            .or(location.strip_prefix("sqlite:"))
            .unwrap_or(location);
        let file = std::path::absolute(file)?;
        ensure!(file.is_file(), "there is no file {}", file.display());
        Ok(format!(
            "sqlite:{}",
            file.strip_prefix(&self.home).unwrap_or(&file).display()
        ))
    }

    /// The valid server name that is nearest to `wanted` and not yet taken.
    fn free_name(&self, wanted: &str) -> String {
        let words = wanted
            .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
            .filter(|word| !word.is_empty());
        let safe = words.collect::<Vec<_>>().join("-");
        let stem = match safe.trim_start_matches(|c: char| !c.is_ascii_alphabetic()) {
            "" => "server".into(),
            stem => format!("{stem:.MAX_NAME_CHARS$}"),
        };
        let mut name = stem.clone();
        let mut number = 1;
        while self.servers.contains_key(&name) {
            number += 1;
            name = format!("{stem}{number}");
        }
        name
    }
}

impl Drop for ServerDrafts {
    fn drop(&mut self) {
        let Some(file) = self.replaced.take() else {
            return;
        };
        let _ = match file.old_content {
            Some(content) => std::fs::write(file.path, content),
            None => std::fs::remove_file(file.path),
        };
    }
}

/// Each string of a server that may hold a variable, with its key.
pub fn string_fields(
    server: &mut ServerConfig,
) -> impl Iterator<Item = (Option<&str>, &mut String)> {
    let named = server
        .headers
        .iter_mut()
        .chain(&mut server.env)
        .map(|(key, value)| (Some(key.as_str()), value));
    server
        .url
        .iter_mut()
        .chain(&mut server.command)
        .map(|value| (None, value))
        .chain(named)
}

fn by_url(address: &str, headers: &[String]) -> Result<(String, ServerConfig)> {
    let url = Url::parse(address).context("the server's address is not valid")?;
    let name = match url.host() {
        Some(Host::Domain(domain)) => domain.rsplit('.').nth(1).unwrap_or("server"),
        _ => "server",
    };
    let pair = |header: &String| {
        let (name, value) = header
            .split_once(':')
            .context("--header takes \"Name: value\"")?;
        Ok((name.trim().to_owned(), value.trim().to_owned()))
    };
    let headers = headers.iter().map(pair).collect::<Result<_>>()?;
    Ok((
        name.into(),
        ServerConfig {
            url: Some(address.into()),
            headers,
            ..Default::default()
        },
    ))
}

/// The configuration gets committed, so what might be a secret counts as one.
fn move_secrets_to_variables(name: &str, server: &mut ServerConfig, secrets: &mut Secrets) {
    let known = server.secrets();
    let unnamed = if server.url.is_some() {
        "URL"
    } else {
        "ARGUMENT"
    };
    let mut follows_secret_flag = false;
    for (key, value) in string_fields(server) {
        let is_flag = key.is_none() && is_secret_flag(value);
        let is_secret = follows_secret_flag
            || (is_flag && value.contains('='))
            || (key.is_some() && secrets::is_too_long_to_be_plain(value))
            || TOKEN.is_match(value)
            || known.iter().any(|secret| value.contains(secret));
        follows_secret_flag = is_flag && !value.contains('=');
        if is_secret && names_in(value).is_empty() {
            let key = key.unwrap_or(unnamed);
            let prefix = name.to_uppercase();
            let wanted = if key.starts_with(&prefix) {
                key.to_owned()
            } else {
                format!("{prefix}_{key}")
            };
            *value = secrets.keep(&wanted, value);
        }
    }
}

/// Whether an argument such as `--token`, `--api-key=X` or `--header` comes with a credential.
fn is_secret_flag(argument: &str) -> bool {
    let name = argument.split('=').next().unwrap_or_default();
    name.starts_with('-')
        && (secrets::is_secret_setting(name) || name.to_lowercase().ends_with("header"))
}
