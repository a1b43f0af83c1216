//! Where the store is, and the little that differs between SQLite and PostgreSQL.

use std::fmt;
use std::fs::{File, OpenOptions, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use sqlx::any::AnyConnectOptions;
use sqlx::migrate::{MigrateError, Migration, MigrationType, Migrator};
use sqlx::{AnyConnection, ConnectOptions, Connection, SqlSafeStr};
use url::Url;

use super::file;

const READ_ONLY: &str = "?mode=ro";
const IMMUTABLE: &str = "?mode=ro&immutable=true";

/// The place of the audit database: a file, or a server.
#[derive(Clone, PartialEq)]
pub enum Database {
    Sqlite(PathBuf),
    /// A SQLite file that is only read, with no lock and no log.
    Archive(PathBuf),
    Postgres(Url),
}

/// Which kind of SQL the audit database speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Dialect {
    Sqlite,
    Postgres,
}

impl Database {
    /// Reads `[audit] database`. A path is relative to `home`.
    pub fn parse(setting: &str, home: &Path) -> Result<Self> {
        match setting.split_once("://") {
            Some(("postgres" | "postgresql", _)) => Ok(Self::Postgres(
                setting
                    .parse()
                    .context("the audit database's URL is not valid")?,
            )),
            Some((scheme, _)) => {
                bail!("the audit database is a file's path or a postgres:// URL, not {scheme}://")
            }
            None => Ok(Self::Sqlite(std::path::absolute(home.join(setting))?)),
        }
    }

    pub(super) fn dialect(&self) -> Dialect {
        match self {
            Self::Sqlite(_) | Self::Archive(_) => Dialect::Sqlite,
            Self::Postgres(_) => Dialect::Postgres,
        }
    }

    pub fn password(&self) -> Option<&str> {
        match self {
            Self::Sqlite(_) | Self::Archive(_) => None,
            Self::Postgres(url) => url.password(),
        }
    }

    /// Makes this the only `serve` on a SQLite file, for as long as the returned file is open.
    pub fn claim_for_serving(&self) -> Result<Option<File>> {
        let Self::Sqlite(path) = self else {
            return Ok(None);
        };
        let file = open_private(&lock_path(path, "serve"))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(file)),
            Err(TryLockError::WouldBlock) => bail!(
                "another `onlooker serve` is using {self}; stop it, or give replicas a postgres:// database"
            ),
            Err(TryLockError::Error(error)) => Err(error).context("cannot lock the audit database"),
        }
    }

    pub async fn connect(&self) -> Result<AnyConnection> {
        let mut connection = self.options()?.connect().await?;
        configure(&mut connection, self.settings()).await?;
        Ok(connection)
    }

    pub(super) fn options(&self) -> Result<AnyConnectOptions> {
        match self {
            Self::Sqlite(path) => connect_options(&sqlite_url(path, "")?),
            Self::Archive(path) => connect_options(&sqlite_url(path, IMMUTABLE)?),
            Self::Postgres(url) => connect_options(url),
        }
    }

    /// What each new connection runs first.
    pub(super) fn settings(&self) -> &'static str {
        match self {
            Self::Sqlite(_) => {
                "PRAGMA busy_timeout = 10000; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
                 PRAGMA fullfsync = ON; PRAGMA secure_delete = ON; PRAGMA journal_size_limit = 8388608"
            }
            Self::Archive(_) => "PRAGMA temp_store = MEMORY",
            // A frozen replica must not keep the write lock.
            Self::Postgres(_) => "SET idle_in_transaction_session_timeout = '10s'; SET client_min_messages = warning",
        }
    }

    /// Fails unless the audit's own tables are there. It writes nothing.
    pub(super) async fn require_an_audit(&self) -> Result<()> {
        let holds_one = self
            .holds_an_audit()
            .await
            .with_context(|| format!("cannot open the audit database {self}"))?;
        ensure!(holds_one, "there is no audit database at {self}");
        Ok(())
    }

    async fn holds_an_audit(&self) -> Result<bool> {
        let (Self::Sqlite(path) | Self::Archive(path)) = self else {
            let sql = "SELECT count(to_regclass('journal'))";
            let mut connection = self.connect().await?;
            let found: i64 = sqlx::query_scalar(sql).fetch_one(&mut connection).await?;
            return Ok(found > 0);
        };
        if file::is_missing_or_empty(path) {
            return Ok(false);
        }
        // Tables may be only in the log, which SQLite does not read for a file that is immutable.
        let mode = if file::has_log(path) {
            READ_ONLY
        } else {
            IMMUTABLE
        };
        let mut connection = connect_options(&sqlite_url(path, mode)?)?.connect().await?;
        let sql = "SELECT count(*) = 3 FROM sqlite_master WHERE name IN ('_sqlx_migrations', 'journal', 'exchanges')";
        let found = sqlx::query_scalar::<_, i64>(sql)
            .fetch_one(&mut connection)
            .await;
        connection.close().await?;
        Ok(found? == 1)
    }

    pub(super) async fn has_current_schema(&self) -> bool {
        let Ok(mut connection) = self.connect().await else {
            return false;
        };
        let sql = "SELECT max(version) FROM _sqlx_migrations";
        let version = sqlx::query_scalar::<_, i64>(sql)
            .fetch_one(&mut connection)
            .await;
        version.ok()
            == self
                .dialect()
                .migrator()
                .iter()
                .map(|migration| migration.version)
                .max()
    }

    /// A connection to the database, created and migrated as needed.
    pub(super) async fn prepare(&self) -> Result<AnyConnection> {
        let _one_at_a_time = match self {
            Self::Sqlite(path) => Some(create_and_lock(path)?),
            Self::Archive(_) => return self.connect().await,
            Self::Postgres(_) => None,
        };
        let mut connection = self.connect().await?;
        let migrator = self.dialect().migrator();
        match migrator.run_direct(None, &mut connection, false).await {
            Err(MigrateError::VersionMissing(version)) => {
                bail!("a newer release wrote it (schema version {version}); upgrade Onlooker")
            }
            outcome => outcome?,
        }
        Ok(connection)
    }
}

