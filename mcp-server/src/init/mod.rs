//! A starting `data.toml`, from a database's schema and a few of its rows.
//!
//! ```text
//! schema -> sample, deletions -> privacy (what is left out) -> the admin's changes -> units, rules, searches -> file
//! ```

mod deletions;
mod file;
mod ids;
mod lineage;
mod names;
mod plan;
mod privacy;
mod report;
mod rules;
mod sample;
mod searches;
mod units;
mod values;
mod vocabulary;

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use url::Url;

use self::plan::{PlannedTable, Reason};
use crate::config::TableConfig;
use crate::fault::ToolFault;
use crate::listed::dbt::DbtTable;
use crate::source::database::SqlDatabase;
use crate::source::open_database;
use crate::source::schema::TableSchema;
use crate::zone::NamedZone;

const URL_VARIABLE: &str = "DATABASE_URL";
const SAMPLES_AT_ONCE: usize = 4;

/// What `init` means to offer of a database. An admin may change it before the file is written.
pub struct Starter {
    url: String,
    database: Arc<dyn SqlDatabase>,
    zone_name: String,
    tables: Vec<PlannedTable>,
}

impl Starter {
    /// Reads the database at `url`, whose path is relative to `folder`, where the file is to be saved.
    pub async fn read(url: &str, folder: &Path, timezone: Option<&str>) -> Result<Self> {
        let zone = NamedZone::find(timezone)?;
        let database = open_database(url, folder, &zone)?;
        let schema = database.schema().await?;
        // A role that may read nothing yet is offered everything, and is told what to grant.
        let has_grants = schema
            .tables
            .iter()
            .flat_map(|table| &table.columns)
            .any(|column| column.is_granted);
        let plan = |stored| examine(&*database, stored, has_grants);
        let mut tables: Vec<_> = stream::iter(schema.tables)
            .map(plan)
            .buffered(SAMPLES_AT_ONCE)
            .try_collect()
            .await?;
        privacy::leave_out(&mut tables);
        Ok(Self {
            url: url.to_owned(),
            database,
            zone_name: zone.name,
            tables,
        })
    }

    /// The environment variable that must hold the URL, if that has a password.
    pub fn url_variable(&self) -> Option<&'static str> {
        let url = Url::parse(&self.url).ok()?;
        let has_password =
            url.password().is_some() || url.query_pairs().any(|(key, _)| key == "password");
        has_password.then_some(URL_VARIABLE)
    }

    /// Whether `TABLE.COLUMN`, or any column of `TABLE`, is to be offered.
    pub fn offers(&self, name: &str) -> Result<bool> {
        let (at, column) = self.find(name)?;
        let table = &self.tables[at];
        Ok(column.map_or(table.is_offered(), |column| {
            table.columns[column].left_out.is_none()
        }))
    }

    /// Offers `TABLE.COLUMN`. For `TABLE` it offers each column that does not itself look secret or personal.
    pub fn include(&mut self, name: &str) -> Result<()> {
        let (at, column) = self.find(name)?;
        match column {
            Some(column) => self.tables[at].columns[column].left_out = None,
            None => privacy::judge_columns(&mut self.tables[at]),
        }
        Ok(())
    }

    /// Leaves out `TABLE.COLUMN`, or all of `TABLE`.
    pub fn exclude(&mut self, name: &str) -> Result<()> {
        let (at, column) = self.find(name)?;
        match column {
            Some(column) => self.tables[at].columns[column].left_out = Some(Reason::Excluded),
            None => self.tables[at].leave_out(Reason::Excluded),
        }
        Ok(())
    }

    /// What is offered, left out and applied, for the admin.
    pub fn report(&self) -> String {
        report::write(&self.tables, &rules::of_each(&self.tables))
    }

    /// Fails unless the database role suits the columns that are offered. The error has the grants for one that does.
    pub async fn check_role(&self) -> Result<()> {
        let offered = self.offered()?;
        let mut listed = Vec::new();
        for (table, config) in &offered {
            let names: Vec<String> = table
                .offered()
                .map(|column| column.stored.name.clone())
                .collect();
            let dialect = self.database.dialect();
            listed.push(Arc::new(crate::listed::resolve(
                &table.stored,
                &names,
                config,
                &DbtTable::default(),
                dialect,
            )?));
        }
        let access = self.database.check_access(&listed, file::SOURCE).await;
        access.map_err(|error| {
            let advice = ToolFault::of(&error).for_admin;
            anyhow!("{advice}{}", report::policies(&self.tables, &advice))
        })
    }

    /// The text of `data.toml`.
    pub async fn toml(&self) -> Result<String> {
        let url = self
            .url_variable()
            .map_or_else(|| self.url.clone(), |name| format!("${{{name}}}"));
        let tables = self.offered()?;
        let searches = searches::choose(&tables, &*self.database).await;
        Ok(file::write(&url, &self.zone_name, &tables, &searches))
    }

    fn offered(&self) -> Result<Vec<(&PlannedTable, TableConfig)>> {
        let with_rules = self.tables.iter().zip(rules::of_each(&self.tables));
        let offered: Vec<_> = with_rules.filter(|(table, _)| table.is_offered()).collect();
        ensure!(!offered.is_empty(), "the database has no table to offer");
        Ok(offered)
    }

    /// The positions of the table, and of the column if `name` has one.
    fn find(&self, name: &str) -> Result<(usize, Option<usize>)> {
        let position = |wanted: &str| {
            self.tables
                .iter()
                .position(|table| table.stored.is_called(wanted))
        };
        if let Some(at) = position(name) {
            return Ok((at, None));
        }
        if let Some((table, wanted)) = name.rsplit_once('.')
            && let Some(at) = position(table)
            && let Some(column) = self.tables[at]
                .columns
                .iter()
                .position(|it| it.stored.name.eq_ignore_ascii_case(wanted))
        {
            return Ok((at, Some(column)));
        }
        bail!("there is no table or column `{name}`; write TABLE or TABLE.COLUMN")
    }
}

/// Asks the database all that is needed of one table's rows.
async fn examine(
    database: &dyn SqlDatabase,
    stored: TableSchema,
    has_grants: bool,
) -> Result<PlannedTable> {
    let mut table = sample::plan(database, stored, has_grants).await?;
    table.currencies = units::read_currencies(database, &table).await;
    for at in 0..table.columns.len() {
        table.columns[at].deletion = deletions::judge(database, &table, &table.columns[at]).await;
    }
    Ok(table)
}
