//! The model's SQL over the tables that its lookups became.

use std::time::Duration;

use serde_json::Value;
use tabular::{Limits, Table, Workbench};

use super::arguments::{Call, sql};
use super::results::rows::Content;
use super::results::sheets;
use super::results::view::count_rows;
use super::{Evidence, Seen, Shown, Source, Stored};
use crate::evidence::ToolResult;
use crate::exhibit::{Exhibit, Form};

pub const QUERY_TOOL: &str = "results_query";
pub const SHOW_TOOL: &str = "results_show";

const LIMITS: Limits = Limits {
    time: Duration::from_secs(5),
    memory: 128 << 20,
    rows: 50_000,
    bytes: 4 << 20,
};
const MAX_EXHIBITS: usize = 4;

impl Evidence {
    /// Runs a SELECT, and keeps its rows as one more table. An error is text for the model to correct.
    pub fn query(&mut self, sql: &str) -> Result<Seen, String> {
        let call = Call::read(&Value::from(sql), self.support());
        let table = self.select(sql, &call)?;
        Ok(self.keep_query(table, &call))
    }

    /// As [`Self::query`], and the rows also go under the answer.
    pub fn show(&mut self, sql: &str, form: Form, title: String) -> Result<Seen, String> {
        let call = Call::read(&Value::from(sql), self.support());
        let table = self.select(sql, &call)?;
        self.add_exhibit(Exhibit { form, title, table }, call)
    }

    /// Takes an earlier question's query, which gave `rows` rows, and describes the table that it became.
    /// The query is not run again, since its tables may have other names by now. Its stored result is only
    /// what the model saw of it.
    pub fn recall_query(
        &mut self,
        result: ToolResult,
        rows: Option<i64>,
        was_partial: bool,
    ) -> Option<String> {
        let known = self.tables.len();
        let call = Call::read(result.arguments, self.support());
        let mut table = Content::of(result).tables.into_iter().next()?.table;
        table.truncated = was_partial || rows.is_some_and(|rows| rows > table.rows.len() as i64);
        self.keep_query(table, &call);
        self.describe_tables_from(known, result.tool)
    }

    fn select(&self, sql: &str, call: &Call) -> Result<Table, String> {
        if !sql::is_select(sql) {
            return Err("Only a single SELECT is allowed.".to_owned());
        }
        let tables = self.used(call).map(|stored| {
            (
                stored.name.as_str(),
                sheets::with_numbers(stored.table.clone()),
            )
        });
        let mut table = Workbench::select(tables, sql, &LIMITS).map_err(|error| {
            let describe = |stored: &Stored| format!("{}({})", stored.name, stored.table.columns.join(", "));
            let tables: String =
                self.tables.iter().map(describe).collect::<Vec<_>>().join(", ").chars().take(4000).collect();
            if tables.is_empty() {
                return format!(
                    "Error: {error}. There are no results to query yet. Call one of the other tools first."
                );
            }
            format!("Error: {error}. Tables: {tables}.")
        })?;
        table.columns = tabular::unique_names(&table.columns);
        Ok(table)
    }

    fn used<'a>(&'a self, call: &'a Call) -> impl Iterator<Item = &'a Stored> {
        self.tables
            .iter()
            .filter(|stored| call.names.contains(&stored.name))
    }

    /// The tools whose partial results a query reads. All the pages of a result, read together, are whole.
    fn rests_on(&self, call: &Call) -> Vec<String> {
        let is_whole = |tool: &String| {
            let pages = || {
                self.tables
                    .iter()
                    .filter(|stored| stored.page.as_ref().is_some_and(|(of, _)| of == tool))
            };
            let more =
                |stored: Option<&Stored>| stored.and_then(|stored| Some(stored.page.as_ref()?.1));
            (more(pages().next()), more(pages().next_back())) == (Some(true), Some(false))
                && pages().all(|stored| call.names.contains(&stored.name))
        };
        self.used(call)
            .flat_map(|stored| &stored.rests_on)
            .filter(|tool| !is_whole(tool))
            .cloned()
            .collect()
    }

    fn keep_query(&mut self, table: Table, call: &Call) -> Seen {
        let mut rests_on = self.rests_on(call);
        let why = match (table.truncated, rests_on.is_empty()) {
            (true, _) => Some("it was cut at the size limit"),
            (false, false) => Some("it reads a partial result"),
            (false, true) => None,
        };
        rests_on.extend(table.truncated.then(|| QUERY_TOOL.to_owned()));
        self.queries += 1;
        let source = Source {
            looked_up: true,
            rests_on,
            computed: true,
            ..Source::default()
        };
        self.keep(
            Content::of_table(table),
            &format!("q{}", self.queries),
            why,
            call,
            source,
        )
        .0
    }

    fn add_exhibit(&mut self, mut exhibit: Exhibit, call: Call) -> Result<Seen, String> {
        let rows = exhibit.table.rows.len();
        if rows == 0 {
            return Err("The query gave no rows, so there is nothing to show.".to_owned());
        }
        if matches!(exhibit.form, Form::Bar | Form::Line) {
            exhibit.series().map_err(|error| format!("{error}."))?;
        }
        // A second try replaces the first, and so does any that follows a faulty one.
        let replaced = self.shown.iter().position(|shown| {
            let Exhibit { form, title, table } = &shown.exhibit;
            *form == exhibit.form
                && ((*title == exhibit.title && !title.is_empty())
                    || *table == exhibit.table
                    || self.unverified_in(shown).next().is_some())
        });
        if let Some(at) = replaced {
            self.shown.remove(at);
        }
        if self.shown.len() == MAX_EXHIBITS {
            return Err(format!(
                "An answer can show at most {MAX_EXHIBITS} tables, files and charts."
            ));
        }
        let mut rests_on = self.rests_on(&call);
        rests_on.extend(exhibit.table.truncated.then(|| SHOW_TOOL.to_owned()));
        let seen = self.keep_query(exhibit.table.clone(), &call);
        let mut literals = call.selected;
        literals.extend(self.invented_cells(&exhibit.table));
        exhibit.title = exhibit.title.trim().to_owned();
        let text = format!(
            "The asker will see these {} as a {}. Do not repeat them.\n",
            count_rows(rows),
            exhibit.form
        );
        self.shown.push(Shown {
            exhibit,
            literals,
            rests_on,
        });
        Ok(Seen {
            text: text + &seen.text,
            ..seen
        })
    }

    /// Numbers in the table that the model invented in an earlier call.
    fn invented_cells(&self, table: &Table) -> Vec<String> {
        let numbers = table.rows.iter().flatten().filter_map(|cell| match cell {
            tabular::Cell::Number(number) => Some(number.as_str()),
            _ => None,
        });
        let is_invented = |digits: &&str| {
            super::fixed::parse(digits)
                .is_some_and(|value| !self.invented.between(value, value).is_empty())
        };
        numbers
            .filter(is_invented)
            .take(20)
            .map(str::to_owned)
            .collect()
    }
}
