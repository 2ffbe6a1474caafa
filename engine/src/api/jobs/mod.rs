//! The crawls and batches of callers. Each is an ordinary crawl with one run, in a state folder of its own.

mod job;
mod plan;
mod results;
mod stored;

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use parking_lot::Mutex;
use scrape_core::disk;
use scrape_core::model::Timestamp;
use scrape_core::text::hex;
use serde::{Deserialize, Serialize};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use self::job::CallerJob;
pub use self::job::JobReport;
use self::plan::Plan;
pub use self::results::JobErrors;
pub use self::stored::JobStatus;
use self::stored::StoredJob;
use super::{Api, CallError, Fields};
use crate::job::served::ServedJob;
use crate::service::Service;
use crate::{Error, StartMode};

const MAX_RUNNING: u32 = 16;
const MAX_KEPT: usize = 10_000;
/// How many of the jobs that have ended the dashboard lists.
const MAX_SHOWN: usize = 20;
const EXPIRY_INTERVAL: Duration = Duration::from_secs(60);

/// What a job fetches.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum JobKind {
    /// The pages that one URL leads to.
    Crawl,
    /// A list of URLs.
    Batch,
}

/// A job that has been started.
pub struct Started {
    /// Its id.
    pub id: String,
    /// The entries of a batch that are no URLs.
    pub invalid_urls: Vec<String>,
}

/// The jobs of one server.
pub struct Jobs {
    api: Arc<Api>,
    /// Lists the jobs in the dashboard.
    service: Arc<Service>,
    /// The folder that has a folder for each job.
    folder: PathBuf,
    by_id: Mutex<HashMap<String, Arc<CallerJob>>>,
    /// Each run holds one of these.
    running: Arc<Semaphore>,
    is_shutting_down: AtomicBool,
}

impl Jobs {
    /// Opens the jobs in `folder`, which need not exist, and resumes those that have not ended. It blocks.
    pub fn open(api: &Arc<Api>, service: &Arc<Service>, folder: PathBuf) -> Result<Arc<Self>> {
        let jobs = Arc::new(Self {
            api: Arc::clone(api),
            service: Arc::clone(service),
            folder,
            by_id: Mutex::default(),
            running: Arc::new(Semaphore::new(MAX_RUNNING as usize)),
            is_shutting_down: AtomicBool::new(false),
        });
        jobs.load().with_context(|| format!("cannot read {}", jobs.folder.display()))?;
        jobs.remove_expired();
        jobs.restore();

        let weak_jobs = Arc::downgrade(&jobs);
        api.engine.runtime().spawn(async move {
            loop {
                tokio::time::sleep(EXPIRY_INTERVAL).await;
                let Some(jobs) = weak_jobs.upgrade() else { return };
                _ = tokio::task::spawn_blocking(move || jobs.remove_expired()).await;
            }
        });
        Ok(jobs)
    }

    fn load(&self) -> Result<()> {
        for entry in disk::if_present(fs::read_dir(&self.folder))?.into_iter().flatten() {
            let entry = entry?;
            let id = entry.file_name().to_string_lossy().into_owned();
            let job = match StoredJob::load(&entry.path()) {
                Ok(stored) => CallerJob::new(id.clone(), entry.path(), stored),
                Err(error) => {
                    tracing::warn!("{} is left alone, since it is no job: {error:#}", entry.path().display());
                    continue;
                }
            };
            let latest_run = job.runs().and_then(|runs| runs.latest()).unwrap_or_default();
            let is_another_servers = latest_run.is_some_and(|latest| latest.is_open);
            if !is_another_servers {
                self.by_id.lock().insert(id, Arc::new(job));
            }
        }
        Ok(())
    }

