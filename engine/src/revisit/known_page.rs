//! A row of [`Table::Pages`](crate::store::Table::Pages), and its key. The types are stored, so the order of their
//! fields and variants is fixed.

use std::sync::Arc;

use bincode::{Decode, Encode};
use scrape_core::config::Config;
use scrape_core::model::{PageEntry, Redirect, Request, Timestamp};
use scrape_core::policy::fingerprinter::Fingerprinter;
use scrape_core::policy::revisit::ChangeHistory;
use url::Url;

/// What the crawl knows of one request.
#[derive(Encode, Decode)]
pub struct KnownPage {
    /// It comes first, so that it can be decoded alone.
    pub freshness: Freshness,
    /// What the request gave when it was last made.
    pub contents: Contents,
}

/// What decides whether a known page is due.
#[derive(Clone, Copy, Encode, Decode)]
pub struct Freshness {
    /// Identifies the fetch, and is greater for a later one. It is the key of the page's records.
    pub version: u64,
    /// When the page was fetched.
    pub fetched_at: Timestamp,
    /// Whether the page is due whatever its age, because it has failed or a sitemap says that it has changed.
    pub is_outdated: bool,
    /// How often the page has changed.
    pub history: ChangeHistory,
}

/// What a request gave.
#[derive(Encode, Decode)]
pub enum Contents {
    /// It failed, or what it gave is not known in full.
    Nothing,
    /// It led to a page at another URL, which has a row of its own.
    Redirect {
        /// The hops, in order.
        redirects: Vec<Redirect>,
        /// The URL of the page.
        target: String,
    },
    /// It gave a page.
    Page(Box<Reading>),
}

/// What was read from a page. The records and the link graph are in tables of their own.
#[derive(Encode, Decode)]
pub struct Reading {
    /// The page's entry in the log of the run that fetched it.
    pub entry: PageEntry,
    /// The [`settings_hash`](super::settings_hash) that the page was read with.
    pub settings: u64,
    /// The keys of the links that were followed, whose URLs are in [`Table::Links`](crate::store::Table::Links).
    pub links: Vec<u64>,
    /// The requests that plugins have made, and the downloads.
    pub requests: Vec<Request>,
    /// The hosts that the page leads to and that were outside the scope.
    pub other_hosts: Vec<String>,
    /// The plugins that gave records.
    pub plugins: Vec<String>,
    /// How many records there are of each kind.
    pub kinds: Vec<(String, u64)>,
    /// A hash of the fields that count as a change.
    pub records_hash: u64,
    /// Whether the page has a part in the link graph.
    pub has_graph: bool,
    /// The size of the records and of that part.
    pub size_bytes: u64,
}

/// Gives requests and links their keys in the crawl's tables. Unlike fingerprints, those are the same in every run.
pub struct PageKeys {
    config: Arc<Config>,
    fingerprinter: Fingerprinter,
}

impl PageKeys {
    /// Returns the keys of a crawl, which ignore the same parameters as its fingerprints.
    pub fn new(config: &Arc<Config>) -> Self {
        Self {
            config: Arc::clone(config),
            fingerprinter: Fingerprinter::new([0; 16], config.crawl.ignore_params.clone()),
        }
    }

    /// Returns the key of a plain GET.
    pub fn for_link(&self, url: &Url) -> u64 {
        self.fingerprinter.for_link(url).0
    }

    /// Returns the key of `request`, whose URL is `url`.
    pub fn for_request(&self, url: &Url, request: &Request) -> u64 {
        let (url, request) = self.config.downloads.identify(url, request);
        self.fingerprinter.for_request(&url, &request).0
    }
}
