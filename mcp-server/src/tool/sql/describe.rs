//! `describe_NAME`: tables by words or by name, with what their rows hold.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use futures::{StreamExt, stream};
use serde_json::json;
use tabular::{CellRef, QueryLimits, Table};
use tokio::time::{Instant, timeout_at};

use super::description::{columns_line, note_lines};
use super::keeper::TableKeeper;
use super::open_tables::OpenTables;
use crate::fault::ToolFault;
use crate::found::FoundRows;
use crate::mistake::Mistake;
use crate::params::{Arguments, Param, Params};
use crate::source::lexer::Mentions;

const COLUMNS: [&str; 3] = ["table", "columns", "about"];
/// With its column names and notes, a result then stays under 32 KB.
const MAX_ROW_BYTES: usize = 31_000;
/// How many tables a search shows in full, and in how many bytes. The rest have only their columns' names.
const TABLES_IN_FULL: usize = 6;
const BYTES_IN_FULL: usize = 12_000;
const MAX_NAMED_TABLES: usize = 40;
const MAX_WORDS_LENGTH: usize = 4_000;
const MAX_UNKNOWN_CHARS: usize = 100;
const PROFILES_AT_ONCE: usize = 4;

/// Tells a model of a `sql` tool's tables.
pub(in crate::tool) struct DescribeTool {
    pub keeper: Arc<TableKeeper>,
}

/// A result that is being filled, row by row.
struct DescribedTables {
    table: Table,
    bytes: usize,
}

impl DescribeTool {
    pub fn params() -> Params {
        let about = Param {
            max_length: Some(MAX_WORDS_LENGTH),
            ..Param::optional_text("The question, or words from it")
        };
        Params::of([
            ("about", about),
            (
                "tables",
                Param::optional_list("Tables' names", MAX_WORDS_LENGTH),
            ),
        ])
    }

    pub fn description(sql_tool: &str) -> String {
        format!(
            "Describes tables of {sql_tool}, best first: columns, keys, notes, row counts, values, date ranges and JSON keys."
        )
    }

    pub async fn run(&self, arguments: &Arguments, limits: &QueryLimits) -> Result<FoundRows> {
        let words = arguments.text("about").unwrap_or_default();
        let names = arguments.list("tables");
        if words.trim().is_empty() && names.is_empty() {
            return Err(Mistake::of(anyhow!("give `about` or `tables`")));
        }
        let tables = self
            .keeper
            .tables_for(&Mentions::new(&names.join(" ")))
            .await?;
        describe(&self.keeper, tables, words.to_string(), &names, limits).await
    }
}

/// Takes the text for a list of tables if it is one, and otherwise for words to search by.
pub(super) async fn by_words_or_names(
    keeper: &Arc<TableKeeper>,
    text: &str,
    limits: &QueryLimits,
) -> Result<FoundRows> {
    let tables = keeper.tables_for(&Mentions::new(text)).await?;
    let names: Vec<String> = text.split(',').map(str::to_owned).collect();
    if names.iter().all(|name| {
        !positions_of(&tables, name).is_empty() || keeper.fault_of_table(&unquoted(name)).is_some()
    }) {
        describe(keeper, tables, String::new(), &names, limits).await
    } else {
        describe(keeper, tables, text.to_owned(), &[], limits).await
    }
}

async fn describe(
    keeper: &TableKeeper,
    tables: Arc<OpenTables>,
    mut words: String,
    names: &[String],
    limits: &QueryLimits,
) -> Result<FoundRows> {
    let mut notes = Vec::new();
    let mut named = Vec::new();
    let mut unknown = Vec::new();
    let mut faults = Vec::new();
    for name in names {
        let positions = positions_of(&tables, name);
        if positions.is_empty() {
            match keeper.fault_of_table(&unquoted(name)) {
                Some(fault) => faults.push(fault),
                None => unknown.push(name.as_str()),
            }
        }
        for at in positions {
            if !named.contains(&at) {
                named.push(at);
            }
        }
    }
    if let Some(fault) = ToolFault::joined(&faults) {
        if faults.len() == names.len() && words.trim().is_empty() {
            return Err(fault.into_error());
        }
        notes.push(format!("{fault}."));
    }
    if !unknown.is_empty() {
        let unknown = unknown.join(", ");
        notes.push(format!("There is no table {unknown:.MAX_UNKNOWN_CHARS$}."));
        words = format!("{words} {unknown}");
    }

    let mut found = Vec::new();
    if !words.trim().is_empty() {
        let tables = Arc::clone(&tables);
        found = tokio::task::spawn_blocking(move || tables.search().rank(&words)).await?;
        found.retain(|at| !named.contains(at));
        if found.is_empty() && named.is_empty() {
            notes.push("No table has any of these words. Try others.".into());
        }
    }
    // The model already has the columns of the rest.
    if tables.description.is_whole {
        found.truncate(TABLES_IN_FULL);
    }

    let described = fill(&tables, &named, &found, limits).await;
    if described
        .rows
        .iter()
        .any(|row| row.cell(2) == CellRef::Null)
    {
        notes.push("A table with nothing under `about` has only its columns' names here. Name it to get its notes and keys.".into());
    }
    Ok(FoundRows {
        notes,
        ..FoundRows::fresh(described)
    })
}