    /// Resumes the jobs that have not ended, and lists the latest ones in the dashboard.
    fn restore(self: &Arc<Self>) {
        let mut jobs: Vec<Arc<CallerJob>> = self.by_id.lock().values().cloned().collect();
        jobs.sort_by_cached_key(|job| job.stored().created_at);
        let first_shown = jobs.len().saturating_sub(MAX_SHOWN);
        for (position, job) in jobs.iter().enumerate() {
            let is_wanted = position >= first_shown || job.stored().status == JobStatus::Scraping;
            if is_wanted && let Err(error) = self.restore_job(job) {
                job.end(JobStatus::Failed, Some(format!("the job cannot be resumed: {error:#}")));
            }
        }
    }

    fn restore_job(self: &Arc<Self>, job: &Arc<CallerJob>) -> Result<()> {
        let stored = job.stored();
        let plan = Plan::read(stored.kind, stored::load_request(&job.folder)?, &self.api.settings)?;
        if let Some(links) = &plan.links
            && let Some(url) = results::start_page(&*job.runs()?)?
        {
            links.redirected_start.get_or_init(|| url);
        }
        let served = self.show(job, &plan)?;
        // The server may have been killed between the end of the run and that of the job.
        if job.runs()?.last_finished()?.is_some() {
            job.end(JobStatus::Completed, None);
        }
        if job.stored().status == JobStatus::Scraping {
            ensure!(!stored.has_headers, "the server was restarted, and it does not store a request's `headers`");
            self.run(job, &served, self.take_place()?)?;
        }
        Ok(())
    }

    fn remove_expired(&self) {
        let mut by_id = self.by_id.lock();
        let expired: Vec<_> = by_id.extract_if(|_, job| job.stored().expires_at() <= Timestamp::now()).collect();
        drop(by_id);
        for (_, job) in expired {
            self.service.hide_job(&job.name());
            if let Err(error) = fs::remove_dir_all(&job.folder) {
                tracing::warn!("cannot remove {}: {error}", job.folder.display());
            }
        }
    }

    /// Starts a job. Once this has returned, the job survives a crash.
    pub async fn start(self: &Arc<Self>, kind: JobKind, request: Fields) -> Result<Started, CallError> {
        let place = self.take_place()?;
        let (api, given) = (Arc::clone(&self.api), request.clone());
        let plan = self.api.blocking(move || Plan::read(kind, given, &api.settings)).await?;
        self.api.reader(&plan.page_options).await?;
        if let JobKind::Crawl = kind {
            self.api.check_address(&plan.urls[0]).await?;
        }

        let jobs = Arc::clone(self);
        let store_and_run = move || {
            let job = jobs.store(kind, request, &plan)?;
            let started = jobs.show(&job, &plan).and_then(|served| jobs.run(&job, &served, place));
            started.inspect_err(|error| _ = job.end(JobStatus::Failed, Some(format!("{error:#}"))))?;
            Ok(Started { id: job.id.clone(), invalid_urls: plan.invalid_urls })
        };
        self.api.blocking(store_and_run).await
    }

    fn take_place(&self) -> Result<OwnedSemaphorePermit, CallError> {
        let place = Arc::clone(&self.running).try_acquire_owned();
        place.map_err(|_| CallError::Busy(format!("{MAX_RUNNING} jobs are running, which is the limit")))
    }

    fn store(&self, kind: JobKind, request: Fields, plan: &Plan) -> Result<Arc<CallerJob>, CallError> {
        if self.by_id.lock().len() >= MAX_KEPT {
            return Err(CallError::Busy(format!("{MAX_KEPT} jobs are kept, which is the limit until some expire")));
        }
        let stored = StoredJob {
            kind,
            status: JobStatus::Scraping,
            error: None,
            created_at: Timestamp::now(),
            ended_at: None,
            max_pages: plan.max_pages,
            has_headers: !plan.page_options.headers.is_empty(),
            wants_records: plan.page_options.wants_records,
        };
        let id = new_id()?;
        let folder = self.folder.join(&id);
        stored::save_request(&folder, request)?;
        stored.save(&folder)?;

        let job = Arc::new(CallerJob::new(id.clone(), folder, stored));
        self.by_id.lock().insert(id, Arc::clone(&job));
        Ok(job)
    }

