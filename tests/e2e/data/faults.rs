//! One fault takes down one tool, or one table of it, and it comes back by itself.

use super::*;
use crate::support::*;

const UNCLEAR_DATES: &str = "day,n\n01/02/2026,4\n03/04/2026,5\n";
const TOOLS: &str = "
    sources.shop.url = 'sqlite:shop.db'
    sources.sheets.url = 'csv:sheets'
    tools.sql = { kind = 'sql', source = 'shop', description = 'A tool.', columns = { customer = ['name'], sale = ['id'] } }
    tools.visits = { kind = 'query', source = 'sheets', description = 'A tool.', sql = 'SELECT sum(n) FROM visits' }
    tools.prices = { kind = 'query', source = 'sheets', description = 'A tool.', sql = 'SELECT sum(n) FROM prices' }
";

fn home_with_sheets(visits: &str) -> Home {
    let home = shop();
    home.write("sheets/visits.csv", visits);
    home.write("sheets/prices.csv", "item,n\na,7\n");
    home
}

fn fault(data: &mut Data, tool: &str) -> String {
    data.definition(tool)["_meta"]["onlooker/fault"]
        .as_str()
        .unwrap_or_default()
        .to_owned()
}

#[test]
fn a_bad_sheet_spoils_no_other_and_is_read_once() {
    let home = home_with_sheets(UNCLEAR_DATES);
    let mut data = home.serve(TOOLS);

    let told = data.call("visits", json!({})).unwrap_err();

    assert_has(
        &told,
        "visits.csv could not be loaded, because of its line 2",
    );
    assert!(!told.contains("01/02"), "{told}");
    assert_has(&fault(&mut data, "visits"), "01/02/2026");
    home.write("sheets/prices.csv", "item,n\na,80\n");
    until("the other sheet to be read again", || {
        data.rows("prices", json!({})) == json!([[80]])
    });
    assert_eq!(data.log().matches("WARN sheets/visits.csv").count(), 1);
    home.write("sheets/visits.csv", "day,n\n2026-02-01,4\n");
    until("the sheet to come back", || {
        data.call("visits", json!({})).is_ok()
    });
    assert_eq!(fault(&mut data, "visits"), "");
}

#[test]
fn a_sheet_that_goes_bad_is_stale_and_its_neighbour_is_not() {
    let home = home_with_sheets("day,n\n2026-02-01,4\n");
    let mut data = home.serve(TOOLS);

    home.write("sheets/visits.csv", UNCLEAR_DATES);

    until("the sheet to be stale", || {
        data.call("visits", json!({})).unwrap()["refresh_failed"] == true
    });
    home.write("sheets/prices.csv", "item,n\na,80\n");
    until("the other sheet to be read again", || {
        data.rows("prices", json!({})) == json!([[80]])
    });
    assert_eq!(
        data.call("prices", json!({})).unwrap()["refresh_failed"],
        Value::Null
    );
    let visits = data.call("visits", json!({})).unwrap();
    assert_eq!(
        (&visits["rows"], &visits["refresh_failed"]),
        (&json!([[4]]), &json!(true))
    );
}

#[test]
fn a_renamed_column_fails_only_its_table_and_is_no_mistake_of_the_model() {
    let home = home_with_sheets("day,n\n2026-02-01,4\n");
    let mut data = home.serve(TOOLS);
    let description = data.description("sql");

    home.sqlite("ALTER TABLE customer RENAME name TO called");

    let call = json!({"name": "sql", "arguments": {"sql": "SELECT count(name) FROM customer"}});
    let result = data.request("tools/call", call)["result"].take();
    assert_eq!(
        result["content"][0]["text"],
        "the listed table `customer` cannot be read: it has no column `name`"
    );
    assert_eq!(result["_meta"], Value::Null);
    assert_eq!(data.sql("SELECT count(*) FROM sale"), Ok(json!([[3]])));
    let described = data.call("describe_sql", json!({"tables": ["customer"]}));
    assert_has(&described.unwrap_err(), "it has no column `name`");
    assert_has(&data.sql("DESCRIBE customer").unwrap_err(), "`name`");
    assert_has(&fault(&mut data, "sql"), "`name`");
    home.sqlite("ALTER TABLE customer RENAME called TO name");
    until("the table to come back", || {
        data.sql("SELECT count(name) FROM customer").is_ok()
    });
    assert_eq!(data.description("sql"), description);
}

