//! `search`: rows by a rough name, from an index in memory.

use anyhow::{Context, Result, ensure};
use tabular::{Cell, Table};

use crate::age::{Aged, ToolOutput};
use crate::config;
use crate::fuzzy::NameIndex;
use crate::live::{Live, Loader, StartupLoads};
use crate::params::{Arguments, Param, Params};
use crate::snapshot::BulkRead;
use crate::source::Source;
use crate::source::schema::find;

pub(super) const NOTE: &str = "Typos, case, accents and word order do not matter. The best match comes first; \
                               check that it is the one that was meant.";
const DEFAULT_LIMIT: usize = 10;
const MAX_LIMIT: usize = 50;

pub(super) struct Searchable {
    pub table: Table,
    index: NameIndex,
}

struct IndexLoader {
    listing: BulkRead,
    matched: Vec<String>,
}

pub(super) fn params() -> Params {
    Params::of([
        ("query", Param::text("The name, or part of it")),
        (
            "limit",
            Param::count("How many matches at most", DEFAULT_LIMIT, Some(MAX_LIMIT)),
        ),
    ])
}

pub(super) fn start(
    name: &str,
    config: &config::ToolConfig,
    source: &Source,
    loads: &mut StartupLoads,
) -> Result<Live<Searchable>> {
    ensure!(
        !config.matched.is_empty(),
        "`match` must list the columns to search"
    );
    let listing = BulkRead::new(source, config.sql.as_ref(), config.get.as_ref())?;
    let refresh = listing.refresh(config.refresh);
    Ok(loads.start(
        format!("tools.{name}"),
        IndexLoader {
            listing,
            matched: config.matched.clone(),
        },
        refresh,
    ))
}

pub(super) async fn run(live: &Live<Searchable>, arguments: &Arguments) -> Result<ToolOutput> {
    let (searchable, age) = live.get().await?;
    let Searchable { table, index } = &*searchable;
    let (found, truncated) = index.search(
        &arguments.text("query").unwrap_or_default(),
        arguments.count("limit"),
    );
    let rows = found
        .into_iter()
        .map(|row| table.rows[row].clone())
        .collect();
    Ok(ToolOutput {
        value: Table {
            columns: table.columns.clone(),
            rows,
            truncated,
        },
        age: Some(age),
    })
}

impl Loader for IndexLoader {
    type Value = Searchable;

    async fn fingerprint(&self) -> Result<Option<Aged<String>>> {
        self.listing.fingerprint().await
    }

    async fn load(&self) -> Result<Aged<Searchable>> {
        let ToolOutput { value: table, age } = self.listing.fetch().await?;
        let matched = self
            .matched
            .iter()
            .map(|name| find(&table.columns, name, |column| column));
        let matched = matched.collect::<Result<Vec<_>>>().context("`match`")?;
        let positions: Vec<usize> = (0..table.columns.len())
            .filter(|&at| matched.contains(&&table.columns[at]))
            .collect();
        let indexing = tokio::task::spawn_blocking(move || {
            let texts = |row: &Vec<Cell>| positions.iter().map(|&at| row[at].to_string()).collect();
            Searchable {
                index: NameIndex::new(table.rows.iter().map(texts)),
                table,
            }
        });
        Ok(Aged {
            value: indexing.await?,
            age,
        })
    }
}
