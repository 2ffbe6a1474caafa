//! Stage 1: deciding which of the URLs that a response offers are queued, and why each of the others is skipped.
//!
//! The store makes the last check for duplicates, when the response is committed.

use scrape_core::frontier::Task;
use scrape_core::html::{TooComplex, plain_host};
use scrape_core::model::{Fingerprint, FingerprintSet, Link, Priority, Request, RequestOptions, SkipReason, Source};
use scrape_core::policy::domain::host_of;
use scrape_core::policy::duplicate_content::{differ_only_in_numbers, has_token};
use scrape_core::policy::scope::Candidate;
use scrape_core::policy::traps::{self, InvalidUrl, MAX_LINK_DEPTH, Referrer};
use scrape_core::text;
use scrape_sandbox::FollowUp;
use url::Url;

use super::context::Context;
use crate::store::{NewRequest, PageResults, VisitNote};

/// The limit on one response's links, written out in full. It bounds the work of resolving them.
pub const MAX_RESOLVED_BYTES: usize = 128 << 20;
/// The size of the URLs that any response may add to a commit, however small it is.
const BASE_STORED_BYTES: usize = 16 << 20;
/// How much more it may add for each of its own bytes.
const STORED_BYTES_PER_BYTE: usize = 4;
/// A longer link may pass the limit on a URL's length once it is percent-encoded, and is then skipped for that reason.
const MAX_UNPARSED_LINK_BYTES: usize = traps::MAX_URL_BYTES / 10;
/// The sitemap protocol allows no index inside an index, but sites write them.
const MAX_SITEMAP_NESTING: u8 = 5;

/// Returns how many links one response may have.
///
/// Each link is resolved against `base` and stored with its page's URL, so long ones multiply its size.
pub fn max_links(base: &Url, request: &Request) -> usize {
    MAX_RESOLVED_BYTES / (base.as_str().len() + request.first_url().len())
}

/// Returns how many bytes of URLs a response of this size may add to a commit.
///
/// A long base URL or page URL makes them far larger than the response, and a commit holds several copies of them.
pub fn max_stored_bytes(response_bytes: usize) -> usize {
    BASE_STORED_BYTES + STORED_BYTES_PER_BYTE * response_bytes
}

/// What is known of a page that bears on all of its links.
pub struct LinkingPage<'a> {
    /// The page's URL, as the checks for traps see it.
    pub referrer: Referrer<'a>,
    /// Whether the page repeats another under a new session id.
    pub has_new_session_id: bool,
    /// Whether the page is an empty one after the end of a list.
    pub is_past_the_last_page: bool,
    /// Whether the page asks that its links are not followed.
    pub is_nofollow: bool,
}

/// Gathers the requests that one response leads to.
pub struct Admission<'a> {
    context: &'a Context,
    /// The request that the response answers.
    task: &'a Task,
    results: &'a mut PageResults,
    /// What the response has offered so far, so that it offers nothing twice.
    offered: FingerprintSet,
    /// The size of the URLs of the admitted requests, each with that of its parent. Past the limit, none is queued.
    admitted_bytes: usize,
    max_bytes: usize,
    /// Gets every link and request that is admitted, if later runs may reuse the page.
    note: Option<&'a mut VisitNote>,
}

impl<'a> Admission<'a> {
    /// Returns an admission that adds requests and skipped links to `results`, for a response of this size.
    pub fn new(context: &'a Context, task: &'a Task, response_bytes: usize, results: &'a mut PageResults) -> Self {
        if let Some(caller) = context.config.caller.as_ref().filter(|_| task.request.source == Source::Seed) {
            caller.note_start_page(&task.url);
        }
        let max_bytes = max_stored_bytes(response_bytes);
        Self { context, task, results, offered: FingerprintSet::default(), admitted_bytes: 0, max_bytes, note: None }
    }

    /// Makes the admission add what it admits to `note`, if there is one.
    #[must_use]
    pub fn with_note(self, note: Option<&'a mut VisitNote>) -> Self {
        Self { note, ..self }
    }

    /// Returns whether every link must be offered, even one that the store is known to have.
    pub fn wants_known_links(&self) -> bool {
        self.note.is_some()
    }

    /// Adds to the note a link that has been admitted before and that the store has.
    pub fn note_known_link(&mut self, key: u64) {
        if let Some(note) = &mut self.note {
            note.links.push(key);
        }
    }

    /// Returns the keys of the links that have been added to the note.
    pub fn noted_links(&self) -> &[u64] {
        self.note.as_ref().map_or(&[], |note| &note.links)
    }

    /// Fails if some requests were left out because they passed the limit on their total size.
    pub fn finish(self) -> Result<(), TooComplex> {
        if self.admitted_bytes <= self.max_bytes {
            return Ok(());
        }
        let limit = text::size(self.max_bytes);
        let queued = text::counted(self.results.requests.len() as u64, "URL");
        Err(TooComplex(format!("the URLs that it leads to passed the limit of {limit}, after {queued}")))
    }

