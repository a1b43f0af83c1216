//! Knows when one result goes on where another left off, so that pages which were all read count as whole.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value};
use tabular::Table;

use super::parse::ParsedResult;
use super::partial::{PAGE_ARGUMENTS, PAGE_NUMBER_ARGUMENTS, as_count, is_set};
use crate::evidence::fields::{canonical_name, is_among, is_limit};
use crate::sql::is_select;

/// A page's last row and its envelope are searched for the next cursor, up to this size.
const MAX_ENDING_BYTES: usize = 8 << 10;

static SQL_PAGING: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?i-u)(?:\s+limit\s+(?:(?<skipped>\d+)\s*,\s*)?\d+)?(?:\s+offset\s+(?<offset>\d+))?\s*;?\s*$";
    Regex::new(pattern).expect("the pattern is valid")
});
static SQL_KEYSET: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?i)\s(?:where|and)\s+(?<column>[[:word:]."]+)\s*(?<sign>[<>])\s*(?:'(?<text>[^']*)'|(?<number>[0-9.]+))"#;
    Regex::new(pattern).expect("the pattern is valid")
});
static SQL_ORDER: LazyLock<Regex> = LazyLock::new(|| {
    let pattern =
        r#"(?i) order by (?<column>[[:word:]."]+)(?: asc| (?<descending>desc))?(?: ?,[^()]*)?$"#;
    Regex::new(pattern).expect("the pattern is valid")
});

/// Where one result stands among the pages of its call.
pub struct PagePlace {
    /// The call's arguments, without those that choose a page.
    filters: Map<String, Value>,
    position: Position,
    /// The most rows that the call asks for.
    page_size: Option<usize>,
    columns: Vec<String>,
    rows: usize,
    /// The last cell of each column that could be a key, by the column's name in lower case.
    last_keys: HashMap<String, String>,
    /// Those cells and what stands around its rows, where the next cursor is.
    ending: Vec<String>,
}

#[derive(PartialEq)]
enum Position {
    First,
    Offset(usize),
    Number(usize),
    Cursor(String),
}

/// A query that is sorted by a column, and may ask for the rows beyond some value of it.
struct KeysetQuery {
    /// The column's name in lower case, without its table.
    column: String,
    bound: Option<String>,
    /// The SQL without that bound.
    unbounded: String,
}

impl PagePlace {
    pub fn of(parsed: &ParsedResult, arguments: &Value) -> Self {
        let mut filters = Map::new();
        let mut position = Position::First;
        let mut page_size = None;
        for (key, value) in arguments.as_object().into_iter().flatten() {
            let name = canonical_name(key);
            if let Some(text) = value.as_str().filter(|text| is_select(text)) {
                let (unpaged, offset) = without_paging(text);
                filters.insert(key.clone(), unpaged.into());
                position = offset.map_or(position, Position::Offset);
            } else if is_among(PAGE_NUMBER_ARGUMENTS, &name) {
                position = as_count(value)
                    .filter(|page| *page > 1)
                    .map_or(position, Position::Number);
            } else if !is_among(PAGE_ARGUMENTS, &name) {
                if is_limit(key) {
                    page_size = as_count(value).or(page_size);
                } else if !value.is_null() {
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
        let last_keys = table.map(last_keys).unwrap_or_default();
        let mut ending: Vec<_> = last_keys.values().cloned().collect();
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
            page_size,
            last_keys,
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
            Position::Number(own) => {
                // With another size, the same page number starts at another row.
                let skipped = self.page_size.and_then(|size| size.checked_mul(number));
                let is_aligned =
                    self.page_size == previous.page_size || skipped == Some(rows_so_far);
                has_same_filters && *own == number + 1 && is_aligned
            }
            // A cursor often carries the filters itself.
            Position::Cursor(cursor) => {
                (has_same_filters || self.filters.is_empty()) && previous.ends_with(cursor)
            }
            Position::First => self.follows_by_key(previous),
        }
    }

    /// Whether it is the same SQL, for the rows beyond the other's last key.
    fn follows_by_key(&self, previous: &Self) -> bool {
        let mut changed = self
            .filters
            .iter()
            .filter(|(name, value)| previous.filters.get(*name) != Some(value));
        let (Some((name, Value::String(sql))), None) = (changed.next(), changed.next()) else {
            return false;
        };
        let Some(Value::String(other_sql)) = previous.filters.get(name) else {
            return false;
        };
        let (Some(own), Some(other)) = (KeysetQuery::read(sql), KeysetQuery::read(other_sql))
        else {
            return false;
        };
        let is_same_query = self.filters.len() == previous.filters.len()
            && (own.unbounded == *other_sql || own.unbounded == other.unbounded);
        let starts_at_last_key =
            own.bound.is_some() && own.bound.as_ref() == previous.last_keys.get(&own.column);
        let has_same_key =
            self.columns == previous.columns && self.last_keys.contains_key(&own.column);
        is_same_query && starts_at_last_key && (self.rows == 0 || has_same_key)
    }

    /// The cursor may also be part of the address of the next page.
    fn ends_with(&self, cursor: &str) -> bool {
        let in_address = format!("={cursor}");
        self.ending
            .iter()
            .any(|text| text.trim_end_matches(['.', ',']) == cursor || text.contains(&in_address))
    }
}

impl KeysetQuery {
    /// `sql` is as [`without_paging`] gives it.
    fn read(sql: &str) -> Option<Self> {
        let order = SQL_ORDER.captures(sql)?;
        let onwards = if order.name("descending").is_some() {
            "<"
        } else {
            ">"
        };
        let mut query = Self {
            column: column_name(&order["column"]),
            bound: None,
            unbounded: sql.to_owned(),
        };
        let bound = SQL_KEYSET
            .captures_iter(sql)
            .filter(|bound| {
                column_name(&bound["column"]) == query.column && &bound["sign"] == onwards
            })
            .last();
        if let Some(bound) = bound {
            let value = bound.name("text").or(bound.name("number"))?;
            query.bound = Some(value.as_str().to_owned());
            query.unbounded.replace_range(bound.get_match().range(), "");
        }
        Some(query)
    }
}

fn column_name(written: &str) -> String {
    let name = written.rsplit('.').next().unwrap_or(written);
    name.trim_matches('"').to_lowercase()
}

/// A column in which a value repeats is no key: the rows beyond its last value leave out any others that have it.
/// Pages are sorted by their key, so repeats would be neighbours.
fn last_keys(table: &Table) -> HashMap<String, String> {
    let mut keys = HashMap::new();
    let Some(last) = table.rows.iter().next_back() else {
        return keys;
    };
    for (index, (name, cell)) in table.columns.iter().zip(last.cells()).enumerate() {
        let mut neighbours = table.column(index).zip(table.column(index).skip(1));
        if neighbours.all(|(one, next)| one != next) {
            keys.insert(name.to_lowercase(), cell.to_string());
        }
    }
    keys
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
