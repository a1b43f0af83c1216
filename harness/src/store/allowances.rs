//! What each asker has used: the rate limiter's state, today's tokens and the last refusal shown.

use anyhow::{Context, Result};
use sqlx::Row;
use sqlx::any::AnyRow;
use strum::VariantNames;

use super::settings::PAUSED;
use super::sql::Query;
use super::{Store, Tx, Write};
use crate::limits::Spent;
use crate::platform::Platform;
use crate::question::{allowance_key, key_has_own_limits};

/// The key of the row that counts everyone's tokens.
const EVERYONE: &str = "*";

/// The askers' use of their limits.
#[derive(Clone, Copy)]
pub struct Allowances<'a> {
    pub(super) store: &'a Store,
}

/// All that admission needs to know about one asker.
#[derive(Clone, Debug, Default)]
pub struct Allowance {
    /// governor's state, in nanoseconds since 1970. Zero for a new asker.
    pub rate_state: i64,
    /// The cause of the last refusal that they were shown.
    pub refusal: String,
    pub refused_at: i64,
    pub spent: Spent,
    pub paused: bool,
}

/// How far one day's budgets have gone.
#[derive(Debug, Default, PartialEq)]
pub struct Spending {
    pub by_everyone: i64,
    /// How many of those with a budget of their own have reached the mark.
    pub askers_at_mark: usize,
}

impl Allowances<'_> {
    /// `asker` is an [`allowance_key`].
    pub async fn of(self, asker: &str, day: &str) -> Result<Allowance> {
        let row = select_allowance(asker, day)
            .fetch_one(&self.store.pool)
            .await?;
        Allowance::from_row(&row)
    }

    /// `mark` is a number of tokens, such as the size of one asker's budget.
    pub async fn spending(self, day: &str, mark: i64) -> Result<Spending> {
        let sql =
            "SELECT asker, tokens FROM allowances WHERE day = $1 AND (tokens >= $2 OR asker = $3)";
        let rows: Vec<(String, i64)> = sqlx::query_as(sql)
            .bind(day)
            .bind(mark)
            .bind(EVERYONE)
            .fetch_all(&self.store.pool)
            .await?;
        let mut spending = Spending::default();
        for (asker, tokens) in rows {
            if asker == EVERYONE {
                spending.by_everyone = tokens;
            } else if key_has_own_limits(&asker) {
                spending.askers_at_mark += 1;
            }
        }
        Ok(spending)
    }

    /// Removes what is kept under a user's id, on every platform.
    pub async fn forget(self, user: &str) -> Result<()> {
        self.store.write(Forget { user: user.into() }).await
    }
}

impl Tx {
    pub(crate) async fn allowance(&mut self, asker: &str, day: &str) -> Result<Allowance> {
        let rows = self.fetch(select_allowance(asker, day)).await?;
        Allowance::from_row(rows.first().context("the allowance was not read")?)
    }

    /// Stores the limiter's state and the last refusal.
    pub(crate) async fn save_allowance(
        &mut self,
        asker: &str,
        allowance: &Allowance,
    ) -> Result<()> {
        let sql = "INSERT INTO allowances (asker, rate_state, refusal, refused_at) VALUES ($1, $2, $3, $4)
                   ON CONFLICT (asker) DO UPDATE SET rate_state = $2, refusal = $3, refused_at = $4";
        let save = sqlx::query(sql)
            .bind(asker)
            .bind(allowance.rate_state)
            .bind(&allowance.refusal)
            .bind(allowance.refused_at);
        self.run(save).await?;
        Ok(())
    }

    /// Adds to today's totals, and returns them.
    pub(super) async fn spend(&mut self, asker: &str, day: &str, tokens: i64) -> Result<Spent> {
        let sql = "INSERT INTO allowances (asker, day, tokens) VALUES ($1, $2, $3), ($4, $2, $3)
                   ON CONFLICT (asker) DO UPDATE
                   SET tokens = CASE WHEN allowances.day = $2 THEN allowances.tokens + $3 ELSE $3 END, day = $2
                   RETURNING asker, tokens";
        let add = sqlx::query(sql)
            .bind(asker)
            .bind(day)
            .bind(tokens)
            .bind(EVERYONE);
        let mut spent = Spent::default();
        for row in self.fetch(add).await? {
            match row.try_get("asker")? {
                EVERYONE => spent.by_everyone = row.try_get("tokens")?,
                _ => spent.by_asker = row.try_get("tokens")?,
            }
        }
        Ok(spent)
    }
}

impl Allowance {
    fn from_row(row: &AnyRow) -> Result<Self> {
        Ok(Self {
            rate_state: row.try_get("rate_state")?,
            refusal: row.try_get("refusal")?,
            refused_at: row.try_get("refused_at")?,
            spent: Spent {
                by_asker: row.try_get("by_asker")?,
                by_everyone: row.try_get("by_everyone")?,
            },
            paused: row.try_get::<i64, _>("paused")? > 0,
        })
    }
}

/// It gives one row, for a new asker too.
fn select_allowance(asker: &str, day: &str) -> Query<'static> {
    let sql = "SELECT coalesce(max(rate_state), 0) AS rate_state, coalesce(max(refusal), '') AS refusal,
                      coalesce(max(refused_at), 0) AS refused_at,
                      coalesce(max(CASE WHEN day = $2 THEN tokens END), 0) AS by_asker,
                      coalesce((SELECT tokens FROM allowances WHERE asker = $3 AND day = $2), 0) AS by_everyone,
                      (SELECT count(*) FROM settings WHERE name = $4 AND value <> '') AS paused
               FROM allowances WHERE asker = $1";
    sqlx::query(sql)
        .bind(asker)
        .bind(day)
        .bind(EVERYONE)
        .bind(PAUSED)
}

struct Forget {
    user: String,
}

impl Write for Forget {
    type Output = ();

    async fn apply(&self, tx: &mut Tx) -> Result<()> {
        for platform in Platform::VARIANTS {
            let key = allowance_key(platform.parse()?, &self.user);
            tx.run(sqlx::query("DELETE FROM allowances WHERE asker = $1").bind(key))
                .await?;
        }
        Ok(())
    }
}
