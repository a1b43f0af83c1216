//! The tool loop, on each model API.

use std::time::Duration;

use crate::support::*;

fn on_each_api(test: impl Fn(&App)) {
    for api in ["anthropic", "openai", "openai-chat"] {
        println!("on {api}");
        let app = app();
        app.use_api(api);
        app.approve(json!({}));
        test(&app);
    }
}

fn find(order: &str) -> ModelReply {
    call("find_order", json!({"order_id": order}))
}

/// The double checks that reasoning is echoed, and that each call gets one result.
#[test]
fn calls_run_in_parallel_and_results_keep_their_order() {
    on_each_api(|app| {
        let (hold, [a, b, c]) = (app.mcp.hold("find_order"), orders());
        let first = find(&a.id)
            .and_call("find_order", json!({"order_id": b.id}))
            .and_call("list_late_orders", json!(""));
        app.model
            .steps([first, find(&c.id), say("All found — þrjár pantanir ✓")]);

        let exchange = std::thread::scope(|scope| {
            let asking = scope.spawn(|| app.ask("And these?"));
            hold.wait_for(2);
            hold.release();
            asking.join().unwrap()
        });

        assert_eq!(
            (statuses(&exchange), text(&exchange["answer"])),
            (vec!["ok"; 4], "All found — þrjár pantanir ✓")
        );
        let last = app.model.requests().pop().unwrap();
        let results = last.texts("tool");
        assert!(
            results[0].contains(&a.code)
                && results[1].contains(&b.code)
                && results[3].contains(&c.code)
        );
    });
}

#[test]
fn bad_calls_go_back_to_the_model_and_never_out() {
    on_each_api(|app| {
        let bad = call("made_up", json!({}))
            .and_call("find_order", json!("{\"order_id\": "))
            .and_call("find_order", json!({}));
        app.model.steps([
            bad.and_call("cancel_order", json!({"order_id": "A"})),
            say("I could not."),
        ]);

        let exchange = app.ask("Tidy up, please.");

        assert_eq!(
            (text(&exchange["outcome"]), statuses(&exchange)),
            ("answered", vec!["refused"; 4])
        );
        assert!(app.mcp.called().is_empty());
    });
}

#[test]
fn a_stream_that_breaks_off_is_no_answer() {
    on_each_api(|app| {
        app.model.steps([
            say("Half an ans").breaks_off(),
            find("A").ends_in_error(),
            find("A").breaks_off(),
        ]);

        let exchange = app.ask("Hello?");

        assert_eq!(
            (text(&exchange["outcome"]), &exchange["answer"]),
            ("failed", &Value::Null)
        );
        assert!(app.mcp.called().is_empty());
    });
}

#[test]
fn what_the_token_limit_cut_off_is_not_run_and_is_named() {
    on_each_api(|app| {
        app.model.steps([find("A").cut_off()]);
        assert_ne!(app.ask("Hello?")["outcome"], "answered");
        assert!(app.mcp.called().is_empty());

        app.model.steps([say("The first half").cut_off()]);
        assert_eq!(notices(&app.ask("Hello?"), "limit").len(), 1);
    });
}

#[test]
fn a_retry_obeys_retry_after() {
    let app = app();
    app.approve(json!({}));
    app.model.steps([
        ModelReply::fail(429, "Slow down").retry_after(2),
        ModelReply::fail(529, "Overloaded"),
        say("Hello there."),
    ]);

    assert_eq!(app.ask("Hello?")["answer"], "Hello there.");

    let requests = app.model.requests();
    assert!(requests[1].at - requests[0].at >= Duration::from_secs(2));
}

#[test]
fn the_round_cap_and_the_deadline_end_a_question() {
    let app = app();
    app.approve(json!({"limits": {"rounds": 3}}));
    app.model
        .script(|request| find(&format!("N{}", request.transcript.len())));

    let endless = app.ask("Go on.");
    assert_eq!(
        (text(&endless["outcome"]), notices(&endless, "limit").len()),
        ("failed", 1)
    );
    assert!((2..=3).contains(&app.mcp.called().len()));

    app.configure(json!({"limits": {"deadline": "1s"}}));
    app.mcp.hold("find_order");
    let late = app.ask("Go on.");
    assert_eq!(
        (text(&late["outcome"]), notices(&late, "limit").len()),
        ("failed", 1)
    );
    assert!(!statuses(&late).contains(&"pending"));
}
