//! The `search` kind of tool: rows by a rough name, from an index in memory.

use anyhow::{Context, Result, ensure};
use tabular::{Row, Table};

use crate::age::Aged;
use crate::bulk::BulkRead;
use crate::config::ToolConfig;
use crate::found::FoundRows;
use crate::fuzzy::NameIndex;
use crate::live::{Live, Loader, StartupLoads};
use crate::params::{Arguments, Param, Params};
use crate::source::Source;
use crate::source::schema::find_by_name;

pub(super) const NOTE: &str = "Typos, case, accents and word order do not matter. The best match comes first; \
                               check that it is the one that was meant.";
const DEFAULT_LIMIT: usize = 10;
const MAX_LIMIT: usize = 50;

/// Searches rows that it holds in memory and keeps fresh.
pub(super) struct SearchTool {
    rows: Live<IndexedTable>,
}

struct IndexedTable {
    table: Table,
    index: NameIndex,
    notes: Vec<String>,
}

struct IndexLoader {
    rows: BulkRead,
    match_columns: Vec<String>,
}

pub(super) fn params() -> Params {
    let query = Param::text("The name, or part of it");
    let limit = Param::count("How many matches at most", DEFAULT_LIMIT, Some(MAX_LIMIT));
    Params::of([("query", query), ("limit", limit)])
}

impl SearchTool {
    pub fn start(
        name: &str,
        config: &ToolConfig,
        source: &Source,
        loads: &mut StartupLoads,
    ) -> Result<Self> {
        ensure!(
            !config.matched.is_empty(),
            "`match` must list the columns to search"
        );
        let rows = BulkRead::new(source, config.sql.as_deref(), config.get.as_ref())?;
        let refresh = rows.refresh_interval(config.refresh);
        let loader = IndexLoader {
            rows,
            match_columns: config.matched.clone(),
        };
        Ok(Self {
            rows: loads.start(format!("tools.{name}"), loader, refresh),
        })
    }

    pub fn is_loaded(&self) -> bool {
        self.rows.is_loaded()
    }

    pub fn is_loading(&self) -> bool {
        self.rows.is_loading()
    }

    pub async fn columns(&self) -> Result<Vec<String>> {
        let (indexed, _) = self.rows.get().await?;
        Ok(indexed.table.columns.clone())
    }

    pub async fn run(&self, arguments: &Arguments) -> Result<FoundRows> {
        let (indexed, age) = self.rows.get().await?;
        let IndexedTable {
            table,
            index,
            notes,
        } = &*indexed;
        let query = arguments.text("query").unwrap_or_default();
        let (found, truncated) = index.search(&query, arguments.count("limit"));
        let matches = Table {
            columns: table.columns.clone(),
            rows: found.iter().map(|&row| table.rows.row(row)).collect(),
            truncated,
        };
        Ok(FoundRows {
            notes: notes.clone(),
            ..FoundRows::aged(matches, Some(age))
        })
    }
}

impl IndexedTable {
    fn new(found: FoundRows, match_columns: &[String]) -> Result<Self> {
        let FoundRows { table, notes, .. } = found;
        let mut names = Vec::new();
        for name in match_columns {
            names.push(find_by_name(&table.columns, name, |column| column).context("`match`")?);
        }
        let positions: Vec<usize> = (0..table.columns.len())
            .filter(|&at| names.contains(&&table.columns[at]))
            .collect();
        let texts = |row: Row| {
            positions
                .iter()
                .map(|&at| row.cell(at).to_string())
                .collect()
        };
        let index = NameIndex::new(table.rows.iter().map(texts));
        Ok(Self {
            table,
            index,
            notes,
        })
    }
}

impl Loader for IndexLoader {
    type Value = IndexedTable;

    async fn fingerprint(&self) -> Result<Option<Aged<String>>> {
        self.rows.fingerprint().await
    }

    async fn load(&self) -> Result<Aged<IndexedTable>> {
        let found = self.rows.fetch().await?;
        let age = found.age;
        let match_columns = self.match_columns.clone();
        let value =
            tokio::task::spawn_blocking(move || IndexedTable::new(found, &match_columns)).await??;
        Ok(Aged { value, age })
    }
}
