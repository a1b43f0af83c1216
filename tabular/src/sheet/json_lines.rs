//! A file with one JSON object on each line. Each key is a column.

use serde_json::{Map, Value};

use super::MAX_COLUMNS;
use super::file::push_field;
use super::options::SheetError;

pub(super) fn to_csv(text: &str) -> Result<String, SheetError> {
    // A map keeps the keys in the order in which they were first seen, and gives each one's position.
    let mut positions = Map::new();
    let mut rows = String::new();
    for (at, line) in text.lines().enumerate() {
        let fault = |problem: String| SheetError(format!("line {}: {problem}", at + 1));
        let mut fields = Vec::new();
        if !line.trim().is_empty() {
            let object: Map<String, Value> = serde_json::from_str(line).map_err(|error| {
                fault(format!(
                    "it is not one JSON object, at column {}",
                    error.column()
                ))
            })?;
            for (key, value) in object {
                let next = positions.len();
                let position = positions
                    .entry(key)
                    .or_insert(next.into())
                    .as_u64()
                    .unwrap_or(0) as usize;
                if position >= MAX_COLUMNS {
                    return Err(fault(format!(
                        "there are over {MAX_COLUMNS} different keys"
                    )));
                }
                fields.resize(fields.len().max(position + 1), String::new());
                fields[position] = field(value);
            }
        }
        for field in fields {
            push_field(&mut rows, &field);
        }
        rows.push('\n');
    }
    let mut csv = String::new();
    for key in positions.keys() {
        push_field(&mut csv, key);
    }
    Ok(csv + "\n" + &rows)
}

fn field(value: Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text,
        // In a sheet, an exponent without its sign may be a code, and `1.10` a version.
        Value::Number(number)
            if number.is_f64() && number.as_str().len() <= f64::DIGITS as usize =>
        {
            number.as_f64().unwrap_or_default().to_string()
        }
        other => other.to_string(),
    }
}
