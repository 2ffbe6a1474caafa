//! One run of a crawl: opening its store, and putting the fetcher, the pipeline, the loop and the outputs together.

use std::sync::Arc;

use parking_lot::Mutex;
use scrape_core::config::Config;
use scrape_core::text::{counted, grouped};
use scrape_sandbox::PluginSet;

use super::error::RunError;
use super::finish::OpenRun;
use super::handle::RunChannels;
use super::loaded::Loaded;
use super::survey::LoadedSurvey;
use super::{Engine, RunReport, StartMode, auto_repair};
use crate::crawl::{self, CrawlParts};
use crate::monitor::sample_check;
use crate::net::fetch::HttpFetcher;
use crate::net::fetch::sockets::Reservation;
use crate::pipeline::{Context, Downloader};
use crate::reload::{self, RecentPages};
use crate::revisit::{self, KnownPages};
use crate::store::local::{LocalStore, ResponseCache};
use crate::store::{AppliedRepairs, FinishReason, OpenMode, OpenedRun, Runs, Store, StoredRun, open_history};

/// No more runs than this are given up in a row, however many repairs they find.
const MAX_GIVEN_UP_RUNS: usize = 3;

/// What the caller has asked for.
pub struct CrawlRequest {
    /// Which run to open. It is never a replay.
    pub mode: StartMode,
    /// Whether a schedule will start another run after this one.
    pub has_later_runs: bool,
    /// With [`StartMode::Resume`], no run is opened if one with a higher number than this has finished.
    pub unless_finished_after: Option<u32>,
}

/// Opens a run, crawls until it is finished or stopped, and closes it.
pub fn run(
    engine: &Engine,
    loaded: Loaded,
    request: &CrawlRequest,
    channels: &RunChannels,
) -> Result<RunReport, RunError> {
    let Loaded { config, plugins, origin } = loaded;
    let runs = open_history(&config.state).map_err(RunError::CannotOpen)?;
    let repairs = AppliedRepairs::load(&*runs, &config.plugins).map_err(RunError::CannotOpen)?;
    let given_up_runs = count_given_up_runs(&*runs, &repairs).map_err(RunError::CannotOpen)?;
    *origin.repairs.lock() = repairs;

    let open_mode = open_mode(request, &config, given_up_runs > 0);
    let crawl = PreparedCrawl {
        engine,
        channels,
        open_mode,
        reopens_after: earlier_finish(&runs, open_mode).map_err(RunError::CannotOpen)?,
        repairs: Arc::clone(&origin.repairs),
        may_give_up: given_up_runs < MAX_GIVEN_UP_RUNS,
        has_later_runs: request.has_later_runs,
        sockets: Arc::new(reserve_sockets(engine, &config)),
        survey: LoadedSurvey::load(engine, &config)?,
        recent_pages: Arc::default(),
        config,
        plugins,
    };
    // Someone who has just asked for a stop does not want a new run to begin.
    channels.check_not_stopped()?;

    #[cfg(feature = "postgres")]
    if crawl.config.state.database.is_some() {
        return crawl.run_as_worker(origin);
    }
    crawl.run_in_folder(origin)
}

/// Returns how many of the latest runs in a row have been given up after a repair.
fn count_given_up_runs(runs: &dyn Runs, repairs: &AppliedRepairs) -> anyhow::Result<usize> {
    let is_given_up = |number: &&u32| repairs.gives_up(**number);
    Ok(if repairs.0.is_empty() { 0 } else { runs.numbers()?.iter().rev().take_while(is_given_up).count() })
}

fn open_mode(request: &CrawlRequest, config: &Config, is_latest_given_up: bool) -> OpenMode {
    match request.mode {
        _ if is_latest_given_up => OpenMode::Fresh,
        StartMode::Resume => OpenMode::Resume {
            within: config.crawl.resume_within,
            unless_finished_after: request.unless_finished_after,
        },
        StartMode::Fresh => OpenMode::Fresh,
        StartMode::RetryFailed => OpenMode::RetryFailed,
        StartMode::Reopen => OpenMode::Reopen,
        StartMode::Replay(_) => OpenMode::Replay,
    }
}

