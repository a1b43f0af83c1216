//! `audit stats`.

use std::collections::HashMap;

use anyhow::Result;
use harness::exchange::Exchange;
use harness::store::search::{Detail, Order, Summary};
use serde_json::json;

use super::plain::section;
use super::{AuditReader, Filters, amount, duration, export, name_and_id, rating_word, tokens};
use crate::error::usage;
use crate::render::one_line;

const RANKINGS: [&str; 5] = ["askers", "channels", "tools", "notices", "ratings"];
const PLACES: usize = 10;
const PAGE: usize = 512;

#[derive(Default)]
struct Stats {
    summary: Summary,
    /// In the order of [`RANKINGS`].
    counts: [HashMap<String, i64>; 5],
}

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
    while let page = pages.next(PAGE).await?
        && !page.is_empty()
    {
        page.iter().for_each(|found| stats.add(&found.exchange));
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
        let lookups = exchange
            .lookups
            .iter()
            .filter(|lookup| lookup.tool.on_server().is_some());
        let names: [Vec<String>; 5] = [
            vec![if exchange.erased {
                "(erased)".into()
            } else {
                name_and_id(&exchange.user_name, &exchange.user)
            }],
            vec![name_and_id(&exchange.channel_name, &exchange.channel)],
            lookups.map(|lookup| lookup.tool.to_string()).collect(),
            exchange
                .notices
                .iter()
                .map(|notice| notice.kind.to_string())
                .collect(),
            exchange
                .ratings
                .iter()
                .map(|rating| rating_word(rating).into())
                .collect(),
        ];
        for (counts, names) in self.counts.iter_mut().zip(names) {
            names
                .into_iter()
                .for_each(|name| *counts.entry(name).or_default() += 1);
        }
    }

    fn json(&self, cost: Option<f64>) -> serde_json::Value {
        let summary = &self.summary;
        let mut report = json!({
            "questions": summary.questions(), "outcomes": summary.outcomes, "tokens": summary.tokens, "cost": cost,
            "lookups": summary.lookups, "failed_lookups": summary.failed_lookups,
            "median_ms": summary.latency_ms(0.5), "p95_ms": summary.latency_ms(0.95),
        });
        for (name, counts) in RANKINGS.iter().zip(&self.counts) {
            report[name] = ranked(counts.iter())
                .into_iter()
                .map(|(name, count)| (name, *count))
                .collect();
        }
        report
    }

    fn text(&self, scope: &str, cost: Option<f64>) -> String {
        let summary = &self.summary;
        let mut totals = vec![
            format!(
                "{} lookups, of which {} failed",
                amount(summary.lookups),
                amount(summary.failed_lookups)
            ),
            tokens(summary.tokens),
        ];
        totals.extend(cost.map(|cost| format!("cost {cost:.2}, at the configured prices")));
        let latencies = summary.latency_ms(0.5).zip(summary.latency_ms(0.95));
        totals.extend(latencies.map(|(half, most)| {
            format!(
                "half of the answers within {}, 95% within {}",
                duration(half),
                duration(most)
            )
        }));
        let mut sections = vec![section(
            &format!("{} questions ({scope})", amount(summary.questions())),
            &totals.join("\n"),
        )];
        let rankings = RANKINGS
            .into_iter()
            .zip(self.counts.iter().map(|counts| ranked(counts.iter())));
        for (name, places) in [("outcomes", ranked(summary.outcomes.iter()))]
            .into_iter()
            .chain(rankings)
        {
            let lines: String = places
                .iter()
                .map(|(name, count)| format!("{:>7}  {}\n", amount(**count), one_line(name)))
                .collect();
            sections.extend(
                (!lines.is_empty())
                    .then(|| section(&format!("By {}", name.trim_end_matches('s')), &lines)),
            );
        }
        sections.join("\n\n")
    }
}

fn ranked<'a>(counts: impl Iterator<Item = (&'a String, &'a i64)>) -> Vec<(&'a String, &'a i64)> {
    let mut places: Vec<_> = counts.collect();
    places.sort_by_key(|(name, count)| (-**count, *name));
    places.truncate(PLACES);
    places
}
