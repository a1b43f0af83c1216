//! Reads descriptions, relationships and accepted values from dbt's `manifest.json`.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::Value;

use crate::source::schema::{ForeignKey, Schema, TableSchema};

/// What dbt says of each table, by the table's name in the [`Schema`].
pub(crate) type DbtTables = HashMap<String, DbtTable>;

/// What dbt says of one table.
#[derive(Clone, Default)]
pub(crate) struct DbtTable {
    pub description: String,
    pub foreign_keys: Vec<ForeignKey>,
    /// By name, in lower case.
    columns: HashMap<String, DbtColumn>,
}

/// What dbt says of one column.
#[derive(Clone, Default)]
pub(crate) struct DbtColumn {
    pub description: String,
    pub accepted_values: Vec<String>,
}

#[derive(Deserialize)]
struct Manifest {
    nodes: BTreeMap<String, Node>,
    #[serde(default)]
    sources: BTreeMap<String, Node>,
}

/// A model, seed, snapshot, source or test.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Node {
    resource_type: String,
    name: String,
    /// The table of a model, seed or snapshot.
    alias: Option<String>,
    /// The table of a source.
    identifier: Option<String>,
    schema: Option<String>,
    description: Option<String>,
    columns: BTreeMap<String, NodeColumn>,
    column_name: Option<String>,
    attached_node: Option<String>,
    depends_on: Dependencies,
    test_metadata: Option<TestMetadata>,
    config: NodeConfig,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeColumn {
    description: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Dependencies {
    nodes: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeConfig {
    /// A test with a condition says nothing of the other rows.
    #[serde(rename = "where")]
    condition: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct TestMetadata {
    name: String,
    kwargs: Value,
}

/// The tables that the manifest's nodes are, by the nodes' ids.
type TablesByNode<'a> = HashMap<&'a str, (&'a Node, &'a TableSchema)>;

impl DbtTable {
    pub fn column(&self, name: &str) -> DbtColumn {
        self.columns
            .get(&name.to_lowercase())
            .cloned()
            .unwrap_or_default()
    }

    /// Its own description, and those of its columns.
    pub fn descriptions_mut(&mut self) -> Vec<&mut String> {
        let mut descriptions = vec![&mut self.description];
        descriptions.extend(
            self.columns
                .values_mut()
                .map(|column| &mut column.description),
        );
        descriptions
    }

    fn column_mut(&mut self, name: &str) -> &mut DbtColumn {
        self.columns
            .entry(unquoted(name).to_lowercase())
            .or_default()
    }
}

/// This blocks.
pub(crate) fn read(path: &Path, schema: &Schema) -> Result<DbtTables> {
    let parse = || anyhow::Ok(serde_json::from_str(&text::decode(&std::fs::read(path)?)?)?);
    let manifest: Manifest =
        parse().with_context(|| format!("dbt's manifest {}", path.display()))?;

    let mut tables = DbtTables::new();
    let by_node = tables_by_node(&manifest, schema);
    // A model comes after a source on the same table, so that its description wins.
    for id in manifest.sources.keys().chain(manifest.nodes.keys()) {
        let Some((node, stored)) = by_node.get(id.as_str()) else {
            continue;
        };
        let table = tables.entry(stored.name.clone()).or_default();
        table.description = node.description.clone().unwrap_or_default();
        for (name, column) in &node.columns {
            table.column_mut(name).description = column.description.clone().unwrap_or_default();
        }
    }
    for test in manifest.nodes.values() {
        add_test(test, &by_node, &mut tables);
    }
    Ok(tables)
}

/// A manifest is often made for a developer's own schema. So a node whose schema is not in the database stands for the
/// only table of its name.
fn tables_by_node<'a>(manifest: &'a Manifest, schema: &'a Schema) -> TablesByNode<'a> {
    let mut by_name: HashMap<String, Vec<&TableSchema>> = HashMap::new();
    for table in &schema.tables {
        by_name
            .entry(table.bare_name.to_lowercase())
            .or_default()
            .push(table);
    }
    let mut found = TablesByNode::new();
    for (id, node) in manifest.nodes.iter().chain(&manifest.sources) {
        if !["model", "seed", "snapshot", "source"].contains(&node.resource_type.as_str()) {
            continue;
        }
        let name = node
            .alias
            .as_ref()
            .or(node.identifier.as_ref())
            .unwrap_or(&node.name);
        let Some(candidates) = by_name.get(&name.to_lowercase()) else {
            continue;
        };
        let namespace = node.schema.as_deref().unwrap_or_default();
        let is_in_namespace = |table: &TableSchema| table.namespace.eq_ignore_ascii_case(namespace);
        if let Some(table) = candidates.iter().find(|table| is_in_namespace(table)) {
            found.insert(id, (node, table));
        } else if let [only] = candidates[..]
            && node.resource_type != "source"
            && !schema.tables.iter().any(is_in_namespace)
        {
            found.insert(id, (node, only));
        }
    }
    found
}

/// Takes in a `relationships` or `accepted_values` test. It gives None for any other node.
fn add_test(test: &Node, by_node: &TablesByNode<'_>, tables: &mut DbtTables) -> Option<()> {
    let metadata = test.test_metadata.as_ref()?;
    // From dbt 1.10 a test's arguments may stand under a key of their own.
    let arguments = metadata.kwargs.get("arguments").unwrap_or(&metadata.kwargs);
    let column = test
        .column_name
        .as_deref()
        .or(metadata.kwargs["column_name"].as_str())?;
    let own_id = tested_node(test, metadata)?;
    let (_, own) = by_node.get(own_id.as_str())?;
    let table = tables.get_mut(&own.name)?;
    match metadata.name.as_str() {
        "accepted_values" if test.config.condition.is_none() => {
            let as_text = |value: &Value| {
                value
                    .as_str()
                    .map_or_else(|| value.to_string(), str::to_owned)
            };
            table.column_mut(column).accepted_values = arguments["values"]
                .as_array()?
                .iter()
                .map(as_text)
                .collect();
        }
        "relationships" => {
            let target_id = test
                .depends_on
                .nodes
                .iter()
                .find(|id| *id != own_id)
                .unwrap_or(own_id);
            let (_, target) = by_node.get(target_id.as_str())?;
            table.foreign_keys.push(ForeignKey {
                columns: vec![unquoted(column).to_owned()],
                target_table: target.name.clone(),
                target_columns: vec![unquoted(arguments["field"].as_str()?).to_owned()],
            });
        }
        _ => return None,
    }
    Some(())
}

/// The id of the node that a test is on. A test on a source is attached to nothing, but its `model` argument has the
/// call that names the node, such as `source('raw', 'orders')`.
fn tested_node<'a>(test: &'a Node, metadata: &TestMetadata) -> Option<&'a String> {
    if test.attached_node.is_some() {
        return test.attached_node.as_ref();
    }
    let model = metadata.kwargs["model"].as_str().unwrap_or_default();
    let model = model.replace([' ', '\'', '"'], "");
    let mut sources = Vec::new();
    for id in &test.depends_on.nodes {
        let call = match id.split('.').collect::<Vec<_>>()[..] {
            ["source", _, source, table] => {
                sources.push(id);
                format!("source({source},{table})")
            }
            [.., name] => format!("ref({name})"),
            [] => continue,
        };
        if model.contains(&call) {
            return Some(id);
        }
    }
    match sources[..] {
        [only] => Some(only),
        _ => test.depends_on.nodes.last(),
    }
}

fn unquoted(name: &str) -> &str {
    name.trim_matches('"')
}
