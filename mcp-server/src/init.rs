//! A starting `data.toml`, from a database's schema.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Result, ensure};
use secrets::is_secret_column;
use toml::Value;

use crate::source::Database;
use crate::source::schema::{Column, Relation};

const MAX_SEARCH_TOOLS: usize = 10;
const MAX_TOOL_STEM: usize = 40;
const URL_VARIABLE: &str = "DATABASE_URL";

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
    let mut tables = Database::open(url, folder)?.schema().await?.0;
    let mut left_out = Vec::new();
    // A role that may read nothing yet is told what to be granted.
    let has_grants = tables
        .iter()
        .flat_map(|table| &table.columns)
        .any(|column| column.is_granted);
    for table in &mut tables {
        table
            .columns
            .retain(|column| column.is_granted || !has_grants);
        let all_secret = is_secret_column(&table.name);
        let secret = table
            .columns
            .extract_if(.., |column| all_secret || is_secret_column(&column.name));
        left_out.extend(secret.map(|column| format!("{}.{}", table.name, column.name)));
    }
    tables.retain(|table| !table.columns.is_empty());
    ensure!(!tables.is_empty(), "the database has no table to offer");

    let has_password = |url: url::Url| {
        url.password().is_some() || url.query_pairs().any(|(key, _)| key == "password")
    };
    let url_variable = url.parse().is_ok_and(has_password).then_some(URL_VARIABLE);
    let url = Value::from(url_variable.map_or(url.to_owned(), |name| format!("${{{name}}}")));
    let columns: String = tables.iter().map(column_line).collect();
    let mut taken = HashSet::new();
    let searches: String = tables
        .iter()
        .filter_map(|table| search_tool(table, &mut taken))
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

/// Columns are named one by one, so that one added later is not exposed unseen.
fn column_line(table: &Relation) -> String {
    let names: Vec<&str> = table
        .columns
        .iter()
        .map(|column| column.name.as_str())
        .collect();
    toml::Table::from_iter([(table.name.clone(), Value::from(names))]).to_string()
}

/// A search, for a table that has names.
fn search_tool(table: &Relation, taken: &mut HashSet<String>) -> Option<String> {
    let is_name = |column: &&Column| {
        let name = snake_case(&column.name);
        let owner = name
            .strip_suffix("name")
            .unwrap_or("-")
            .trim_end_matches('_');
        name == "title" || ["", "first", "last", "full", "display", "company"].contains(&owner)
    };
    let matched: Vec<&str> = table
        .columns
        .iter()
        .filter(is_name)
        .map(|column| column.name.as_str())
        .collect();
    let tool = format!("find_{:.MAX_TOOL_STEM$}", snake_case(&table.name));
    if matched.is_empty() || !taken.insert(tool.clone()) {
        return None;
    }
    let shown = table
        .columns
        .iter()
        .filter(|column| column.is_key || is_name(column));
    let shown: Vec<&str> = shown.map(|column| column.sql_name.as_str()).collect();
    Some(format!(
        "\n[tools.{tool}]\nkind = \"search\"\nsource = \"main\"\ndescription = {}\nsql = {}\nmatch = {}\n",
        Value::from(format!("Finds a row of {} by a rough name.", table.name)),
        Value::from(format!(
            "SELECT {} FROM {}",
            shown.join(", "),
            table.sql_name
        )),
        Value::from(matched),
    ))
}

fn snake_case(name: &str) -> String {
    let name = text::words_of_name(name).join("_");
    text::fold(&name).replace(|sign: char| !sign.is_ascii_alphanumeric(), "_")
}
