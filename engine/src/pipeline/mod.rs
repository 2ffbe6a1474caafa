//! The stages that a request and its page go through, in order.
//!
//! | # | Stage | What it does | Where |
//! | --- | --- | --- | --- |
//! | 1 | Admit | Applies the scope, and drops traps and duplicates. | [`admit`] |
//! | 2 | Schedule | Waits for the page budget, robots.txt and the host's rate. | The frontier, [`robots`] |
//! | 3 | Log in | Begins the session that the URL needs. | [`login`] |
//! | 4 | Build the request | Adds plugins' headers, or asks whether a stored page has changed. | [`request`] |
//! | 5 | Fetch | Sends the request under the address guard, and reads the body. | [`fetch`] |
//! | 6 | Check the login, and render | Renews an expired session, and runs scripts. | [`login`], [`render`] |
//! | 7 | Classify | Accepts, retries, redirects or fails the request. | [`judge`], the frontier, [`classify`] |
//! | 8 | Enrich | Makes look-ups about the site. The survey attaches here. | [`enrich`] |
//! | 9 | Extract | Runs the plugins on a page, or on a failure. | [`extract`], [`failed`] |
//! | 10 | Collect links | Passes the page's links and the plugins' requests to stage 1. | [`links`], [`link_filter`] |
//! | 11 | Commit | Makes the page's [`outcome`] durable. | `crawl/group_commit.rs` |
//! | 12 | Write the outputs | Follows the commits. | `output/` |
//! | 13 | Finish | Compares, checks, alerts, closes the run and prunes old ones. | `job/finish.rs` |
//!
//! [`attempt`] runs stages 3 to 6 and the plugins' part of stage 7, and [`process`] runs stages 9 and 10 on an
//! extraction thread. The loop in `crawl/` carries many requests through the stages at once, and [`single`] carries one
//! page alone. A page that an earlier run has read goes from stage 2 through [`reuse`] to stage 11, and a file is saved
//! in stage 5 by [`download`].

mod admit;
mod classify;
mod context;
mod download;
mod enrich;
mod extract;
mod extraction_pool;
mod failed;
mod failure_log;
mod fetch;
mod fetch_result;
mod hook_runner;
pub mod input;
mod judge;
mod known_links;
mod link_filter;
mod links;
mod login;
#[cfg(any(feature = "cli", feature = "survey"))]
pub mod once_cache;
pub mod outcome;
mod plugin_results;
mod render;
mod request;
pub mod reuse;
mod revalidate;
pub mod robots;
pub mod single;
mod sitemap;
pub mod start;
mod time_limit;

use std::sync::Arc;

use anyhow::Result;
pub use classify::{NextStage, classify, classify_barred};
pub use context::{Context, check_plugin_request};
pub use download::{Downloader, download_result};
pub use enrich::{EnrichedSite, Enricher, Enrichment, ResponseHead, enrich};
pub use extract::Extractor;
use extract::PageInProcess;
pub use extraction_pool::{ExtractionPool, Work};
pub use failed::UNREAD_TYPE;
pub use fetch::probe_health;
use fetch_result::Content;
pub use fetch_result::FetchResult;
pub use plugin_results::{PluginResults, ResultKey};
use request::PageRequest;
use scrape_core::frontier::Task;
use scrape_core::page::Page;
use scrape_core::policy::domain::host_of;
use scrape_sandbox::Function;

use crate::net::fetch::Fetcher;
use crate::store::Outcome;

/// Makes one attempt at a request: stages 3 to 6. An error is one that no page can get past, and stops the run.
pub async fn attempt(context: &Context, fetcher: &impl Fetcher, request: PageRequest<'_>) -> Result<FetchResult> {
    let has_logins = context.config.logins.hosts().next().is_some();
    let mut result = if has_logins || context.config.rendering.is_some() {
        // This future is large. In a box, it does not enlarge the tasks of a crawl with no login and no browser.
        Box::pin(attempt_with_login_and_browser(context, fetcher, request)).await?
    } else {
        fetch::fetch(context, fetcher, request).await
    };
    // A page that came in place of a file has been checked for a login form, and is of no other use.
    if result.failure.is_some() && context.is_download(request.queued) {
        result.content = Content::Nothing;
    }

    // Whoever fetches a page alone asks the plugins about it afterwards.
    if request.is_standalone || !context.extractor.plugins().has(Function::Judge) {
        return Ok(result);
    }
    Ok(Box::pin(judge::judge(context, result)).await)
}

