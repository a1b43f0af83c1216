//! `onlooker data init`, for someone who takes what it proposes.

use super::*;
use crate::support::*;

const COMPANY: &str = r#"
    CREATE TABLE accounts (id INTEGER PRIMARY KEY, name TEXT, is_deleted BOOLEAN, credit_cents INT, config TEXT, ref TEXT);
    INSERT INTO accounts VALUES (1, 'Apex', 0, 1050, '{"smtp": {"password": "x"}}', 'ann@example.com'),
        (2, 'Apex Old', 1, 1, NULL, NULL), (3, 'Birch', NULL, 1, NULL, NULL);
    CREATE TABLE users (id INTEGER PRIMARY KEY, first_name TEXT, pw TEXT, salary INT, deleted_at TEXT);
    CREATE VIEW logins AS SELECT id, upper(pw) AS shown FROM users;
    CREATE TABLE token_usage (input_tokens INT, pass_rate REAL, amount INT);
    CREATE TABLE fees (currency TEXT, fee_cents INT); INSERT INTO fees VALUES ('JPY', 500);
    CREATE TABLE settings (name TEXT, value TEXT);
    CREATE TABLE api_tokens (label TEXT);
    CREATE TABLE django_session (session_data TEXT);
    CREATE TABLE regions (id INTEGER PRIMARY KEY, name TEXT);
    CREATE TABLE "order ""x""" ("group" TEXT);
    CREATE VIEW broken AS SELECT json_extract(name, '$.a') AS a FROM accounts;"#;

/// What it printed, and the file that it wrote.
fn init(home: &Home, options: &[&str]) -> (String, String) {
    let _ = std::fs::remove_file(home.path("data.toml"));
    let report = Output::of(
        home.command(&[&["init", "sqlite:shop.db"], options].concat()),
        "",
    )
    .ok();
    (
        report,
        std::fs::read_to_string(home.path("data.toml")).unwrap(),
    )
}

fn company() -> Home {
    let home = Home::new();
    home.sqlite(COMPANY);
    home
}

#[test]
fn what_looks_private_is_left_out_and_listed() {
    let home = company();

    let (report, written) = init(&home, &[]);

    for part in [
        "secret:\n  accounts.config, api_tokens, logins.shown, settings.value, users.pw\n",
        "personal:\n  accounts.ref, users.salary\n",
        "framework:\n  django_session\n",
        "cannot be read:\n  broken (malformed JSON",
    ] {
        assert_has(&report, part);
    }
    let file: toml::Table = written.parse().unwrap();
    assert_eq!(
        json!(file["tools"]["select_rows"]["columns"]),
        json!({
            "accounts": ["id", "name", "is_deleted", "credit_cents"], "fees": ["currency", "fee_cents"], "logins": ["id"],
            "order \"x\"": ["group"], "regions": ["id", "name"], "settings": ["name"],
            "token_usage": ["input_tokens", "pass_rate", "amount"], "users": ["id", "first_name", "deleted_at"],
        })
    );
    assert_eq!(
        Output::of(home.command(&["init", "sqlite:shop.db"]), "").code,
        2,
        "it must not overwrite"
    );
}

