//! A query as SQLite's tokens, around which text can be inserted.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

/// The keywords of a SELECT that SQLite never takes as a name.
const RESERVED: &str = "all and as between case collate distinct else escape except from group having in intersect \
    is isnull join limit not notnull on or order select then union using values when where";

/// SQLite's own rules. A tokenizer for other dialects would split `1_000`, and so change a query's meaning.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let patterns = [
        r"--[^\n]*|/\*(?s:.*?)(?:\*/|\z)",
        r"[xX]?'(?:[^']|'')*'",
        r#""(?:[^"]|"")*"|`(?:[^`]|``)*`|\[[^\]]*\]"#,
        r"0[xX][0-9a-fA-F_]+|\.?[0-9][0-9_.]*(?:[eE][+-]?[0-9_]+)?",
        r"[?:@$A-Za-z_[^\x00-\x7f]][$0-9A-Za-z_[^\x00-\x7f]]*",
        r"->>|->|\|\||<<|>>|<=|>=|<>|!=|==|[!-~]",
    ];
    Regex::new(&patterns.join("|")).expect("the pattern is valid")
});

/// What a token is.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum SqlTokenKind {
    Name,
    Reserved,
    Number,
    String,
    Parameter,
    Sign,
}

/// A run of tokens, with both ends included.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct TokenSpan {
    pub first: usize,
    pub last: usize,
}

/// The query as tokens, without white space and comments, and the edits that were made to them.
pub(super) struct EditableSql<'a> {
    sql: &'a str,
    tokens: Vec<Token<'a>>,
}

struct Token<'a> {
    text: &'a str,
    start: usize,
    kind: SqlTokenKind,
    /// Where it closes, if it is an opening bracket or a `CASE`.
    closing: Option<usize>,
    edit: Edit,
}

#[derive(Default)]
struct Edit {
    before: String,
    instead: Option<String>,
    after: String,
}

impl TokenSpan {
    pub fn new(first: usize, last: usize) -> Self {
        Self { first, last }
    }
}

impl<'a> EditableSql<'a> {
    pub fn read(sql: &'a str) -> Self {
        let mut read = Self {
            sql,
            tokens: Vec::new(),
        };
        let mut open = Vec::new();
        for found in TOKEN.find_iter(sql) {
            let text = found.as_str();
            if text.starts_with("--") || text.starts_with("/*") {
                continue;
            }
            let at = read.len();
            read.tokens.push(Token {
                text,
                start: found.start(),
                kind: kind_of(text),
                closing: None,
                edit: Edit::default(),
            });
            // A column may be called `end`.
            let ends_case = read.is(at, "end")
                && read.ends_value(at.wrapping_sub(1))
                && open.last().is_some_and(|&start| read.is(start, "case"));
            if read.is(at, "( case") {
                open.push(at);
            } else if (text == ")" || ends_case)
                && let Some(start) = open.pop()
            {
                read.tokens[start].closing = Some(at);
            }
        }
        read
    }

    pub fn len(&self) -> usize {
        self.tokens.len()
    }

    /// Beyond either end the text is empty.
    pub fn text(&self, at: usize) -> &'a str {
        self.tokens.get(at).map_or("", |token| token.text)
    }

    pub fn kind(&self, at: usize) -> SqlTokenKind {
        self.tokens
            .get(at)
            .map_or(SqlTokenKind::Sign, |token| token.kind)
    }

    pub fn closing(&self, at: usize) -> Option<usize> {
        self.tokens.get(at)?.closing
    }

    /// Whether the token is one of these keywords or signs, which have spaces between them.
    pub fn is(&self, at: usize, list: &str) -> bool {
        is_listed(self.text(at), list)
    }

    /// The name without its quotes, in lower case.
    pub fn name(&self, at: usize) -> Option<String> {
        (self.kind(at) == SqlTokenKind::Name).then(|| self.unquoted(at).to_ascii_lowercase())
    }

    pub fn unquoted(&self, at: usize) -> Cow<'a, str> {
        let text = self.text(at);
        match text.as_bytes() {
            [b'[', .., _] => text[1..text.len() - 1].into(),
            [b'"' | b'`' | b'\'', .., _] => {
                let quote = &text[..1];
                let inner = &text[1..text.len() - 1];
                inner.replace(&quote.repeat(2), quote).into()
            }
            _ => text.into(),
        }
    }

    /// The span as it was written.
    pub fn source(&self, span: TokenSpan) -> &'a str {
        let last = &self.tokens[span.last];
        &self.sql[self.tokens[span.first].start..last.start + last.text.len()]
    }

    /// What stands between the commas of the bracket that opens here.
    pub fn arguments(&self, open: usize) -> Vec<TokenSpan> {
        let close = self.closing(open).unwrap_or(open);
        let mut arguments = Vec::new();
        let mut first = open + 1;
        let mut at = first;
        while at <= close {
            if at > first && (at == close || self.is(at, ",")) {
                arguments.push(TokenSpan::new(first, at - 1));
                first = at + 1;
            }
            at = self.closing(at).unwrap_or(at) + 1;
        }
        arguments
    }

    /// Puts text around the span, outside whatever was put there before.
    pub fn surround(&mut self, span: TokenSpan, before: &str, after: &str) {
        self.tokens[span.first].edit.before.insert_str(0, before);
        self.tokens[span.last].edit.after += after;
    }

    pub fn wrap(&mut self, span: TokenSpan, function: &str) {
        self.surround(span, &format!(" {function}("), ") ");
    }

    /// Wraps a call's argument, outside whatever is put around its parts later.
    pub fn wrap_argument(&mut self, span: TokenSpan, function: &str) {
        self.tokens[span.first - 1].edit.after = format!("{function}(");
        self.tokens[span.last + 1].edit.before = ") ".into();
    }

    pub fn replace(&mut self, at: usize, text: String) {
        self.tokens[at].edit.instead = Some(text);
    }

    pub fn undo_edits(&mut self, span: TokenSpan) {
        for token in &mut self.tokens[span.first..=span.last] {
            token.edit = Edit::default();
        }
    }

    pub fn edited(&self) -> String {
        let mut edited = String::new();
        let mut copied = 0;
        for token in &self.tokens {
            edited += &self.sql[copied..token.start];
            edited += &token.edit.before;
            edited += token.edit.instead.as_deref().unwrap_or(token.text);
            edited += &token.edit.after;
            copied = token.start + token.text.len();
        }
        edited + &self.sql[copied..]
    }

    fn ends_value(&self, at: usize) -> bool {
        !matches!(self.kind(at), SqlTokenKind::Reserved | SqlTokenKind::Sign)
            || self.is(at, ") isnull notnull")
    }
}

fn kind_of(text: &str) -> SqlTokenKind {
    match text.as_bytes() {
        [b'\'', ..] | [b'x' | b'X', b'\'', ..] => SqlTokenKind::String,
        [b'0'..=b'9', ..] | [b'.', _, ..] => SqlTokenKind::Number,
        [b'?' | b':' | b'@' | b'$', ..] => SqlTokenKind::Parameter,
        _ if is_listed(text, RESERVED) => SqlTokenKind::Reserved,
        [b'"' | b'`' | b'[' | b'_', _, ..] | [b'_'] => SqlTokenKind::Name,
        [first, ..] if first.is_ascii_punctuation() => SqlTokenKind::Sign,
        _ => SqlTokenKind::Name,
    }
}

fn is_listed(text: &str, list: &str) -> bool {
    list.split(' ')
        .any(|listed| listed.eq_ignore_ascii_case(text))
}
