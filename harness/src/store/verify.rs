//! Checks the chain, and every stored row against it, in one pass over one snapshot.

use std::collections::HashMap;
use std::fmt;

use anyhow::{Result, bail};
use futures::TryStreamExt;
use sqlx::{AnyConnection, Executor, Row};

use super::erasure::{ERASED, RESULTS_ERASED};
use super::journal::{Entry, GENESIS};
use super::record::{ASKED, CALLED, ENDED, EVENT, RATED, RETURNED, Shape, digest};
use super::sql::{SqlValue, composed};
use super::{Dialect, Store};

const ENTRIES_PER_STEP: i64 = 4_096;
const ENTRY_KINDS: [&str; 8] = [
    ASKED.kind,
    CALLED.kind,
    RETURNED.kind,
    ENDED.kind,
    RATED.kind,
    EVENT.kind,
    ERASED,
    RESULTS_ERASED,
];
/// Stands for a part that cannot be read, and matches no true one.
const NO_PART: i64 = -1;

/// The last entry of the journal, which vouches for all before it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Head {
    pub seq: i64,
    pub hash: String,
}

/// What a check of the chain found.
#[derive(Debug, Default)]
pub struct Verification {
    /// As far as the chain was found sound.
    pub head: Head,
    pub exchanges: u64,
    pub erased: u64,
    /// The first thing that is wrong.
    pub fault: Option<String>,
}

impl fmt::Display for Head {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{:0>64}", self.seq, self.hash)
    }
}

/// The journal's hash chain.
#[derive(Clone, Copy)]
pub struct Chain<'a> {
    pub(super) store: &'a Store,
}

impl Chain<'_> {
    pub async fn head(self) -> Result<Head> {
        let last = sqlx::query_as("SELECT seq, hash FROM journal ORDER BY seq DESC LIMIT 1");
        Ok(last
            .fetch_optional(&self.store.pool)
            .await?
            .map(|(seq, hash)| Head { seq, hash })
            .unwrap_or_default())
    }

    /// With `earlier`, the digest of a head, also checks that it is still in the chain.
    pub async fn verify(
        self,
        earlier: Option<&str>,
        progress: impl Fn(i64),
    ) -> Result<Verification> {
        let mut connection = self.snapshot().await?;
        // A hash of all zeros is the head of the empty chain, which every chain starts from.
        let sought_hash = earlier.filter(|hash| hash.bytes().any(|digit| digit != b'0'));
        let mut check = ChainCheck {
            sought_hash,
            ..ChainCheck::default()
        };
        check.verification.head.hash = GENESIS.into();
        if let Err(error) = check.run(&mut connection, progress).await {
            let ChainFault(fault) = error.downcast()?;
            check.verification.fault = Some(fault);
        }
        Ok(check.verification)
    }

    /// A connection that sees the store as it is now, and holds up no writer.
    pub(super) async fn snapshot(self) -> Result<AnyConnection> {
        let mut connection = self.store.database.connect().await?;
        let begin = match self.store.dialect() {
            Dialect::Sqlite => "BEGIN",
            Dialect::Postgres => {
                "SET idle_in_transaction_session_timeout = 0; BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
            }
        };
        connection.execute(begin).await?;
        Ok(connection)
    }
}

/// Something wrong with the chain or a row, as opposed to a failure to read them.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct ChainFault(String);

/// A journal entry's kind, subject and part.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct EntryKey {
    subject: String,
    part: i64,
    kind: &'static str,
}

/// What a stored row says that an entry holds. Erased content cannot be compared.
#[derive(Default)]
struct ExpectedDigests {
    facts: String,
    content: Option<String>,
}

/// The values in one row for one shape.
struct StoredRecord<'a> {
    shape: &'a Shape,
    facts: &'a [SqlValue],
    salt: Option<&'a SqlValue>,
    content: &'a [SqlValue],
}

/// A check that is under way.
#[derive(Default)]
struct ChainCheck<'a> {
    verification: Verification,
    /// The hash of an earlier head, until it is found.
    sought_hash: Option<&'a str>,
    /// Rows that have been read, whose entries are yet to come.
    expected: HashMap<EntryKey, ExpectedDigests>,
    /// How many lookups were found under an exchange.
    lookups: i64,
}