impl fmt::Display for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sqlite(path) | Self::Archive(path) => path.display().fmt(f),
            Self::Postgres(url) => {
                write!(
                    f,
                    "postgres://{}{}",
                    url.host_str().unwrap_or_default(),
                    url.path()
                )
            }
        }
    }
}

impl Dialect {
    /// Starts a transaction that holds the write lock.
    pub(super) fn begin(self) -> &'static str {
        match self {
            Self::Sqlite => "BEGIN IMMEDIATE",
            Self::Postgres => {
                "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT count(*) FROM pg_advisory_xact_lock(8470)"
            }
        }
    }

    fn migrator(self) -> Migrator {
        let scripts: &[&'static str] = match self {
            Self::Sqlite => &[
                include_str!("../../../migrations/sqlite/0001_audit.sql"),
                include_str!("../../../migrations/sqlite/0002_review.sql"),
                include_str!("../../../migrations/sqlite/0003_knowledge.sql"),
            ],
            Self::Postgres => &[
                include_str!("../../../migrations/postgres/0001_audit.sql"),
                include_str!("../../../migrations/postgres/0002_review.sql"),
                include_str!("../../../migrations/postgres/0003_knowledge.sql"),
            ],
        };
        let mut migrations = Vec::new();
        for (version, sql) in (1..).zip(scripts) {
            migrations.push(Migration::new(
                version,
                "audit".into(),
                MigrationType::Simple,
                sql.into_sql_str(),
                false,
            ));
        }
        Migrator::with_migrations(migrations)
    }
}

fn sqlite_url(path: &Path, query: &str) -> Result<Url> {
    let file = Url::from_file_path(path)
        .ok()
        .context("the path is not absolute")?;
    Ok(format!("sqlite://{}{query}", file.path()).parse()?)
}

fn connect_options(url: &Url) -> Result<AnyConnectOptions> {
    sqlx::any::install_default_drivers();
    Ok(AnyConnectOptions::from_url(url)?.disable_statement_logging())
}

/// SQLite gives its log files the main file's permissions, so that one is made here.
fn create_and_lock(path: &Path) -> Result<File> {
    let lock = open_private(&lock_path(path, "schema"))?;
    lock.lock()?;
    // Closing a descriptor of an open database would drop this process's locks on it.
    if !path.exists() {
        open_private(path)?;
    }
    Ok(lock)
}

fn lock_path(database: &Path, purpose: &str) -> PathBuf {
    database.with_added_extension(format!("{purpose}-lock"))
}

fn open_private(path: &Path) -> Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
        .create(true)
        .append(true)
        .open(path)
        .with_context(|| format!("cannot create {}", path.display()))
}

pub(super) async fn configure(
    connection: &mut AnyConnection,
    settings: &'static str,
) -> sqlx::Result<()> {
    sqlx::Executor::execute(connection, settings)
        .await
        .map(drop)
}
