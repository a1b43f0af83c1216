//! Figures are checked, sums are exact, and tables, files and charts come from the rows.

use crate::support::*;

on_both_platforms!(
    the_asker_sees_only_the_repaired_answer,
    a_figure_that_stays_wrong_is_named,
    a_table_a_file_and_a_chart_come_from_the_rows,
    a_follow_up_uses_the_earlier_rows,
    a_private_answers_files_stay_private,
);

const EVERYTHING: &str = "SELECT restaurant, orders FROM r1";

fn offer_sales(app: &App) {
    let rows = [
        ("Green Spoon", 412),
        ("Kaffi Þórs", 377),
        ("=SUM(A1:A9)", 158),
    ];
    offer_report(
        app,
        json!(rows.map(|(name, orders)| json!({"restaurant": name, "orders": orders}))),
    );
}

fn the_asker_sees_only_the_repaired_answer(app: &App, chat: &Chat) {
    offer_sales(app);
    app.model.steps([
        report(),
        say("There were 863 orders."),
        say("There were 947 orders."),
    ]);
    app.serve(chat);

    chat.mention("How many?");

    assert!(chat.sees("947 orders").text.contains("Looked up"));
    assert!(!chat.sent().contains("863 orders"));
    assert!(
        app.model.requests()[2]
            .texts("user")
            .last()
            .unwrap()
            .contains("863")
    );
    assert_eq!(app.exchange("How many?")["unverified"], json!([]));
}

fn a_figure_that_stays_wrong_is_named(app: &App, chat: &Chat) {
    offer_sales(app);
    app.model.steps([
        report(),
        query("SELECT 1250 AS visitors"),
        say("We had 1,250 visitors."),
    ]);
    app.serve(chat);

    let question = chat.mention("How many visitors?");

    assert_eq!(chat.sees("1,250 visitors").text.matches("1,250").count(), 2);
    assert_eq!(
        app.exchange("How many visitors?")["unverified"],
        json!(["1,250"])
    );
    assert_eq!(app.model.requests().len(), 4);

    app.model.steps([say("Yes, 1,250, and 412 orders.")]);
    chat.under(&question).mention("Are you sure?");
    chat.sees("and 412 orders");
    assert_eq!(
        app.exchange("Are you sure?")["unverified"],
        json!(["1,250"])
    );
}

fn a_table_a_file_and_a_chart_come_from_the_rows(app: &App, chat: &Chat) {
    offer_sales(app);
    let table = show("table", "SELECT * FROM r1 WHERE restaurant = 'kaffi thors'");
    app.model.steps([
        report(),
        table,
        show("csv", EVERYTHING),
        show("bar", EVERYTHING),
        say("Attached."),
    ]);
    app.serve(chat);

    chat.mention("Show me.");

    until("two files", || chat.files().len() == 2);
    assert!(chat.sees("Kaffi Þórs").text.contains("377") && !chat.shown().contains("Green Spoon"));
    let (charts, sheets): (Vec<_>, Vec<_>) = chat
        .files()
        .into_iter()
        .partition(|file| file.name.ends_with(".png"));
    assert!(charts[0].bytes.starts_with(b"\x89PNG"));
    assert!(String::from_utf8_lossy(&sheets[0].bytes).contains("\n'=SUM(A1:A9),158"));
}

fn a_follow_up_uses_the_earlier_rows(app: &App, chat: &Chat) {
    offer_sales(app);
    app.model.steps([report(), say("Green Spoon leads.")]);
    app.serve(chat);
    let question = chat.mention("Who leads?");
    chat.sees("Green Spoon leads");

    app.model
        .steps([show("line", EVERYTHING), say("Drawn: 377 is second.")]);
    chat.under(&question).mention("Now as a chart.");

    until("the chart", || chat.files().len() == 1);
    assert_eq!(app.mcp.called(), ["get_report"]);
    assert_eq!(app.exchange("Now as a chart.")["notices"], json!([]));
}

fn a_private_answers_files_stay_private(app: &App, chat: &Chat) {
    offer_sales(app);
    app.model
        .steps([report(), show("csv", EVERYTHING), say("Attached.")]);
    app.serve(chat);

    chat.slash_privately("As a file.");

    let post = chat.sees_post("the file", |post| !post.files.is_empty());
    assert_eq!(post.only_for.as_deref(), Some(chat.alice));
}

