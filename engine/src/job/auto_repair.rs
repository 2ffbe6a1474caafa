//! Repairs the plugins that have `repair = "auto"`, while a run crawls and when it has crawled.
//!
//! A run's records cannot be taken back. So after a repair the run is given up, before it has been compared, published
//! or told of, and the job starts another. The run is looked at early and often, so that little is read twice.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use scrape_core::model::Timestamp;
use scrape_sandbox::Plugin;

use super::PageFetcher;
use super::crawl_run::PreparedCrawl;
use crate::crawl::StopReason;
use crate::monitor::{FillHistory, RunStats, sample_check};
use crate::reload::{self, RecentPages};
use crate::repair::{Examination, SiteFinding, TodaysPages};
use crate::store::{AppliedRepair, FinishReason, Runs, WorkerState};

/// The run is first looked at once it has this many pages, and again each time that their number has doubled.
const FIRST_LOOK_PAGES: u64 = 10;
const POLL_INTERVAL: Duration = Duration::from_millis(200);

/// How the pages of a run have ended. It is `None` if the run has been stopped.
type Crawled = Result<Option<FinishReason>>;

/// Watches one run.
struct Repairer<'a> {
    crawl: &'a PreparedCrawl<'a>,
    runs: &'a dyn Runs,
    run: u32,
    /// The plugins and sites that have been examined while the run crawled. Each is examined again only at its end.
    examined: HashSet<(String, String)>,
}

/// Calls `crawl_pages`, and repairs what needs it. If the run is to be given up, the result is that of a stopped run,
/// and the run's stop reason is [`StopReason::Repaired`].
pub fn watch(crawl: &PreparedCrawl, runs: &dyn Runs, run: u32, crawl_pages: impl FnOnce() -> Crawled) -> Crawled {
    let mut repairer = Repairer { crawl, runs, run, examined: HashSet::new() };
    let span = tracing::Span::current();
    let (is_crawling, has_ended) = mpsc::channel();
    let crawled = std::thread::scope(|scope| {
        let look_while_crawling = || span.in_scope(|| repairer.look_until(has_ended));
        scrape_sandbox::thread_builder("repairer")
            .spawn_scoped(scope, look_while_crawling)
            .context("cannot start a thread")?;
        let crawled = crawl_pages();
        drop(is_crawling);
        crawled
    })?;

    if crawled.is_some() && !crawl.channels.is_stopping() {
        repairer.look(true);
    }
    Ok(crawled.filter(|_| !crawl.is_given_up(run)))
}

