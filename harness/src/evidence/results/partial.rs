//! Whether a result is only part of what matched.

use serde_json::{Map, Value};

use super::rows::Content;
use crate::evidence::arguments::sql;
use crate::evidence::fields::{is_among, is_limit, squeezed};

const MORE: &str = "truncated istruncated wastruncated partial ispartial hasmore more hasnext hasnextpage \
    moreresults moreavailable hasmoreresults incomplete incompleteresults limitreached";
const DONE: &str = "complete iscomplete done islast islastpage lastpage";
const NEXT: &str = "next nextcursor cursor nextpage nextpagetoken nexttoken nextoffset nexturl nextlink \
    nextpageurl odatanextlink continuationtoken continuation lastevaluatedkey nextrecordsurl";
const TOTALS: &str = "total totalcount totalrows totalresults totalitems totalrecords totalsize totalhits \
    totalelements totalmatches totalentries count rowcount numfound odatacount";
const PAGE_ARGUMENTS: &str = "cursor after pagetoken nexttoken nextcursor startcursor startingafter offset \
    skip startat";

/// What a result says of itself.
#[derive(Default)]
struct Signs {
    more: Option<String>,
    whole: bool,
}

/// Why the rows are not all that matched, in words for the model.
pub fn reason(content: &Content, arguments: &Value) -> Option<String> {
    let main = content.tables.first().filter(|rows| !rows.is_record());
    let rows = main.map(|rows| rows.table.rows.len());
    let mut signs = Signs::default();
    for object in content.rest.iter().filter_map(Value::as_object) {
        signs.read(object, content, rows, 0);
    }
    let last_line = content
        .prose
        .lines()
        .next_back()
        .unwrap_or_default()
        .to_lowercase();
    let noted = [
        "truncated",
        "more rows",
        "more results",
        "showing first",
        "showing the first",
    ];
    if last_line.len() < 200
        && noted.iter().any(|words| last_line.contains(words))
        && !last_line.contains("no")
    {
        signs.more.get_or_insert_with(|| "it says so".to_owned());
    }
    let at_limit = rows.filter(|rows| !signs.whole && has_limit(arguments, *rows));
    signs
        .more
        .or(at_limit.map(|_| "it has as many rows as the call's limit".to_owned()))
}

/// Whether the call asks for a page after the first.
pub fn is_later_page(arguments: &Value) -> bool {
    arguments
        .as_object()
        .into_iter()
        .flatten()
        .any(|(name, value)| match squeezed(name).as_str() {
            "page" | "pagenumber" => count(value).is_some_and(|page| page > 1),
            name => {
                is_among(PAGE_ARGUMENTS, name)
                    && is_set(value)
                    && (name != "after" || !is_date(value))
            }
        })
}

impl Signs {
    fn read(
        &mut self,
        object: &Map<String, Value>,
        content: &Content,
        rows: Option<usize>,
        depth: usize,
    ) {
        let number = |names: &[&str]| {
            object
                .iter()
                .find(|(key, _)| names.contains(&&*squeezed(key)))
                .and_then(|(_, v)| count(v))
        };
        for (key, value) in object {
            let name = squeezed(key);
            let name = name.as_str();
            let more = match (value, rows) {
                (Value::Bool(flag), _) if is_among(MORE, name) => Some(*flag),
                (Value::Bool(flag), Some(_)) if is_among(DONE, name) && depth == 0 => Some(!*flag),
                (_, Some(_)) if is_among(NEXT, name) => Some(is_set(value)),
                (_, Some(_))
                    if matches!(name, "totalpages" | "pages" | "pagecount" | "lastpage") =>
                {
                    count(value).map(|pages| pages > number(&["page", "currentpage"]).unwrap_or(1))
                }
                (_, Some(rows)) if is_total(name, object, content) => {
                    count(value).map(|total| total > rows)
                }
                (Value::Object(inner), _) if depth < 3 && is_about_rows(key, content) => {
                    self.read(inner, content, rows, depth + 1);
                    None
                }
                _ => None,
            };
            match more {
                Some(true) => {
                    self.more = self
                        .more
                        .take()
                        .or_else(|| Some(format!("see its `{key}`")))
                }
                Some(false) => self.whole |= name != "count" && name != "rowcount",
                None => {}
            }
        }
    }
}

/// Whether the object under this key holds the rows or describes them, as a customer's details do not.
fn is_about_rows(key: &str, content: &Content) -> bool {
    let holds = content
        .tables
        .first()
        .is_some_and(|rows| rows.path.split('.').any(|step| step == key));
    holds
        || ["meta", "pag", "link", "info", "cursor", "summary", "result"]
            .iter()
            .any(|word| squeezed(key).contains(word))
}

/// Whether the field counts the rows that matched. An order's `total` beside its lines is money.
fn is_total(name: &str, object: &Map<String, Value>, content: &Content) -> bool {
    let Some(main) = content.tables.first() else {
        return false;
    };
    if name == "total" {
        let is_record = |key: &String| {
            let key = squeezed(key);
            matches!(
                &*key,
                "id" | "currency"
                    | "subtotal"
                    | "tax"
                    | "orderid"
                    | "invoiceid"
                    | "invoice"
                    | "order"
            )
        };
        let total = object
            .get("total")
            .and_then(count)
            .map(crate::evidence::fixed::of);
        let is_sum = |column| super::view::sum(&main.table, column) == total;
        let is_tags = main.copy && object.len() > 5;
        return !is_tags
            && !object.keys().any(is_record)
            && !(0..main.table.columns.len()).any(is_sum);
    }
    let rows = squeezed(main.path.rsplit('.').next().unwrap_or_default());
    is_among(TOTALS, name) || name.strip_prefix("total") == Some(&rows)
}

fn has_limit(arguments: &Value, rows: usize) -> bool {
    arguments
        .as_object()
        .into_iter()
        .flatten()
        .any(|(name, value)| match value {
            Value::Object(_) => has_limit(value, rows),
            // `LIMIT 1` asks for the best row, not for a page.
            Value::String(text) if sql::is_select(text) => {
                rows > 1 && sql::Select::read(text).limit == Some(rows)
            }
            _ => is_limit(name) && count(value) == Some(rows),
        })
}

fn count(value: &Value) -> Option<usize> {
    value
        .as_str()
        .or(value.as_number().map(|number| number.as_str()))?
        .parse()
        .ok()
}

fn is_set(value: &Value) -> bool {
    !(value.is_null() || value == false || value == "" || count(value) == Some(0))
}

fn is_date(value: &Value) -> bool {
    value
        .as_str()
        .is_some_and(|text| text.parse::<jiff::civil::Date>().is_ok())
}
