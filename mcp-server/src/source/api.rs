//! JSON over HTTP GET. An argument fills one path segment or query value, and cannot leave the base URL.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};
use regex::Regex;
use reqwest::header::{HeaderMap, LINK};
use reqwest::{Client, StatusCode};
use secrecy::SecretString;
use serde_json::Value;
use tabular::{Cell, Limits, RowCollector, Table};
use url::Url;

use super::web;
use crate::config::{GetConfig, Paging};
use crate::params::{Arguments, without_nulls};

const MAX_PAGE_BYTES: usize = 32 << 20;
const DEFAULT_MAX_PAGES: usize = 1_000;

static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{(\w+)\}").expect("it is valid"));

#[derive(Clone)]
pub(crate) struct Api {
    base: Url,
    client: Client,
}

pub(crate) struct ApiRequest {
    api: Api,
    get: GetConfig,
}

impl Api {
    pub fn new(url: &str, headers: &BTreeMap<String, SecretString>) -> Result<Self> {
        let base = Url::parse(url).context("the URL")?;
        let root = base.clone();
        Ok(Self {
            base,
            client: web::client(headers, move |_, next| is_under(&root, next))?,
        })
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
        let templates = self
            .get
            .query
            .values()
            .filter_map(Value::as_str)
            .chain([self.get.path.as_str()]);
        templates
            .flat_map(|text| PLACEHOLDER.captures_iter(text))
            .map(|found| found.extract::<1>().1[0])
            .collect()
    }

    pub fn columns(&self) -> Vec<String> {
        self.get.fields.clone()
    }

    /// The listed fields of every page, up to the limits.
    pub async fn fetch(&self, arguments: &Arguments, limits: &Limits) -> Result<Table> {
        let (mut next, mut collector) = (Some(self.url(arguments)?), RowCollector::new(limits));
        let (mut pages, mut previous) = (0, Vec::new());
        while let Some(url) = next.take() {
            let response = web::get(&self.api.client, url.clone()).await?;
            let counts_pages = matches!(self.get.paging, Some(Paging::Page { .. }));
            if counts_pages && pages > 0 && response.status() == StatusCode::NOT_FOUND {
                break;
            }
            let link = next_link(response.headers());
            let body = web::body(response, MAX_PAGE_BYTES)
                .await
                .context("the API's reply")?;
            let reply: Value =
                serde_json::from_slice(&body).context("the API's reply is not JSON")?;
            let items = self.items(&reply)?;
            ensure!(
                items.is_empty() || body != previous,
                "the API gave the same page twice; check `get.paging`"
            );
            if let Some(paging) = &self.get.paging {
                next = paging.next(&url, &reply, items.len(), link)?;
                // A feed ends in an empty page that points to itself.
                next.take_if(|next| items.is_empty() && *next == url);
                ensure!(
                    next.iter().all(|url| is_under(&self.api.base, url)),
                    "the next page is outside the source's URL"
                );
                // One page past the cap is read, to learn whether anything was left out.
                if pages == paging.max_pages() {
                    let truncated = !items.is_empty() || next.is_some();
                    return Ok(Table {
                        truncated,
                        ..collector.finish(self.columns())
                    });
                }
            }
            let row = |item| {
                self.get
                    .fields
                    .iter()
                    .map(move |field| without_nulls(pick(item, field)).into())
            };
            if !items.iter().all(|item| collector.push(row(item))) {
                break;
            }
            (pages, previous) = (pages + 1, body);
        }
        Ok(collector.finish(self.columns()))
    }

    fn url(&self, arguments: &Arguments) -> Result<Url> {
        let mut url = self.api.base.clone();
        let Ok(mut path) = url.path_segments_mut() else {
            bail!("the source's URL can have no path")
        };
        path.pop_if_empty();
        for template in self.get.path.trim_start_matches('/').split('/') {
            let segment =
                fill(template, arguments).context("an argument in the path cannot be left out")?;
            // Encoding is not enough: some servers decode `%2F`, or drop what follows `;`, before they route.
            let climbs = matches!(segment.split(';').next(), Some("" | "." | ".."))
                || segment.contains(|c: char| "/\\%".contains(c) || c.is_control());
            ensure!(
                segment == template || !climbs,
                "an argument in the path cannot be empty or dots, or hold /, \\ or %"
            );
            path.push(&segment);
        }
        drop(path);
        for (name, template) in &self.get.query {
            if let Some(value) = fill(&Cell::from(template.clone()).to_string(), arguments) {
                url.query_pairs_mut().append_pair(name, &value);
            }
        }
        Ok(url)
    }

