//! The task that looks after one crawl: it checks the config after each change, and starts each run that is due.
//!
//! It waits for a run to end before it plans the next, so runs of one crawl never overlap.

use std::sync::Arc;
use std::time::{Duration, Instant};

use scrape_core::model::Timestamp;
use scrape_core::text::{counted, grouped};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};
use tracing::Span;

use super::crawl::ServedCrawl;
use super::definition::Definition;
use super::planner::{Ending, LatestRun, Planner, Situation, Trigger};
use super::schedule_file::{self, Followed};
use crate::job::served::ServedJob;
use crate::monitor::health::Problem;
use crate::{ConfigSource, Engine, Error, RunHandle, RunReport, StartMode};

/// The longest wait between plans. Timers ignore a change of the clock, and so does the time that a machine sleeps.
const MAX_WAIT: Duration = Duration::from_secs(30);
/// The same for shared state, in which another server may start a run that this one should join.
const MAX_WAIT_IF_SHARED: Duration = Duration::from_secs(5);
/// The wait while another process has the crawl open, or its config is being written.
const SHORT_WAIT: Duration = Duration::from_secs(1);
/// How often plugins that cannot be loaded are tried again, although no file that is watched has changed.
const RECHECK_INTERVAL: Duration = Duration::from_secs(60);

/// The state of one crawl's task.
pub struct Supervisor {
    engine: Engine,
    crawl: Arc<ServedCrawl>,
    plugin_checks: Arc<Semaphore>,
    planner: Planner,
    /// The reading of the config that the plans are for.
    definition: Arc<Definition>,
    /// When the config is to be checked next, if it is.
    check_at: Option<Instant>,
    /// The config's problem as it was last reported.
    reported_problem: Option<Problem>,
    /// What the schedule's file holds.
    stored_followed: Option<Followed>,
}

impl Supervisor {
    /// Prepares to look after a crawl.
    pub fn new(engine: &Engine, crawl: &Arc<ServedCrawl>, plugin_checks: &Arc<Semaphore>) -> Self {
        let definition = crawl.definition();
        let stored_followed = schedule_file::read(&definition.config.state.folder);
        Self {
            engine: engine.clone(),
            crawl: Arc::clone(crawl),
            plugin_checks: Arc::clone(plugin_checks),
            planner: Planner::new(stored_followed.clone()),
            definition,
            check_at: Some(Instant::now()),
            reported_problem: None,
            stored_followed,
        }
    }

    /// Looks after the crawl until it is retired.
    pub async fn run(mut self) {
        while !self.crawl.activity().is_retired {
            self.follow_definition();
            if let Some(wait) = self.start_run_if_due().await {
                self.wait(wait).await;
            }
        }
    }

    fn follow_definition(&mut self) {
        let definition = self.crawl.definition();
        if Arc::ptr_eq(&definition, &self.definition) {
            return;
        }
        if definition.changed_at != self.definition.changed_at {
            tracing::info!("The config has changed.");
        }
        self.definition = definition;
        self.check_at = Some(Instant::now());
        self.planner.on_config_changed(Timestamp::now());
    }

    /// Makes a run if one is due or has been asked for. Otherwise it returns how long to wait before the next plan.
    async fn start_run_if_due(&mut self) -> Option<Duration> {
        if self.crawl.activity().problem().is_some() {
            self.crawl.activity().request = None;
            self.crawl.controls.forget_requested_pages();
            return Some(MAX_WAIT);
        }
        // A run reads the config for itself, and must not find one that is half written or has not been admitted.
        if self.definition.is_outdated() {
            return Some(SHORT_WAIT);
        }
        if self.crawl.activity().request.is_some() {
            self.make_run(StartMode::Resume, Trigger::Request, None).await;
            return None;
        }

        let definition = Arc::clone(&self.definition);
        let latest = self.read_latest_run().await;
        let is_shared = definition.config.state.database.is_some();
        let now = Timestamp::now();
        let schedule = definition.config.schedule.as_ref();
        let situation =
            Situation { schedule, config_changed_at: definition.changed_at, is_shared, latest: latest.as_ref(), now };
        let plan = self.planner.plan(&situation);
        self.crawl.activity().retry_at = self.planner.retry_at();
        self.store_followed().await;

        if let Some(trigger) = plan.start {
            self.make_run(StartMode::Resume, trigger, latest.map(|latest| latest.last_finished_number())).await;
            return None;
        }
        let max_wait = if is_shared { MAX_WAIT_IF_SHARED } else { MAX_WAIT };
        Some(match plan.next_run_at {
            Some(time) if time > now => time.since(Timestamp::now()).min(max_wait),
            Some(_) => SHORT_WAIT,
            None if latest.is_some_and(|latest| latest.is_open) => SHORT_WAIT,
            None => max_wait,
        })
    }

