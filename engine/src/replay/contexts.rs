//! Which context each archived response is read with.
//!
//! A listing comes before the pages that it asked for, so what today's plugins attach to a request is known by the time
//! its response is reached. A join is then made afresh, and does not repeat what an older plugin found.

use std::collections::{HashMap, HashSet};

use url::Url;

use scrape_core::archive::Exchange;
use scrape_core::model::{Fingerprint, Redirect, Request, RequestOptions, Source};
use scrape_core::policy::fingerprinter::Fingerprinter;
use scrape_core::response;
use scrape_sandbox::FollowUp;

pub struct Contexts<'a> {
    fingerprinter: &'a Fingerprinter,
    /// By request, less its context: the contexts that have not been used yet, and who asked with each.
    waiting: HashMap<Fingerprint, Vec<(String, String)>>,
    /// Requests with their contexts.
    asked: HashSet<Fingerprint>,
    answered: HashSet<Fingerprint>,
    /// Requests that have had no response so far, by when they were made.
    unanswered: HashMap<Fingerprint, (usize, Url)>,
}

/// `request` with another context.
pub fn with_context(request: &Request, context: Option<String>) -> Request {
    let options = RequestOptions { context, ..request.options.as_deref().cloned().unwrap_or_default() };
    Request { options: Some(Box::new(options)), ..request.clone() }
}

impl<'a> Contexts<'a> {
    pub fn new(fingerprinter: &'a Fingerprinter) -> Self {
        let (waiting, asked, answered, unanswered) = Default::default();
        Self { fingerprinter, waiting, asked, answered, unanswered }
    }

    fn key(&self, url: &Url, request: &Request) -> Fingerprint {
        self.fingerprinter.for_request(url, &with_context(request, None))
    }

    /// `asker` is the page's URL as the page log has it.
    pub fn note(&mut self, asker: &str, FollowUp { url, options, .. }: FollowUp) {
        let request = Request { options: Some(Box::new(options)), ..Request::new(url.as_str(), Source::Plugin) };
        let key = self.key(&url, &request);
        if !self.asked.insert(self.fingerprinter.for_request(&url, &request)) {
            return;
        }
        if let Some(context) = request.context() {
            self.waiting.entry(key).or_default().push((context.to_owned(), asker.to_owned()));
        }
        if !self.answered.contains(&key) {
            self.unanswered.entry(key).or_insert((self.asked.len(), url));
        }
    }

    /// The contexts to read this response with, as things stand.
    pub fn of(&self, Exchange { request, download, .. }: &Exchange) -> Vec<Option<String>> {
        let Some(waiting) = self.waiting.get(&self.key(&download.url, request)) else {
            return vec![download.context.clone()];
        };
        // As in a crawl, a request with a context replaces only its own page's link.
        let is_another_pages_link = |parent: &String| waiting.iter().all(|(_, asker)| asker != parent);
        let is_also_bare = download.context.is_none()
            && (waiting.is_empty() || request.parent.as_ref().is_some_and(is_another_pages_link));
        waiting.iter().map(|(context, _)| Some(context.clone())).chain(is_also_bare.then_some(None)).collect()
    }

    /// The response has been dealt with. If it redirects, what waited for it now waits for its target.
    pub fn settle(&mut self, Exchange { request, download, .. }: &Exchange) {
        let key = self.key(&download.url, request);
        self.answered.insert(key);
        self.unanswered.remove(&key);
        let Some(waiting) = self.waiting.get_mut(&key).map(std::mem::take) else { return };
        if let Some(Ok(target)) = response::redirect(&download.url, download.status, &download.headers) {
            let mut hop = request.clone();
            hop.redirects.push(Redirect {
                url: request.url.clone(),
                status: download.status,
                retries: 0,
                elapsed_ms: 0,
            });
            let key = self.key(&target, &hop);
            self.waiting.entry(key).or_default().extend(waiting);
        }
    }

    /// How many requests had no response, and the first of them.
    pub fn unanswered(self) -> Option<(usize, Url)> {
        let count = self.unanswered.len();
        self.unanswered.into_values().min().map(|(_, url)| (count, url))
    }
}
