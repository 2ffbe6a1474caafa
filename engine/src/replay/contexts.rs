//! Decides which contexts each archived response is replayed with. A context is the data that a plugin attaches to a
//! request, and gets back with the response.
//!
//! An archive has a list page before the pages that it requested, so the contexts that the current plugins attach are
//! known by the time those pages are reached. Data that is joined across pages is therefore computed again, and does
//! not repeat what an older plugin found.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use scrape_core::archive::Exchange;
use scrape_core::model::{Fingerprint, InputRow, Redirect, Request, RequestOptions, Source};
use scrape_core::policy::fingerprinter::Fingerprinter;
use scrape_core::response;
use scrape_core::text::clip;
use scrape_sandbox::FollowUp;
use url::Url;

/// An unanswered request's URL is kept only to be shown, and only this much of it.
const MAX_SHOWN_URL_CHARS: usize = 200;

/// The requests that plugins have made during a replay. A request's key is its fingerprint without its context.
pub struct Contexts<'a> {
    fingerprinter: &'a Fingerprinter,
    /// The contexts that have not been used yet, by key. A list stays, empty, once its contexts have been used.
    pending: HashMap<Fingerprint, Vec<PendingContext>>,
    /// The contexts of the responses that have failed, by key. A retry of the request may come later in the archive.
    failed: HashMap<Fingerprint, Vec<PendingContext>>,
    /// The fingerprints of the requests, with their contexts, so that a repeated request is ignored.
    requested: HashSet<Fingerprint>,
    /// The keys of the responses that have been replayed.
    answered: HashSet<Fingerprint>,
    /// The requests that have had no response so far, by key.
    unanswered: HashMap<Fingerprint, UnansweredRequest>,
}

/// A context that is waiting for its response.
pub struct PendingContext {
    /// The text that the plugin attached.
    pub context: String,
    /// The input row that the request stems from.
    pub input: Option<Box<InputRow>>,
    /// The URL of the page whose plugin made the request.
    parent_url: Arc<str>,
    /// The URL that the plugin asked for.
    requested_url: Url,
}

struct UnansweredRequest {
    /// The request's position among all that plugins have made.
    sequence_number: usize,
    shown_url: String,
}

/// Returns a copy of `request` that has another context.
pub fn with_context(request: &Request, context: Option<String>) -> Request {
    let mut request = request.clone();
    let options: &mut RequestOptions = request.options.get_or_insert_default();
    options.context = context;
    request
}

impl<'a> Contexts<'a> {
    /// Returns the state at the start of a replay.
    pub fn new(fingerprinter: &'a Fingerprinter) -> Self {
        Self {
            fingerprinter,
            pending: HashMap::new(),
            failed: HashMap::new(),
            requested: HashSet::new(),
            answered: HashSet::new(),
            unanswered: HashMap::new(),
        }
    }

    fn key(&self, url: &Url, request: &Request) -> Fingerprint {
        self.fingerprinter.for_request(url, &with_context(request, None))
    }

    /// Records a request that a plugin has made. `parent_url` is its page's URL as the page log has it, and `input`
    /// is that page's input row.
    pub fn add_request(&mut self, parent_url: &Arc<str>, input: Option<Box<InputRow>>, follow_up: FollowUp) {
        let FollowUp { url, options, .. } = follow_up;
        let request = Request { options: Some(Box::new(options)), input, ..Request::new(url.as_str(), Source::Plugin) };
        let is_new = self.requested.insert(self.fingerprinter.for_request(&url, &request));
        if !is_new {
            return;
        }

        let key = self.key(&url, &request);
        if let Some(context) = request.context() {
            let pending = PendingContext {
                context: context.to_owned(),
                input: request.input.clone(),
                parent_url: Arc::clone(parent_url),
                requested_url: url.clone(),
            };
            self.pending.entry(key).or_default().push(pending);
        }
        if !self.answered.contains(&key) {
            let sequence_number = self.requested.len();
            let shown_url = clip(url.as_str(), MAX_SHOWN_URL_CHARS);
            self.unanswered.entry(key).or_insert(UnansweredRequest { sequence_number, shown_url });
        }
    }

    /// Returns the contexts to replay a response with, given the requests so far. `None` stands for no context.
    pub fn for_response(&self, exchange: &Exchange) -> Vec<Option<String>> {
        let Exchange { request, download, .. } = exchange;
        let key = self.key(&download.url, request);
        let Some(mut pending) = self.pending.get(&key) else {
            // No plugin has attached a context in this replay, so the archived one is used.
            return vec![download.context.clone()];
        };
        if pending.is_empty()
            && download.is_success()
            && let Some(failed) = self.failed.get(&key)
        {
            pending = failed;
        }
        let mut contexts: Vec<_> = pending.iter().map(|pending| Some(pending.context.clone())).collect();

        // As in a crawl, a request with a context replaces only its own page's link. A response that was archived with
        // no context is also replayed with none, unless its link has been replaced.
        let is_link_from_another_page = match &request.parent {
            Some(parent_url) => pending.iter().all(|pending| *pending.parent_url != **parent_url),
            None => false,
        };
        if download.context.is_none() && (pending.is_empty() || is_link_from_another_page) {
            contexts.push(None);
        }
        contexts
    }

    /// Records that a response has been replayed. If it is a redirect, its pending contexts move to its target.
    pub fn mark_answered(&mut self, exchange: &Exchange, has_failed: bool) {
        let Exchange { request, download, .. } = exchange;
        let key = self.key(&download.url, request);
        self.answered.insert(key);
        self.unanswered.remove(&key);

        let Some(pending) = self.pending.get_mut(&key) else { return };
        let contexts = std::mem::take(pending);
        if has_failed {
            self.failed.entry(key).or_default().extend(contexts);
            return;
        }
        self.failed.remove(&key);
        let Some(Ok(target)) = response::redirect(&download.url, download.status, &download.headers) else { return };

        let redirect = Redirect { url: request.url.clone(), status: download.status, retries: 0, elapsed_ms: 0 };
        let mut next_hop = request.clone();
        next_hop.redirects.push(redirect);
        let target_key = self.key(&target, &next_hop);
        self.pending.entry(target_key).or_default().extend(contexts);
    }

    /// Returns whether the archive has had a response to `request`, whose URL is `url`.
    pub fn is_answered(&self, url: &Url, request: &Request) -> bool {
        self.answered.contains(&self.key(url, request))
    }

    /// Returns the contexts that no response has used, by the URL that was asked for.
    pub fn unused(&self) -> HashMap<&str, Vec<&PendingContext>> {
        let mut unused: HashMap<&str, Vec<&PendingContext>> = HashMap::new();
        for pending in self.pending.values().flatten() {
            unused.entry(pending.requested_url.as_str()).or_default().push(pending);
        }
        unused
    }

    /// Returns how many requests have had no response.
    pub fn unanswered_count(&self) -> usize {
        self.unanswered.len()
    }

    /// Returns the URL of the earliest request that has had no response.
    pub fn first_unanswered(&self) -> Option<&str> {
        let first = self.unanswered.values().min_by_key(|request| request.sequence_number)?;
        Some(&first.shown_url)
    }
}