impl ChainCheck<'_> {
    async fn run(&mut self, connection: &mut AnyConnection, progress: impl Fn(i64)) -> Result<()> {
        let sql = "SELECT coalesce(max(seq), 0), (SELECT count(*) FROM lookups) FROM journal";
        let (end, lookups): (i64, i64) = sqlx::query_as(sql).fetch_one(&mut *connection).await?;
        // The first and last steps are open-ended, to find rows outside the journal's range.
        let mut from = i64::MIN;
        loop {
            let next = from.max(0) + ENTRIES_PER_STEP;
            let to = if next >= end { i64::MAX } else { next };
            self.read_rows(connection, from, to).await?;
            self.read_entries(connection, from, to).await?;
            progress(self.verification.head.seq);
            if to == i64::MAX {
                break;
            }
            if self.verification.head.seq < to {
                return Err(self.gap());
            }
            from = to + 1;
        }
        self.check_leftovers(connection, lookups).await
    }

    /// Once the whole journal is read, no row may be left without its entry.
    async fn check_leftovers(
        &self,
        connection: &mut AnyConnection,
        stored_lookups: i64,
    ) -> Result<()> {
        if let Some(key) = self.expected.keys().min() {
            if key.is_erasure() {
                return Err(key.fault("lost its content with no record of an erasure"));
            }
            return Err(key.fault("is not in the journal: it was inserted"));
        }
        if stored_lookups != self.lookups {
            let sql = "SELECT min(exchange_id) FROM lookups WHERE NOT EXISTS (SELECT 1 FROM exchanges WHERE id = exchange_id)";
            let id: Option<String> = sqlx::query_scalar(sql).fetch_one(connection).await?;
            let id = id.unwrap_or_default();
            bail!(ChainFault(format!(
                "a lookup was inserted for {id}, which is no exchange"
            )));
        }
        if self.sought_hash.is_some() {
            let fault =
                "the given head is not in this chain: its tail was cut, or it was rewritten";
            bail!(ChainFault(fault.into()));
        }
        Ok(())
    }

    async fn read_rows(
        &mut self,
        connection: &mut AnyConnection,
        from: i64,
        to: i64,
    ) -> Result<()> {
        let tables: [(&[&Shape], _); 4] = [
            (&[&ASKED, &ENDED], "exchanges t WHERE seq"),
            (
                &[&CALLED, &RETURNED],
                "exchanges e CROSS JOIN lookups t WHERE t.exchange_id = e.id AND e.seq",
            ),
            (&[&RATED], "ratings t WHERE seq"),
            (&[&EVENT], "events t WHERE seq"),
        ];
        for (shapes, rows_where) in tables {
            let columns: Vec<_> = shapes
                .iter()
                .flat_map(|shape| shape.columns())
                .map(|name| format!("t.{name}"))
                .collect();
            let sql = format!(
                "SELECT {} FROM {rows_where} BETWEEN $1 AND $2",
                columns.join(", ")
            );
            let mut rows = sqlx::query(composed(sql))
                .bind(from)
                .bind(to)
                .fetch(&mut *connection);
            while let Some(row) = rows.try_next().await? {
                // A value of another type is an edit, which the digests then show.
                let value = |index| SqlValue::of(&row, index).unwrap_or_else(|_| "\u{fffd}".into());
                self.take_row(shapes, &(0..columns.len()).map(value).collect::<Vec<_>>())?;
            }
        }
        Ok(())
    }

    /// `fields` are the columns of each shape, in order. A second shape is that of the row's later update.
    fn take_row(&mut self, shapes: &[&Shape], fields: &[SqlValue]) -> Result<()> {
        let first_kind = shapes[0].kind;
        if first_kind == ASKED.kind {
            self.verification.exchanges += 1;
        } else if first_kind == CALLED.kind {
            self.lookups += 1;
        }

        let (subject, part) = subject_and_part(first_kind, fields);
        let mut rest = fields;
        for (index, shape) in shapes.iter().enumerate() {
            let record = StoredRecord::take_from(&mut rest, shape);
            let key = EntryKey {
                kind: shape.kind,
                subject: subject.into(),
                part,
            };
            // The update's first fact is its outcome or status. While that is pending, it has no entry.
            let is_pending = index == 1 && text(&record.facts[0]) == "pending";
            if !is_pending {
                self.expect_entry(key, &record)?;
            } else if !record.facts[1..]
                .iter()
                .chain(record.content)
                .all(SqlValue::is_null)
            {
                return Err(key.fault("was edited"));
            }
        }
        Ok(())
    }

    /// Notes the entry that the record must have, and that of its erasure if its salt is gone.
    fn expect_entry(&mut self, key: EntryKey, record: &StoredRecord) -> Result<()> {
        let mut digests = ExpectedDigests {
            facts: digest("", record.facts),
            content: None,
        };
        if record.salt.is_some_and(SqlValue::is_null) {
            if !record.content.iter().all(SqlValue::is_null) {
                return Err(key.fault("was edited"));
            }
            self.expected
                .insert(key.of_erasure(), ExpectedDigests::default());
            if key.kind == ASKED.kind {
                self.verification.erased += 1;
            }
        } else {
            digests.content = Some(
                record
                    .shape
                    .content_digest(record.salt.map_or("", text), record.content),
            );
        }
        if self.expected.insert(key.clone(), digests).is_some() {
            return Err(key.fault("is stored twice"));
        }
        Ok(())
    }

    async fn read_entries(
        &mut self,
        connection: &mut AnyConnection,
        from: i64,
        to: i64,
    ) -> Result<()> {
        let sql = "SELECT seq, at, kind, subject, part, facts, content, hash FROM journal
                   WHERE seq BETWEEN $1 AND $2 ORDER BY seq";
        let mut rows = sqlx::query(sql).bind(from).bind(to).fetch(connection);
        while let Some(row) = rows.try_next().await? {
            let text = |index| row.try_get::<String, _>(index).unwrap_or_default();
            self.take_entry(Entry {
                seq: row.try_get(0)?,
                at: text(1),
                kind: text(2),
                subject: text(3),
                part: row.try_get(4).unwrap_or(NO_PART),
                facts: text(5),
                content: text(6),
                hash: text(7),
            })?;
        }
        Ok(())
    }

    fn take_entry(&mut self, entry: Entry) -> Result<()> {
        if entry.seq != self.verification.head.seq + 1 {
            return Err(self.gap());
        }
        let kind = ENTRY_KINDS
            .into_iter()
            .find(|kind| *kind == entry.kind)
            .unwrap_or_default();
        let is_linked = entry.link(&self.verification.head.hash) == entry.hash;
        let key = EntryKey {
            kind,
            subject: entry.subject,
            part: entry.part,
        };
        if !is_linked {
            return Err(key.fault(&format!(
                "has a journal entry, number {}, that was edited or moved",
                entry.seq
            )));
        }
        let expected = self.expected.remove(&key);
        // The entry of an erasure has no digests to compare.
        if !key.is_erasure() {
            let Some(expected) = expected else {
                return Err(key.fault("was removed or moved"));
            };
            let content_differs = expected
                .content
                .is_some_and(|content| content != entry.content);
            if expected.facts != entry.facts || content_differs {
                return Err(key.fault("was edited or moved"));
            }
        }
        if self.sought_hash == Some(entry.hash.as_str()) {
            self.sought_hash = None;
        }
        self.verification.head = Head {
            seq: entry.seq,
            hash: entry.hash,
        };
        Ok(())
    }

    fn gap(&self) -> anyhow::Error {
        let missing = self.verification.head.seq + 1;
        let open = self
            .expected
            .keys()
            .min()
            .map(|key| format!(", at or after {key}"))
            .unwrap_or_default();
        ChainFault(format!(
            "journal entry {missing} is missing or out of place{open}"
        ))
        .into()
    }
}

