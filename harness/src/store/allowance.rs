//! What each asker has used: the rate limiter's state, today's tokens and the last refusal shown.

use anyhow::Result;
use sqlx::{AnyConnection, Row};

use super::writer::Tx;

/// The row that counts everyone's tokens.
const EVERYONE: &str = "*";

#[derive(Clone, Debug, Default)]
pub struct Allowance {
    /// governor's state, in nanoseconds since 1970. Zero for a new asker.
    pub rate_state: i64,
    pub refusal: String,
    pub refused_at: i64,
    pub spent: Spent,
    pub paused: bool,
}

/// Tokens billed today.
#[derive(Clone, Copy, Debug, Default)]
pub struct Spent {
    pub by_asker: i64,
    pub by_everyone: i64,
}

impl Allowance {
    pub async fn read(connection: &mut AnyConnection, asker: &str, day: &str) -> Result<Self> {
        let sql = "SELECT asker, rate_state, refusal, refused_at, day, tokens FROM allowances WHERE asker IN ($1, '*')
                   UNION ALL SELECT '', 0, '', 0, '', 0 FROM settings WHERE name = 'paused' AND value <> ''";
        let mut allowance = Self::default();
        for row in sqlx::query(sql).bind(asker).fetch_all(connection).await? {
            let tokens = if row.try_get::<&str, _>(4)? == day { row.try_get(5)? } else { 0 };
            match row.try_get(0)? {
                "" => allowance.paused = true,
                EVERYONE => allowance.spent.by_everyone = tokens,
                _ => {
                    allowance.rate_state = row.try_get(1)?;
                    allowance.refusal = row.try_get(2)?;
                    allowance.refused_at = row.try_get(3)?;
                    allowance.spent.by_asker = tokens;
                }
            }
        }
        Ok(allowance)
    }

    /// Stores the limiter's state and the last refusal.
    pub async fn save(&self, tx: &mut Tx, asker: &str) -> Result<()> {
        let sql = "INSERT INTO allowances (asker, rate_state, refusal, refused_at) VALUES ($1, $2, $3, $4)
                   ON CONFLICT (asker) DO UPDATE SET rate_state = $2, refusal = $3, refused_at = $4";
        let save =
            sqlx::query(sql).bind(asker).bind(self.rate_state).bind(&self.refusal).bind(self.refused_at);
        tx.run(save).await.map(drop)
    }
}

/// Adds to today's totals, and returns them.
pub async fn spend(tx: &mut Tx, asker: &str, day: &str, tokens: i64) -> Result<Spent> {
    let sql = "INSERT INTO allowances (asker, day, tokens) VALUES ($1, $2, $3), ('*', $2, $3)
               ON CONFLICT (asker) DO UPDATE
               SET tokens = CASE WHEN allowances.day = $2 THEN allowances.tokens + $3 ELSE $3 END, day = $2
               RETURNING asker, tokens";
    let mut spent = Spent::default();
    for row in sqlx::query(sql).bind(asker).bind(day).bind(tokens).fetch_all(&mut tx.connection).await? {
        match row.try_get(0)? {
            EVERYONE => spent.by_everyone = row.try_get(1)?,
            _ => spent.by_asker = row.try_get(1)?,
        }
    }
    Ok(spent)
}
