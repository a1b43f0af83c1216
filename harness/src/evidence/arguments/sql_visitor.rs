//! Walks a parsed query, and sorts its literals into filters and select lists.
//!
//! sqlparser's visitor does not say where in its parent an expression stands. So each parent notes the
//! role of its children before they are visited, and a child finds its role by its address.

use std::collections::HashMap;
use std::ops::ControlFlow;

use sqlparser::ast::{
    self, BinaryOperator, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments,
    GroupByExpr, LimitClause, OrderByExpr, Query, SelectItem, SetExpr, UnaryOperator, Value,
    ValueWithSpan, Visitor,
};

use super::sql::{Literal, LiteralUse, QueryOutline, SelectedColumn};
use crate::evidence::fields::is_among;

/// The arguments after the first of these functions are settings, such as a number of digits.
const FUNCTIONS_WITH_SETTINGS: &str = "round substr substring strftime printf format ntile lag lead date datetime trunc \
    left right nullif split_part to_char date_trunc";

const CONTINUE: ControlFlow<()> = ControlFlow::Continue(());

/// Gathers a [`QueryOutline`]'s filters and selected columns.
#[derive(Default)]
pub struct SelectVisitor {
    outline: QueryOutline,
    roles: HashMap<*const Expr, Role>,
    /// One for each query and expression that is being visited, the innermost last.
    scopes: Vec<ExpressionScope>,
    /// The column that a filter's next literal is compared to.
    last_column: String,
}

/// What an expression is to its parent.
enum Role {
    /// The item at this index of [`QueryOutline::selected`].
    Item(usize),
    /// The condition of a CASE or a FILTER, which filters although it is in a select list.
    Condition,
    Operand(LiteralUse),
    /// The value of a clause such as LIMIT.
    Clause(&'static str),
    /// A column's position, as in `ORDER BY 2`.
    Position,
}

/// Where in the query the visitor is.
#[derive(Clone, Copy, Default)]
struct ExpressionScope {
    /// An index of [`QueryOutline::selected`], if the visitor is in a select list.
    item: Option<usize>,
    is_condition: bool,
    is_position: bool,
    used_as: LiteralUse,
}

impl SelectVisitor {
    pub fn into_outline(self) -> QueryOutline {
        self.outline
    }

    fn scope(&self) -> ExpressionScope {
        self.scopes.last().copied().unwrap_or_default()
    }

    fn current_item(&mut self) -> Option<&mut SelectedColumn> {
        let index = self.scope().item?;
        self.outline.selected.get_mut(index)
    }

    fn assign(&mut self, expression: &Expr, role: Role) {
        self.roles.insert(expression, role);
    }

    fn add_item(&mut self, expression: &Expr, alias: Option<&ast::Ident>) {
        let mut item = SelectedColumn::default();
        match alias {
            Some(alias) => {
                item.name.clone_from(&alias.value);
                // A quoted name can hold a figure, which the asker would see in the table's header.
                if alias.quote_style.is_some() {
                    item.literals.push(Literal {
                        text: alias.value.clone(),
                        used_as: LiteralUse::Alone,
                    });
                }
            }
            None => item.name = expression.to_string(),
        }
        self.assign(expression, Role::Item(self.outline.selected.len()));
        self.outline.selected.push(item);
    }

    fn add_values(&mut self, body: &SetExpr) {
        match body {
            SetExpr::Values(values) => {
                for value in values.rows.iter().flat_map(|row| &row.content) {
                    self.add_item(value, None);
                }
            }
            SetExpr::SetOperation { left, right, .. } => {
                self.add_values(left);
                self.add_values(right);
            }
            _ => {}
        }
    }

    fn note_column(&mut self, name: &str) {
        name.clone_into(&mut self.last_column);
        if let Some(item) = self.current_item() {
            item.inputs.push(name.to_owned());
        }
    }

    fn note_rescaling(&mut self) {
        if let Some(item) = self.current_item() {
            item.rescales = true;
        }
    }

    fn note_position(&mut self, expression: &Expr) {
        if matches!(expression, Expr::Value(_)) {
            self.assign(expression, Role::Position);
        }
    }

    fn enter_operator(&mut self, left: &Expr, operator: &BinaryOperator, right: &Expr) {
        let used_as = match operator {
            BinaryOperator::Plus | BinaryOperator::Minus => LiteralUse::Addend,
            BinaryOperator::Multiply | BinaryOperator::Divide | BinaryOperator::Modulo => {
                LiteralUse::Setting
            }
            _ => return,
        };
        self.assign(left, Role::Operand(used_as));
        self.assign(right, Role::Operand(used_as));

        if *operator == BinaryOperator::Divide
            || (*operator == BinaryOperator::Multiply && is_small_fraction(right))
        {
            self.note_rescaling();
        }
    }

    fn enter_function(&mut self, function: &Function) {
        let name = function.name.to_string().to_lowercase();
        if name == "count" {
            self.note_rescaling();
        }
        if let Some(filter) = &function.filter {
            self.assign(filter, Role::Condition);
        }
        let FunctionArguments::List(list) = &function.args else {
            return;
        };
        let takes_settings = is_among(FUNCTIONS_WITH_SETTINGS, &name);
        for (index, argument) in list.args.iter().enumerate() {
            match argument {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(setting))
                    if takes_settings && index > 0 =>
                {
                    self.assign(setting, Role::Operand(LiteralUse::Setting));
                }
                FunctionArg::Unnamed(FunctionArgExpr::Wildcard) => self.note_column("*"),
                _ => {}
            }
        }
    }
}

