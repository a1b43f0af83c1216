//! Reads the SQL in a call's arguments, in any dialect and at a bounded cost. It runs nothing.

use sqlparser::ast;
use sqlparser::dialect::{
    BigQueryDialect, Dialect, GenericDialect, MsSqlDialect, MySqlDialect, PostgreSqlDialect,
    SQLiteDialect, SnowflakeDialect,
};
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Token, Tokenizer};

/// A longer query is not parsed, which bounds the depth of its tree.
pub const MAX_TOKENS: usize = 4_000;

/// The parser backtracks, so its time can double with each level of parentheses.
const MAX_NESTING: usize = 12;

pub fn is_select(text: &str) -> bool {
    let tokens = tokens(text);
    let mut keywords = tokens
        .iter()
        .filter(|token| **token != Token::LParen)
        .map(keyword);
    match keywords.next() {
        Some(Keyword::SELECT | Keyword::VALUES) => true,
        Some(Keyword::WITH) => keywords.any(|keyword| keyword == Keyword::SELECT),
        _ => false,
    }
}

/// The tokens without white space, up to the first that cannot be read.
pub fn tokens(sql: &str) -> Vec<Token> {
    let mut located = Vec::new();
    let _ = Tokenizer::new(&GenericDialect {}, sql).tokenize_with_location_into_buf(&mut located);
    located
        .into_iter()
        .map(|token| token.token)
        .filter(|token| !matches!(token, Token::Whitespace(_)))
        .collect()
}

/// A server does not say which dialect it speaks, so each is tried.
pub fn parse(sql: &str, tokens: &[Token]) -> Option<Vec<ast::Statement>> {
    if tokens.len() > MAX_TOKENS || nesting(tokens) > MAX_NESTING {
        return None;
    }
    let dialects: [&dyn Dialect; 7] = [
        &GenericDialect {},
        &SQLiteDialect {},
        &PostgreSqlDialect {},
        &MySqlDialect {},
        &MsSqlDialect {},
        &SnowflakeDialect {},
        &BigQueryDialect {},
    ];
    dialects
        .into_iter()
        .find_map(|dialect| Parser::parse_sql(dialect, sql).ok())
}

fn nesting(tokens: &[Token]) -> usize {
    let mut depth: usize = 0;
    let mut deepest = 0;
    for token in tokens {
        match token {
            Token::LParen | Token::LBracket => depth += 1,
            Token::RParen | Token::RBracket => depth = depth.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}

fn keyword(token: &Token) -> Keyword {
    match token {
        Token::Word(word) => word.keyword,
        _ => Keyword::NoKeyword,
    }
}

pub fn name(token: &Token) -> Option<String> {
    match token {
        Token::Word(word) => Some(word.value.to_lowercase()),
        _ => None,
    }
}

pub fn has_select(tokens: &[Token]) -> bool {
    tokens.iter().any(|token| keyword(token) == Keyword::SELECT)
}