async fn attempt_with_login_and_browser(
    context: &Context,
    fetcher: &impl Fetcher,
    request: PageRequest<'_>,
) -> Result<FetchResult> {
    let mut session = login::log_in(context, fetcher, request).await;
    let mut has_logged_in_again = false;
    loop {
        let current = match session {
            Ok(current) => current,
            Err(error) => return login::failed(error),
        };

        let mut result = fetch::fetch(context, fetcher, request).await;
        login::check_credentials(context, request, &result)?;
        let mut expired = login::expired_session(current, &result);
        if expired.is_none() && !context.is_download(request.queued) && context.renderer.spec_for(request.url).is_some()
        {
            result = render::render(context, fetcher, result).await?;
            // A script may have sent the browser to the login page.
            expired = login::expired_session(current, &result);
        }

        let Some(expired) = expired else { return Ok(result) };
        if has_logged_in_again {
            return Ok(login::still_asks_for_login(result));
        }
        has_logged_in_again = true;
        session = context.sessions.renew(fetcher, &context.renderer, expired).await.map(Some);
    }
}

/// Reads what a request's last attempt has fetched: stages 9 and 10. It returns what is to be committed.
///
/// This is the CPU's share of a page, so it must not run on an I/O thread.
pub fn process(context: &Context, task: &Task, mut result: FetchResult) -> Outcome {
    let mut outcome = match result.content {
        Content::Barred(reason) => outcome::dropped(task, reason),
        _ => outcome::logged(task, &result),
    };
    let chain = context.extractor.chain();
    outcome.note = reuse::begin_note(context, task, &chain, &outcome);
    let key_url = context.url_of_results(task);
    let key = ResultKey::for_request(&context.fingerprinter, &key_url, &task.request, result.status);
    let mut results = PluginResults::default();
    results.add(std::mem::take(&mut result.calls), key);
    let failed_request = failed::describe(task, &result);

    let page = match result.take_content() {
        Content::Page(download) => Some(Arc::new(Page::new(*download))),
        Content::Judged(page) => Some(page),
        Content::Sitemap(sitemap) => {
            links::collect_from_sitemap(context, task, *sitemap, result.bytes as usize, &mut outcome);
            None
        }
        Content::File { file, is_unchanged } => {
            outcome.results.is_unchanged_file = is_unchanged;
            results.plugin_results.push(file.into_result(context, task, &result));
            None
        }
        Content::Nothing | Content::Redirect(_) | Content::Barred(_) => None,
    };
    if let Some(page) = &page {
        let page_in_process =
            PageInProcess { context, task, chain: &chain, page, key, is_success: result.failure.is_none() };
        outcome.results.is_rendered = page.responses.is_some();
        extract::extract(&page_in_process, &mut results, &mut outcome);
        links::collect(&page_in_process, &mut results, &mut outcome);
        if context.config.crawl.archive {
            outcome::archive_page(&mut outcome, task, page);
        }
    }
    if let Some(request) = failed_request {
        results.add(
            chain.failed(&request, page.as_deref()),
            ResultKey::for_failure(&context.fingerprinter, &request.url, &task.request),
        );
        links::collect_requests(context, task, &mut results, &mut outcome);
    }

    context.extractor.show_failures(host_of(&task.url), &results.plugin_results);
    outcome.results.plugin_results = results.plugin_results;
    // The page log gives the first thing that has gone wrong.
    if let Some(failure) = results.failure
        && outcome.page.as_ref().is_some_and(|entry| entry.error.is_none())
    {
        outcome::fail(&mut outcome, task, failure);
    }

    if let (Some(site), Some(entry)) = (result.enriched_site, &outcome.page) {
        outcome.results.plugin_results.push(site.records(entry, page.as_ref(), &context.fingerprinter));
    }
    input::add_to_records(&task.request, &mut outcome.results.plugin_results);
    reuse::exempt_from_page_limits(context, &mut outcome.results.requests);
    outcome
}
