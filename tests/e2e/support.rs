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

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "`{part}` is not in: {text}");
}

/// Holds the write lock of the app's SQLite store until it is dropped.
pub fn lock_store(app: &App) -> rusqlite::Connection {
    let store = rusqlite::Connection::open(app.path("onlooker.db")).expect("a store");
    store.busy_timeout(PATIENCE).expect("a store");
    store.execute_batch("BEGIN IMMEDIATE").expect("the lock");
    store
}

/// Approves a tool `get_report` that returns this text.
pub fn offer_report(app: &App, report: impl ToString) {
    app.mcp.define("get_report", json!({}));
    app.mcp
        .returns("get_report", mcp::result(report.to_string()));
    app.approve(json!({}));
}

pub fn report() -> ModelReply {
    call("get_report", json!({}))
}

pub fn query(sql: &str) -> ModelReply {
    call("results_query", json!({"sql": sql}))
}

pub fn show(form: &str, sql: &str) -> ModelReply {
    call(
        "results_show",
        json!({"sql": sql, "as": form, "title": "Orders"}),
    )
}

/// The tool results in the model's last request.
pub fn results(app: &App) -> Vec<String> {
    let requests = app.model.requests();
    let results = requests.last().expect("a request").texts("tool");
    results.into_iter().map(str::to_owned).collect()
}

/// Asks a question that the model answers with these replies.
#[track_caller]
pub fn ask_with(app: &App, replies: impl Into<Vec<ModelReply>>) -> Value {
    app.model.steps(replies);
    app.ask("How many?")
}

/// Lays the settings over the configuration, and has the running bot read it again.
#[track_caller]
pub fn reload(app: &App, bot: &Bot, settings: Value) {
    let reloads = || bot.log().matches("reloaded the configuration").count();
    let before = reloads();
    app.configure(settings);
    bot.signal(libc::SIGHUP);
    until("the reload", || reloads() > before);
}

/// Sets one of a running bot's soft limits, such as `libc::RLIMIT_NOFILE`.
#[cfg(target_os = "linux")]
pub fn limit(bot: &Bot, resource: libc::__rlimit_resource_t, most: libc::rlim_t) {
    let mut limit = libc::rlimit {
        rlim_cur: 0,
        rlim_max: 0,
    };
    // SAFETY: `limit` outlives both calls, and the other pointer of each may be null.
    unsafe {
        assert_eq!(
            libc::prlimit(bot.pid(), resource, std::ptr::null(), &mut limit),
            0
        );
        limit.rlim_cur = most.min(limit.rlim_max);
        assert_eq!(
            libc::prlimit(bot.pid(), resource, &limit, std::ptr::null_mut()),
            0
        );
    }
}

pub fn visit(url: &str, cookie: &str) -> Reply {
    send(http().get(url).header("cookie", cookie))
}

/// The cookie that a reply sets, as a request sends it.
pub fn cookie(reply: &Reply) -> String {
    reply.headers["set-cookie"]
        .to_str()
        .unwrap()
        .split(';')
        .next()
        .unwrap()
        .to_owned()
}
