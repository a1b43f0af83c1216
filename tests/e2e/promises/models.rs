//! A model that stalls, breaks off or goes round in circles costs a bounded and counted amount.

use crate::support::*;

#[test]
fn a_stream_that_stalls_is_tried_again() {
    for api in ["anthropic", "openai", "openai-chat"] {
        let app = app();
        app.use_api(api);
        app.approve(json!({"model": {"silence": "1s"}}));

        let exchange = ask_with(&app, [say("We had").stalls(), say("Hello.")]);

        assert_eq!(exchange["answer"], "Hello.", "{api}");
    }
}

#[test]
fn the_tokens_of_broken_streams_count_once() {
    let app = app();
    app.approve(json!({}));

    let exchange = ask_with(
        &app,
        [
            say("We had").breaks_off(),
            say("We had").ends_in_error(),
            say("Hello."),
        ],
    );

    let billed: usize = app
        .model
        .requests()
        .iter()
        .map(|request| request.tokens())
        .sum();
    assert_eq!(exchange["tokens"]["input"], billed);
    let spent = billed + exchange["tokens"]["output"].as_u64().unwrap() as usize;
    app.configure(json!({"limits": {"daily_tokens": spent + 1}}));
    assert_eq!(app.ask("Again?")["outcome"], "answered");
    assert_eq!(app.ask("Once more?")["outcome"], "rate_limited");
}

#[test]
fn results_are_fitted_to_the_context_however_many_come_at_once() {
    let app = app();
    app.configure(json!({"model": {"context_tokens": 16_000}}));
    app.model.limit_context(16_000);
    offer_report(&app, "The refund policy for late lunches. ".repeat(3000));
    let twelve = (1..12).fold(report(), |reply, part| {
        reply.and_call("get_report", json!({"part": part}))
    });

    let exchange = ask_with(&app, [twelve, say("It is long.")]);

    assert_eq!(exchange["outcome"], "answered");
    assert_eq!(notices(&exchange, "truncated").len(), 1);
    assert!(
        results(&app)
            .iter()
            .all(|result| result.contains("refund policy"))
    );
}

#[test]
fn errors_are_fitted_to_the_context_too() {
    let app = app();
    app.configure(json!({"model": {"context_tokens": 8192}}));
    app.model.limit_context(8192);
    offer_report(&app, "");
    app.mcp.returns(
        "get_report",
        mcp::failure(&"The shard is offline. ".repeat(200)),
    );
    let twelve = (1..12).fold(report(), |reply, part| {
        reply.and_call("get_report", json!({"part": part}))
    });

    let exchange = ask_with(&app, [twelve, say("It is down.")]);

    assert_eq!(exchange["outcome"], "answered");
    assert!(
        results(&app)
            .iter()
            .all(|result| result.contains("offline"))
    );
}

#[test]
fn a_model_that_repeats_one_call_is_stopped() {
    let app = app();
    app.configure(json!({"limits": {"rounds": 30}}));
    offer_report(&app, "789");

    let exchange = ask_with(&app, [report()]);

    assert_eq!(exchange["outcome"], "failed");
    assert_has(notices(&exchange, "limit")[0], "repeating");
    assert!(app.model.requests().len() < 10);
}