    /// Returns `None` if the state cannot be read. The next attempt to run then fails, and reports why.
    async fn read_latest_run(&self) -> Option<LatestRun> {
        let config = Arc::clone(&self.definition.config);
        let state = self.definition.state.as_ref()?;
        state.read(self.engine.runtime(), move |runs| LatestRun::read(runs, &config)).await.ok()
    }

    async fn store_followed(&mut self) {
        if self.planner.followed == self.stored_followed {
            return;
        }
        self.stored_followed = self.planner.followed.clone();
        let Some(followed) = self.stored_followed.clone() else { return };
        let Some(state) = &self.definition.state else { return };
        let stored = state.read(self.engine.runtime(), move |runs| schedule_file::write(runs.folder(), &followed));
        if let Err(error) = stored.await {
            tracing::warn!("a run that is missed while the server is down may not be made up for: {error:#}");
        }
    }

    /// Waits until there is a reason to plan again. The config is checked meanwhile, if it needs to be.
    async fn wait(&mut self, duration: Duration) {
        let crawl = Arc::clone(&self.crawl);
        tokio::select! {
            biased;
            () = crawl.changed.notified() => {}
            turn = turn_to_check(self.check_at, Arc::clone(&self.plugin_checks)) => self.check_config(turn).await,
            () = crawl.controls.page_requested() => {
                if crawl.activity().problem().is_none() {
                    self.make_run(StartMode::Reopen, Trigger::Request, None).await;
                }
            }
            () = tokio::time::sleep(duration) => {}
        }
    }

    fn job(&self) -> ServedJob {
        ServedJob::new(
            &self.engine,
            ConfigSource::file(&self.definition.path),
            &self.definition.config,
            &self.crawl.controls,
        )
    }

    /// Loads the plugins, and reports it if the config has stopped or started being usable.
    async fn check_config(&mut self, turn: Option<OwnedSemaphorePermit>) {
        self.check_at = None;
        // The next reading of the config brings another check.
        if self.definition.is_outdated() {
            return;
        }
        let mut problem = self.definition.problem();
        if problem.is_none() {
            let job = self.job();
            problem = blocking(move || job.find_config_problem()).await.flatten();
            let mut activity = self.crawl.activity();
            // The file may have been written again meanwhile, and is then checked once that has ended.
            if !Arc::ptr_eq(&activity.definition, &self.definition) {
                return;
            }
            activity.plugin_problem.clone_from(&problem);
            self.check_at = problem.is_some().then(|| Instant::now() + RECHECK_INTERVAL);
        }
        drop(turn);

        if problem != self.reported_problem {
            match (&self.definition.mistakes, &problem) {
                (Some(mistakes), _) => tracing::error!("{mistakes}"),
                (None, Some(problem)) => tracing::error!("error: {}", problem.message()),
                (None, None) => tracing::info!("The config can be used again."),
            }
        }
        self.reported_problem.clone_from(&problem);
        if self.has_health().await {
            let job = self.job();
            blocking(move || job.report_config(problem)).await;
        }
    }

    /// Returns false for a file that has never been a working crawl. Nothing is stored or sent about such a file.
    async fn has_health(&self) -> bool {
        if self.definition.state.is_none() {
            return false;
        }
        self.definition.has_been_valid || self.read_latest_run().await.is_some_and(|latest| latest.number > 0)
    }

