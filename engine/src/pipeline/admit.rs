//! Which of the URLs that a page or a sitemap offers are queued, and which rule leaves out each of the others.

use std::collections::HashSet;

use url::Url;

use super::context::Context;
use crate::store::{NewRequest, PageResults};
use scrape_core::html::{self, BaseScope, Links, TooComplex, says_nofollow};
use scrape_core::model::{Fingerprint, Link, PageLinks, Priority, Request, RequestOptions, SkipReason, Source};
use scrape_core::page::Page;
use scrape_core::policy::domain::host_of;
use scrape_core::policy::duplicate_content::{differ_only_in_numbers, has_token};
use scrape_core::policy::robots::product_token;
use scrape_core::policy::scope::Candidate;
use scrape_core::policy::traps::{self, InvalidUrl, MAX_CHAIN, MAX_URL_BYTES, Referrer};
use scrape_core::response::media;
use scrape_core::sitemap::SitemapEntry;
use scrape_core::text;
use scrape_sandbox::FollowUp;

/// Each link is resolved against its page's base and stored with its page's URL, so long ones multiply its size.
const MAX_RESOLVED_BYTES: usize = 128 << 20;

pub fn most_links(base: &Url, request: &Request) -> usize {
    MAX_RESOLVED_BYTES / (base.as_str().len() + request.first_url().len())
}

/// Gathers the requests that one response leads to.
pub struct Admission<'a> {
    context: &'a Context,
    url: &'a Url,
    request: &'a Request,
    results: &'a mut PageResults,
    offered: HashSet<Fingerprint>,
}

impl<'a> Admission<'a> {
    pub fn new(context: &'a Context, url: &'a Url, request: &'a Request, results: &'a mut PageResults) -> Self {
        Self { context, url, request, results, offered: HashSet::new() }
    }

    /// Call this before [`Self::links`]: a request with a context takes the place of the page's own link to that URL.
    pub fn follow_up(&mut self, FollowUp { url, priority, options }: FollowUp) {
        let Some(url) = self.requestable(url) else { return };
        let replaces_link = options.method.is_none() && options.context.is_some();
        let options = (options != RequestOptions::default()).then(|| Box::new(options));
        let request =
            Request { priority, options, ..self.child(&url, Source::Plugin, self.request.depth.saturating_add(1)) };
        if replaces_link {
            self.offered.insert(self.context.fingerprinter.for_link(&url));
        }
        self.offer(&url, request);
    }

    pub fn links(&mut self, page: &Page) -> Result<(), TooComplex> {
        let links = page.links().map_err(Clone::clone)?;
        if links.hrefs.len() > most_links(page.base(), self.request) {
            let limit = text::size(MAX_RESOLVED_BYTES);
            return Err(TooComplex(format!("its links, written out in full, pass the limit of {limit}")));
        }
        let referrer = Referrer::new(self.url, self.request.growth, page.fetched_at.year());
        let has_new_session = self.context.duplicate_content.repeats_with_new_tokens(self.url, &page.body);
        let is_past_the_end = self.is_past_the_end(page, links);
        let nofollow = self.says_nofollow(page, links);
        let depth = self.request.depth.saturating_add(1);
        let spellings = BaseScope::ALL
            .map(|reach| self.context.fingerprinter.href_hasher([page.encoding().name(), reach.part_of(page.base())]));
        let (known, mut written) = (&self.context.known, HashSet::new());
        for href in &links.hrefs {
            // White space before a fragment is part of the URL, so the mark stays.
            let href = href.bytes().position(|byte| byte == b'#').map_or(href.as_str(), |at| &href[..=at]);
            // A link that is written as a known one was, in a place where it means the same, need not be resolved.
            let spelling = BaseScope::of(href).map(|reach| spellings[reach as usize](href));
            if spelling.is_some_and(|spelling| known.contains(spelling)) || !written.insert(href) {
                continue;
            }
            let Some(url) = page.resolve(href).and_then(|url| self.requestable(url)) else { continue };
            let fingerprint = self.context.fingerprinter.for_link(&url);
            if known.contains(fingerprint) {
                spelling.into_iter().for_each(|spelling| known.insert(spelling));
                continue;
            }
            if !self.offered.insert(fingerprint) {
                continue;
            }
            let judge = || {
                self.context.check_scope(&Candidate { url: &url, source: Source::Link, depth, redirected: false })?;
                match () {
                    () if nofollow => Err(SkipReason::Nofollow),
                    () if has_new_session && has_token(&url) => Err(SkipReason::SessionId),
                    () if is_past_the_end && differ_only_in_numbers(url.as_str(), self.url.as_str()) => {
                        Err(SkipReason::EndlessPaging)
                    }
                    () if depth > MAX_CHAIN && self.context.site(&url).filters.max_depth.is_none() => {
                        Err(SkipReason::EndlessChain)
                    }
                    () => traps::check(&url, &referrer),
                }
            };
            match judge() {
                Ok(growth) => {
                    let request = Request { growth, ..self.child(&url, Source::Link, depth) };
                    self.results.requests.push(NewRequest {
                        host: host_of(&url).to_owned(),
                        fingerprint: Some(fingerprint),
                        request,
                    });
                }
                Err(rule) => self.results.skipped_links.note(rule, url.as_str()),
            }
        }
        Ok(())
    }

    fn says_nofollow(&self, page: &Page, links: &Links) -> bool {
        let agent = product_token(&self.context.site(self.url).user_agent);
        self.context.config.crawl.robots
            && (links.is_nofollow_for(agent)
                || page.header_values("x-robots-tag").any(|value| says_nofollow(value, agent)))
    }

