//! Which of the URLs that a page or a sitemap offers are queued, and which rule leaves out each of the others.

use std::collections::HashSet;

use url::Url;

use super::context::Context;
use crate::fetch::media;
use crate::html::{self, Links, Reach, TooComplex, says_nofollow};
use crate::model::{Custom, Fingerprint, Link, PageLinks, Priority, Request, Rule, Source};
use crate::page::Page;
use crate::plugin::FollowUp;
use crate::policy::domain::host_of;
use crate::policy::echoes::{differ_only_in_numbers, has_token};
use crate::policy::robots::product_token;
use crate::policy::scope::Candidate;
use crate::policy::traps::{self, MAX_CHAIN, MAX_URL_BYTES, Referrer, Unfit};
use crate::sitemap::Listed;
use crate::store::{Findings, NewRequest};
use crate::text;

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
    findings: &'a mut Findings,
    offered: HashSet<Fingerprint>,
}

impl<'a> Admission<'a> {
    pub fn new(context: &'a Context, url: &'a Url, request: &'a Request, findings: &'a mut Findings) -> Self {
        Self { context, url, request, findings, offered: HashSet::new() }
    }

    /// Call this before [`Self::links`]: a request with a context takes the place of the page's own link to that URL.
    pub fn follow_up(&mut self, FollowUp { url, priority, custom }: FollowUp) {
        let Some(url) = self.requestable(url) else { return };
        let replaces_link = custom.method.is_none() && custom.context.is_some();
        let custom = (custom != Custom::default()).then(|| Box::new(custom));
        let request =
            Request { priority, custom, ..self.child(&url, Source::Plugin, self.request.depth.saturating_add(1)) };
        if replaces_link {
            self.offered.insert(self.context.identity.of_link(&url));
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
        let has_new_session = self.context.echoes.repeats_with_new_tokens(self.url, &page.body);
        let is_past_the_end = self.is_past_the_end(page, links);
        let nofollow = self.says_nofollow(page, links);
        let depth = self.request.depth.saturating_add(1);
        let spellings = Reach::ALL
            .map(|reach| self.context.identity.of_spellings([page.encoding().name(), reach.part_of(page.base())]));
        let (known, mut written) = (&self.context.known, HashSet::new());
        for href in &links.hrefs {
            // White space before a fragment is part of the URL, so the mark stays.
            let href = href.bytes().position(|byte| byte == b'#').map_or(href.as_str(), |at| &href[..=at]);
            // A link that is written as a known one was, in a place where it means the same, need not be resolved.
            let spelling = Reach::of(href).map(|reach| spellings[reach as usize](href));
            if spelling.is_some_and(|spelling| known.contains(spelling)) || !written.insert(href) {
                continue;
            }
            let Some(url) = page.resolve(href).and_then(|url| self.requestable(url)) else { continue };
            let fingerprint = self.context.identity.of_link(&url);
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
                    () if nofollow => Err(Rule::Nofollow),
                    () if has_new_session && has_token(&url) => Err(Rule::SessionId),
                    () if is_past_the_end && differ_only_in_numbers(url.as_str(), self.url.as_str()) => {
                        Err(Rule::EndlessPaging)
                    }
                    () if depth > MAX_CHAIN && self.context.site(&url).filters.max_depth.is_none() => {
                        Err(Rule::EndlessChain)
                    }
                    () => traps::check(&url, &referrer),
                }
            };
            match judge() {
                Ok(growth) => {
                    let request = Request { growth, ..self.child(&url, Source::Link, depth) };
                    self.findings.requests.push(NewRequest {
                        host: host_of(&url).to_owned(),
                        fingerprint: Some(fingerprint),
                        request,
                    });
                }
                Err(rule) => self.findings.left_out.note(rule, url.as_str()),
            }
        }
        Ok(())
    }

    fn says_nofollow(&self, page: &Page, links: &Links) -> bool {
        let agent = product_token(&self.context.site(self.url).user_agent);
        self.context.config.crawl.robots
            && (links.are_barred_to(agent)
                || page.header_values("x-robots-tag").any(|value| says_nofollow(value, agent)))
    }

    /// The links of a page that was asked for by hand, to its own host or any in scope.
    pub fn asked_links(&mut self, page: &Page, demand: u32, links_left: u8) {
        let (Ok(links), Some(links_left)) = (page.links(), links_left.checked_sub(1)) else { return };
        let most = if self.says_nofollow(page, links) { 0 } else { most_links(page.base(), self.request) };
        for href in links.hrefs.iter().take(most) {
            let Some(url) = page.resolve(href).and_then(|url| self.requestable(url)) else { continue };
            let (host, fingerprint) = (host_of(&url), self.context.identity.of_demand(demand, &url));
            let is_excluded =
                self.context.site(&url).filters.exclude.iter().any(|pattern| pattern.is_match(url.as_str()));
            if (host == host_of(self.url) || self.context.config.scope.covers(host))
                && !is_excluded
                && self.offered.insert(fingerprint)
            {
                let child =
                    self.child(&url, Source::Asked { demand, links_left }, self.request.depth.saturating_add(1));
                let request = Request { priority: Priority::Begun, ..child };
                self.findings.requests.push(NewRequest {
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
            if !link.is_followed() || !self.context.config.scope.covers(host_of(&url)) {
                self.offer(&url, self.child(&url, Source::Check, self.request.depth.saturating_add(1)));
            }
        }
        self.findings.links =
            Some(PageLinks { url: self.request.first_url().to_owned(), title: html::title(dom), links });
    }

    /// Whether this is one more empty page of a list that never runs out of "next" links.
    fn is_past_the_end(&self, page: &Page, links: &Links) -> bool {
        /// Nearer a seed, the body is not worth hashing.
        const LEAST_DEPTH: u32 = 10;
        let follows_its_like = |parent: &String| differ_only_in_numbers(parent, self.url.as_str());
        self.request.depth >= LEAST_DEPTH
            && self.request.parent.as_ref().is_some_and(follows_its_like)
            && self.context.echoes.repeats_with_new_numbers(
                self.url,
                &page.body,
                links.hrefs.iter().filter_map(|href| page.resolve(href)),
            )
    }

    pub fn listing(&mut self, entries: Vec<Listed>) {
        for entry in entries {
            let (Listed::Page(link) | Listed::Sitemap(link)) = &entry;
            let Some(url) = self.url.join(link).ok().and_then(|url| self.requestable(url)) else { continue };
            match entry {
                Listed::Page(_) => self.offer(&url, self.child(&url, Source::Listed, 0)),
                Listed::Sitemap(_) => self.nested_sitemap(&url),
            }
        }
    }

    fn nested_sitemap(&mut self, url: &Url) {
        /// The protocol allows no index inside an index, but sites write them.
        const MAX_NESTING: u8 = 5;
        let host = host_of(url);
        if host != host_of(self.url) && !self.context.config.scope.covers(host) {
            return self.findings.left_out.note(Rule::OffSite, url.as_str());
        }
        if self.request.growth >= MAX_NESTING {
            return self.findings.left_out.note(Rule::EndlessChain, url.as_str());
        }
        // Under a page limit, the next part of a large sitemap is read only if the crawl gets that far.
        let priority = if self.context.site(url).page_limits.is_empty() { Priority::High } else { Priority::Low };
        self.offer(url, Request { priority, growth: self.request.growth + 1, ..self.child(url, Source::Sitemap, 0) });
    }

    /// The URL as it would be requested, unless it is no web address or is too long.
    fn requestable(&mut self, url: Url) -> Option<Url> {
        let result = crate::policy::traps::requestable(url);
        if let Err(Unfit::TooLong(url)) = &result {
            self.findings.left_out.note(Rule::TooLong, url.as_str());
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
                Ok(()) => self.findings.requests.push(new),
                Err(rule) => self.findings.left_out.note(rule, url.as_str()),
            }
        }
    }
}
