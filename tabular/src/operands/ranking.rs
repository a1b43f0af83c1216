//! Checks comparisons, sorts, `max` and `min`. SQLite puts text after every number, and `'9'` after `'100'`.

use super::columns::ColumnContent;
use super::expression::{Expression, ExpressionKind};
use super::tokens::{SqlTokenKind, TokenSpan};
use super::{Clause, Rewrite, Unchecked};
use crate::functions::{AS_NUMBER, REFUSE_TEXT};
use crate::load::DIGITS_COLLATION;
use crate::quote;

const INEQUALITIES: &str = "< <= > >=";
/// These give one of their arguments as it is.
const HANDING_ON: &str =
    "( case coalesce first_value if ifnull iif lag last_value lead max min nullif";

/// What a sort needs to know of the SELECT that it belongs to.
#[derive(Default)]
pub(super) struct SelectOutline {
    /// Each output, without its alias.
    pub outputs: Vec<SelectOutput>,
    pub grouping_keys: Vec<Expression>,
    pub is_distinct: bool,
    pub is_compound: bool,
    pub has_star: bool,
    pub is_outermost: bool,
}

/// One column of a SELECT.
#[derive(Default)]
pub(super) struct SelectOutput {
    /// None if it is more than one expression, as a comparison is.
    pub operand: Option<Expression>,
    pub alias: Option<String>,
}

