//! What each kind of journal entry vouches for. Writing and verifying share these lists.
//!
//! An entry has two digests. `facts` covers columns that are kept for ever. `content` is salted, and covers
//! columns that erasure sets to NULL together with their salt. Changing a list changes the stored format.

use serde::Serialize;
use sha2::{Digest, Sha256};
use sqlx::SqlStr;

use super::sql::{Query, SqlValue, bind_all, composed, placeholders};
use crate::exchange::Exchange;
use crate::tools::Lookup;

const NULL: SqlValue = SqlValue::Text(None);

/// The columns that one kind of journal entry covers.
pub struct Shape {
    /// The journal's `kind`.
    pub kind: &'static str,
    pub table: &'static str,
    pub facts: &'static [&'static str],
    pub salt: Option<&'static str>,
    pub content: &'static [&'static str],
    /// How many of the last `content` columns a later schema added. At the end of a row, those that are NULL are no
    /// part of its digest, so older rows keep theirs.
    pub added: usize,
}

/// A question. The entry's subject is the exchange's id, and its part is 0.
pub const ASKED: Shape = Shape {
    kind: "asked",
    table: "exchanges",
    facts: &[
        "seq", "id", "origin", "asked_at", "platform", "channel", "private",
    ],
    salt: Some("salt"),
    content: &[
        "channel_name",
        "user_id",
        "user_name",
        "conversation",
        "question",
        "quoted",
        "membership",
    ],
    added: 1,
};
/// A question's ending. Subject and part are as for [`ASKED`].
/// Until then the outcome is `pending` and the other columns are NULL.
pub const ENDED: Shape = Shape {
    kind: "ended",
    table: "exchanges",
    facts: &[
        "outcome",
        "model",
        "input_tokens",
        "cached_tokens",
        "output_tokens",
        "duration_ms",
        "notice_kinds",
        "tools",
        "servers",
    ],
    salt: Some("salt"),
    content: &[
        "answer",
        "reason",
        "notices",
        "unverified",
        "exhibits",
        "knowledge",
    ],
    added: 1,
};
/// A call. The entry's subject is the exchange's id, and its part is the lookup's position.
pub const CALLED: Shape = Shape {
    kind: "called",
    table: "lookups",
    facts: &["exchange_id", "position", "server", "tool", "started_at"],
    salt: Some("salt"),
    content: &["arguments", "verified"],
    added: 1,
};
/// A call's result. Subject and part are as for [`CALLED`].
/// Until then the status is `pending` and the other columns are NULL.
pub const RETURNED: Shape = Shape {
    kind: "returned",
    table: "lookups",
    facts: &["status", "duration_ms", "row_count", "partial"],
    salt: Some("result_salt"),
    content: &["result", "structured"],
    added: 0,
};
/// A rating. The entry's subject is the exchange's id, and its part is the row's `seq`.
pub const RATED: Shape = Shape {
    kind: "rated",
    table: "ratings",
    facts: &["seq", "exchange_id", "at", "helpful"],
    salt: Some("salt"),
    content: &["user_id", "reason"],
    added: 0,
};
/// An event. The entry's subject is empty, and its part is the row's `seq`.
pub const EVENT: Shape = Shape {
    kind: "event",
    table: "events",
    facts: &["seq", "at", "kind", "subject", "detail"],
    salt: None,
    content: &[],
    added: 0,
};

/// Values for the columns of a [`Shape`], in its order, with their digests.
pub struct Record {
    pub shape: &'static Shape,
    pub facts_digest: String,
    pub content_digest: String,
    pub fields: Vec<SqlValue>,
}

/// The digest of some columns. Facts have an empty salt.
pub fn digest<'a>(salt: &str, fields: impl IntoIterator<Item = &'a SqlValue>) -> String {
    let mut hasher = Sha256::new_with_prefix(salt);
    for field in fields {
        match field {
            SqlValue::Int(None) | SqlValue::Text(None) => hasher.update(b"n"),
            SqlValue::Int(Some(number)) => {
                hasher.update(b"i");
                hasher.update(number.to_be_bytes());
            }
            SqlValue::Text(Some(text)) => {
                hasher.update(b"t");
                hasher.update((text.len() as u64).to_be_bytes());
                hasher.update(text);
            }
        }
    }
    hex::encode(hasher.finalize())
}

pub fn new_salt() -> String {
    hex::encode(rand::random::<[u8; 16]>())
}

impl Record {
    pub fn new(
        shape: &'static Shape,
        facts: Vec<SqlValue>,
        salt: &str,
        content: Vec<SqlValue>,
    ) -> Self {
        debug_assert_eq!(
            (facts.len(), content.len()),
            (shape.facts.len(), shape.content.len())
        );
        let facts_digest = digest("", &facts);
        let content_digest = shape.content_digest(salt, &content);
        let mut fields = facts;
        if shape.salt.is_some() {
            fields.push(salt.into());
        }
        fields.extend(content);
        Self {
            shape,
            facts_digest,
            content_digest,
            fields,
        }
    }

