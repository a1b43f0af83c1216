//! The settings in `data.toml`.
//!
//! `expecting` is what an error calls a table when something else stands in its place.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use secrecy::SecretString;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::params::Params;

const DEFAULT_MAX_PAGES: usize = 1_000;
const LONGEST_INTERVAL: Duration = Duration::from_hours(24 * 365);

/// The whole of `data.toml`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DataConfig {
    /// What HTTP clients must present.
    pub token: Option<SecretString>,
    /// The zone whose days the queries count.
    pub(crate) timezone: Option<String>,
    #[serde(default)]
    pub(crate) limits: LimitsConfig,
    pub(crate) sources: BTreeMap<String, SourceConfig>,
    #[serde(default)]
    pub(crate) snapshots: BTreeMap<String, SnapshotConfig>,
    pub(crate) tools: BTreeMap<String, ToolConfig>,
}

/// `[limits]`, or a tool's own `limits`.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "struct Limits")]
pub(crate) struct LimitsConfig {
    time: Option<Interval>,
    rows: Option<NonZeroUsize>,
    bytes: Option<NonZeroUsize>,
    memory: Option<NonZeroUsize>,
}

/// One `[sources.NAME]`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "struct Source")]
pub(crate) struct SourceConfig {
    pub url: Option<SecretString>,
    pub documents: Option<Vec<String>>,
    #[serde(default)]
    pub headers: BTreeMap<String, SecretString>,
    pub csv: Option<tabular::sheet::SheetOptions>,
    /// The path of dbt's `manifest.json`.
    pub dbt: Option<PathBuf>,
    #[serde(default)]
    pub tables: BTreeMap<String, TableConfig>,
    /// The zone of PostgreSQL's times that have none.
    pub stored_in: Option<String>,
    /// Another source on the same database, whose `tables`, `dbt` and `stored_in` this one shares.
    pub tables_from: Option<String>,
}

/// What a table means, and which of its rows a model's SQL sees.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "struct Table")]
pub(crate) struct TableConfig {
    pub note: String,
    #[serde(rename = "where")]
    pub filter: Option<String>,
    pub columns: BTreeMap<String, ColumnConfig>,
}

/// What a column means, and the unit that it is stored in.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "struct Column")]
pub(crate) struct ColumnConfig {
    pub note: String,
    pub minor_units: Option<u8>,
    /// In place of the source's.
    pub stored_in: Option<String>,
}

/// One `[snapshots.NAME]`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "struct Snapshot")]
pub(crate) struct SnapshotConfig {
    pub source: String,
    pub sql: Option<String>,
    pub get: Option<GetConfig>,
    #[serde(default)]
    pub indexes: Vec<Vec<String>>,
    pub fingerprint: Option<String>,
    pub refresh: Option<Interval>,
    #[serde(default)]
    pub note: String,
    #[serde(default)]
    pub columns: BTreeMap<String, ColumnConfig>,
}

/// A fixed GET, and what to keep of its response.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields, expecting = "struct Get")]
pub(crate) struct GetConfig {
    pub path: String,
    #[serde(default)]
    pub query: BTreeMap<String, Value>,
    /// Where the list is in the response, if it is not the response itself.
    pub rows: Option<String>,
    pub fields: Vec<String>,
    pub paging: Option<Paging>,
}

/// One `[tools.NAME]`. It is one struct for every kind, since a tagged enum would lose the line of a mistake.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "struct Tool")]
pub(crate) struct ToolConfig {
    pub kind: ToolKind,
    pub description: String,
    pub source: Option<String>,
    pub snapshots: Option<Vec<String>>,
    pub sql: Option<String>,
    pub source_sql: Option<String>,
    pub get: Option<GetConfig>,
    #[serde(default)]
    pub params: Params,
    #[serde(default, rename = "match")]
    pub matched: Vec<String>,
    pub refresh: Option<Interval>,
    #[serde(default)]
    pub columns: ListedColumns,
    /// Other `sql` tools, whose `columns` this one has too.
    #[serde(default)]
    pub columns_from: Vec<String>,
    #[serde(default)]
    pub derive: BTreeMap<String, String>,
    #[serde(default)]
    pub convert: BTreeMap<String, Conversion>,
    #[serde(default)]
    pub objects: bool,
    pub cache: Option<Interval>,
    #[serde(default)]
    pub prewarm: Vec<Map<String, Value>>,
    #[serde(default)]
    pub limits: LimitsConfig,
}

/// A tool's `kind`.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ToolKind {
    Query,
    Search,
    Http,
    Sql,
    Documents,
}

/// How an API leads from one page to the next.
#[derive(Clone, Deserialize)]
#[serde(tag = "by", rename_all = "lowercase", deny_unknown_fields)]
pub(crate) enum Paging {
    /// `param` counts pages, from 1 or from its value in `query`.
    Page {
        param: String,
        max_pages: Option<usize>,
    },
    /// `param` counts the rows so far.
    Offset {
        param: String,
        max_pages: Option<usize>,
    },
    /// `param` is given the response's field `next`.
    Cursor {
        param: String,
        next: String,
        max_pages: Option<usize>,
    },
    /// The next URL is in the response's field `next`, or else in the `Link` header.
    Link {
        next: Option<String>,
        max_pages: Option<usize>,
    },
}

