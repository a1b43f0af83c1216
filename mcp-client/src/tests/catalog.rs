use std::collections::HashSet;

use proptest::prelude::*;
use serde_json::{Value, json};
use text::visible;

use super::{Bench, config, seeded, tool};
use crate::ToolState::{self, Approved, Changed, Invalid, New, NotAllowed, Writes};
use crate::allowlist::Allowlist;
use crate::catalog;
use crate::lock::{Lock, Pins};

const ALL: &str = r#"allow = ["*"]"#;

fn state(settings: &str, name: &str, fields: Value) -> ToolState {
    Bench::new(settings)
        .list(&[tool(name, fields)])
        .first()
        .state
}

fn with_parameters(parameters: Value, required: &[&str]) -> Value {
    json!({"inputSchema": {"type": "object", "properties": parameters, "required": required}})
}

#[test]
fn a_pattern_never_matches_a_name_whose_first_verb_writes() {
    for name in [
        "createOrder",
        "git_commit",
        "write_query",
        "DBDropTable",
        "jira.issue-update",
        "SEND_MAIL",
    ] {
        let claims_to_read = json!({"annotations": {"readOnlyHint": true}});
        assert_eq!(state(ALL, name, claims_to_read.clone()), Writes, "{name}");
        assert_eq!(
            state(&format!("allow = [{name:?}]"), name, claims_to_read),
            New,
            "{name}"
        );
    }
    for name in [
        "get_commit",
        "listUpdates",
        "git_log",
        "created_orders",
        "settings",
        "open_nodes",
    ] {
        assert_eq!(state(ALL, name, json!({})), New, "{name}");
    }
}

#[test]
fn a_write_hint_yields_only_to_the_exact_name_in_ignore_write_hint() {
    for hints in [
        json!({"readOnlyHint": false}),
        json!({"destructiveHint": true}),
    ] {
        let state = |settings| state(settings, "get_x", json!({"annotations": hints}));
        assert_eq!(state("allow = ['get_x']"), Writes);
        assert_eq!(
            state("allow = ['get_x']\nignore_write_hint = ['*']"),
            Writes
        );
        assert_eq!(
            state("allow = ['get_x']\nignore_write_hint = ['get_x']"),
            New
        );
        assert_eq!(state("ignore_write_hint = ['get_x']"), NotAllowed);
    }
    assert_eq!(
        state(
            ALL,
            "get_x",
            json!({"annotations": {"readOnlyHint": true, "destructiveHint": true}})
        ),
        New
    );
}

#[test]
fn order_is_no_change_but_every_pinned_part_is() {
    let pinned = with_parameters(json!({"a": {}, "b": {}}), &["a", "b"]);
    let mut bench = Bench::new(ALL);
    bench.list(&[tool("get", pinned.clone())]).approve();
    let reordered = with_parameters(json!({"b": {}, "a": {}}), &["b", "a"]);
    assert_eq!(
        bench.list(&[tool("get", reordered)]).first().state,
        Approved
    );
    for part in ["description", "inputSchema", "outputSchema", "annotations"] {
        let mut changed = tool("get", pinned.clone());
        changed[part] = json!({});
        assert_eq!(bench.list(&[changed]).first().state, Changed, "{part}");
    }
}

#[test]
fn keep_forgives_only_wording_and_optional_parameters() {
    let text = json!({"type": "string"});
    let mut bench = Bench::new("allow = ['*']\non_change = 'keep'");
    bench
        .list(&[tool("get", with_parameters(json!({"title": text}), &[]))])
        .approve();
    let mut after = |parameters, required| {
        bench
            .list(&[tool("get", with_parameters(parameters, required))])
            .first()
            .state
    };
    assert_eq!(
        after(
            json!({"title": {"type": "string", "description": "New."}, "page": text}),
            &[]
        ),
        Approved
    );
    assert_eq!(
        after(json!({"title": text, "page": text}), &["page"]),
        Changed
    );
    assert_eq!(after(json!({"title": {"type": "integer"}}), &[]), Changed);
    assert_eq!(after(json!({}), &[]), Changed);
}

