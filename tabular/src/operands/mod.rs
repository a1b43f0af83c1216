//! Makes a query fail where it would take text for a number, and makes its arithmetic decimal.
//!
//! SQLite's operators cannot be replaced as its functions can, and `'1,200 kg' * 2` is 2. So arithmetic is
//! rewritten as calls, and whatever else is used as a number is put inside a function that checks it. Only
//! expressions are read, so no grammar of the whole query is needed. SQLite must have compiled it first.

mod columns;
mod expression;
mod ranking;
#[cfg(test)]
mod tests;
mod tokens;

use std::sync::Arc;

use rusqlite::Connection;

use self::columns::NamedColumns;
use self::expression::Expression;
use self::ranking::{SelectOutline, SelectOutput};
use self::tokens::{EditableSql, SqlTokenKind};
use crate::{Cell, LoadedValues};

/// The signs that only stand between two operands.
const ONLY_BINARY: &str = "* / % & | << >> || -> ->>";
const AFTER_OUTPUT: &str = ", ) ; from where group order limit union intersect except";
const AFTER_SORT_TERM: &str = ", ) ; asc desc nulls limit rows range groups";

/// A query that has compiled, with what is known about it.
pub(crate) struct WrittenQuery<'a> {
    pub sql: &'a str,
    pub arguments: &'a [(String, Cell)],
    pub result_names: &'a [String],
}

/// Why a query that SQLite would run is refused.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Unchecked {
    #[error(
        "SQLite has no type {0}, and the cast would leave only the year; use date(), datetime() or time()"
    )]
    CastToDate(String),
    #[error("put brackets around a condition, such as IN or NOT, that is used in arithmetic")]
    NeedsBrackets,
    #[error(
        "the query's numbers could not be checked ({0}); name each computed column with AS, and refer to it \
         by that name"
    )]
    DoesNotCompile(String),
}

/// Where in a query an expression stands.
#[derive(Clone, Copy, PartialEq)]
enum Clause {
    Outputs,
    /// `WHERE` or `ON`, where an index may serve a comparison.
    Filter,
    Grouping,
    Sort,
    /// The arguments of `max` or `min`.
    Extreme,
    Other,
}

/// The tokens inside a bracket or a `CASE`, or those of the whole query.
struct Nested {
    first: usize,
    end: usize,
    clause: Clause,
}

struct Rewrite<'a> {
    query: &'a WrittenQuery<'a>,
    tokens: EditableSql<'a>,
    columns: NamedColumns<'a>,
    /// Brackets wait here, so that deep ones cannot overflow the stack.
    unread: Vec<Nested>,
    clause: Clause,
}

/// The query with its numbers checked, or None if it needs no change.
pub(crate) fn checked(
    query: &WrittenQuery,
    connection: &Connection,
    loaded: &[Arc<LoadedValues>],
) -> Result<Option<String>, Unchecked> {
    let tokens = EditableSql::read(query.sql);
    let whole = Nested {
        first: 0,
        end: tokens.len(),
        clause: Clause::Other,
    };
    let mut rewrite = Rewrite {
        query,
        columns: NamedColumns::new(connection, loaded, &tokens),
        tokens,
        unread: vec![whole],
        clause: Clause::Other,
    };
    while let Some(nested) = rewrite.unread.pop() {
        rewrite.read(&nested)?;
    }
    let edited = rewrite.tokens.edited();
    Ok((edited != query.sql).then_some(edited))
}

impl Clause {
    /// Brackets only group the terms of a filter. Any other clause ends at them.
    fn within_brackets(self) -> Self {
        if self == Self::Filter {
            self
        } else {
            Self::Other
        }
    }
}

