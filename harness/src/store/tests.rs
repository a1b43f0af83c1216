use std::time::Duration;

use anyhow::Result;
use jiff::{Timestamp, ToSpan};
use mcp_client::ToolId;
use serde_json::json;
use sqlx::Executor;
use tempfile::TempDir;

use super::erasure::{Retention, RetentionClock, Target};
use super::queue::{Advance, Mark, Marking, QueueEntry};
use super::record::Record;
use super::search::{Detail, Filter, Order, Pace};
use super::sql::composed;
use super::{Database, Store, Tx, Write};
use crate::exchange::{Exchange, Outcome, Rating};
use crate::tools::{Lookup, LookupStatus, ToolRef};

struct Recorded(Vec<Exchange>);

impl Write for Recorded {
    type Output = ();

    async fn apply(&self, tx: &mut Tx) -> Result<()> {
        for exchange in &self.0 {
            tx.ask(exchange, &exchange.id, "salt").await?;
            tx.enqueue(QueueEntry {
                exchange,
                seq: 0,
                owner: "",
                terms: "",
                reply: "",
            })
            .await?;
            let lookup = &exchange.lookups[0];
            let advance = Advance {
                id: exchange.id.clone(),
                called: vec![(0, Record::called(&exchange.id, 0, lookup))],
                returned: vec![(0, Record::returned(lookup))],
                ended: (exchange.outcome != Outcome::Pending)
                    .then(|| Record::ended(exchange, "salt")),
                ..Advance::default()
            };
            advance.apply(tx).await?;
            Mark(exchange.id.clone(), Marking::Closed).apply(tx).await?;
        }
        Ok(())
    }
}

fn day(number: i64) -> Timestamp {
    "2020-01-01T12:00:00Z".parse::<Timestamp>().unwrap() + (24 * number).hours()
}

/// Exchange `n` is asked on day `n`, by one of two users.
fn exchange(n: i64) -> Exchange {
    let user = ["even", "odd"][n as usize % 2];
    let result = format!(
        r#"{{"name": "S\u00f3lveig", "code": "{user}result{n}x", "pad": "{}"}}"#,
        "p ".repeat(n as usize * 37 % 900)
    );
    let lookup = Lookup {
        status: LookupStatus::Ok,
        result,
        ..Lookup::new(ToolRef::Server(ToolId::new("lunch", "find")), json!({}))
    };
    Exchange {
        id: format!("x{n:04}"),
        asked_at: day(n),
        user: user.into(),
        question: format!("{user}question{n}x"),
        answer: Some("Crème".into()),
        outcome: Outcome::Answered,
        lookups: vec![lookup],
        ..Exchange::default()
    }
}

/// A new store. With `STORE_TEST_POSTGRES`, a server's URL, it is a database there.
async fn store_of(exchanges: impl IntoIterator<Item = Exchange>) -> (Store, TempDir) {
    let Ok(server) = std::env::var("STORE_TEST_POSTGRES") else {
        return store_at("audit.db", exchanges).await;
    };
    let name = format!("store_{}", rand::random::<u64>());
    let mut connection = Database::Postgres(server.parse().unwrap())
        .connect()
        .await
        .unwrap();
    connection
        .execute(composed(format!("CREATE DATABASE {name}")))
        .await
        .unwrap();
    store_at(&format!("{server}/{name}"), exchanges).await
}

async fn store_at(
    database: &str,
    exchanges: impl IntoIterator<Item = Exchange>,
) -> (Store, TempDir) {
    let home = TempDir::new().unwrap();
    let store = Store::open(Database::parse(database, home.path()).unwrap())
        .await
        .unwrap();
    store
        .write(Recorded(exchanges.into_iter().collect()))
        .await
        .unwrap();
    (store, home)
}

async fn ids(store: &Store, filter: Filter) -> String {
    let mut pages = store
        .search()
        .find(&filter, Order::Oldest, Detail::Outline)
        .await
        .unwrap();
    pages
        .next(99)
        .await
        .unwrap()
        .iter()
        .map(|found| &found.exchange.id[4..])
        .collect()
}

fn search(words: &str) -> Filter {
    Filter {
        search: Some(words.into()),
        ..Filter::default()
    }
}

async fn rate(store: &Store, id: &str, user: &str) {
    let rating = Rating {
        user: user.into(),
        helpful: false,
        reason: format!("{user}reason"),
        at: day(9),
    };
    store.exchanges().rate(id, rating).await.unwrap();
}

async fn fault(store: &Store) -> Option<String> {
    store.chain().verify(None, |_| ()).await.unwrap().fault
}

