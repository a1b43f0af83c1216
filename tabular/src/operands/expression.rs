//! Reads one expression, as far as its arithmetic goes, and turns that arithmetic into calls.

use super::tokens::{SqlTokenKind, TokenSpan};
use super::{Clause, Rewrite, Unchecked};
use crate::Cell;
use crate::functions::{AS_NUMBER, Operator};

/// The operators that bind tighter than a comparison, from the loosest to the tightest.
const LEVELS: [&str; 4] = ["& | << >>", "+ -", "* / %", "|| -> ->>"];
const NUMERIC_FUNCTIONS: &str =
    "abs avg ceil count floor julianday length round sum total unixepoch";
/// The conversions of `printf` that take a number.
const NUMERIC_CONVERSIONS: &str = "diufeEgGxXor";

/// An expression that has been read.
#[derive(Clone, Copy)]
pub(super) struct Expression {
    pub span: TokenSpan,
    pub kind: ExpressionKind,
}

/// What is known of an expression's value before the query runs.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ExpressionKind {
    Number,
    /// A string or an argument that holds digits, such as `'50'`.
    Digits,
    /// A string or an argument that holds other text.
    Text,
    Column,
    Other,
}

impl Rewrite<'_> {
    /// None if no expression starts here.
    pub(super) fn expression(&mut self, at: usize) -> Result<Option<Expression>, Unchecked> {
        self.chain(at, 0)
    }

    /// Makes the query fail if the operand turns out to be text that is not a number.
    pub(super) fn check(&mut self, operand: Expression) {
        if operand.kind != ExpressionKind::Number {
            self.tokens.wrap(operand.span, AS_NUMBER);
        }
    }

    /// Reads operands that are joined by the operators of one level.
    fn chain(&mut self, at: usize, level: usize) -> Result<Option<Expression>, Unchecked> {
        let Some(operators) = LEVELS.get(level) else {
            return self.signed(at);
        };
        let Some(mut left) = self.chain(at, level + 1)? else {
            return Ok(None);
        };
        while self.tokens.is(left.span.last + 1, operators) {
            let sign = left.span.last + 1;
            let right = self.chain(sign + 1, level + 1)?;
            let right = right.ok_or(Unchecked::NeedsBrackets)?;
            let span = TokenSpan::new(at, right.span.last);
            let mut kind = ExpressionKind::Number;
            if let Some(operator) = Operator::of(self.tokens.text(sign)) {
                self.tokens.replace(sign, ",".into());
                self.tokens.wrap(span, operator.function());
            } else if level == 0 {
                self.check(left);
                self.check(right);
            } else {
                kind = ExpressionKind::Other;
            }
            left = Expression { span, kind };
        }
        Ok(Some(left))
    }

    /// Reads a value with the signs before it and the collations after it.
    fn signed(&mut self, first: usize) -> Result<Option<Expression>, Unchecked> {
        let mut at = first;
        while self.tokens.is(at, "+ - ~") {
            at += 1;
        }
        let Some(mut operand) = self.value(at)? else {
            return Ok(None);
        };
        // A plus changes nothing, and is written to keep an index from being used.
        if (first..at).any(|sign| !self.tokens.is(sign, "+")) {
            self.check(operand);
            operand.kind = ExpressionKind::Number;
        }
        operand.span.first = first;
        while self.tokens.is(operand.span.last + 1, "collate") {
            operand.span.last += 2;
            operand.kind = ExpressionKind::Other;
        }
        Ok(Some(operand))
    }

    /// Reads a literal, a parameter, a column, a call, a bracket or a `CASE`.
    fn value(&mut self, first: usize) -> Result<Option<Expression>, Unchecked> {
        let mut last = first;
        let kind = match self.tokens.kind(first) {
            SqlTokenKind::Number => ExpressionKind::Number,
            SqlTokenKind::String => kind_of_text(&self.tokens.unquoted(first)),
            SqlTokenKind::Parameter => self.kind_of_argument(first),
            SqlTokenKind::Name if self.tokens.is(first + 1, "(") => {
                last = self.call(first)?;
                self.kind_of_call(first)
            }
            SqlTokenKind::Name => {
                while self.tokens.is(last + 1, ".") && !self.tokens.is(last + 2, "*") {
                    last += 2;
                }
                ExpressionKind::Column
            }
            _ if self.tokens.is(first, "(") => {
                last = self.read_later(first, self.clause.within_brackets());
                self.kind_of_bracket(first)
            }
            _ if self.tokens.is(first, "case") => {
                last = self.read_later(first, Clause::Other);
                ExpressionKind::Other
            }
            _ => return Ok(None),
        };
        let span = TokenSpan::new(first, last);
        Ok(Some(Expression { span, kind }))
    }

    /// Gives the last token of the call, with its `FILTER` and `OVER`.
    fn call(&mut self, name: usize) -> Result<usize, Unchecked> {
        let clause = if self.tokens.is(name, "max min") {
            Clause::Extreme
        } else {
            Clause::Other
        };
        let mut last = self.read_later(name + 1, clause);
        if self.tokens.is(name, "cast") {
            self.check_cast(name + 1, last)?;
        } else if self.tokens.is(name, "printf format") {
            self.check_printf(name + 1);
        }
        if self.tokens.is(last + 1, "filter") && self.tokens.is(last + 2, "(") {
            self.read_later(last + 2, Clause::Other);
            last = self.tokens.closing(last + 2).unwrap_or(last);
        }
        if self.tokens.is(last + 1, "over") {
            if self.tokens.is(last + 2, "(") {
                last = self.read_later(last + 2, Clause::Other);
            } else if self.tokens.kind(last + 2) == SqlTokenKind::Name {
                last += 2;
            }
        }
        Ok(last)
    }

    /// SQLite takes any type that it does not know for a number, so a date would become its year.
    fn check_cast(&mut self, open: usize, close: usize) -> Result<(), Unchecked> {
        let Some(keyword) = (open + 2..close - 1).rfind(|&at| self.tokens.is(at, "as")) else {
            return Ok(());
        };
        let written = self.tokens.source(TokenSpan::new(keyword + 1, close - 1));
        let name = written.to_ascii_lowercase();
        let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
        let argument = TokenSpan::new(open + 1, keyword - 1);
        if has(&["int"]) {
            self.tokens.wrap_argument(argument, "trunc");
        } else if has(&["date", "time"]) {
            return Err(Unchecked::CastToDate(written.to_owned()));
        } else if !has(&["char", "clob", "text", "blob"]) {
            self.tokens.wrap_argument(argument, AS_NUMBER);
        }
        Ok(())
    }

    fn check_printf(&mut self, open: usize) {
        let arguments = self.tokens.arguments(open);
        let Some((format, values)) = arguments.split_first() else {
            return;
        };
        if format.first != format.last || self.tokens.kind(format.first) != SqlTokenKind::String {
            return;
        }
        let conversions = conversions(&self.tokens.unquoted(format.first));
        for (&value, conversion) in values.iter().zip(conversions) {
            if NUMERIC_CONVERSIONS.contains(conversion) {
                self.tokens.wrap_argument(value, AS_NUMBER);
            }
        }
    }

    fn kind_of_argument(&self, at: usize) -> ExpressionKind {
        let wanted = &self.tokens.text(at)[1..];
        match self.query.arguments.iter().find(|(name, _)| name == wanted) {
            Some((_, Cell::Number(number))) if number.is_i64() || number.is_f64() => {
                ExpressionKind::Number
            }
            Some((_, Cell::Text(text))) => kind_of_text(text),
            _ => ExpressionKind::Other,
        }
    }

    fn kind_of_call(&self, name: usize) -> ExpressionKind {
        if self.tokens.is(name, NUMERIC_FUNCTIONS) {
            ExpressionKind::Number
        } else {
            ExpressionKind::Other
        }
    }

    /// A bracket is a number if it holds or selects one value that is.
    fn kind_of_bracket(&self, open: usize) -> ExpressionKind {
        let first = open + 1 + usize::from(self.tokens.is(open + 1, "select"));
        let (kind, last) = match self.tokens.closing(first + 1) {
            Some(close) => (self.kind_of_call(first), close),
            None if self.tokens.kind(first) == SqlTokenKind::Number => {
                (ExpressionKind::Number, first)
            }
            None => return ExpressionKind::Other,
        };
        if self.tokens.is(last + 1, ") from + - * /") {
            kind
        } else {
            ExpressionKind::Other
        }
    }
}

fn kind_of_text(text: &str) -> ExpressionKind {
    if text.parse().is_ok_and(f64::is_finite) {
        ExpressionKind::Digits
    } else {
        ExpressionKind::Text
    }
}

/// The conversion that takes each argument of a `printf` format.
fn conversions(format: &str) -> Vec<char> {
    let mut conversions = Vec::new();
    let mut signs = format.chars();
    while signs.any(|sign| sign == '%') {
        for sign in signs.by_ref() {
            match sign {
                // The width or the precision is an argument too.
                '*' => conversions.push('d'),
                '%' | 'n' => break,
                _ if sign.is_ascii_alphabetic() && sign != 'l' => {
                    conversions.push(sign);
                    break;
                }
                _ => {}
            }
        }
    }
    conversions
}