    /// Starts a run, waits for it to end, and tells the planner how it did.
    async fn make_run(&mut self, mode: StartMode, trigger: Trigger, unless_finished_after: Option<u32>) {
        let attempt_at = Timestamp::now();
        let (started, request) = {
            // Holding the lock ensures that a crawl which is being retired either starts no run, or has it stopped.
            let mut activity = self.crawl.activity();
            if activity.is_retired {
                return;
            }
            activity.is_running = true;
            activity.retry_at = None;
            (self.job().start(mode, unless_finished_after), activity.request.take())
        };
        let result = match started {
            Ok(run) => wait_for_run(run, request).await,
            Err(error) => Err(error),
        };

        if result.is_err() {
            // Otherwise the run would at once be reopened for these, and meet the same error.
            self.crawl.controls.forget_requested_pages();
        }
        if matches!(result, Err(Error::Config(_))) {
            self.check_at = Some(Instant::now());
        }
        if trigger == Trigger::Schedule
            && let Some(schedule) = &self.definition.config.schedule
            && !self.crawl.activity().is_retired
        {
            self.planner.on_scheduled_attempt(schedule, attempt_at);
        }
        self.planner.on_ended(log_ending(&result), attempt_at, Timestamp::now());
        self.store_followed().await;
        self.crawl.activity().is_running = false;
    }
}

/// Waits until `check_at`, and then until no other config is being checked. With no time, it waits for ever.
async fn turn_to_check(check_at: Option<Instant>, turns: Arc<Semaphore>) -> Option<OwnedSemaphorePermit> {
    match check_at {
        Some(time) => tokio::time::sleep_until(time.into()).await,
        None => std::future::pending().await,
    }
    turns.acquire_owned().await.ok()
}

/// Runs work that blocks, inside the crawl's span. It returns `None` if the work panics.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
    let span = Span::current();
    tokio::task::spawn_blocking(move || span.in_scope(work)).await.ok()
}

/// Tells whoever asked for the run its number, once it has one, and waits for the run to end.
async fn wait_for_run(run: RunHandle, request: Option<oneshot::Sender<u32>>) -> Result<RunReport, Error> {
    if let Some(request) = request {
        let number =
            run.progress().wait_for(|progress| progress.run().is_some()).await.ok().and_then(|progress| progress.run());
        if let Some(number) = number {
            // The client may have stopped waiting.
            _ = request.send(number);
        }
    }
    run.wait().await
}

/// Says how an attempt has ended, and returns that.
fn log_ending(result: &Result<RunReport, Error>) -> Ending {
    match result {
        Ok(report) => log_report(report),
        Err(Error::Stopped) => Ending::Stopped,
        Err(Error::LoginRejected(reason)) => {
            tracing::error!("error: {reason}\nThe crawl waits until its config changes, or someone asks for a run.");
            Ending::LoginRefused
        }
        Err(Error::Config(mistakes)) => {
            tracing::error!("{mistakes}");
            Ending::Error
        }
        Err(error) => {
            let causes: Vec<String> = anyhow::Chain::new(error).map(ToString::to_string).collect();
            tracing::error!("error: {}\nNothing is lost, and the run will be tried again.", causes.join(": "));
            Ending::Error
        }
    }
}

fn log_report(report: &RunReport) -> Ending {
    let number = report.run();
    let counts = report.counts();
    let reused = if counts.reused > 0 { format!(" {} reused,", grouped(counts.reused)) } else { String::new() };
    let counts = format!(
        "{} fetched, {} failed,{reused} {}",
        counted(counts.fetched, "page"),
        grouped(counts.failed),
        counted(counts.records, "record")
    );
    if !report.is_finished() {
        tracing::info!("Run {number} has stopped: {counts}.");
        return Ending::Stopped;
    }

    tracing::info!("Run {number} has finished: {counts}.");
    for problem in report.problems() {
        tracing::warn!("{}: {}", problem.cause(), problem.message());
    }
    if let Some(error) = report.pruning_error() {
        tracing::warn!("{error}");
    }
    Ending::Finished
}
