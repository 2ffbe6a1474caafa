//! Stage 10: collecting the URLs that a response leads to, and passing each to stage 1.

use scrape_core::frontier::Task;
use scrape_core::html::{self, BaseScope, Links, TooComplex, says_nofollow, without_fragment_text};
use scrape_core::model::{Cause, Failure, FingerprintSet, Link, PageLinks, Source};
use scrape_core::page::Page;
use scrape_core::policy::duplicate_content::differ_only_in_numbers;
use scrape_core::policy::robots::product_token;
use scrape_core::policy::traps::{MAX_URL_BYTES, Referrer, is_route};
use scrape_core::response::media;
use scrape_core::sitemap::{Sitemap, SitemapEntry};
use scrape_core::text;
use scrape_sandbox::Function;

use super::admit::{Admission, LinkingPage, MAX_RESOLVED_BYTES, max_links, max_stored_bytes};
use super::context::Context;
use super::extract::PageInProcess;
use super::link_filter::{self, NewLink};
use super::plugin_results::PluginResults;
use super::{download, outcome};
use crate::store::Outcome;

/// Nearer a seed than this, a page's body is not worth hashing to see whether its list is endless.
const MIN_DEPTH_OF_ENDLESS_PAGING: u32 = 10;

/// Adds the plugins' requests and the page's links to `outcome`. The links of an error page are not followed.
pub fn collect(current: &PageInProcess, results: &mut PluginResults, outcome: &mut Outcome) {
    let &PageInProcess { context, task, page, is_success, .. } = current;
    let named_files = download::in_records(context, page, &results.plugin_results);
    let admission = Admission::new(context, task, page.body.len(), &mut outcome.results);
    let mut admission = admission.with_note(outcome.note.as_deref_mut());
    // These come first, since a request with a context takes the place of the page's own link to that URL.
    for follow_up in results.follow_ups.drain(..) {
        admission.offer_follow_up(follow_up);
    }
    for (url, table) in named_files {
        if let Some(url) = admission.requestable(url) {
            admission.offer_download(&url, table);
        }
    }
    if !is_success {
        let admitted = admission.finish();
        return fail_if_too_large(outcome, task, admitted);
    }

    let mut kept_links = None;
    if context.config.crawl.keep_links {
        kept_links = keep_links(context, task, page, &mut admission);
    }

    let mut followed = Ok(());
    if let Source::Manual { manual_id, links_left } = task.request.source {
        follow_manual_links(context, task, page, manual_id, links_left, &mut admission);
        outcome.final_fingerprint = Some(context.fingerprinter.for_manual_request(manual_id, &task.url));
    } else {
        if context.config.crawl.follow_links {
            followed = follow_links(current, results, &mut admission);
        }
        offer_other_files(context, task, page, &mut admission);
        if !task.request.redirects.is_empty() {
            outcome.final_fingerprint = Some(context.final_fingerprint(task, current.key));
        }
    }
    let admitted = admission.finish();
    fail_if_too_large(outcome, task, followed.and(admitted));
    outcome.results.links = kept_links;
}

/// Offers the files that the page refers to in ways that the crawl does not follow, such as its images.
fn offer_other_files(context: &Context, task: &Task, page: &Page, admission: &mut Admission) {
    let files = download::in_references(context, page, max_links(page.base(), &task.request));
    if files.is_empty() || page.links().is_ok_and(|links| is_nofollow(context, task, page, links)) {
        return;
    }
    for url in files {
        if let Some(url) = admission.requestable(url) {
            admission.offer_trusted_link(&url);
        }
    }
}

/// Adds the requests that plugins have made for a request with no page to `outcome`.
pub fn collect_requests(context: &Context, task: &Task, results: &mut PluginResults, outcome: &mut Outcome) {
    let mut admission = Admission::new(context, task, 0, &mut outcome.results);
    for follow_up in results.follow_ups.drain(..) {
        admission.offer_follow_up(follow_up);
    }
    let admitted = admission.finish();
    fail_if_too_large(outcome, task, admitted);
}

