//! The prompts. For a call, the host writes the JSON, and the model only picks the tool and fills in values.

use anyhow::Result;
use harness::model::Call;
use serde_json::{Map, Value, json};

use super::generator::{Generated, Generator};

// Each file has a system prompt and worked examples. The one for calls keeps close to the words that
// the model was trained on.
const CALLING: &str = include_str!("calling.txt");
const ANSWERING: &str = include_str!("answering.txt");
/// What the model writes when it wants no lookup.
const NO_CALL: &str = "[]</tool_call>";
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
        let mut parameters = Map::new();
        for name in required {
            let mut parameter = schema["properties"][name]
                .as_object()
                .cloned()
                .unwrap_or_default();
            parameter.retain(|key, _| ["type", "description", "enum"].contains(&key.as_str()));
            parameters.insert(name.to_owned(), parameter.into());
        }
        Self {
            name: name.into(),
            description: description.into(),
            parameters,
        }
    }

    fn takes_number(&self) -> bool {
        self.parameters
            .values()
            .any(|parameter| parameter["type"] == "integer")
    }

    /// The JSON of a call to it, up to the first argument.
    fn call_opening(&self) -> String {
        format!("[{{\"name\": \"{}\", \"arguments\": {{", self.name)
    }
}

/// The lookup that the model wants, if any.
///
/// With the wrong tool, the model has to invent an argument. So a call with an argument that is not in the question
/// is set aside, and the model chooses again from the other tools. If none does better, the first call is used.
pub fn call(generator: &mut Generator, tools: &[BriefTool], message: &str) -> Result<Option<Call>> {
    let examples = CALLING.replace("TOOLS", &serde_json::to_string(tools)?);
    let question = question(message);
    let text = prompt(&examples, &question) + "<tool_call>";
    let question = question.to_lowercase();
    let has_number = question.contains(|c: char| c.is_ascii_digit());
    let mut candidates: Vec<_> = tools
        .iter()
        .filter(|tool| has_number || !tool.takes_number())
        .collect();
    let mut first_call = None;
    for _ in 0..MAX_CHOICES {
        if candidates.is_empty() {
            break;
        }
        let mut options: Vec<_> = candidates.iter().map(|tool| tool.call_opening()).collect();
        if first_call.is_none() {
            options.push(NO_CALL.into());
        }
        let chosen = generator.choose(&text, &options)?;
        if options[chosen] == NO_CALL {
            break;
        }
        let tool = candidates.remove(chosen);
        let arguments = fill_arguments(generator, &text, tool, &question)?;
        let is_grounded = is_grounded(tool, &arguments, &question);
        let call = Call {
            id: "call".into(),
            name: tool.name.clone(),
            arguments: Value::Object(arguments),
        };
        if is_grounded {
            return Ok(Some(call));
        }
        first_call.get_or_insert(call);
    }
    Ok(first_call)
}

fn fill_arguments(
    generator: &mut Generator,
    prompt: &str,
    tool: &BriefTool,
    question: &str,
) -> Result<Map<String, Value>> {
    let mut text = prompt.to_owned() + &tool.call_opening();
    let mut arguments = Map::new();
    for (name, parameter) in &tool.parameters {
        text += &format!("{}:", json!(name));
        let value = fill(generator, &text, parameter, question)?;
        text += &format!(" {value}, ");
        arguments.insert(name.clone(), value);
    }
    Ok(arguments)
}

/// Whether each value that the model wrote freely is in the question, with no two from the same part of it.
fn is_grounded(tool: &BriefTool, arguments: &Map<String, Value>, question: &str) -> bool {
    let mut unused = question.to_owned();
    for (name, value) in arguments {
        if !tool.parameters[name]["enum"].is_null() {
            continue;
        }
        let words = match value {
            Value::String(text) => text.to_lowercase(),
            other => other.to_string(),
        };
        if words.trim().is_empty() || !unused.contains(&words) {
            return false;
        }
        unused = unused.replacen(&words, " ", 1);
    }
    true
}

/// Answers the question from a lookup's result, or from nothing.
pub fn answer(generator: &mut Generator, message: &str, result: Option<&str>) -> Result<Generated> {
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
        let string = generator.write(&format!("{text} \""), &['"'], MAX_VALUE_TOKENS)?;
        return Ok(string.text.into());
    }
    let literal = generator.write(text, &[',', '}'], MAX_VALUE_TOKENS)?.text;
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
    let mut lines = Vec::new();
    // The row after the header is its underline.
    for row in rows.skip(1) {
        let mut fields = Vec::new();
        for (column, cell) in columns.iter().zip(row) {
            fields.push(format!("{}: {cell}", column.replace('_', " ")));
        }
        lines.push(fields.join(", "));
    }
    if lines.is_empty() {
        "no rows".into()
    } else {
        lines.join("\n")
    }
}

fn prompt(opening: &str, user: &str) -> String {
    // The user's text must not hold one of the model's control tokens, such as the one that ends a message.
    format!(
        "{opening}<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n",
        user.replace("<|", "< |")
    )
}
