//! Tells whether a redacted field's value can reach the result of an expression.

use std::collections::HashSet;
use std::ops::ControlFlow;

use sqlparser::ast::{
    AccessExpr, Expr, Function, FunctionArgExpr, FunctionArguments, Query, Visit, Visitor,
};

use super::syntax::{IsHidden, arguments, fields_named_by, name_of, passes_no_value, selects};

/// These keep the fields' names when they are given a whole row.
const ROW_TO_JSON: [&str; 7] = [
    "row_to_json",
    "to_json",
    "to_jsonb",
    "json_agg",
    "jsonb_agg",
    "json_build_object",
    "jsonb_build_object",
];
/// For these, WITHIN GROUP only sorts. Others, such as `percentile_cont`, take their result from it.
const SORTED_WITHIN_GROUP: [&str; 3] = ["listagg", "string_agg", "array_agg"];

/// It breaks with the field that would be given away.
pub(super) type Exposure = ControlFlow<String>;

/// What one statement must not give away.
pub(super) struct Protected<'a> {
    pub is_hidden: IsHidden<'a>,
    /// The names that stand for whole rows, in lower case.
    pub row_names: HashSet<String>,
}

/// Walks one expression, and stops at a field whose value can reach its result.
struct ExposureFinder<'a> {
    protected: &'a Protected<'a>,
    /// How many levels deep it is in something that passes no value on, or has been searched already.
    muted: usize,
}

impl Protected<'_> {
    pub fn exposure_in(&self, node: &impl Visit) -> Exposure {
        node.visit(&mut ExposureFinder {
            protected: self,
            muted: 0,
        })
    }

    /// What only filters, partitions or sorts a function's rows does not reach its result.
    fn exposure_in_call(&self, function: &Function) -> Exposure {
        let name = function.name.to_string().to_lowercase();
        let keeps_names = ROW_TO_JSON.contains(&name.as_str());
        for argument in arguments(function) {
            match argument {
                FunctionArgExpr::QualifiedWildcard(table) if !keeps_names => {
                    return whole_row(table);
                }
                FunctionArgExpr::Expr(value) if keeps_names && self.is_row(value) => {}
                other => self.exposure_in(other)?,
            }
        }
        if let FunctionArguments::Subquery(query) = &function.args {
            self.exposure_in(query)?;
        }
        if !SORTED_WITHIN_GROUP.contains(&name.as_str()) {
            self.exposure_in(&function.within_group)?;
        }
        ControlFlow::Continue(())
    }

    /// Of a subquery, only what it selects comes out.
    fn exposure_in_subquery(&self, query: &Query) -> Exposure {
        for select in selects(&query.body) {
            self.exposure_in(&select.projection)?;
            if select.projection.iter().any(|item| name_of(item).is_none()) {
                self.exposure_in(&select.from)?;
            }
        }
        ControlFlow::Continue(())
    }

    fn is_row(&self, expression: &Expr) -> bool {
        matches!(expression, Expr::Identifier(name)
            if self.row_names.contains(&name.value.to_lowercase()) && !(self.is_hidden)(&name.value))
    }
}

impl Visitor for ExposureFinder<'_> {
    type Break = String;

    fn pre_visit_query(&mut self, query: &Query) -> Exposure {
        if self.muted == 0 {
            self.protected.exposure_in_subquery(query)?;
        }
        self.muted += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &Query) -> Exposure {
        self.muted -= 1;
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expression: &Expr) -> Exposure {
        if self.muted > 0 || passes_no_value(expression) {
            self.muted += 1;
            return ControlFlow::Continue(());
        }
        let protected = self.protected;
        for name in fields_named_by(expression) {
            if (protected.is_hidden)(&name) {
                return ControlFlow::Break(format!("`{name}`"));
            }
        }
        match expression {
            Expr::Function(function) => {
                self.muted += 1;
                protected.exposure_in_call(function)
            }
            // In `c.tags[1]`, the row only says whose column it is.
            Expr::CompoundFieldAccess { root, access_chain }
                if protected.is_row(root)
                    && matches!(access_chain[..], [AccessExpr::Dot(_), ..]) =>
            {
                self.muted += 1;
                protected.exposure_in(access_chain)
            }
            Expr::QualifiedWildcard(table, _) => whole_row(table),
            _ if protected.is_row(expression) => ControlFlow::Break(format!(
                "a field that the whole row `{expression}` may hold (for a column of that name, write TABLE.{expression})"
            )),
            _ => ControlFlow::Continue(()),
        }
    }

    fn post_visit_expr(&mut self, _: &Expr) -> Exposure {
        self.muted = self.muted.saturating_sub(1);
        ControlFlow::Continue(())
    }
}

fn whole_row(table: &impl std::fmt::Display) -> Exposure {
    ControlFlow::Break(format!("a field that `{table}.*` may hold"))
}