impl Rewrite<'_> {
    /// Notes the bracket or `CASE` that opens here, and gives its last token.
    fn read_later(&mut self, open: usize, clause: Clause) -> usize {
        let end = self.tokens.closing(open).unwrap_or(open);
        self.unread.push(Nested {
            first: open + 1,
            end,
            clause,
        });
        end
    }

    fn read(&mut self, nested: &Nested) -> Result<(), Unchecked> {
        self.clause = nested.clause;
        let mut select = SelectOutline {
            is_outermost: nested.first == 0,
            ..SelectOutline::default()
        };
        let mut follows_value = false;
        let mut at = nested.first;
        while at < nested.end {
            if self.tokens.is(at, "in") && self.tokens.is(at + 1, "(") {
                at = self.read_later(at + 1, Clause::Other) + 1;
                follows_value = true;
                continue;
            }
            // Words such as `like`, `offset` and `by` name columns too, but never right after a value.
            // A string right after a value is its alias.
            let is_syntax = self.is_name_or_string(at)
                && (follows_value || self.tokens.is(at.wrapping_sub(1), "group order"));
            if !is_syntax && let Some(last) = self.read_expression(at, &mut select)? {
                at = last + 1;
                follows_value = true;
                continue;
            }
            self.note_keyword(at, &mut select);
            follows_value =
                self.tokens.is(at, "isnull notnull") || follows_value && self.tokens.is(at, "not");
            at += 1;
        }
        Ok(())
    }

    /// Reads and checks the expression that starts here, if one does. Gives its last token.
    fn read_expression(
        &mut self,
        at: usize,
        select: &mut SelectOutline,
    ) -> Result<Option<usize>, Unchecked> {
        let unread_before = self.unread.len();
        let Some(operand) = self.expression(at)? else {
            return Ok(None);
        };
        let before = at.wrapping_sub(1);
        let after = operand.span.last + 1;
        // The operator's left side is something that was not read as an expression, such as `a IN (1, 2)`.
        if self.tokens.is(before, ONLY_BINARY) {
            return Err(Unchecked::NeedsBrackets);
        }
        // The bounds of a window's frame may hold no calls.
        if self.tokens.is(after, "preceding following") {
            self.tokens.undo_edits(operand.span);
            self.unread.truncate(unread_before);
        }
        if let Some(last) = self.comparison(operand)? {
            return Ok(Some(last));
        }
        if self.tokens.is(before, ", ( by select distinct all") {
            self.note_item(operand, select);
        }
        Ok(Some(operand.span.last))
    }

    /// Deals with an expression that starts an item of its clause's list.
    fn note_item(&mut self, operand: Expression, select: &mut SelectOutline) {
        let after = operand.span.last + 1;
        let is_last = after == self.tokens.len();
        match self.clause {
            Clause::Outputs => {
                let is_whole = is_last
                    || self.tokens.is(after, AFTER_OUTPUT)
                    || self.alias_at(after).is_some();
                if is_whole && let Some(output) = select.outputs.last_mut() {
                    output.operand = Some(operand);
                }
            }
            Clause::Grouping => select.grouping_keys.push(operand),
            Clause::Sort if is_last || self.tokens.is(after, AFTER_SORT_TERM) => {
                self.check_sort(operand, select);
            }
            Clause::Extreme if self.tokens.is(after, ", )") => self.check_extreme(operand),
            _ => {}
        }
    }

    /// Follows the query's structure through a token that is no part of an expression.
    fn note_keyword(&mut self, at: usize, select: &mut SelectOutline) {
        let before = at.wrapping_sub(1);
        let is_in_outputs = self.clause == Clause::Outputs;
        if is_in_outputs
            && let Some(alias) = self.alias_at(at)
            && let Some(output) = select.outputs.last_mut()
        {
            output.alias = Some(alias);
        }
        match self.tokens.text(at).to_ascii_lowercase().as_str() {
            "select" => {
                self.clause = Clause::Outputs;
                select.outputs.push(SelectOutput::default());
            }
            "," if is_in_outputs => select.outputs.push(SelectOutput::default()),
            "*" if is_in_outputs => select.has_star = true,
            "distinct" if self.tokens.is(before, "select") => select.is_distinct = true,
            "union" | "intersect" | "except" => select.is_compound = true,
            // This one belongs to `IS DISTINCT FROM`.
            "from" if self.tokens.is(before, "distinct") => {}
            // This one belongs to an aggregate's `FILTER`.
            "where" if self.tokens.is(before, "(") => {}
            "where" | "on" => self.clause = Clause::Filter,
            "group" => self.clause = Clause::Grouping,
            "order" => self.clause = Clause::Sort,
            "from" | "having" | "limit" => self.clause = Clause::Other,
            _ => {}
        }
    }

    /// The alias that ends an output, if one starts here with or without its `AS`.
    fn alias_at(&self, at: usize) -> Option<String> {
        let at = at + usize::from(self.tokens.is(at, "as"));
        let ends_output = at + 1 == self.tokens.len() || self.tokens.is(at + 1, AFTER_OUTPUT);
        let is_alias = ends_output && self.is_name_or_string(at);
        is_alias.then(|| self.tokens.unquoted(at).to_ascii_lowercase())
    }

    fn is_name_or_string(&self, at: usize) -> bool {
        matches!(
            self.tokens.kind(at),
            SqlTokenKind::Name | SqlTokenKind::String
        )
    }
}
