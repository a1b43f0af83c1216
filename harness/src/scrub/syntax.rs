//! What the parts of a parsed statement name, and which of them pass values on.

use sqlparser::ast::{
    Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, Select, SelectItem, SetExpr,
    Value,
};

/// These operators give only yes or no, as a filter does.
const COMPARISONS: [&str; 17] = [
    "=", "<>", "<", "<=", ">", ">=", "<=>", "~", "~*", "!~", "!~*", "~~", "~~*", "@>", "<@", "?",
    "REGEXP",
];
/// A function with one of these in its name takes a value, and then a path into it.
const PATH_FUNCTIONS: [&str; 5] = [
    "extract_path",
    "get_path",
    "json_extract",
    "jsonb_extract",
    "object_field",
];
/// These stand between the names of a path into JSON, in any of its spellings.
const PATH_SIGNS: &str = "$.,:{}[]()'\"";

/// Tells whether a field of this name is redacted.
pub(super) type IsHidden<'a> = &'a dyn Fn(&str) -> bool;

/// Whether it gives only a count, or yes or no.
pub(super) fn passes_no_value(expression: &Expr) -> bool {
    match expression {
        Expr::IsNull(_)
        | Expr::IsNotNull(_)
        | Expr::IsDistinctFrom(..)
        | Expr::IsNotDistinctFrom(..)
        | Expr::Exists { .. }
        | Expr::In { .. }
        | Expr::Between { .. }
        | Expr::AnyOp { .. }
        | Expr::AllOp { .. }
        | Expr::Like { .. }
        | Expr::ILike { .. }
        | Expr::RLike { .. }
        | Expr::SimilarTo { .. } => true,
        Expr::BinaryOp { op, .. } => COMPARISONS.contains(&op.to_string().as_str()),
        Expr::Function(function) => function.name.to_string().eq_ignore_ascii_case("count"),
        _ => false,
    }
}

/// The names that an expression reads by itself: a column's, or those in a path into JSON.
pub(super) fn fields_named_by(expression: &Expr) -> Vec<String> {
    match expression {
        Expr::Identifier(name) => vec![name.value.clone()],
        Expr::CompoundIdentifier(names) => names
            .iter()
            .skip(1)
            .map(|name| name.value.clone())
            .collect(),
        Expr::BinaryOp { op, right, .. } if op.to_string().contains('>') => names_in_path(right),
        Expr::JsonAccess { path, .. } => names_in_path(path),
        Expr::CompoundFieldAccess { access_chain, .. } => {
            access_chain.iter().flat_map(names_in_path).collect()
        }
        Expr::Function(function) if takes_a_path(function) => {
            let path = arguments(function).into_iter().skip(1);
            path.flat_map(names_in_path).collect()
        }
        Expr::Value(value) => match &value.value {
            Value::SingleQuotedString(text) if text.starts_with("$.") || text.starts_with("$[") => {
                names_in_path(text)
            }
            _ => Vec::new(),
        },
        _ => Vec::new(),
    }
}

fn takes_a_path(function: &Function) -> bool {
    let name = function.name.to_string().to_lowercase();
    PATH_FUNCTIONS.iter().any(|part| name.contains(part))
}

fn names_in_path(path: &impl ToString) -> Vec<String> {
    path.to_string()
        .split(|sign| PATH_SIGNS.contains(sign))
        .map(str::to_owned)
        .collect()
}

/// A function's arguments, without their names or a clause such as ORDER BY.
pub(super) fn arguments(function: &Function) -> Vec<&FunctionArgExpr> {
    let FunctionArguments::List(list) = &function.args else {
        return Vec::new();
    };
    let mut values = Vec::new();
    for argument in &list.args {
        let (FunctionArg::Named { arg, .. }
        | FunctionArg::ExprNamed { arg, .. }
        | FunctionArg::Unnamed(arg)) = argument;
        values.push(arg);
    }
    values
}

/// The name of the column that an item gives. It is empty for an expression, and None for a `*`.
pub(super) fn name_of(item: &SelectItem) -> Option<&str> {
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
pub(super) fn selects(body: &SetExpr) -> Vec<&Select> {
    match body {
        SetExpr::Select(select) => vec![select],
        SetExpr::Query(query) => selects(&query.body),
        SetExpr::SetOperation { left, right, .. } => [selects(left), selects(right)].concat(),
        _ => Vec::new(),
    }
}
