//! What a finished page leaves behind: its entry in the page log, and its records.

use std::fmt;

use bincode::{Decode, Encode};
use serde::Serialize;

use super::{Redirect, Timestamp};

/// The `error` of a page log entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode, Serialize)]
#[serde(into = "&str")]
pub enum Cause {
    Dns,
    Connect,
    Tls,
    Timeout,
    Http,
    Body,
    TooLarge,
    Redirect,
    Robots,
    Blocked,
    Plugin,
}

impl From<Cause> for &str {
    fn from(cause: Cause) -> Self {
        match cause {
            Cause::Dns => "dns",
            Cause::Connect => "connect",
            Cause::Tls => "tls",
            Cause::Timeout => "timeout",
            Cause::Http => "http",
            Cause::Body => "body",
            Cause::TooLarge => "too_large",
            Cause::Redirect => "redirect",
            Cause::Robots => "robots",
            Cause::Blocked => "blocked",
            Cause::Plugin => "plugin",
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str((*self).into())
    }
}

/// Why a page failed.
#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    pub cause: Cause,
    pub detail: String,
}

impl Failure {
    pub fn new(cause: Cause, detail: impl fmt::Display) -> Self {
        Self { cause, detail: detail.to_string() }
    }
}

/// One line of `export --pages`.
#[derive(Clone, Debug, Default, Encode, Decode, Serialize)]
pub struct PageEntry {
    pub url: String,
    pub final_url: String,
    pub status: Option<u16>,
    pub depth: u32,
    pub parent: Option<String>,
    pub attempts: u32,
    pub redirects: Vec<Redirect>,
    pub content_type: Option<String>,
    pub bytes: u64,
    pub elapsed_ms: u64,
    pub fetched_at: Timestamp,
    pub error: Option<Cause>,
    pub detail: Option<String>,
}

impl PageEntry {
    pub fn fail(&mut self, failure: Failure) {
        self.error = Some(failure.cause);
        self.detail = Some(failure.detail);
    }
}

#[derive(Clone, Debug, Encode, Decode)]
pub struct Record {
    pub kind: String,
    /// The whole object on one line, with the engine's own fields.
    pub json: String,
}