impl Repairer<'_> {
    fn look_until(&mut self, has_ended: mpsc::Receiver<()>) {
        let mut next_look = FIRST_LOOK_PAGES;
        while has_ended.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
            let fetched = self.crawl.channels.counts().fetched;
            if fetched >= next_look && !self.crawl.channels.is_stopping() {
                next_look = 2 * fetched;
                self.look(false);
            }
        }
    }

    /// Repairs the plugins whose fields have gone empty. A repair that cannot be made does not harm the run.
    fn look(&mut self, is_finished: bool) {
        if let Err(error) = self.try_look(is_finished) {
            tracing::warn!("cannot look for a repair: {error:#}");
        }
    }

    fn try_look(&mut self, is_finished: bool) -> Result<()> {
        let stats = RunStats::from_run(self.runs, self.run)?;
        let slots = self.crawl.plugins.slots();
        let mut repairs = Vec::new();
        for plugin in slots.iter().filter_map(|slot| slot.active()).filter(|plugin| plugin.spec().repairs_itself) {
            // Another plugin's repair may be in use already, and must still be stored.
            match self.look_at(plugin, &stats, is_finished) {
                Ok(applied) => repairs.extend(applied),
                Err(error) => tracing::warn!("cannot look for a repair of plugin `{}`: {error:#}", plugin.label()),
            }
        }
        if repairs.is_empty() { Ok(()) } else { self.store(repairs) }
    }

    /// Repairs one plugin on the sites where its fields have gone empty. Returns the repairs that are now in use.
    fn look_at(&mut self, plugin: &Arc<Plugin>, stats: &RunStats, is_finished: bool) -> Result<Vec<AppliedRepair>> {
        let history = FillHistory::load(self.runs, plugin.spec(), self.run - 1)?;
        let mut sites: Vec<&str> = history.emptied(stats, is_finished).into_keys().collect();
        if is_finished {
            sites.extend(history.thinned(stats));
            sites.sort_unstable();
            sites.dedup();
        }
        sites.retain(|site| self.examined.insert((plugin.name().to_owned(), (*site).to_owned())) || is_finished);
        if sites.is_empty() { Ok(Vec::new()) } else { self.repair(plugin, &history, &sites, is_finished) }
    }

    /// Examines a plugin on these sites, and swaps in its sure repairs. Returns those that are now in use.
    fn repair(
        &self,
        plugin: &Arc<Plugin>,
        history: &FillHistory,
        sites: &[&str],
        is_finished: bool,
    ) -> Result<Vec<AppliedRepair>> {
        let crawl = self.crawl;
        let mut latest = self.runs.run(self.run)?.context("the run has gone from its store")?;
        latest.finished = is_finished.then(|| (Timestamp::now(), FinishReason::Complete));
        let fetcher =
            PageFetcher::for_crawl(crawl.engine, Arc::clone(&crawl.config), Arc::clone(&crawl.plugins), self.run)?;
        let fetch = |url| if crawl.channels.is_stopping() { bail!("the run is stopping") } else { fetcher.fetch(url) };
        let mut today = TodaysPages::new(self.runs, &latest, &fetch);
        let mut examination = Examination::new(self.runs, plugin.spec(), history, crawl.engine.sandbox())?;
        for site in sites {
            if let Err(error) = examination.examine(site, &mut today) {
                tracing::warn!("cannot look for a repair on {site}: {error:#}");
            }
        }

        let spec = plugin.spec().with_config(&examination.config);
        let recent_pages = Arc::new(RecentPages::default());
        for page in today.all() {
            recent_pages.add(page, [plugin.name()].into_iter());
        }
        let criteria = reload::Criteria { recent_pages, check: sample_check(&crawl.config) };
        let has_repair = examination.findings.iter().any(|found| found.finding.outcome.is_ok());
        let is_swapped = has_repair
            && !crawl.channels.is_stopping()
            && reload::repaired::swap(&crawl.plugins, plugin, &spec, &criteria);
        Ok(examination.findings.into_iter().filter_map(|found| self.report(plugin, found, is_swapped)).collect())
    }

    /// Logs a finding, and returns it as a repair if it has been applied.
    fn report(&self, plugin: &Plugin, found: SiteFinding, is_swapped: bool) -> Option<AppliedRepair> {
        let SiteFinding { site, known_run, finding } = found;
        let label = plugin.label();
        let repair = match finding.outcome {
            Ok(repair) => Some(repair).filter(|_| is_swapped)?,
            Err(refusal) => {
                let part = finding.path.join(".");
                tracing::warn!("`{part}` of plugin `{label}` is not repaired on {site}: {}", refusal.reason);
                return None;
            }
        };
        let plugin = plugin.name().to_owned();
        let applied = AppliedRepair {
            plugin,
            path: finding.path,
            old: finding.old,
            new: repair.new,
            run: self.run,
            ends_run: false,
        };
        tracing::info!(
            topic = "swap",
            plugin = applied.plugin,
            "Plugin `{label}` is repaired: {}. On {site}, that gives back {} of {} values of run {known_run}.",
            applied.describe(),
            repair.agreed,
            repair.known,
        );
        Some(applied)
    }

    /// Stores new repairs, and has the run given up unless other workers share it.
    fn store(&self, new_repairs: Vec<AppliedRepair>) -> Result<()> {
        let is_shared = self.runs.workers(self.run)?.iter().any(|worker| worker.state == WorkerState::Working);
        let ends_run = !is_shared && self.crawl.may_give_up;
        let mut repairs = self.crawl.repairs.lock();
        // A repair that could not be stored must not count as the reason to give up the run.
        let mut updated = repairs.clone();
        updated.0.extend(new_repairs.into_iter().map(|repair| AppliedRepair { ends_run, ..repair }));
        updated.save(self.runs)?;
        *repairs = updated;
        if ends_run {
            self.crawl.channels.stop_for(StopReason::Repaired);
        } else {
            tracing::warn!("the pages that this run has read already will be read with the repair in the next run");
        }
        Ok(())
    }
}
