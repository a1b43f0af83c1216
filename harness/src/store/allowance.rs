//! What each asker has used: the rate limiter's state, today's tokens and the last refusal shown.

use anyhow::Result;

use super::sql::{Row, Statement, sql};
use super::{Store, Tx};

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

impl Store {
    pub async fn allowance(&self, asker: &str, day: &str) -> Result<Allowance> {
        Allowance::of(&reading(asker).fetch(&self.pool).await?, day)
    }
}

impl Tx {
    pub async fn allowance(&mut self, asker: &str, day: &str) -> Result<Allowance> {
        Allowance::of(&self.fetch(reading(asker)).await?, day)
    }

    /// Stores the limiter's state and the last refusal.
    pub async fn save_allowance(&mut self, asker: &str, allowance: &Allowance) -> Result<()> {
        let Allowance {
            rate_state,
            refusal,
            refused_at,
            ..
        } = allowance;
        let save =
            sql("INSERT INTO allowances (asker, rate_state, refusal, refused_at) VALUES ($1, $2, $3, $4)
                        ON CONFLICT (asker) DO UPDATE SET rate_state = $2, refusal = $3, refused_at = $4");
        self.run(
            save.bind(asker)
                .bind(*rate_state)
                .bind(refusal)
                .bind(*refused_at),
        )
        .await
        .map(drop)
    }

    /// Adds to today's totals, and returns them.
    pub async fn spend(&mut self, asker: &str, day: &str, tokens: i64) -> Result<Spent> {
        let add = sql("INSERT INTO allowances (asker, day, tokens) VALUES ($1, $2, $3), ('*', $2, $3)
                       ON CONFLICT (asker) DO UPDATE
                       SET tokens = CASE WHEN allowances.day = $2 THEN allowances.tokens + $3 ELSE $3 END, day = $2
                       RETURNING asker, tokens");
        let mut spent = Spent::default();
        for row in self.fetch(add.bind(asker).bind(day).bind(tokens)).await? {
            match row.text(0)? {
                EVERYONE => spent.by_everyone = row.int(1)?,
                _ => spent.by_asker = row.int(1)?,
            }
        }
        Ok(spent)
    }
}

impl Allowance {
    fn of(rows: &[Row], day: &str) -> Result<Self> {
        let mut allowance = Self::default();
        for row in rows {
            let tokens = if row.text(4)? == day { row.int(5)? } else { 0 };
            match row.text(0)? {
                "" => allowance.paused = true,
                EVERYONE => allowance.spent.by_everyone = tokens,
                _ => {
                    allowance.rate_state = row.int(1)?;
                    allowance.refusal = row.text(2)?.to_owned();
                    allowance.refused_at = row.int(3)?;
                    allowance.spent.by_asker = tokens;
                }
            }
        }
        Ok(allowance)
    }
}

/// The asker's row, everyone's, and one without a name if the bot is paused.
fn reading(asker: &str) -> Statement<'static> {
    sql("SELECT asker, rate_state, refusal, refused_at, day, tokens FROM allowances WHERE asker IN ($1, '*')
         UNION ALL SELECT '', 0, '', 0, '', 0 FROM settings WHERE name = 'paused' AND value <> ''")
    .bind(asker)
}
