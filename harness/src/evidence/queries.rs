//! The model's SQL over the tables that its lookups became.

use std::fmt::Display;
use std::time::Duration;

use serde_json::Value;
use tabular::{CellRef, QueryLimits, Table, Workbench};

use super::arguments::CallArguments;
use super::results::parse::ParsedResult;
use super::results::render::count_rows;
use super::results::{ToolResult, amounts};
use super::{
    Evidence, IncomingResult, ItemOrigin, QueryableTable, ResultForModel, ShownExhibit, fixed,
};
use crate::exhibit::{Exhibit, Form};
use crate::sql::is_select;

pub const QUERY_TOOL: &str = "results_query";
pub const SHOW_TOOL: &str = "results_show";

const LIMITS: QueryLimits = QueryLimits {
    time: Duration::from_secs(5),
    memory: 128 << 20,
    rows: 50_000,
    bytes: 4 << 20,
};
const MAX_EXHIBITS: usize = 4;
const MAX_TABLE_LIST_CHARS: usize = 4000;
const MAX_INVENTED_CELLS: usize = 20;

impl Evidence {
    /// Runs a SELECT, and keeps its rows as one more table. An error is text for the model to correct.
    pub fn query(&mut self, sql: &str) -> Result<ResultForModel, String> {
        let arguments = CallArguments::read(&Value::from(sql), self.search());
        let table = self.select(sql, &arguments)?;
        Ok(self.keep_query(table, &arguments))
    }

    /// As [`Self::query`], and the rows also go under the answer.
    pub fn show(&mut self, sql: &str, form: Form, title: String) -> Result<ResultForModel, String> {
        let arguments = CallArguments::read(&Value::from(sql), self.search());
        let table = self.select(sql, &arguments)?;
        self.add_exhibit(Exhibit { form, title, table }, arguments)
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
        let first_new = self.tables.len();
        let arguments = CallArguments::read(result.arguments, self.search());
        let mut table = ParsedResult::of(result).into_main_table()?;
        table.truncated = was_partial || rows.is_some_and(|rows| rows > table.rows.len() as i64);
        self.keep_query(table, &arguments);
        self.describe_tables_from(first_new, result.tool)
    }

    fn select(&self, sql: &str, arguments: &CallArguments) -> Result<Table, String> {
        if !is_select(sql) {
            return Err("Only a single SELECT is allowed.".to_owned());
        }
        let tables = self.tables_read_by(arguments).map(|queryable| {
            let table = amounts::with_numbers(queryable.table.clone());
            (queryable.name.as_str(), table)
        });
        let mut table =
            Workbench::select(tables, sql, &LIMITS).map_err(|error| self.explain_error(error))?;
        table.columns = tabular::unique_names(&table.columns);
        Ok(table)
    }

    /// Lists the tables beside the error, so that the model can correct a name.
    fn explain_error(&self, error: impl Display) -> String {
        if self.tables.is_empty() {
            return format!(
                "Error: {error}. There are no results to query yet. Call one of the other tools first."
            );
        }
        let mut tables = Vec::new();
        for queryable in &self.tables {
            let columns = queryable.table.columns.join(", ");
            tables.push(format!("{}({columns})", queryable.name));
        }
        let list: String = tables
            .join(", ")
            .chars()
            .take(MAX_TABLE_LIST_CHARS)
            .collect();
        format!("Error: {error}. Tables: {list}.")
    }

    fn tables_read_by<'a>(
        &'a self,
        arguments: &'a CallArguments,
    ) -> impl Iterator<Item = &'a QueryableTable> {
        self.tables
            .iter()
            .filter(|queryable| arguments.sql_names.contains(&queryable.name))
    }

    /// The tools whose partial results a query reads. All the pages of a result, read together, are whole.
    fn partial_tools_read_by(&self, arguments: &CallArguments) -> Vec<String> {
        let is_read = |name: &String| arguments.sql_names.contains(name);
        let read_whole = |name: &String| {
            let mut runs = self.page_runs.iter().filter(|run| run.is_whole);
            runs.any(|run| run.tables.contains(name) && run.tables.iter().all(is_read))
        };
        self.tables_read_by(arguments)
            .filter(|queryable| !read_whole(&queryable.name))
            .flat_map(|queryable| queryable.partial_tools.clone())
            .collect()
    }

    fn keep_query(&mut self, table: Table, arguments: &CallArguments) -> ResultForModel {
        let mut partial_tools = self.partial_tools_read_by(arguments);
        let mut partial_reason = None;
        if table.truncated {
            partial_reason = Some("it was cut at the size limit");
            partial_tools.push(QUERY_TOOL.to_owned());
        } else if !partial_tools.is_empty() {
            partial_reason = Some("it reads a partial result");
        }
        self.query_count += 1;
        let incoming = IncomingResult {
            tool: QUERY_TOOL,
            parsed: ParsedResult::of_table(table),
            table_name: format!("q{}", self.query_count),
            origin: ItemOrigin::Query,
            partial_reason,
            partial_tools,
        };
        self.keep(incoming, arguments)
    }

    fn add_exhibit(
        &mut self,
        mut exhibit: Exhibit,
        arguments: CallArguments,
    ) -> Result<ResultForModel, String> {
        let rows = exhibit.table.rows.len();
        if rows == 0 {
            return Err("The query gave no rows, so there is nothing to show.".to_owned());
        }
        if matches!(exhibit.form, Form::Bar | Form::Line) {
            exhibit.series().map_err(|error| format!("{error}."))?;
        }
        let replaced = self
            .exhibits
            .iter()
            .position(|earlier| self.replaces(&exhibit, earlier));
        if let Some(index) = replaced {
            self.exhibits.remove(index);
        }
        if self.exhibits.len() == MAX_EXHIBITS {
            return Err(format!(
                "An answer can show at most {MAX_EXHIBITS} tables, files and charts."
            ));
        }

        let mut partial_tools = self.partial_tools_read_by(&arguments);
        if exhibit.table.truncated {
            partial_tools.push(SHOW_TOOL.to_owned());
        }
        let mut for_model = self.keep_query(exhibit.table.clone(), &arguments);
        for_model.text = format!(
            "The asker will see these {} as a {}. Do not repeat them.\n{}",
            count_rows(rows),
            exhibit.form,
            for_model.text
        );

        let mut literals = arguments.selected_literals;
        literals.extend(self.invented_cells(&exhibit.table));
        exhibit.title = exhibit.title.trim().to_owned();
        self.exhibits.push(ShownExhibit {
            exhibit,
            literals,
            partial_tools,
        });
        Ok(for_model)
    }

    /// An exhibit replaces an earlier one of its form if it is a second try at it, or if the earlier one has an
    /// unsupported figure.
    fn replaces(&self, exhibit: &Exhibit, earlier: &ShownExhibit) -> bool {
        if earlier.exhibit.form != exhibit.form {
            return false;
        }
        let has_same_title = earlier.exhibit.title == exhibit.title && !exhibit.title.is_empty();
        has_same_title
            || earlier.exhibit.table == exhibit.table
            || self.unverified_in(earlier).next().is_some()
    }

    /// Numbers in the table that the model invented in an earlier call.
    fn invented_cells(&self, table: &Table) -> Vec<String> {
        let numbers = table.rows.cells().filter_map(CellRef::as_digits);
        numbers
            .filter(|digits| fixed::parse(digits).is_some_and(|value| self.invented.has(value)))
            .take(MAX_INVENTED_CELLS)
            .map(str::to_owned)
            .collect()
    }
}
