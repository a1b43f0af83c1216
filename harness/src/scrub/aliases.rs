//! Finds SQL that would give a redacted field under another name, where the masking of results cannot see it.
//!
//! A field may be selected as it is, counted, and used to filter, join, group and sort.

use std::ops::ControlFlow;

use sqlparser::ast::{
    Expr, Query, Select, SelectItem, SetExpr, TableAlias, TableFactor, Value, Visit, Visitor,
};

use crate::sql;

/// These keep the fields' names when they are given a whole row.
const ROW_TO_JSON: [&str; 5] = [
    "row_to_json",
    "to_json",
    "to_jsonb",
    "json_agg",
    "jsonb_agg",
];
const ADVICE: &str = "Select it by its own name, with no alias or function, or leave it out.";

type IsHidden<'a> = &'a dyn Fn(&str) -> bool;
/// It breaks with the field that would be given away.
type Search = ControlFlow<String>;

/// Walks a statement, and looks at each place that gives values a name.
struct RenameFinder<'a> {
    is_hidden: IsHidden<'a>,
    /// The names that stand for whole rows, in lower case.
    row_names: Vec<String>,
}

/// Walks one expression, and stops at a field whose value can reach its result.
struct ExposureFinder<'a> {
    finder: &'a RenameFinder<'a>,
    /// How many levels deep it is in something that passes no value on, such as a count.
    muted: usize,
}

/// Why `text` must not be run, if it is such SQL.
pub(super) fn refusal(text: &str, is_hidden: IsHidden<'_>) -> Option<String> {
    let tokens = sql::tokens(text);
    if !sql::has_select(&tokens) {
        return None;
    }
    let Some(statements) = sql::parse(text, &tokens) else {
        let field = tokens
            .iter()
            .filter_map(sql::name)
            .find(|name| is_hidden(name))?;
        return sql::is_select(text).then(|| {
            format!("Not run: `{field}` is redacted, and this SQL is too complex to tell what it does with it. {ADVICE}")
        });
    };
    let finder = &mut RenameFinder {
        is_hidden,
        row_names: row_names(&statements),
    };
    let field = statements.visit(finder).break_value()?;
    Some(format!(
        "Not run: {field} is redacted, and this SQL would show it under another name. {ADVICE}"
    ))
}

impl Visitor for RenameFinder<'_> {
    type Break = String;

    fn pre_visit_query(&mut self, query: &Query) -> Search {
        for cte in query.with.iter().flat_map(|with| &with.cte_tables) {
            self.check_column_list(Some(&cte.alias), &cte.query.body)?;
        }
        self.check_body(&query.body)
    }

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> Search {
        match factor {
            TableFactor::Derived {
                subquery, alias, ..
            } => self.check_column_list(alias.as_ref(), &subquery.body),
            TableFactor::Table {
                args: None, alias, ..
            } if alias.as_ref().is_some_and(|it| !it.columns.is_empty()) => {
                ControlFlow::Break("a field of this table".into())
            }
            TableFactor::Table { args: None, .. } | TableFactor::NestedJoin { .. } => {
                ControlFlow::Continue(())
            }
            // A function such as `unnest` gives what it is handed under names of its own.
            other => self.exposure_in(other),
        }
    }
}

impl RenameFinder<'_> {
    fn check_body(&self, body: &SetExpr) -> Search {
        match body {
            SetExpr::Select(select) => self.check_select(select),
            SetExpr::Values(values) => self.exposure_in(values),
            // The columns of a union are named by its first part.
            SetExpr::SetOperation { left, right, .. } => {
                self.check_body(left)?;
                self.check_body(right)?;
                let names: Vec<_> = selects(left)
                    .iter()
                    .take(1)
                    .flat_map(|first| &first.projection)
                    .map(name_of)
                    .collect();
                self.check_positions(&names, right)
            }
            _ => ControlFlow::Continue(()),
        }
    }

    fn check_select(&self, select: &Select) -> Search {
        for item in &select.projection {
            if !name_of(item).is_some_and(self.is_hidden) {
                self.exposure_in(item)?;
            }
        }
        ControlFlow::Continue(())
    }

    /// A list such as the one in `AS t(a, b)` renames columns by their positions.
    fn check_column_list(&self, alias: Option<&TableAlias>, body: &SetExpr) -> Search {
        let names: Vec<_> = alias
            .iter()
            .flat_map(|alias| &alias.columns)
            .map(|column| Some(&*column.name.value))
            .collect();
        if names.is_empty() {
            ControlFlow::Continue(())
        } else {
            self.check_positions(&names, body)
        }
    }

    /// Checks that each field that `body` selects lands under a hidden one of `names`. None stands for a `*`.
    fn check_positions(&self, names: &[Option<&str>], body: &SetExpr) -> Search {
        for select in selects(body) {
            for (at, item) in select.projection.iter().enumerate() {
                let new_name = names.get(at).copied().flatten();
                match name_of(item) {
                    Some(name)
                        if (self.is_hidden)(name) && !new_name.is_some_and(self.is_hidden) =>
                    {
                        return ControlFlow::Break(format!("`{name}`"));
                    }
                    None if new_name.is_some() => {
                        return ControlFlow::Break("a field that `*` may hold".into());
                    }
                    _ => {}
                }
            }
        }
        ControlFlow::Continue(())
    }

    fn exposure_in(&self, node: &impl Visit) -> Search {
        node.visit(&mut ExposureFinder {
            finder: self,
            muted: 0,
        })
    }
}

