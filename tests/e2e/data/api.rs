//! JSON over HTTP, and the result cache.

use std::sync::Arc;

use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use parking_lot::Mutex;

use super::*;
use crate::support::*;

/// An HTTP server that records what it is asked.
pub struct Site {
    pub origin: String,
    asked: Arc<Mutex<Vec<String>>>,
    /// Requests wait while this is locked.
    gate: Arc<tokio::sync::Mutex<()>>,
    _runtime: tokio::runtime::Runtime,
}

impl Site {
    pub fn new(reply: impl Fn(&Request) -> Response + Clone + Send + Sync + 'static) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .unwrap();
        let listener = runtime
            .block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))
            .unwrap();
        let (asked, gate) = (
            Arc::new(Mutex::new(Vec::new())),
            Arc::new(tokio::sync::Mutex::new(())),
        );
        let site = Self {
            origin: format!("http://{}", listener.local_addr().unwrap()),
            asked,
            gate,
            _runtime: runtime,
        };
        let (asked, gate) = (site.asked.clone(), site.gate.clone());
        let router = axum::Router::new().fallback(async move |request: Request| {
            asked
                .lock()
                .push(format!("{} {}", request.method(), request.uri()));
            drop(gate.lock().await);
            reply(&request)
        });
        site._runtime
            .spawn(axum::serve(listener, router).into_future());
        site
    }

    pub fn asked(&self) -> Vec<String> {
        self.asked.lock().clone()
    }

    fn tool(&self, settings: &str) -> String {
        format!(
            "[sources.api]\nurl = '{}/v1'\nheaders.x-key = 'sesame'\n[tools.t]\nsource = 'api'\ndescription = 'A tool.'\n{settings}",
            self.origin
        )
    }
}

const ORDER: &str = "kind = 'http'
    get = { path = '/orders/{id}', query = { view = 'full', q = '{q}' }, fields = ['id', 'buyer.name', 'lines.sku', 'meta'] }
    params = { id.type = 'string', q = { type = 'string', optional = true } }
    ";

fn orders(request: &Request) -> Response {
    match request.uri().path() {
        _ if request.headers().get("x-key").is_none_or(|key| key != "sesame") => StatusCode::UNAUTHORIZED.into_response(),
        "/v1/orders/away" => Redirect::temporary("/admin").into_response(),
        "/v1/orders/moved" => Redirect::temporary("/v1/orders/1").into_response(),
        "/v1/orders/down" => StatusCode::BAD_GATEWAY.into_response(),
        _ => r#"{"id": 123456789012345678901234567890, "card": "4111", "buyer": {"name": "Ada", "email": "a@b"},
                "lines": [{"sku": "A"}, {"sku": "B"}], "meta": {"gift": null, "rate": 0.10}}"#
            .into_response(),
    }
}

/// Five people, two to a page, by every way of paging at once.
fn people(request: &Request) -> Response {
    let names = ["Ada", "Bo", "Cy", "Di", "Guðrún"];
    let from = match request
        .uri()
        .query()
        .and_then(|query| query.split_once('='))
    {
        Some(("page", page)) => page.parse::<usize>().unwrap() * 2 - 2,
        Some((_, from)) => from.parse().unwrap(),
        None => 0,
    };
    let items: Vec<_> = names
        .iter()
        .skip(from)
        .take(2)
        .map(|name| json!({"name": name}))
        .collect();
    let cursor = Some(from + 2).filter(|next| *next < names.len());
    let next = cursor.map(|from| format!("/v1/people?from={from}"));
    let link = next.as_ref().map_or(String::new(), |next| {
        format!("</v1/people>; rel=\"first\", <{next}>; rel=\"next\"")
    });
    (
        [("link", link)],
        json!({"data": items, "cursor": cursor, "next": next, "away": "/admin"}).to_string(),
    )
        .into_response()
}

fn paged(paging: &str) -> String {
    format!(
        "get = {{ path = 'people', rows = 'data', fields = ['name'], paging = {{ {paging} }} }}\n"
    )
}

#[test]
fn a_reply_is_slimmed_to_the_listed_fields() {
    let (home, site) = (Home::new(), Site::new(orders));
    let mut data = home.serve(&site.tool(ORDER));

    let rows = data.rows("t", json!({"id": "a b?c#d", "q": "x&admin=1"}));

    assert_eq!(
        rows.to_string(),
        r#"[[123456789012345678901234567890,"Ada","[\"A\",\"B\"]","{\"rate\":0.10}"]]"#
    );
    assert_eq!(
        site.asked(),
        ["GET /v1/orders/a%20b%3Fc%23d?q=x%26admin%3D1&view=full"]
    );
    assert_eq!(data.rows("t", json!({"id": "moved"})), rows);
    assert_has(
        &home.refusal(&site.tool(&format!("{ORDER}convert.card.cut = 4"))),
        "there is no `card`",
    );
}

