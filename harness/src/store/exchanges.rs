//! Stored rows, read back as exchanges.

use std::collections::HashSet;

use anyhow::{Context, Result};
use futures::TryStreamExt;
use jiff::{SignedDuration, Timestamp};
use mcp_client::ToolId;
use serde::de::DeserializeOwned;
use sqlx::Row;
use sqlx::any::AnyRow;

use super::record::{RATED, Record, new_salt};
use super::sql::composed;
use super::{Store, Tx, Write};
use crate::exchange::{EarlierAnswer, Exchange, Rating};
use crate::model::Tokens;
use crate::tools::{Lookup, ToolRef};

/// Single exchanges and their conversations.
#[derive(Clone, Copy)]
pub struct Exchanges<'a> {
    pub(super) store: &'a Store,
}

impl Exchanges<'_> {
    /// One exchange, whole.
    pub async fn get(self, id: &str) -> Result<Option<Exchange>> {
        let find = sqlx::query("SELECT * FROM exchanges WHERE id = $1").bind(id);
        let Some(row) = find.fetch_optional(&self.store.pool).await? else {
            return Ok(None);
        };
        let mut exchange = exchange_from(&row)?;
        exchange.lookups = self.lookups(id).await?;
        let ratings =
            sqlx::query("SELECT * FROM ratings WHERE exchange_id = $1 ORDER BY seq").bind(id);
        for row in ratings.fetch_all(&self.store.pool).await? {
            add_rating(&mut exchange, &row)?;
        }
        Ok(Some(exchange))
    }

    pub async fn lookups(self, id: &str) -> Result<Vec<Lookup>> {
        let lookups =
            sqlx::query("SELECT * FROM lookups WHERE exchange_id = $1 ORDER BY position").bind(id);
        lookups
            .fetch_all(&self.store.pool)
            .await?
            .iter()
            .map(lookup_from)
            .collect()
    }

    /// The exchange that began with this message or command.
    pub async fn id_of_origin(self, origin: &str) -> Result<Option<String>> {
        let find = sqlx::query_scalar("SELECT id FROM exchanges WHERE origin = $1");
        Ok(find.bind(origin).fetch_optional(&self.store.pool).await?)
    }

    pub async fn knows_conversation(self, conversation: &str) -> Result<bool> {
        let find = sqlx::query("SELECT seq FROM exchanges WHERE conversation = $1 LIMIT 1");
        Ok(find
            .bind(conversation)
            .fetch_optional(&self.store.pool)
            .await?
            .is_some())
    }

    /// The message or command that each of a conversation's questions came from.
    pub async fn origins_in(self, conversation: &str) -> Result<HashSet<String>> {
        let find = sqlx::query_scalar(
            "SELECT origin FROM exchanges WHERE conversation = $1 AND origin IS NOT NULL",
        )
        .bind(conversation);
        Ok(HashSet::from_iter(find.fetch_all(&self.store.pool).await?))
    }

    /// At most `most` answered questions before `exchange` in its conversation, newest first.
    /// With `idle`, a pause of that length ends the conversation.
    pub async fn history(
        self,
        exchange: &Exchange,
        idle: Option<SignedDuration>,
        most: i64,
    ) -> Result<Vec<EarlierAnswer>> {
        let columns = "id, asked_at, user_name, question, answer, unverified";
        let mut history = Vec::new();
        for row in self.earlier_rows(columns, exchange, idle, most).await? {
            history.push(EarlierAnswer {
                id: text(&row, "id")?,
                asked_at: text(&row, "asked_at")?.parse()?,
                user_name: text(&row, "user_name")?,
                question: text(&row, "question")?,
                answer: text(&row, "answer")?,
                unverified: json(&row, "unverified")?,
            });
        }
        Ok(history)
    }

    /// Each server's tool that was called for `exchange`, or before it in its conversation.
    pub async fn tools_used(
        self,
        exchange: &Exchange,
        idle: Option<SignedDuration>,
    ) -> Result<Vec<ToolId>> {
        let earlier = self
            .earlier_rows("seq, asked_at", exchange, idle, i64::MAX)
            .await?;
        let first_seq = match earlier.last() {
            Some(earliest) => number(earliest, "seq")?,
            None => i64::MAX,
        };
        let sql = "SELECT DISTINCT server, tool FROM exchanges JOIN lookups ON exchange_id = id
                   WHERE conversation = $1 AND (id = $2 OR seq BETWEEN $3 AND (SELECT seq FROM exchanges WHERE id = $2))
                     AND status <> 'refused'";
        let used = sqlx::query_as(sql)
            .bind(&exchange.conversation)
            .bind(&exchange.id)
            .bind(first_seq);
        let columns: Vec<(String, String)> = used.fetch_all(&self.store.pool).await?;
        let tools = columns
            .into_iter()
            .map(|(server, name)| ToolRef::from_columns(server, name));
        Ok(tools.filter_map(|tool| tool.on_server().cloned()).collect())
    }

    /// A person's latest rating of an exchange replaces their earlier ones.
    pub async fn rate(self, id: &str, rating: Rating) -> Result<()> {
        self.store
            .write(AddRating {
                id: id.to_owned(),
                rating,
            })
            .await
    }

    /// The rows behind [`Self::history`]. `columns` must have `asked_at`.
    async fn earlier_rows(
        self,
        columns: &str,
        exchange: &Exchange,
        idle: Option<SignedDuration>,
        most: i64,
    ) -> Result<Vec<AnyRow>> {
        let sql = format!(
            "SELECT {columns} FROM exchanges
             WHERE conversation = $1 AND seq < (SELECT seq FROM exchanges WHERE id = $2) AND outcome = 'answered'
             ORDER BY seq DESC LIMIT $3"
        );
        let query = sqlx::query(composed(sql))
            .bind(&exchange.conversation)
            .bind(&exchange.id)
            .bind(most);
        let mut rows = query.fetch(&self.store.pool);
        let mut earlier = Vec::new();
        let mut later_time = exchange.asked_at;
        while let Some(row) = rows.try_next().await? {
            let asked_at: Timestamp = text(&row, "asked_at")?.parse()?;
            if idle.is_some_and(|idle| later_time.duration_since(asked_at) > idle) {
                break;
            }
            later_time = asked_at;
            earlier.push(row);
        }
        Ok(earlier)
    }
}