impl Visitor for ExposureFinder<'_> {
    type Break = String;

    fn pre_visit_query(&mut self, query: &Query) -> Search {
        // Of a subquery, only what it selects comes out.
        if self.muted == 0 {
            for select in selects(&query.body) {
                self.finder.exposure_in(&select.projection)?;
            }
        }
        self.muted += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &Query) -> Search {
        self.muted -= 1;
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expression: &Expr) -> Search {
        if self.muted > 0 || passes_no_value(expression, &self.finder.row_names) {
            self.muted += 1;
            return ControlFlow::Continue(());
        }
        let is_hidden = self.finder.is_hidden;
        match expression {
            Expr::Identifier(name)
                if self.finder.row_names.contains(&name.value.to_lowercase()) =>
            {
                ControlFlow::Break(format!(
                    "a field that the whole row `{}` may hold",
                    name.value
                ))
            }
            _ => match fields_named_by(expression)
                .into_iter()
                .find(|name| is_hidden(name))
            {
                Some(name) => ControlFlow::Break(format!("`{name}`")),
                None => ControlFlow::Continue(()),
            },
        }
    }

    fn post_visit_expr(&mut self, _: &Expr) -> Search {
        self.muted = self.muted.saturating_sub(1);
        ControlFlow::Continue(())
    }
}

fn passes_no_value(expression: &Expr, row_names: &[String]) -> bool {
    match expression {
        Expr::IsNull(_) | Expr::IsNotNull(_) | Expr::Exists { .. } => true,
        // A comparison gives only yes or no, as a filter does.
        Expr::BinaryOp { op, .. } => ["=", "<>"].contains(&op.to_string().as_str()),
        Expr::In { .. } | Expr::Like { .. } | Expr::ILike { .. } => true,
        Expr::Function(function) => {
            let name = function.name.to_string().to_lowercase();
            let takes_a_row = row_names
                .iter()
                .any(|row| function.args.to_string().to_lowercase() == format!("({row})"));
            name == "count" || (ROW_TO_JSON.contains(&name.as_str()) && takes_a_row)
        }
        _ => false,
    }
}

/// The names that an expression reads by itself: a column's, or those in a path into JSON.
fn fields_named_by(expression: &Expr) -> Vec<&str> {
    match expression {
        Expr::Identifier(name) => vec![&name.value],
        Expr::CompoundIdentifier(names) => names
            .iter()
            .skip(1)
            .map(|name| name.value.as_str())
            .collect(),
        Expr::BinaryOp { op, right, .. } if op.to_string().contains('>') => path_in(right),
        _ if is_json_path(expression) => path_in(expression),
        _ => Vec::new(),
    }
}

fn string_in(expression: &Expr) -> Option<&str> {
    match expression {
        Expr::Value(value) => match &value.value {
            Value::SingleQuotedString(text) => Some(text),
            _ => None,
        },
        _ => None,
    }
}

fn path_in(expression: &Expr) -> Vec<&str> {
    string_in(expression)
        .unwrap_or_default()
        .split(['$', '.', '{', '}', ','])
        .collect()
}

fn is_json_path(expression: &Expr) -> bool {
    string_in(expression).is_some_and(|text| text.starts_with("$."))
}

/// The name of the column that an item gives. It is empty for an expression, and None for a `*`.
fn name_of(item: &SelectItem) -> Option<&str> {
    match item {
        SelectItem::ExprWithAlias { alias, .. } => Some(&alias.value),
        SelectItem::UnnamedExpr(Expr::Identifier(name)) => Some(&name.value),
        SelectItem::UnnamedExpr(Expr::CompoundIdentifier(names)) => {
            names.last().map(|name| name.value.as_str())
        }
        SelectItem::Wildcard(_) | SelectItem::QualifiedWildcard(..) => None,
        _ => Some(""),
    }
}