/// What `convert` does to the values of one column.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Conversion {
    /// Turns cents and the like into money with this many decimal places.
    MinorUnits(u8),
    /// Turns a time since 1970 into ISO 8601.
    Epoch(EpochUnit),
    /// Shortens text to this many characters.
    Cut(usize),
}

/// What a time since 1970 is counted in.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum EpochUnit {
    Seconds,
    Milliseconds,
}

/// The columns that a `sql` tool may read, by table. `*` stands for all of a table's columns.
pub(crate) type ListedColumns = BTreeMap<String, Vec<String>>;

/// A length of time, written as `30s`, `5m` or `2h`.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Interval(pub Duration);

impl TryFrom<String> for Interval {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match settings::parse_duration(&text) {
            Some(length) if length <= LONGEST_INTERVAL => Ok(Self(length)),
            _ => Err(format!(
                "`{text}` is not a length of time such as \"30s\" or \"5m\", up to a year"
            )),
        }
    }
}

impl DataConfig {
    /// The tool's own `columns`, with those of the tools in its `columns_from`.
    pub(crate) fn columns_of(&self, tool: &ToolConfig) -> Result<ListedColumns> {
        let mut listed = tool.columns.clone();
        for name in &tool.columns_from {
            let other = self
                .tools
                .get(name)
                .filter(|other| other.kind == ToolKind::Sql);
            let other = other
                .with_context(|| format!("`columns_from`: there is no `sql` tool `{name}`"))?;
            ensure!(
                other.columns_from.is_empty(),
                "`columns_from`: `{name}` has its own, so name those tools here"
            );
            for (table, columns) in &other.columns {
                listed
                    .entry(table.clone())
                    .or_default()
                    .extend_from_slice(columns);
            }
        }
        ensure!(
            !listed.is_empty(),
            "`columns` must list the tables and columns that may be read"
        );
        for (table, columns) in &listed {
            ensure!(
                !columns.is_empty(),
                "`columns` lists no column of `{table}`"
            );
        }
        Ok(listed)
    }
}

impl TableConfig {
    /// Whether it changes what a query gives, and not only what the model is told.
    pub fn has_rule(&self) -> bool {
        self.filter.is_some() || self.columns.values().any(ColumnConfig::has_rule)
    }
}

impl ColumnConfig {
    pub fn has_rule(&self) -> bool {
        self.minor_units.is_some() || self.stored_in.is_some()
    }
}

impl LimitsConfig {
    /// `base`, with each limit that is set here in place of its own.
    pub fn apply_to(&self, base: tabular::QueryLimits) -> tabular::QueryLimits {
        tabular::QueryLimits {
            time: self.time.map_or(base.time, |time| time.0),
            rows: self.rows.map_or(base.rows, usize::from),
            bytes: self.bytes.map_or(base.bytes, usize::from),
            memory: self.memory.map_or(base.memory, usize::from),
        }
    }
}

impl Paging {
    pub fn max_pages(&self) -> usize {
        let (Self::Page { max_pages, .. }
        | Self::Offset { max_pages, .. }
        | Self::Cursor { max_pages, .. }
        | Self::Link { max_pages, .. }) = self;
        max_pages.unwrap_or(DEFAULT_MAX_PAGES)
    }
}

impl ToolConfig {
    /// Refuses a key that this kind of tool would ignore.
    pub fn check_keys(&self) -> Result<()> {
        use ToolKind::{Http, Query, Search, Sql};
        self.allow_key("snapshots", self.snapshots.is_some(), &[Query, Search, Sql])?;
        self.allow_key("sql", self.sql.is_some(), &[Query, Search])?;
        self.allow_key("source_sql", self.source_sql.is_some(), &[Query])?;
        self.allow_key("get", self.get.is_some(), &[Http, Search])?;
        self.allow_key("params", !self.params.is_empty(), &[Query, Http])?;
        self.allow_key("match", !self.matched.is_empty(), &[Search])?;
        self.allow_key("refresh", self.refresh.is_some(), &[Search])?;
        self.allow_key("columns", !self.columns.is_empty(), &[Sql])?;
        self.allow_key("columns_from", !self.columns_from.is_empty(), &[Sql])?;
        self.allow_key("derive", !self.derive.is_empty(), &[Query, Search, Http])?;
        self.allow_key("convert", !self.convert.is_empty(), &[Query, Search, Http])?;
        ensure!(
            self.prewarm.is_empty() || self.cache.is_some(),
            "`prewarm` needs `cache`"
        );
        Ok(())
    }

    fn allow_key(&self, key: &str, is_set: bool, only_for: &[ToolKind]) -> Result<()> {
        ensure!(
            !is_set || only_for.contains(&self.kind),
            "`{key}` does not apply to this kind of tool"
        );
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_manuals_examples_load() {
        let pages = [
            include_str!("../../docs/data.md"),
            include_str!("../../docs/meaning.md"),
        ];
        let examples: Vec<&str> = pages
            .iter()
            .flat_map(|page| page.split("```toml").skip(1))
            .collect();
        assert!(!examples.is_empty());
        for example in examples {
            let config: super::DataConfig =
                toml::from_str(example.split("```").next().unwrap()).unwrap();
            for tool in config.tools.values() {
                tool.check_keys().unwrap();
            }
        }
    }
}