    /// Lists a job in the dashboard, and returns what runs it.
    fn show(&self, job: &CallerJob, plan: &Plan) -> Result<ServedJob> {
        let source = plan.source(&job.name(), &job.folder, &self.api.settings);
        Ok(self.service.show_job(source, &job.controls, MAX_SHOWN)?)
    }

    fn run(self: &Arc<Self>, job: &Arc<CallerJob>, served: &ServedJob, place: OwnedSemaphorePermit) -> Result<()> {
        let run = served.start(StartMode::Resume, None)?;
        let (jobs, job) = (Arc::clone(self), Arc::clone(job));
        self.api.engine.runtime().spawn(async move {
            let (status, error) = match run.wait().await {
                Ok(report) if report.is_finished() => (JobStatus::Completed, None),
                Ok(_) | Err(Error::Stopped) if jobs.is_shutting_down.load(Ordering::SeqCst) => return,
                Ok(_) | Err(Error::Stopped) => (JobStatus::Cancelled, None),
                Err(error) => (JobStatus::Failed, Some(format!("{:#}", anyhow::Error::from(error)))),
            };
            tokio::task::block_in_place(|| job.end(status, error));
            drop(place);
        });
        Ok(())
    }

    /// Calls `work`, which may block, with the job that has this id.
    async fn with_job<T: Send + 'static>(
        &self,
        id: &str,
        work: impl FnOnce(&CallerJob) -> Result<T, CallError> + Send + 'static,
    ) -> Result<T, CallError> {
        let job = self.by_id.lock().get(id).cloned();
        let job = job.ok_or_else(|| CallError::NotFound("there is no such job, or it has expired".to_owned()))?;
        self.api.blocking(move || work(&job)).await
    }

    /// Returns a job's state, with the documents after the first `skip`.
    pub async fn report(&self, id: &str, skip: usize) -> Result<JobReport, CallError> {
        self.with_job(id, move |job| Ok(job.report(skip)?)).await
    }

    /// Returns the pages of a job that have given no document.
    pub async fn errors(&self, id: &str) -> Result<JobErrors, CallError> {
        self.with_job(id, |job| Ok(job.errors()?)).await
    }

    /// Stops a job for good. It keeps the documents that it has.
    pub async fn cancel(&self, id: &str) -> Result<(), CallError> {
        let cancel = |job: &CallerJob| {
            let status = job.end(JobStatus::Cancelled, None);
            job.controls.stop();
            let has_ended = || CallError::Ended("the job has already ended".to_owned());
            (status == JobStatus::Cancelled).then_some(()).ok_or_else(has_ended)
        };
        self.with_job(id, cancel).await
    }

    /// Stops every run, so that the next start resumes it, and waits until all have stopped.
    pub async fn shut_down(&self) {
        self.is_shutting_down.store(true, Ordering::SeqCst);
        // A job that is just being started has no run to stop yet, so the request is repeated.
        let mut all_places = std::pin::pin!(self.running.acquire_many(MAX_RUNNING));
        loop {
            for job in self.by_id.lock().values() {
                job.controls.stop();
            }
            if tokio::time::timeout(Duration::from_millis(100), &mut all_places).await.is_ok() {
                return self.running.close();
            }
        }
    }
}

/// Returns a random UUID, which is the form that Firecrawl's ids have.
fn new_id() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| anyhow!("cannot make an id: {error}"))?;
    // These bits say that it is of version 4.
    bytes[6] = bytes[6] & 0x0f | 0x40;
    bytes[8] = bytes[8] & 0x3f | 0x80;
    Ok([&bytes[..4], &bytes[4..6], &bytes[6..8], &bytes[8..10], &bytes[10..]].map(hex).join("-"))
}
