//! The parts of a tool that the lock pins, and what a server lists.

use std::collections::BTreeMap;

use secrets::Masker;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::schema;

const MAX_REPORT_BYTES: usize = 64 << 10;

/// What a server says of one tool. Every field is plain JSON, so that one malformed tool cannot spoil a listing.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Definition {
    #[serde(skip_serializing_if = "Value::is_null")]
    pub description: Value,
    pub input_schema: Value,
    #[serde(skip_serializing_if = "Value::is_null")]
    pub output_schema: Value,
    #[serde(skip_serializing_if = "Value::is_null")]
    pub annotations: Value,
}

/// A server's list of tools, with its instructions.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Listing {
    pub instructions: Option<String>,
    /// Each name's distinct definitions. More than one is a fault.
    pub tools: BTreeMap<String, Vec<Definition>>,
    /// By name, for the tools that have one.
    pub reports: BTreeMap<String, ToolReport>,
}

/// What a server says of a tool in its `_meta`. It is for admins: it is not pinned, and no model or asker sees it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ToolReport {
    /// Why the tool cannot answer, or can only in part.
    pub fault: Option<String>,
    /// The zone whose days its queries count.
    pub timezone: Option<String>,
}

impl Listing {
    /// Adds one entry of `tools/list`. One without a name cannot be called, and is left out.
    pub fn add(&mut self, mut tool: Value) {
        let Some(name) = tool["name"].as_str().map(str::to_owned) else {
            return;
        };
        let meta = |key: &str| tool["_meta"][key].as_str().map(str::to_owned);
        let report = ToolReport {
            fault: meta("onlooker/fault"),
            timezone: meta("onlooker/timezone"),
        };
        if report != ToolReport::default() {
            self.reports.insert(name.clone(), report);
        }
        tool.sort_all_objects();
        let mut definition: Definition = serde_json::from_value(tool).unwrap_or_default();
        definition.each_schema(&mut |schema| {
            if let Some(Value::Array(required)) = schema.get_mut("required") {
                required.sort_by(|a, b| a.as_str().cmp(&b.as_str()));
            }
        });
        let known = self.tools.entry(name).or_default();
        if !known.contains(&definition) {
            known.push(definition);
        }
    }

    /// Masks the server's own credentials where it repeats them, since the lock is committed and the model reads it.
    pub fn mask(&mut self, masker: &Masker) {
        self.instructions = self.instructions.take().map(|text| masker.text(text));
        for report in self.reports.values_mut() {
            for text in report.fault.iter_mut().chain(&mut report.timezone) {
                *text = masker.text(text.as_str());
                text.truncate(text.floor_char_boundary(MAX_REPORT_BYTES));
            }
        }
        for definition in self.tools.values_mut().flatten() {
            masker.json(&mut definition.description);
            masker.json(&mut definition.input_schema);
            masker.json(&mut definition.output_schema);
            masker.json(&mut definition.annotations);
        }
    }
}

impl Definition {
    pub fn hint(&self, name: &str) -> Option<bool> {
        self.annotations[name].as_bool()
    }

    /// The parameters that `live` adds, if it differs from this only by them and by wording.
    pub fn harmless_additions(&self, live: &Self) -> Option<Vec<String>> {
        let mut pinned = self.without_wording();
        let mut live = live.without_wording();
        let mut added = live.take_parameters();
        for (name, schema) in pinned.take_parameters() {
            if added.remove(&name) != Some(schema) {
                return None;
            }
        }
        if pinned != live {
            return None;
        }
        Some(added.into_iter().map(|(name, _)| name).collect())
    }

    fn without_wording(&self) -> Self {
        let mut bare = Self {
            description: Value::Null,
            ..self.clone()
        };
        bare.each_schema(&mut |schema| {
            schema.retain(|key, _| key != "description" && key != "title")
        });
        if let Some(annotations) = bare.annotations.as_object_mut() {
            annotations.remove("title");
        }
        bare
    }

    fn take_parameters(&mut self) -> schema::Object {
        let root = self.input_schema.as_object_mut();
        match root.and_then(|root| root.remove("properties")) {
            Some(Value::Object(parameters)) => parameters,
            _ => schema::Object::new(),
        }
    }

    fn each_schema(&mut self, visit: &mut impl FnMut(&mut schema::Object)) {
        schema::walk(&mut self.input_schema, visit);
        schema::walk(&mut self.output_schema, visit);
    }
}
