//! Checks the chain, and every stored row against it, in one pass over one snapshot.

use std::collections::HashMap;
use std::fmt;

use anyhow::Result;
use futures::TryStreamExt;
use sqlx::{AnyConnection, Executor, Row};

use super::erasure::{ERASED, RESULTS_ERASED};
use crate::store::journal::{Entry, GENESIS};
use crate::store::record::{ASKED, CALLED, ENDED, EVENT, RATED, RETURNED, Shape, digest};
use crate::store::sql::{SqlValue, composed};
use crate::store::{Dialect, Store};

const ENTRIES_PER_STEP: i64 = 4_096;

/// The last entry of the journal, which vouches for all before it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Head {
    pub seq: i64,
    pub hash: String,
}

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
        let sought = earlier.filter(|hash| hash.bytes().any(|digit| digit != b'0'));
        let mut check = Check {
            sought,
            ..Check::default()
        };
        check.verification.head.hash = GENESIS.into();
        match check
            .run(&mut connection, progress)
            .await
            .map_err(anyhow::Error::downcast::<Fault>)
        {
            Ok(()) => {}
            Err(Ok(Fault(fault))) => check.verification.fault = Some(fault),
            Err(Err(error)) => return Err(error),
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

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Fault(String);

/// A journal entry's kind, subject and part.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Key {
    subject: String,
    part: i64,
    kind: &'static str,
}

/// What a stored row says that an entry holds. Erased content cannot be compared.
#[derive(Default)]
struct Claim {
    facts: String,
    content: Option<String>,
}

#[derive(Default)]
struct Check<'a> {
    verification: Verification,
    sought: Option<&'a str>,
    /// Rows that have been read, whose entries are yet to come.
    claims: HashMap<Key, Claim>,
    lookups: i64,
}