impl<'a> StoredRecord<'a> {
    /// Takes the shape's columns off the front of `fields`.
    fn take_from(fields: &mut &'a [SqlValue], shape: &'a Shape) -> Self {
        let (facts, rest) = fields.split_at(shape.facts.len());
        let (salt, rest) = rest.split_at(usize::from(shape.salt.is_some()));
        let (content, rest) = rest.split_at(shape.content.len());
        *fields = rest;
        Self {
            shape,
            facts,
            salt: salt.first(),
            content,
        }
    }
}

impl EntryKey {
    fn is_erasure(&self) -> bool {
        self.kind == ERASED || self.kind == RESULTS_ERASED
    }

    /// The key of the entry that records the erasure of this one's content.
    fn of_erasure(&self) -> Self {
        let kind = if self.kind == RETURNED.kind {
            RESULTS_ERASED
        } else {
            ERASED
        };
        let part = if self.kind == RATED.kind {
            self.part
        } else {
            0
        };
        Self {
            kind,
            subject: self.subject.clone(),
            part,
        }
    }

    fn fault(&self, what: &str) -> anyhow::Error {
        ChainFault(format!("{self} {what}")).into()
    }
}

impl fmt::Display for EntryKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            subject,
            part,
            kind,
        } = self;
        match *kind {
            "called" | "returned" => {
                write!(f, "lookup {} of exchange {subject}", part.saturating_add(1))
            }
            "rated" => write!(f, "a rating of exchange {subject}"),
            "event" => write!(f, "event {part}"),
            _ => write!(f, "exchange {subject}"),
        }
    }
}

/// The subject and part of a row's entries, from its first facts.
fn subject_and_part<'a>(kind: &str, fields: &'a [SqlValue]) -> (&'a str, i64) {
    match (kind, fields) {
        ("asked", [_, id, ..]) => (text(id), 0),
        ("called", [id, SqlValue::Int(position), ..]) => (text(id), position.unwrap_or(NO_PART)),
        ("rated", [SqlValue::Int(seq), id, ..]) => (text(id), seq.unwrap_or(NO_PART)),
        (_, [SqlValue::Int(seq), ..]) => ("", seq.unwrap_or(NO_PART)),
        _ => ("", NO_PART),
    }
}

fn text(field: &SqlValue) -> &str {
    match field {
        SqlValue::Text(Some(text)) => text,
        _ => "",
    }
}