/// Adds the pages and further sitemaps that a sitemap or a feed of `body_bytes` lists to `outcome`.
pub fn collect_from_sitemap(
    context: &Context,
    task: &Task,
    sitemap: Sitemap,
    body_bytes: usize,
    outcome: &mut Outcome,
) {
    let Sitemap { entries, last_modified, .. } = sitemap;
    if let Some(known_pages) = &context.known_pages {
        let listed = last_modified.into_iter().filter_map(|(position, time)| match entries.get(position)? {
            SitemapEntry::Page(link) => Some((context.config.requestable(task.url.join(link).ok()?).ok()?, time)),
            SitemapEntry::Sitemap(_) => None,
        });
        if let Err(error) = known_pages.apply_last_modified(listed) {
            outcome::fail(outcome, task, Failure::new(Cause::Body, format_args!("{error:#}")));
        }
    }

    // A gzipped sitemap is far smaller than the URLs that are written in it.
    let listed_bytes = entries.iter().map(|(SitemapEntry::Page(link) | SitemapEntry::Sitemap(link))| link.len()).sum();
    let mut admission = Admission::new(context, task, body_bytes.max(listed_bytes), &mut outcome.results);
    for entry in entries {
        let (SitemapEntry::Page(link) | SitemapEntry::Sitemap(link)) = &entry;
        let Ok(url) = task.url.join(link) else { continue };
        let Some(url) = admission.requestable(url) else { continue };
        match entry {
            SitemapEntry::Page(_) => admission.offer_listed_page(&url),
            SitemapEntry::Sitemap(_) => admission.offer_nested_sitemap(&url),
        }
    }
    let admitted = admission.finish();
    fail_if_too_large(outcome, task, admitted);
}

fn fail_if_too_large(outcome: &mut Outcome, task: &Task, result: Result<(), TooComplex>) {
    // A page that has passed one limit often passes others too, and the first is the one to name.
    let has_passed_limit = outcome.page.as_ref().is_some_and(|page| page.error == Some(Cause::TooLarge));
    if !has_passed_limit && let Err(TooComplex(detail)) = result {
        outcome::fail(outcome, task, Failure::new(Cause::TooLarge, detail));
    }
}

fn follow_links(
    current: &PageInProcess,
    results: &mut PluginResults,
    admission: &mut Admission,
) -> Result<(), TooComplex> {
    let &PageInProcess { context, task, page, chain, .. } = current;
    let links = page.links().map_err(Clone::clone)?;
    if links.hrefs.len() > max_links(page.base(), &task.request) {
        let limit = text::size(MAX_RESOLVED_BYTES);
        return Err(TooComplex(format!("its links, written out in full, pass the limit of {limit}")));
    }
    let linking_page = LinkingPage {
        referrer: Referrer::new(&task.url, task.request.growth, page.fetched_at.year()),
        has_new_session_id: context.duplicate_content.repeats_with_new_tokens(&task.url, &page.body),
        is_past_the_last_page: is_past_the_last_page(context, task, page, links),
        is_nofollow: is_nofollow(context, task, page, links),
    };

    // An `href` means the same on two pages if they agree in their encoding and in as much of their base as it uses.
    let href_hashers = BaseScope::ALL
        .map(|scope| context.fingerprinter.href_hasher([page.encoding().name(), scope.part_of(page.base())]));
    let known_links = &context.known_links;
    let skips_known_links = !admission.wants_known_links();
    // Whether this page follows a link that another has followed depends on nothing else, except for the depth.
    let uses_link_keys = !skips_known_links && !linking_page.is_nofollow && !chain.has(Function::FilterLinks);
    let mut seen_hrefs = FingerprintSet::with_capacity_and_hasher(links.hrefs.len(), Default::default());
    let mut links_to_filter = Vec::new();
    for href in &links.hrefs {
        let href = without_fragment_text(href);
        let scope = BaseScope::from_href(href);
        // The hash of a link that has no scope tells it only from the other links on this page.
        let href_hash = href_hashers[scope.unwrap_or(BaseScope::Nothing) as usize](href);
        // A link that is written as a known one was, and means the same, need not be resolved.
        let is_known = skips_known_links && scope.is_some() && known_links.contains(href_hash);
        if is_known || !seen_hrefs.insert(href_hash) || admission.skip_if_plainly_off_site(href) {
            continue;
        }
        let has_link_key = uses_link_keys && scope.is_some();
        if has_link_key && let Some(key) = context.link_keys.get(href_hash) {
            admission.note_known_link(key);
            continue;
        }

        let Some(url) = page.resolve(href) else { continue };
        let Some(url) = admission.requestable(url) else { continue };
        let fingerprint = context.fingerprinter.for_link(&url);
        if skips_known_links && known_links.contains(fingerprint) {
            if scope.is_some() {
                known_links.insert(href_hash);
            }
        } else if chain.has_for(Function::FilterLinks, &url) && admission.would_follow(&url, &linking_page) {
            links_to_filter.push(NewLink { href, url });
        } else {
            let noted_count = admission.noted_links().len();
            admission.offer_link(&url, fingerprint, &linking_page);
            if let Some(&key) = admission.noted_links().get(noted_count)
                && has_link_key
                && known_links.contains(fingerprint)
            {
                context.link_keys.insert(href_hash, key);
            }
        }
    }

    if !links_to_filter.is_empty() {
        results.add(link_filter::filter_and_offer(current, &links_to_filter, &linking_page, admission), current.key);
    }
    Ok(())
}

