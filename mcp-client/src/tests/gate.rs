use proptest::prelude::*;
use serde_json::{Value, json};

use super::{Bench, SERVER, seeded, tool};
use crate::failure::Failure;
use crate::{Catalog, Identity, Permit, Refusal, ToolId};

const NAMES: [&str; 4] = ["get_a", "get_b", "get_and_delete", "delete_a"];
/// The third name reads, by its first verb, but is not allowed. The fourth is allowed only by a pattern.
const SETTINGS: &str = "allow = ['get_?', 'delete_*']";
/// The version of a definition that admits to writing.
const WRITER: u8 = 2;

#[derive(Clone, Debug)]
enum Step {
    List(Vec<(usize, u8)>),
    Fail,
    Approve(usize),
    Ask(usize),
}

fn issue(catalog: &Catalog, name: &str, arguments: &Value) -> Result<Permit, Refusal> {
    let tool = catalog
        .tool(&ToolId::new(SERVER, name))
        .ok_or(Refusal::Unknown)?;
    Permit::issue(catalog, tool, arguments, Identity::default())
}

fn version(name: usize, version: u8) -> Value {
    tool(
        NAMES[name],
        json!({"description": format!("v{version}"), "annotations": {"readOnlyHint": version != WRITER}}),
    )
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let name = || 0..NAMES.len();
    let step = prop_oneof![
        3 => prop::collection::vec((name(), 0..=WRITER), 0..6).prop_map(Step::List),
        1 => Just(Step::Fail),
        4 => name().prop_map(Step::Approve),
        4 => name().prop_map(Step::Ask),
    ];
    prop::collection::vec(step, 0..60)
}

/// The one version of a tool in a listing, if the settings let it be used.
fn usable(listing: &[(usize, u8)], name: usize) -> Option<u8> {
    let mut versions = listing
        .iter()
        .filter(|listed| listed.0 == name)
        .map(|listed| listed.1);
    versions
        .next()
        .filter(|first| name < 2 && *first != WRITER && versions.all(|other| other == *first))
}

proptest! {
    #![proptest_config(seeded())]

    /// Permits are kept, as by a slow question, and tried again after every later step.
    #[test]
    fn a_call_goes_out_exactly_when_the_server_lists_the_pinned_definition(steps in steps()) {
        let mut bench = Bench::new(SETTINGS);
        let mut listing = None;
        let mut reviewed = [None; NAMES.len()];
        let mut permits = Vec::new();
        for step in steps {
            match step {
                Step::List(tools) => {
                    bench.list(&tools.iter().map(|&(name, v)| version(name, v)).collect::<Vec<_>>());
                    listing = Some(tools);
                }
                Step::Fail => {
                    bench.0.failed(SERVER, &Failure::Timeout);
                    listing = None;
                }
                Step::Approve(name) => {
                    bench.approve_only(|tool| tool == Some(NAMES[name]));
                    reviewed[name] = listing.as_ref().map_or(reviewed[name], |listing| usable(listing, name));
                }
                Step::Ask(name) => {
                    let catalog = bench.0.catalog();
                    let permit = issue(&catalog, NAMES[name], &json!({}));
                    let live = listing.as_ref().map_or(reviewed[name], |listing| usable(listing, name));
                    prop_assert_eq!(permit.is_ok(), live.is_some() && live == reviewed[name]);
                    permits.extend(permit.map(|permit| (permit, name, live)));
                }
            }
            // Without a listing there is no connection to send on.
            let Some(listing) = &listing else { continue };
            for (permit, name, offered) in &permits {
                let unchanged = usable(listing, *name) == *offered && reviewed[*name] == *offered;
                prop_assert_eq!(permit.confirm(&bench.0.catalog()).is_ok(), unchanged);
            }
        }
    }
}

#[test]
fn arguments_are_checked_against_the_pin() {
    let schema =
        |parameters| json!({"inputSchema": {"properties": parameters, "required": ["id"]}});
    let mut parameters = json!({"id": {"type": "integer"}, "zone": {"type": "string"}});
    let mut bench = Bench::new("allow = ['*']\non_change = 'keep'");
    bench
        .list(&[tool("get", schema(parameters.clone()))])
        .approve();
    parameters["force"] = json!({"type": "boolean"});
    let catalog = bench.list(&[tool("get", schema(parameters))]).0.catalog();
    let sent = |arguments: &str| {
        let permit = issue(&catalog, "get", &serde_json::from_str(arguments).unwrap());
        permit.map_or_else(
            |refusal| refusal.to_string(),
            |permit| json!(permit.arguments()).to_string(),
        )
    };
    assert_eq!(
        sent(r#"{"id": 9007199254740993123, "zone": null}"#),
        r#"{"id":9007199254740993123}"#
    );
    assert!(sent("{}").contains(r#""id" is a required property"#));
    assert!(sent(r#"{"id": "x"}"#).contains(r#"id is not of type "integer""#));
    assert!(sent(r#"{"id": 1, "force": true}"#).contains(r#"no parameter "force""#));
    assert!(sent("[1]").contains("one JSON object"));
}

#[test]
fn a_schema_that_refers_to_itself_still_gives_a_verdict() {
    let schema =
        json!({"$ref": "#", "properties": {"a": {"$ref": "#/properties/a"}}, "required": ["b"]});
    let mut bench = Bench::new("allow = ['*']");
    let catalog = bench
        .list(&[tool("get", json!({"inputSchema": schema}))])
        .approve()
        .0
        .catalog();
    assert!(issue(&catalog, "get", &json!({"a": 1})).is_err());
}
