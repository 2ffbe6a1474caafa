//! Reads the members of a request, and refuses by name those that nothing has read.

use std::ops::RangeInclusive;

use scrape_core::config::seeds;
use scrape_core::text::clip;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use url::Url;

use super::CallError;

/// The members with which clients say who they are.
const CLIENT_KEYS: [&str; 2] = ["origin", "integration"];
/// How much of a caller's text a message repeats.
const MAX_SHOWN_CHARS: usize = 200;

/// The members of a JSON object that have not been read yet.
#[derive(Clone, Default)]
pub struct Fields(pub(super) Map<String, Value>);

impl Fields {
    /// Parses a request's body.
    pub fn parse(body: &[u8]) -> Result<Self, CallError> {
        let members = serde_json::from_slice(body);
        members.map(Self).map_err(|error| CallError::Invalid(format!("the body must be a JSON object: {error}")))
    }

    /// Takes the members of an object. Any other value has none.
    pub(super) fn from_value(value: Value) -> Self {
        if let Value::Object(members) = value { Self(members) } else { Self::default() }
    }

    /// Takes a member. A null counts as absent.
    pub(super) fn take<T: DeserializeOwned>(&mut self, key: &str) -> Result<Option<T>, CallError> {
        let Some(value) = self.0.shift_remove(key).filter(|value| !value.is_null()) else { return Ok(None) };
        let invalid = |error: serde_json::Error| invalid(key, clip(&error.to_string(), MAX_SHOWN_CHARS));
        serde_json::from_value(value).map(Some).map_err(invalid)
    }

    /// Takes a member that must be there.
    pub(super) fn require<T: DeserializeOwned>(&mut self, key: &str) -> Result<T, CallError> {
        self.take(key)?.ok_or_else(|| CallError::Invalid(format!("`{key}` is missing")))
    }

    /// Takes a boolean that is false by default.
    pub(super) fn flag(&mut self, key: &str) -> Result<bool, CallError> {
        Ok(self.take(key)?.unwrap_or(false))
    }

    /// Takes a whole number that must be in a range.
    pub(super) fn number(&mut self, key: &str, range: RangeInclusive<u64>) -> Result<Option<u64>, CallError> {
        match self.take(key)? {
            Some(number) if !range.contains(&number) => {
                Err(invalid(key, format!("it must be from {} to {}", range.start(), range.end())))
            }
            number => Ok(number),
        }
    }

    /// Takes `limit`, a number of pages or links, which must be at most `max`.
    pub(super) fn limit(&mut self, max: u64) -> Result<Option<u64>, CallError> {
        match self.take("limit")? {
            Some(0) => Err(invalid("limit", "it must be at least 1")),
            Some(limit) if limit > max => Err(CallError::TooLarge(format!("`limit` may be at most {max}"))),
            limit => Ok(limit),
        }
    }

    /// Takes `url`.
    pub(super) fn url(&mut self) -> Result<Url, CallError> {
        parse_url(&self.require::<String>("url")?).map_err(|reason| invalid("url", reason))
    }

    /// Drops members that cannot change the result.
    pub(super) fn ignore(&mut self, keys: &[&str]) {
        self.0.retain(|key, _| !keys.contains(&key.as_str()));
    }

    /// Refuses any member that is left. Clients send options that are turned off, and those are harmless.
    pub(super) fn finish(mut self) -> Result<(), CallError> {
        self.ignore(&CLIENT_KEYS);
        match self.0.iter().find(|(_, value)| !is_off(value)) {
            Some((key, _)) => Err(unsupported(format_args!("the option `{}`", clip(key, MAX_SHOWN_CHARS)))),
            None => Ok(()),
        }
    }
}

fn is_off(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(flag) => !flag,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => members.values().all(is_off),
    }
}

/// Parses a caller's URL. One with a login is refused, since jobs store their URLs.
pub fn parse_url(text: &str) -> Result<Url, &'static str> {
    let url = seeds::parse_with_fragment(text)?;
    if url.username().is_empty() && url.password().is_none() {
        Ok(url)
    } else {
        Err("it has a user name or a password; send an Authorization header in `headers`")
    }
}

/// Returns the error for a member's value.
pub fn invalid(key: &str, reason: impl std::fmt::Display) -> CallError {
    CallError::Invalid(format!("`{key}` cannot be used: {reason}"))
}

/// Returns the error for something that Firecrawl has and the engine does not.
pub fn unsupported(what: impl std::fmt::Display) -> CallError {
    CallError::Invalid(format!("{what} is not supported"))
}
