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
use serde::Deserialize;

use super::{Console, PageResult, Viewer, render};
use crate::audit::{amount, duration};

const RANGES: [usize; 3] = [7, 30, 90];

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
    Query(range): Query<OverviewQuery>,
) -> PageResult {
    let (bot, policy) = (&console.bot, console.bot.policy());
    let count = range
        .days
        .filter(|days| RANGES.contains(days))
        .unwrap_or(RANGES[1]);
    let zone = &policy.timezone;
    let first_day = zone
        .to_datetime(Timestamp::now())
        .date()
        .checked_sub(i64::try_from(count - 1)?.days())?;
    let mut days: Vec<_> = first_day
        .series(1.day())
        .take(count)
        .map(|day| (day, Summary::default()))
        .collect();
    let since = first_day.to_zoned_datetime(zone.clone())?.timestamp();
    let mut total = Summary::default();
    for (hour, summary) in console
        .show(&viewer, "overview", bot.store().search().hours(since))
        .await?
    {
        let date = zone.to_datetime(hour).date();
        let index = days.partition_point(|(day, _)| *day < date).min(count - 1);
        days[index].1.merge(&summary);
        total.merge(&summary);
    }

    let catalog = bot.harness().catalog();
    let down = catalog
        .servers
        .iter()
        .filter(|server| server.down.is_some());
    let mut warnings: Vec<_> = down
        .map(|server| format!("The server {} is down.", server.name))
        .collect();
    let held = catalog.tools.iter().filter(|tool| tool.is_held()).count();
    warnings.extend((held > 0).then(|| format!("Tools held for review: {held}.")));
    let charts = charts(&days, &total, console.bot.settings().prices);
    render(
        StatusCode::OK,
        &OverviewPage {
            days: count,
            charts,
            total,
            warnings,
            first_day,
        },
    )
}

fn charts(days: &[(Date, Summary)], total: &Summary, prices: Option<Prices>) -> Vec<Chart> {
    let chart = |title, measure: &dyn Fn(&Summary) -> f64, show: fn(f64) -> String| {
        let peak = days
            .iter()
            .map(|(_, summary)| measure(summary))
            .fold(0.0, f64::max);
        let bar = |(day, summary): &(Date, Summary)| {
            let value = measure(summary);
            Bar {
                day: *day,
                value: show(value),
                height: if value > 0.0 {
                    (100.0 * value / peak).max(2.0).round()
                } else {
                    0.0
                },
            }
        };
        Chart {
            title,
            total: show(measure(total)),
            peak: show(peak),
            bars: days.iter().map(bar).collect(),
        }
    };
    let (count, time) = (|value| amount(value as i64), |value| duration(value as i64));
    let mut charts = vec![
        chart("Questions", &|summary| summary.questions() as f64, count),
        chart("Failures", &|summary| summary.failures() as f64, count),
        chart(
            "Median answer time",
            &|summary| summary.latency_ms(0.5).unwrap_or(0) as f64,
            time,
        ),
        chart(
            "95th percentile answer time",
            &|summary| summary.latency_ms(0.95).unwrap_or(0) as f64,
            time,
        ),
        chart(
            "Tokens",
            &|Summary { tokens, .. }| (tokens.input + tokens.cached + tokens.output) as f64,
            count,
        ),
    ];
    charts.extend(prices.map(|prices| {
        chart("Cost", &|summary| prices.cost(summary.tokens), |cost| {
            format!("{cost:.2}")
        })
    }));
    charts
}
