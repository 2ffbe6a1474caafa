//! The end of a replay: calling `failed` for the requests that had no response to archive, as the crawl did.

use anyhow::{Context as _, Result, anyhow};
use scrape_core::model::{Cause, Request};
use scrape_core::policy::domain::host_of;
use scrape_sandbox::FailedRequest;
use url::Url;

use super::Replay;
use super::contexts::{Contexts, PendingContext, with_context};
use super::history::LostPage;
use crate::pipeline::{PluginResults, input};
use crate::store::ReplayedPage;

impl Replay<'_> {
    /// Runs the plugins' `failed` on the requests that left no page in the archive. It returns those that gave
    /// anything.
    pub(super) fn replay_lost_pages(&self, contexts: &Contexts) -> Result<Vec<ReplayedPage>> {
        let Some(history) = self.history else { return Ok(Vec::new()) };
        let unused_contexts = contexts.unused();
        let replay_all = || {
            let mut pages = Vec::new();
            for (url, lost) in &history.failures {
                let url = Url::parse(url)?;
                pages.extend(self.replay_lost_page(&url, lost, contexts, unused_contexts.get(url.as_str())));
            }
            Ok(pages)
        };

        let span = tracing::Span::current();
        std::thread::scope(|scope| {
            let thread = scrape_sandbox::thread_builder("replay").spawn_scoped(scope, || span.in_scope(replay_all));
            thread.context("cannot start a thread")?.join().map_err(|_| anyhow!("a hook's call ended in a panic"))?
        })
    }

    /// `new_contexts` are those that today's plugins have attached to the URL. They replace the stored ones.
    fn replay_lost_page(
        &self,
        url: &Url,
        lost: &LostPage,
        contexts: &Contexts,
        new_contexts: Option<&Vec<&PendingContext>>,
    ) -> Option<ReplayedPage> {
        let LostPage { entry, requests } = lost;
        let first = requests.first()?;
        // A page that passed a limit only when it was parsed is in the archive, and its request did not fail.
        if entry.error == Some(Cause::TooLarge) && contexts.is_answered(url, first) {
            return None;
        }
        let mut requests = requests.clone();
        if let Some(new_contexts) = new_contexts {
            let template = requests.iter().find(|request| request.context().is_some()).unwrap_or(first).clone();
            requests.retain(|request| request.context().is_none());
            for pending in new_contexts {
                let request = with_context(&template, Some(pending.context.clone()));
                requests.push(Request { input: pending.input.clone(), ..request });
            }
        }

        let mut plugin_results = Vec::new();
        for request in &requests {
            let failure = FailedRequest {
                url: url.clone(),
                error: entry.error?.to_string(),
                status: entry.status,
                context: request.context().map(str::to_owned),
                input: request.input.clone(),
                time: entry.fetched_at,
            };
            let mut results = PluginResults::default();
            self.run_failed(&failure, request, None, &mut results);
            input::add_to_records(request, &mut results.plugin_results);
            plugin_results.extend(results.plugin_results);
        }

        let host = host_of(url).to_owned();
        self.extractor.show_failures(&host, &plugin_results);
        if plugin_results.is_empty() { None } else { Some(ReplayedPage { host, entry: entry.clone(), plugin_results }) }
    }
}
