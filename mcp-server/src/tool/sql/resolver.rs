//! Works out a `sql` tool's tables from its database's schema, time after time. It remembers what it saw first, so that
//! neither the description nor the meaning of `*` grows while the server runs.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};

use super::open_tables::ReadableTables;
use crate::config::{ListedColumns, TableConfig};
use crate::fault::ToolFault;
use crate::listed::dbt::{self, DbtTables};
use crate::listed::{self, TableSettings, without_dotted_names};
use crate::source::database::SqlDatabase;
use crate::source::listed_table::ListedTable;
use crate::source::schema::{Schema, TableSchema};
use crate::source::sqlite::untyped_table;

/// Where a `sql` tool's tables come from.
pub(in crate::tool) struct TableSource {
    pub database: Arc<dyn SqlDatabase>,
    pub columns: ListedColumns,
    pub settings: TableSettings,
    pub is_snapshots: bool,
}

/// What earlier schemas have settled. Its maps are by the keys in `columns`.
#[derive(Default)]
pub(super) struct TableResolver {
    first_columns: HashMap<String, Vec<String>>,
    resolved: HashMap<String, Arc<ListedTable>>,
    dbt: DbtTables,
    dbt_fault: Option<ToolFault>,
}

/// What one schema makes of the listed tables.
#[derive(Default)]
pub(super) struct Resolution {
    pub readable: ReadableTables,
    /// The listed tables that cannot be read, by their keys in `columns`.
    pub broken: Vec<(String, ToolFault)>,
    /// Those of the broken tables that exist, each as one whose grants are all allowed.
    pub excused: Vec<Arc<ListedTable>>,
    /// Faults that cost only some of what the model is told.
    pub warnings: Vec<ToolFault>,
}

/// A table that the tool lists and the schema has.
struct WantedTable<'a> {
    key: &'a String,
    stored: &'a TableSchema,
    /// With the columns that `*` stands for in its place.
    column_names: Vec<String>,
    has_star: bool,
}

impl TableSource {
    /// The snapshots as they will be, if the configuration is right about them.
    pub(super) fn assumed_schema(&self) -> Schema {
        let mut schema = Schema::default();
        for (name, columns) in &self.columns {
            let config = self.settings.of(&untyped_table(name, &[]), &schema);
            let names: Vec<&str> = columns
                .iter()
                .chain(config.columns.keys())
                .map(String::as_str)
                .collect();
            schema.tables.push(untyped_table(name, &names));
        }
        schema
    }

    /// Gives a warning for each table that has settings and does not exist. It fails for one with a rule, which may be
    /// meant for a listed table.
    pub(super) fn unknown_tables(&self, schema: &Schema) -> Result<Vec<ToolFault>> {
        let mut warnings = Vec::new();
        for (key, config) in &self.settings.unlisted {
            if schema.table(key).is_none() && unreadable_sheet(schema, key).is_none() {
                let error =
                    anyhow!("the source's `tables` names `{key}`, and there is no such table");
                ensure!(!config.has_rule(), error);
                warnings.push(ToolFault::of(&error));
            }
        }
        Ok(warnings)
    }
}

impl TableResolver {
    /// Sorts the listed tables into the readable and the broken.
    pub async fn resolve(&mut self, source: &TableSource, schema: &Schema) -> Result<Resolution> {
        let mut resolution = Resolution::default();
        let seen_before = self.first_columns.len();
        let wanted = self.wanted_tables(source, schema, &mut resolution);
        if self.first_columns.len() > seen_before || self.dbt_fault.is_some() {
            self.read_dbt(source, schema).await?;
        }
        resolution.warnings.extend(self.dbt_fault.clone());

        for table in &wanted {
            let mut config = source.settings.of(table.stored, schema);
            let stale_notes = remove_stale_notes(&mut config, table);
            resolution.warnings.extend(stale_notes);
            let outcome = match self.resolved.get(table.key) {
                Some(known) if still_holds(known, table, &config) => Ok(Arc::clone(known)),
                _ => self.resolve_table(source, table, &config, |name, column| {
                    is_unlisted(schema, &wanted, name, column)
                }),
            };
            let key = table.key.clone();
            match outcome {
                Ok(listed) => resolution.readable.push((key, listed)),
                Err(error) => {
                    resolution.broken.push(broken_table(&key, error));
                    resolution.excused.push(Arc::new(ListedTable {
                        stored: table.stored.clone(),
                        has_star: true,
                        filter: config.filter,
                        ..ListedTable::default()
                    }));
                }
            }
        }
        Ok(resolution)
    }

    /// Has the table worked out again next time, since mending it may change its stored columns.
    pub fn forget(&mut self, key: &str) {
        self.resolved.remove(key);
    }

