//! What each release stored still opens. The files in `tests/history` were written by the commit that added
//! their format, and are never made again. Each database has an answer, a failure, a refusal, and a question
//! that was left open by `kill -9`.

use std::fs;
use std::path::Path;

use crate::support::*;

/// Each schema version's file, a word in its answered exchange, and the head of its chain.
const DATABASES: [(&str, &str, &str); 3] = [
    (
        "schema-1.db",
        "solveig",
        "1538e9722b2770ccd8c8c7c466b0bce58fab84ed3e9655d810b3394069b41c66",
    ),
    (
        "schema-2.db",
        "solveig",
        "ac5ddc565427d3af58e613dbced05c7d04996ded1b2d861ab3708813f05d01c3",
    ),
    (
        "schema-3.db",
        "lentil",
        "5d78434175ffe328f16a23812cc94da0f183ce8832b81cc0440deb8d0fd10afc",
    ),
];

fn stored(name: &str) -> Vec<u8> {
    fs::read(
        Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("../tests/history")
            .join(name),
    )
    .unwrap()
}

#[test]
fn a_database_of_each_schema_version_opens_whole_and_verifies() {
    let migrations =
        fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../migrations/sqlite")).unwrap();
    assert_eq!(
        migrations.count(),
        DATABASES.len(),
        "each migration needs its file in tests/history"
    );
    for (name, word, head) in DATABASES {
        let app = app();
        let chat = app.slack.chat();
        fs::write(app.path("onlooker.db"), stored(name)).unwrap();
        app.approve(json!({}));

        let audit = app.audit();
        let mut outcomes: Vec<_> = audit
            .iter()
            .map(|exchange| text(&exchange["outcome"]))
            .collect();
        outcomes.sort_unstable();
        assert_eq!(
            outcomes,
            ["answered", "failed", "pending", "rate_limited"],
            "{name}"
        );
        assert!(
            app.run(&["audit", "search", word])
                .ok()
                .contains(text(&audit[0]["id"])),
            "{name}"
        );

        app.serve(&chat);
        chat.sees(&Order::new(2).code);
        settle(&app);
        app.run(&["audit", "verify", "--head", head]).ok();
    }
}

#[test]
fn a_lock_of_each_format_keeps_its_pins() {
    let app = app();
    fs::write(app.path("onlooker.lock"), stored("lock-1.json")).unwrap();

    let (_, states) = app.tools();

    assert_eq!(
        (
            &*states["lunch/find_order"],
            &*states["lunch/list_customer_orders"]
        ),
        ("changed", "missing")
    );
}