#[test]
fn a_database_that_is_missing_at_the_start_is_picked_up() {
    let home = Home::new();
    home.write("sheets/prices.csv", "item,n\na,7\n");
    let mut data = home.serve(TOOLS);
    assert_has(
        &data.sql("SELECT count(*) FROM sale").unwrap_err(),
        "there is no file",
    );

    home.sqlite(SHOP);

    until("the tool to come back", || {
        data.sql("SELECT count(*) FROM sale").is_ok()
    });
    assert_has(&data.description("sql"), "customer(name TEXT)");
}

#[test]
fn a_misspelt_setting_is_never_passed_over() {
    let home = home_with_sheets("day,n\n2026-02-01,4\n");

    for (setting, cause) in [
        (
            "sales.where = 'id > 1'",
            "`sales`, and there is no such table",
        ),
        ("sale.where = 'idd > 1'", "its `where` fails"),
        (
            "sale.columns.cent.minor_units = 2",
            "it has no column `cent`",
        ),
    ] {
        let mut data = home.serve(&format!("sources.shop.tables.{setting}\n{TOOLS}"));
        assert_has(&data.sql("SELECT count(*) FROM sale").unwrap_err(), cause);
    }
}

#[test]
fn with_no_tool_left_every_fault_is_listed() {
    let home = Home::new();
    home.write("sheets/visits.csv", UNCLEAR_DATES);

    let refusal = home.refusal(TOOLS);

    let (_, last_words) = refusal.rsplit_once("onlooker: ").unwrap();
    for fault in [
        "tools.sql: there is no file",
        "tools.prices: no such table",
        "01/02/2026",
    ] {
        assert_has(last_words, fault);
    }
}

const NOTES: &str = "
    sources.shop = { url = 'sqlite:shop.db', dbt = 'manifest.json', tables.notes.where = 'id > 0' }
    tools.sql = { kind = 'sql', source = 'shop', description = 'A tool.', columns.notes = ['*'] }";
const MANIFEST: &str = r#"{"nodes": {"model.notes": {"resource_type": "model", "name": "notes", "description": "From dbt."}}}"#;

#[test]
fn a_star_never_grows_and_dbt_is_kept() {
    let home = Home::new();
    home.sqlite("CREATE TABLE notes (id, old); INSERT INTO notes VALUES (1, 2)");
    home.write("manifest.json", MANIFEST);
    let mut data = home.serve(NOTES);

    home.sqlite("ALTER TABLE notes ADD card DEFAULT 'zq4242'; ALTER TABLE notes DROP old");

    until("the dropped column to go", || {
        data.sql("SELECT * FROM notes") == Ok(json!([[1]]))
    });
    assert_has(&data.description("sql"), "notes(id)\n  From dbt.");
    home.sqlite("ALTER TABLE notes RENAME id TO renamed");
    assert!(data.sql("SELECT * FROM notes").is_err());
    home.sqlite("ALTER TABLE notes RENAME renamed TO id");
    until("the table to come back", || {
        data.sql("SELECT * FROM notes") == Ok(json!([[1]]))
    });
}

#[test]
fn a_stale_note_or_a_missing_manifest_stops_no_query() {
    let home = Home::new();
    home.sqlite("CREATE TABLE notes (id); INSERT INTO notes VALUES (1)");
    let stale = "tables.legacy.note = 'Old.', tables.notes.columns.gone.note = 'Old.', dbt";
    let mut data = home.serve(&NOTES.replace("dbt", stale));

    assert_eq!(data.sql("SELECT * FROM notes"), Ok(json!([[1]])));
    for cause in ["`legacy`", "`gone`", "manifest.json"] {
        assert_has(&fault(&mut data, "sql"), cause);
    }
    home.write("manifest.json", MANIFEST);
    until("the manifest to be read", || {
        data.description("sql").contains("From dbt.")
    });
    assert!(!fault(&mut data, "sql").contains("manifest"));
}
