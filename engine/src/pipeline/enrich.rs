//! Stage 8: look-ups about a page's site, whose records are committed with the page. The survey is an [`Enricher`].

use std::sync::Arc;

use futures_util::future::BoxFuture;
use http::{HeaderMap, Version};
use scrape_core::frontier::Task;
use scrape_core::model::{Failure, PageEntry, Request};
use scrape_core::page::Page;
use scrape_core::policy::fingerprinter::Fingerprinter;
use url::Url;

use super::classify::NextStage;
use super::context::Context;
use super::fetch_result::FetchResult;
use super::outcome;
use crate::store::PluginResult;

/// Something that adds records of its own to some requests, whether they succeed or fail.
pub trait Enricher: Send + Sync {
    /// Returns whether it wants this request. A selected request is never a conditional one, and its HTML is read
    /// whatever its status.
    fn selects(&self, request: &Request) -> bool;

    /// Makes its look-ups for a selected request, after the last attempt at its last hop.
    ///
    /// `failure` is how that attempt failed, if it did, and `head` is its response, if it had one.
    fn look_up<'a>(
        self: Arc<Self>,
        request: &'a Request,
        failure: Option<&'a Failure>,
        head: Option<ResponseHead>,
    ) -> BoxFuture<'a, Enrichment>;
}

/// A response without its body.
pub struct ResponseHead {
    /// The version of HTTP that the server spoke.
    pub version: Version,
    /// The response's headers.
    pub headers: HeaderMap,
}

/// What an enricher's look-ups have come to.
pub enum Enrichment {
    /// The request should be made again at this URL, as if it had redirected there.
    Fallback(Url),
    /// What has been found out.
    Found(Box<dyn EnrichedSite>),
}

/// What an enricher has found out about one site, before that is turned into records.
pub trait EnrichedSite: Send {
    /// Returns the site's records. It is called on an extraction thread after the plugins, and may use the CPU freely.
    fn records(&self, entry: &PageEntry, page: Option<&Arc<Page>>, fingerprinter: &Fingerprinter) -> PluginResult;
}

/// Runs the enricher's look-ups for a request, and returns the stage that the request goes to next.
pub async fn enrich(context: &Context, task: &Task, mut result: FetchResult) -> NextStage {
    let Some(enricher) = context.enricher_for(&task.request) else { return NextStage::Process(result) };
    let head = result.head.take().map(|head| *head);
    match Arc::clone(enricher).look_up(&task.request, result.failure.as_ref(), head).await {
        Enrichment::Fallback(target) => NextStage::Commit(Box::new(outcome::fallback(task, &result, &target))),
        Enrichment::Found(site) => {
            result.enriched_site = Some(site);
            NextStage::Process(result)
        }
    }
}
