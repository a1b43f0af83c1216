//! What happened outside any exchange. Events are never erased, so they hold no content.

use anyhow::Result;
use jiff::Timestamp;
use sqlx::Row;

use super::record::{EVENT, Record};
use super::{Store, Tx, Write};

/// The audit's events.
#[derive(Clone, Copy)]
pub struct Events<'a> {
    pub(super) store: &'a Store,
}

/// One event, such as a server going down or an admin viewing an exchange.
pub struct AuditEvent {
    pub at: Timestamp,
    pub kind: String,
    pub subject: String,
    pub detail: String,
}

impl Events<'_> {
    pub async fn record(self, kind: &str, subject: &str, detail: &str) -> Result<()> {
        let event = AuditEvent {
            at: Timestamp::now(),
            kind: kind.into(),
            subject: subject.into(),
            detail: detail.into(),
        };
        self.store.write(event).await
    }

    /// Newest first.
    pub async fn latest(self, count: i64) -> Result<Vec<AuditEvent>> {
        let sql = "SELECT at, kind, subject, detail FROM events ORDER BY seq DESC LIMIT $1";
        let read = sqlx::query(sql).bind(count);
        let mut events = Vec::new();
        for row in read.fetch_all(&self.store.pool).await? {
            events.push(AuditEvent {
                at: row.try_get::<String, _>("at")?.parse()?,
                kind: row.try_get("kind")?,
                subject: row.try_get("subject")?,
                detail: row.try_get("detail")?,
            });
        }
        Ok(events)
    }
}

impl Write for AuditEvent {
    type Output = ();

    async fn apply(&self, tx: &mut Tx) -> Result<()> {
        let Self {
            at,
            kind,
            subject,
            detail,
        } = self;
        let seq = tx.next_seq();
        let facts = vec![
            seq.into(),
            (*at).into(),
            kind.into(),
            subject.into(),
            detail.into(),
        ];
        let record = Record::new(&EVENT, facts, "", Vec::new());
        tx.store(record.bound_to(&EVENT.insert()), &record, "", seq)
            .await?;
        Ok(())
    }
}