impl Visitor for SelectVisitor {
    type Break = ();

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<()> {
        // A subquery's own clauses are no part of the item that it stands in.
        self.scopes.push(ExpressionScope::default());
        self.add_values(&query.body);
        match &query.limit_clause {
            Some(LimitClause::LimitOffset { limit, offset, .. }) => {
                if let Some(limit) = limit {
                    self.assign(limit, Role::Clause("limit"));
                }
                if let Some(offset) = offset {
                    self.assign(&offset.value, Role::Clause("offset"));
                }
            }
            Some(LimitClause::OffsetCommaLimit { offset, limit }) => {
                self.assign(offset, Role::Clause("offset"));
                self.assign(limit, Role::Clause("limit"));
            }
            None => {}
        }
        if let Some(count) = query
            .fetch
            .as_ref()
            .and_then(|fetch| fetch.quantity.as_ref())
        {
            self.assign(count, Role::Clause("first"));
        }
        CONTINUE
    }

    fn post_visit_query(&mut self, _: &Query) -> ControlFlow<()> {
        self.scopes.pop();
        CONTINUE
    }

    fn pre_visit_select(&mut self, select: &ast::Select) -> ControlFlow<()> {
        for item in &select.projection {
            match item {
                SelectItem::UnnamedExpr(expr) => self.add_item(expr, None),
                SelectItem::ExprWithAlias { expr, alias } => self.add_item(expr, Some(alias)),
                SelectItem::ExprWithAliases { expr, aliases } => {
                    self.add_item(expr, aliases.first())
                }
                SelectItem::Wildcard(_) | SelectItem::QualifiedWildcard(..) => {
                    self.outline.selected.push(SelectedColumn {
                        name: "*".into(),
                        inputs: vec!["*".into()],
                        ..SelectedColumn::default()
                    });
                }
            }
        }
        if let GroupByExpr::Expressions(keys, _) = &select.group_by {
            for key in keys {
                self.note_position(key);
            }
        }
        CONTINUE
    }

    fn pre_visit_order_by_expr(&mut self, key: &OrderByExpr) -> ControlFlow<()> {
        self.note_position(&key.expr);
        CONTINUE
    }

    fn pre_visit_expr(&mut self, expression: &Expr) -> ControlFlow<()> {
        let mut scope = ExpressionScope {
            used_as: LiteralUse::Alone,
            ..self.scope()
        };
        match self.roles.remove(&std::ptr::from_ref(expression)) {
            Some(Role::Item(index)) => scope.item = Some(index),
            Some(Role::Condition) => scope.is_condition = true,
            Some(Role::Operand(used_as)) => scope.used_as = used_as,
            Some(Role::Clause(name)) => name.clone_into(&mut self.last_column),
            Some(Role::Position) => scope.is_position = true,
            None => {}
        }
        self.scopes.push(scope);
        match expression {
            Expr::Identifier(name) => self.note_column(&name.value),
            Expr::CompoundIdentifier(path) => {
                self.note_column(path.last().map_or("", |name| &name.value))
            }
            Expr::BinaryOp { left, op, right } => self.enter_operator(left, op, right),
            Expr::UnaryOp {
                op: UnaryOperator::Minus | UnaryOperator::Plus,
                expr,
            } => {
                let used_as = if scope.used_as == LiteralUse::Setting {
                    LiteralUse::Setting
                } else {
                    LiteralUse::Addend
                };
                self.assign(expr, Role::Operand(used_as));
            }
            Expr::Function(function) => self.enter_function(function),
            Expr::Substring {
                substring_from,
                substring_for,
                ..
            } => {
                for setting in [substring_from, substring_for].into_iter().flatten() {
                    self.assign(setting, Role::Operand(LiteralUse::Setting));
                }
            }
            Expr::Case { conditions, .. } => {
                for branch in conditions {
                    self.assign(&branch.condition, Role::Condition);
                }
            }
            _ => {}
        }
        CONTINUE
    }

    fn post_visit_expr(&mut self, _: &Expr) -> ControlFlow<()> {
        self.scopes.pop();
        CONTINUE
    }

    fn pre_visit_value(&mut self, value: &ValueWithSpan) -> ControlFlow<()> {
        let scope = self.scope();
        if scope.is_position {
            return CONTINUE;
        }
        let text = match &value.value {
            Value::Number(digits, _) => Some(digits.clone()),
            other => other.clone().into_string(),
        };
        let Some(text) = text else {
            return CONTINUE;
        };
        match self.current_item() {
            Some(item) if !scope.is_condition => item.literals.push(Literal {
                text,
                used_as: scope.used_as,
            }),
            _ => self.outline.filters.push((self.last_column.clone(), text)),
        }
        CONTINUE
    }
}

/// Multiplying by a number such as 0.01 is another way to divide.
fn is_small_fraction(factor: &Expr) -> bool {
    matches!(factor, Expr::Value(value) if value.to_string().starts_with("0.0"))
}