    pub fn asked(exchange: &Exchange, seq: i64, origin: &str, salt: &str) -> Self {
        let Exchange {
            id,
            channel,
            channel_name,
            user,
            user_name,
            conversation,
            question,
            quoted,
            ..
        } = exchange;
        let facts = vec![
            seq.into(),
            id.into(),
            origin.into(),
            exchange.asked_at.into(),
            exchange.platform.as_ref().into(),
            channel.into(),
            i64::from(exchange.private).into(),
        ];
        let content = [
            channel_name,
            user,
            user_name,
            conversation,
            question,
            quoted,
        ];
        let mut content: Vec<SqlValue> = content.map(SqlValue::from).into();
        content.push(exchange.membership.as_ref().map_or(NULL, json));
        Self::new(&ASKED, facts, salt, content)
    }

    pub fn ended(exchange: &Exchange, salt: &str) -> Self {
        let kinds: Vec<_> = exchange
            .notices
            .iter()
            .map(|notice| notice.kind.as_ref())
            .collect();
        let facts = vec![
            exchange.outcome.as_ref().into(),
            exchange.model.as_str().into(),
            exchange.tokens.input.into(),
            exchange.tokens.cached.into(),
            exchange.tokens.output.into(),
            exchange.duration_ms.into(),
            kinds.join(" ").as_str().into(),
            json(&exchange.tools),
            json(&exchange.servers),
        ];
        let content = vec![
            exchange.answer.as_deref().into(),
            exchange.reason.as_deref().into(),
            json(&exchange.notices),
            json(&exchange.unverified),
            json(&exchange.exhibits),
            if exchange.knowledge.is_empty() {
                NULL
            } else {
                json(&exchange.knowledge)
            },
        ];
        Self::new(&ENDED, facts, salt, content)
    }

    pub fn called(exchange_id: &str, position: i64, lookup: &Lookup) -> Self {
        let facts = vec![
            exchange_id.into(),
            position.into(),
            lookup.tool.server_column().into(),
            lookup.tool.name().into(),
            lookup.started_at.into(),
        ];
        Self::new(
            &CALLED,
            facts,
            &new_salt(),
            vec![json(&lookup.arguments), lookup.verified.as_deref().into()],
        )
    }

    pub fn returned(lookup: &Lookup) -> Self {
        let facts = vec![
            lookup.status.as_ref().into(),
            lookup.duration_ms.into(),
            SqlValue::Int(lookup.rows),
            i64::from(lookup.partial).into(),
        ];
        let content = vec![
            lookup.result.as_str().into(),
            lookup.structured.as_deref().into(),
        ];
        Self::new(&RETURNED, facts, &new_salt(), content)
    }

    /// The statement with every value bound, in the order of [`Shape::columns`].
    pub fn bound_to(&self, text: &SqlStr) -> Query<'static> {
        bind_all(sqlx::query(text.clone()), &self.fields)
    }
}

impl Shape {
    pub fn content_digest(&self, salt: &str, content: &[SqlValue]) -> String {
        let unset = content
            .iter()
            .rev()
            .take(self.added)
            .take_while(|value| value.is_null())
            .count();
        digest(salt, &content[..content.len() - unset])
    }

    /// The facts, the salt, then the content.
    pub fn columns(&self) -> impl Iterator<Item = &'static str> {
        self.facts
            .iter()
            .copied()
            .chain(self.salt)
            .chain(self.content.iter().copied())
    }

    /// Adds the row, unless it is there.
    pub fn insert(&self) -> SqlStr {
        let columns: Vec<_> = self.columns().collect();
        let values = placeholders(0, columns.len());
        let columns = columns.join(", ");
        composed(format!(
            "INSERT INTO {} ({columns}) VALUES ({values}) ON CONFLICT DO NOTHING",
            self.table
        ))
    }

    /// Fills in a row whose `state` column is still `pending`. The `keys` are bound after the record.
    pub fn update(&self, state: &str, keys: &[&'static str]) -> SqlStr {
        let equals = |(column, number): (&str, usize)| format!("{column} = ${number}");
        let sets: Vec<_> = self.columns().zip(1..).map(equals).collect();
        let keys: Vec<_> = keys
            .iter()
            .copied()
            .zip(sets.len() + 1..)
            .map(equals)
            .collect();
        let keys = keys.join(" AND ");
        composed(format!(
            "UPDATE {} SET {} WHERE {keys} AND {state} = 'pending'",
            self.table,
            sets.join(", ")
        ))
    }
}

fn json(value: &impl Serialize) -> SqlValue {
    SqlValue::Text(serde_json::to_string(value).ok())
}
