//! What an admin can say about which of a database's tables and columns are offered.

use std::path::Path;

use anyhow::Result;
use mcp_server::Starter;

pub const HOW_TO_INCLUDE: &str = "`--include TABLE.COLUMN` takes back one that was left out.";

/// The options that `init` and `data init` share.
#[derive(Clone, clap::Args)]
pub struct DatabaseChoices {
    /// Offer a table or column that would be left out; may be repeated
    #[arg(long, value_name = "TABLE[.COLUMN]", value_delimiter = ',')]
    include: Vec<String>,
    /// Leave out a table or column; may be repeated
    #[arg(long, value_name = "TABLE[.COLUMN]", value_delimiter = ',')]
    exclude: Vec<String>,
    /// The zone whose days the team counts, such as Europe/London [default: this machine's]
    #[arg(long, value_name = "ZONE")]
    pub timezone: Option<String>,
}

impl DatabaseChoices {
    /// What to offer of the database at `url`, whose path is relative to `folder`.
    pub async fn read(&self, url: &str, folder: &Path) -> Result<Starter> {
        let mut starter = Starter::read(url, folder, self.timezone.as_deref()).await?;
        for name in &self.include {
            starter.include(name)?;
        }
        for name in &self.exclude {
            starter.exclude(name)?;
        }
        Ok(starter)
    }
}

/// Drops each typed table or column that is offered, and adds each that is not. A misspelt one changes nothing.
pub fn amend(starter: &mut Starter, typed: &str) -> Result<()> {
    // A name may hold spaces, if commas part the names.
    let separator = if typed.contains(',') || starter.offers(typed).is_ok() {
        ','
    } else {
        ' '
    };
    let mut changes = Vec::new();
    for name in typed
        .split(separator)
        .map(str::trim)
        .filter(|name| !name.is_empty())
    {
        changes.push((name, starter.offers(name)?));
    }
    for (name, is_offered) in changes {
        if is_offered {
            starter.exclude(name)?
        } else {
            starter.include(name)?
        }
    }
    Ok(())
}
