//! Takes a page from an earlier run, in place of stages 3 to 10. Its links and requests pass stage 1 again, so the run
//! reaches all that it would have reached by fetching the page.
//!
//! The functions that read the crawl's tables block.

use anyhow::Result;
use scrape_core::frontier::Task;
use scrape_core::model::{PageEntry, Priority, Redirect, Request, Reuse};
use scrape_sandbox::Chain;
use url::Url;

use super::admit::Admission;
use super::context::Context;
use super::outcome;
use super::plugin_results::ResultKey;
use crate::revisit::{Contents, KnownPages, Reading, Status, settings_hash};
use crate::store::{NewRequest, Outcome, ReusedPage, VisitNote};

/// The size that is passed to stage 1 for a known page. Its links were within the limits when it was fetched.
const ASSUMED_RESPONSE_BYTES: usize = 64 << 20;

/// Returns the note that stage 10 fills in, if later runs may reuse the page that has just been fetched.
pub(super) fn begin_note(context: &Context, task: &Task, chain: &Chain, outcome: &Outcome) -> Option<Box<VisitNote>> {
    context.known_pages.as_ref()?;
    context.config.revisits.after(&task.request, &context.config.downloads)?;
    let entry = outcome.page.as_ref().filter(|entry| entry.error.is_none())?;
    let settings = current_settings(context, task, chain, entry);
    Some(Box::new(VisitNote::new(task.request.clone(), settings)))
}

fn current_settings(context: &Context, task: &Task, chain: &Chain, entry: &PageEntry) -> u64 {
    // A link that redirects to a file is known by its own URL, which need not look like that of a file.
    let is_file = context.is_download(&task.request) || context.config.downloads.for_link(&entry.final_url).is_some();
    settings_hash(&context.config, chain, &task.url, entry, is_file)
}

/// Lets the known pages among `requests` go ahead of any `max_pages`, which they do not count against.
pub fn exempt_from_page_limits(context: &Context, requests: &mut [NewRequest]) {
    let Some(known_pages) = &context.known_pages else { return };
    let is_limited = |new: &&mut NewRequest| {
        let has_limit = !context.config.sites.for_host(&new.host).page_limits.is_empty();
        let request = &new.request;
        has_limit
            && request.needs_budget()
            && request.reuse == Reuse::Allowed
            && context.enricher_for(request).is_none()
    };
    let limited: Vec<_> = requests.iter_mut().filter(is_limited).map(|new| &mut new.request).collect();
    let mut limited: Vec<_> = limited.into_iter().filter_map(|it| Some((Url::parse(&it.url).ok()?, it))).collect();

    // A table that cannot be read stops the run when these requests are taken from the queue.
    let Ok(statuses) = known_pages.statuses(limited.iter().map(|(url, request)| (url, &**request))) else { return };
    for ((_, request), status) in limited.iter_mut().zip(statuses) {
        if status == Status::Fresh {
            request.priority = Priority::Continuation;
            request.reuse = Reuse::Expected;
        }
    }
}

/// Sets [`Task::is_known`] on each task that probably needs no request.
pub fn mark_known(context: &Context, tasks: &mut [Task]) -> Result<()> {
    let statuses = match &context.known_pages {
        Some(known_pages) => known_pages.statuses(tasks.iter().map(|task| (&task.url, &task.request)))?,
        None => vec![Status::Due; tasks.len()],
    };
    for (task, status) in tasks.iter_mut().zip(statuses) {
        match (task.request.reuse, status) {
            (Reuse::Expected, _) => task.is_known = true,
            (Reuse::Allowed, Status::Fresh) => task.is_known = context.enricher_for(&task.request).is_none(),
            // If the URL redirects, the page that it leads to is outdated too.
            (Reuse::Allowed, Status::Outdated) => task.request.reuse = Reuse::Forbidden,
            (Reuse::Allowed, Status::Due) | (Reuse::Forbidden, _) => {}
        }
    }
    Ok(())
}

/// Returns the outcome of each known page, in order. One that must be fetched after all is queued again.
pub fn reuse(context: &Context, tasks: &[Task]) -> Result<Vec<Outcome>> {
    // The config has lost its tables since these requests were queued.
    let Some(known_pages) = &context.known_pages else { return Ok(tasks.iter().map(queued_again).collect()) };
    let chain = context.extractor.chain();
    let requests: Vec<_> = tasks.iter().map(|task| (&task.url, &task.request)).collect();
    let mut pages = known_pages.fresh_pages(&requests)?;
    for (page, task) in pages.iter_mut().zip(tasks) {
        page.take_if(|page| matches!(&page.contents, Contents::Page(it) if !still_holds(context, task, &chain, it)));
    }

    let links: Vec<&[u64]> = (pages.iter().zip(tasks))
        .map(|(page, task)| match page.as_ref().map(|page| &page.contents) {
            // Its links would be left out here, and then be taken as handled when a shallower page has them too.
            Some(Contents::Page(_)) if is_at_max_depth(context, task, task.request.depth) => &[],
            Some(Contents::Page(reading)) => reading.links.as_slice(),
            _ => &[],
        })
        .collect();
    let links = known_pages.unhandled_links(&links)?;

    let mut outcomes = Vec::with_capacity(tasks.len());
    for ((task, page), links) in tasks.iter().zip(pages).zip(links) {
        let mut outcome = match page.map(|page| (page.freshness.version, page.contents)) {
            Some((version, Contents::Page(reading))) => reused(context, known_pages, task, version, *reading, &links)?,
            Some((_, Contents::Redirect { redirects, target })) => redirected(context, task, redirects, target),
            Some((_, Contents::Nothing)) | None => queued_again(task),
        };
        exempt_from_page_limits(context, &mut outcome.results.requests);
        outcomes.push(outcome);
    }
    Ok(outcomes)
}

