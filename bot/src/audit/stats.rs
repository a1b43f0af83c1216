//! `audit stats`.

use std::cmp::Reverse;
use std::collections::HashMap;

use anyhow::Result;
use harness::exchange::Exchange;
use harness::store::search::{Detail, Order, Summary};
use serde_json::json;

use super::plain::section;
use super::{AuditReader, Filters, amount, duration, export, name_and_id, rating_word, tokens};
use crate::error::usage;
use crate::render::one_line;

/// A ranking shows this many of its commonest names.
const RANKING_LENGTH: usize = 10;
const EXCHANGES_PER_READ: usize = 512;

#[derive(Default)]
struct Stats {
    summary: Summary,
    askers: Counts,
    channels: Counts,
    tools: Counts,
    notices: Counts,
    ratings: Counts,
}

/// How often each name occurs.
#[derive(Default)]
struct Counts(HashMap<String, i64>);

/// Names with their counts, the commonest first.
type Ranking<'a> = Vec<(&'a String, i64)>;

pub async fn report(reader: &AuditReader<'_>, filters: &Filters, as_json: bool) -> Result<String> {
    let mut filters = filters.clone();
    if filters.since.is_none() && filters.until.is_none() {
        filters.since = Some("30 days ago".into());
    }
    let filter = filters.parse(&reader.zone).map_err(usage)?;
    let mut pages = reader
        .store
        .search()
        .find(&filter, Order::Oldest, Detail::Outline)
        .await?;
    let mut stats = Stats::default();
    while let page = pages.next(EXCHANGES_PER_READ).await?
        && !page.is_empty()
    {
        for found in &page {
            stats.add(&found.exchange);
        }
    }
    let cost = reader
        .prices
        .map(|prices| prices.cost(stats.summary.tokens));
    if as_json {
        return export::json(&stats.json(cost));
    }
    let scope: Vec<_> = filters
        .pairs()
        .map(|(name, value)| format!("{name} {value}"))
        .collect();
    Ok(stats.text(&scope.join(", "), cost))
}

impl Stats {
    fn add(&mut self, exchange: &Exchange) {
        self.summary.add(exchange);
        if exchange.erased {
            self.askers.add("(erased)".into());
        } else {
            self.askers
                .add(name_and_id(&exchange.user_name, &exchange.user));
        }
        self.channels
            .add(name_and_id(&exchange.channel_name, &exchange.channel));
        for lookup in &exchange.lookups {
            if lookup.tool.on_server().is_some() {
                self.tools.add(lookup.tool.to_string());
            }
        }
        for notice in &exchange.notices {
            self.notices.add(notice.kind.to_string());
        }
        for rating in &exchange.ratings {
            self.ratings.add(rating_word(rating).into());
        }
    }

    /// Each ranking, with its key in the JSON report.
    fn rankings(&self) -> [(&'static str, Ranking<'_>); 5] {
        [
            ("askers", ranked(&self.askers.0)),
            ("channels", ranked(&self.channels.0)),
            ("tools", ranked(&self.tools.0)),
            ("notices", ranked(&self.notices.0)),
            ("ratings", ranked(&self.ratings.0)),
        ]
    }

    fn json(&self, cost: Option<f64>) -> serde_json::Value {
        let summary = &self.summary;
        let mut report = json!({
            "questions": summary.questions(),
            "outcomes": summary.outcomes,
            "tokens": summary.tokens,
            "cost": cost,
            "lookups": summary.lookups,
            "failed_lookups": summary.failed_lookups,
            "median_ms": summary.latency_ms(0.5),
            "p95_ms": summary.latency_ms(0.95),
        });
        for (key, ranking) in self.rankings() {
            report[key] = ranking.into_iter().collect();
        }
        report
    }

    fn text(&self, scope: &str, cost: Option<f64>) -> String {
        let heading = format!("{} questions ({scope})", amount(self.summary.questions()));
        let mut sections = vec![section(&heading, &self.totals(cost))];
        let mut rankings = vec![("outcomes", ranked(&self.summary.outcomes))];
        rankings.extend(self.rankings());
        for (key, ranking) in rankings {
            if ranking.is_empty() {
                continue;
            }
            let mut lines = String::new();
            for (name, count) in ranking {
                lines += &format!("{:>7}  {}\n", amount(count), one_line(name));
            }
            let singular = key.trim_end_matches('s');
            sections.push(section(&format!("By {singular}"), &lines));
        }
        sections.join("\n\n")
    }

    fn totals(&self, cost: Option<f64>) -> String {
        let summary = &self.summary;
        let mut lines = vec![
            format!(
                "{} lookups, of which {} failed",
                amount(summary.lookups),
                amount(summary.failed_lookups)
            ),
            tokens(summary.tokens),
        ];
        if let Some(cost) = cost {
            lines.push(format!("cost {cost:.2}, at the configured prices"));
        }
        if let (Some(median), Some(p95)) = (summary.latency_ms(0.5), summary.latency_ms(0.95)) {
            lines.push(format!(
                "half of the answers within {}, 95% within {}",
                duration(median),
                duration(p95)
            ));
        }
        lines.join("\n")
    }
}

impl Counts {
    fn add(&mut self, name: String) {
        *self.0.entry(name).or_default() += 1;
    }
}

fn ranked<'a>(counts: impl IntoIterator<Item = (&'a String, &'a i64)>) -> Ranking<'a> {
    let mut ranking: Ranking = counts
        .into_iter()
        .map(|(name, count)| (name, *count))
        .collect();
    ranking.sort_by_key(|&(name, count)| (Reverse(count), name));
    ranking.truncate(RANKING_LENGTH);
    ranking
}
