//! Tells a query's filters from the literals that it selects, in any dialect. It runs nothing.

#[derive(Default)]
pub struct Statement<'a> {
    /// The literals of WHERE, LIMIT and the like, each with the column that it is compared to.
    pub filters: Vec<(&'a str, &'a str)>,
    /// The items of every select list.
    pub items: Vec<Item<'a>>,
    /// The LIMIT of the outermost query.
    pub limit: Option<usize>,
    /// Every name, in lower case.
    pub names: Vec<String>,
}

#[derive(Default)]
pub struct Item<'a> {
    /// The name of the result's column: the alias, or else the expression.
    pub name: &'a str,
    pub columns: Vec<&'a str>,
    pub literals: Vec<Literal<'a>>,
    /// It divides or counts, so its unit is not that of its columns.
    pub rescales: bool,
}

pub struct Literal<'a> {
    pub text: &'a str,
    pub place: Place,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    /// It may come back as it is.
    Alone,
    Added,
    /// A factor, or a setting such as the digits of `round`.
    Setting,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Word,
    Quoted,
    Text,
    Number,
    Sign,
}

#[derive(Clone, Copy)]
struct Token<'a> {
    kind: Kind,
    text: &'a str,
    start: usize,
    end: usize,
}

/// One level of parentheses.
#[derive(Clone, Copy, Default)]
struct Level {
    /// The item being read, and the offset where it starts.
    item: Option<(usize, usize)>,
    /// The commas of this level part items.
    lists: bool,
    /// Inside a condition of CASE or FILTER.
    condition: bool,
    /// Inside a function whose later arguments are settings.
    settings: bool,
}

const MAX_TOKENS: usize = 20_000;
const CLAUSES: &str =
    "from where group having order limit offset on union except intersect window fetch";
const KEYWORDS: &str = "as case when then else end and or not null is in like between distinct all cast over \
    partition by asc desc true false real integer int text numeric decimal float date interval filter";
const WITH_SETTINGS: &str = "round substr substring strftime printf format ntile lag lead date datetime trunc \
    left right nullif split_part to_char date_trunc decimal numeric";

pub fn is_select(text: &str) -> bool {
    let first = tokens(text).find(|token| token.text != "(");
    first.is_some_and(|token| {
        token.is("select values") || (token.is("with") && tokens(text).any(|t| t.is("select")))
    })
}

impl<'a> Statement<'a> {
    pub fn parse(sql: &'a str) -> Self {
        let tokens: Vec<_> = tokens(sql).take(MAX_TOKENS).collect();
        let (mut statement, mut outer, mut level) = (Self::default(), Vec::new(), Level::default());
        let blank = Token {
            kind: Kind::Sign,
            text: "",
            start: 0,
            end: 0,
        };
        let mut column = "";
        for (at, token) in tokens.iter().enumerate() {
            let [before, after] =
                [at.wrapping_sub(1), at + 1].map(|at| *tokens.get(at).unwrap_or(&blank));
            if token.is("select values") || (token.is(",") && level.lists) {
                level = Level {
                    item: Some((statement.items.len(), after.start)),
                    lists: true,
                    ..Level::default()
                };
                statement.items.push(Item::default());
                continue;
            }
            match token.kind {
                _ if token.is("(") => {
                    outer.push(level);
                    level = Level {
                        lists: false,
                        settings: before.is(WITH_SETTINGS),
                        ..level
                    };
                }
                _ if token.is(")") => level = outer.pop().unwrap_or_default(),
                _ if token.is(CLAUSES) && level.lists => level = Level::default(),
                _ if token.is("when where then else") => level.condition = token.is("when where"),
                _ if token.is(";") => continue,
                _ => {}
            }
            let is_name =
                token.kind == Kind::Quoted || (token.kind == Kind::Word && !token.is(KEYWORDS));
            if is_name {
                statement.names.push(token.text.to_lowercase());
                column = token.text;
            }
            let is_literal = matches!(token.kind, Kind::Number | Kind::Text);
            match level.item {
                Some((item, start)) if !(level.condition && is_literal) => {
                    let item = &mut statement.items[item];
                    item.name = &sql[start.min(token.end)..token.end];
                    item.read(*token, before, after, is_name, level);
                }
                // `ORDER BY 2` counts columns.
                _ if is_literal
                    && !["group", "order"]
                        .iter()
                        .any(|word| word.eq_ignore_ascii_case(column)) =>
                {
                    statement.filters.push((column, token.text))
                }
                _ => {}
            }
            if before.is("limit top") && outer.is_empty() {
                statement.limit = token.text.parse().ok();
            }
        }
        statement
    }
}

impl<'a> Item<'a> {
    fn read(&mut self, token: Token<'a>, before: Token, after: Token, is_name: bool, level: Level) {
        let follows_value =
            before.kind != Kind::Sign && !before.is(KEYWORDS) && !before.is("select")
                || before.is(")");
        if level.lists && (before.is("as end") || follows_value) && (is_name || before.is("as")) {
            self.name = token.text;
            self.literals
                .extend((token.kind != Kind::Word).then_some(Literal {
                    text: token.text,
                    place: Place::Alone,
                }));
        } else if is_name && !after.is("( .") || (token.is("*") && before.is("( . select ,")) {
            self.columns.push(token.text);
        } else if matches!(token.kind, Kind::Number | Kind::Text) {
            let place =
                if before.is("* / %") || after.is("* /") || (level.settings && before.is(",")) {
                    Place::Setting
                } else if before.is("+ -") || after.is("+ -") {
                    Place::Added
                } else {
                    Place::Alone
                };
            self.literals.push(Literal {
                text: token.text,
                place,
            });
        }
        self.rescales |= token.is("/ count")
            || (token.kind == Kind::Number && token.text.starts_with("0.0") && before.is("*"));
    }
}

impl Token<'_> {
    fn is(&self, words: &str) -> bool {
        matches!(self.kind, Kind::Word | Kind::Sign)
            && words
                .split(' ')
                .any(|word| word.eq_ignore_ascii_case(self.text))
    }
}

fn tokens(sql: &str) -> impl Iterator<Item = Token<'_>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        loop {
            let rest = sql[end..].trim_start();
            let (start, first) = (sql.len() - rest.len(), rest.chars().next()?);
            let until = |close: &str, from: usize| {
                rest[from..]
                    .find(close)
                    .map_or(rest.len(), |at| from + at + close.len())
            };
            let run = |within: fn(char) -> bool| rest.len() - rest.trim_start_matches(within).len();
            let (kind, length) = match first {
                '-' if rest.starts_with("--") => (None, until("\n", 2)),
                '/' if rest.starts_with("/*") => (None, until("*/", 2)),
                '\'' => (Some(Kind::Text), until("'", 1)),
                '"' | '`' => (Some(Kind::Quoted), until(&rest[..1], 1)),
                '0'..='9' => (
                    Some(Kind::Number),
                    run(|sign| sign.is_ascii_alphanumeric() || sign == '.'),
                ),
                _ if first.is_alphabetic() || first == '_' => {
                    (Some(Kind::Word), run(|s| s.is_alphanumeric() || s == '_'))
                }
                _ => (Some(Kind::Sign), first.len_utf8()),
            };
            end = start + length;
            let text = &rest[..length];
            if let Some(kind) = kind {
                let text = if matches!(kind, Kind::Text | Kind::Quoted) {
                    text.trim_matches(first)
                } else {
                    text
                };
                return Some(Token {
                    kind,
                    text,
                    start,
                    end,
                });
            }
        }
    })
}