    /// The links of a page that was asked for by hand, to its own host or any in scope.
    pub fn asked_links(&mut self, page: &Page, manual_id: u32, links_left: u8) {
        let (Ok(links), Some(links_left)) = (page.links(), links_left.checked_sub(1)) else { return };
        let most = if self.says_nofollow(page, links) { 0 } else { most_links(page.base(), self.request) };
        for href in links.hrefs.iter().take(most) {
            let Some(url) = page.resolve(href).and_then(|url| self.requestable(url)) else { continue };
            let (host, fingerprint) = (host_of(&url), self.context.fingerprinter.for_manual_request(manual_id, &url));
            let is_excluded =
                self.context.site(&url).filters.exclude.iter().any(|pattern| pattern.is_match(url.as_str()));
            if (host == host_of(self.url) || self.context.scope.covers(host))
                && !is_excluded
                && self.offered.insert(fingerprint)
            {
                let child =
                    self.child(&url, Source::Manual { manual_id, links_left }, self.request.depth.saturating_add(1));
                let request = Request { priority: Priority::Continuation, ..child };
                self.results.requests.push(NewRequest {
                    host: host.to_owned(),
                    fingerprint: Some(fingerprint),
                    request,
                });
            }
        }
    }

    /// Keeps all that the page refers to. With `check_links`, it also asks for what the crawl itself will not.
    pub fn keep_links(&mut self, page: &Page) {
        // A page that is past a limit of the DOM has its links followed, but not kept.
        let Some(Ok(dom)) = media::is_html(&page.media_type).then(|| page.dom()) else { return };
        let is_kept = |url: &Url| matches!(url.scheme(), "http" | "https") && url.as_str().len() <= MAX_URL_BYTES;
        let most = most_links(page.base(), self.request).min(html::MAX_LINKS);
        let resolve = |written: &str| {
            let url =
                Some(written).filter(|written| !written.starts_with('#')).and_then(|written| page.resolve(written));
            url.filter(is_kept).and_then(|url| self.requestable(url)).map(String::from)
        };
        let links: Vec<Link> = html::references(dom, resolve).take(most).collect();
        for link in links.iter().filter(|_| self.context.config.crawl.check_links) {
            let Ok(url) = Url::parse(&link.to) else { continue };
            if !link.is_followed() || !self.context.scope.covers(host_of(&url)) {
                self.offer(&url, self.child(&url, Source::Check, self.request.depth.saturating_add(1)));
            }
        }
        self.results.links =
            Some(PageLinks { url: self.request.first_url().to_owned(), title: html::title(dom), links });
    }

    /// Whether this is one more empty page of a list that never runs out of "next" links.
    fn is_past_the_end(&self, page: &Page, links: &Links) -> bool {
        /// Nearer a seed, the body is not worth hashing.
        const LEAST_DEPTH: u32 = 10;
        let follows_its_like = |parent: &String| differ_only_in_numbers(parent, self.url.as_str());
        self.request.depth >= LEAST_DEPTH
            && self.request.parent.as_ref().is_some_and(follows_its_like)
            && self.context.duplicate_content.repeats_with_new_numbers(
                self.url,
                &page.body,
                links.hrefs.iter().filter_map(|href| page.resolve(href)),
            )
    }

    pub fn listing(&mut self, entries: Vec<SitemapEntry>) {
        for entry in entries {
            let (SitemapEntry::Page(link) | SitemapEntry::Sitemap(link)) = &entry;
            let Some(url) = self.url.join(link).ok().and_then(|url| self.requestable(url)) else { continue };
            match entry {
                SitemapEntry::Page(_) => self.offer(&url, self.child(&url, Source::Listed, 0)),
                SitemapEntry::Sitemap(_) => self.nested_sitemap(&url),
            }
        }
    }

    fn nested_sitemap(&mut self, url: &Url) {
        /// The protocol allows no index inside an index, but sites write them.
        const MAX_NESTING: u8 = 5;
        let host = host_of(url);
        if host != host_of(self.url) && !self.context.scope.covers(host) {
            return self.results.skipped_links.note(SkipReason::OffSite, url.as_str());
        }
        if self.request.growth >= MAX_NESTING {
            return self.results.skipped_links.note(SkipReason::EndlessChain, url.as_str());
        }
        // Under a page limit, the next part of a large sitemap is read only if the crawl gets that far.
        let priority = if self.context.site(url).page_limits.is_empty() { Priority::High } else { Priority::Low };
        self.offer(url, Request { priority, growth: self.request.growth + 1, ..self.child(url, Source::Sitemap, 0) });
    }

    /// The URL as it would be requested, unless it is no web address or is too long.
    fn requestable(&mut self, url: Url) -> Option<Url> {
        let result = scrape_core::policy::traps::requestable(url);
        if let Err(InvalidUrl::TooLong(url)) = &result {
            self.results.skipped_links.note(SkipReason::TooLong, url.as_str());
        }
        result.ok()
    }

    fn child(&self, url: &Url, source: Source, depth: u32) -> Request {
        // A parent is named as the page log names it.
        Request { depth, parent: Some(self.request.first_url().to_owned()), ..Request::new(url.as_str(), source) }
    }

    fn offer(&mut self, url: &Url, request: Request) {
        let new = self.context.new_request(url, request);
        if new.fingerprint.is_some_and(|fingerprint| self.offered.insert(fingerprint)) {
            match self.context.check_request(url, &new.request) {
                Ok(()) => self.results.requests.push(new),
                Err(rule) => self.results.skipped_links.note(rule, url.as_str()),
            }
        }
    }
}
