//! The prompts. For a call, the host writes the JSON, and the model only picks the tool and fills in values.

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::generator::Generator;

/// Each has a system prompt and worked examples. This one keeps close to the words that the model was trained on.
const CALLING: &str = include_str!("calling.txt");
const ANSWERING: &str = include_str!("answering.txt");
const MAX_CHOICES: usize = 4;
const MAX_VALUE_TOKENS: usize = 24;
const MAX_ANSWER_TOKENS: usize = 120;

/// A tool, cut down to its required parameters.
#[derive(serde::Serialize)]
pub struct BriefTool {
    name: String,
    description: String,
    parameters: Map<String, Value>,
}

impl BriefTool {
    pub fn new(name: &str, description: &str, schema: &Value) -> Self {
        let required = schema["required"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str);
        let brief = |name: &str| {
            let mut parameter = schema["properties"][name]
                .as_object()
                .cloned()
                .unwrap_or_default();
            parameter.retain(|key, _| ["type", "description", "enum"].contains(&key.as_str()));
            (name.to_owned(), parameter.into())
        };
        Self {
            name: name.into(),
            description: description.into(),
            parameters: required.map(brief).collect(),
        }
    }
}

/// A tool's name and its arguments.
type Call = (String, Map<String, Value>);

/// None if the model wants no lookup. With the wrong tool it has to invent a value, so then it chooses again.
pub fn call(generator: &mut Generator, tools: &[BriefTool], message: &str) -> Result<Option<Call>> {
    let opening = CALLING.replace("TOOLS", &serde_json::to_string(tools)?);
    let question = question(message);
    let (text, question) = (
        prompt(&opening, &question) + "<tool_call>",
        question.to_lowercase(),
    );
    let has_number = question.contains(|c: char| c.is_ascii_digit());
    let takes_number = |tool: &BriefTool| {
        tool.parameters
            .values()
            .any(|parameter| parameter["type"] == "integer")
    };
    let mut tools: Vec<_> = tools
        .iter()
        .filter(|tool| has_number || !takes_number(tool))
        .collect();
    let mut first = None;
    for _ in 0..MAX_CHOICES {
        let openings = tools
            .iter()
            .map(|tool| format!("[{{\"name\": \"{}\", \"arguments\": {{", tool.name));
        let openings: Vec<_> = openings
            .chain(first.is_none().then(|| "[]</tool_call>".into()))
            .collect();
        let chosen = if tools.is_empty() {
            0
        } else {
            generator.choose(&text, &openings)?
        };
        if chosen == tools.len() {
            break;
        }
        let (tool, mut text, mut arguments) = (
            tools.remove(chosen),
            text.clone() + &openings[chosen],
            Map::new(),
        );
        for (name, parameter) in &tool.parameters {
            text += &format!("{}:", json!(name));
            let value = fill(generator, &text, parameter, &question)?;
            text += &format!(" {value}, ");
            arguments.insert(name.clone(), value);
        }
        if is_grounded(tool, &arguments, &question) {
            return Ok(Some((tool.name.clone(), arguments)));
        }
        first.get_or_insert((tool.name.clone(), arguments));
    }
    Ok(first)
}

/// Whether each value that the model wrote freely is its own part of the question.
fn is_grounded(tool: &BriefTool, arguments: &Map<String, Value>, question: &str) -> bool {
    let mut unused = question.to_owned();
    arguments
        .iter()
        .filter(|(name, _)| tool.parameters[*name]["enum"].is_null())
        .all(|(_, value)| {
            let words = value
                .as_str()
                .map_or_else(|| value.to_string(), str::to_lowercase);
            let at = unused.find(&words).filter(|_| !words.trim().is_empty());
            at.map(|at| unused.replace_range(at..at + words.len(), " "))
                .is_some()
        })
}

/// The answer, and whether it was cut off.
pub fn answer(
    generator: &mut Generator,
    message: &str,
    result: Option<&str>,
) -> Result<(String, bool)> {
    let user = format!(
        "Data:\n{}\n\nQuestion: {}",
        result.map_or("none".into(), records),
        question(message)
    );
    generator.write(&prompt(ANSWERING, &user), &[], MAX_ANSWER_TOKENS)
}

fn fill(generator: &mut Generator, text: &str, parameter: &Value, question: &str) -> Result<Value> {
    if let Some(listed) = parameter["enum"].as_array() {
        // Where the question names some of the values, it is one of those.
        let is_named = |value: &&Value| value.as_str().is_some_and(|word| question.contains(word));
        let named: Vec<_> = listed.iter().filter(is_named).cloned().collect();
        let values = if named.is_empty() { listed } else { &named };
        let options: Vec<_> = values.iter().map(|value| format!(" {value},")).collect();
        return Ok(values[generator.choose(text, &options)?].clone());
    }
    if parameter["type"] == "string" {
        return Ok(generator
            .write(&format!("{text} \""), &['"'], MAX_VALUE_TOKENS)?
            .0
            .into());
    }
    let (literal, _) = generator.write(text, &[',', '}'], MAX_VALUE_TOKENS)?;
    Ok(literal
        .trim_matches([' ', '"'])
        .parse()
        .unwrap_or(Value::String(literal)))
}

/// The message without the host's bracketed lines. Shown today's date, the model works out wrong dates from it.
fn question(message: &str) -> String {
    let is_hosts = |line: &&str| line.starts_with('[') && line.ends_with(']');
    message
        .lines()
        .skip_while(is_hosts)
        .collect::<Vec<_>>()
        .join("\n")
}

/// A Markdown table as one line of `column: value` for each row, since the model loses count of columns.
fn records(result: &str) -> String {
    let rows = result
        .lines()
        .filter_map(|line| line.strip_prefix('|')?.strip_suffix('|'));
    let mut rows = rows.map(|row| row.split('|').collect::<Vec<_>>());
    let Some(columns) = rows.next() else {
        return result.into();
    };
    let record = |row: Vec<&str>| {
        let fields = columns
            .iter()
            .zip(row)
            .map(|(column, cell)| format!("{}: {cell}", column.replace('_', " ")));
        fields.collect::<Vec<_>>().join(", ")
    };
    rows.skip(1)
        .map(record)
        .reduce(|lines, line| lines + "\n" + &line)
        .unwrap_or("no rows".into())
}

fn prompt(opening: &str, user: &str) -> String {
    // No text may pass for the end of a turn.
    format!(
        "{opening}<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n",
        user.replace("<|", "< |")
    )
}
