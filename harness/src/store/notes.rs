//! Small things beside the exchanges: events, ratings, and named settings that replicas share.

use anyhow::Result;
use jiff::Timestamp;

use super::queue::lease_end;
use super::record::{EVENT, RATED, Record, new_salt};
use super::sql::sql;
use super::{Store, Tx, Write};
use crate::exchange::Rating;

impl Store {
    /// Records something that happened outside an exchange. Events are never erased, so they hold no content.
    pub async fn record_event(&self, kind: &str, subject: &str, detail: &str) -> Result<()> {
        self.write(Event([kind, subject, detail].map(str::to_owned)))
            .await
    }

    /// A person's latest rating of an exchange replaces their earlier ones.
    pub async fn record_rating(&self, id: &str, rating: Rating) -> Result<()> {
        self.write(Rate(id.to_owned(), rating)).await
    }

    pub async fn setting(&self, name: &str) -> Result<Option<String>> {
        let read = sqlx::query_scalar("SELECT value FROM settings WHERE name = $1");
        Ok(read.bind(name).fetch_optional(&self.pool).await?)
    }

    /// Returns whether the value changed, so that of several replicas only one acts on it.
    pub async fn set(&self, name: &str, value: &str) -> Result<bool> {
        self.write(Set {
            name: name.into(),
            value: value.into(),
            leased: false,
        })
        .await
    }

    /// Takes or renews a lease on `name`. Returns false while another holder's lasts.
    pub async fn lease(&self, name: &str, holder: &str) -> Result<bool> {
        self.write(Set {
            name: name.into(),
            value: holder.into(),
            leased: true,
        })
        .await
    }

    pub async fn set_paused(&self, paused: bool) -> Result<bool> {
        self.set("paused", if paused { "yes" } else { "" }).await
    }
}

impl Tx {
    pub async fn event(&mut self, kind: &str, subject: &str, detail: &str) -> Result<()> {
        let seq = self.next_seq();
        let facts = vec![
            seq.into(),
            Timestamp::now().into(),
            kind.into(),
            subject.into(),
            detail.into(),
        ];
        let record = Record::new(&EVENT, facts, "", Vec::new());
        self.store(record.bound_to(&EVENT.insert()), &record, "", seq)
            .await
            .map(drop)
    }
}

struct Event([String; 3]);

impl Write for Event {
    type Output = ();

    async fn apply(&self, tx: &mut Tx) -> Result<()> {
        let [kind, subject, detail] = &self.0;
        tx.event(kind, subject, detail).await
    }
}

struct Rate(String, Rating);

impl Write for Rate {
    type Output = ();

    async fn apply(&self, tx: &mut Tx) -> Result<()> {
        let (Self(id, rating), seq) = (self, tx.next_seq());
        let facts = vec![
            seq.into(),
            id.as_str().into(),
            rating.at.into(),
            i64::from(rating.helpful).into(),
        ];
        let content = vec![rating.user.as_str().into(), rating.reason.as_str().into()];
        let record = Record::new(&RATED, facts, &new_salt(), content);
        tx.store(record.bound_to(&RATED.insert()), &record, id, seq)
            .await
            .map(drop)
    }
}

struct Set {
    name: String,
    value: String,
    leased: bool,
}

impl Write for Set {
    type Output = bool;

    async fn apply(&self, tx: &mut Tx) -> Result<bool> {
        let about = |text: &'static str| sql(text).bind(&self.name).bind(&self.value);
        let change = if self.leased {
            let text = "INSERT INTO settings (name, value, held_until) VALUES ($1, $2, $3)
                       ON CONFLICT (name) DO UPDATE SET value = $2, held_until = $3
                       WHERE settings.value = $2 OR settings.held_until < $4";
            about(text)
                .bind(lease_end())
                .bind(Timestamp::now().as_millisecond())
        } else {
            about(
                "INSERT INTO settings (name, value) VALUES ($1, $2)
                 ON CONFLICT (name) DO UPDATE SET value = $2 WHERE settings.value <> $2",
            )
        };
        Ok(tx.run(change).await? > 0)
    }
}