#[test]
fn a_big_result_costs_little_and_sums_exactly() {
    let app = app();
    let rows: Vec<_> = (0..2500)
        .map(|n| format!(r#"{{"invoice": "INV-{n}", "amount": 90071992547409.93}}"#))
        .collect();
    offer_report(&app, format!("[{}]", rows.join(",")));
    app.model.steps([
        report(),
        query("SELECT sum(amount) FROM r1"),
        say("It is 225,179,981,368,524,825."),
    ]);

    let exchange = app.ask("What is the total?");

    let results = results(&app);
    assert!(results[0].len() < 8192 && results[0].contains("r1: 2500 rows"));
    assert!(
        results[1].contains("|225179981368524825|"),
        "{}",
        results[1]
    );
    assert_eq!(exchange["notices"], json!([]));
}

#[test]
fn an_amount_in_stripes_convention_is_in_cents() {
    let app = app();
    let invoice =
        |due| json!({"amount_due": due, "attempt_count": 3, "currency": "usd", "livemode": true});
    for result in [
        invoice(129_900),
        json!({"data": [invoice(129_900), invoice(5000)]}),
    ] {
        offer_report(&app, result);
        let flagged = |answer: &str| {
            app.model.steps([report(), say(answer)]);
            app.ask("What is due?")["unverified"].clone()
        };

        assert_eq!(flagged("$1,299.00 is due, after 3 attempts."), json!([]));
        assert_eq!(flagged("$129,900 is due."), json!(["$129,900"]));
    }
}

#[test]
fn a_count_of_one_page_carries_a_notice() {
    let app = app();
    offer_report(
        &app,
        json!({"companies": vec![json!({"state": "active"}); 50], "total": 731}),
    );

    app.model.steps([report(), say("There are 50 companies.")]);
    assert!(notices(&app.ask("How many?"), "truncated")[0].contains("get_report"));
    assert!(results(&app)[0].contains("Partial result"));

    app.model.steps([report(), say("There are 731 companies.")]);
    assert_eq!(app.ask("How many in all?")["notices"], json!([]));
}

#[test]
fn a_query_can_only_read_the_results() {
    let app = app();
    offer_sales(&app);
    let stray = app.path("stray.db");
    let attempts = [
        "WITH x AS (SELECT 1) DELETE FROM r1".to_owned(),
        format!("SELECT 1; ATTACH '{}' AS stray", stray.display()),
        "SELECT question FROM exchanges".to_owned(),
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT zeroblob(999999) || i FROM n ORDER BY -i".to_owned(),
        "SELECT count(*) FROM r1".to_owned(),
    ];
    let replies = [report()]
        .into_iter()
        .chain(attempts.iter().map(|sql| query(sql)))
        .chain([say("Done.")]);
    app.model.steps(replies.collect::<Vec<_>>());

    let exchange = app.ask("Try these.");

    assert_eq!(
        statuses(&exchange),
        ["ok", "error", "error", "error", "error", "ok"]
    );
    let results = results(&app);
    assert!(results[4].contains("limit") && results[5].ends_with("|3|") && !stray.exists());
}

#[test]
fn a_repair_round_that_fails_shows_no_unchecked_table() {
    let app = app();
    offer_sales(&app);
    app.model.steps([
        report(),
        say("We had 863 orders."),
        show("table", "SELECT restaurant, 98765 AS revenue FROM r1"),
        ModelReply::fail(400, "No."),
    ]);

    let exchange = app.ask("How many?");

    assert_eq!(exchange["answer"], "We had 863 orders.");
    assert_eq!(exchange["unverified"], json!(["863"]));
    assert_eq!(items(&exchange["exhibits"]).len(), 0);
}

#[test]
fn a_deadline_in_a_repair_round_keeps_the_answers_table() {
    let app = app();
    offer_sales(&app);
    app.configure(json!({"limits": {"deadline": "3s"}}));
    let endless =
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n";
    app.model.steps([
        report(),
        show("table", EVERYTHING),
        say("We had 863 orders; see the table."),
        query(endless),
        query(endless),
    ]);

    let exchange = app.ask("How many?");

    assert_eq!(exchange["unverified"], json!(["863"]));
    assert!(
        exchange["exhibits"][0].to_string().contains("Green Spoon"),
        "{exchange:#}"
    );
}

#[test]
fn an_unknown_form_of_exhibit_is_refused_with_the_known_ones() {
    let app = app();
    offer_sales(&app);
    app.model
        .steps([report(), show("pie", EVERYTHING), say("No pie.")]);

    app.ask("Draw it.");

    assert!(results(&app)[1].contains("bar"), "{:?}", results(&app));
}
