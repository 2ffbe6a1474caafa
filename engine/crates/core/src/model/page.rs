//! What a finished page leaves behind: its entry in the page log, and its records.

use std::fmt;

use bincode::{Decode, Encode};
use serde::Serialize;
use siphasher::sip::SipHasher13;

use super::{Redirect, Source, Timestamp};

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
    #[serde(skip)]
    pub source: Source,
}

impl PageEntry {
    /// Whether the site has said that the page is no more, which is an answer and not a fault.
    pub fn is_gone(&self) -> bool {
        matches!(self.status, Some(404 | 410))
    }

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
    pub key: Key,
    /// From 1, among the records of its kind that its plugin made of its page.
    pub place: u32,
}

/// What a record is known by from run to run, with its site and kind.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub enum Key {
    /// Its plugin has no `key`.
    Unset,
    Null,
    Text(String),
}

impl Key {
    /// What stands for the key of a record that has none.
    pub fn from_position(url: &str, place: u32) -> String {
        Self::shortened(format!("{url}#{place}"))
    }

    /// A database cannot index much more than this leaves.
    pub fn shortened(text: String) -> String {
        if text.len() <= 1000 {
            text
        } else {
            format!("{text:.200}… {:016x}", SipHasher13::new().hash(text.as_bytes()))
        }
    }
}

/// Everything that one page refers to.
#[derive(Clone, Debug, Encode, Decode)]
pub struct PageLinks {
    /// As the page log has it.
    pub url: String,
    pub title: Option<String>,
    pub links: Vec<Link>,
}

#[derive(Clone, Debug, Encode, Decode, Serialize)]
pub struct Link {
    pub to: String,
    pub tag: String,
    pub text: String,
    pub rel: Option<String>,
}

impl Link {
    /// Whether it leads to another page, and is not something that its own page loads.
    pub fn is_followed(&self) -> bool {
        matches!(&*self.tag, "a" | "area" | "frame" | "iframe" | "meta" | "link")
    }
}
