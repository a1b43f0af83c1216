//! JSON over HTTP GET. An argument fills one path segment or query value, and cannot leave the base URL.

mod paging;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};
use regex::{Captures, Regex};
use reqwest::{Client, Response, StatusCode};
use secrecy::SecretString;
use serde_json::Value;
use tabular::{Cell, QueryLimits, RowCollector, Table};
use url::Url;

use self::paging::ApiPage;
use super::web;
use crate::config::{GetConfig, Paging};
use crate::json::{pick, without_nulls};
use crate::params::Arguments;

const MAX_PAGE_BYTES: usize = 32 << 20;

static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{(\w+)\}").expect("it is valid"));

/// An HTTP source: its base URL, and a client that sends its headers.
#[derive(Clone)]
pub(crate) struct JsonApi {
    base: Url,
    client: Client,
}

/// One configured GET on an API, whose placeholders each call fills.
pub(crate) struct ApiRequest {
    api: JsonApi,
    get: GetConfig,
}

impl JsonApi {
    pub fn new(url: &str, headers: &BTreeMap<String, SecretString>) -> Result<Self> {
        let base = Url::parse(url).context("the URL")?;
        let root = base.clone();
        let client = web::client(headers, move |_, next| is_under(&root, next))?;
        Ok(Self { base, client })
    }

    pub fn request(&self, get: &GetConfig) -> Result<ApiRequest> {
        ensure!(
            !get.fields.is_empty(),
            "`get.fields` must list the fields to keep"
        );
        ensure!(
            !get.path.contains(['?', '#']),
            "`get.path` is only a path; put the rest in `get.query`"
        );
        Ok(ApiRequest {
            api: self.clone(),
            get: get.clone(),
        })
    }
}

impl ApiRequest {
    /// The names of its `{placeholders}`.
    pub fn parameters(&self) -> Vec<&str> {
        let in_query = self.get.query.values().filter_map(Value::as_str);
        let mut names = Vec::new();
        for template in in_query.chain([self.get.path.as_str()]) {
            for found in PLACEHOLDER.captures_iter(template) {
                let (_, [name]) = found.extract();
                names.push(name);
            }
        }
        names
    }

    pub fn columns(&self) -> Vec<String> {
        self.get.fields.clone()
    }

    /// The listed fields of every page, up to the limits.
    pub async fn fetch(&self, arguments: &Arguments, limits: &QueryLimits) -> Result<Table> {
        let counts_pages = matches!(self.get.paging, Some(Paging::Page { .. }));
        let max_pages = self.get.paging.as_ref().map(Paging::max_pages);
        let mut collector = RowCollector::new(limits);
        let mut next = Some(self.first_url(arguments)?);
        let mut pages_read = 0;
        let mut previous_body = Vec::new();
        while let Some(url) = next {
            let response = web::get(&self.api.client, url.clone()).await?;
            // Some APIs end their numbered pages with a 404.
            if counts_pages && pages_read > 0 && response.status() == StatusCode::NOT_FOUND {
                break;
            }
            let page = read_page(url, response).await?;
            let items = self.items(&page.json)?;
            ensure!(
                items.is_empty() || page.body != previous_body,
                "the API gave the same page twice; check `get.paging`"
            );
            next = self.next_url(&page, items.len())?;
            // One page past the cap is read, to learn whether anything was left out.
            if max_pages == Some(pages_read) {
                let mut table = collector.finish(self.columns());
                table.truncated = !items.is_empty() || next.is_some();
                return Ok(table);
            }
            let all_fit = items.iter().all(|item| collector.push(self.cells(item)));
            if !all_fit {
                break;
            }
            pages_read += 1;
            previous_body = page.body;
        }
        Ok(collector.finish(self.columns()))
    }

    fn first_url(&self, arguments: &Arguments) -> Result<Url> {
        let mut url = self.api.base.clone();
        let Ok(mut path) = url.path_segments_mut() else {
            bail!("the source's URL can have no path")
        };
        path.pop_if_empty();
        for template in self.get.path.trim_start_matches('/').split('/') {
            let segment =
                fill(template, arguments).context("an argument in the path cannot be left out")?;
            ensure!(
                segment == template || !may_change_route(&segment),
                "an argument in the path cannot be empty or dots, or hold /, \\ or %"
            );
            path.push(&segment);
        }
        drop(path);
        for (name, template) in &self.get.query {
            let template = Cell::from(template.clone()).to_string();
            if let Some(value) = fill(&template, arguments) {
                url.query_pairs_mut().append_pair(name, &value);
            }
        }
        Ok(url)
    }