#[tokio::test]
async fn filters_and_words_combine() {
    let pending = Exchange {
        outcome: Outcome::Pending,
        ..exchange(4)
    };
    let (store, _home) = store_of((0..4).map(exchange).chain([pending])).await;
    assert_eq!(ids(&store, search("CREME solveig")).await, "0123");
    assert_eq!(ids(&store, search("oddresult3x")).await, "3");
    assert_eq!(ids(&store, search("creme\" OR 'x")).await, "");
    assert_eq!(
        ids(
            &store,
            Filter {
                user: Some("EVEN".into()),
                since: Some(day(1)),
                ..search("solveig")
            }
        )
        .await,
        "24"
    );
    assert_eq!(
        ids(
            &store,
            Filter {
                before: Some(day(2)),
                ..Filter::default()
            }
        )
        .await,
        "01"
    );

    rate(&store, "x0001", "even").await;
    store.write(Recorded(vec![exchange(4)])).await.unwrap();
    assert_eq!(
        ids(
            &store,
            Filter {
                helpful: Some(false),
                ..Filter::default()
            }
        )
        .await,
        "1"
    );
    assert_eq!(
        ids(
            &store,
            Filter {
                outcome: Some(Outcome::Pending),
                ..Filter::default()
            }
        )
        .await,
        ""
    );
    let hours = store.search().hours(day(0)).await.unwrap();
    assert_eq!(
        hours
            .iter()
            .map(|(_, summary)| summary.questions())
            .collect::<Vec<_>>(),
        [1; 5]
    );
}

#[tokio::test]
async fn an_edit_of_any_column_of_the_file_is_found() {
    let (store, _home) = store_at("audit.db", (0..3).map(exchange)).await;
    rate(&store, "x0001", "even").await;
    store
        .events()
        .record("server_down", "lunch", "gone")
        .await
        .unwrap();
    assert_eq!(fault(&store).await, None);
    let rows = [
        ("exchanges", "seq = 5"),
        ("lookups", "rowid = 2"),
        ("ratings", "true"),
        ("events", "true"),
        ("journal", "seq = 6"),
    ];
    for (table, row) in rows {
        let columns = sqlx::query_scalar("SELECT name FROM pragma_table_info($1)").bind(table);
        let columns: Vec<String> = columns.fetch_all(&store.pool).await.unwrap();
        let edits = columns.iter().map(|column| {
            format!("UPDATE {table} SET {column} = coalesce({column}, '') || '99' WHERE {row}")
        });
        for edit in edits.chain([format!("DELETE FROM {table} WHERE {row}")]) {
            store
                .pool
                .execute(composed(format!(
                    "CREATE TABLE saved AS SELECT * FROM {table}; {edit}"
                )))
                .await
                .unwrap();
            assert!(fault(&store).await.is_some(), "{edit}");
            let restore = format!(
                "DELETE FROM {table}; INSERT INTO {table} SELECT * FROM saved; DROP TABLE saved"
            );
            store.pool.execute(composed(restore)).await.unwrap();
        }
    }
    assert_eq!(fault(&store).await, None);
    store
        .pool
        .execute("UPDATE exchanges SET answer = CAST(answer AS BLOB) WHERE id = 'x0001'")
        .await
        .unwrap();
    assert!(
        fault(&store)
            .await
            .unwrap_or_default()
            .contains("x0001 was edited")
    );
}

#[tokio::test]
async fn forgeries_are_named() {
    for (forgery, named) in [
        (
            "UPDATE lookups SET result_salt = NULL, result = NULL WHERE exchange_id = 'x0001'",
            "x0001 lost its content",
        ),
        (
            "UPDATE exchanges SET salt = NULL WHERE id = 'x0001'",
            "x0001 was edited",
        ),
        (
            "UPDATE exchanges SET outcome = 'pending' WHERE id = 'x0001'",
            "x0001 was edited",
        ),
        (
            "UPDATE exchanges SET answer = NULL WHERE id = 'x0001'",
            "x0001 was edited",
        ),
        (
            "UPDATE exchanges SET seq = 99 WHERE id = 'x0001'",
            "x0001 was edited or moved",
        ),
        (
            "INSERT INTO lookups (exchange_id, position, server, tool, started_at) VALUES ('ghost', 0, '', '', '')",
            "ghost",
        ),
        (
            "DELETE FROM journal WHERE seq > 8",
            "x0002 is not in the journal",
        ),
    ] {
        let (store, _home) = store_of((0..3).map(exchange)).await;
        store.pool.execute(forgery).await.unwrap();
        let fault = fault(&store).await.unwrap_or_default();
        assert!(fault.contains(named), "{forgery}: {fault}");
    }
}

