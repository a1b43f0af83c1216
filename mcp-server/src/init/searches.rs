//! Chooses the tables that get a `search` tool: those whose rows people ask for by name.

use std::collections::HashSet;
use std::time::Duration;

use tabular::QueryLimits;

use super::plan::{PlannedColumn, PlannedTable, is_among};
use crate::config::TableConfig;
use crate::params::Arguments;
use crate::source::database::SqlDatabase;
use crate::source::schema::TypeFamily;

/// Each search adds to every call to the model.
const MAX_SEARCHES: usize = 8;
const MAX_TRIED: usize = 3 * MAX_SEARCHES;
/// How much of a table's name goes into its search tool's name.
const MAX_TOOL_STEM: usize = 40;
/// What may stand before `name` in a column that names the row itself, beside the table's own name.
const NAME_PREFIXES: &str = "first last full display company given family legal business";
/// The things that people name in a question, and then the kinds of those.
const NAMED_THINGS: &str = "customer account client company organization organisation org tenant merchant supplier vendor \
    partner product sku item article employee staff user person people member project store shop artist author";
const NAMED_KINDS: &str = "category brand campaign contact";
/// `describe_NAME` and a query's hints show all the names of a table that has up to this many.
const FEW_ROWS: usize = 25;
/// A search holds its rows in memory, so `init` makes none for a larger table.
const LIMITS: QueryLimits = QueryLimits {
    time: Duration::from_secs(10),
    memory: 64 << 20,
    rows: 500_000,
    bytes: 32 << 20,
};

/// One `search` tool to write.
pub(super) struct PlannedSearch {
    pub tool: String,
    pub table: String,
    pub sql: String,
    pub matched: Vec<String>,
}

/// A table whose search cannot load is passed over.
pub(super) async fn choose(
    tables: &[(&PlannedTable, TableConfig)],
    database: &dyn SqlDatabase,
) -> Vec<PlannedSearch> {
    let mut candidates = Vec::new();
    for (table, rules) in tables {
        if let Some(search) = search_of(table, rules)
            && let Some(rank) = rank(table, tables)
        {
            candidates.push((rank, search));
        }
    }
    candidates.sort_by_key(|(rank, _)| std::cmp::Reverse(*rank));
    let mut names = HashSet::new();
    let mut chosen = Vec::new();
    for (_, search) in candidates.into_iter().take(MAX_TRIED) {
        if chosen.len() == MAX_SEARCHES {
            break;
        }
        let rows = database
            .select(&search.sql, &Arguments::default(), &LIMITS)
            .await;
        if rows.is_ok_and(|rows| !rows.table.truncated) && names.insert(search.tool.clone()) {
            chosen.push(search);
        }
    }
    chosen
}

/// How likely people are to name its rows: by what it holds, and then by how many tables refer to it.
fn rank(table: &PlannedTable, tables: &[(&PlannedTable, TableConfig)]) -> Option<(u8, usize)> {
    let keys = tables
        .iter()
        .flat_map(|(other, _)| &other.stored.foreign_keys);
    let references = keys
        .filter(|key| key.target_table.eq_ignore_ascii_case(&table.stored.name))
        .count();
    let words = table.words();
    let kind = match words.last()? {
        word if is_among(NAMED_THINGS, word) => 2,
        word if is_among(NAMED_KINDS, word) && words.len() == 1 => 1,
        _ if table.sampled_rows > FEW_ROWS
            && (references > 0 || table.stored.foreign_keys.is_empty()) =>
        {
            0
        }
        _ => return None,
    };
    Some((kind, references))
}

fn search_of(table: &PlannedTable, rules: &TableConfig) -> Option<PlannedSearch> {
    if table.stored.view_sql.is_some() {
        return None;
    }
    let mut matched: Vec<&PlannedColumn> = table
        .offered()
        .filter(|column| holds_names(column, table))
        .collect();
    // Beside a person's name, a title is their job.
    if matched.is_empty() {
        matched.extend(table.offered().filter(|column| column.words() == ["title"]));
    }
    if matched.is_empty() {
        return None;
    }
    let is_matched = |column: &PlannedColumn| {
        matched
            .iter()
            .any(|other| other.stored.name == column.stored.name)
    };
    let selected = table
        .offered()
        .filter(|column| column.stored.is_key || column.words() == ["id"] || is_matched(column));
    let selected: Vec<&str> = selected
        .map(|column| column.stored.sql_name.as_str())
        .collect();
    let mut sql = format!(
        "SELECT {} FROM {}",
        selected.join(", "),
        table.stored.sql_name
    );
    if let Some(filter) = &rules.filter {
        sql += &format!(" WHERE {filter}");
    }
    let stem = text::fold(&text::words_of_name(&table.stored.name).join("_"));
    let stem = stem.replace(|sign: char| !sign.is_ascii_alphanumeric(), "_");
    Some(PlannedSearch {
        tool: format!("find_{stem:.MAX_TOOL_STEM$}"),
        table: table.stored.name.clone(),
        sql,
        matched: matched
            .iter()
            .map(|column| column.stored.name.clone())
            .collect(),
    })
}

fn holds_names(column: &PlannedColumn, table: &PlannedTable) -> bool {
    let name = column.words().concat();
    let Some(prefix) = name.strip_suffix("name") else {
        return false;
    };
    let names_the_row = prefix.is_empty()
        || is_among(NAME_PREFIXES, prefix)
        || table.words().concat().ends_with(prefix);
    names_the_row && column.family() == TypeFamily::Text
}
