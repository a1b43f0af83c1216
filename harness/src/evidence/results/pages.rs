//! Knows when one result goes on where another left off, so that pages which were all read count as whole.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value};

use super::parse::ParsedResult;
use super::partial::{PAGE_ARGUMENTS, PAGE_NUMBER_ARGUMENTS, as_count, is_set};
use crate::evidence::arguments::sql;
use crate::evidence::fields::{canonical_name, is_among, is_limit};

/// A page's last row and its envelope are searched for the next cursor, up to this size.
const MAX_ENDING_BYTES: usize = 8 << 10;

static SQL_PAGING: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?i-u)(?:\s+limit\s+(?:(?<skipped>\d+)\s*,\s*)?\d+)?(?:\s+offset\s+(?<offset>\d+))?\s*;?\s*$";
    Regex::new(pattern).expect("the pattern is valid")
});
static SQL_KEYSET: LazyLock<Regex> = LazyLock::new(|| {
    let pattern =
        r#"(?i)\s(?:where|and)\s+[[:word:]."]+\s*[<>]\s*(?:'(?<text>[^']*)'|(?<number>[0-9.]+))"#;
    Regex::new(pattern).expect("the pattern is valid")
});

/// Where one result stands among the pages of its call.
pub struct PagePlace {
    /// The call's arguments, without those that choose a page.
    filters: Map<String, Value>,
    position: Position,
    columns: Vec<String>,
    rows: usize,
    /// Its last row and what stands around its rows, where the next cursor is.
    ending: Vec<String>,
}

#[derive(PartialEq)]
enum Position {
    First,
    Offset(usize),
    Number(usize),
    Cursor(String),
}

impl PagePlace {
    pub fn of(parsed: &ParsedResult, arguments: &Value) -> Self {
        let mut filters = Map::new();
        let mut position = Position::First;
        for (key, value) in arguments.as_object().into_iter().flatten() {
            let name = canonical_name(key);
            if let Some(text) = value.as_str().filter(|text| sql::is_select(text)) {
                let (unpaged, offset) = without_paging(text);
                filters.insert(key.clone(), unpaged.into());
                position = offset.map_or(position, Position::Offset);
            } else if is_among(PAGE_NUMBER_ARGUMENTS, &name) {
                position = as_count(value)
                    .filter(|page| *page > 1)
                    .map_or(position, Position::Number);
            } else if !is_among(PAGE_ARGUMENTS, &name) {
                if !is_limit(key) && !value.is_null() {
                    filters.insert(key.clone(), value.clone());
                }
            } else if is_set(value) {
                position = match as_count(value) {
                    Some(offset) if is_among("offset skip startat", &name) => {
                        Position::Offset(offset)
                    }
                    _ => Position::Cursor(text_of(value)),
                };
            }
        }
        let table = parsed
            .tables
            .first()
            .filter(|main| !main.is_copy)
            .map(|main| &main.table);
        let mut ending = Vec::new();
        if let Some(last) = table.and_then(|table| table.rows.iter().next_back()) {
            ending.extend(last.cells().map(|cell| cell.to_string()));
        }
        for value in &parsed.other_json {
            add_leaves(value, &mut ending);
        }
        let tail = &parsed.prose[parsed
            .prose
            .floor_char_boundary(parsed.prose.len().saturating_sub(MAX_ENDING_BYTES))..];
        ending.extend(
            tail.split(|sign: char| sign.is_whitespace() || "\"'`()".contains(sign))
                .map(str::to_owned),
        );
        ending.retain(|text| (1..MAX_ENDING_BYTES).contains(&text.len()));
        Self {
            filters,
            position,
            columns: table.map(|table| table.columns.clone()).unwrap_or_default(),
            rows: table.map_or(0, |table| table.rows.len()),
            ending,
        }
    }

    pub fn is_first(&self) -> bool {
        self.position == Position::First
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Whether this is the page after `previous`, which is page `number` and ends after `rows_so_far` rows.
    pub fn follows(&self, previous: &Self, number: usize, rows_so_far: usize) -> bool {
        let has_same_filters = self.filters == previous.filters;
        match &self.position {
            Position::Offset(offset) => has_same_filters && *offset == rows_so_far,
            Position::Number(own) => has_same_filters && *own == number + 1,
            // A cursor often carries the filters itself.
            Position::Cursor(cursor) => {
                (has_same_filters || self.filters.is_empty()) && previous.ends_with(cursor)
            }
            Position::First => self.follows_by_key(previous),
        }
    }

    /// Whether it is the same SQL, for the rows beyond a key in the other's last row.
    fn follows_by_key(&self, previous: &Self) -> bool {
        let sql_of = |place: &Self| {
            Some(
                place
                    .filters
                    .values()
                    .filter_map(Value::as_str)
                    .find(|text| sql::is_select(text))?
                    .to_owned(),
            )
        };
        let (Some(own), Some(other)) = (sql_of(self), sql_of(previous)) else {
            return false;
        };
        let Some(bound) = SQL_KEYSET.captures_iter(&own).last() else {
            return false;
        };
        let key = bound
            .name("text")
            .or(bound.name("number"))
            .map_or("", |key| key.as_str());
        let without_last_bound = |sql: &str| match SQL_KEYSET.find_iter(sql).last() {
            Some(found) => format!("{}{}", &sql[..found.start()], &sql[found.end()..]),
            None => sql.to_owned(),
        };
        let unbounded = without_last_bound(&own);
        let is_same_query = unbounded == other || unbounded == without_last_bound(&other);
        let has_same_columns = self.rows == 0 || self.columns == previous.columns;
        is_same_query && has_same_columns && previous.ending.iter().any(|text| text == key)
    }

    /// The cursor may also be part of the address of the next page.
    fn ends_with(&self, cursor: &str) -> bool {
        let in_address = format!("={cursor}");
        self.ending
            .iter()
            .any(|text| text.trim_end_matches(['.', ',']) == cursor || text.contains(&in_address))
    }
}

/// The SQL without its last LIMIT and OFFSET, and that offset if it is above zero.
fn without_paging(sql: &str) -> (String, Option<usize>) {
    let sql = sql.split_whitespace().collect::<Vec<_>>().join(" ");
    let Some(found) = SQL_PAGING.captures(&sql) else {
        return (sql, None);
    };
    let offset = found
        .name("offset")
        .or(found.name("skipped"))
        .and_then(|digits| digits.as_str().parse().ok());
    (
        sql[..found.get_match().start()].to_owned(),
        offset.filter(|offset| *offset > 0),
    )
}

fn add_leaves(value: &Value, leaves: &mut Vec<String>) {
    match value {
        Value::Object(object) => object.values().for_each(|inner| add_leaves(inner, leaves)),
        Value::String(_) | Value::Number(_) => leaves.push(text_of(value)),
        _ => {}
    }
}

fn text_of(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}
