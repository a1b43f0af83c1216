//! Whether a result is only part of what matched.
//!
//! The lists of names below are in the form that `canonical_name` gives.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value};

use super::amounts::column_sum;
use super::parse::{FoundTable, ParsedResult};
use crate::evidence::arguments::sql::QueryOutline;
use crate::evidence::fields::{canonical_name, is_among, is_limit};
use crate::evidence::fixed;
use crate::sql::is_select;

const HAS_MORE_FLAGS: &str = "truncated istruncated wastruncated partial ispartial hasmore more hasnext hasnextpage \
    moreresults moreavailable hasmoreresults incomplete incompleteresults limitreached";
const IS_DONE_FLAGS: &str = "complete iscomplete done islast islastpage lastpage";
const NEXT_PAGE_FIELDS: &str = "next nextcursor cursor nextpage nextpagetoken nexttoken nextoffset nexturl nextlink \
    nextpageurl odatanextlink continuationtoken continuation lastevaluatedkey nextrecordsurl";
const PAGE_COUNT_FIELDS: &str = "totalpages pages pagecount lastpage";
const CURRENT_PAGE_FIELDS: &str = "page currentpage";
const ROW_TOTAL_FIELDS: &str = "total totalcount totalrows totalresults totalitems totalrecords totalsize totalhits \
    totalelements totalmatches totalentries count rowcount numfound odatacount";
/// These may count only the rows of this page, so they never show that a result is whole.
const PAGE_SIZE_FIELDS: &str = "count rowcount";
/// Beside one of these, a `total` is an amount of money.
const BILL_FIELDS: &str = "id currency subtotal tax orderid invoiceid invoice order";
pub(super) const PAGE_NUMBER_ARGUMENTS: &str = "page pagenumber";
pub(super) const PAGE_ARGUMENTS: &str = "cursor after pagetoken nexttoken nextcursor startcursor startingafter offset \
    skip startat";
/// An object whose key has one of these in it may describe the rows.
const METADATA_WORDS: [&str; 7] = ["meta", "pag", "link", "info", "cursor", "summary", "result"];
/// How many lines at the end of the prose may be a note about the rows.
const NOTE_LINES: usize = 3;
const MAX_NOTE_BYTES: usize = 200;
const MAX_METADATA_DEPTH: usize = 3;
/// An object with more fields than this is a record, and a short list in it is only one of its details.
const MAX_ENVELOPE_FIELDS: usize = 5;

static TRUNCATION_NOTE: LazyLock<Regex> = LazyLock::new(|| {
    let rows = "(?:rows|results|records|items|matches|entries)";
    let pattern = format!(
        r"(?i-u)\btruncated|more {rows}|(?:showing|displaying|only) (?:only )?(?:the )?first\b|{rows} (?:\w+ )?(?:omitted|not shown|left out)|{rows} (?:\w+ )?limited to|limited to (?:the first )?[\d,]+ {rows}|(?:showing|returned) (?:\d+ ?- ?)?(?<shown>[\d,]+) (?:{rows} )?(?:out )?of (?<all>[\d,]+)"
    );
    Regex::new(&pattern).expect("a valid pattern")
});
/// The ways to say that nothing was left out.
static DENIAL: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?i-u)\b(?:no|not|nothing|none|never|0)(?: \w+){0,3} (?:truncated|omitted|left out)|\b(?:no|0) more \w+|(?:truncated|more \w+)[ :=?]+(?:no|false|0)\b";
    Regex::new(pattern).expect("a valid pattern")
});

/// Reads what a result's fields say about its rows.
struct PagingReader<'a> {
    main_table: Option<&'a FoundTable>,
    row_count: Option<usize>,
    /// The first field that says that there are more rows.
    key_with_more: Option<&'a str>,
    /// Some field says that there are no more.
    says_whole: bool,
}

/// Why there may be more rows than these, in words for the model.
pub fn more_rows_reason(parsed: &ParsedResult, arguments: &Value) -> Option<String> {
    let row_count = parsed.main_row_count();
    let mut reader = PagingReader {
        main_table: parsed.tables.first(),
        row_count,
        key_with_more: None,
        says_whole: false,
    };
    for object in parsed.other_json.iter().filter_map(Value::as_object) {
        reader.read(object, 0);
    }
    if let Some(key) = reader.key_with_more {
        return Some(format!("see its `{key}`"));
    }
    if has_truncation_note(parsed) {
        return Some("it says so".to_owned());
    }
    if !reader.says_whole && row_count.is_some_and(|rows| is_limited_to(arguments, rows)) {
        return Some("it has as many rows as the call's limit".to_owned());
    }
    None
}

/// Whether the call asks for a page after the first.
pub fn is_later_page(arguments: &Value) -> bool {
    let Some(arguments) = arguments.as_object() else {
        return false;
    };
    arguments
        .iter()
        .any(|(name, value)| match canonical_name(name).as_str() {
            name if is_among(PAGE_NUMBER_ARGUMENTS, name) => {
                as_count(value).is_some_and(|page| page > 1)
            }
            // With a date, `after` is a filter and no cursor.
            "after" if is_date(value) => false,
            name => is_among(PAGE_ARGUMENTS, name) && is_set(value),
        })
}

