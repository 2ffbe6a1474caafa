//! The results of a finished page: its entry in the page log, its records and its links. All three are stored.

use std::fmt;

use bincode::{Decode, Encode};
use serde::Serialize;
use siphasher::sip::SipHasher13;

use super::fields::{self, INPUT_FIELD};
use super::{InputRow, Redirect, Source, Timestamp};
use crate::text::clip;

/// The longest record key that is kept whole. A database cannot index much more.
const MAX_KEY_BYTES: usize = 1000;
/// How much of a longer key is kept in front of its hash.
const KEY_PREFIX_CHARS: usize = 200;
/// How much of an input row's first value is shown in a substitute key.
const ROW_LABEL_CHARS: usize = 40;

/// The statuses with which a site turns a client away, and says nothing of the page. LinkedIn sends 999.
const REFUSAL_STATUSES: [u16; 6] = [401, 403, 407, 429, 451, 999];

/// The kind of a failure, which is the `error` of a page log entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode, Serialize)]
#[serde(into = "&str")]
pub enum Cause {
    /// The host name could not be resolved.
    Dns,
    /// The connection failed.
    Connect,
    /// The TLS handshake or the certificate check failed.
    Tls,
    /// A time limit was reached.
    Timeout,
    /// The response had an error status.
    Http,
    /// The body could not be read or processed.
    Body,
    /// The response exceeded a size limit.
    TooLarge,
    /// A redirect could not be followed.
    Redirect,
    /// robots.txt disallows the page, or gave an error status.
    Robots,
    /// The address guard forbids the host's address.
    Blocked,
    /// A plugin failed on the page, or the page's host was suspended.
    Plugin,
    /// A plugin's `judge` rejected the response.
    Rejected,
    /// A plugin's `judge` asked for a retry, and none was left.
    NotReady,
}

impl Cause {
    /// Returns whether a response arrived, and a plugin's `judge` did not accept it.
    pub fn is_verdict(self) -> bool {
        matches!(self, Self::Rejected | Self::NotReady)
    }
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
            Cause::Rejected => "rejected",
            Cause::NotReady => "not_ready",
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
    /// The kind of failure.
    pub cause: Cause,
    /// A description for the user.
    pub detail: String,
}

impl Failure {
    /// Returns a failure of this kind, described by `detail`.
    pub fn new(cause: Cause, detail: impl fmt::Display) -> Self {
        Self { cause, detail: detail.to_string() }
    }
}

/// An entry in the page log, which is one line of `export --pages`.
#[derive(Clone, Debug, Default, Encode, Decode, Serialize)]
pub struct PageEntry {
    /// The URL that was first requested.
    pub url: String,
    /// The URL after any redirects.
    pub final_url: String,
    /// The status of the last response, if there was one.
    pub status: Option<u16>,
    /// The number of links between a seed and the page.
    pub depth: u32,
    /// The URL of the page on which this one was found.
    pub parent: Option<String>,
    /// How many times the page was tried.
    pub attempts: u32,
    /// The redirects that led to `final_url`, in order.
    pub redirects: Vec<Redirect>,
    /// The content type of the response.
    pub content_type: Option<String>,
    /// The size of the body.
    pub bytes: u64,
    /// How long fetching took, in milliseconds.
    pub elapsed_ms: u64,
    /// When the page was fetched.
    pub fetched_at: Timestamp,
    /// The kind of failure, if the page failed.
    pub error: Option<Cause>,
    /// A description of the failure.
    pub detail: Option<String>,
    /// How the page came to be queued. It is stored but not exported.
    #[serde(skip)]
    pub source: Source,
}

impl PageEntry {
    /// Returns whether the site says that the page does not exist, which is a definite answer and not a fault.
    pub fn is_gone(&self) -> bool {
        matches!(self.status, Some(404 | 410))
    }

    /// Returns whether robots.txt disallows the page, so that it was never requested.
    pub fn is_disallowed(&self) -> bool {
        self.error == Some(Cause::Robots) && self.attempts == 0
    }

    /// Returns what the entry shows about a link to the page, or `None` if such a link works.
    pub fn link_fault(&self) -> Option<LinkFault> {
        let is_unchecked = match self.error? {
            Cause::Plugin => return None,
            Cause::Robots | Cause::Blocked | Cause::TooLarge | Cause::NotReady => true,
            Cause::Http => self.status.is_some_and(|status| REFUSAL_STATUSES.contains(&status)),
            Cause::Redirect => self.detail.as_ref().is_some_and(|detail| is_about_unfollowed_redirect(detail)),
            Cause::Dns | Cause::Connect | Cause::Tls | Cause::Timeout | Cause::Body | Cause::Rejected => false,
        };
        Some(if is_unchecked { LinkFault::Unchecked } else { LinkFault::Broken })
    }

