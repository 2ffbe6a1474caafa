//! Turns a job's last attempt into what is committed for it.

use std::sync::Arc;

use url::Url;

use super::admit::Admission;
use super::context::Context;
use super::plugin_results::PluginResults;
use super::revalidate;
use super::visit::{Content, Visit};
use crate::store::{NewRequest, Outcome, PageResults};
use scrape_core::archive::{self, Extent};
use scrape_core::frontier::Task;
use scrape_core::html::TooComplex;
use scrape_core::model::{Cause, Failure, PageEntry, Priority, Redirect, Request, SkipReason, Source};
use scrape_core::page::Page;
use scrape_core::policy::domain::host_of;
use scrape_sandbox::CallMode;

/// A redirect may come back to a URL, to see whether a cookie was kept, but not again and again.
const MAX_RETURNS: usize = 2;

/// A request that leaves the queue with nothing to show for it.
pub fn bare(task: &Task) -> Outcome {
    let Task { host, request_id, charged, .. } = *task;
    Outcome {
        host,
        request_id,
        charged,
        page: None,
        retry: None,
        answered_on: None,
        final_fingerprint: None,
        results: PageResults::default(),
        archived: Vec::new(),
        has_validator: false,
    }
}

/// A queued request that the config, as it is now, leaves out.
pub fn dropped(task: &Task, rule: SkipReason) -> Outcome {
    let mut outcome = bare(task);
    outcome.results.skipped_links.note(rule, task.url.as_str());
    outcome
}

/// The outcome of a page that was refused, or of a visit whose content is not to be read.
pub fn logged(task: &Task, visit: &Visit) -> Outcome {
    let request = &task.request;
    let entry = PageEntry {
        url: request.first_url().to_owned(),
        final_url: request.url.clone(),
        status: visit.status,
        depth: request.depth,
        parent: request.parent.clone(),
        attempts: task.attempts.count.max((!request.redirects.is_empty()).into())
            + request.redirects.iter().map(|hop| hop.retries).sum::<u32>(),
        redirects: request.redirects.clone(),
        content_type: visit.media_type.clone(),
        bytes: visit.bytes,
        elapsed_ms: visit.elapsed.as_millis() as u64 + request.redirects.iter().map(|hop| hop.elapsed_ms).sum::<u64>(),
        fetched_at: visit.ended_at,
        error: None,
        detail: None,
        source: request.source,
    };
    let mut outcome = Outcome { page: Some(entry), ..answered(task, visit) };
    match &visit.failure {
        Some(_) if request.source == Source::GuessedSitemap => outcome.page = None,
        Some(failure) => fail(&mut outcome, task, failure.clone()),
        None => {}
    }
    outcome
}

fn fail(outcome: &mut Outcome, task: &Task, failure: Failure) {
    if let Some(page) = &mut outcome.page {
        page.fail(failure);
    }
    let (request, priority) =
        (&task.request, if task.charged { Priority::Continuation } else { task.request.priority });
    outcome.retry =
        Some(Request { url: request.first_url().to_owned(), priority, redirects: Vec::new(), ..request.clone() });
}

fn answered(task: &Task, visit: &Visit) -> Outcome {
    let has_answered = visit.outcome.status().is_some() && !visit.outcome.is_bad_gateway();
    let archived =
        visit.unread.as_deref().map(|(download, extent)| archive::exchange(&task.request, download, *extent));
    Outcome {
        answered_on: task.url.port_or_known_default().filter(|_| has_answered),
        archived: archived.unwrap_or_default(),
        has_validator: visit.unread.as_deref().is_some_and(|(download, extent)| {
            *extent == Extent::Whole && revalidate::can_be_revalidated(&task.request, download)
        }),
        ..bare(task)
    }
}

fn next_hop(task: &Task, visit: &Visit, target: &Url) -> Request {
    let mut hop = Request { url: target.to_string(), priority: Priority::Continuation, ..task.request.clone() };
    hop.redirects.push(Redirect {
        url: task.request.url.clone(),
        status: visit.status.unwrap_or_default(),
        retries: task.attempts.count.saturating_sub(1),
        elapsed_ms: visit.elapsed.as_millis() as u64,
    });
    hop
}

/// A surveyed site that has no HTTPS is tried over HTTP, as if it had redirected there with no status.
pub fn fallen_back(task: &Task, visit: &Visit, target: &Url) -> Outcome {
    let mut outcome = bare(task);
    outcome.results.requests.push(NewRequest {
        host: host_of(target).to_owned(),
        fingerprint: None,
        request: next_hop(task, visit, target),
    });
    outcome
}

