//! Stage 7: deciding where a request goes after its last attempt.
//!
//! The frontier has already decided that there will be no retry. A redirect's next hop goes back through the queue, so
//! that it obeys the same scope, robots.txt and rate as any other request.

use scrape_core::frontier::Task;
use scrape_core::model::{Cause, Failure, Request, SkipReason, Source};
use scrape_core::policy::domain::host_of;
use scrape_sandbox::Function;
use url::Url;

use super::context::Context;
use super::fetch_result::{Content, FetchResult};
use super::{failed, outcome};
use crate::store::Outcome;

/// A redirect may come back to a URL, to see whether a cookie was kept, but not more often than this.
const MAX_RETURNS: usize = 2;

/// The stage that a request goes to next.
pub enum NextStage {
    /// Stage 8: the enricher has selected it.
    Enrich(FetchResult),
    /// Stages 9 and 10: it has content to read.
    Process(FetchResult),
    /// Stage 11: there is nothing to read, and this is what to commit.
    Commit(Box<Outcome>),
}

/// What stage 7 has decided.
pub struct Classified {
    /// Where the request goes.
    pub next: NextStage,
    /// A host that a seed has just redirected to, and so brought into the run's scope. The run must store it.
    pub adopted_host: Option<String>,
}

/// Decides what becomes of a request that will not be tried again.
pub fn classify(context: &Context, task: &Task, mut result: FetchResult) -> Classified {
    let mut adopted_host = None;
    match result.take_content() {
        Content::Redirect(target) => {
            let mut hop = outcome::next_hop(task, &result, &target);
            if is_external_link(context, &target, &hop) {
                hop.source = Source::Check;
            }
            match check_redirect(context, &target, &hop, &mut adopted_host) {
                Ok(()) => {
                    let next = NextStage::Commit(Box::new(outcome::redirected(task, &result, &target, hop)));
                    return Classified { next, adopted_host };
                }
                Err(reason) => result.failure = Some(Failure::new(Cause::Redirect, reason)),
            }
        }
        other => result.content = other,
    }

    let next = if context.enricher_for(&task.request).is_some() {
        NextStage::Enrich(result)
    } else if needs_processing(context, task, &result) {
        NextStage::Process(result)
    } else {
        NextStage::Commit(Box::new(outcome::logged(task, &result)))
    };
    Classified { next, adopted_host }
}

/// Returns whether a link redirects out of the scope in a crawl that checks links. Its target is then checked, as that
/// of a direct link would be.
fn is_external_link(context: &Context, target: &Url, hop: &Request) -> bool {
    context.config.crawl.check_links
        && matches!(hop.source, Source::Link | Source::Listed)
        && context.check_request(target, hop) == Err(SkipReason::OffSite)
}

/// Returns whether a result has anything to read, to archive, or to tell plugins of.
fn needs_processing(context: &Context, task: &Task, result: &FetchResult) -> bool {
    !matches!(result.content, Content::Nothing)
        || result.archive_only.is_some()
        || !result.calls.outputs.is_empty()
        || (context.extractor.plugins().has(Function::Failed) && failed::describe(task, result).is_some())
}

/// Decides what becomes of a queued request that the config, as it is now, leaves out.
pub fn classify_barred(context: &Context, task: &Task, reason: SkipReason) -> NextStage {
    if !context.extractor.plugins().has(Function::Failed) {
        return NextStage::Commit(Box::new(outcome::dropped(task, reason)));
    }
    NextStage::Process(FetchResult { content: Content::Barred(reason), ..FetchResult::empty() })
}

/// Checks that a redirect may be followed, or says why not. It sets `adopted_host` if the hop widens the scope.
fn check_redirect(
    context: &Context,
    target: &Url,
    hop: &Request,
    adopted_host: &mut Option<String>,
) -> Result<(), String> {
    let returns = hop.redirects.iter().filter(|earlier| earlier.url == hop.url).count();
    if returns > MAX_RETURNS {
        return Err(format!("it redirects in a loop, through {target}"));
    }
    let max_redirects = context.config.http.max_redirects;
    if hop.redirects.len() > max_redirects {
        return Err(format!("it redirects more than http.max_redirects ({max_redirects}) times"));
    }

    let is_named_in_config = hop.source == Source::Seed || (hop.source == Source::Sitemap && hop.parent.is_none());
    if is_named_in_config && context.scope.adopt(host_of(target)) {
        *adopted_host = Some(host_of(target).to_owned());
    }
    context.check_request(target, hop).map_err(|reason| match reason {
        SkipReason::OffSite => format!("it redirects to {target}, which is outside the allowed domains"),
        SkipReason::Login => format!("it redirects to {target}, which is for logging in or out"),
        _ => format!("it redirects to {target}, which `exclude` or `max_depth` leaves out"),
    })
}
