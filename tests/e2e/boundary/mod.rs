//! The tool boundary, against servers that fail, change or lie.

mod credentials;
mod gate;
mod health;
mod results;
mod review;

use sqlx::{Connection, SqliteConnection};

use crate::support::*;

/// Makes a test of each `fn(&App)` for each transport in each protocol era.
macro_rules! on_every_connection {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            use $crate::boundary::connected;
            use $crate::support::{App, Era};

            #[test]
            fn http_sessions() {
                super::$test(&connected(App::over_http, Era::Sessions));
            }

            #[test]
            fn http_stateless() {
                super::$test(&connected(App::over_http, Era::Modern));
            }

            #[test]
            fn stdio_sessions() {
                super::$test(&connected(App::over_stdio, Era::Sessions));
            }

            #[test]
            fn stdio_stateless() {
                super::$test(&connected(App::over_stdio, Era::Modern));
            }
        }
    )+};
}
use on_every_connection;

fn connected(reach: fn(&App, &Mcp) -> Value, era: Era) -> App {
    let app = app();
    app.mcp.set(|server| server.era = era);
    app.configure(json!({"limits": {"questions_per_user": "1000/hour"}}));
    app.configure(lunch_with(reach(&app, &app.mcp)));
    app
}

fn lunch_with(settings: Value) -> Value {
    json!({"servers": {"lunch": settings}})
}

/// One reply that calls each tool without arguments.
fn call_each(tools: &[&str]) -> ModelReply {
    tools.iter().fold(ModelReply::default(), |reply, tool| {
        reply.and_call(tool, json!({}))
    })
}

fn find(order: &str) -> ModelReply {
    call("find_order", json!({"order_id": order}))
}

#[track_caller]
fn assert_answers(app: &App) {
    let order = Order::new(1);
    let exchange = app.ask(&order.question);
    assert!(
        text(&exchange["answer"]).contains(&order.code),
        "{exchange:#}"
    );
}

/// The kinds of the audit's events, oldest first.
fn events(app: &App) -> Vec<String> {
    let url = format!("sqlite:{}?mode=ro", app.path("onlooker.db").display());
    block_on(async {
        let mut store = SqliteConnection::connect(&url).await.unwrap();
        sqlx::query_scalar("SELECT kind FROM events ORDER BY seq")
            .fetch_all(&mut store)
            .await
            .unwrap()
    })
}

#[track_caller]
fn await_event(app: &App, kind: &str, count: usize) {
    until(&format!("{count} of {kind}"), || {
        events(app).iter().filter(|event| *event == kind).count() >= count
    });
}