impl<'a> PagingReader<'a> {
    fn read(&mut self, object: &'a Map<String, Value>, depth: usize) {
        for (key, value) in object {
            let name = canonical_name(key);
            let has_more = match (value, self.row_count) {
                (Value::Bool(flag), _) if is_among(HAS_MORE_FLAGS, &name) => Some(*flag),
                // Deeper down, `done` is more likely the state of some task.
                (Value::Bool(flag), Some(_)) if depth == 0 && is_among(IS_DONE_FLAGS, &name) => {
                    Some(!*flag)
                }
                (_, Some(_)) if is_among(NEXT_PAGE_FIELDS, &name) => Some(is_set(value)),
                (_, Some(_)) if is_among(PAGE_COUNT_FIELDS, &name) => {
                    as_count(value).map(|pages| pages > current_page(object).unwrap_or(1))
                }
                (_, Some(rows)) if self.is_row_total(&name, object) => {
                    as_count(value).map(|total| total > rows)
                }
                (Value::Object(inner), _)
                    if depth < MAX_METADATA_DEPTH && self.is_about_rows(key) =>
                {
                    self.read(inner, depth + 1);
                    None
                }
                _ => None,
            };
            match has_more {
                Some(true) if self.key_with_more.is_none() => self.key_with_more = Some(key),
                Some(false) if !is_among(PAGE_SIZE_FIELDS, &name) => self.says_whole = true,
                _ => {}
            }
        }
    }

    /// Whether the object under this key holds the rows or describes them, as a customer's details do not.
    fn is_about_rows(&self, key: &str) -> bool {
        let holds_rows = self
            .main_table
            .is_some_and(|main| main.path.split('.').any(|step| step == key));
        let name = canonical_name(key);
        holds_rows || METADATA_WORDS.iter().any(|word| name.contains(word))
    }

    /// Whether the field counts the rows that matched. It may be named after them, as `total_orders` is.
    fn is_row_total(&self, name: &str, object: &Map<String, Value>) -> bool {
        let Some(main) = self.main_table else {
            return false;
        };
        if name == "total" {
            return !is_total_an_amount(object, main);
        }
        let rows_name = canonical_name(main.path.rsplit('.').next().unwrap_or_default());
        is_among(ROW_TOTAL_FIELDS, name) || name.strip_prefix("total") == Some(&rows_name)
    }
}

/// A plain `total` is money, and no count of rows, if it is in a record or a bill, or is the sum of a column.
fn is_total_an_amount(object: &Map<String, Value>, main: &FoundTable) -> bool {
    let is_record = main.is_copy && object.len() > MAX_ENVELOPE_FIELDS;
    let is_bill = object
        .keys()
        .any(|key| is_among(BILL_FIELDS, &canonical_name(key)));
    if is_record || is_bill {
        return true;
    }
    let total = object
        .get("total")
        .and_then(as_count)
        .map(fixed::from_count);
    (0..main.table.columns.len()).any(|column| column_sum(&main.table, column) == total)
}

fn current_page(object: &Map<String, Value>) -> Option<usize> {
    let (_, page) = object
        .iter()
        .find(|(key, _)| is_among(CURRENT_PAGE_FIELDS, &canonical_name(key)))?;
    as_count(page)
}

/// Whether a line says that rows were left out. Beside a table, a note may stand first or among the last few.
fn has_truncation_note(parsed: &ParsedResult) -> bool {
    let lines = || parsed.prose.lines().filter(|line| !line.trim().is_empty());
    if parsed.tables.is_empty() {
        return lines().next_back().is_some_and(says_truncated);
    }
    lines()
        .take(1)
        .chain(lines().rev().take(NOTE_LINES))
        .any(says_truncated)
}

fn says_truncated(line: &str) -> bool {
    // In "showing 5 of 5", nothing is left out.
    let is_all = |note: &regex::Captures| {
        note.name("shown")
            .is_some_and(|shown| shown.as_str() == &note["all"])
    };
    line.len() < MAX_NOTE_BYTES
        && TRUNCATION_NOTE
            .captures_iter(&DENIAL.replace_all(line, ""))
            .any(|note| !is_all(&note))
}

/// Whether some argument caps the result at exactly this many rows.
fn is_limited_to(arguments: &Value, rows: usize) -> bool {
    let Some(arguments) = arguments.as_object() else {
        return false;
    };
    arguments.iter().any(|(name, value)| match value {
        Value::Object(_) => is_limited_to(value, rows),
        // `LIMIT 1` asks for the best row, not for a page.
        Value::String(text) if is_select(text) => {
            rows > 1 && QueryOutline::read(text).limit == Some(rows)
        }
        _ => is_limit(name) && as_count(value) == Some(rows),
    })
}

/// Servers send counts as numbers or as strings.
pub(super) fn as_count(value: &Value) -> Option<usize> {
    match value {
        Value::String(text) => text.parse().ok(),
        Value::Number(number) => number.as_str().parse().ok(),
        _ => None,
    }
}

pub(super) fn is_set(value: &Value) -> bool {
    !(value.is_null() || value == false || value == "" || as_count(value) == Some(0))
}

fn is_date(value: &Value) -> bool {
    value
        .as_str()
        .is_some_and(|text| text.parse::<jiff::civil::Date>().is_ok())
}