/// Each SELECT whose rows are among those of `body`, in order.
fn selects(body: &SetExpr) -> Vec<&Select> {
    match body {
        SetExpr::Select(select) => vec![select],
        SetExpr::Query(query) => selects(&query.body),
        SetExpr::SetOperation { left, right, .. } => [selects(left), selects(right)].concat(),
        _ => Vec::new(),
    }
}

/// The short aliases of stored tables. PostgreSQL takes one for the table's whole row, which then comes as one text.
/// A longer name is more likely a column's too, as in `SELECT country FROM country`.
fn row_names(statements: &impl Visit) -> Vec<String> {
    const MAX_ALIAS_BYTES: usize = 3;
    struct AliasFinder(Vec<String>);
    impl Visitor for AliasFinder {
        type Break = ();

        fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> ControlFlow<()> {
            if let TableFactor::Table {
                alias: Some(alias),
                args: None,
                ..
            } = factor
                && alias.name.value.len() <= MAX_ALIAS_BYTES
            {
                self.0.push(alias.name.value.to_lowercase());
            }
            ControlFlow::Continue(())
        }
    }
    let mut finder = AliasFinder(Vec::new());
    let _ = statements.visit(&mut finder);
    finder.0
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn is_refused(sql: &str) -> bool {
        refusal(sql, &|name| {
            ["phone", "email"].contains(&name.to_lowercase().as_str())
        })
        .is_some()
    }

    #[test]
    fn a_field_that_is_renamed_or_wrapped_is_refused() {
        for sql in [
            "SELECT phone AS contact FROM people",
            "select p.PHONE contact from people p",
            "SELECT name || ' ' || `phone` FROM people",
            "SELECT string_agg(email, ',') FROM people",
            "SELECT to_json(phone) FROM people",
            "SELECT x FROM (SELECT phone AS x FROM people) t",
            "SELECT (SELECT phone FROM people LIMIT 1) AS x",
            "WITH t(x) AS (SELECT phone FROM people) SELECT x FROM t",
            "SELECT x FROM (SELECT * FROM people) t(x)",
            "SELECT b FROM people AS p(a, b)",
            "SELECT name FROM people UNION ALL SELECT phone FROM people",
            "SELECT 'a', 'b' UNION SELECT * FROM people",
            "SELECT x FROM people, unnest(ARRAY[phone]) x",
            "SELECT x FROM people, LATERAL (VALUES (phone)) v(x)",
            "SELECT attrs ->> 'phone' FROM people",
            "SELECT json_extract(attrs, '$.home.phone') FROM people",
            "SELECT p::text FROM people p",
            "SET ROLE x; SELECT phone AS x FROM people",
            "SELECT phone ?? FROM FROM",
        ] {
            assert!(is_refused(sql), "{sql}");
        }
    }

    #[test]
    fn a_use_that_shows_no_value_is_allowed() {
        for sql in [
            "SELECT name, p.phone, * FROM people p WHERE lower(email) = 'a' GROUP BY phone ORDER BY phone",
            "SELECT trim(phone) AS phone, attrs ->> 'email' AS email FROM people",
            "SELECT count(DISTINCT email), sum(CASE WHEN phone IS NULL THEN 1 END) FROM people",
            "SELECT (SELECT max(id) FROM b WHERE b.email = a.email) AS n FROM a JOIN c USING (phone)",
            "SELECT phone FROM a UNION SELECT phone FROM b",
            "SELECT * FROM a UNION SELECT * FROM b",
            "SELECT sum(CASE WHEN channel = 'phone' THEN 1 END), 'email' AS kind FROM tickets",
            "SELECT row_to_json(p) FROM people p",
            "Which phone did she select?",
        ] {
            assert!(!is_refused(sql), "{sql}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn no_nesting_hides_a_field(wrappers in prop::collection::vec(0..5_usize, 1..5)) {
            let forms = ["trim(@)", "(@ || 'x')", "CAST(@ AS text)", "(SELECT @)", "CASE WHEN a THEN @ END"];
            let item = wrappers.iter().fold("phone".to_owned(), |inner, &form| forms[form].replace('@', &inner));
            let sql = format!("SELECT {item} AS x FROM people");
            prop_assert!(is_refused(&sql), "{}", sql);
        }
    }
}
