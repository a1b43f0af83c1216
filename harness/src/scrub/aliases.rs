//! Finds SQL that would give a redacted field under another name, where the masking of results cannot see it.
//!
//! A field may be selected as it is, counted, and used to filter, join, group and sort.

use std::ops::ControlFlow;

use sqlparser::ast::{
    Expr, Query, Select, SetExpr, TableAlias, TableFactor, Visit, Visitor, visit_expressions,
};

use super::exposure::{Exposure, Protected};
use super::syntax::{IsHidden, name_of, passes_no_value, selects};
use super::whole_rows;
use crate::sql;

const ADVICE: &str = "Select it by its own name, with no alias or function, or leave it out.";
/// A type with one of these in its name takes any value, so a cast to it cannot fail.
const TEXT_TYPES: [&str; 3] = ["CHAR", "TEXT", "STRING"];

/// Walks a statement, and looks at each place that gives values a name.
struct RenameFinder<'a> {
    protected: &'a Protected<'a>,
    /// How many levels deep it is in something that passes no value on, such as a comparison.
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
    let protected = &Protected {
        is_hidden,
        row_names: whole_rows::names(&statements, is_hidden),
    };
    let finder = &mut RenameFinder {
        protected,
        muted: 0,
    };
    if let ControlFlow::Break(field) = statements.visit(finder) {
        return Some(format!(
            "Not run: {field} is redacted, and this SQL would show it under another name. {ADVICE}"
        ));
    }
    let field = visit_expressions(&statements, |part| check_cast(part, protected)).break_value()?;
    Some(format!(
        "Not run: {field} is redacted, and a cast that fails would quote it. Use it without the cast."
    ))
}

fn check_cast(expression: &Expr, protected: &Protected<'_>) -> Exposure {
    if let Expr::Cast {
        expr, data_type, ..
    } = expression
    {
        let type_name = data_type.to_string().to_uppercase();
        if !TEXT_TYPES.iter().any(|part| type_name.contains(part)) {
            return protected.exposure_in(expr);
        }
    }
    ControlFlow::Continue(())
}

impl Visitor for RenameFinder<'_> {
    type Break = String;

    fn pre_visit_expr(&mut self, expression: &Expr) -> Exposure {
        if self.muted > 0 || passes_no_value(expression) {
            self.muted += 1;
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, _: &Expr) -> Exposure {
        self.muted = self.muted.saturating_sub(1);
        ControlFlow::Continue(())
    }

    fn pre_visit_query(&mut self, query: &Query) -> Exposure {
        if self.muted > 0 {
            return ControlFlow::Continue(());
        }
        for cte in query.with.iter().flat_map(|with| &with.cte_tables) {
            self.check_column_list(Some(&cte.alias), &cte.query.body)?;
        }
        // The columns of a union are named by its first part.
        let names: Vec<_> = match selects(&query.body).first() {
            Some(first) if !starts_with_values(&query.body) => {
                first.projection.iter().map(name_of).collect()
            }
            _ => Vec::new(),
        };
        self.check_body(&names, &query.body)
    }

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> Exposure {
        if self.muted > 0 {
            return ControlFlow::Continue(());
        }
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
            other => self.protected.exposure_in(other),
        }
    }
}

impl RenameFinder<'_> {
    /// A list such as the one in `AS t(a, b)` renames columns by their positions.
    fn check_column_list(&self, alias: Option<&TableAlias>, body: &SetExpr) -> Exposure {
        let names: Vec<_> = alias
            .iter()
            .flat_map(|alias| &alias.columns)
            .map(|column| Some(&*column.name.value))
            .collect();
        if names.is_empty() {
            ControlFlow::Continue(())
        } else {
            self.check_body(&names, body)
        }
    }

    /// Checks that each field that `body` selects lands under a hidden one of `names`. None stands for a `*`.
    fn check_body(&self, names: &[Option<&str>], body: &SetExpr) -> Exposure {
        match body {
            SetExpr::Select(select) => self.check_select(names, select),
            SetExpr::Values(values) => self.protected.exposure_in(values),
            SetExpr::Query(query) => self.check_body(names, &query.body),
            SetExpr::SetOperation { left, right, .. } => {
                self.check_body(names, left)?;
                self.check_body(names, right)
            }
            _ => ControlFlow::Continue(()),
        }
    }

    fn check_select(&self, names: &[Option<&str>], select: &Select) -> Exposure {
        // Past a `*` that only the names have, it is not known which name an item gets.
        let mut is_aligned = true;
        for (at, item) in select.projection.iter().enumerate() {
            let new_name = names.get(at).copied().flatten();
            match (name_of(item), new_name) {
                (None, None) => {}
                (None, Some(_)) => return ControlFlow::Break("a field that `*` may hold".into()),
                (Some(_), Some(name)) if is_aligned && (self.protected.is_hidden)(name) => {}
                (Some(_), _) => {
                    is_aligned = is_aligned && new_name.is_some();
                    self.protected.exposure_in(item)?;
                }
            }
        }
        ControlFlow::Continue(())
    }
}