/// Sends the next hop back through the queue. Also returns its host, if that has just come into scope.
pub fn redirected(context: &Context, task: &Task, visit: &mut Visit, target: &Url) -> (Outcome, Option<String>) {
    let hop = next_hop(task, visit, target);
    let (host, limit) = (host_of(target).to_owned(), context.config.http.max_redirects);
    let is_start = hop.source == Source::Seed || (hop.source == Source::Sitemap && hop.parent.is_none());
    let mut adopted = None;
    let refusal = if hop.redirects.iter().filter(|earlier| earlier.url == hop.url).count() > MAX_RETURNS {
        Some(format!("it redirects in a loop, through {target}"))
    } else if hop.redirects.len() > limit {
        Some(format!("it redirects more than http.max_redirects ({limit}) times"))
    } else {
        adopted = (is_start && context.scope.adopt(&host)).then(|| host.clone());
        context.check_request(target, &hop).err().map(|rule| match rule {
            SkipReason::OffSite => format!("it redirects to {target}, which is outside the allowed domains"),
            SkipReason::Login => format!("it redirects to {target}, which is for logging in or out"),
            _ => format!("it redirects to {target}, which `exclude` or `max_depth` leaves out"),
        })
    };
    if let Some(detail) = refusal {
        visit.failure = Some(Failure::new(Cause::Redirect, detail));
        return (logged(task, visit), adopted);
    }
    let mut outcome = answered(task, visit);
    outcome.results.requests.push(NewRequest { host, fingerprint: None, request: hop });
    (outcome, adopted)
}

/// Runs the plugins and admits the links. This is the CPU's share of a page, and is kept off the I/O threads.
pub fn extracted(context: &Context, task: &Task, visit: Visit) -> Outcome {
    let (mut outcome, mut page) = (logged(task, &visit), None);
    match visit.content {
        Content::Page(download) => read_page(context, task, page.insert(Arc::new(Page::new(*download))), &mut outcome),
        Content::Sitemap(entries) => {
            Admission::new(context, &task.url, &task.request, &mut outcome.results).listing(entries)
        }
        Content::Nothing | Content::Redirect(_) => {}
    }
    if let (Some(survey), Some(notes), Some(entry)) = (context.survey_of(&task.request), &visit.notes, &outcome.page) {
        outcome.results.plugin_results.push(survey.read(entry, notes, page.as_ref(), &context.fingerprinter));
    }
    outcome
}

fn read_page(context: &Context, task: &Task, page: &Arc<Page>, outcome: &mut Outcome) {
    let is_success = outcome.retry.is_none();
    let fingerprinter = context.fingerprinter.for_request(&task.url, &task.request);
    let PluginResults { plugin_results, follow_ups, failure, plugins_with_output } =
        PluginResults::of(page, fingerprinter, &context.plugins, &context.fingerprinter, CallMode::Crawl);
    context.recent.note(page, plugins_with_output.iter().map(String::as_str));
    // Only a page with no link is parsed just to see.
    let may_be_shell = is_success
        && plugins_with_output.is_empty()
        && (page.has_dom() || (page.body.len() < 1 << 20 && page.links().is_ok_and(|links| links.hrefs.is_empty())));
    outcome.results.needs_rendering = may_be_shell && page.needs_rendering();
    outcome.results.plugin_results = plugin_results;
    if let Some(failure) = failure.filter(|_| is_success) {
        fail(outcome, task, failure);
    }
    if context.config.crawl.archive {
        outcome.archived = archive::exchange(&task.request, page, Extent::Whole);
        outcome.has_validator = revalidate::can_be_revalidated(&task.request, page);
    }

    let mut admission = Admission::new(context, &task.url, &task.request, &mut outcome.results);
    follow_ups.into_iter().for_each(|follow_up| admission.follow_up(follow_up));
    if is_success && context.config.crawl.keep_links {
        admission.keep_links(page);
    }
    if let (true, Source::Manual { manual_id, links_left }) = (is_success, task.request.source) {
        admission.asked_links(page, manual_id, links_left);
        outcome.final_fingerprint = Some(context.fingerprinter.for_manual_request(manual_id, &task.url));
        return;
    }
    if is_success
        && context.config.crawl.follow_links
        && let Err(TooComplex(detail)) = admission.links(page)
    {
        fail(outcome, task, Failure::new(Cause::TooLarge, detail));
    }
    outcome.final_fingerprint = (is_success && !task.request.redirects.is_empty()).then_some(fingerprinter);
}
