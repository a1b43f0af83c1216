//! Guesses which names in a statement stand for whole rows. PostgreSQL gives such a row as one text, with no names for
//! its fields. Only the schema could tell for sure, and the bot does not have it.

use std::collections::HashSet;
use std::convert::Infallible;
use std::ops::ControlFlow;

use sqlparser::ast::{
    Expr, ObjectName, Query, Select, SelectItem, TableAlias, TableFactor, Visit, Visitor,
    visit_expressions,
};

use super::syntax::{IsHidden, name_of, selects};

/// What these are given is a column, since they take no row.
const OF_NUMBERS: [&str; 3] = ["sum", "avg", "round"];
/// A word with one of these endings is no plural.
const SINGULAR_ENDINGS: [&str; 3] = ["ss", "us", "is"];

type Walk = ControlFlow<Infallible>;

/// Collects names, in lower case.
struct NameCollector<'a> {
    is_hidden: IsHidden<'a>,
    rows: HashSet<String>,
    /// Those that the statement itself shows to be columns.
    columns: HashSet<String>,
}

/// The names, in lower case, of the rows that may hold a hidden field.
pub(super) fn names(statements: &impl Visit, is_hidden: IsHidden<'_>) -> HashSet<String> {
    let mut collector = NameCollector {
        is_hidden,
        rows: HashSet::new(),
        columns: HashSet::new(),
    };
    let _ = statements.visit(&mut collector);
    &collector.rows - &collector.columns
}

impl Visitor for NameCollector<'_> {
    type Break = Infallible;

    fn pre_visit_query(&mut self, query: &Query) -> Walk {
        for cte in query.with.iter().flat_map(|with| &with.cte_tables) {
            self.add_subquery(&cte.query, &cte.alias);
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> Walk {
        match factor {
            TableFactor::Table {
                name,
                alias,
                args: None,
                ..
            } => self.add_table(name, alias.as_ref()),
            TableFactor::Derived {
                subquery,
                alias: Some(alias),
                ..
            } => self.add_subquery(subquery, alias),
            _ => {}
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &Select) -> Walk {
        for item in &select.projection {
            if let SelectItem::ExprWithAlias { expr, alias } = item
                && !reads(expr, &alias.value)
            {
                self.columns.insert(alias.value.to_lowercase());
            }
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expression: &Expr) -> Walk {
        if let Expr::Function(function) = expression
            && OF_NUMBERS.contains(&function.name.to_string().to_lowercase().as_str())
        {
            let arguments = function.args.to_string().to_lowercase();
            self.columns
                .insert(arguments.trim_matches(['(', ')']).to_owned());
        }
        ControlFlow::Continue(())
    }
}

impl NameCollector<'_> {
    /// A column is often named after its table, as in `SELECT country FROM country`, but seldom in the plural.
    fn add_table(&mut self, name: &ObjectName, alias: Option<&TableAlias>) {
        let Some(table) = name.0.last().and_then(|part| part.as_ident()) else {
            return;
        };
        let row = alias.map_or(table, |alias| &alias.name);
        let row = row.value.to_lowercase();
        let table = table.value.to_lowercase();
        let is_after_table = table == row || table.ends_with(&format!("_{row}"));
        let is_plural =
            row.ends_with('s') && !SINGULAR_ENDINGS.iter().any(|end| row.ends_with(end));
        if is_plural || !is_after_table {
            self.rows.insert(row);
        }
    }

    fn add_subquery(&mut self, query: &Query, alias: &TableAlias) {
        let selects = selects(&query.body);
        let mut items = selects.iter().flat_map(|select| &select.projection);
        if items.any(|item| name_of(item).is_none_or(self.is_hidden)) {
            self.rows.insert(alias.name.value.to_lowercase());
        }
    }
}

/// Whether `name` stands by itself anywhere in the expression.
fn reads(expression: &Expr, name: &str) -> bool {
    let search = visit_expressions(expression, |part| match part {
        Expr::Identifier(found) if found.value.eq_ignore_ascii_case(name) => ControlFlow::Break(()),
        _ => ControlFlow::Continue(()),
    });
    search.is_break()
}
