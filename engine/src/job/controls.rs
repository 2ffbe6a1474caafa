//! Steering a job from outside, and what the job knows of its present and last run.

use scrape_core::config::{MIN_RATE, seeds};
use scrape_core::model::Timestamp;
use scrape_core::policy::domain::{host_of, strip_login};
use scrape_core::policy::traps::MAX_URL_BYTES;
use scrape_core::text;
use scrape_sandbox::PluginState;
use tokio::sync::watch;
use url::Url;

use super::{Error, Progress};
use crate::crawl::{Controls, ManualRequest, Snapshot, StopReason};

/// How many links deep a manual request may go.
const MAX_MANUAL_DEPTH: u8 = 10;

/// Pauses, stops and steers a job. Its clones control the same job, and a pause or a rate holds from run to run.
#[derive(Clone)]
pub struct JobControls {
    pub(super) crawl: watch::Sender<Controls>,
    pub(super) activity: watch::Sender<Activity>,
}

/// What a job is doing, and what its schedule needs to know of its last run.
#[derive(Default)]
pub struct Activity {
    pub active_run: Option<ActiveRun>,
    /// The kind of error that the last run ended in, if it is one that a schedule does not go on after.
    pub last_fatal_error: Option<FatalError>,
    /// Whether the last run ended in any error.
    pub last_run_failed: bool,
    /// How many times [`JobControls::stop`] has been called. A schedule ends when this changes.
    pub stop_count: u64,
    /// When the last run began, if workers share it.
    pub shared_run_started_at: Option<Timestamp>,
    /// The number of the run that was crawled last, and its plugins as they were when the crawling ended.
    pub last_plugins: Option<(u32, Vec<PluginState>)>,
}

/// The run that a job has going on.
pub struct ActiveRun {
    pub stop: watch::Sender<Option<StopReason>>,
    pub progress: watch::Receiver<Progress>,
}

/// An error after which a schedule ends.
#[derive(Clone, Copy, PartialEq)]
pub enum FatalError {
    /// Another run would be harmful or useless: the login was refused, or the records have no reader.
    Always,
    /// The config or the state cannot be used. A schedule that has once worked waits for that to be fixed.
    OnFirstRun,
}

impl JobControls {
    pub(crate) fn new() -> Self {
        Self { crawl: watch::Sender::default(), activity: watch::Sender::default() }
    }

    /// Returns whether a run is going on.
    pub(crate) fn is_running(&self) -> bool {
        self.activity.borrow().active_run.is_some()
    }

    /// Lets the requests in flight finish, and starts no more until [`Self::resume`].
    pub fn pause(&self) {
        self.crawl.send_modify(|controls| controls.is_paused = true);
    }

    /// Ends a pause.
    pub fn resume(&self) {
        self.crawl.send_modify(|controls| controls.is_paused = false);
    }

    /// Returns whether the job is paused.
    pub fn is_paused(&self) -> bool {
        self.crawl.borrow().is_paused
    }

    /// Stops the run that is going on, if there is one, and ends the job's schedules. The job can be started again.
    ///
    /// Unlike [`RunHandle::stop`](super::RunHandle::stop), it can be called while something is waiting for the run.
    pub fn stop(&self) {
        self.activity.send_modify(|activity| {
            activity.stop_count += 1;
            if let Some(run) = &activity.active_run {
                run.stop.send_replace(Some(StopReason::Requested));
            }
        });
    }

    /// Sets a host's rate, in requests a second, in place of the configured one. `None` is no limit. If overload has
    /// slowed the host, it returns to this rate at once.
    ///
    /// It fails with [`Error::InvalidArgument`] for a rate of less than one request a day, or a bad host name.
    pub fn set_rate(&self, host: &str, rate: Option<f64>) -> Result<(), Error> {
        if rate.is_some_and(|rate| !rate.is_finite() || rate < MIN_RATE) {
            let message = format!("a rate must be at least {MIN_RATE:.7} a second, which is one request a day");
            return Err(Error::InvalidArgument(message));
        }
        // A URL gives the name in the form that the crawl knows it by: in lower case, and in ASCII.
        let url = Url::parse(&format!("http://{host}/"))
            .map_err(|_| Error::InvalidArgument(format!("`{host}` is not a host name")))?;
        self.crawl.send_modify(|controls| {
            controls.rates.insert(host_of(&url).to_owned(), rate);
            controls.newly_set_rates.insert(host_of(&url).to_owned());
        });
        Ok(())
    }

    /// Asks for a page ahead of the queue, whatever the scope and page limits say, and for the pages within `depth`
    /// links of it. It returns the URL as it will be requested.
    ///
    /// If no run is going on, the next one fetches the page, and a schedule reopens the latest run to do so at once.
    /// It fails with [`Error::InvalidArgument`] for a URL that cannot be crawled, or a depth of more than 10.
    pub fn request_page(&self, url: &str, depth: u8) -> Result<String, Error> {
        let mut url = seeds::parse_url(url.trim())
            .map_err(|reason| Error::InvalidArgument(format!("that address cannot be used: {reason}")))?;
        if depth > MAX_MANUAL_DEPTH || url.as_str().len() > MAX_URL_BYTES {
            let max_size = text::size(MAX_URL_BYTES);
            let message = format!("the depth is over {MAX_MANUAL_DEPTH}, or the address over {max_size}");
            return Err(Error::InvalidArgument(message));
        }

        strip_login(&mut url);
        let requested = url.to_string();
        self.crawl.send_modify(|controls| controls.manual_requests.push(ManualRequest { url, depth }));
        Ok(requested)
    }

    /// Waits until a page has been requested that no run has taken yet.
    pub(crate) async fn page_requested(&self) {
        // `self` holds the sender, so the channel cannot close.
        _ = self.crawl.subscribe().wait_for(|controls| !controls.manual_requests.is_empty()).await;
    }

    /// Drops the pages that have been requested and that no run has taken.
    pub(crate) fn forget_requested_pages(&self) {
        self.crawl.send_modify(|controls| controls.manual_requests.clear());
    }

    /// Returns whether the run that is going on has been asked to stop.
    pub(crate) fn is_stopping(&self) -> bool {
        self.activity.borrow().active_run.as_ref().is_some_and(|run| run.stop.borrow().is_some())
    }

    /// Returns the state of the numbered run's plugins, if this job is crawling that run or has crawled it last.
    pub(crate) fn plugin_states(&self, run: u32) -> Option<Vec<PluginState>> {
        if let Some(snapshot) = self.snapshot(run) {
            return Some(snapshot.plugins);
        }
        let (last_run, states) = self.activity.borrow().last_plugins.clone()?;
        (last_run == run).then_some(states)
    }

    /// Returns the latest snapshot of the numbered run, if this job is crawling it now.
    pub(crate) fn snapshot(&self, run: u32) -> Option<Snapshot> {
        let activity = self.activity.borrow();
        let progress = activity.active_run.as_ref()?.progress.borrow();
        if progress.run() != Some(run) {
            return None;
        }
        progress.live.as_ref().map(|live| live.snapshot.clone())
    }
}
