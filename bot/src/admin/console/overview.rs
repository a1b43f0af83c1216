//! The first page: totals and a chart of each, from the hourly tallies.

use std::sync::Arc;

use askama::Template;
use axum::Extension;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use harness::model::Prices;
use harness::store::search::Summary;
use jiff::civil::Date;
use jiff::{Timestamp, ToSpan};
use mcp_client::Catalog;
use serde::Deserialize;

use super::{Console, PageResult, Viewer, render};
use crate::audit::{all_tokens, amount, duration};

/// The numbers of days that the page can cover.
const RANGES: [usize; 3] = [7, 30, 90];
const DEFAULT_RANGE: usize = 30;
/// Out of 100. It keeps a small value from looking like none.
const MIN_BAR_HEIGHT: f64 = 2.0;

/// The page's query string.
#[derive(Deserialize)]
pub struct OverviewQuery {
    days: Option<usize>,
}

#[derive(Template)]
#[template(path = "overview.html")]
struct OverviewPage {
    days: usize,
    charts: Vec<Chart>,
    total: Summary,
    /// What needs an admin now.
    warnings: Vec<String>,
    first_day: Date,
}

struct Chart {
    title: &'static str,
    total: String,
    peak: String,
    bars: Vec<Bar>,
}

struct Bar {
    day: Date,
    value: String,
    /// Out of 100.
    height: f64,
}

pub(super) async fn page(
    State(console): State<Arc<Console>>,
    Extension(viewer): Extension<Viewer>,
    Query(query): Query<OverviewQuery>,
) -> PageResult {
    let bot = &console.bot;
    let policy = bot.policy();
    let zone = &policy.timezone;
    let day_count = match query.days {
        Some(days) if RANGES.contains(&days) => days,
        _ => DEFAULT_RANGE,
    };
    let today = zone.to_datetime(Timestamp::now()).date();
    let first_day = today.checked_sub(i64::try_from(day_count - 1)?.days())?;
    let since = first_day.to_zoned_datetime(zone.clone())?.timestamp();
    let hours = console
        .record_view(&viewer, "overview", bot.store().search().hours(since))
        .await?;

    let mut days: Vec<_> = first_day
        .series(1.day())
        .take(day_count)
        .map(|day| (day, Summary::default()))
        .collect();
    let mut total = Summary::default();
    for (hour, summary) in hours {
        let date = zone.to_datetime(hour).date();
        let index = days.partition_point(|(day, _)| *day < date);
        let (_, day_summary) = &mut days[index.min(day_count - 1)];
        day_summary.merge(&summary);
        total.merge(&summary);
    }

    let page = OverviewPage {
        days: day_count,
        charts: charts(&days, &total, bot.settings().prices),
        total,
        warnings: warnings(&bot.harness().catalog()),
        first_day,
    };
    render(StatusCode::OK, &page)
}

fn warnings(catalog: &Catalog) -> Vec<String> {
    let mut warnings = Vec::new();
    for server in &catalog.servers {
        if server.down.is_some() {
            warnings.push(format!("The server {} is down.", server.name));
        }
    }
    let held = catalog.tools.iter().filter(|tool| tool.is_held()).count();
    if held > 0 {
        warnings.push(format!("Tools held for review: {held}."));
    }
    warnings
}

fn charts(days: &[(Date, Summary)], total: &Summary, prices: Option<Prices>) -> Vec<Chart> {
    let questions = |summary: &Summary| summary.questions() as f64;
    let failures = |summary: &Summary| summary.failures() as f64;
    let median = |summary: &Summary| summary.latency_ms(0.5).unwrap_or(0) as f64;
    let p95 = |summary: &Summary| summary.latency_ms(0.95).unwrap_or(0) as f64;
    let tokens = |summary: &Summary| all_tokens(summary.tokens) as f64;
    let as_count = |value| amount(value as i64);
    let as_time = |value| duration(value as i64);
    let mut charts = vec![
        chart("Questions", days, total, questions, as_count),
        chart("Failures", days, total, failures, as_count),
        chart("Median answer time", days, total, median, as_time),
        chart("95th percentile answer time", days, total, p95, as_time),
        chart("Tokens", days, total, tokens, as_count),
    ];
    if let Some(prices) = prices {
        let cost = |summary: &Summary| prices.cost(summary.tokens);
        charts.push(chart("Cost", days, total, cost, |cost| {
            format!("{cost:.2}")
        }));
    }
    charts
}

fn chart(
    title: &'static str,
    days: &[(Date, Summary)],
    total: &Summary,
    measure: impl Fn(&Summary) -> f64,
    format: fn(f64) -> String,
) -> Chart {
    let peak = days
        .iter()
        .map(|(_, summary)| measure(summary))
        .fold(0.0, f64::max);
    let mut bars = Vec::new();
    for (day, summary) in days {
        let value = measure(summary);
        let height = if value > 0.0 {
            (100.0 * value / peak).max(MIN_BAR_HEIGHT).round()
        } else {
            0.0
        };
        bars.push(Bar {
            day: *day,
            value: format(value),
            height,
        });
    }
    Chart {
        title,
        total: format(measure(total)),
        peak: format(peak),
        bars,
    }
}
