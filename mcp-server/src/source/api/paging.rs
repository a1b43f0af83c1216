//! Finds the next page of an API's list.

use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;
use reqwest::header::{HeaderMap, LINK};
use serde_json::Value;
use tabular::Cell;
use url::Url;

use crate::config::Paging;
use crate::json::pick;

static NEXT_LINK: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"<([^>]*)>[^<]*\brel="?next\b"#).expect("it is valid"));

/// One response of an API.
pub(super) struct ApiPage {
    pub url: Url,
    pub body: Vec<u8>,
    pub json: Value,
    /// Where its `Link` header says that the next page is.
    pub next_link: Option<String>,
}

impl ApiPage {
    /// The page after this one, which had `row_count` rows. None if this is the last.
    pub fn next_url(&self, paging: &Paging, row_count: usize) -> Result<Option<Url>> {
        let next = match paging {
            Paging::Page { .. } | Paging::Offset { .. } if row_count == 0 => None,
            Paging::Page { param, .. } => {
                let page = self.query_number(param).unwrap_or(1).saturating_add(1);
                Some(self.url_with(param, &page.to_string()))
            }
            Paging::Offset { param, .. } => {
                let offset = self
                    .query_number(param)
                    .unwrap_or(0)
                    .saturating_add(row_count);
                Some(self.url_with(param, &offset.to_string()))
            }
            Paging::Cursor { param, next, .. } => {
                self.field(next).map(|cursor| self.url_with(param, &cursor))
            }
            Paging::Link { next, .. } => {
                let link = match next {
                    Some(path) => self.field(path),
                    None => self.next_link.clone(),
                };
                link.map(|link| self.url.join(&link)).transpose()?
            }
        };
        // A feed ends in an empty page that points to itself.
        if row_count == 0 && next.as_ref() == Some(&self.url) {
            return Ok(None);
        }
        Ok(next)
    }

    /// The text at a dotted `path`. None if it is missing or empty.
    fn field(&self, path: &str) -> Option<String> {
        let text = Cell::from(pick(&self.json, path)).to_string();
        if text.is_empty() { None } else { Some(text) }
    }

    fn query_number(&self, param: &str) -> Option<usize> {
        let (_, value) = self.url.query_pairs().find(|(name, _)| name == param)?;
        value.parse().ok()
    }

    fn url_with(&self, param: &str, value: &str) -> Url {
        let others = self.url.query_pairs().filter(|(name, _)| name != param);
        let mut url = self.url.clone();
        url.query_pairs_mut()
            .clear()
            .extend_pairs(others)
            .append_pair(param, value);
        url
    }
}

pub(super) fn next_link(headers: &HeaderMap) -> Option<String> {
    for header in headers.get_all(LINK) {
        if let Ok(links) = header.to_str()
            && let Some(found) = NEXT_LINK.captures(links)
        {
            return Some(found[1].to_owned());
        }
    }
    None
}