/// Returns why the latest run had finished, if it is to be reopened for manual requests.
fn earlier_finish(runs: &Arc<dyn Runs>, open_mode: OpenMode) -> anyhow::Result<Option<FinishReason>> {
    if !matches!(open_mode, OpenMode::Reopen) {
        return Ok(None);
    }
    let finished = StoredRun::find(runs, None)?.and_then(|latest| latest.run().finished);
    Ok(finished.map(|(_, reason)| reason))
}

fn reserve_sockets(engine: &Engine, config: &Config) -> Reservation {
    let reservation = engine.0.connections.reserve(config.http.concurrency);
    if reservation.sockets() < config.http.concurrency {
        tracing::warn!(
            "the limit on open files leaves room for only {} at once; to reach http.concurrency, raise `ulimit -Hn`",
            counted(reservation.sockets() as u64, "request")
        );
    }
    reservation
}

/// All that is ready before a run is opened. A worker keeps it when it joins its run again.
pub struct PreparedCrawl<'a> {
    pub engine: &'a Engine,
    pub channels: &'a RunChannels,
    pub config: Arc<Config>,
    pub plugins: Arc<PluginSet>,
    pub open_mode: OpenMode,
    /// Why the run had finished, if it is reopened for manual requests.
    reopens_after: Option<FinishReason>,
    /// The repairs that go over what the config says.
    pub repairs: Arc<Mutex<AppliedRepairs>>,
    /// Whether the run is given up for another if it finds a repair.
    pub may_give_up: bool,
    has_later_runs: bool,
    sockets: Arc<Reservation>,
    survey: LoadedSurvey,
    /// The pages that a changed plugin is tried on.
    recent_pages: Arc<RecentPages>,
}

