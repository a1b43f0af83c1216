//! JSON Schemas: checking values against them, and making them acceptable to every model provider.

use std::sync::OnceLock;

use jsonschema::Validator;
use serde_json::{Map, Value, json};

/// A JSON object.
pub type Object = Map<String, Value>;

/// The keywords whose value is a schema, or a list of schemas.
const SCHEMA_KEYWORDS: &str = "additionalItems additionalProperties allOf anyOf contains else if items not \
    oneOf prefixItems propertyNames then unevaluatedItems unevaluatedProperties";
/// The keywords whose value maps names to schemas.
const SCHEMA_MAP_KEYWORDS: [&str; 5] = [
    "$defs",
    "definitions",
    "dependentSchemas",
    "patternProperties",
    "properties",
];
const MISTAKES_SHOWN: usize = 5;
const MAX_PARAMETER_BYTES: usize = 64;

/// A schema's validator, compiled at first use: most tools are never called.
#[derive(Debug, Default)]
pub struct LazyValidator(OnceLock<Result<Validator, String>>);

impl LazyValidator {
    /// What is wrong with `value`, by path. It repeats no value, which may be huge.
    /// An error means that the schema itself is broken.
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
        Value::Array(schemas) => {
            for schema in schemas {
                walk(schema, visit);
            }
        }
        Value::Object(schema) => {
            visit(schema);
            for (key, inner) in schema {
                if SCHEMA_MAP_KEYWORDS.contains(&key.as_str())
                    && let Value::Object(named) = inner
                {
                    for schema in named.values_mut() {
                        walk(schema, visit);
                    }
                } else if SCHEMA_KEYWORDS.split(' ').any(|keyword| keyword == key) {
                    walk(inner, visit);
                }
            }
        }
        _ => {}
    }
}

fn compile(schema: &Value) -> Result<Validator, String> {
    let mut schema = schema.clone();
    if schema.get("$schema").is_none() {
        walk(&mut schema, &mut number_exclusive_bounds);
    }
    let options = jsonschema::options()
        .offline()
        .should_validate_formats(false);
    options.build(&schema).map_err(|error| error.to_string())
}

/// Schemas that were made for OpenAPI 3.0 name no draft, and write an exclusive bound as a flag beside a plain one.
fn number_exclusive_bounds(schema: &mut Object) {
    for (exclusive, plain) in [
        ("exclusiveMinimum", "minimum"),
        ("exclusiveMaximum", "maximum"),
    ] {
        let Some(is_exclusive) = schema.get(exclusive).and_then(Value::as_bool) else {
            continue;
        };
        schema.shift_remove(exclusive);
        if is_exclusive && let Some(bound) = schema.shift_remove(plain) {
            schema.insert(exclusive.into(), bound);
        }
    }
}

/// Providers fail a whole request over a combinator at the root, so the branches' parameters move up.
fn flatten_root(root: &mut Object, whole: &Value) {
    let mut branches = Vec::new();
    if let Some(target) = root.shift_remove("$ref") {
        branches.push(json!({"$ref": target}));
    }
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
        let Value::Object(of_branch) = &target.unwrap_or(branch)["properties"] else {
            continue;
        };
        for (name, schema) in of_branch {
            merge_parameter(parameters, name, schema);
        }
    }
}

/// A parameter that branches define in different ways may take any of those forms.
fn merge_parameter(parameters: &mut Object, name: &str, schema: &Value) {
    let known = parameters.entry(name).or_insert_with(|| schema.clone());
    if known == schema {
        return;
    }
    match known.get_mut("anyOf").and_then(Value::as_array_mut) {
        Some(choices) => choices.push(schema.clone()),
        None => *known = json!({"anyOf": [known, schema]}),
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
    let may_be_array = match schema.get("type") {
        Some(Value::Array(kinds)) => kinds.iter().any(|kind| kind == "array"),
        Some(kind) => kind == "array",
        None => false,
    };
    if may_be_array {
        schema.entry("items").or_insert(json!({}));
    }
}

fn is_portable_parameter(name: &str) -> bool {
    (1..=MAX_PARAMETER_BYTES).contains(&name.len())
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bound_in_the_style_of_openapi_is_enforced() {
        let schema = json!({"properties": {"page": {"minimum": 0, "exclusiveMinimum": true}}});
        let is_valid = |page: i32| {
            LazyValidator::default().mistakes(&schema, &json!({"page": page})) == Ok(None)
        };

        assert_eq!(fault(&schema), None);
        assert!(is_valid(1) && !is_valid(0));
    }
}