    /// Returns the URL as it would be requested, unless it is no web address or is too long.
    pub fn requestable(&mut self, url: Url) -> Option<Url> {
        match self.context.config.requestable(url) {
            Ok(url) => Some(url),
            Err(InvalidUrl::TooLong(url)) => {
                self.skip(SkipReason::TooLong, &url);
                None
            }
            Err(InvalidUrl::UnsupportedScheme) => None,
        }
    }

    /// Offers a request that a plugin has made.
    pub fn offer_follow_up(&mut self, follow_up: FollowUp) {
        let FollowUp { url, priority, options } = follow_up;
        let Some(url) = self.requestable(url) else { return };
        // A GET with a context or an input row takes the place of the page's own link to that URL.
        if options.method.is_none() && (options.context.is_some() || self.task.request.input.is_some()) {
            self.offered.insert(self.context.fingerprinter.for_link(&url));
        }

        let mut request = self.child(&url, Source::Plugin, self.child_depth());
        request.priority = priority;
        request.input.clone_from(&self.task.request.input);
        if options != RequestOptions::default() {
            request.options = Some(Box::new(options));
        }
        self.offer(&url, request);
    }

    /// Offers one of a page's links, whose fingerprint the caller has worked out.
    pub fn offer_link(&mut self, url: &Url, fingerprint: Fingerprint, page: &LinkingPage) {
        if !self.offered.insert(fingerprint) {
            return;
        }
        match self.check_link(url, page) {
            Ok(growth) => {
                let mut request = self.child(url, Source::Link, self.child_depth());
                request.growth = growth;
                self.queue(url, fingerprint, request);
            }
            Err(reason) => self.skip(reason, url),
        }
    }

    /// Returns whether a link passes the scope and the checks for traps.
    pub fn would_follow(&self, url: &Url, page: &LinkingPage) -> bool {
        self.check_link(url, page).is_ok()
    }

    /// Counts a link as skipped, unless the response has already offered or skipped its URL.
    pub fn skip_unless_offered(&mut self, reason: SkipReason, url: &Url) {
        if self.offered.insert(self.context.fingerprinter.for_link(url)) {
            self.skip(reason, url);
        }
    }

    /// Skips a link if it is plain from its text that it leads off the site, and returns whether it did.
    ///
    /// Parsing a link costs several times as much as this. A page's first such link is left to [`Self::offer_link`],
    /// which keeps its URL as an example.
    pub fn skip_if_plainly_off_site(&mut self, href: &str) -> bool {
        if href.len() <= MAX_UNPARSED_LINK_BYTES
            && let Some(skipped) = self.results.skipped_links.0.get_mut(&SkipReason::OffSite)
            && let Some(host) = plain_host(href).filter(|host| !self.context.scope.covers(host))
        {
            skipped.count += 1;
            if let Some(note) = &mut self.note {
                note.add_other_host(host);
            }
            return true;
        }
        false
    }

    /// Applies the scope and the checks for traps to a link. It returns the link's [`Request::growth`].
    fn check_link(&self, url: &Url, page: &LinkingPage) -> Result<u8, SkipReason> {
        let depth = self.child_depth();
        self.context.check_scope(&Candidate { url, source: Source::Link, depth, redirected: false })?;
        if page.is_nofollow {
            return Err(SkipReason::Nofollow);
        }
        if page.has_new_session_id && has_token(url) {
            return Err(SkipReason::SessionId);
        }
        if page.is_past_the_last_page && differ_only_in_numbers(url.as_str(), self.task.url.as_str()) {
            return Err(SkipReason::EndlessPaging);
        }
        // A user who has set `max_depth` has chosen how long a chain may be.
        if depth > MAX_LINK_DEPTH && self.context.site(url).filters.max_depth.is_none() {
            return Err(SkipReason::EndlessChain);
        }
        traps::check(url, &page.referrer)
    }

    /// Offers a link of a page that was requested by hand. It may lead to the same host or to any host in scope.
    pub fn offer_manual_link(&mut self, url: &Url, manual_id: u32, links_left: u8) {
        let is_excluded = self.context.site(url).filters.exclude.iter().any(|pattern| pattern.is_match(url.as_str()));
        if is_excluded || !self.is_same_host_or_in_scope(url) {
            return;
        }
        let fingerprint = self.context.fingerprinter.for_manual_request(manual_id, url);
        if self.offered.insert(fingerprint) {
            let mut request = self.child(url, Source::Manual { manual_id, links_left }, self.child_depth());
            request.priority = Priority::Continuation;
            self.queue(url, fingerprint, request);
        }
    }

    /// Offers a check that something which the page refers to is there, unless the crawl itself will fetch it.
    pub fn offer_link_check(&mut self, link: &Link) {
        let Ok(mut url) = Url::parse(&link.to) else { return };
        let will_be_crawled = link.is_followed() && self.context.scope.covers(host_of(&url));
        if will_be_crawled || link.tag == Link::CANONICAL_TAG {
            return;
        }

        url.set_fragment(None);
        let mut request = self.child(&url, Source::Check, self.child_depth());
        // A check costs no page, and no lower priority is served once a page limit has been reached.
        if !self.context.site(&url).page_limits.is_empty() {
            request.priority = Priority::Continuation;
        }
        self.offer(&url, request);
    }