    fn items<'a>(&self, reply: &'a Value) -> Result<&'a [Value]> {
        let found = match &self.get.rows {
            Some(path) => (path.split('.').try_fold(reply, |value, key| value.get(key)))
                .with_context(|| format!("the API's reply has no `{path}`"))?,
            None => reply,
        };
        let items = match found {
            Value::Array(items) => items,
            Value::Null => &[][..],
            one => std::slice::from_ref(one),
        };
        let has_a_field = |item: &Value| {
            self.get
                .fields
                .iter()
                .any(|field| item.get(first_key(field)).or(item.get(field)).is_some())
        };
        ensure!(
            items.is_empty() || items.iter().any(has_a_field),
            "the API's reply has none of `get.fields`; check `get.rows`"
        );
        Ok(items)
    }
}

impl Paging {
    fn max_pages(&self) -> usize {
        let (Self::Page { max_pages, .. }
        | Self::Offset { max_pages, .. }
        | Self::Cursor { max_pages, .. }
        | Self::Link { max_pages, .. }) = self;
        max_pages.unwrap_or(DEFAULT_MAX_PAGES)
    }

    fn next(
        &self,
        url: &Url,
        reply: &Value,
        rows: usize,
        link: Option<String>,
    ) -> Result<Option<Url>> {
        let field = |path: &str| {
            Some(Cell::from(pick(reply, path)).to_string()).filter(|text| !text.is_empty())
        };
        let advance = |param: &str, first: usize, step: usize| {
            let current = url
                .query_pairs()
                .find(|(name, _)| name == param)
                .and_then(|(_, value)| value.parse().ok());
            (rows > 0).then(|| {
                with_query(
                    url,
                    param,
                    &current.unwrap_or(first).saturating_add(step).to_string(),
                )
            })
        };
        Ok(match self {
            Self::Page { param, .. } => advance(param, 1, 1),
            Self::Offset { param, .. } => advance(param, 0, rows),
            Self::Cursor { param, next, .. } => {
                field(next).map(|cursor| with_query(url, param, &cursor))
            }
            Self::Link { next, .. } => next
                .as_deref()
                .map_or(link, field)
                .map(|link| url.join(&link))
                .transpose()?,
        })
    }
}

/// `template` with its placeholders filled, or None if one's argument was left out.
fn fill(template: &str, arguments: &Arguments) -> Option<String> {
    let mut complete = true;
    let filled = PLACEHOLDER.replace_all(template, |found: &regex::Captures<'_>| {
        let value = arguments.text(&found[1]);
        complete &= value.is_some();
        value.unwrap_or_default()
    });
    complete.then(|| filled.into_owned())
}

/// The value at a dotted `path`. A list on the way gives the list of its items' values.
fn pick(value: &Value, path: &str) -> Value {
    match (value, value.get(path), path.split_once('.')) {
        (Value::Array(items), ..) => items.iter().map(|item| pick(item, path)).collect(),
        (_, Some(found), _) => found.clone(),
        (_, None, Some((key, rest))) => pick(&value[key], rest),
        (_, None, None) => Value::Null,
    }
}

fn first_key(path: &str) -> &str {
    path.split_once('.').map_or(path, |(key, _)| key)
}

fn with_query(url: &Url, param: &str, value: &str) -> Url {
    let mut next = url.clone();
    let others = url.query_pairs().filter(|(name, _)| name != param);
    next.query_pairs_mut()
        .clear()
        .extend_pairs(others)
        .append_pair(param, value);
    next
}

fn next_link(headers: &HeaderMap) -> Option<String> {
    static NEXT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"<([^>]*)>[^<]*\brel="?next\b"#).expect("it is valid"));
    headers
        .get_all(LINK)
        .iter()
        .find_map(|header| Some(NEXT.captures(header.to_str().ok()?)?[1].to_owned()))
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
            static API: LazyLock<Api> = LazyLock::new(|| Api::new("http://127.0.0.1/v1", &BTreeMap::new()).unwrap());
            let get = json!({"path": "/orders/{id}/lines", "query": {"q": "{id}"}, "fields": ["id"]});
            let request = API.request(&serde_json::from_value(get).unwrap()).unwrap();
            let arguments = Arguments { values: vec![("id".into(), Cell::Text(value.clone()))], types: vec![] };

            if let Ok(url) = request.url(&arguments) {
                let segments: Vec<_> = url.path_segments().unwrap().collect();
                prop_assert!(matches!(segments[..], ["v1", "orders", id, "lines"] if !id.is_empty()));
                prop_assert_eq!(url.host_str(), Some("127.0.0.1"));
                prop_assert_eq!(url.query_pairs().into_owned().collect::<Vec<_>>(), [("q".into(), value)]);
            }
        }
    }
}