#[tokio::test]
async fn erasing_leaves_nothing_in_the_files_and_the_chain_sound() {
    let (store, home) = store_at("audit.db", []).await;
    for start in (0..1_100).step_by(100) {
        store
            .write(Recorded((start..start + 100).map(exchange).collect()))
            .await
            .unwrap();
        store.search().catch_up(Pace::Alone).await.unwrap();
    }
    rate(&store, "x0002", "odd").await;
    let items = store
        .erasure()
        .erasable(&Target::User("odd".into()))
        .await
        .unwrap();
    assert_eq!(store.erasure().erase(items, |_| ()).await.unwrap(), [""; 0]);
    store.erasure().clear_traces().await.unwrap();

    let verdict = store.chain().verify(None, |_| ()).await.unwrap();
    assert_eq!(
        (verdict.fault, verdict.exchanges, verdict.erased),
        (None, 1_100, 550)
    );
    assert_eq!(
        store
            .erasure()
            .erasable(&Target::Matching("sólveig".into()))
            .await
            .unwrap()
            .len(),
        550
    );
    let files = std::fs::read_dir(home.path())
        .unwrap()
        .map(|file| std::fs::read(file.unwrap().path()).unwrap());
    let bytes = String::from_utf8_lossy(&files.collect::<Vec<_>>().concat()).into_owned();
    let traces = ["evenquestion", "oddquestion", "oddresult", "oddreason"]
        .map(|text| bytes.matches(text).count().min(9));
    assert_eq!(traces, [9, 0, 0, 0]);
}

#[tokio::test]
async fn retention_is_not_fooled_by_the_clock() {
    let stamped = |n, asked_at| Exchange {
        asked_at,
        ..exchange(n)
    };
    let far_future = Timestamp::now() + 9_000.hours();
    let (store, _home) = store_of([
        exchange(0),
        stamped(1, far_future),
        exchange(2),
        exchange(3),
        stamped(4, Timestamp::UNIX_EPOCH),
        exchange(5),
    ])
    .await;
    let days = |count: u64| Some(Duration::from_secs(count * 86_400));
    let now = RetentionClock::start(&store, true)
        .await
        .unwrap()
        .read(&store, far_future)
        .await
        .unwrap();
    assert!(now.duration_since(day(5)).as_hours() == 0);

    store
        .erasure()
        .expire(
            Retention {
                exchanges: days(3),
                results: days(1),
            },
            day(5) + 1.hour(),
        )
        .await
        .unwrap();
    assert_eq!(ids(&store, search("creme")).await, "345");
    assert_eq!(ids(&store, search("solveig")).await, "45");
    assert_eq!(fault(&store).await, None);
}

#[tokio::test]
async fn a_question_that_nobody_takes_over_holds_up_no_retention_but_its_own() {
    let open = Exchange {
        outcome: Outcome::Pending,
        ..exchange(0)
    };
    let later = (1..=1_001).map(|n| Exchange {
        asked_at: day(1),
        ..exchange(n)
    });
    let (store, _home) = store_of([open].into_iter().chain(later)).await;
    let dropped =
        "INSERT INTO queue (exchange_id, seq, platform, conversation, owner, lease_until, terms, reply)
                   VALUES ('x0000', 1, 'discord', '', 'gone', 0, '', '')";
    store.pool.execute(dropped).await.unwrap();
    let retention = Retention {
        exchanges: Some(Duration::from_secs(60)),
        results: None,
    };
    let expire = async || store.erasure().expire(retention, day(2)).await.unwrap();

    assert_eq!([expire().await, expire().await], [1_001, 0]);
    store.pool.execute("DELETE FROM queue").await.unwrap();
    assert_eq!(expire().await, 1);
    assert_eq!(
        store.chain().verify(None, |_| ()).await.unwrap().erased,
        1_002
    );
}

#[tokio::test]
async fn a_copy_is_searchable_and_never_joins_two_chains() {
    let (original, _original_home) = store_of((0..3).map(exchange)).await;
    let (target, _target_home) = store_of([]).await;
    original.search().catch_up(Pace::Shared).await.unwrap();
    original.backups().copy_to(&target).await.unwrap();
    assert_eq!(
        target.chain().verify(None, |_| ()).await.unwrap().head,
        original.chain().head().await.unwrap()
    );
    assert_eq!(ids(&target, search("creme")).await, "012");
    assert!(original.backups().copy_to(&target).await.is_err());
}
