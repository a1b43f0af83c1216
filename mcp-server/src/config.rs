//! `data.toml`.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::time::Duration;

use anyhow::{Result, bail};
use secrecy::SecretString;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::params::Params;

const DEFAULT_MAX_PAGES: usize = 1_000;
const LONGEST_PERIOD: Duration = Duration::from_hours(24 * 365);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DataConfig {
    /// What HTTP clients must present.
    pub token: Option<SecretString>,
    #[serde(default)]
    pub(crate) limits: LimitsConfig,
    pub(crate) sources: BTreeMap<String, SourceConfig>,
    #[serde(default)]
    pub(crate) snapshots: BTreeMap<String, SnapshotConfig>,
    pub(crate) tools: BTreeMap<String, ToolConfig>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct LimitsConfig {
    time: Option<Interval>,
    rows: Option<NonZeroUsize>,
    bytes: Option<NonZeroUsize>,
    memory: Option<NonZeroUsize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SourceConfig {
    pub url: Option<SecretString>,
    pub documents: Option<Vec<String>>,
    #[serde(default)]
    pub headers: BTreeMap<String, SecretString>,
    pub csv: Option<tabular::csv::Options>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SnapshotConfig {
    pub source: String,
    pub sql: Option<String>,
    pub get: Option<GetConfig>,
    #[serde(default)]
    pub indexes: Vec<Vec<String>>,
    pub fingerprint: Option<String>,
    pub refresh: Option<Interval>,
}

/// A fixed GET, and what to keep of its reply.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct GetConfig {
    pub path: String,
    #[serde(default)]
    pub query: BTreeMap<String, Value>,
    /// Where the list is in the reply, if it is not the reply itself.
    pub rows: Option<String>,
    pub fields: Vec<String>,
    pub paging: Option<Paging>,
}

/// One struct for every kind, since a tagged enum would lose the line of a mistake.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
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

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ToolKind {
    Query,
    Search,
    Http,
    Sql,
    Documents,
}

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
    /// `param` is given the reply's field `next`.
    Cursor {
        param: String,
        next: String,
        max_pages: Option<usize>,
    },
    /// The next URL is in the reply's field `next`, or else in the `Link` header.
    Link {
        next: Option<String>,
        max_pages: Option<usize>,
    },
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Conversion {
    /// The currency's decimal places.
    MinorUnits(u8),
    Epoch(EpochUnit),
    /// The characters to keep.
    Cut(usize),
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum EpochUnit {
    Seconds,
    Milliseconds,
}

/// The columns that a `sql` tool may read, by table. `*` stands for all of a table's.
pub(crate) type ListedColumns = BTreeMap<String, Vec<String>>;

impl Paging {
    pub fn max_pages(&self) -> usize {
        let (Self::Page { max_pages, .. }
        | Self::Offset { max_pages, .. }
        | Self::Cursor { max_pages, .. }
        | Self::Link { max_pages, .. }) = self;
        max_pages.unwrap_or(DEFAULT_MAX_PAGES)
    }
}

/// A length of time, written as `30s`, `5m` or `2h`.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Interval(pub Duration);

impl TryFrom<String> for Interval {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        settings::parse_duration(&text)
            .filter(|length| *length <= LONGEST_PERIOD)
            .map(Self)
            .ok_or_else(|| {
                format!("`{text}` is not a length of time such as \"30s\" or \"5m\", up to a year")
            })
    }
}

impl LimitsConfig {
    /// `base`, with each limit that is set here in place of its own.
    pub fn apply_to(&self, base: tabular::Limits) -> tabular::Limits {
        tabular::Limits {
            time: self.time.map_or(base.time, |time| time.0),
            rows: self.rows.map_or(base.rows, usize::from),
            bytes: self.bytes.map_or(base.bytes, usize::from),
            memory: self.memory.map_or(base.memory, usize::from),
        }
    }
}

impl ToolConfig {
    /// Refuses a key that this kind of tool would ignore.
    pub fn check_keys(&self) -> Result<()> {
        use ToolKind::{Http, Query, Search, Sql};
        let keys: [(&str, bool, &[ToolKind]); 10] = [
            ("snapshots", self.snapshots.is_some(), &[Query, Search, Sql]),
            ("sql", self.sql.is_some(), &[Query, Search]),
            ("source_sql", self.source_sql.is_some(), &[Query]),
            ("get", self.get.is_some(), &[Http, Search]),
            ("params", !self.params.is_empty(), &[Query, Http]),
            ("match", !self.matched.is_empty(), &[Search]),
            ("refresh", self.refresh.is_some(), &[Search]),
            ("columns", !self.columns.is_empty(), &[Sql]),
            ("derive", !self.derive.is_empty(), &[Query, Search, Http]),
            ("convert", !self.convert.is_empty(), &[Query, Search, Http]),
        ];
        match keys
            .iter()
            .find(|(_, given, kinds)| *given && !kinds.contains(&self.kind))
        {
            Some((key, ..)) => bail!("`{key}` does not apply to this kind of tool"),
            None if self.cache.is_none() && !self.prewarm.is_empty() => {
                bail!("`prewarm` needs `cache`")
            }
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_manuals_examples_load() {
        let examples: Vec<&str> = include_str!("../../docs/data.md")
            .split("```toml")
            .skip(1)
            .collect();
        assert!(!examples.is_empty());
        for example in examples {
            let config: super::DataConfig =
                toml::from_str(example.split("```").next().unwrap()).unwrap();
            config
                .tools
                .values()
                .for_each(|tool| tool.check_keys().unwrap());
        }
    }
}