impl Rewrite<'_> {
    /// Reads and checks the comparison that follows `left`, if one does. Gives its last token.
    pub(super) fn comparison(&mut self, left: Expression) -> Result<Option<usize>, Unchecked> {
        let is_negated = self.tokens.is(left.span.last + 1, "not");
        let sign = left.span.last + 1 + usize::from(is_negated);
        let is_between = self.tokens.is(sign, "between");
        // A window's frame also has a BETWEEN.
        let is_frame = self.tokens.is(left.span.last, "rows range groups");
        if !(self.tokens.is(sign, INEQUALITIES) || is_between && !is_frame) {
            return Ok(None);
        }
        let Some(right) = self.expression(sign + 1)? else {
            return Ok(None);
        };
        let mut sides = vec![left, right];
        if is_between && self.tokens.is(right.span.last + 1, "and") {
            sides.extend(self.expression(right.span.last + 2)?);
        }
        let may_use_index = self.clause == Clause::Filter && !is_negated;
        self.check_sides(&sides, may_use_index);
        Ok(sides.last().map(|side| side.span.last))
    }

    fn check_sides(&mut self, sides: &[Expression], may_use_index: bool) {
        let has = |kind| sides.iter().any(|side| side.kind == kind);
        let contents: Vec<ColumnContent> = sides.iter().map(|&side| self.content(side)).collect();
        if contents.contains(&ColumnContent::Keys)
            || has(ExpressionKind::Text) && !has(ExpressionKind::Number)
        {
            return;
        }
        let is_mixed = contents.contains(&ColumnContent::Mixed);
        for (&side, content) in sides.iter().zip(contents) {
            if is_mixed {
                self.check(side);
            } else if !has(ExpressionKind::Number) {
                self.rank_digits_by_value(side, side.span);
            } else if !may_use_index
                || side.kind != ExpressionKind::Column
                || content == ColumnContent::Text
            {
                self.check(side);
            } else if let [left, right] = sides {
                self.check_matching_rows(side, TokenSpan::new(left.span.first, right.span.last));
            }
        }
    }

    /// Leaves the comparison as it is, for an index to serve, and refuses text in the rows that pass it.
    fn check_matching_rows(&mut self, column: Expression, comparison: TokenSpan) {
        let column = self.tokens.source(column.span);
        // Only numbers are less than the empty text. SQLite tests a term with a subquery last, so the
        // query's other terms can leave the text out first.
        let check = format!(" AND (+{column} < '' OR (SELECT {REFUSE_TEXT}({column})))) ");
        self.tokens.surround(comparison, "(", &check);
    }

    /// Checks an argument of `max` or `min`.
    pub(super) fn check_extreme(&mut self, argument: Expression) {
        if self.content(argument) == ColumnContent::Mixed {
            self.check(argument);
        } else {
            self.rank_digits_by_value(argument, argument.span);
        }
    }

    pub(super) fn check_sort(&mut self, term: Expression, select: &SelectOutline) {
        let term = self.without_brackets(term);
        if select.has_star
            && let Some(position) = self.position(term)
        {
            self.check_sort_by_result_name(term, position, select);
            return;
        }
        let Some(sorted) = self.resolve(term, select) else {
            return;
        };
        if self.content(sorted) != ColumnContent::Mixed {
            self.rank_digits_by_value(sorted, term.span);
            return;
        }
        let is_key = |key: &Expression| {
            let key = self.resolve(*key, select).unwrap_or(*key);
            self.is_same(key, sorted)
        };
        // Groups are listed by their labels, and a compound SELECT can be sorted only by a bare output.
        if select.is_distinct || select.is_compound || select.grouping_keys.iter().any(is_key) {
            return;
        }
        if sorted.span != term.span {
            // Inside a call, a table's column would be taken before an alias of the same name.
            let output = self.tokens.source(sorted.span);
            self.tokens.replace(term.span.first, output.to_owned());
        }
        self.tokens.wrap(term.span, AS_NUMBER);
    }

    /// With a `*` among the outputs, only the result's names tell what a position means.
    fn check_sort_by_result_name(
        &mut self,
        term: Expression,
        position: usize,
        select: &SelectOutline,
    ) {
        if select.is_outermost
            && !select.is_compound
            && let Some(name) = self.query.result_names.get(position)
            && self.columns.is_mixed(name)
        {
            let checked = format!(" {AS_NUMBER}({})", quote(name));
            self.tokens.replace(term.span.first, checked);
        }
    }

    /// SQLite takes `(a)` as `a`, so a name in brackets may be an alias too.
    fn without_brackets(&self, term: Expression) -> Expression {
        let TokenSpan {
            mut first,
            mut last,
        } = term.span;
        while self.tokens.is(first, "(") && self.tokens.closing(first) == Some(last) {
            first += 1;
            last -= 1;
        }
        if first != last || self.tokens.kind(first) != SqlTokenKind::Name {
            return term;
        }
        Expression {
            span: TokenSpan::new(first, last),
            kind: ExpressionKind::Column,
        }
    }

    /// The output that a term means by its position or alias, or else the term itself.
    fn resolve(&self, term: Expression, select: &SelectOutline) -> Option<Expression> {
        if let Some(position) = self.position(term) {
            return select.outputs.get(position)?.operand;
        }
        if term.span.first == term.span.last
            && let Some(name) = self.tokens.name(term.span.first)
            && let Some(output) = select
                .outputs
                .iter()
                .find(|output| output.alias.as_ref() == Some(&name))
        {
            return output.operand;
        }
        Some(term)
    }

    /// The index of the output, if the term is a bare number.
    fn position(&self, term: Expression) -> Option<usize> {
        let number: usize = self.tokens.source(term.span).parse().ok()?;
        number.checked_sub(1)
    }

    fn is_same(&self, one: Expression, other: Expression) -> bool {
        if one.kind == ExpressionKind::Column && other.kind == ExpressionKind::Column {
            return self.tokens.name(one.span.last) == self.tokens.name(other.span.last);
        }
        let written = self.tokens.source(one.span);
        written.eq_ignore_ascii_case(self.tokens.source(other.span))
    }

    /// Gives `term` the order of numbers, if `ranked` is a column of them that is declared as text.
    fn rank_digits_by_value(&mut self, ranked: Expression, term: TokenSpan) {
        if ranked.kind == ExpressionKind::Column
            && let Some(name) = self.tokens.name(ranked.span.last)
            && self.columns.holds_numbers_as_text(&name)
        {
            let collation = format!(" COLLATE {DIGITS_COLLATION} ");
            self.tokens.surround(term, "", &collation);
        }
    }

    fn content(&self, operand: Expression) -> ColumnContent {
        let TokenSpan { first, last } = operand.span;
        match (operand.kind, self.tokens.name(last)) {
            (ExpressionKind::Column, Some(name)) => self.columns.content(&name),
            (ExpressionKind::Other, _)
                if self.tokens.is(first, HANDING_ON)
                    && (first..last).any(|at| self.hands_on_mixed(at)) =>
            {
                ColumnContent::Mixed
            }
            _ => ColumnContent::Other,
        }
    }

    /// Whether this token is a mixed column that stands alone, as an argument or as a branch of a `CASE`.
    fn hands_on_mixed(&self, at: usize) -> bool {
        self.tokens.kind(at) == SqlTokenKind::Name
            && self.tokens.is(at.wrapping_sub(1), "( , . then else select")
            && self.tokens.is(at + 1, ") , when else end from")
            && self.columns.is_mixed(&self.tokens.unquoted(at))
    }
}