/// Returns whether reading the same response now would give what `reading` has.
fn still_holds(context: &Context, task: &Task, chain: &Chain, reading: &Reading) -> bool {
    // A page at `max_depth` was stored without its links, which it needs once it is found nearer to a seed.
    let lacks_links =
        is_at_max_depth(context, task, reading.entry.depth) && !is_at_max_depth(context, task, task.request.depth);
    let has_scope_grown = reading.other_hosts.iter().any(|host| context.scope.covers(host));
    !lacks_links && !has_scope_grown && reading.settings == current_settings(context, task, chain, &reading.entry)
}

/// Returns whether a page at `depth` leads to no other page. It may still lead to files.
fn is_at_max_depth(context: &Context, task: &Task, depth: u32) -> bool {
    context.site(&task.url).filters.max_depth.is_some_and(|max_depth| depth >= max_depth)
}

/// Returns an outcome that puts the request back in the queue, to be fetched.
fn queued_again(task: &Task) -> Outcome {
    let mut request = Request { reuse: Reuse::Forbidden, ..task.request.clone() };
    if task.request.reuse == Reuse::Expected {
        request.priority = Priority::Normal;
    }
    let mut outcome = outcome::unlogged(task);
    outcome::queue_hop(&mut outcome, &task.url, request);
    outcome
}

/// Returns an outcome that goes on to the page that the request led to in an earlier run.
fn redirected(context: &Context, task: &Task, redirects: Vec<Redirect>, target: String) -> Outcome {
    let Ok(url) = Url::parse(&target) else { return queued_again(task) };
    let hop = Request {
        url: target,
        redirects,
        priority: Priority::Continuation,
        reuse: Reuse::Expected,
        ..task.request.clone()
    };
    // Only a real request can tell what the site does now, or bring another host into the scope.
    if !task.request.redirects.is_empty() || context.check_request(&url, &hop).is_err() {
        return queued_again(task);
    }
    let mut outcome = outcome::unlogged(task);
    outcome::queue_hop(&mut outcome, &url, hop);
    outcome
}

/// Returns the outcome of a page that stands as it was. `links` are those of its links that are new to this process.
fn reused(
    context: &Context,
    known_pages: &KnownPages,
    task: &Task,
    version: u64,
    reading: Reading,
    links: &[Url],
) -> Result<Outcome> {
    let request = &task.request;
    let mut outcome = outcome::unlogged(task);
    let mut admission = Admission::new(context, task, ASSUMED_RESPONSE_BYTES, &mut outcome.results);
    for earlier in reading.requests {
        admission.offer_earlier_request(earlier);
    }
    for url in links {
        admission.offer_trusted_link(url);
    }
    if context.config.crawl.check_links
        && let Some(graph) = known_pages.graph(version)?
    {
        for link in &graph.links {
            admission.offer_link_check(link);
        }
    }

    let (url, identifying_request) = context.config.downloads.identify(&task.url, request);
    let key = ResultKey::for_request(&context.fingerprinter, &url, &identifying_request, reading.entry.status);
    outcome.reused = Some(Box::new(ReusedPage {
        version,
        fingerprints: reading.plugins.iter().map(|plugin| key.for_plugin(plugin)).collect(),
        kinds: reading.kinds,
        has_graph: reading.has_graph,
        size_bytes: reading.size_bytes as usize,
    }));

    if !request.redirects.is_empty() {
        outcome.final_fingerprint = Some(context.final_fingerprint(task, key));
        // The redirects were fetched in this run. Only they are taken from the note, since the page has its row
        // already.
        if request.reuse != Reuse::Expected {
            outcome.note = Some(Box::new(VisitNote::new(request.clone(), reading.settings)));
        }
    }

    let mut entry = reading.entry;
    if !request.redirects.is_empty() || entry.url != request.url {
        entry.url = request.first_url().to_owned();
        entry.redirects.clone_from(&request.redirects);
    }
    outcome.page =
        Some(PageEntry { depth: request.depth, parent: request.parent.clone(), source: request.source, ..entry });
    Ok(outcome)
}
