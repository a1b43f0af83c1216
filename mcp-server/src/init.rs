//! A starting `data.toml`, from a database's schema.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Result, ensure};
use secrets::is_secret_column;
use toml::Value;
use url::Url;

use crate::source::open_database;
use crate::source::schema::{ColumnSchema, TableSchema};

const MAX_SEARCH_TOOLS: usize = 10;
/// How much of a table's name goes into its search tool's name.
const MAX_TOOL_STEM: usize = 40;
const URL_VARIABLE: &str = "DATABASE_URL";
/// What may stand before `name` in a column that names the row itself.
const NAME_PREFIXES: [&str; 6] = ["", "first", "last", "full", "display", "company"];

/// A generated `data.toml`, and what its reader must be told.
pub struct Starter {
    /// The text of `data.toml`.
    pub toml: String,
    /// Each `table.column` that looked secret.
    pub left_out: Vec<String>,
    /// The environment variable that must hold the URL, if that has a password.
    pub url_variable: Option<&'static str>,
}

/// Reads the schema at `url`, whose path is relative to `folder`, where the file is to be saved.
pub async fn starter(url: &str, folder: &Path) -> Result<Starter> {
    let mut tables = open_database(url, folder)?.schema().await?.tables;
    remove_ungranted_columns(&mut tables);
    let left_out = remove_secret_columns(&mut tables);
    tables.retain(|table| !table.columns.is_empty());
    ensure!(!tables.is_empty(), "the database has no table to offer");

    let url_variable = has_password(url).then_some(URL_VARIABLE);
    let url = match url_variable {
        Some(name) => Value::from(format!("${{{name}}}")),
        None => Value::from(url),
    };
    let columns: String = tables.iter().map(columns_line).collect();
    let mut tool_names = HashSet::new();
    let searches: String = tables
        .iter()
        .filter_map(|table| search_tool(table, &mut tool_names))
        .take(MAX_SEARCH_TOOLS)
        .collect();
    let toml = format!(
        "# Everyone who may use these tools can read every column below. Delete what they should not see.\n\
         # Columns whose names look secret were left out.\n\n\
         [sources.main]\nurl = {url}\n\n\
         [tools.select_rows]\nkind = \"sql\"\nsource = \"main\"\n\
         description = \"Answers questions from the team's database.\"\n\n\
         [tools.select_rows.columns]\n{columns}{searches}"
    );
    Ok(Starter {
        toml,
        left_out,
        url_variable,
    })
}

/// If the role may read nothing yet, every column stays. The server then says at start-up what to grant.
fn remove_ungranted_columns(tables: &mut [TableSchema]) {
    let has_grants = tables
        .iter()
        .flat_map(|table| &table.columns)
        .any(|column| column.is_granted);
    if has_grants {
        for table in tables {
            table.columns.retain(|column| column.is_granted);
        }
    }
}

/// Returns each one that was removed, as `table.column`.
fn remove_secret_columns(tables: &mut [TableSchema]) -> Vec<String> {
    let mut removed = Vec::new();
    for table in tables {
        let is_all_secret = is_secret_column(&table.name);
        let is_secret = |column: &mut ColumnSchema| is_all_secret || is_secret_column(&column.name);
        for column in table.columns.extract_if(.., is_secret) {
            removed.push(format!("{}.{}", table.name, column.name));
        }
    }
    removed
}

fn has_password(url: &str) -> bool {
    let Ok(url) = Url::parse(url) else {
        return false;
    };
    url.password().is_some() || url.query_pairs().any(|(key, _)| key == "password")
}

/// Columns are named one by one, so that one added later is not exposed unseen.
fn columns_line(table: &TableSchema) -> String {
    let names: Vec<&str> = table
        .columns
        .iter()
        .map(|column| column.name.as_str())
        .collect();
    toml::Table::from_iter([(table.name.clone(), Value::from(names))]).to_string()
}

/// A `search` tool for the table. None if it has no names, or the tool's name is taken.
fn search_tool(table: &TableSchema, tool_names: &mut HashSet<String>) -> Option<String> {
    let mut matched = Vec::new();
    let mut selected = Vec::new();
    for column in &table.columns {
        let is_name = holds_names(column);
        if is_name {
            matched.push(column.name.as_str());
        }
        if is_name || column.is_key {
            selected.push(column.sql_name.as_str());
        }
    }
    let tool = format!("find_{:.MAX_TOOL_STEM$}", snake_case(&table.name));
    if matched.is_empty() || !tool_names.insert(tool.clone()) {
        return None;
    }
    let description = format!("Finds a row of {} by a rough name.", table.name);
    let sql = format!("SELECT {} FROM {}", selected.join(", "), table.sql_name);
    Some(format!(
        "\n[tools.{tool}]\nkind = \"search\"\nsource = \"main\"\ndescription = {}\nsql = {}\nmatch = {}\n",
        Value::from(description),
        Value::from(sql),
        Value::from(matched),
    ))
}

fn holds_names(column: &ColumnSchema) -> bool {
    let name = snake_case(&column.name);
    match name.strip_suffix("name") {
        Some(prefix) => NAME_PREFIXES.contains(&prefix.trim_end_matches('_')),
        None => name == "title",
    }
}

fn snake_case(name: &str) -> String {
    let name = text::words_of_name(name).join("_");
    text::fold(&name).replace(|sign: char| !sign.is_ascii_alphanumeric(), "_")
}
