//! What happened outside any exchange. Events are never erased, so they hold no content.

use anyhow::Result;
use jiff::Timestamp;
use sqlx::Row;
use sqlx::any::AnyRow;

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
        let rows = sqlx::query(sql)
            .bind(count)
            .fetch_all(&self.store.pool)
            .await?;
        rows.iter().map(event_in).collect()
    }

    /// What happened to one exchange after it ended, oldest first.
    pub async fn about_exchange(self, id: &str) -> Result<Vec<AuditEvent>> {
        let sql = "SELECT at, kind, subject, detail FROM events
               WHERE seq > (SELECT seq FROM exchanges WHERE id = $1) AND subject = $1 ORDER BY seq";
        let rows = sqlx::query(sql)
            .bind(id)
            .fetch_all(&self.store.pool)
            .await?;
        rows.iter().map(event_in).collect()
    }
}

fn event_in(row: &AnyRow) -> Result<AuditEvent> {
    Ok(AuditEvent {
        at: row.try_get::<String, _>("at")?.parse()?,
        kind: row.try_get("kind")?,
        subject: row.try_get("subject")?,
        detail: row.try_get("detail")?,
    })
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
