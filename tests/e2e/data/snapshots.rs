//! Sheets and snapshots in the embedded SQLite.

use super::*;
use crate::support::*;

const SHEETS: &str = "
    [sources.sheets]
    url = 'csv:sheets'
    [tools.sql]
    kind = 'sql'
    source = 'sheets'
    description = 'Prices.'
    columns.prices = ['item', 'price']";

#[test]
fn a_saved_sheet_is_served_and_followed() {
    let home = Home::new();
    home.write(
        "sheets/prices.csv",
        "\u{feff}Price list;;\r\n;;\r\nitem;price;cost\r\nSúpa;1.234,50;1\r\n;;\r\n",
    );
    let mut data = home.serve(SHEETS);
    let all = json!({"sql": "SELECT * FROM prices"});

    assert_eq!(data.rows("sql", all.clone()), json!([["Súpa", 1234.5]]));
    assert!(
        data.sql("SELECT cost FROM prices").is_err()
            && data.sql("SELECT cost FROM part0.prices").is_err()
    );

    home.write("sheets/prices.csv", "item,price,cost\nTea,2.5,1\n");
    until("the new sheet", || {
        data.rows("sql", all.clone()) == json!([["Tea", 2.5]])
    });
    home.write("sheets/prices.csv", "item,price,cost\nTea,2,5,1\n");
    let stale = eventually("the failure", || {
        data.call("sql", all.clone())
            .ok()
            .filter(|table| table["refresh_failed"] == true)
    });
    assert_eq!(stale["rows"], json!([["Tea", 2.5]]));
}

#[test]
fn a_doubtful_sheet_is_refused_until_an_option_settles_it() {
    let home = Home::new();
    home.write("sheets/prices.csv", "item;price\nTea;1.234\n");

    assert_has(
        &home.refusal(&SHEETS.replace("'item', 'price'", "'*'")),
        "prices.csv could not be loaded: line 2: `1.234` in column `price` may be 1.234 or 1234; set `decimal`",
    );
    let settled = SHEETS.replace("'csv:sheets'", "'csv:sheets'\ncsv.decimal = ','");
    let mut data = home.serve(&settled);
    assert_eq!(data.sql("SELECT price FROM prices"), Ok(json!([[1234]])));
}

#[test]
fn decimals_too_long_for_a_float_stay_exact_and_sort_by_value() {
    let home = Home::new();
    home.write(
        "sheets/prices.csv",
        "item,price\na,10.000000000000000000001\nb,9.5\nc,0.10\n",
    );
    let mut data = home.serve(SHEETS);

    let rows = data
        .sql("SELECT price FROM prices WHERE price > 9 ORDER BY price")
        .unwrap();

    assert_eq!(rows.to_string(), "[[9.5],[10.000000000000000000001]]");
}

#[test]
fn snapshots_of_two_sources_join_and_reload_on_their_fingerprint() {
    let home = shop();
    home.write("tiers.csv", "customer,tier\n1,gold\n2,tin\n");
    let mut data = home.serve(
        "[sources]
        shop.url = 'sqlite:shop.db'
        sheet.url = 'csv:tiers.csv'
        [snapshots.spent]
        source = 'shop'
        sql = 'SELECT customer, sum(cents) AS cents FROM sale GROUP BY 1'
        indexes = [['customer']]
        fingerprint = 'SELECT count(*) FROM sale'
        refresh = '20ms'
        [snapshots.tier]
        source = 'sheet'
        sql = 'SELECT * FROM tiers'
        [tools.spent]
        kind = 'query'
        snapshots = ['spent', 'tier']
        description = 'What a tier spent.'
        sql = 'SELECT cents FROM spent JOIN tier USING (customer) WHERE tier = :tier'
        params.tier.type = 'string'",
    );
    let mut gold = || data.call("spent", json!({"tier": "gold"})).unwrap();
    let as_of = |table: &Value| text(&table["as_of"]).parse::<jiff::Timestamp>().unwrap();
    assert_eq!(gold()["rows"], json!([[1045]]));
    assert!(gold()["age_seconds"].is_u64());

    home.sqlite("UPDATE sale SET cents = 100");
    let changed = jiff::Timestamp::now();
    let checked = eventually("a check since the change", || {
        Some(gold()).filter(|table| as_of(table) > changed)
    });
    assert_eq!(
        checked["rows"],
        json!([[1045]]),
        "the fingerprint is the same, so nothing is reloaded"
    );

    home.sqlite("INSERT INTO sale (id, customer, cents) VALUES (3, 1, 1)");
    let reloaded = eventually("the reload", || {
        Some(gold()["rows"].take()).filter(|rows| *rows != json!([[1045]]))
    });
    assert_eq!(reloaded, json!([[201]]));
}

#[test]
fn the_source_answers_while_a_snapshot_loads() {
    let home = shop();
    // The fingerprint never ends, so the snapshot never loads.
    let mut data = home.serve(
        "sources.shop.url = 'sqlite:shop.db'
        [snapshots.spent]
        source = 'shop'
        sql = 'SELECT customer, sum(cents) AS cents FROM sale GROUP BY 1;'
        fingerprint = 'WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n'
        [tools.spent]
        kind = 'query'
        snapshots = ['spent']
        description = 'What a customer spent.'
        sql = 'SELECT cents FROM spent WHERE customer = :id'
        params.id.type = 'integer'
        [tools.sql]
        kind = 'sql'
        snapshots = ['spent']
        description = 'Anything about spending.'
        columns.spent = ['cents']
        limits.time = '10ms'",
    );

    assert_has(
        &data.sql("SELECT cents FROM spent").unwrap_err(),
        "still loading",
    );
    let live = json!({"columns": ["cents"], "rows": [[1045]], "truncated": false});
    assert_eq!(data.call("spent", json!({"id": 1})), Ok(live));
}

#[test]
fn a_loading_snapshot_is_not_taken_for_the_table_of_its_name() {
    let home = shop();
    let mut data = home.serve(
        "sources.shop.url = 'sqlite:shop.db'
        [snapshots.sale]
        source = 'shop'
        sql = 'SELECT * FROM sale WHERE cents < 0'
        [snapshots.counted]
        source = 'shop'
        sql = 'SELECT count(*) AS sales FROM sale'
        fingerprint = 'WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n'
        [tools.counted]
        kind = 'query'
        snapshots = ['sale', 'counted']
        description = 'How many sales there are.'
        sql = 'SELECT sales FROM counted'",
    );

    assert_eq!(data.rows("counted", json!({})), json!([[3]]));
}
