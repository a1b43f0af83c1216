//! Reading the audit: what the command line, the chat and the console share.

pub mod export;
mod filters;
mod period;
mod plain;
mod stats;

use anyhow::{Context, Result};
pub use filters::Filters;
use harness::model::Prices;
use harness::store::Store;
use harness::store::search::{Detail, Order};
use jiff::tz::TimeZone;
pub use period::Period;
pub use plain::{
    all_tokens, amount, clipped, duration, knowledge_names, local_time, name_and_id, place,
    rating_word, result_excerpt, tokens,
};

use crate::error::usage;

/// The `audit` commands that only read.
#[derive(clap::Subcommand)]
pub enum ReadCommand {
    /// List exchanges, newest first
    List(ListOptions),
    /// Find exchanges whose question, answer or lookups hold all these words
    Search {
        #[arg(required = true)]
        words: Vec<String>,
        #[command(flatten)]
        options: ListOptions,
    },
    /// Show one exchange with its lookups
    Show {
        id: String,
        /// Print all of it, as JSON
        #[arg(long)]
        json: bool,
    },
    /// Count outcomes, tokens, askers and tools; by default over the last 30 days
    Stats {
        #[command(flatten)]
        filters: Filters,
        #[arg(long)]
        json: bool,
    },
    /// List changes of servers, tools and configuration, and who viewed the audit
    Events {
        #[arg(long, short = 'n', default_value_t = 20)]
        limit: u16,
    },
}

/// The options that `list` and `search` share.
#[derive(clap::Args)]
pub struct ListOptions {
    #[command(flatten)]
    filters: Filters,
    /// How many to show
    #[arg(long, short = 'n', default_value_t = 20, value_parser = clap::value_parser!(u16).range(1..=10_000))]
    limit: u16,
}

/// Runs a [`ReadCommand`] against the store.
pub struct AuditReader<'a> {
    pub store: &'a Store,
    pub zone: TimeZone,
    pub prices: Option<Prices>,
}

impl ReadCommand {
    /// What is recorded of this command. Search words and names are content, and are left out.
    pub fn subject(&self) -> String {
        match self {
            Self::List(options) => format!("list{}", options.filters.names()),
            Self::Search { options, .. } => format!("search{}", options.filters.names()),
            Self::Show { id, .. } => format!("exchange {id}"),
            Self::Stats { filters, .. } => format!("stats{}", filters.names()),
            Self::Events { .. } => "events".into(),
        }
    }
}

impl AuditReader<'_> {
    /// Plain text that is safe in a terminal.
    pub async fn read(&self, command: &ReadCommand) -> Result<String> {
        match command {
            ReadCommand::List(options) => self.list(options, None).await,
            ReadCommand::Search { words, options } => {
                self.list(options, Some(words.join(" "))).await
            }
            ReadCommand::Show { id, json } => {
                let exchange = self.store.exchanges().get(id.trim()).await?;
                let exchange = exchange.with_context(|| {
                    format!("there is no exchange {id:?}; `audit list` prints ids")
                })?;
                if *json {
                    export::json(&exchange)
                } else {
                    let events = self.store.events().about_exchange(&exchange.id).await?;
                    Ok(plain::whole(&exchange, &events, &self.zone))
                }
            }
            ReadCommand::Stats { filters, json } => stats::report(self, filters, *json).await,
            ReadCommand::Events { limit } => {
                let events = self.store.events().latest((*limit).into()).await?;
                Ok(plain::events(&events, &self.zone))
            }
        }
    }

    async fn list(&self, options: &ListOptions, words: Option<String>) -> Result<String> {
        let mut filter = options.filters.parse(&self.zone).map_err(usage)?;
        if let Some(words) = words {
            filter.search = Some(format!("{words} {}", filter.search.unwrap_or_default()));
            filter.check().map_err(usage)?;
        }
        let limit = usize::from(options.limit);
        let search = self.store.search();
        let mut pages = search.find(&filter, Order::Newest, Detail::Outline).await?;
        // One more than is shown tells whether there are others.
        let page = pages.next(limit + 1).await?;
        let mut lines: Vec<_> = page
            .iter()
            .take(limit)
            .map(|found| plain::outline(&found.exchange, &self.zone))
            .collect();
        if page.is_empty() {
            lines.push("No exchange matches.".into());
        } else if page.len() > limit {
            lines.push(format!(
                "These are the latest {limit}. For more, raise --limit or set --until."
            ));
        }
        Ok(lines.join("\n"))
    }
}
