//! What each test of the binary starts from: `use crate::support::*;`.
//!
//! ```text
//! on_both_platforms!(a_mention_is_answered);
//!
//! fn a_mention_is_answered(app: &App, chat: &Chat) {
//!     app.approve(json!({"limits": {"rounds": 3}}));
//!     app.serve(chat);
//!     chat.by(chat.bob).ask(&Order::new(1));
//!     assert_eq!(app.exchange("ORD-000001")["user"], chat.bob);
//! }
//! ```

pub use doubles::*;
pub use serde_json::{Value, json};

/// A new installation of the binary under test.
pub fn app() -> App {
    App::new(env!("CARGO_BIN_EXE_onlooker"))
}

/// Makes a test on Slack and one on Discord of each `fn(&App, &Chat)`.
#[macro_export]
macro_rules! on_both_platforms {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            #[test]
            fn slack() {
                let app = $crate::support::app();
                super::$test(&app, &app.slack.chat());
            }

            #[test]
            fn discord() {
                let app = $crate::support::app();
                super::$test(&app, &app.discord.chat());
            }
        }
    )+};
}
pub use crate::on_both_platforms;

/// The first column of a query's first row in the app's SQLite store; 0 if there is none.
pub fn query_store(app: &App, sql: &'static str) -> i64 {
    use sqlx::{ConnectOptions, Connection};
    block_on(async {
        let options = sqlx::sqlite::SqliteConnectOptions::new().filename(app.path("onlooker.db"));
        let mut store = options
            .busy_timeout(PATIENCE)
            .connect()
            .await
            .expect("a store");
        let value = sqlx::query_scalar(sql)
            .fetch_optional(&mut store)
            .await
            .expect("a valid query");
        store.close().await.expect("a clean close");
        value.unwrap_or_default()
    })
}

/// Waits until each question recorded so far has had all of its reply, so that no stray post can follow.
#[track_caller]
pub fn settle(app: &App) {
    until("the queue to empty", || {
        query_store(app, "SELECT count(*) FROM queue") == 0
    });
}

/// Waits until the store holds this many exchanges.
#[track_caller]
pub fn recorded(app: &App, count: usize) {
    until(&format!("{count} exchanges"), || {
        query_store(app, "SELECT count(*) FROM exchanges") >= count as i64
    });
}

/// `N` orders, numbered from 1.
pub fn orders<const N: usize>() -> [Order; N] {
    std::array::from_fn(|index| Order::new(index + 1))
}