impl Check<'_> {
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
            } else if self.verification.head.seq < to {
                return Err(self.gap());
            }
            from = to + 1;
        }
        if let Some(key) = self.claims.keys().min() {
            let is_erasure = [ERASED, RESULTS_ERASED].contains(&key.kind);
            return Err(key.fault(if is_erasure {
                "lost its content with no record of an erasure"
            } else {
                "is not in the journal: it was inserted"
            }));
        }
        if lookups != self.lookups {
            let sql = "SELECT min(exchange_id) FROM lookups WHERE NOT EXISTS (SELECT 1 FROM exchanges WHERE id = exchange_id)";
            let id: Option<String> = sqlx::query_scalar(sql).fetch_one(connection).await?;
            return Err(Fault(format!(
                "a lookup was inserted for {}, which is no exchange",
                id.unwrap_or_default()
            ))
            .into());
        }
        match self.sought {
            Some(_) => Err(Fault(
                "the given head is not in this chain: its tail was cut, or it was rewritten".into(),
            )
            .into()),
            None => Ok(()),
        }
    }

    async fn read_rows(
        &mut self,
        connection: &mut AnyConnection,
        from: i64,
        to: i64,
    ) -> Result<()> {
        let sources: [(&[&Shape], _); 4] = [
            (&[&ASKED, &ENDED], "exchanges t WHERE seq"),
            (
                &[&CALLED, &RETURNED],
                "exchanges e CROSS JOIN lookups t WHERE t.exchange_id = e.id AND e.seq",
            ),
            (&[&RATED], "ratings t WHERE seq"),
            (&[&EVENT], "events t WHERE seq"),
        ];
        for (shapes, source) in sources {
            let columns: Vec<_> = shapes
                .iter()
                .flat_map(|shape| shape.columns())
                .map(|name| format!("t.{name}"))
                .collect();
            let sql = format!(
                "SELECT {} FROM {source} BETWEEN $1 AND $2",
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

    /// `fields` are the columns of each shape in turn.
    fn take_row(&mut self, shapes: &[&Shape], fields: &[SqlValue]) -> Result<()> {
        let (subject, part) = match (shapes[0].kind, fields) {
            ("asked", [_, id, ..]) => (text(id), 0),
            ("called", [id, SqlValue::Int(position), ..]) => (text(id), position.unwrap_or(-1)),
            ("rated", [SqlValue::Int(seq), id, ..]) => (text(id), seq.unwrap_or(-1)),
            (_, [SqlValue::Int(seq), ..]) => ("", seq.unwrap_or(-1)),
            _ => ("", -1),
        };
        self.verification.exchanges += u64::from(shapes[0].kind == ASKED.kind);
        self.lookups += i64::from(shapes[0].kind == CALLED.kind);
        let mut rest = fields;
        for (stage, shape) in shapes.iter().enumerate() {
            let (facts, salt, content);
            (facts, rest) = rest.split_at(shape.facts.len());
            (salt, rest) = rest.split_at(usize::from(shape.salt.is_some()));
            (content, rest) = rest.split_at(shape.content.len());
            let key = Key {
                kind: shape.kind,
                subject: subject.into(),
                part,
            };
            let is_pending = stage == 1 && text(&facts[0]) == "pending";
            let is_erased = salt.iter().any(is_null);
            if (is_pending && !facts[1..].iter().all(is_null))
                || ((is_pending || is_erased) && !content.iter().all(is_null))
            {
                return Err(key.fault("was edited"));
            } else if is_pending {
                continue;
            } else if is_erased {
                let kind = if shape.kind == RETURNED.kind {
                    RESULTS_ERASED
                } else {
                    ERASED
                };
                let part = if shape.kind == RATED.kind { part } else { 0 };
                self.claims.insert(
                    Key {
                        kind,
                        part,
                        ..key.clone()
                    },
                    Claim::default(),
                );
                self.verification.erased += u64::from(shape.kind == ASKED.kind);
            }
            let content = (!is_erased).then(|| digest(salt.first().map_or("", text), content));
            if self
                .claims
                .insert(
                    key.clone(),
                    Claim {
                        facts: digest("", facts),
                        content,
                    },
                )
                .is_some()
            {
                return Err(key.fault("is stored twice"));
            }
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
            let (seq, part) = (row.try_get(0)?, row.try_get(4).unwrap_or(-1));
            let (facts, content, hash) = (text(5), text(6), text(7));
            self.take_entry(Entry {
                seq,
                at: text(1),
                kind: text(2),
                subject: text(3),
                part,
                facts,
                content,
                hash,
            })?;
        }
        Ok(())
    }

    fn take_entry(&mut self, entry: Entry) -> Result<()> {
        if entry.seq != self.verification.head.seq + 1 {
            return Err(self.gap());
        }
        let kinds = [
            ASKED.kind,
            CALLED.kind,
            RETURNED.kind,
            ENDED.kind,
            RATED.kind,
            EVENT.kind,
            ERASED,
            RESULTS_ERASED,
        ];
        let kind = kinds
            .into_iter()
            .find(|kind| *kind == entry.kind)
            .unwrap_or_default();
        let is_linked = entry.link(&self.verification.head.hash) == entry.hash;
        let key = Key {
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
        match self.claims.remove(&key) {
            _ if [ERASED, RESULTS_ERASED].contains(&kind) => {}
            None => return Err(key.fault("was removed or moved")),
            Some(claim)
                if claim.facts != entry.facts
                    || claim
                        .content
                        .as_ref()
                        .is_some_and(|content| *content != entry.content) =>
            {
                return Err(key.fault("was edited or moved"));
            }
            Some(_) => {}
        }
        self.sought = self.sought.filter(|hash| *hash != entry.hash);
        self.verification.head = Head {
            seq: entry.seq,
            hash: entry.hash,
        };
        Ok(())
    }

    fn gap(&self) -> anyhow::Error {
        let missing = self.verification.head.seq + 1;
        let open = self
            .claims
            .keys()
            .min()
            .map(|key| format!(", at or after {key}"))
            .unwrap_or_default();
        Fault(format!(
            "journal entry {missing} is missing or out of place{open}"
        ))
        .into()
    }
}

impl Key {
    fn fault(&self, what: &str) -> anyhow::Error {
        Fault(format!("{self} {what}")).into()
    }
}

impl fmt::Display for Key {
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

fn text(field: &SqlValue) -> &str {
    if let SqlValue::Text(Some(text)) = field {
        text
    } else {
        ""
    }
}

fn is_null(field: &SqlValue) -> bool {
    matches!(field, SqlValue::Int(None) | SqlValue::Text(None))
}