    /// Offers a link that needs no check for traps, because it leads to a file or passed them in an earlier run.
    pub fn offer_trusted_link(&mut self, url: &Url) {
        self.offer(url, self.child(url, Source::Link, self.child_depth()));
    }

    /// Offers a file that a record names, for the `[[download]]` table at this position.
    pub fn offer_download(&mut self, url: &Url, table: u16) {
        // As a link, it is saved once even if a page also links to it.
        if self.context.config.downloads.saves_link_like(url.as_str(), table) && self.context.scope.covers(host_of(url))
        {
            return self.offer_trusted_link(url);
        }
        self.offer(url, self.child(url, Source::Download { table }, self.child_depth()));
    }

    /// Offers again a request that the same page made in an earlier run.
    pub fn offer_earlier_request(&mut self, earlier: Request) {
        let Ok(url) = Url::parse(&earlier.url) else { return };
        let Request { source, priority, options, input, .. } = earlier;
        self.offer(&url, Request { priority, options, input, ..self.child(&url, source, self.child_depth()) });
    }

    /// Offers a page that a sitemap or a feed lists. Like a seed, it has depth 0.
    pub fn offer_listed_page(&mut self, url: &Url) {
        self.offer(url, self.child(url, Source::Listed, 0));
    }

    /// Offers a sitemap that a sitemap index lists.
    pub fn offer_nested_sitemap(&mut self, url: &Url) {
        if !self.is_same_host_or_in_scope(url) {
            return self.skip(SkipReason::OffSite, url);
        }
        // For a sitemap, `growth` counts the indexes that it is inside.
        let nesting = self.task.request.growth;
        if nesting >= MAX_SITEMAP_NESTING {
            return self.skip(SkipReason::EndlessChain, url);
        }

        let mut request = self.child(url, Source::Sitemap, 0);
        request.growth = nesting + 1;
        // Under a page limit, the next part of a large sitemap is read only if the crawl gets that far.
        request.priority = if self.context.site(url).page_limits.is_empty() { Priority::High } else { Priority::Low };
        self.offer(url, request);
    }

    fn is_same_host_or_in_scope(&self, url: &Url) -> bool {
        let host = host_of(url);
        host == host_of(&self.task.url) || self.context.scope.covers(host)
    }

    fn child_depth(&self) -> u32 {
        self.task.request.depth.saturating_add(1)
    }

    /// Returns a plain request for `url` whose parent is this response, named as the page log names it.
    fn child(&self, url: &Url, source: Source, depth: u32) -> Request {
        let parent = self.task.request.first_url().to_owned();
        Request { depth, parent: Some(parent), ..Request::new(url.as_str(), source) }
    }

    /// Queues a request if it is new to this response and in scope.
    fn offer(&mut self, url: &Url, request: Request) {
        let fingerprint = self.context.fingerprinter.for_request(url, &request);
        if !self.offered.insert(fingerprint) {
            return;
        }
        match self.context.check_request(url, &request) {
            Ok(()) => self.queue(url, fingerprint, request),
            Err(reason) => self.skip(reason, url),
        }
    }

    fn queue(&mut self, url: &Url, fingerprint: Fingerprint, mut request: Request) {
        self.admitted_bytes += request.url.len() + self.task.request.first_url().len();
        if self.admitted_bytes > self.max_bytes {
            return;
        }
        if self.note.is_some() {
            self.add_to_note(url, &request);
            if self.context.known_links.contains(fingerprint) {
                return;
            }
        }
        // A file costs no page, and no lower priority is served once a page limit has been reached.
        if self.context.is_download(&request) && !self.context.site(url).page_limits.is_empty() {
            request.priority = Priority::Continuation;
        }
        let host = host_of(url).to_owned();
        self.results.requests.push(NewRequest { host, fingerprint: Some(fingerprint), request });
    }

    fn add_to_note(&mut self, url: &Url, request: &Request) {
        let (Some(note), Some(known_pages)) = (&mut self.note, &self.context.known_pages) else { return };
        match request.source {
            Source::Link if self.context.config.downloads.for_link(url.as_str()).is_none() => {
                note.links.push(known_pages.keys.for_link(url))
            }
            // Checks are made again from the page's part of the link graph.
            Source::Check => {}
            _ => note.requests.push(Request { depth: 0, parent: None, ..request.clone() }),
        }
    }

    fn skip(&mut self, reason: SkipReason, url: &Url) {
        self.results.skipped_links.record(reason, url.as_str());
        if let (SkipReason::OffSite, Some(note)) = (reason, &mut self.note) {
            note.add_other_host(host_of(url));
        }
    }
}