struct AddRating {
    id: String,
    rating: Rating,
}

impl Write for AddRating {
    type Output = ();

    async fn apply(&self, tx: &mut Tx) -> Result<()> {
        let Self { id, rating } = self;
        let seq = tx.next_seq();
        let facts = vec![
            seq.into(),
            id.into(),
            rating.at.into(),
            i64::from(rating.helpful).into(),
        ];
        let content = vec![rating.user.as_str().into(), rating.reason.as_str().into()];
        let record = Record::new(&RATED, facts, &new_salt(), content);
        tx.store(record.bound_to(&RATED.insert()), &record, id, seq)
            .await?;
        Ok(())
    }
}

/// A row of `exchanges`, without its lookups and ratings.
pub fn exchange_from(row: &AnyRow) -> Result<Exchange> {
    Ok(Exchange {
        id: text(row, "id")?,
        asked_at: text(row, "asked_at")?.parse()?,
        platform: text(row, "platform")?.parse()?,
        channel: text(row, "channel")?,
        channel_name: text(row, "channel_name")?,
        user: text(row, "user_id")?,
        user_name: text(row, "user_name")?,
        membership: json(row, "membership")?,
        conversation: text(row, "conversation")?,
        private: number(row, "private")? != 0,
        question: text(row, "question")?,
        quoted: text(row, "quoted")?,
        answer: row.try_get("answer")?,
        outcome: text(row, "outcome")?.parse()?,
        reason: row.try_get("reason")?,
        lookups: Vec::new(),
        notices: json(row, "notices")?,
        unverified: json(row, "unverified")?,
        exhibits: json(row, "exhibits")?,
        tools: json(row, "tools")?,
        servers: json(row, "servers")?,
        knowledge: json(row, "knowledge")?,
        model: text(row, "model")?,
        tokens: Tokens {
            input: number(row, "input_tokens")?,
            cached: number(row, "cached_tokens")?,
            output: number(row, "output_tokens")?,
        },
        duration_ms: number(row, "duration_ms")?,
        ratings: Vec::new(),
        erased: text(row, "salt")?.is_empty(),
    })
}

pub fn lookup_from(row: &AnyRow) -> Result<Lookup> {
    Ok(Lookup {
        tool: ToolRef::from_columns(text(row, "server")?, text(row, "tool")?),
        arguments: json(row, "arguments")?,
        verified: row.try_get("verified")?,
        status: text(row, "status")?.parse()?,
        started_at: text(row, "started_at")?.parse()?,
        duration_ms: number(row, "duration_ms")?,
        result: text(row, "result")?,
        structured: row.try_get("structured")?,
        rows: row.try_get("row_count")?,
        partial: number(row, "partial")? != 0,
        timed_out: false,
    })
}

/// Takes rows of `ratings` in order of `seq`.
pub fn add_rating(exchange: &mut Exchange, row: &AnyRow) -> Result<()> {
    let rating = Rating {
        user: text(row, "user_id")?,
        helpful: number(row, "helpful")? != 0,
        reason: text(row, "reason")?,
        at: text(row, "at")?.parse()?,
    };
    exchange
        .ratings
        .retain(|earlier| earlier.user != rating.user);
    exchange.ratings.push(rating);
    Ok(())
}

fn text(row: &AnyRow, column: &str) -> Result<String> {
    Ok(row
        .try_get::<Option<String>, _>(column)?
        .unwrap_or_default())
}

fn number(row: &AnyRow, column: &str) -> Result<i64> {
    Ok(row.try_get::<Option<i64>, _>(column)?.unwrap_or_default())
}

fn json<T: DeserializeOwned + Default>(row: &AnyRow, column: &str) -> Result<T> {
    match row.try_get::<Option<&str>, _>(column)? {
        Some(text) => {
            serde_json::from_str(text).with_context(|| format!("the column {column} is damaged"))
        }
        None => Ok(T::default()),
    }
}
