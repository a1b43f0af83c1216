//! JSON Schemas: checking values against them, and making them acceptable to every model provider.

use std::sync::OnceLock;

use jsonschema::Validator;
use serde_json::{Map, Value, json};

pub type Object = Map<String, Value>;

const HOLDS_SCHEMAS: &str = "additionalItems additionalProperties allOf anyOf contains else if items not \
    oneOf prefixItems propertyNames then unevaluatedItems unevaluatedProperties";
const NAMES_SCHEMAS: [&str; 5] = [
    "$defs",
    "definitions",
    "dependentSchemas",
    "patternProperties",
    "properties",
];
const MISTAKES_SHOWN: usize = 5;

/// A schema's validator, compiled at first use: most tools are never called.
#[derive(Debug, Default)]
pub struct Checker(OnceLock<Result<Validator, String>>);

impl Checker {
    /// What is wrong with `value`, by path. It repeats no value, which may be huge.
    pub fn mistakes(&self, schema: &Value, value: &Value) -> Result<Option<String>, &str> {
        let validator = self
            .0
            .get_or_init(|| compile(schema))
            .as_ref()
            .map_err(String::as_str)?;
        if validator.is_valid(value) {
            return Ok(None);
        }
        let mistakes = validator
            .iter_errors(value)
            .take(MISTAKES_SHOWN)
            .map(|error| {
                let path = error.instance_path().as_str().trim_start_matches('/');
                error
                    .masked_with(if path.is_empty() { "the value" } else { path })
                    .to_string()
            });
        Ok(Some(mistakes.collect::<Vec<_>>().join("; ")))
    }
}

/// Why a tool with this input schema cannot be offered, if it cannot.
pub fn fault(schema: &Value) -> Option<String> {
    if !schema.is_object() || schema.get("type").is_some_and(|kind| kind != "object") {
        return Some("its input schema does not describe an object".into());
    }
    let portable = portable(schema);
    let mut parameters = portable["properties"]
        .as_object()
        .into_iter()
        .flat_map(Map::keys);
    if let Some(name) = parameters.find(|name| !is_portable_parameter(name)) {
        return Some(format!(
            "model providers reject the parameter name {name:?}"
        ));
    }
    let error = compile(schema).and_then(|_| compile(&portable)).err()?;
    Some(format!("its input schema is not valid: {error}"))
}

/// The schema as the model sees it. It may accept more than the original, which the gate enforces.
pub fn portable(schema: &Value) -> Value {
    let mut root = schema.as_object().cloned().unwrap_or_default();
    root.insert("type".into(), "object".into());
    flatten_root(&mut root, schema);
    let mut root = Value::Object(root);
    walk(&mut root, &mut modernize);
    root
}

/// Visits a schema and each schema in it, but not data such as `default` or a parameter's name.
pub fn walk(schema: &mut Value, visit: &mut impl FnMut(&mut Object)) {
    match schema {
        Value::Array(schemas) => schemas.iter_mut().for_each(|schema| walk(schema, visit)),
        Value::Object(schema) => {
            visit(schema);
            for (key, inner) in schema {
                if let Some(named) = inner
                    .as_object_mut()
                    .filter(|_| NAMES_SCHEMAS.contains(&key.as_str()))
                {
                    named.values_mut().for_each(|schema| walk(schema, visit));
                } else if HOLDS_SCHEMAS.split(' ').any(|keyword| keyword == key) {
                    walk(inner, visit);
                }
            }
        }
        _ => {}
    }
}

fn compile(schema: &Value) -> Result<Validator, String> {
    let options = jsonschema::options()
        .offline()
        .should_validate_formats(false);
    options.build(schema).map_err(|error| error.to_string())
}

/// Providers fail a whole request over a combinator at the root, so the branches' parameters move up.
fn flatten_root(root: &mut Object, whole: &Value) {
    let mut branches: Vec<Value> = root
        .shift_remove("$ref")
        .map(|to| json!({"$ref": to}))
        .into_iter()
        .collect();
    for keyword in ["allOf", "anyOf", "oneOf", "not", "enum", "const"] {
        if let Some(Value::Array(more)) = root.shift_remove(keyword) {
            branches.extend(more);
        }
    }
    let Value::Object(parameters) = root.entry("properties").or_insert(json!({})) else {
        return;
    };
    for branch in &branches {
        let target = branch["$ref"]
            .as_str()
            .and_then(|to| whole.pointer(to.strip_prefix('#')?));
        for (name, schema) in target.unwrap_or(branch)["properties"]
            .as_object()
            .into_iter()
            .flatten()
        {
            let known = parameters.entry(name).or_insert_with(|| schema.clone());
            if known == schema {
                continue;
            }
            match known.get_mut("anyOf").and_then(Value::as_array_mut) {
                Some(choices) => choices.push(schema.clone()),
                None => *known = json!({"anyOf": [known, schema]}),
            }
        }
    }
}

/// Providers read every schema as draft 2020-12, and OpenAI wants `items` on each array.
fn modernize(schema: &mut Object) {
    schema.retain(|key, value| match key.as_str() {
        "$schema" => false,
        "exclusiveMinimum" | "exclusiveMaximum" => !value.is_boolean(),
        _ => true,
    });
    if let Some(tuple) = schema.get_mut("items").filter(|items| items.is_array()) {
        let tuple = std::mem::replace(tuple, json!({}));
        schema.insert("prefixItems".into(), tuple);
    }
    let kinds = schema.get("type").map(|kind| {
        kind.as_array()
            .map_or(std::slice::from_ref(kind), Vec::as_slice)
    });
    if kinds.is_some_and(|kinds| kinds.iter().any(|kind| kind == "array")) {
        schema.entry("items").or_insert(json!({}));
    }
}

fn is_portable_parameter(name: &str) -> bool {
    (1..=64).contains(&name.len())
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c))
}
