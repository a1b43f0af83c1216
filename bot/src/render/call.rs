//! A call's arguments, laid out to be read.

use serde_json::Value;
use sqlformat::{Dialect, FormatOptions, QueryParams};

/// A clause that fits in this many characters stays on one line.
const LINE_CHARS: usize = 70;
/// Longer SQL is shown as it was written, since laying it out takes too long.
const MAX_FORMATTED_BYTES: usize = 30_000;

/// Each query as SQL, and the other arguments as JSON.
pub fn readable_arguments(arguments: &Value) -> String {
    let Some(mut others) = arguments.as_object().cloned() else {
        return if arguments.is_null() {
            String::new()
        } else {
            arguments.to_string()
        };
    };
    let mut parts = Vec::new();
    others.retain(
        |_, value| match value.as_str().filter(|text| harness::sql::is_select(text)) {
            Some(sql) => {
                parts.push(laid_out(sql));
                false
            }
            None => true,
        },
    );
    if parts.is_empty() || !others.is_empty() {
        parts.push(Value::from(others).to_string());
    }
    parts.join("\n\n")
}

/// SQL that has lines of its own keeps them, and so does any whose meaning the layout would change.
fn laid_out(sql: &str) -> String {
    let sql = sql.trim();
    if sql.lines().count() > 2 || sql.len() > MAX_FORMATTED_BYTES {
        return sql.to_owned();
    }
    let options = FormatOptions {
        dialect: Dialect::PostgreSql,
        max_inline_top_level: Some(LINE_CHARS),
        max_inline_arguments: Some(LINE_CHARS),
        joins_as_top_level: true,
        ..FormatOptions::default()
    };
    let formatted = sqlformat::format(sql, &QueryParams::None, &options);
    if harness::knowledge::are_same_arguments(&sql.into(), &formatted.as_str().into()) {
        formatted
    } else {
        sql.to_owned()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn sql_gets_a_line_for_each_clause() {
        let sql =
            "SELECT a::date, j->>'k' FROM t JOIN u ON u.id = t.u WHERE \"B c\" = 'x  y' GROUP BY 1";
        assert_eq!(
            readable_arguments(&json!({"sql": sql, "limit": 5})),
            "SELECT a::date, j ->> 'k'\nFROM t\nJOIN u ON u.id = t.u\nWHERE \"B c\" = 'x  y'\nGROUP BY 1\n\n{\"limit\":5}"
        );
    }
}
