//! Rows as Python prints them, which is what many servers send: `[{'name': 'Ann', 'active': True}]`.

use serde_json::Value;

/// The line's list of dicts or tuples, or its dict.
pub fn literal(line: &str) -> Option<Value> {
    let mut rest = Some(line).filter(|line| {
        ["[{'", "{'", "[("]
            .iter()
            .any(|start| line.starts_with(start))
    })?;
    let mut json = String::with_capacity(line.len());
    loop {
        let (code, text) = rest.split_at(rest.find(['\'', '"']).unwrap_or(rest.len()));
        let words = [
            ("None", "null"),
            ("True", "true"),
            ("False", "false"),
            (",)", "]"),
            ("(", "["),
            (")", "]"),
        ];
        json += &words
            .into_iter()
            .fold(code.to_owned(), |code, (python, json)| {
                code.replace(python, json)
            });
        let mut signs = text.chars();
        let Some(quote) = signs.next() else {
            return serde_json::from_str(&json).ok();
        };
        json.push('"');
        loop {
            match signs.next()? {
                sign if sign == quote => break,
                '"' => json += "\\\"",
                '\\' => match signs.next()? {
                    '\'' => json.push('\''),
                    'x' => json += "\\u00",
                    escaped => json.extend(['\\', escaped]),
                },
                sign => json.push(sign),
            }
        }
        json.push('"');
        rest = signs.as_str();
    }
}
