//! Stored rows, read back as exchanges.

use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp};
use serde::de::DeserializeOwned;
use sqlx::Row;
use sqlx::any::AnyRow;

use super::Store;
use crate::exchange::{Exchange, Lookup, Rating, Tokens};

/// An earlier question and answer in a conversation.
pub struct Earlier {
    pub seq: i64,
    pub id: String,
    pub asked_at: Timestamp,
    pub user_name: String,
    pub question: String,
    pub answer: String,
    pub unverified: Vec<String>,
}

impl Store {
    /// One exchange, whole.
    pub async fn exchange(&self, id: &str) -> Result<Option<Exchange>> {
        let find = sqlx::query("SELECT * FROM exchanges WHERE id = $1").bind(id);
        let Some(row) = find.fetch_optional(&self.pool).await? else {
            return Ok(None);
        };
        let mut exchange = exchange_from(&row)?;
        exchange.lookups = self.lookups(id).await?;
        let ratings =
            sqlx::query("SELECT * FROM ratings WHERE exchange_id = $1 ORDER BY seq").bind(id);
        for row in ratings.fetch_all(&self.pool).await? {
            add_rating(&mut exchange, &row)?;
        }
        Ok(Some(exchange))
    }

    pub async fn lookups(&self, id: &str) -> Result<Vec<Lookup>> {
        let lookups =
            sqlx::query("SELECT * FROM lookups WHERE exchange_id = $1 ORDER BY position").bind(id);
        lookups
            .fetch_all(&self.pool)
            .await?
            .iter()
            .map(lookup_from)
            .collect()
    }

    /// The exchange that began with this message or command.
    pub async fn id_of_origin(&self, origin: &str) -> Result<Option<String>> {
        let find = sqlx::query_scalar("SELECT id FROM exchanges WHERE origin = $1");
        Ok(find.bind(origin).fetch_optional(&self.pool).await?)
    }

    pub async fn knows_conversation(&self, conversation: &str) -> Result<bool> {
        let find = sqlx::query("SELECT seq FROM exchanges WHERE conversation = $1 LIMIT 1");
        Ok(find
            .bind(conversation)
            .fetch_optional(&self.pool)
            .await?
            .is_some())
    }

    /// At most `most` answered questions before `exchange` in its conversation, newest first.
    /// With `idle`, a pause of that length ends the conversation.
    pub async fn history(
        &self,
        exchange: &Exchange,
        idle: Option<SignedDuration>,
        most: i64,
    ) -> Result<Vec<Earlier>> {
        let sql = "SELECT seq, id, asked_at, user_name, question, answer, unverified FROM exchanges
                   WHERE conversation = $1 AND seq < (SELECT seq FROM exchanges WHERE id = $2) AND outcome = 'answered'
                   ORDER BY seq DESC LIMIT $3";
        let rows = sqlx::query(sql)
            .bind(&exchange.conversation)
            .bind(&exchange.id)
            .bind(most);
        let (mut history, mut later) = (Vec::new(), exchange.asked_at);
        for row in rows.fetch_all(&self.pool).await? {
            let asked_at = text(&row, "asked_at")?.parse()?;
            if idle.is_some_and(|idle| later.duration_since(asked_at) > idle) {
                break;
            }
            later = asked_at;
            history.push(Earlier {
                seq: number(&row, "seq")?,
                id: text(&row, "id")?,
                asked_at,
                user_name: text(&row, "user_name")?,
                question: text(&row, "question")?,
                answer: text(&row, "answer")?,
                unverified: json(&row, "unverified")?,
            });
        }
        Ok(history)
    }

    /// Each (server, tool) that `exchange` called, or an earlier one in its conversation from `first_seq` on.
    pub async fn tools_used(
        &self,
        exchange: &Exchange,
        first_seq: Option<i64>,
    ) -> Result<Vec<(String, String)>> {
        let sql = "SELECT DISTINCT server, tool FROM exchanges JOIN lookups ON exchange_id = id
                   WHERE conversation = $1 AND (id = $2 OR seq BETWEEN $3 AND (SELECT seq FROM exchanges WHERE id = $2))
                     AND server <> '' AND status <> 'refused'";
        let used = sqlx::query_as(sql)
            .bind(&exchange.conversation)
            .bind(&exchange.id);
        Ok(used
            .bind(first_seq.unwrap_or(i64::MAX))
            .fetch_all(&self.pool)
            .await?)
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
        server: text(row, "server")?,
        tool: text(row, "tool")?,
        arguments: json(row, "arguments")?,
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
