//! Tables and columns: all that a database has, or those that a `sql` tool lists.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};

#[derive(Clone)]
pub(crate) struct Schema(pub Vec<Relation>);

#[derive(Clone)]
pub(crate) struct Relation {
    /// As the configuration names it.
    pub name: String,
    /// As a query must name it.
    pub sql_name: String,
    pub columns: Vec<Column>,
}

#[derive(Clone)]
pub(crate) struct Column {
    pub name: String,
    pub sql_name: String,
    pub kind: String,
    pub is_key: bool,
    /// Whether the connection's role may read it.
    pub is_granted: bool,
}

impl Schema {
    /// The part that `listed` names.
    pub fn narrow(&self, listed: &BTreeMap<String, Vec<String>>) -> Result<Self> {
        ensure!(
            !listed.is_empty(),
            "`columns` must list the tables and columns that may be read"
        );
        let narrow = |(table, names): (&String, &Vec<String>)| {
            let mut relation = find(&self.0, table, |relation| &relation.name)
                .context("`columns`")?
                .clone();
            ensure!(!names.is_empty(), "`columns` lists no column of `{table}`");
            if !names.iter().any(|name| name == "*") {
                let column =
                    |name: &String| find(&relation.columns, name, |column| &column.name).cloned();
                let columns: Result<_> = names.iter().map(column).collect();
                relation.columns = columns.with_context(|| format!("`columns.{table}`"))?;
            }
            Ok(relation)
        };
        listed.iter().map(narrow).collect::<Result<_>>().map(Self)
    }

    /// One line for each table, for a tool's description.
    pub fn describe(&self) -> String {
        let column = |column: &Column| {
            format!("{} {}", column.sql_name, column.kind)
                .trim_end()
                .to_owned()
        };
        let line = |relation: &Relation| {
            format!(
                "{}({})",
                relation.sql_name,
                relation
                    .columns
                    .iter()
                    .map(column)
                    .collect::<Vec<_>>()
                    .join(", ")
            )
        };
        self.0.iter().map(line).collect::<Vec<_>>().join("\n")
    }
}

impl Relation {
    pub fn column_list(&self) -> String {
        self.columns
            .iter()
            .map(|column| column.sql_name.as_str())
            .collect::<Vec<_>>()
            .join(", ")
    }
}

/// The item of that name, or else of that name in another case.
pub(crate) fn find<'a, T>(items: &'a [T], wanted: &str, name: fn(&T) -> &String) -> Result<&'a T> {
    (items.iter().find(|item| name(item) == wanted))
        .or_else(|| {
            items
                .iter()
                .find(|item| name(item).eq_ignore_ascii_case(wanted))
        })
        .with_context(|| {
            format!(
                "there is no `{wanted}` among {:?}",
                items.iter().map(name).collect::<Vec<_>>()
            )
        })
}
