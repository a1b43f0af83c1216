//! Tells a query's filters from the literals that it selects, in any dialect. It runs nothing.

use sqlparser::ast::{self, Expr, LimitClause, SetExpr, TopQuantity, Visit};
use sqlparser::tokenizer::Token;

use super::sql_visitor::SelectVisitor;
use crate::sql::{name, parse, tokens};

/// What the check needs to know of one SELECT.
#[derive(Default)]
pub struct QueryOutline {
    /// The literals of WHERE, LIMIT and the like, each after the column that it is compared to.
    pub filters: Vec<(String, String)>,
    /// The items of every select list.
    pub selected: Vec<SelectedColumn>,
    /// The LIMIT of the outermost query.
    pub limit: Option<usize>,
    /// Every name, in lower case.
    pub names: Vec<String>,
}

/// One expression of a select list.
#[derive(Default)]
pub struct SelectedColumn {
    /// The name of the result's column: the alias, or else the expression.
    pub name: String,
    /// The columns that the expression reads.
    pub inputs: Vec<String>,
    pub literals: Vec<Literal>,
    /// It divides or counts, so its unit is not that of its inputs.
    pub rescales: bool,
}

/// A number or a string that the model wrote into a select list.
pub struct Literal {
    pub text: String,
    pub used_as: LiteralUse,
}

/// What an expression does with a literal.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum LiteralUse {
    /// It may come back as it is.
    #[default]
    Alone,
    /// It is added or subtracted.
    Addend,
    /// A factor, or a setting such as the digits of `round`.
    Setting,
}

impl QueryOutline {
    pub fn read(sql: &str) -> Self {
        let tokens = tokens(sql);
        let names: Vec<String> = tokens.iter().filter_map(name).collect();
        let Some(statements) = parse(sql, &tokens) else {
            return Self::unparsed(&tokens, names);
        };
        let mut visitor = SelectVisitor::default();
        let _ = statements.visit(&mut visitor);
        Self {
            names,
            limit: statements.last().and_then(outer_limit),
            ..visitor.into_outline()
        }
    }

    /// Where a literal stands is not known, so it may be a filter, and may also come back in the result.
    fn unparsed(tokens: &[Token], names: Vec<String>) -> Self {
        let mut select = Self::default();
        let mut item = SelectedColumn {
            inputs: vec!["*".into()],
            ..SelectedColumn::default()
        };
        let mut last_name = String::new();
        for token in tokens {
            if let Token::Number(text, _) | Token::SingleQuotedString(text) = token {
                if last_name == "limit" {
                    select.limit = text.parse().ok();
                }
                select.filters.push((last_name.clone(), text.clone()));
                item.literals.push(Literal {
                    text: text.clone(),
                    used_as: LiteralUse::Alone,
                });
            }
            if let Some(name) = name(token) {
                last_name = name;
            }
        }
        select.selected.push(item);
        select.names = names;
        select
    }
}

fn outer_limit(statement: &ast::Statement) -> Option<usize> {
    let ast::Statement::Query(query) = statement else {
        return None;
    };
    let limit: &Expr = match (&query.limit_clause, &*query.body) {
        (Some(LimitClause::LimitOffset { limit, .. }), _) => limit.as_ref()?,
        (Some(LimitClause::OffsetCommaLimit { limit, .. }), _) => limit,
        (None, SetExpr::Select(select)) => match select.top.as_ref()?.quantity.as_ref()? {
            TopQuantity::Constant(count) => return usize::try_from(*count).ok(),
            TopQuantity::Expr(count) => count,
        },
        (None, _) => return None,
    };
    limit.to_string().parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sql::MAX_TOKENS;

    fn literals(select: &QueryOutline) -> Vec<&str> {
        select
            .selected
            .iter()
            .flat_map(|item| &item.literals)
            .map(|literal| literal.text.as_str())
            .collect()
    }

    fn filters(select: &QueryOutline) -> Vec<String> {
        select
            .filters
            .iter()
            .map(|(column, literal)| format!("{column} {literal}"))
            .collect()
    }

    #[test]
    fn filters_are_told_from_what_is_selected() {
        let select = QueryOutline::read(
            "SELECT 98765 AS made_up, sum(CASE WHEN age < 20 THEN fee END), count(*) FILTER (WHERE o.zone = 3)
             FROM orders o WHERE day >= DATE '2026-12-01' GROUP BY 1 ORDER BY 2 LIMIT 5",
        );
        assert_eq!(literals(&select), ["98765"]);
        assert_eq!(
            filters(&select),
            ["age 20", "zone 3", "day 2026-12-01", "limit 5"]
        );
        assert_eq!(select.limit, Some(5));
    }

    #[test]
    fn other_dialects_are_read() {
        for sql in [
            "SELECT TOP 5 [total] FROM t WHERE [zone] = 3",
            "SELECT `total` FROM t WHERE `zone` = 3 LIMIT 10, 5",
            "SELECT total::numeric(10, 2) FROM t WHERE zone = 3 LIMIT 5;",
        ] {
            let select = QueryOutline::read(sql);
            assert!(
                literals(&select).is_empty() && filters(&select).contains(&"zone 3".into()),
                "{sql}"
            );
            assert_eq!(select.limit, Some(5), "{sql}");
        }
    }

    #[test]
    fn a_query_that_cannot_be_parsed_launders_nothing() {
        let deep = format!("SELECT {}98765{}", "(".repeat(60), ")".repeat(60));
        let long = format!("SELECT 98765{}", " + x".repeat(50_000));
        for sql in ["SELECT 98765 ?? FROM FROM", &deep, &long] {
            assert_eq!(literals(&QueryOutline::read(sql)), ["98765"]);
        }
    }

    #[test]
    fn the_longest_chain_that_is_parsed_fits_the_stack() {
        let select = QueryOutline::read(&format!("SELECT x{}", " + x".repeat(MAX_TOKENS / 2 - 1)));
        assert_eq!(select.selected[0].inputs.len(), MAX_TOKENS / 2);
    }
}