    fn next_url(&self, page: &ApiPage, row_count: usize) -> Result<Option<Url>> {
        let Some(paging) = &self.get.paging else {
            return Ok(None);
        };
        let next = page.next_url(paging, row_count)?;
        if let Some(next) = &next {
            ensure!(
                is_under(&self.api.base, next),
                "the next page is outside the source's URL"
            );
        }
        Ok(next)
    }

    /// The items of a page that become rows.
    fn items<'a>(&self, page: &'a Value) -> Result<&'a [Value]> {
        let mut list = page;
        if let Some(path) = &self.get.rows {
            for key in path.split('.') {
                list = list
                    .get(key)
                    .with_context(|| format!("the API's reply has no `{path}`"))?;
            }
        }
        let items = match list {
            Value::Array(items) => items.as_slice(),
            Value::Null => &[],
            one => std::slice::from_ref(one),
        };
        ensure!(
            items.is_empty() || items.iter().any(|item| self.has_a_field(item)),
            "the API's reply has none of `get.fields`; check `get.rows`"
        );
        Ok(items)
    }

    fn has_a_field(&self, item: &Value) -> bool {
        self.get.fields.iter().any(|field| {
            let first_key = field.split('.').next().unwrap_or(field);
            item.get(first_key).is_some() || item.get(field).is_some()
        })
    }

    fn cells(&self, item: &Value) -> impl Iterator<Item = Cell> {
        let fields = self.get.fields.iter();
        fields.map(move |field| without_nulls(pick(item, field)).into())
    }
}

async fn read_page(url: Url, response: Response) -> Result<ApiPage> {
    let next_link = paging::next_link(response.headers());
    let body = web::body(response, MAX_PAGE_BYTES)
        .await
        .context("the API's reply")?;
    let json = serde_json::from_slice(&body).context("the API's reply is not JSON")?;
    Ok(ApiPage {
        url,
        body,
        json,
        next_link,
    })
}

/// `template` with its placeholders filled, or None if one's argument was left out.
fn fill(template: &str, arguments: &Arguments) -> Option<String> {
    let mut is_complete = true;
    let filled = PLACEHOLDER.replace_all(template, |found: &Captures<'_>| {
        let value = arguments.text(&found[1]);
        if value.is_none() {
            is_complete = false;
        }
        value.unwrap_or_default()
    });
    is_complete.then(|| filled.into_owned())
}

/// Encoding a segment is not enough: some servers decode `%2F`, or drop what follows `;`, before they route.
fn may_change_route(segment: &str) -> bool {
    matches!(segment.split(';').next(), Some("" | "." | ".."))
        || segment.contains(|c: char| "/\\%".contains(c) || c.is_control())
}

fn is_under(base: &Url, url: &Url) -> bool {
    let below = url.path().strip_prefix(base.path().trim_end_matches('/'));
    url.origin() == base.origin()
        && below.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn an_argument_stays_in_its_place(value in r"[a2ef./\\%?#@:;&={}\t ]{0,8}") {
            static API: LazyLock<JsonApi> =
                LazyLock::new(|| JsonApi::new("http://127.0.0.1/v1", &BTreeMap::new()).unwrap());
            let get = json!({"path": "/orders/{id}/lines", "query": {"q": "{id}"}, "fields": ["id"]});
            let request = API.request(&serde_json::from_value(get).unwrap()).unwrap();
            let arguments = Arguments { values: vec![("id".into(), Cell::Text(value.clone()))], types: vec![] };

            if let Ok(url) = request.first_url(&arguments) {
                let segments: Vec<_> = url.path_segments().unwrap().collect();
                prop_assert!(matches!(segments[..], ["v1", "orders", id, "lines"] if !id.is_empty()));
                prop_assert_eq!(url.host_str(), Some("127.0.0.1"));
                prop_assert_eq!(url.query_pairs().into_owned().collect::<Vec<_>>(), [("q".into(), value)]);
            }
        }
    }
}
