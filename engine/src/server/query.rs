//! A request's arguments: its query string, and its JSON body. A bad argument is always an error with status 400.

use std::collections::HashMap;
use std::str::FromStr;
use std::sync::Arc;

use hyper::Uri;
use serde::de::DeserializeOwned;

use super::api::ApiError;
use crate::selection::Search;
use crate::store::{Runs, StoredRun};

/// The decoded parameters of a query string. A parameter that is repeated has its last value.
pub struct Query(HashMap<String, String>);

impl Query {
    /// Parses the query string of `uri`.
    pub fn from_uri(uri: &Uri) -> Self {
        let query = uri.query().unwrap_or_default();
        Self(url::form_urlencoded::parse(query.as_bytes()).into_owned().collect())
    }

    /// Returns a parameter's value, or `None` if it is missing or empty.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// Returns a parameter's value as a whole number, or `None` if it is missing or empty.
    pub fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>, ApiError> {
        let Some(text) = self.get(name) else { return Ok(None) };
        match text.parse() {
            Ok(number) => Ok(Some(number)),
            Err(_) => Err(ApiError::bad_request(format_args!("`{name}` must be a whole number"))),
        }
    }

    /// Returns the run that the `run` parameter names, or else the latest run. It blocks.
    pub fn run(&self, runs: &Arc<dyn Runs>) -> anyhow::Result<StoredRun> {
        let number = self.number("run")?;
        if let Some(number) = number
            && !runs.numbers()?.contains(&number)
        {
            return Err(ApiError::not_found(format_args!("there is no run {number}")).into());
        }
        match StoredRun::find(runs, number)? {
            Some(stored) => Ok(stored),
            None => Err(ApiError::not_found("there is no run yet").into()),
        }
    }

    /// Returns the search for the words of `q`. With no `q`, it matches everything.
    pub fn search(&self) -> Search {
        Search::new(self.get("q").unwrap_or_default())
    }

    /// Returns how many items come before the numbered `page` of a list. The first page is 1.
    pub fn offset(&self, page_size: usize) -> Result<usize, ApiError> {
        let page: u32 = self.number("page")?.unwrap_or(1);
        Ok(page.saturating_sub(1) as usize * page_size)
    }
}

/// Returns `offset`, or that of the last page if a list of `total` items ends before it.
pub fn within_list(offset: usize, total: usize, page_size: usize) -> usize {
    offset.min(total.saturating_sub(1) / page_size * page_size)
}

/// Parses a request's body as JSON.
pub fn parse_body<T: DeserializeOwned>(body: &[u8]) -> Result<T, ApiError> {
    serde_json::from_slice(body)
        .map_err(|error| ApiError::bad_request(format_args!("the body cannot be read: {error}")))
}
