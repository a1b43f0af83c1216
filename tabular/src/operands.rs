//! Makes a query fail where it would take text for a number.
//!
//! SQLite's operators cannot be replaced as its functions can, and `'1,200 kg' * 2` is 2. So each operand of
//! arithmetic, and of a cast to a number, is put inside a function that checks it. It works on tokens and
//! only inserts text, so it needs no grammar and cannot change what a query means.

use sqlparser::dialect::SQLiteDialect;
use sqlparser::tokenizer::{Location, Token, Tokenizer};

use crate::functions::AS_NUMBER;

/// The words that can stand beside an operator without being its operand.
const SYNTAX: [&str; 31] = [
    "all", "and", "as", "between", "by", "case", "distinct", "else", "end", "escape", "exists",
    "from", "glob", "groups", "having", "in", "is", "isnull", "like", "limit", "match", "not",
    "notnull", "null", "offset", "on", "or", "select", "then", "when", "where",
];
/// A bracket after one of these is no value by itself.
const BEFORE_LIST: [&str; 4] = ["as", "exists", "from", "in"];
const NUMERIC_TYPES: [&str; 7] = [
    "bigint", "decimal", "double", "float", "int", "numeric", "real",
];

/// The query's tokens, without white space and comments.
struct Tokens<'a> {
    tokens: Vec<Placed>,
    /// For each opening bracket, where it closes.
    closing: Vec<Option<usize>>,
    is_mixed_column: &'a dyn Fn(&str) -> bool,
}

/// A token, with its bytes in the query.
struct Placed {
    token: Token,
    start: usize,
    end: usize,
}

/// The query with its operands checked, or None if it has none.
///
/// A mixed column holds both numbers and text, which SQLite sorts after every number. So it is also checked
/// where it is compared with a number, or sorted.
pub(crate) fn checked(sql: &str, is_mixed_column: &dyn Fn(&str) -> bool) -> Option<String> {
    let tokens = Tokens::read(sql, is_mixed_column)?;
    let opening = format!(" {AS_NUMBER}(");
    let mut insertions = Vec::new();
    for first in 0..tokens.tokens.len() {
        for (first, last) in [tokens.cast_argument(first), tokens.operand_to_check(first)]
            .into_iter()
            .flatten()
        {
            insertions.push((tokens.tokens[first].start, opening.as_str()));
            insertions.push((tokens.tokens[last].end, ")"));
        }
    }
    if insertions.is_empty() {
        return None;
    }
    insertions.sort_by_key(|(at, _)| *at);
    let mut rewritten = String::new();
    let mut copied = 0;
    for (at, text) in insertions {
        rewritten += &sql[copied..at];
        rewritten += text;
        copied = at;
    }
    Some(rewritten + &sql[copied..])
}

impl<'a> Tokens<'a> {
    fn read(sql: &str, is_mixed_column: &'a dyn Fn(&str) -> bool) -> Option<Self> {
        let mut offsets = Offsets {
            sql,
            location: Location::new(1, 1),
            offset: 0,
        };
        let mut tokens = Vec::new();
        let mut closing = Vec::new();
        let mut open = Vec::new();
        for spanned in Tokenizer::new(&SQLiteDialect {}, sql)
            .tokenize_with_location()
            .ok()?
        {
            match spanned.token {
                Token::Whitespace(_) => continue,
                Token::LParen => open.push(tokens.len()),
                Token::RParen => closing[open.pop()?] = Some(tokens.len()),
                _ => {}
            }
            closing.push(None);
            tokens.push(Placed {
                start: offsets.advance_to(spanned.span.start),
                end: offsets.advance_to(spanned.span.end),
                token: spanned.token,
            });
        }
        Some(Self {
            tokens,
            closing,
            is_mixed_column,
        })
    }

    /// The first and last token of `x`, if `CAST(x AS a numeric type)` starts here.
    fn cast_argument(&self, at: usize) -> Option<(usize, usize)> {
        if !self.is_word(at, &["cast"]) {
            return None;
        }
        let close = (*self.closing.get(at + 1)?)?;
        let keyword = (at + 3..close).rfind(|&at| self.is_word(at, &["as"]))?;
        let Token::Word(name) = self.token(keyword + 1) else {
            return None;
        };
        let name = name.value.to_ascii_lowercase();
        let is_numeric = NUMERIC_TYPES.iter().any(|start| name.starts_with(start));
        is_numeric.then_some((at + 2, keyword - 1))
    }

    /// The first and last token of the name, call or bracket that starts here, if it is used as a number.
    fn operand_to_check(&self, first: usize) -> Option<(usize, usize)> {
        let last = self.end_of_operand(first)?;
        let before = first.wrapping_sub(1);
        let after = last + 1;
        if self.binds_tighter(before) || self.binds_tighter(after) {
            return None;
        }
        // A plus with nothing before it changes nothing, and is written to keep an index from being used.
        let is_after_bare_plus =
            *self.token(before) == Token::Plus && !self.ends_value(before.wrapping_sub(1));
        let is_in_arithmetic =
            self.is_arithmetic(after) || (self.is_arithmetic(before) && !is_after_bare_plus);
        let must_check = is_in_arithmetic
            || (self.is_ranked(before, after) && self.reads_mixed_column(first, last));
        must_check.then_some((first, last))
    }

