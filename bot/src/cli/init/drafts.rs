//! Turns each source that was named into servers, with their secrets set apart.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow, ensure};
use mcp_client::ServerConfig;
use regex::Regex;
use url::{Host, Url};

use super::secrets::Secrets;
use super::{import, refuse_to_replace, say};
use crate::config::file::names_in;
use crate::error::usage;
use crate::setup;

pub const QUESTION: &str = "Where is your data? A SQLite file, a postgres:// URL, an MCP server's URL, or a JSON file with mcpServers:";

/// A run long enough to be a token, as some servers take in their path.
static TOKEN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[A-Za-z0-9]{24}|[0-9a-fA-F-]{36}").expect("a valid pattern"));

pub struct ServerDrafts {
    /// As they are to be written, with `${NAME}` for each secret.
    pub servers: BTreeMap<String, ServerConfig>,
    home: PathBuf,
    force: bool,
    /// `data.toml` must be in place for its server to be reviewed. Unless it is kept, what was there is put back.
    replaced: Option<(PathBuf, Option<Vec<u8>>)>,
}

impl ServerDrafts {
    pub fn new(home: &Path, force: bool) -> Self {
        Self {
            servers: BTreeMap::new(),
            home: home.into(),
            force,
            replaced: None,
        }
    }

    pub async fn add(
        &mut self,
        source: &str,
        headers: &[String],
        secrets: &mut Secrets,
    ) -> Result<()> {
        let found = if source.starts_with("http://") || source.starts_with("https://") {
            vec![by_url(source, headers).map_err(usage)?]
        } else if source.to_lowercase().ends_with(".json") {
            import::read(Path::new(source)).map_err(usage)?
        } else {
            vec![("data".into(), self.database(source, secrets).await?)]
        };
        for (name, mut server) in found {
            let name = self.free_name(&name);
            for value in string_fields(&mut server) {
                for variable in names_in(value.1) {
                    secrets.request(&variable, &format!("A value for the server {name}"))?;
                }
            }
            set_secrets_apart(&name, &mut server, secrets);
            self.servers.insert(name, server);
        }
        Ok(())
    }

    pub fn keep(&mut self) {
        self.replaced = None;
    }

    async fn database(&mut self, source: &str, secrets: &mut Secrets) -> Result<ServerConfig> {
        let path = self.home.join("data.toml");
        if self.replaced.is_some() {
            return Err(usage(anyhow!(
                "name one database; add the others to data.toml afterwards"
            )));
        }
        refuse_to_replace(&path, self.force)?;
        let is_postgres = source.starts_with("postgres://") || source.starts_with("postgresql://");
        let url = if is_postgres {
            source.to_owned()
        } else {
            self.sqlite_url(source).map_err(usage)?
        };
        let starter = mcp_server::starter(&url, &self.home)
            .await
            .context("cannot read the database")?;
        self.replaced = Some((path.clone(), std::fs::read(&path).ok()));
        setup::write(&path, &starter.toml)?;
        if is_postgres {
            check_role(&path, starter.url_variable.map(|name| (name, url.as_str())))?;
        }
        say(
            "data.toml lists the columns that askers can read. Delete those that they should not see.",
        )?;
        if !starter.left_out.is_empty() {
            say(&format!(
                "These look secret, and were left out: {}",
                starter.left_out.join(", ")
            ))?;
        }
        let env = starter
            .url_variable
            .map(|name| (name.to_owned(), secrets.keep(name, &url)));
        Ok(ServerConfig {
            command: setup::data_command()?,
            env: env.into_iter().collect(),
            ..Default::default()
        })
    }

    /// Relative to the configuration where it can be, so that the folder can move.
    fn sqlite_url(&self, source: &str) -> Result<String> {
        ensure!(
            source.starts_with("sqlite:") || !source.contains("://"),
            "that kind of database is not supported; give a SQLite file or a postgres:// URL"
        );
        let file = source
            .strip_prefix("sqlite://")
            .or(source.strip_prefix("sqlite:"))
            .unwrap_or(source);
        let file = std::path::absolute(file)?;
        ensure!(file.is_file(), "there is no file {}", file.display());
        Ok(format!(
            "sqlite:{}",
            file.strip_prefix(&self.home).unwrap_or(&file).display()
        ))
    }

    /// The nearest name that a server may have, and that none has.
    fn free_name(&self, wanted: &str) -> String {
        let words = wanted
            .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
            .filter(|word| !word.is_empty());
        let safe = words.collect::<Vec<_>>().join("-");
        let stem = match safe.trim_start_matches(|c: char| !c.is_ascii_alphabetic()) {
            "" => "server".into(),
            stem => format!("{stem:.32}"),
        };
        let mut names =
            std::iter::once(stem.clone()).chain((2..).map(|number| format!("{stem}{number}")));
        names
            .find(|name| !self.servers.contains_key(name))
            .unwrap_or_default()
    }
}

impl Drop for ServerDrafts {
    fn drop(&mut self) {
        let _ = match self.replaced.take() {
            Some((path, Some(before))) => std::fs::write(path, before),
            Some((path, None)) => std::fs::remove_file(path),
            None => Ok(()),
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

/// The data server refuses a broad role with the grants for a narrow one. A review would show only their last line.
fn check_role(data: &Path, url_variable: Option<(&str, &str)>) -> Result<()> {
    let mut server = Command::new(std::env::current_exe()?);
    server
        .args(["data", "--config"])
        .arg(data)
        .envs(url_variable)
        .env("ONLOOKER_LOG", "error");
    let ended = server.output().context("cannot start the data server")?;
    if ended.status.code() == Some(2) {
        let refusal = String::from_utf8_lossy(&ended.stderr);
        let refusal = refusal.trim_start_matches("onlooker: ");
        return Err(usage(anyhow!(
            "{refusal}Nothing was written. Run `onlooker init` again with the new URL."
        )));
    }
    Ok(())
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
fn set_secrets_apart(name: &str, server: &mut ServerConfig, secrets: &mut Secrets) {
    let (known, unnamed) = (
        server.secrets(),
        if server.url.is_some() {
            "URL"
        } else {
            "ARGUMENT"
        },
    );
    let mut follows_flag = false;
    for (key, value) in string_fields(server) {
        let is_flag = key.is_none() && is_secret_flag(value);
        let is_secret = std::mem::replace(&mut follows_flag, is_flag && !value.contains('='))
            || (is_flag && value.contains('='))
            || (key.is_some() && secrets::is_too_long_to_be_plain(value))
            || TOKEN.is_match(value)
            || known.iter().any(|secret| value.contains(secret));
        if is_secret && names_in(value).is_empty() {
            let (key, prefix) = (key.unwrap_or(unnamed), name.to_uppercase());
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