impl PreparedCrawl<'_> {
    /// Applies the stored repairs. From then on, it follows the config and the plugins' files, and swaps a plugin that
    /// changes.
    pub fn start_reloading(&self, origin: reload::Origin) -> anyhow::Result<()> {
        reload::repaired::apply_stored(&self.plugins, &self.repairs.lock())?;
        let criteria =
            reload::Criteria { recent_pages: Arc::clone(&self.recent_pages), check: sample_check(&self.config) };
        reload::start(origin, self.config.plugins.clone(), &self.plugins, criteria)
    }

    fn run_in_folder(&self, origin: reload::Origin) -> Result<RunReport, RunError> {
        self.start_reloading(origin)?;
        let (store, opened) =
            LocalStore::open(&self.config.state.folder, self.open_mode, &self.config.start.seed_flags)
                .map_err(RunError::CannotOpen)?;
        self.announce(&opened);
        self.execute(store, opened)
    }

    /// Says which run has been opened, and why.
    pub fn announce(&self, opened: &OpenedRun) {
        let number = opened.run.number;
        let name = &self.config.name;
        let stats = &opened.run.stats;
        match self.open_mode {
            OpenMode::RetryFailed => {
                tracing::info!("Reopening run {number} of {name}, with {} to try.", counted(stats.queued(), "URL"));
            }
            OpenMode::Reopen => tracing::info!("Reopening run {number} of {name}, for a page that was asked for."),
            _ if opened.resumed => {
                let fetched = grouped(stats.fetched);
                let queued = grouped(stats.queued());
                tracing::info!("Resuming run {number} of {name}: {fetched} fetched, {queued} queued.");
            }
            _ => tracing::info!("Starting run {number} of {name}."),
        }
    }

    /// Crawls an open run, and finishes it. If an error stops it, that is stored and reported.
    pub fn execute<S: Store>(&self, store: S, opened: OpenedRun) -> Result<RunReport, RunError> {
        let number = opened.run.number;
        self.channels.publish_counts(number, &opened.run.stats);

        let store = Arc::new(store);
        let mut run = OpenRun::new(self.engine, self.channels, &self.config, &store, &opened.run);
        run.plugins = Some(&self.plugins);
        self.crawl(&mut run, &store, opened).inspect_err(|error| run.fail(error))
    }

    fn crawl<S: Store>(&self, run: &mut OpenRun<S>, store: &Arc<S>, opened: OpenedRun) -> Result<RunReport, RunError> {
        let number = opened.run.number;
        let waits_for_databases = self.waits_for_databases(&opened);
        let fetcher = Arc::new(self.engine.fetcher(&self.config, number, opened.cookies.as_deref())?);
        let context = self.context(&**store, &opened, &fetcher)?;
        let outputs = run.start_outputs(&opened.run).map_err(RunError::Resumable)?;

        let parts = CrawlParts {
            context,
            store: Arc::clone(store),
            fetcher,
            run: number,
            stats: opened.run.stats,
            reopens_after: self.reopens_after,
            sockets: Arc::clone(&self.sockets),
            host_limits: self.engine.0.host_limits.clone(),
            extraction_pool: self.engine.0.extraction_pool.clone(),
            channels: self.channels.for_crawl(number, &self.config, Box::new(outputs.commit_notifier())),
        };
        let crawl_pages = || self.engine.runtime().block_on(crawl::crawl(parts));
        let crawled = if self.watches_for_repairs() && store.is_leader() {
            auto_repair::watch(self, &*store.runs(), number, crawl_pages)
        } else {
            crawl_pages()
        };
        self.channels.end_crawl(number, self.plugins.states());
        let report = run.finish(outputs, crawled, waits_for_databases)?;
        if self.is_given_up(number) {
            run.restore_outputs();
            tracing::info!("Run {number} is given up, so that its pages are read with the repair.");
        }
        Ok(report)
    }

    /// Returns whether a run has been given up after a repair. That holds even if the user has stopped it since.
    pub fn is_given_up(&self, run: u32) -> bool {
        self.repairs.lock().gives_up(run)
    }

    /// Returns whether any plugin repairs itself. A run that is reopened has been compared and published already.
    fn watches_for_repairs(&self) -> bool {
        let is_reopened = matches!(self.open_mode, OpenMode::Reopen | OpenMode::RetryFailed);
        !is_reopened && self.config.plugins.iter().any(|plugin| plugin.repairs_itself)
    }

    /// Returns whether a database output that is behind should keep the run open.
    ///
    /// A database that stays down must not keep the same run open for ever. So a run is not kept open a second time,
    /// nor at all if a schedule is waiting to start the next.
    fn waits_for_databases(&self, opened: &OpenedRun) -> bool {
        let stats = &opened.run.stats;
        let was_kept_open = opened.resumed && stats.queued() == 0 && stats.dequeued > 0;
        !self.has_later_runs && !was_kept_open
    }

    /// Returns what the stages read, with the run's optional parts attached.
    fn context<S: Store>(&self, store: &S, opened: &OpenedRun, fetcher: &Arc<HttpFetcher>) -> anyhow::Result<Context> {
        let config = &self.config;
        let plugins = Arc::clone(&self.plugins);
        let mut context = Context::new(
            Arc::clone(config),
            plugins,
            opened.run.fingerprint_key,
            &self.engine.0.browsers,
            &self.engine.0.extraction_pool,
        );
        context.has_history = opened.run.stats.fetched_any();
        for host in &opened.adopted {
            context.scope.adopt(host);
        }

        let recent_pages = Arc::clone(&self.recent_pages);
        context.page_observer = Some(Box::new(move |page, plugins_with_output| {
            recent_pages.add(page, plugins_with_output.iter().map(String::as_str));
        }));
        // A worker's machine has only a part of each earlier archive.
        if config.crawl.archive && !S::IS_SHARED {
            context.previous_responses =
                Some(Arc::new(ResponseCache::from_runs_before(&config.state.folder, opened.run.number)?));
        }
        if !config.revisits.is_empty() {
            let runs = store.runs();
            revisit::remember_earlier_runs(&*runs, &opened.run, config, &context.extractor.chain())?;
            context.known_pages = Some(KnownPages::new(config, runs, &opened.run)?);
        }
        if !config.downloads.0.is_empty() {
            context.downloader = Some(Downloader::new(config, store.runs())?);
        }
        context.enricher = self.survey.enricher(config, fetcher)?;
        Ok(context)
    }
}