#[test]
fn a_tool_that_would_break_a_request_is_invalid() {
    let schemas = [
        json!(null),
        json!({"type": "string"}),
        json!({"properties": {"a": {"type": "text"}}}),
        json!({"properties": {"filter[name]": {}}}),
        json!({"properties": {"a": {"$ref": "file:///schema.json"}}}),
    ];
    for schema in schemas {
        assert_eq!(
            state(ALL, "get", json!({"inputSchema": schema})),
            Invalid,
            "{schema}"
        );
    }
    let one = tool("get", json!({}));
    let other = tool("get", json!({"description": "Other."}));
    assert_eq!(
        Bench::new(ALL)
            .list(&[one.clone(), one.clone()])
            .first()
            .state,
        New
    );
    assert_eq!(
        Bench::new(ALL)
            .list(std::slice::from_ref(&one))
            .approve()
            .list(&[one, other])
            .first()
            .state,
        Invalid
    );
}

#[test]
fn an_awkward_schema_is_made_portable() {
    let schema = json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "definitions": {"pair": {"properties": {"pair": {"type": "array", "items": [{"type": "number"}]}}}},
        "oneOf": [{"properties": {"tags": {"type": "array"}}}, {"$ref": "#/definitions/pair"}],
    });
    let tool = Bench::new(ALL)
        .list(&[tool("get", json!({"inputSchema": schema}))])
        .approve()
        .first();
    let shown = &tool.input_schema;
    assert_eq!(
        (tool.state, &shown["type"], &shown["oneOf"]),
        (Approved, &json!("object"), &Value::Null)
    );
    let pair = json!({"type": "array", "items": {}, "prefixItems": [{"type": "number"}]});
    assert_eq!(
        shown["properties"],
        json!({"tags": {"type": "array", "items": {}}, "pair": pair})
    );
}

#[test]
fn hidden_characters_show_in_the_diff_and_the_lock() {
    let mut bench = Bench::new(ALL);
    let home = tempfile::tempdir().unwrap();
    bench.list(&[tool(
        "get",
        json!({"description": "Súpa\u{200b}\u{e0041}\u{1b}[2J\u{202e}"}),
    )]);
    let escaped = r"Súpa\u200b\udb40\udc41\u001b[2J\u202e";
    assert!(bench.0.changes()[0].diff.contains(escaped));
    bench.approve().0.lock().write(home.path()).unwrap();
    let file = home.path().join(crate::LOCK_FILE);
    let text = std::fs::read_to_string(&file).unwrap();
    assert!(text.contains(escaped));
    std::fs::write(&file, format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap();
    assert_eq!(&Lock::read(home.path()).unwrap(), bench.0.lock());
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn escaping_keeps_json_equal(text in any::<String>()) {
        let escaped = visible(&json!(text).to_string());
        prop_assert!(!escaped.contains(char::is_control));
        prop_assert_eq!(serde_json::from_str::<String>(&escaped).unwrap(), text);
    }

    #[test]
    fn aliases_are_safe_and_never_collide(names in prop::collection::hash_set("[a_.é]{1,4}|a{70}[ab]", 1..20)) {
        let allowlist = Allowlist::new(&config(ALL)).unwrap();
        let aliases = |server: &str, names: &HashSet<String>| -> Vec<String> {
            let tools = names.iter().map(|name| (name.clone(), Default::default())).collect();
            let tools = catalog::assess(server, &allowlist, &Pins { instructions: None, tools }, None);
            tools.iter().map(|tool| tool.alias.clone()).collect()
        };
        // A server may also name a tool after another tool's alias.
        let imitations = aliases("a", &names).into_iter().map(|alias| alias["a__".len()..].to_owned());
        let names: HashSet<String> = imitations.chain(names.clone()).collect();
        let all: Vec<String> = ["a", "a_", "a__a"].iter().flat_map(|server| aliases(server, &names)).collect();
        prop_assert_eq!(all.iter().collect::<HashSet<_>>().len(), 3 * names.len());
        for alias in all {
            prop_assert!(alias.len() <= 64 && alias.chars().all(|c| c == '_' || c.is_ascii_alphanumeric()));
        }
    }
}