fn unquoted(name: &str) -> String {
    name.trim().replace(['"', '`'], "")
}

/// The tables that a model may mean by `name`, which it may have quoted or left without its schema.
fn positions_of(tables: &OpenTables, name: &str) -> Vec<usize> {
    let name = unquoted(name);
    let positions = |matches: &dyn Fn(usize) -> bool| {
        (0..tables.tables.len()).filter(|&at| matches(at)).collect()
    };
    let exact: Vec<usize> = positions(&|at| tables.tables[at].stored.is_called(&name));
    if exact.is_empty() {
        positions(&|at| {
            tables.tables[at]
                .stored
                .bare_name
                .eq_ignore_ascii_case(&name)
        })
    } else {
        exact
    }
}

/// The named tables and the best of those found, in full, and then the others for as long as they fit.
async fn fill(
    tables: &OpenTables,
    named: &[usize],
    found: &[usize],
    limits: &QueryLimits,
) -> Table {
    let all = [named, found].concat();
    let in_full = (named.len() + found.len().min(TABLES_IN_FULL)).min(MAX_NAMED_TABLES);
    // A table that is slow to sample is described without its samples.
    let deadline = Instant::now() + limits.time / 2;
    let profiles: Vec<_> = all[..in_full]
        .iter()
        .map(|&at| timeout_at(deadline, tables.profiles.lines(tables, at)))
        .collect();
    let profiles: Vec<_> = stream::iter(profiles)
        .buffered(PROFILES_AT_ONCE)
        .collect()
        .await;

    let mut described = DescribedTables {
        table: Table::new(COLUMNS.map(String::from).into(), Default::default()),
        bytes: 0,
    };
    for (rank, &at) in all.iter().enumerate() {
        let table = &tables.tables[at];
        let name = &table.stored.sql_name;
        if let Some(profile) = profiles.get(rank) {
            let mut about = note_lines(table);
            about.push(
                profile
                    .as_deref()
                    .unwrap_or("Its rows were too slow to sample.")
                    .to_owned(),
            );
            let room = if rank < named.len().max(1) {
                MAX_ROW_BYTES
            } else {
                BYTES_IN_FULL
            };
            if described.push(
                [
                    Some(name),
                    Some(&columns_line(tables, at)),
                    Some(&about.join("\n")),
                ],
                room,
            ) {
                continue;
            }
        }
        let columns: Vec<&str> = table
            .columns
            .iter()
            .map(|column| column.sql_name.as_str())
            .collect();
        let columns = columns.join(",");
        if !described.push([Some(name), Some(&columns), None], MAX_ROW_BYTES) && rank == 0 {
            let start = format!(
                "{}…",
                &columns[..columns.floor_char_boundary(MAX_ROW_BYTES / 3)]
            );
            described.push([Some(name), Some(&start), None], MAX_ROW_BYTES);
        }
    }
    described.table
}

impl DescribedTables {
    /// Adds the row, unless that would make more than `max_bytes` in all.
    fn push(&mut self, row: [Option<&String>; 3], max_bytes: usize) -> bool {
        let bytes = self.bytes + json!(row).to_string().len() + ",".len();
        if bytes > max_bytes {
            return false;
        }
        self.bytes = bytes;
        self.table
            .rows
            .push(row.map(|cell| cell.map_or(CellRef::Null, |text| CellRef::Text(text))));
        true
    }
}
