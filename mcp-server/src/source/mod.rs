//! Where data lives, and the read-only way into each place.

pub(crate) mod api;
pub(crate) mod documents;
pub(crate) mod lexer;
mod pool;
pub(crate) mod postgres;
pub(crate) mod schema;
mod sheets;
pub(crate) mod sqlite;
pub(crate) mod stored;
pub(crate) mod web;

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use secrecy::ExposeSecret;
use tabular::Limits;

use self::api::Api;
use self::documents::{DocumentLoader, Library};
use self::postgres::Postgres;
use self::sqlite::{Origin, Sqlite};
use crate::age::ToolOutput;
use crate::config;
use crate::environment::Environment;
use crate::live::{Live, StartupLoads};
use crate::params::Arguments;

pub(crate) enum Source {
    Database(Database),
    Api(Api),
    Documents(Live<Library>),
}

#[derive(Clone)]
pub(crate) enum Database {
    Sqlite(Arc<Sqlite>),
    Postgres(Arc<Postgres>),
}

impl Source {
    pub fn open(
        name: &str,
        config: &config::SourceConfig,
        environment: &Environment,
        loads: &mut StartupLoads,
    ) -> Result<Self> {
        let name = format!("sources.{name}");
        let url = match (&config.url, &config.documents) {
            (Some(url), None) => url.expose_secret(),
            (None, Some(places)) => {
                let loader = DocumentLoader::new(places, &config.headers, environment)?;
                return Ok(Self::Documents(loads.start(
                    name,
                    loader,
                    std::time::Duration::MAX,
                )));
            }
            _ => bail!("give either `url` or `documents`"),
        };
        let is_api = web::is_url(url);
        ensure!(
            is_api || config.headers.is_empty(),
            "`headers` is only for HTTP"
        );
        if let Some(path) = file_path(url, "csv:") {
            let options = config.csv.clone().unwrap_or_default();
            let sheets = sheets::Sheets {
                path: environment.folder.join(path),
                options,
            };
            let stored = loads.start(name, sheets, stored::WATCH_EVERY);
            return Ok(Self::Database(Database::sqlite(Origin::Stored(vec![
                stored,
            ]))));
        }
        ensure!(config.csv.is_none(), "`csv` is only for a csv: source");
        Ok(if is_api {
            Self::Api(Api::new(url, &config.headers)?)
        } else {
            Self::Database(Database::open(url, &environment.folder)?)
        })
    }

    pub fn database(&self) -> Result<&Database> {
        let Self::Database(database) = self else {
            bail!("SQL needs a SQLite, PostgreSQL or CSV source")
        };
        Ok(database)
    }

    pub fn api(&self) -> Result<&Api> {
        let Self::Api(api) = self else {
            bail!("`get` needs an HTTP source")
        };
        Ok(api)
    }
}

impl Database {
    pub fn open(url: &str, folder: &Path) -> Result<Self> {
        if url.starts_with("postgres://") || url.starts_with("postgresql://") {
            return Ok(Self::Postgres(Arc::new(Postgres::new(url)?)));
        }
        let path = file_path(url, "sqlite:").context(
            "the URL must start with sqlite: or postgres://, or in data.toml with csv: or https://",
        )?;
        let path = std::path::absolute(folder.join(path))?;
        ensure!(path.is_file(), "there is no file {}", path.display());
        Ok(Self::sqlite(Origin::File(path)))
    }

    pub fn sqlite(origin: Origin) -> Self {
        Self::Sqlite(Arc::new(Sqlite::new(origin, None)))
    }

    /// The snapshots or sheets that it reads, if it is not a database of the team's own.
    pub fn stored(&self) -> &[Live<stored::MemoryDatabase>] {
        match self {
            Self::Sqlite(sqlite) => sqlite.stored(),
            Self::Postgres(_) => &[],
        }
    }

    pub fn is_loaded(&self) -> bool {
        self.stored().iter().all(Live::is_loaded)
    }

    pub async fn select(
        &self,
        sql: &str,
        arguments: &Arguments,
        limits: &Limits,
    ) -> Result<ToolOutput> {
        match self {
            Self::Sqlite(sqlite) => sqlite.select(sql, arguments, limits).await,
            Self::Postgres(postgres) => postgres
                .select(sql, arguments, limits)
                .await
                .map(ToolOutput::fresh),
        }
    }

    /// The columns that `sql` would give. Nothing is run.
    pub async fn check(
        &self,
        sql: &str,
        arguments: &Arguments,
        limits: &Limits,
    ) -> Result<Vec<String>> {
        match self {
            Self::Sqlite(sqlite) => sqlite.check(sql, limits).await,
            Self::Postgres(postgres) => postgres.check(sql, arguments, limits).await,
        }
    }

    pub async fn schema(&self) -> Result<schema::Schema> {
        match self {
            Self::Sqlite(sqlite) => sqlite.schema().await,
            Self::Postgres(postgres) => postgres.schema().await,
        }
    }
}

fn file_path<'a>(url: &'a str, scheme: &str) -> Option<&'a str> {
    url.strip_prefix(scheme)
        .map(|rest| rest.strip_prefix("//").unwrap_or(rest))
}