    fn end_of_operand(&self, first: usize) -> Option<usize> {
        let before = first.wrapping_sub(1);
        if *self.token(first) == Token::LParen {
            let is_value = !self.is_name(before) && !self.is_word(before, &BEFORE_LIST);
            return self.closing[first].filter(|_| is_value);
        }
        if !self.is_name(first) || self.is_word(first, &["over", "filter", "rows", "range"]) {
            return None;
        }
        let mut last = first;
        while *self.token(last + 1) == Token::Period {
            last += 2;
        }
        match self.token(last + 1) {
            Token::LParen => self.closing[last + 1],
            _ => self.is_name(last).then_some(last),
        }
    }

    /// Whether what stands between these is compared with a number, sorted, or given to `max` or `min`.
    fn is_ranked(&self, before: usize, after: usize) -> bool {
        let further_before = before.wrapping_sub(1);
        let is_compared = (self.is_inequality(after) && self.starts_number(after + 1))
            || (self.is_inequality(before)
                && matches!(self.token(further_before), Token::Number(..)));
        let is_sorted =
            self.is_word(after, &["asc", "desc"]) || self.is_word(further_before, &["order"]);
        let is_extreme =
            self.is_word(further_before, &["max", "min"]) && *self.token(after) == Token::RParen;
        is_compared || is_sorted || is_extreme
    }

    /// Whether the operand is a mixed column, or a call that hands one on.
    fn reads_mixed_column(&self, first: usize, last: usize) -> bool {
        let is_mixed =
            |at| matches!(self.token(at), Token::Word(word) if (self.is_mixed_column)(&word.value));
        is_mixed(last)
            || (self.is_word(first, &["coalesce", "ifnull", "nullif"])
                && (first..last).any(is_mixed))
    }

    /// Whether the token makes its neighbour part of something longer.
    fn binds_tighter(&self, at: usize) -> bool {
        use Token::{Arrow, AtSign, Colon, LongArrow, Period, StringConcat};
        matches!(
            self.token(at),
            Arrow | AtSign | Colon | LongArrow | Period | StringConcat
        ) || self.is_word(at, &["collate", "filter", "over"])
    }

    fn is_arithmetic(&self, at: usize) -> bool {
        matches!(
            self.token(at),
            Token::Plus | Token::Minus | Token::Mul | Token::Div | Token::Mod
        )
    }

    fn is_inequality(&self, at: usize) -> bool {
        matches!(
            self.token(at),
            Token::Lt | Token::LtEq | Token::Gt | Token::GtEq
        ) || self.is_word(at, &["between"])
    }

    fn starts_number(&self, at: usize) -> bool {
        matches!(self.token(at), Token::Number(..) | Token::Minus)
    }

    fn ends_value(&self, at: usize) -> bool {
        self.is_name(at)
            || self.is_word(at, &["end"])
            || matches!(self.token(at), Token::Number(..) | Token::RParen)
    }

    fn is_name(&self, at: usize) -> bool {
        matches!(self.token(at), Token::Word(_)) && !self.is_word(at, &SYNTAX)
    }

    fn is_word(&self, at: usize, words: &[&str]) -> bool {
        let Token::Word(word) = self.token(at) else {
            return false;
        };
        let is_plain = word.quote_style.is_none();
        is_plain
            && words
                .iter()
                .any(|listed| word.value.eq_ignore_ascii_case(listed))
    }

    /// Beyond either end there is nothing.
    fn token(&self, at: usize) -> &Token {
        self.tokens
            .get(at)
            .map_or(&Token::EOF, |placed| &placed.token)
    }
}

/// Turns the tokenizer's lines and columns into offsets, in one pass over the query.
struct Offsets<'a> {
    sql: &'a str,
    location: Location,
    offset: usize,
}

impl Offsets<'_> {
    fn advance_to(&mut self, wanted: Location) -> usize {
        for sign in self.sql[self.offset..].chars() {
            if self.location >= wanted {
                break;
            }
            self.offset += sign.len_utf8();
            self.location = match sign {
                '\n' => Location::new(self.location.line + 1, 1),
                _ => Location::new(self.location.line, self.location.column + 1),
            };
        }
        self.offset
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The query, with « in place of the function's name.
    fn marked(sql: &str) -> String {
        let rewritten = checked(sql, &|name| name == "mixed").unwrap_or_else(|| sql.into());
        rewritten.replace(&format!(" {AS_NUMBER}("), "«(")
    }

    #[test]
    fn operands_of_arithmetic_and_casts_are_checked() {
        for (sql, expected) in [
            ("SELECT sum(t.a*2) FROM t", "SELECT sum(«(t.a)*2) FROM t"),
            ("SELECT 'é',\n -\"a b\"", "SELECT 'é',\n -«(\"a b\")"),
            (
                "SELECT coalesce(a, 0) / (b)",
                "SELECT «(coalesce(a, 0)) / «((b))",
            ),
            (
                "SELECT CAST(a || b AS REAL)",
                "SELECT CAST(«(a || b) AS REAL)",
            ),
            (
                "SELECT max(mixed) WHERE mixed > 1",
                "SELECT max(«(mixed)) WHERE «(mixed) > 1",
            ),
        ] {
            assert_eq!(marked(sql), expected);
        }
    }

    #[test]
    fn what_is_no_operand_is_left_alone() {
        for sql in [
            "SELECT *, t.*, count(*) FROM t WHERE +a = 'x' AND mixed = 3 AND a > 1",
            "SELECT 2 * j ->> 'n', a || 1 + 1, :year - 1, CAST(a AS TEXT)",
            "SELECT 2 * sum(a) OVER w * 2, 2 * count(a) FILTER (WHERE b) * 2",
            "SELECT a IN (1, 2) + 1, CASE WHEN a THEN -1 ELSE -2 END * 3",
        ] {
            assert_eq!(marked(sql), sql);
        }
    }
}
