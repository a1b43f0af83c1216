//! `onlooker eval`.

use crate::support::*;

#[test]
fn a_saved_exchange_catches_a_regression() {
    let app = app();
    let verdict = |arguments: &[&str], replies: Vec<ModelReply>| {
        app.model.steps(replies);
        app.run(&[&["eval"], arguments].concat())
    };
    let lookup = || call("find_order", json!({"order_id": "A"}));
    app.mcp.returns(
        "find_order",
        mcp::result(r#"{"couriers": 4370, "vans": 52, "note": "${HOME}"}"#),
    );
    app.approve(json!({}));
    assert_eq!(app.run(&["eval"]).code, 2);
    app.model.steps([lookup(), say("There are 4370.")]);
    let id = text(&app.ask("How many couriers?")["id"]).to_owned();
    app.run(&["eval", "add", &id]).ok();
    assert_eq!(
        app.run(&["eval", "add", &id]).code,
        1,
        "an edited case is never replaced"
    );

    app.mcp
        .returns("find_order", mcp::result(r#"{"couriers": 12}"#));
    assert!(
        verdict(
            &["--recorded"],
            vec![lookup(), say("We have 4,370 couriers.")]
        )
        .ok()
        .contains("1 of 1 passed")
    );
    assert_eq!(
        (
            app.mcp.called().len(),
            app.model.about("${HOME}").is_empty()
        ),
        (1, false)
    );
    let wrong = verdict(&["--recorded"], vec![lookup(), say("We have 52.")]);
    assert!(
        wrong.code == 1 && wrong.out.contains("does not say 4370"),
        "{wrong:?}"
    );
    assert!(
        verdict(&["--recorded"], vec![say("We have 4370.")])
            .out
            .contains("did not look up lunch/find_order")
    );
    assert!(
        verdict(&[], vec![lookup(), say("We have 4370.")])
            .out
            .contains("without support")
    );

    let other_call = call("find_order", json!({"order_id": "B"}));
    assert_eq!(
        verdict(&["--recorded"], vec![other_call, say("We have 4370.")]).code,
        1
    );

    let path = app.path(&format!("evals/{id}.toml"));
    let case = std::fs::read_to_string(&path).unwrap();
    std::fs::write(
        &path,
        format!(
            "\u{feff}{}",
            case.replace("known_failure = false", "known_failure = true")
        ),
    )
    .unwrap();
    app.mcp.stop();
    app.configure(
        json!({"schedules": [{"cron": "0 9 * * *", "question": "Hello?", "channel": "${UNSET}"}]}),
    );
    assert!(
        verdict(&["--recorded", &id], vec![lookup(), say("We have 52.")])
            .ok()
            .starts_with("known")
    );
}
