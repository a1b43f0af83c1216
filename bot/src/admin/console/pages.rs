//! The table of exchanges, one exchange, the servers, and downloads.

use std::sync::Arc;

use askama::Template;
use axum::Extension;
use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::IntoResponse;
use clap::ValueEnum;
use harness::exchange::{Exchange, Outcome};
use harness::notice::NoticeKind;
use harness::platform::Platform;
use harness::store::AuditEvent;
use harness::store::search::{Detail, Filter, Found, Order, Pages};
use jiff::tz::TimeZone;
use mcp_client::{Catalog, Tool};
use serde::Deserialize;
use strum::VariantNames;
use tokio::sync::mpsc;

use super::{Console, PageResult, Viewer, render};
use crate::audit::export::ExportFormat;
use crate::audit::{
    Filters, clipped, duration, local_time, name_and_id, place, rating_word, result_excerpt, tokens,
};

const ROWS: usize = 50;
const EVENTS: i64 = 50;
const RESULT_CHARS: usize = 20_000;

#[derive(Deserialize)]
pub struct PageStart {
    /// The `seq` that the page starts at.
    from: Option<i64>,
}

#[derive(Template)]
#[template(path = "sign_in.html")]
pub struct SignInPage<'a> {
    pub problem: &'a str,
    pub takes_token: bool,
}

#[derive(Template)]
#[template(path = "missing.html")]
struct MissingPage;

#[derive(Template)]
#[template(path = "exchanges.html")]
struct ExchangesPage {
    given: Filters,
    problem: String,
    rows: Vec<Found>,
    older: Option<i64>,
    zone: TimeZone,
}

#[derive(Template)]
#[template(path = "exchange.html")]
struct ExchangePage {
    exchange: Exchange,
    cost: Option<f64>,
    zone: TimeZone,
}

#[derive(Template)]
#[template(path = "servers.html")]
struct ServersPage {
    catalog: Arc<Catalog>,
    events: Vec<AuditEvent>,
    zone: TimeZone,
}

type Signed = (State<Arc<Console>>, Extension<Viewer>);

pub(super) async fn exchanges(
    (State(console), Extension(viewer)): Signed,
    Query(mut given): Query<Filters>,
    Query(position): Query<PageStart>,
) -> PageResult {
    given.drop_blanks();
    let zone = console.bot.policy().timezone.clone();
    let (status, problem, mut rows) = match given.parse(&zone) {
        Ok(filter) => {
            let read = async {
                let mut pages = console
                    .bot
                    .store()
                    .search()
                    .find(&filter, Order::Newest, Detail::Outline)
                    .await?;
                pages.last = pages.last.min(position.from.unwrap_or(i64::MAX));
                pages.next(ROWS + 1).await
            };
            (
                StatusCode::OK,
                String::new(),
                console
                    .show(&viewer, &format!("list{}", given.names()), read)
                    .await?,
            )
        }
        Err(error) => (StatusCode::BAD_REQUEST, format!("{error:#}"), Vec::new()),
    };
    let older = rows.get(ROWS).map(|found| found.seq);
    rows.truncate(ROWS);
    render(
        status,
        &ExchangesPage {
            given,
            problem,
            rows,
            older,
            zone,
        },
    )
}

pub(super) async fn exchange(
    (State(console), Extension(viewer)): Signed,
    Path(id): Path<String>,
) -> PageResult {
    let (store, policy) = (console.bot.store(), console.bot.policy());
    let Some(exchange) = store.exchanges().get(&id.replace('\0', "")).await? else {
        return missing();
    };
    let what = format!("exchange {}", exchange.id);
    let cost = console
        .bot
        .settings()
        .prices
        .map(|prices| prices.cost(exchange.tokens));
    let page = ExchangePage {
        exchange,
        cost,
        zone: policy.timezone.clone(),
    };
    render(
        StatusCode::OK,
        &console.show(&viewer, &what, async { Ok(page) }).await?,
    )
}

pub(super) async fn servers((State(console), Extension(viewer)): Signed) -> PageResult {
    let bot = &console.bot;
    let events = console
        .show(&viewer, "servers", bot.store().events().latest(EVENTS))
        .await?;
    render(
        StatusCode::OK,
        &ServersPage {
            catalog: bot.harness().catalog(),
            events,
            zone: bot.policy().timezone.clone(),
        },
    )
}

pub(super) async fn export(
    (State(console), Extension(viewer)): Signed,
    Path(name): Path<String>,
    Query(mut given): Query<Filters>,
) -> PageResult {
    let Ok(format) = ExportFormat::from_str(&name, false) else {
        return missing();
    };
    given.drop_blanks();
    let filter = match given.parse(&console.bot.policy().timezone) {
        Ok(filter) => filter,
        Err(error) => return Ok((StatusCode::BAD_REQUEST, format!("{error:#}\n")).into_response()),
    };
    console
        .bot
        .store()
        .events()
        .record("exported", &viewer.0, &format!("{name}{}", given.names()))
        .await?;
    let (sender, mut pieces) = mpsc::channel(1);
    tokio::spawn(async move {
        // An error breaks the download off, so that a part cannot pass for the whole.
        if let Err(error) = send_all(&console, &filter, format, &sender).await
            && !sender.is_closed()
        {
            tracing::error!("an export broke off: {error:#}");
            let _ = sender.send(Err(error)).await;
        }
    });
    let kind = if format == ExportFormat::Csv {
        "text/csv; charset=utf-8"
    } else {
        "application/jsonl"
    };
    let headers = [
        (CONTENT_TYPE, kind.into()),
        (
            CONTENT_DISPOSITION,
            format!("attachment; filename=audit.{name}"),
        ),
    ];
    Ok((
        headers,
        Body::from_stream(futures::stream::poll_fn(move |context| {
            pieces.poll_recv(context)
        })),
    )
        .into_response())
}

pub(super) fn missing() -> PageResult {
    render(StatusCode::NOT_FOUND, &MissingPage)
}

async fn send_all(
    console: &Console,
    filter: &Filter,
    format: ExportFormat,
    to: &mpsc::Sender<anyhow::Result<Vec<u8>>>,
) -> anyhow::Result<()> {
    let mut pages = console
        .bot
        .store()
        .search()
        .find(filter, Order::Oldest, Detail::Whole)
        .await?;
    to.send(Ok(format.header())).await?;
    while let page = pages.next(Pages::BATCH).await?
        && !page.is_empty()
    {
        to.send(Ok(format.encode(&page)?)).await?;
    }
    Ok(())
}

impl ExchangesPage {
    fn value(&self, name: &str) -> &str {
        self.given
            .pairs()
            .find(|(given, _)| *given == name)
            .map_or("", |(_, value)| value)
    }

    fn choices(&self) -> [(&str, &[&str]); 4] {
        [
            ("platform", Platform::VARIANTS),
            ("outcome", Outcome::VARIANTS),
            ("notice", NoticeKind::VARIANTS),
            ("rating", &["helpful", "unhelpful"]),
        ]
    }

    fn is_filtered(&self) -> bool {
        self.given.pairs().any(|(name, _)| name != "search")
    }

    fn query(&self) -> String {
        url::form_urlencoded::Serializer::new(String::new())
            .extend_pairs(self.given.pairs())
            .finish()
    }
}

impl ServersPage {
    fn tools(&self, server: &str) -> Vec<&Arc<Tool>> {
        self.catalog
            .tools
            .iter()
            .filter(|tool| tool.server == server)
            .collect()
    }
}