    /// Keys that spell one table's name in two ways give one table, with the columns of both.
    fn wanted_tables<'a>(
        &mut self,
        source: &'a TableSource,
        schema: &'a Schema,
        resolution: &mut Resolution,
    ) -> Vec<WantedTable<'a>> {
        let mut wanted = Vec::new();
        let mut positions = HashMap::new();
        for (key, names) in &source.columns {
            let Some(stored) = schema.table(key) else {
                let cause = match unreadable_sheet(schema, key) {
                    Some(fault) => fault.clone().into_error(),
                    None => anyhow!("there is no such table"),
                };
                resolution.broken.push(broken_table(key, cause));
                continue;
            };
            let first_columns = self
                .first_columns
                .entry(key.clone())
                .or_insert_with(|| stored.columns.iter().map(|it| it.name.clone()).collect());
            let at = *positions.entry(&stored.name).or_insert(wanted.len());
            if at == wanted.len() {
                wanted.push(WantedTable {
                    key,
                    stored,
                    column_names: Vec::new(),
                    has_star: false,
                });
            }
            let table = &mut wanted[at];
            if names.iter().any(|name| name == "*") {
                table.has_star = true;
                let remaining = first_columns
                    .iter()
                    .filter(|name| stored.column(name).is_some());
                table.column_names.extend(remaining.cloned());
                // With none left, the table breaks for the want of them.
                if table.column_names.is_empty() {
                    table.column_names.clone_from(first_columns);
                }
            }
            let named = names.iter().filter(|name| *name != "*");
            table.column_names.extend(named.cloned());
        }
        wanted
    }

    async fn read_dbt(&mut self, source: &TableSource, schema: &Schema) -> Result<()> {
        let Some(path) = source.settings.dbt.clone() else {
            return Ok(());
        };
        let schema = schema.clone();
        match tokio::task::spawn_blocking(move || dbt::read(&path, &schema)).await? {
            Ok(tables) => {
                self.dbt.extend(tables);
                // The tables so far were described without it.
                if self.dbt_fault.take().is_some() {
                    self.resolved.clear();
                }
            }
            Err(error) => self.dbt_fault = Some(ToolFault::of(&error)),
        }
        Ok(())
    }

    fn resolve_table(
        &mut self,
        source: &TableSource,
        table: &WantedTable<'_>,
        config: &TableConfig,
        is_unlisted: impl Fn(&str, &str) -> bool,
    ) -> Result<Arc<ListedTable>> {
        let mut stored = table.stored.clone();
        let mut dbt = self.dbt.get(&stored.name).cloned().unwrap_or_default();
        let mut comments = dbt.descriptions_mut();
        comments.push(&mut stored.comment);
        comments.extend(stored.columns.iter_mut().map(|column| &mut column.comment));
        for comment in comments {
            *comment = without_dotted_names(comment, &is_unlisted);
        }
        let dialect = source.database.dialect();
        let listed = Arc::new(ListedTable {
            has_star: table.has_star,
            ..listed::resolve(&stored, &table.column_names, config, &dbt, dialect)?
        });
        self.resolved.insert(table.key.clone(), Arc::clone(&listed));
        Ok(listed)
    }
}

/// Whether a table that was worked out from an earlier schema is right for this one.
fn still_holds(known: &ListedTable, table: &WantedTable<'_>, config: &TableConfig) -> bool {
    let are_unchanged = known.columns.iter().all(|column| {
        let current = table.stored.column(&column.stored.name);
        current.is_some_and(|current| current.lacks_zone == column.stored.lacks_zone)
    });
    let has_all = table
        .column_names
        .iter()
        .all(|name| known.stored_column(name).is_some());
    let settings_apply = config
        .columns
        .keys()
        .all(|name| table.stored.column(name).is_some());
    are_unchanged && has_all && settings_apply
}

/// Takes out the notes on columns that do not exist, and gives a warning for each. A rule stays, and breaks the table.
fn remove_stale_notes(config: &mut TableConfig, table: &WantedTable<'_>) -> Vec<ToolFault> {
    let mut warnings = Vec::new();
    config.columns.retain(|name, column| {
        let is_stale = table.stored.column(name).is_none() && !column.has_rule();
        if is_stale {
            warnings.push(ToolFault::of(&anyhow!(
                "`{}` has a note on `{name}`, and there is no such column",
                table.key
            )));
        }
        !is_stale
    });
    warnings
}

/// Whether some table of this name has the column, and the tool lists it in none.
fn is_unlisted(schema: &Schema, wanted: &[WantedTable<'_>], name: &str, column: &str) -> bool {
    let has_name = |table: &TableSchema| table.bare_name.eq_ignore_ascii_case(name);
    let is_column = |listed: &String| listed.eq_ignore_ascii_case(column);
    let exists = schema
        .tables
        .iter()
        .any(|table| has_name(table) && table.column(column).is_some());
    exists
        && !wanted
            .iter()
            .any(|table| has_name(table.stored) && table.column_names.iter().any(is_column))
}

fn unreadable_sheet<'a>(schema: &'a Schema, key: &str) -> Option<&'a ToolFault> {
    let (_, fault) = schema
        .unreadable
        .iter()
        .find(|(name, _)| name.eq_ignore_ascii_case(key))?;
    Some(fault)
}

/// The key, with the fault that a caller is told of.
pub(super) fn broken_table(key: &str, cause: anyhow::Error) -> (String, ToolFault) {
    let error = cause.context(format!("the listed table `{key}` cannot be read"));
    (key.to_owned(), ToolFault::of(&error))
}
