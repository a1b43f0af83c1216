//! Memory, descriptors and the log stay bounded, whatever askers, clients and servers do.

use std::io::Write;
use std::net::TcpStream;
use std::time::Duration;

use crate::support::*;

#[test]
fn questions_wait_once_results_fill_the_cap_on_memory() {
    const ASKERS: usize = 40;
    let app = app();
    let chat = app.slack.chat();
    let thinking = Hold::default();
    let held = thinking.clone();
    offer_report(&app, "The refund policy. ".repeat(250_000));
    app.model
        .script(move |request| match request.texts("tool").len() {
            0 => report(),
            _ => say("Zqdone.").held_by(&held),
        });
    app.serve(&chat);

    for number in 0..ASKERS {
        chat.by_member(number).mention("How many?");
    }
    thinking.wait_for(5);
    // Nothing says that the rest are waiting, but that no more of them arrive.
    until("the arrivals to stop", || {
        let before = thinking.arrived();
        std::thread::sleep(Duration::from_secs(2));
        thinking.arrived() == before
    });

    assert!(thinking.arrived() < ASKERS);
    thinking.release();
    until("every answer", || chat.said_with("Zqdone").len() == ASKERS);
}

#[cfg(target_os = "linux")]
#[test]
fn a_burst_is_answered_whole_with_few_descriptors_and_idle_admin_clients() {
    const ASKERS: usize = 700;
    let app = app();
    let chat = app.slack.chat();
    app.use_admin();
    app.approve(json!({}));
    app.model
        .script(|request| model::find_order(request).after(Duration::from_millis(300)));
    limit(&app.serve(&chat), libc::RLIMIT_NOFILE, 1024);
    let address = app.admin_url("").replace("http://", "").parse().unwrap();
    let connect = |_| TcpStream::connect_timeout(&address, Duration::from_millis(200)).ok();
    let mut idle: Vec<_> = (0..400).map_while(connect).collect();
    for client in &mut idle {
        let _ = client.write_all(b"GET /healthz HTTP/1.1\r\n");
    }

    for number in 0..ASKERS {
        chat.by_member(number).mention(&Order::new(number).question);
    }

    recorded(&app, ASKERS);
    settle(&app);
    assert_eq!(chat.said_with("TRK").len(), ASKERS);
}

#[test]
fn a_flood_on_a_servers_stderr_does_not_fill_the_log() {
    let app = app();
    let chat = app.slack.chat();
    let server = app.over_stdio(&app.mcp);
    app.approve(json!({"servers": {"lunch": server}}));
    let flood = r#"(yes Zqnoise and more of it | head -c 20000000 >&2; touch flooded) & exec "$@""#;
    let command = [
        items(&json!(["sh", "-c", flood, "-"])),
        items(&server["command"]),
    ]
    .concat();
    app.configure(json!({"servers": {"lunch": {"command": command}}}));

    app.serve(&chat);
    until("the flood to end", || app.path("flooded").exists());

    chat.ask(&Order::new(1));
    assert_has(&app.log(), "Zqnoise");
    assert!(app.log().len() < 5 << 20);
}

#[test]
fn a_server_that_keeps_crashing_gets_no_new_allowance_for_its_stderr() {
    let app = app();
    let chat = app.slack.chat();
    app.approve(json!({}));
    let crash = "yes Zqnoise and more of it | head -c 1000000 >&2; echo >> runs; exit 1";
    app.configure(json!({"servers": {"noisy": {"command": ["sh", "-c", crash], "allow": ["*"]}}}));

    app.serve(&chat);
    until("four runs", || {
        std::fs::read(app.path("runs")).is_ok_and(|runs| runs.len() >= 4)
    });

    assert_has(&app.log(), "Zqnoise");
    assert!(app.log().len() < 3 << 20);
}