#[test]
fn deleted_rows_and_cents_are_dealt_with_and_named_things_get_searches() {
    let home = company();

    let (report, written) = init(&home, &["--timezone", "Asia/Tokyo"]);

    assert_has(
        &report,
        "accounts (is_deleted IS NOT TRUE), users (deleted_at IS NULL)",
    );
    assert_has(&report, "major units in:\n  accounts.credit_cents\n");
    assert_has(
        &report,
        "data.toml:\n  fees.fee_cents, token_usage.amount\n",
    );
    assert_has(&written, "timezone = \"Asia/Tokyo\"");
    assert!(
        written.contains("find_users") && !written.contains("find_regions"),
        "{written}"
    );
    let mut data = home.serve(&written);
    let mut rows = |sql: &str| data.rows("select_rows", json!({"sql": sql}));
    assert_eq!(rows("SELECT sum(credit) FROM accounts"), json!([[10.51]]));
    assert_eq!(
        rows(r#"SELECT count("group") FROM "order ""x""""#),
        json!([[0]])
    );
    assert_eq!(
        data.rows("find_accounts", json!({"query": "apeks apex"})),
        json!([[1, "Apex"]])
    );
}

#[test]
fn an_admin_can_take_back_and_leave_out_more() {
    let home = company();

    let (report, written) = init(
        &home,
        &[
            "--include",
            "USERS.salary,api_tokens",
            "--exclude",
            "accounts",
        ],
    );

    assert_has(
        &written,
        r#"users = ["id", "first_name", "salary", "deleted_at"]"#,
    );
    assert_has(&written, r#"api_tokens = ["label"]"#);
    assert!(!written.contains("accounts"), "{written}");
    assert_has(&report, "you excluded them:\n  accounts\n");
    let misspelt = Output::of(
        home.command(&["init", "sqlite:shop.db", "--exclude", "users.sallary"]),
        "",
    );
    assert_eq!(misspelt.code, 2);
    assert_has(&misspelt.err, "users.sallary");
}

/// What `init` wrote for a database.
struct Proposal {
    report: String,
    file: Value,
}

impl Proposal {
    fn of(schema: &str, options: &[&str]) -> Self {
        let home = Home::new();
        home.sqlite(schema);
        let (report, written) = init(&home, options);
        let file = json!(written.parse::<toml::Table>().unwrap());
        Self { report, file }
    }

    fn settings(&self, table: &str) -> &Value {
        &self.file["sources"]["main"]["tables"][table]
    }

    fn column(&self, name: &str) -> &Value {
        let (table, column) = name.split_once('.').unwrap();
        &self.settings(table)["columns"][column]
    }

    #[track_caller]
    fn assert_offers(&self, names: &str, expected: bool) {
        let is_wrong = |name: &&str| {
            let (table, column) = name.split_once('.').unwrap();
            let listed = self.file["tools"]["select_rows"]["columns"][table].as_array();
            listed.is_some_and(|columns| columns.contains(&json!(column))) != expected
        };
        let wrong: Vec<&str> = names.split_whitespace().filter(is_wrong).collect();
        assert!(wrong.is_empty(), "{wrong:?} in {}", self.report);
    }
}

/// More rows than `init` samples.
const MANY: &str = "CREATE TEMP TABLE n AS
    WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 500) SELECT i FROM n;";

#[test]
fn an_amount_is_converted_only_if_it_is_surely_in_cents() {
    let schema = format!(
        "{MANY}
        CREATE TABLE products (price_cents INT, price_currency TEXT); INSERT INTO products VALUES (500, 'JPY');
        CREATE TABLE payments (id INTEGER PRIMARY KEY, amount_cents INT, currency TEXT);
        INSERT INTO payments SELECT i, 1000, iif(i > 300, 'JPY', 'USD') FROM n;
        CREATE TABLE refunds (payment INT REFERENCES payments, back_cents INT);
        CREATE TABLE rates (price_micro_cents INT, cost_milli_cents INT, cost_micros INT, duration_micros INT);
        CREATE TABLE orders (id INT, total_cents INT, currency TEXT); INSERT INTO orders VALUES (1, 1050, 'usd');
        CREATE VIEW copied AS SELECT id, o.total_cents AS total FROM orders o;
        CREATE VIEW again AS SELECT total AS worth FROM copied;
        CREATE VIEW computed AS SELECT total_cents / 100 AS total FROM orders;
        CREATE VIEW paid AS SELECT amount_cents FROM payments;"
    );

    let proposal = Proposal::of(&schema, &[]);

    for name in ["orders.total_cents", "copied.total", "again.worth"] {
        assert_eq!(proposal.column(name), &json!({"minor_units": 2}), "{name}");
    }
    let doubtful = "products.price_cents payments.amount_cents refunds.back_cents rates.price_micro_cents \
        rates.cost_milli_cents rates.cost_micros computed.total paid.amount_cents";
    for name in doubtful.split_whitespace() {
        assert!(proposal.column(name)["note"].is_string(), "{name}");
        assert_has(&proposal.report, name);
    }
    assert!(
        !proposal
            .column("rates.cost_micros")
            .to_string()
            .contains("cents")
    );
    assert!(proposal.column("rates.duration_micros").is_null());
    assert!(proposal.column("copied.id").is_null());
}

#[test]
fn whole_amounts_are_in_doubt_where_any_is_beside_a_currency() {
    let proposal = Proposal::of(
        "CREATE TABLE invoices (total INT, amount_due INT, currency TEXT, tax_amount REAL, seats INT);
        CREATE TABLE prices (unit_amount INT);",
        &[],
    );

    assert_has(
        &proposal.report,
        "data.toml:\n  invoices.amount_due, invoices.total, prices.unit_amount\n",
    );
}

#[test]
fn deleted_rows_are_judged_by_the_whole_table() {
    let schema = format!(
        "{MANY}
        CREATE TABLE old (id INT, deleted_at DATETIME); INSERT INTO old SELECT i, iif(i <= 200, '2020-01-01', NULL) FROM n;
        CREATE TABLE minus (is_deleted INT); INSERT INTO minus VALUES (0), (-1);
        CREATE TABLE changes (deleted INT); INSERT INTO changes SELECT iif(i > 200, 7, 0) FROM n;
        CREATE TABLE commit_stats (added INT, deleted INT);
        CREATE TABLE gone (deleted_at DATETIME); INSERT INTO gone VALUES ('2020-01-01');
        CREATE TABLE mixed (deleted_at DATETIME); INSERT INTO mixed VALUES (NULL), ('0001-01-01 00:00:00');
        CREATE TABLE required (deleted_at DATETIME NOT NULL DEFAULT '0001-01-01');"
    );

    let proposal = Proposal::of(&schema, &["--exclude", "old.deleted_at"]);

    assert_eq!(proposal.settings("old")["where"], "deleted_at IS NULL");
    assert_eq!(
        proposal.settings("minus")["where"],
        "coalesce(is_deleted, 0) = 0"
    );
    assert_has(
        &proposal.report,
        "tables:\n  changes.deleted, commit_stats.deleted, gone.deleted_at, mixed.deleted_at, required.deleted_at\n",
    );
    for table in ["changes", "commit_stats", "gone", "mixed", "required"] {
        let settings = proposal.settings(table);
        assert!(
            settings["where"].is_null() && settings["note"].is_string(),
            "{table}"
        );
    }
}

#[test]
fn deleted_rows_are_known_under_many_names() {
    let names = "deleted_at_utc soft_deleted_at removed_at delete_time DeletionTime del_flag delete_flag is_del \
        _sdc_deleted_at _ab_cdc_deleted_at";
    let columns: Vec<&str> = names.split_whitespace().collect();

    let proposal = Proposal::of(
        &format!("CREATE TABLE t ({} TEXT)", columns.join(" TEXT, ")),
        &[],
    );

    for name in columns {
        assert_has(proposal.settings("t")["where"].as_str().unwrap(), name);
    }
}

#[test]
fn a_column_is_judged_with_its_table() {
    let proposal = Proposal::of(
        "CREATE TABLE addresses (line1 TEXT, latitude REAL, city TEXT);
        CREATE TABLE bank_accounts (number TEXT); CREATE TABLE phone_numbers (number TEXT);
        CREATE TABLE recovery_codes (code TEXT); CREATE TABLE verification (identifier TEXT, value TEXT);
        CREATE TABLE EmployeePayHistory (Rate REAL); CREATE TABLE pay_stubs (gross INT); CREATE TABLE bonuses (amount INT);
        CREATE TABLE medical_records (condition TEXT); CREATE TABLE disciplinary_actions (details TEXT);
        CREATE TABLE employee_details (bonus INT, age INT, hourly_rate INT, salary INT, monthly INT AS (max(salary, 0) / 12),
            desk INT, floor INT AS (desk / 100));
        CREATE TABLE devices (name TEXT, key TEXT); INSERT INTO devices VALUES ('a', 'JBSWY3DPEHPK3PXP');
        CREATE TABLE flags (key TEXT); INSERT INTO flags VALUES ('dark_mode');
        CREATE TABLE wp_postmeta (meta_key TEXT, meta_value TEXT); CREATE TABLE wp_options (option_name TEXT, option_value TEXT);
        CREATE TABLE product_options (value TEXT); CREATE TABLE audit_log (actor TEXT, action TEXT, changes TEXT);
        CREATE TABLE audits (site TEXT); CREATE TABLE activity_logs (minutes INT); CREATE TABLE telescopes (name TEXT);
        CREATE TABLE daily_tokens (input_tokens INT); CREATE TABLE projects (hourly_rate INT, software_version TEXT);
        INSERT INTO projects VALUES (90, '1.4.2.0');",
        &[],
    );

    proposal.assert_offers(
        "addresses.line1 addresses.latitude bank_accounts.number phone_numbers.number recovery_codes.code \
         verification.identifier verification.value EmployeePayHistory.Rate pay_stubs.gross bonuses.amount \
         medical_records.condition disciplinary_actions.details employee_details.bonus employee_details.age \
         employee_details.hourly_rate employee_details.monthly devices.key wp_postmeta.meta_value \
         wp_options.option_value audit_log.actor",
        false,
    );
    proposal.assert_offers(
        "addresses.city employee_details.floor flags.key wp_postmeta.meta_key product_options.value audits.site \
         activity_logs.minutes telescopes.name daily_tokens.input_tokens projects.hourly_rate projects.software_version",
        true,
    );
}

#[test]
fn ids_that_join_tables_are_no_secrets() {
    let random = "3MmlLr7kdI5Hu7ix0snN0B15";
    let schema = format!(
        "CREATE TABLE dim_customer (customer_key TEXT); CREATE TABLE dim_product (product_key TEXT);
        CREATE TABLE fct_orders (order_key TEXT, customer_key TEXT, product_key TEXT, store_sk TEXT);
        INSERT INTO fct_orders VALUES ('{random}', '{random}', 'P1', '{random}');
        CREATE TABLE charges (id TEXT PRIMARY KEY, payment_intent TEXT, source TEXT, stripe_key TEXT, api_key TEXT);
        INSERT INTO charges VALUES ('ch_{random}', 'pi_{random}', 'tok_{random}', NULL, NULL);
        CREATE TABLE refunds (id INT, charge TEXT, parent TEXT, stripe_key TEXT, api_key TEXT, extra TEXT);
        INSERT INTO refunds VALUES (1, '{random}', 'ch_{random}', NULL, NULL, '{random}');"
    );

    let proposal = Proposal::of(&schema, &[]);

    proposal.assert_offers(
        "dim_customer.customer_key fct_orders.order_key fct_orders.customer_key fct_orders.product_key \
         fct_orders.store_sk charges.payment_intent refunds.charge refunds.parent",
        true,
    );
    proposal.assert_offers(
        "charges.source charges.stripe_key refunds.api_key refunds.extra",
        false,
    );
}
