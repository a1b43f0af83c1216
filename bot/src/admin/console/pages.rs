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

use super::{Console, FormToken, PageResult, Viewer, render};
use crate::audit::export::ExportFormat;
use crate::audit::{
    Filters, clipped, duration, local_time, name_and_id, place, rating_word, result_excerpt, tokens,
};

const ROWS_PER_PAGE: usize = 50;
const LATEST_EVENTS: i64 = 50;
const RESULT_CHARS: usize = 20_000;

/// Where a page of the table of exchanges starts.
#[derive(Deserialize)]
pub struct PageStart {
    /// The `seq` that the page starts at.
    from: Option<i64>,
}

/// The sign-in form, with what went wrong last time.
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
    events: Vec<AuditEvent>,
    cost: Option<f64>,
    /// The positions of the lookups that an admin may verify.
    verifiable: Vec<usize>,
    audiences: Vec<String>,
    form_token: String,
    zone: TimeZone,
}

#[derive(Template)]
#[template(path = "servers.html")]
struct ServersPage {
    catalog: Arc<Catalog>,
    events: Vec<AuditEvent>,
    zone: TimeZone,
}

/// What a handler gets once the viewer is signed in.
type SignedIn = (State<Arc<Console>>, Extension<Viewer>);

pub(super) async fn exchanges(
    (State(console), Extension(viewer)): SignedIn,
    Query(mut given): Query<Filters>,
    Query(start): Query<PageStart>,
) -> PageResult {
    given.drop_blanks();
    let mut page = ExchangesPage {
        given,
        problem: String::new(),
        rows: Vec::new(),
        older: None,
        zone: console.bot.policy().timezone.clone(),
    };
    let filter = match page.given.parse(&page.zone) {
        Ok(filter) => filter,
        Err(error) => {
            page.problem = format!("{error:#}");
            return render(StatusCode::BAD_REQUEST, &page);
        }
    };
    let what = format!("list{}", page.given.names());
    let read = read_rows(&console, &filter, start.from);
    page.rows = console.record_view(&viewer, &what, read).await?;
    page.older = page.rows.get(ROWS_PER_PAGE).map(|found| found.seq);
    page.rows.truncate(ROWS_PER_PAGE);
    render(StatusCode::OK, &page)
}

/// One page of rows, and the first row of the next page if there is one.
async fn read_rows(
    console: &Console,
    filter: &Filter,
    from: Option<i64>,
) -> anyhow::Result<Vec<Found>> {
    let search = console.bot.store().search();
    let mut pages = search.find(filter, Order::Newest, Detail::Outline).await?;
    if let Some(from) = from {
        pages.last = pages.last.min(from);
    }
    pages.next(ROWS_PER_PAGE + 1).await
}

pub(super) async fn exchange(
    (State(console), Extension(viewer)): SignedIn,
    Extension(FormToken(form_token)): Extension<FormToken>,
    Path(id): Path<String>,
) -> PageResult {
    let store = console.bot.store();
    let policy = console.bot.policy();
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
        events: store.events().about_exchange(&exchange.id).await?,
        verifiable: harness::teaching::verifiable(&exchange),
        audiences: crate::lessons::audiences(&policy),
        form_token,
        exchange,
        cost,
        zone: policy.timezone.clone(),
    };
    console
        .record_view(&viewer, &what, async { Ok(()) })
        .await?;
    render(StatusCode::OK, &page)
}

pub(super) async fn servers((State(console), Extension(viewer)): SignedIn) -> PageResult {
    let bot = &console.bot;
    let events = console
        .record_view(
            &viewer,
            "servers",
            bot.store().events().latest(LATEST_EVENTS),
        )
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
    (State(console), Extension(viewer)): SignedIn,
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
    let what = format!("{name}{}", given.names());
    let events = console.bot.store().events();
    events.record("exported", &viewer.0, &what).await?;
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
    let content_type = match format {
        ExportFormat::Csv => "text/csv; charset=utf-8",
        ExportFormat::Jsonl => "application/jsonl",
    };
    let disposition = format!("attachment; filename=audit.{name}");
    let headers = [
        (CONTENT_TYPE, content_type.into()),
        (CONTENT_DISPOSITION, disposition),
    ];
    let stream = futures::stream::poll_fn(move |context| pieces.poll_recv(context));
    Ok((headers, Body::from_stream(stream)).into_response())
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