fn starts_with_values(body: &SetExpr) -> bool {
    match body {
        SetExpr::Query(query) => starts_with_values(&query.body),
        SetExpr::SetOperation { left, .. } => starts_with_values(left),
        other => matches!(other, SetExpr::Values(_)),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn is_refused(sql: &str) -> bool {
        refusal(sql, &|name| {
            ["phone", "email", "salary"].contains(&name.to_lowercase().as_str())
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
            "SELECT jsonb_extract_path_text(attrs, 'home', 'phone') AS p FROM people",
            "SELECT attrs['phone'] AS x FROM people",
            "SELECT p.attrs['phone'] AS x FROM people p",
            "SELECT attrs ->> 'phone'::text AS p FROM people",
            "SELECT attrs #>> ARRAY['home', 'phone'] AS p FROM people",
            "SELECT id FROM people WHERE email::int > 1",
            "SELECT count(CAST(lower(email) AS date)) FROM people",
            "SELECT array_agg(t) FROM (SELECT name, email FROM customers) t",
            "WITH found AS (SELECT * FROM customers) SELECT found FROM found",
            "SELECT array_agg(c.*) FROM customers c",
            "SELECT ROW(customer.*) FROM customer",
            "SELECT cust FROM customers cust",
            "SELECT customers FROM customers",
            "SELECT array_agg(customers) AS customers FROM public.customers",
            "SELECT (SELECT * FROM (SELECT phone FROM people) t LIMIT 1) AS x",
            "SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY salary) FROM people",
            "SELECT lag(salary) OVER (ORDER BY id) FROM people",
            "SELECT CASE WHEN salary > 1 THEN salary END FROM people",
            "SELECT email, name FROM a UNION SELECT name, lower(email) FROM b",
            "SELECT *, email FROM a UNION SELECT 1, phone, 'x' FROM b",
            "VALUES ('a') UNION SELECT phone FROM people",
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
            "SELECT id FROM customers WHERE lower(email) IN (SELECT lower(email) FROM leads)",
            "SELECT id FROM people WHERE salary > (SELECT avg(salary) FROM people)",
            "SELECT row_number() OVER (PARTITION BY email ORDER BY id), rank() OVER (ORDER BY salary DESC) FROM people",
            "SELECT sum(qty) FILTER (WHERE salary > 50000), sum(CASE WHEN salary > 50000 THEN 1 ELSE 0 END) FROM people",
            "SELECT salary BETWEEN 1 AND 2, email ~ 'x', phone IS DISTINCT FROM email FROM people",
            "SELECT string_agg(name, ', ' ORDER BY email), listagg(name) WITHIN GROUP (ORDER BY email) FROM people",
            "SELECT name, email FROM customers UNION SELECT name, lower(email) FROM leads",
            "SELECT jsonb_agg(c ORDER BY id), to_jsonb(c.*), c.attrs['plan'] FROM customers c",
            "SELECT count(email)::int FROM people WHERE phone::text LIKE '5%'",
            "SELECT country, status FROM country, order_status status",
            "SELECT sum(sales), notes.notes FROM sales, notes",
            "SELECT orders FROM (SELECT count(*) AS orders FROM orders) t",
            "SELECT array_agg(t) FROM (SELECT name FROM customers) t",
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
