//! Where data lives, and the read-only way into each place.

pub(crate) mod api;
pub(crate) mod database;
pub(crate) mod dialect;
pub(crate) mod documents;
pub(crate) mod lexer;
pub(crate) mod listed_table;
pub(crate) mod memory;
mod pool;
mod postgres;
pub(crate) mod schema;
mod sheets;
pub(crate) mod sqlite;
mod web;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use secrecy::ExposeSecret;

use self::api::JsonApi;
use self::database::SqlDatabase;
use self::documents::{DocumentLoader, Library};
use self::memory::MemoryDatabase;
use self::sheets::SheetLoader;
use crate::config::SourceConfig;
use crate::environment::Environment;
use crate::live::{Live, StartupLoads};
use crate::zone::NamedZone;

const NOT_A_DATABASE: &str = "SQL needs a database or sheets as its source";
/// Documents are read once, at start-up.
const NEVER: Duration = Duration::MAX;

/// One `[sources.NAME]`, opened.
#[derive(Clone)]
pub(crate) enum Source {
    Database {
        for_calls: Arc<dyn SqlDatabase>,
        /// The same database on connections of its own, so that slow loads keep no call waiting.
        for_loads: Arc<dyn SqlDatabase>,
    },
    Api(JsonApi),
    Documents(Live<Library>),
}

/// The database at `url`, with the engine that its scheme names. A file's path is relative to `folder`.
pub(crate) fn open_database(
    url: &str,
    folder: &Path,
    zone: &NamedZone,
) -> Result<Arc<dyn SqlDatabase>> {
    match url.split_once(':') {
        Some(("sqlite", rest)) => sqlite::open(&file_path(rest, folder)),
        Some(("postgres" | "postgresql", rest)) if rest.starts_with("//") => {
            postgres::open(url, &zone.name)
        }
        _ => bail!(
            "the URL must start with sqlite: or postgres://, or in data.toml with csv: or https://"
        ),
    }
}

impl Source {
    pub fn open(
        name: &str,
        config: &SourceConfig,
        environment: &Environment,
        zone: &NamedZone,
        loads: &mut StartupLoads,
    ) -> Result<Self> {
        let name = format!("sources.{name}");
        let url = match (&config.url, &config.documents) {
            (Some(url), None) => url.expose_secret(),
            (None, Some(locations)) => {
                let loader = DocumentLoader::new(locations, &config.headers, environment)?;
                return Ok(Self::Documents(loads.start(name, loader, NEVER)));
            }
            _ => bail!("give either `url` or `documents`"),
        };
        let is_api = web::is_url(url);
        ensure!(
            is_api || config.headers.is_empty(),
            "`headers` is only for HTTP"
        );
        if let Some(rest) = url.strip_prefix("csv:") {
            let loader = SheetLoader::new(
                file_path(rest, &environment.folder),
                config.csv.clone().unwrap_or_default(),
            );
            let sheets = loads.start(name, loader, memory::WATCH_EVERY);
            return Ok(Self::in_memory(vec![sheets]));
        }
        ensure!(config.csv.is_none(), "`csv` is only for a csv: source");
        if is_api {
            Ok(Self::Api(JsonApi::new(url, &config.headers)?))
        } else {
            Ok(Self::Database {
                for_calls: open_database(url, &environment.folder, zone)?,
                for_loads: open_database(url, &environment.folder, zone)?,
            })
        }
    }

    pub fn in_memory(parts: Vec<Live<MemoryDatabase>>) -> Self {
        Self::Database {
            for_calls: sqlite::in_memory(parts.clone()),
            for_loads: sqlite::in_memory(parts),
        }
    }

    pub fn database(&self) -> Result<Arc<dyn SqlDatabase>> {
        let Self::Database { for_calls, .. } = self else {
            bail!(NOT_A_DATABASE)
        };
        Ok(Arc::clone(for_calls))
    }

    pub fn database_for_loads(&self) -> Result<Arc<dyn SqlDatabase>> {
        let Self::Database { for_loads, .. } = self else {
            bail!(NOT_A_DATABASE)
        };
        Ok(Arc::clone(for_loads))
    }

    pub fn api(&self) -> Result<&JsonApi> {
        let Self::Api(api) = self else {
            bail!("`get` needs an HTTP source")
        };
        Ok(api)
    }

    pub fn documents(&self) -> Result<&Live<Library>> {
        let Self::Documents(library) = self else {
            bail!("its source must have `documents`")
        };
        Ok(library)
    }
}

/// The file that a URL names after its scheme, where the `//` may be left out.
fn file_path(after_scheme: &str, folder: &Path) -> PathBuf {
    folder.join(after_scheme.strip_prefix("//").unwrap_or(after_scheme))
}
