//! Named values and leases that every replica sees.

use std::str::FromStr;

use anyhow::Result;
use jiff::Timestamp;

use super::queue::lease_end;
use super::sql::storable;
use super::{Store, Tx, Write};

/// The setting that is not empty while an admin has the bot paused.
pub(super) const PAUSED: &str = "paused";

/// The store's named values. They are working state, and no part of the chain.
#[derive(Clone, Copy)]
pub struct Settings<'a> {
    pub(super) store: &'a Store,
}

impl Settings<'_> {
    pub async fn get(self, name: &str) -> Result<Option<String>> {
        let read = sqlx::query_scalar("SELECT value FROM settings WHERE name = $1").bind(name);
        Ok(read.fetch_optional(&self.store.pool).await?)
    }

    /// `None` if the value is missing, or is no `T`.
    pub(super) async fn parsed<T: FromStr>(self, name: &str) -> Result<Option<T>> {
        Ok(self.get(name).await?.and_then(|value| value.parse().ok()))
    }

    /// Returns whether the value changed, so that of several replicas only one acts on it.
    pub async fn set(self, name: &str, value: &str) -> Result<bool> {
        self.store
            .write(SetValue {
                name: name.into(),
                value: storable(value),
            })
            .await
    }

    /// Takes or renews a lease on `name`. Returns false while another holder's lasts.
    pub async fn lease(self, name: &str, holder: &str) -> Result<bool> {
        self.store
            .write(TakeLease {
                name: name.into(),
                holder: holder.into(),
            })
            .await
    }

    pub async fn set_paused(self, paused: bool) -> Result<bool> {
        self.set(PAUSED, if paused { "yes" } else { "" }).await
    }
}

/// Sets one value, and gives whether that changed it.
pub(super) struct SetValue {
    pub name: String,
    pub value: String,
}

impl Write for SetValue {
    type Output = bool;

    async fn apply(&self, tx: &mut Tx) -> Result<bool> {
        let sql = "INSERT INTO settings (name, value) VALUES ($1, $2)
                   ON CONFLICT (name) DO UPDATE SET value = $2 WHERE settings.value <> $2";
        let set = sqlx::query(sql).bind(&self.name).bind(&self.value);
        Ok(tx.run(set).await? > 0)
    }
}

struct TakeLease {
    name: String,
    holder: String,
}

impl Write for TakeLease {
    type Output = bool;

    async fn apply(&self, tx: &mut Tx) -> Result<bool> {
        let sql = "INSERT INTO settings (name, value, held_until) VALUES ($1, $2, $3)
                   ON CONFLICT (name) DO UPDATE SET value = $2, held_until = $3
                   WHERE settings.value = $2 OR settings.held_until < $4";
        let take = sqlx::query(sql)
            .bind(&self.name)
            .bind(&self.holder)
            .bind(lease_end())
            .bind(Timestamp::now().as_millisecond());
        Ok(tx.run(take).await? > 0)
    }
}
