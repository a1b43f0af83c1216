//! `onlooker init` on PostgreSQL.

use crate::postgres::Postgres;
use crate::support::*;

#[test]
fn a_broad_role_is_refused_with_the_grants_that_lead_to_an_answer() {
    let (postgres, app) = (Postgres::new(), app());
    postgres
        .sql("CREATE TABLE cook (name text, password text); INSERT INTO cook VALUES ('Lupe', 'x')");
    std::fs::remove_file(app.path("onlooker.toml")).unwrap();
    app.set_env("ANTHROPIC_API_KEY", MODEL_KEY);
    app.set_env("ANTHROPIC_BASE_URL", &app.model.base_url("anthropic"));
    ["SLACK_BOT_TOKEN", "DISCORD_TOKEN"]
        .iter()
        .for_each(|name| app.set_env(name, ""));
    let init = |role: &str| {
        app.run(&[
            "init",
            "--yes",
            &postgres.url_as(&format!("{role}:Zqsesame")),
        ])
    };

    let refused = init("postgres");
    assert!(
        refused.err.contains("it is a superuser") && !refused.text().contains("Zqsesame"),
        "{refused:#?}"
    );
    assert!(refused.code == 2 && !app.path("data.toml").exists());
    postgres.sql(
        &refused
            .err
            .lines()
            .filter(|line| line.ends_with(';'))
            .collect::<String>(),
    );
    init("onlooker_reader").ok();

    app.model.steps([
        call("data__select_rows", json!({"sql": "SELECT name FROM cook"})),
        say("Lupe."),
    ]);
    assert!(
        app.ask("Who cooks?")["lookups"][0]
            .to_string()
            .contains("Lupe")
    );
    let holds_password = |name| {
        std::fs::read_to_string(app.path(name))
            .unwrap()
            .contains("Zqsesame")
    };
    assert_eq!(
        [".env", "data.toml", "onlooker.toml"].map(holds_password),
        [true, false, false]
    );
}

#[test]
fn a_narrow_role_is_offered_the_columns_that_it_may_read() {
    let (postgres, app) = (Postgres::new(), app());
    postgres.sql(
        "CREATE TABLE cook (name text, wage int); CREATE TABLE payslip (amount int);
         CREATE ROLE narrow LOGIN; GRANT SELECT (name) ON cook TO narrow",
    );

    app.run(&["data", "init", &postgres.url_as("narrow")]).ok();

    let written = std::fs::read_to_string(app.path("data.toml")).unwrap();
    assert!(
        written.contains(r#"cook = ["name"]"#) && !written.contains("payslip"),
        "{written}"
    );
}
