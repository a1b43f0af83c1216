//! Sign-in links and sessions of the console. They are in the store, so that every replica honours them.

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use crate::store::sql::sql;
use crate::store::{Store, Tx, Write};

impl Store {
    pub async fn issue_pass(&self, digest: &str, holder: &str, life: Duration) -> Result<()> {
        let until = Timestamp::now().checked_add(life)?.as_millisecond();
        self.write(Issue {
            digest: digest.into(),
            holder: holder.into(),
            until,
        })
        .await
    }

    pub async fn pass_holder(&self, digest: &str) -> Result<Option<String>> {
        let read =
            sqlx::query_scalar("SELECT holder FROM passes WHERE digest = $1 AND valid_until > $2");
        Ok(read
            .bind(digest)
            .bind(Timestamp::now().as_millisecond())
            .fetch_optional(&self.pool)
            .await?)
    }

    /// Returns the holder to one caller only. A guess costs no write.
    pub async fn spend_pass(&self, digest: &str) -> Result<Option<String>> {
        let Some(holder) = self.pass_holder(digest).await? else {
            return Ok(None);
        };
        Ok(self.write(Spend(digest.into())).await?.then_some(holder))
    }
}

struct Issue {
    digest: String,
    holder: String,
    until: i64,
}

impl Write for Issue {
    type Output = ();

    async fn apply(&self, tx: &mut Tx) -> Result<()> {
        let expired = sql("DELETE FROM passes WHERE valid_until < $1");
        tx.run(expired.bind(Timestamp::now().as_millisecond()))
            .await?;
        let issue = sql("INSERT INTO passes VALUES ($1, $2, $3) ON CONFLICT DO NOTHING");
        tx.run(issue.bind(&self.digest).bind(&self.holder).bind(self.until))
            .await
            .map(drop)
    }
}

struct Spend(String);

impl Write for Spend {
    type Output = bool;

    async fn apply(&self, tx: &mut Tx) -> Result<bool> {
        Ok(tx
            .run(sql("DELETE FROM passes WHERE digest = $1").bind(&self.0))
            .await?
            > 0)
    }
}