/// Returns whether the page asks, in a `<meta>` tag or a header, that its links are not followed.
fn is_nofollow(context: &Context, task: &Task, page: &Page, links: &Links) -> bool {
    if !context.config.crawl.robots {
        return false;
    }
    let agent = product_token(&context.site(&task.url).user_agent);
    links.is_nofollow_for(agent) || page.header_values("x-robots-tag").any(|value| says_nofollow(value, agent))
}

/// Returns whether this is one more empty page of a list that never runs out of "next" links.
fn is_past_the_last_page(context: &Context, task: &Task, page: &Page, links: &Links) -> bool {
    if task.request.depth < MIN_DEPTH_OF_ENDLESS_PAGING {
        return false;
    }
    let Some(parent) = &task.request.parent else { return false };
    if !differ_only_in_numbers(parent, task.url.as_str()) {
        return false;
    }
    let urls = links.hrefs.iter().filter_map(|href| page.resolve(href));
    context.duplicate_content.repeats_with_new_numbers(&task.url, &page.body, urls)
}

/// Follows the links of a page that was requested by hand, if `links_left` allows one more step.
fn follow_manual_links(
    context: &Context,
    task: &Task,
    page: &Page,
    manual_id: u32,
    links_left: u8,
    admission: &mut Admission,
) {
    let Some(links_left) = links_left.checked_sub(1) else { return };
    let Ok(links) = page.links() else { return };
    if is_nofollow(context, task, page, links) {
        return;
    }
    for href in links.hrefs.iter().take(max_links(page.base(), &task.request)) {
        if let Some(url) = page.resolve(href)
            && let Some(url) = admission.requestable(url)
        {
            admission.offer_manual_link(&url, manual_id, links_left);
        }
    }
}

/// Returns all that the page refers to, for the link graph. With `check_links`, it also offers each for a check.
fn keep_links(context: &Context, task: &Task, page: &Page, admission: &mut Admission) -> Option<PageLinks> {
    if !media::is_html(&page.media_type) {
        return None;
    }
    // A page that is past a limit of the DOM has its links followed, but not kept.
    let dom = page.dom().ok()?;

    let resolve = |href: &str| {
        // Only on a rendered page does a fragment alone lead to another page, and only if it is a route.
        if href.strip_prefix('#').is_some_and(|fragment| page.responses.is_none() || !is_route(fragment)) {
            return None;
        }
        if let Some(url) = html::resolve_plain_path(page.base(), href) {
            return (url.len() <= MAX_URL_BYTES).then_some(url);
        }
        let url = page.resolve(href)?;
        // A reference that is too long is left out here in silence. It is counted as skipped if it is followed.
        if !matches!(url.scheme(), "http" | "https") || url.as_str().len() > MAX_URL_BYTES {
            return None;
        }
        admission.requestable(url).map(String::from)
    };
    let limit = max_links(page.base(), &task.request).min(html::MAX_LINKS);
    let mut links: Vec<Link> = Vec::new();
    let mut kept_bytes = 0;
    for link in html::references(dom, resolve).take(limit) {
        kept_bytes += link.to.len() + link.text.len() + link.rel.as_ref().map_or(0, String::len);
        if kept_bytes > max_stored_bytes(page.body.len()) {
            break;
        }
        links.push(link);
    }

    if context.config.crawl.check_links {
        for link in &links {
            admission.offer_link_check(link);
        }
    }
    if let Some(url) = html::canonical_href(dom).and_then(|href| page.resolve(href))
        && let Ok(url) = context.config.requestable(url)
        && url != task.url
    {
        links.push(Link { to: url.into(), tag: Link::CANONICAL_TAG.to_owned(), text: String::new(), rel: None });
    }
    Some(PageLinks { url: task.request.first_url().to_owned(), title: html::title(dom), links })
}
