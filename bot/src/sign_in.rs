//! The console's sign-in links and sessions. They are in the store, so that every replica honours them.
//! The store holds only digests of their keys.

use std::time::Duration;

use anyhow::Result;
use harness::store::{Store, Tx, Write};
use jiff::Timestamp;
use sha2::{Digest, Sha256};

pub const LINK_LIFE: Duration = Duration::from_mins(5);

/// A link or a session, by the digest of its key.
#[derive(Clone)]
pub struct Pass {
    digest: String,
}

/// A link that signs `holder` in once.
pub async fn link(store: &Store, console_url: &str, holder: &str) -> Result<String> {
    let key = new_key();
    Pass::of_link(&key).issue(store, holder, LINK_LIFE).await?;
    Ok(format!("{console_url}/sign-in?key={key}"))
}

pub fn new_key() -> String {
    hex::encode(rand::random::<[u8; 24]>())
}

impl Pass {
    pub fn of_link(key: &str) -> Self {
        Self::named(&format!("link {key}"))
    }

    /// The admin token is part of it, so that changing the token ends every session.
    pub fn of_session(key: &str, admin_token: &str) -> Self {
        Self::named(&format!("session {key} {admin_token}"))
    }

    pub async fn issue(self, store: &Store, holder: &str, life: Duration) -> Result<()> {
        let valid_until = Timestamp::now().checked_add(life)?.as_millisecond();
        store
            .write(IssuePass {
                pass: self,
                holder: holder.into(),
                valid_until,
            })
            .await
    }

    /// Who it was issued to, if it is still valid.
    pub async fn holder(&self, store: &Store) -> Result<Option<String>> {
        let read =
            sqlx::query_scalar("SELECT holder FROM passes WHERE digest = $1 AND valid_until > $2")
                .bind(&self.digest)
                .bind(Timestamp::now().as_millisecond());
        Ok(read.fetch_optional(store.readers()).await?)
    }

    /// Uses the pass up, and returns its holder to one caller only. It reads first, so that a wrong key costs no write.
    pub async fn spend(self, store: &Store) -> Result<Option<String>> {
        let Some(holder) = self.holder(store).await? else {
            return Ok(None);
        };
        let was_first = store.write(SpendPass(self)).await?;
        Ok(was_first.then_some(holder))
    }

    fn named(name: &str) -> Self {
        Self {
            digest: hex::encode(Sha256::digest(name)),
        }
    }
}

struct IssuePass {
    pass: Pass,
    holder: String,
    valid_until: i64,
}

impl Write for IssuePass {
    type Output = ();

    async fn apply(&self, tx: &mut Tx) -> Result<()> {
        let expired = sqlx::query("DELETE FROM passes WHERE valid_until < $1");
        tx.run(expired.bind(Timestamp::now().as_millisecond()))
            .await?;
        let issue = sqlx::query("INSERT INTO passes VALUES ($1, $2, $3) ON CONFLICT DO NOTHING")
            .bind(&self.pass.digest)
            .bind(&self.holder)
            .bind(self.valid_until);
        tx.run(issue).await.map(drop)
    }
}

struct SpendPass(Pass);

impl Write for SpendPass {
    type Output = bool;

    async fn apply(&self, tx: &mut Tx) -> Result<bool> {
        let delete = sqlx::query("DELETE FROM passes WHERE digest = $1").bind(&self.0.digest);
        Ok(tx.run(delete).await? > 0)
    }
}
