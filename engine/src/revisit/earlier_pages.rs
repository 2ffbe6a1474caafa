//! Works out the [`VisitNote`] of a page that was fetched before a `[[revisit]]` table covered it.
//!
//! Its run did not store which request each page answered, nor the links that other pages had led to already. A page
//! gets a note only if the run leaves no doubt about its request and its plugins. Any other is fetched once more.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use anyhow::Result;
use scrape_core::config::{Config, SURVEY_PLUGIN};
use scrape_core::model::{Request, Source, fields};
use scrape_sandbox::{Chain, Plugin};
use url::Url;

use super::known_page::PageKeys;
use super::settings::{plugins_of, settings_hash};
use crate::store::{Part, Run, Runs, Visit, VisitNote};

/// The requests of one run that `[[revisit]]` tables cover.
pub struct EarlierPages<'a> {
    config: &'a Config,
    chain: &'a Chain,
    keys: &'a PageKeys,
    run: &'a Run,
    /// The requests by the key of their URL.
    requests: HashMap<u64, Queued>,
}

/// How a run has queued a URL.
enum Queued {
    /// It did so once, as a plain GET.
    Plain,
    /// It did so once, with a body, a context or a row.
    WithOptions(Box<Request>),
    /// It did so several times, so the URL's records may be spread over several pages.
    Repeatedly,
}

impl<'a> EarlierPages<'a> {
    /// Reads all that `run` has queued.
    pub fn load(
        runs: &dyn Runs,
        run: &'a Run,
        config: &'a Config,
        chain: &'a Chain,
        keys: &'a PageKeys,
    ) -> Result<Self> {
        let mut requests = HashMap::new();
        runs.each_chunk(run.number, &[Part::Queued], |chunk| {
            for request in chunk.queued {
                let urls = [request.first_url(), &request.url];
                let is_covered = urls.iter().any(|url| config.revisits.after_for_url(url).is_some());
                if !is_covered || request.source == Source::Check {
                    continue;
                }
                match requests.entry(keys.for_link(&Url::parse(&request.url)?)) {
                    Entry::Occupied(mut entry) => _ = entry.insert(Queued::Repeatedly),
                    Entry::Vacant(entry) if request.options.is_none() && request.input.is_none() => {
                        entry.insert(Queued::Plain);
                    }
                    Entry::Vacant(entry) => _ = entry.insert(Queued::WithOptions(Box::new(request))),
                }
            }
            Ok(())
        })?;
        Ok(Self { config, chain, keys, run, requests })
    }

    /// Returns the note of a page that has not failed, if it can be worked out.
    pub fn note(&self, url: &Url, visit: &Visit) -> Result<Option<VisitNote>> {
        let entry = &visit.entry;
        let request = match self.requests.get(&self.keys.for_link(url)) {
            Some(Queued::Plain) => {
                Request { redirects: entry.redirects.clone(), ..Request::new(url.as_str(), entry.source) }
            }
            Some(Queued::WithOptions(request)) => Request::clone(request),
            Some(Queued::Repeatedly) | None => return Ok(None),
        };
        // The run does not show which files or checks the page led to, if another page had led to them first.
        let lacks_requests =
            !self.config.downloads.0.is_empty() || (self.config.crawl.check_links && visit.graph.is_none());
        let is_covered = self.config.revisits.after(&request, &self.config.downloads).is_some();
        if lacks_requests || !is_covered || !self.has_same_plugins(url, visit)? {
            return Ok(None);
        }

        let mut links = Vec::new();
        let mut requests = Vec::new();
        for new_request in &visit.new_requests {
            match new_request.source {
                Source::Link => links.push(self.keys.for_link(&Url::parse(&new_request.url)?)),
                Source::Plugin => requests.push(new_request.clone()),
                _ => {}
            }
        }
        if self.config.crawl.follow_links {
            let graph_links = visit.graph.iter().flat_map(|graph| &graph.links).filter(|link| link.is_followed());
            links.extend(graph_links.filter_map(|link| Url::parse(&link.to).ok()).map(|url| self.keys.for_link(&url)));
        }

        let settings = settings_hash(self.config, self.chain, url, entry, false);
        Ok(Some(VisitNote { links, requests, ..VisitNote::new(request, settings) }))
    }

    /// Returns whether the plugins that would read the page now are those that gave its records, in the same versions.
    fn has_same_plugins(&self, url: &Url, visit: &Visit) -> Result<bool> {
        let plugins: Vec<_> = plugins_of(self.chain, url, &visit.entry).collect();
        if self.has_lost_plugin() || !plugins.iter().all(|plugin| self.was_used_throughout(plugin)) {
            return Ok(false);
        }
        for record in &visit.records {
            let name = fields::plugin(&fields::parse(&record.json)?);
            if !plugins.iter().any(|plugin| plugin.name() == name) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Returns whether the run had a plugin that has gone since. It may have changed or dropped other plugins' records.
    fn has_lost_plugin(&self) -> bool {
        let is_gone = |name: &String| name != SURVEY_PLUGIN && self.chain.plugins().all(|it| it.name() != name);
        self.run.stats.plugins.keys().any(is_gone)
    }

    fn was_used_throughout(&self, plugin: &Plugin) -> bool {
        let Some(counts) = self.run.stats.plugins.get(plugin.name()) else { return false };
        counts.versions.iter().all(|(hash, _)| plugin.has_had_hash(hash))
    }
}