#[test]
fn no_argument_or_redirect_leaves_the_configured_path() {
    let (home, site) = (Home::new(), Site::new(orders));
    let mut data = home.serve(&site.tool(ORDER));

    for id in [
        "..",
        ".",
        "",
        "../../admin",
        "..\\admin",
        "%2e%2e",
        "..;",
        ".\t.",
        "away",
    ] {
        assert!(data.call("t", json!({"id": id})).is_err(), "{id}");
    }
    assert_eq!(site.asked(), ["GET /v1/orders/away?view=full"]);
    assert!(!data.log().contains("sesame"));
}

#[test]
fn every_way_of_paging_gives_an_exact_truncated() {
    let (home, site) = (Home::new(), Site::new(people));
    let size = |paging: &str, limits: &str| {
        let table = home
            .serve(&site.tool(&format!("kind = 'http'\n{}{limits}", paged(paging))))
            .call("t", json!({}))?;
        Ok::<_, String>((items(&table["rows"]).len(), table["truncated"] == true))
    };

    for paging in [
        "by = 'page', param = 'page'",
        "by = 'offset', param = 'from'",
        "by = 'cursor', param = 'from', next = 'cursor'",
        "by = 'link', next = 'next'",
        "by = 'link'",
    ] {
        assert_eq!(
            size(&format!("{paging}, max_pages = 3"), "limits.rows = 5"),
            Ok((5, false)),
            "{paging}"
        );
        assert_eq!(
            size(&format!("{paging}, max_pages = 2"), ""),
            Ok((4, true)),
            "{paging}"
        );
    }
    assert_eq!(size("by = 'link'", "limits.rows = 2"), Ok((2, true)));
    assert_has(
        &size("by = 'link', next = 'away'", "").unwrap_err(),
        "outside the source's URL",
    );
}

#[test]
fn an_empty_page_that_points_to_itself_ends_the_list() {
    let feed = |request: &Request| {
        let items = if request.uri().query().is_none() {
            json!([{"name": "Ada"}])
        } else {
            json!([])
        };
        json!({"data": items, "cursor": "end"})
            .to_string()
            .into_response()
    };
    let (home, site) = (Home::new(), Site::new(feed));
    let listing = paged("by = 'cursor', param = 'from', next = 'cursor', max_pages = 9");

    let table = home
        .serve(&site.tool(&format!("kind = 'http'\n{listing}")))
        .call("t", json!({}));

    assert_eq!(
        table,
        Ok(json!({"columns": ["name"], "rows": [["Ada"]], "truncated": false}))
    );
    assert_eq!(site.asked().len(), 2);
}

#[test]
fn a_search_and_a_snapshot_load_from_a_paged_api() {
    let (home, site) = (Home::new(), Site::new(people));
    let listing = paged("by = 'link'");
    let mut data = home.serve(&site.tool(&format!(
        "kind = 'search'\nmatch = ['name']\n{listing}
        [snapshots.people]\nsource = 'api'\n{listing}
        [tools.sql]\nkind = 'sql'\nsnapshots = ['people']\ndescription = 'People.'\ncolumns.people = ['*']"
    )));

    assert_eq!(
        data.rows("t", json!({"query": "gudrun"})),
        json!([["Guðrún"]])
    );
    assert_eq!(data.sql("SELECT count(*) FROM people"), Ok(json!([[5]])));
    assert_eq!(site.asked().len(), 6);
}

#[test]
fn the_cache_prewarms_shares_one_flight_and_keeps_no_error() {
    let (home, site) = (Home::new(), Site::new(orders));
    let mut data = home.serve(&site.tool(&format!(
        "{ORDER}cache = '1h'\nlimits.time = '1m'\nprewarm = [{{ id = 'warm' }}]"
    )));
    let times = |id: &str| {
        site.asked()
            .iter()
            .filter(|asked| asked.contains(id))
            .count()
    };

    until("the prewarm call", || times("warm") == 1);
    assert!(data.call("t", json!({"id": "warm"})).unwrap()["as_of"].is_string());

    let held = site.gate.blocking_lock();
    for _ in 0..5 {
        data.send(
            "tools/call",
            json!({"name": "t", "arguments": {"id": "popular"}}),
        );
    }
    until("the first request", || times("popular") > 0);
    drop(held);
    assert!((0..5).all(|_| data.receive()["result"]["isError"] == false));

    for _ in 0..2 {
        assert_has(&data.call("t", json!({"id": "down"})).unwrap_err(), "502");
    }
    assert_eq!([times("warm"), times("popular"), times("down")], [1, 1, 2]);
}

#[test]
fn a_cached_answer_expires() {
    let (home, site) = (Home::new(), Site::new(orders));
    let mut data = home.serve(&site.tool(&format!("{ORDER}cache = '50ms'")));

    until("a second request", || {
        data.call("t", json!({"id": "1"})).is_ok() && site.asked().len() == 2
    });
}
