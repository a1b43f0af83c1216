//! Traces a view's columns to those that they are made from.

use super::plan::PlannedTable;
use crate::source::lexer::{self, Mentions, TokenKind};

/// A view, and what it reads. Both are positions among the tables.
pub(super) struct ViewSources<'a> {
    pub view: usize,
    pub sql: &'a str,
    pub sources: Vec<usize>,
}

pub(super) fn views(tables: &[PlannedTable]) -> Vec<ViewSources<'_>> {
    let mut views = Vec::new();
    for (view, table) in tables.iter().enumerate() {
        let Some(sql) = &table.stored.view_sql else {
            continue;
        };
        let mentions = Mentions::new(sql);
        let sources = (0..tables.len())
            .filter(|&at| at != view && mentions.has(&tables[at].stored.bare_name))
            .collect();
        views.push(ViewSources { view, sql, sources });
    }
    views
}

/// The names that a view's column is made from, in lower case: its own, and those in each item that it ends.
pub(super) fn inputs_of(column: &str, view_sql: &str) -> Vec<String> {
    let tokens: Vec<_> = lexer::tokens(view_sql)
        .filter(|(kind, _)| *kind != TokenKind::Blank)
        .collect();
    let name_at = |at: usize| {
        tokens
            .get(at)
            .and_then(|&(kind, text)| lexer::name(kind, text))
            .map(|name| name.to_lowercase())
    };
    let mut inputs = vec![column.to_lowercase()];
    // Going backwards meets an outer alias before the inner one that it uses, or else on the second pass.
    for end in (0..tokens.len()).rev().chain(0..tokens.len()) {
        let ends_item = tokens
            .get(end + 1)
            .is_none_or(|(_, next)| *next == "," || next.eq_ignore_ascii_case("from"));
        if !ends_item || !name_at(end).is_some_and(|name| inputs.contains(&name)) {
            continue;
        }
        let mut depth = 0;
        for at in (0..end).rev() {
            match tokens[at].1 {
                ")" => depth += 1,
                "(" | "," if depth == 0 => break,
                "(" => depth -= 1,
                text if depth == 0 && text.eq_ignore_ascii_case("select") => break,
                _ => inputs.extend(name_at(at)),
            }
        }
    }
    inputs
}

/// The name, in lower case, of the column that this one shows unchanged. A view with more than one SELECT has none.
pub(super) fn copied_from(column: &str, view_sql: &str) -> Option<String> {
    let column = column.to_lowercase();
    let items = select_items(view_sql)?;
    let ends_with = |item: &[String], last: &str| item.last().is_some_and(|word| word == last);
    let Some(item) = items.iter().find(|item| ends_with(item, &column)) else {
        let has_star = items.iter().any(|item| ends_with(item, "*"));
        return has_star.then_some(column);
    };
    let mut words: Vec<&str> = item.iter().map(String::as_str).collect();
    while let [_, ".", ..] = words[..] {
        words.drain(..2);
    }
    match words[..] {
        [source] | [source, _] | [source, "as", _] => Some(source.to_owned()),
        _ => None,
    }
}

/// The tokens, in lower case, of each item of the only SELECT.
fn select_items(sql: &str) -> Option<Vec<Vec<String>>> {
    let mut words = Vec::new();
    for (kind, text) in lexer::tokens(sql).filter(|(kind, _)| *kind != TokenKind::Blank) {
        let word = lexer::name(kind, text).unwrap_or_else(|| text.to_owned());
        words.push(word.to_lowercase());
    }
    let parts: Vec<&[String]> = words.split(|word| word == "select").collect();
    let [_, select] = parts[..] else {
        return None;
    };
    let mut items = vec![Vec::new()];
    let mut depth = 0;
    for word in select {
        match word.as_str() {
            "(" => depth += 1,
            ")" => depth -= 1,
            "from" if depth == 0 => break,
            _ => {}
        }
        if word == "," && depth == 0 {
            items.push(Vec::new());
        } else if word != "distinct" {
            items.last_mut()?.push(word.clone());
        }
    }
    Some(items)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_views_column_is_traced_through_aliases() {
        let sql = "SELECT id, upper(x.h) AS blob, b FROM (SELECT u.id, coalesce(pwd, '') h, b FROM users u) x";
        let has_password = |column| inputs_of(column, sql).contains(&"pwd".to_owned());
        assert_eq!(["id", "blob", "b"].map(has_password), [false, true, false]);
    }

    #[test]
    fn only_an_unchanged_column_is_a_copy() {
        let sql = "SELECT o.amt AS a, amt b, amt / 100 AS c, sum(amt) d, -amt e, o.* FROM orders o";
        let sources =
            ["a", "b", "c", "d", "e", "tax"].map(|name| copied_from(name, sql).unwrap_or_default());
        assert_eq!(sources, ["amt", "amt", "", "", "", "tax"]);
        assert_eq!(
            copied_from("a", "SELECT a FROM t UNION SELECT b FROM u"),
            None
        );
    }
}
