//! Fills a store with months of exchanges, each with a 2 KB result. It writes rows and journal directly,
//! many times faster than asking would; `audit verify` shows that they are in the stored format.

use std::path::Path;

use doubles::{Order, block_on, lunch};
use harness::exchange::{Exchange, Outcome};
use harness::model::Tokens;
use harness::notice::{Notice, NoticeKind};
use harness::platform::Platform;
use harness::store::journal::{Entry, GENESIS};
use harness::store::record::{Record, new_salt};
use harness::store::search::Pace;
use harness::store::sql::{SqlValue, stored_time};
use harness::store::{Database, Store};
use harness::tools::{Lookup, LookupStatus, ToolRef};
use jiff::{SignedDuration, Timestamp};
use mcp_client::ToolId;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, params, params_from_iter};

const PEOPLE: [&str; 6] = ["Alice", "Bob", "Chidi", "Dagný", "Emre", "Farah"];
const CHANNELS: [&str; 3] = ["support", "kitchen", "finance"];

/// `count` exchanges over the last `days`, indexed.
pub fn fill(file: &Path, count: usize, days: usize) -> anyhow::Result<()> {
    let open = || Store::open(Database::Sqlite(file.into()));
    let empty = block_on(open())?;
    block_on(empty.close());
    let store = Connection::open(file)?;
    store.execute_batch("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN")?;
    let mut last = (0, GENESIS.to_owned());
    for number in 0..count {
        // Use grows with time, and comes in waves.
        let share = (number as f64 / count as f64).powf(0.8) * days as f64;
        let age = SignedDuration::from_secs_f64(
            (days as f64 - share - 0.6 * (share * 0.9).sin() + 0.6) * 86_400.0,
        );
        let exchange = exchange(number, Timestamp::now() - age);
        let id = &exchange.id;
        let lookup = &exchange.lookups[0];
        let salt = new_salt();
        let asked = [
            Record::asked(&exchange, last.0 + 1, id, &salt),
            Record::ended(&exchange, &salt),
        ];
        let called = [Record::called(id, 0, lookup), Record::returned(lookup)];
        insert(&store, &asked)?;
        insert(&store, &called)?;
        for record in [&asked[0], &called[0], &called[1], &asked[1]] {
            last = append(&store, &last, &exchange, record)?;
        }
    }
    store.execute_batch("COMMIT")?;
    drop(store);
    block_on(async {
        let store = open().await?;
        store.search().catch_up(Pace::Alone).await?;
        store.close().await;
        Ok(())
    })
}

fn exchange(number: usize, asked_at: Timestamp) -> Exchange {
    let order = Order::new(number);
    let noise = number.wrapping_mul(2_654_435_761) >> 7;
    let person = noise % 199;
    let channel = noise / 199 % CHANNELS.len();
    let lookup = Lookup {
        status: LookupStatus::Ok,
        started_at: asked_at,
        duration_ms: 40,
        result: lunch::record(&order.id, 10),
        ..Lookup::new(
            ToolRef::Server(ToolId::new("lunch", "find_order")),
            serde_json::json!({"order_id": order.id}),
        )
    };
    let failed = noise.is_multiple_of(41);
    let notice = noise.is_multiple_of(23).then(|| Notice {
        kind: NoticeKind::Unverified,
        text: "No lookup supports 1,250.".into(),
    });
    Exchange {
        id: format!("00{number:014}"),
        asked_at,
        platform: if channel == 0 {
            Platform::Discord
        } else {
            Platform::Slack
        },
        channel: format!("C{channel:04}"),
        channel_name: CHANNELS[channel].into(),
        user: format!("U{person:04}"),
        user_name: PEOPLE[person % PEOPLE.len()].into(),
        conversation: order.id.clone(),
        answer: (!failed).then(|| {
            format!(
                "Order {} is out for delivery, tracking code {}.",
                order.id, order.code
            )
        }),
        reason: failed.then(|| "The model is busy.".into()),
        outcome: if failed {
            Outcome::Failed
        } else {
            Outcome::Answered
        },
        question: order.question,
        lookups: vec![lookup],
        notices: notice.into_iter().collect(),
        tools: vec!["lunch/find_order".into(), "lunch/get_menu".into()],
        model: "double-model".into(),
        tokens: Tokens {
            input: 900,
            cached: 4_000,
            output: 120,
        },
        duration_ms: 1_500 + (noise % 61).pow(2) as i64,
        ..Exchange::default()
    }
}

/// One row, from the two records that make it up.
fn insert(store: &Connection, records: &[Record; 2]) -> rusqlite::Result<()> {
    let mut cells: Vec<_> = records[0].shape.columns().zip(&records[0].fields).collect();
    let is_shared = |name: &str| Some(name) == records[0].shape.salt;
    cells.extend(
        records[1]
            .shape
            .columns()
            .zip(&records[1].fields)
            .filter(|(name, _)| !is_shared(name)),
    );
    let names: Vec<_> = cells.iter().map(|(name, _)| *name).collect();
    let marks = vec!["?"; names.len()].join(",");
    let sql = format!(
        "INSERT INTO {} ({}) VALUES ({marks})",
        records[0].shape.table,
        names.join(",")
    );
    let values = cells.iter().map(|(_, field)| {
        rusqlite::types::ToSqlOutput::Borrowed(match field {
            SqlValue::Int(Some(number)) => ValueRef::Integer(*number),
            SqlValue::Text(Some(text)) => text.as_str().into(),
            _ => ValueRef::Null,
        })
    });
    store
        .prepare_cached(&sql)?
        .execute(params_from_iter(values))
        .map(drop)
}

fn append(
    store: &Connection,
    last: &(i64, String),
    exchange: &Exchange,
    record: &Record,
) -> rusqlite::Result<(i64, String)> {
    let entry = Entry {
        seq: last.0 + 1,
        at: stored_time(exchange.asked_at),
        kind: record.shape.kind.into(),
        subject: exchange.id.clone(),
        part: 0,
        facts: record.facts_digest.clone(),
        content: record.content_digest.clone(),
        hash: String::new(),
    };
    let hash = entry.link(&last.1);
    let values = params![
        entry.seq,
        entry.at,
        entry.kind,
        entry.subject,
        entry.facts,
        entry.content,
        hash
    ];
    store
        .prepare_cached("INSERT INTO journal VALUES (?, ?, ?, ?, 0, ?, ?, ?)")?
        .execute(values)?;
    Ok((entry.seq, hash))
}