    /// Returns the detail of the page's failure, after the URL at which it happened if redirects led there.
    pub fn describe_failure(&self) -> String {
        let detail = self.detail.as_deref().unwrap_or_default();
        if self.final_url == self.url {
            detail.to_owned()
        } else {
            format!("after a redirect to {}: {detail}", self.final_url)
        }
    }

    /// Marks the page as failed.
    pub fn fail(&mut self, failure: Failure) {
        self.error = Some(failure.cause);
        self.detail = Some(failure.detail);
    }
}

/// Why a link is not known to work.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LinkFault {
    /// A visitor who follows the link gets an error.
    Broken,
    /// The site has turned the crawler away, or the crawl's own rules have kept it from looking. The link may well work.
    Unchecked,
}

/// Returns whether a failure's detail says that the crawl's rules leave a redirect's target out. The page log stores
/// no other sign of that. A target that is no web address is quoted, and so does not match.
fn is_about_unfollowed_redirect(detail: &str) -> bool {
    detail.starts_with("it redirects to http")
}

/// One item of data that was extracted from a page.
#[derive(Clone, Debug, Encode, Decode)]
pub struct Record {
    /// The name that the plugin gave to this type of record.
    pub kind: String,
    /// The whole object on one line, including the engine's own fields.
    pub json: String,
    /// What identifies the record from run to run.
    pub key: Key,
    /// The record's position, from 1, among those of its kind that its plugin extracted from its page.
    pub position: u32,
}

impl Record {
    /// Adds `row` as the record's last field, `_input`, unless it has that already.
    pub fn add_input(&mut self, row: &InputRow) {
        if self.has_input() {
            return;
        }
        // The engine's fields are found by the last `"_url":` in a record, so a column's name must be spelt otherwise.
        let row = row.json.replace("\"_url\":", "\"\\u005furl\":");
        self.json.pop();
        self.json.push_str(&format!(",\"{INPUT_FIELD}\":{row}}}"));
    }

    fn has_input(&self) -> bool {
        let engine_fields = self.json.rsplit_once("\"_url\":").map_or("", |(_, after)| after);
        engine_fields.contains("\"_input\":")
    }

    /// Returns the record's key, or else its [substitute](Self::substitute_key). `url` is that of its page.
    pub fn key_or_substitute(&self, url: &str) -> String {
        match &self.key {
            Key::Text(key) => key.clone(),
            Key::Unset | Key::Null => self.substitute_key(url),
        }
    }

    /// Returns what identifies the record if it has no key: its page's `url`, its position there, and its input row.
    pub fn substitute_key(&self, url: &str) -> String {
        let place = format!("{url}#{}", self.position);
        match self.input_label() {
            Some(row) => Key::shortened(format!("{place} ({row})")),
            None => Key::shortened(place),
        }
    }

    /// Returns the first value of the record's input row, for people to read, and a hash of the whole row.
    fn input_label(&self) -> Option<String> {
        if !self.has_input() {
            return None;
        }
        let own_fields = fields::parse(&self.json).ok()?;
        let (_, row) = own_fields.last().filter(|(name, _)| name == INPUT_FIELD)?;
        let (_, first_value) = *fields::parse(row.0).ok()?.first()?;
        let hash = SipHasher13::new().hash(row.0.as_bytes());
        Some(format!("{}, {hash:016x}", clip(&first_value.text(), ROW_LABEL_CHARS)))
    }
}

/// What identifies a record from run to run, together with its site and kind.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub enum Key {
    /// The record's plugin has no `key`.
    Unset,
    /// The plugin has a `key`, but this record has no value for it.
    Null,
    /// The value of the key.
    Text(String),
}

impl Key {
    /// Returns a key that a database can index: `text` itself, or its start and a hash if it is too long.
    pub fn shortened(text: String) -> String {
        if text.len() <= MAX_KEY_BYTES {
            return text;
        }
        let hash = SipHasher13::new().hash(text.as_bytes());
        format!("{text:.KEY_PREFIX_CHARS$}… {hash:016x}")
    }
}

/// Everything that one page refers to.
#[derive(Clone, Debug, Encode, Decode)]
pub struct PageLinks {
    /// The page's URL. In a commit, this is the URL that was first requested.
    pub url: String,
    /// The page's title.
    pub title: Option<String>,
    /// The page's references to other URLs.
    pub links: Vec<Link>,
}

/// One reference from a page to a URL.
#[derive(Clone, Debug, Encode, Decode, Serialize)]
pub struct Link {
    /// The URL that is referred to.
    pub to: String,
    /// The name of the element that holds the reference.
    pub tag: String,
    /// The link's text.
    pub text: String,
    /// The element's `rel` attribute.
    pub rel: Option<String>,
}

impl Link {
    /// The tag under which a page's canonical URL is stored among its links, if that is not its own URL.
    pub const CANONICAL_TAG: &str = "canonical";

    /// Returns whether the link leads to another page, as opposed to a resource that its own page loads.
    pub fn is_followed(&self) -> bool {
        matches!(&*self.tag, "a" | "area" | "frame" | "iframe" | "meta" | "link")
    }
}
