//! Rows as Python prints them, which is what many servers send: `[{'name': 'Ann', 'active': True}]`.

use std::str::Chars;

use serde_json::Value;

/// How a list of dicts, a dict and a list of tuples begin.
const STARTS: [&str; 3] = ["[{'", "{'", "[("];
/// What Python writes outside its strings, and the same in JSON.
const SPELLINGS: [(&str, &str); 6] = [
    ("None", "null"),
    ("True", "true"),
    ("False", "false"),
    (",)", "]"),
    ("(", "["),
    (")", "]"),
];

/// The line's list of dicts or tuples, or its dict. It is rewritten as JSON, and parsed as that.
pub fn literal(line: &str) -> Option<Value> {
    if !STARTS.iter().any(|start| line.starts_with(start)) {
        return None;
    }
    let mut json = String::with_capacity(line.len());
    let mut rest = line;
    loop {
        let next_quote = rest.find(['\'', '"']).unwrap_or(rest.len());
        let (unquoted, quoted) = rest.split_at(next_quote);
        json += &respell(unquoted);

        let mut chars = quoted.chars();
        let Some(quote) = chars.next() else {
            return serde_json::from_str(&json).ok();
        };
        copy_string(&mut chars, quote, &mut json)?;
        rest = chars.as_str();
    }
}

fn respell(unquoted: &str) -> String {
    let mut text = unquoted.to_owned();
    for (python, json) in SPELLINGS {
        text = text.replace(python, json);
    }
    text
}

/// Copies a string up to its closing quote, as JSON. `None` if it is not closed.
fn copy_string(chars: &mut Chars, quote: char, json: &mut String) -> Option<()> {
    json.push('"');
    loop {
        match chars.next()? {
            c if c == quote => break,
            '"' => json.push_str("\\\""),
            '\\' => match chars.next()? {
                '\'' => json.push('\''),
                'x' => json.push_str("\\u00"),
                escaped => json.extend(['\\', escaped]),
            },
            c => json.push(c),
        }
    }
    json.push('"');
    Some(())
}
