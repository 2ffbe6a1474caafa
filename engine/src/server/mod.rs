//! The HTTP servers: the dashboard of one crawl, and the routes of `engine serve`. A server reads committed data and
//! snapshots, and changes a job's controls, only when a client asks. A crawl therefore never waits for it.

mod api;
mod assets;
mod auth;
mod closing;
mod commands;
mod events;
mod graph;
mod http;
mod metrics;
mod overview;
mod picker;
mod playground;
mod plugins;
mod preview;
mod query;
mod recently_used;
mod records;
mod routes;
pub mod service;
mod timeline;
mod view;

use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::Router;
use axum::extract::Request;
use scrape_core::config::{ChangeFields, PluginLabels};
use scrape_sandbox::Sandbox;

use self::api::{ApiError, ApiRequest, blocking};
pub use self::auth::Auth;
use self::http::Limits;
pub use self::picker::{OpenPages, Picker};
use self::routes::Routes;
use crate::JobControls;
use crate::crawl::Snapshot;
use crate::log::{Line, LogBuffer};
use crate::store::{Run, Runs, StoredRun};

const DASHBOARD_LIMITS: Limits = Limits { connections: 48, last_response_time: Duration::from_secs(15) };

/// The crawl that the dashboard shows.
pub struct Crawl {
    /// The crawl's name.
    pub name: String,
    /// The crawl's stored runs.
    pub runs: Arc<dyn Runs>,
    /// The record fields whose changes are reported.
    pub change_fields: ChangeFields,
    /// The query parameters that do not make two URLs different.
    pub ignore_params: Vec<String>,
    /// The names under which the plugins are shown.
    pub plugin_labels: PluginLabels,
    /// The job that runs the crawl. It is `None` if this process does not run it, and the dashboard then only reads.
    pub job: Option<RunningJob>,
    /// The sandbox in which the playground runs scripts.
    pub sandbox: Sandbox,
    /// The crawl's latest messages.
    pub log: LogBuffer,
    /// The view in which a user points at values.
    pub picker: Picker,
}

/// The controls of a crawl that this process runs.
pub struct RunningJob {
    /// Pauses the crawl, sets its rates and queues manual requests.
    pub controls: JobControls,
    /// Stops the run. If the process runs no other crawl, it then ends.
    pub stop: Arc<dyn Fn() + Send + Sync>,
}

impl Crawl {
    /// Returns the latest snapshot of the numbered run, if this process is crawling it.
    fn snapshot(&self, run: u32) -> Option<Snapshot> {
        self.job.as_ref()?.controls.snapshot(run)
    }

    fn is_paused(&self) -> bool {
        self.job.as_ref().is_some_and(|job| job.controls.is_paused())
    }

    /// Returns the messages that were logged about a run, the oldest first.
    ///
    /// They end where the next run begins. The first run that this process has opened also has those from before it.
    fn messages_of(&self, stored: &StoredRun) -> Result<Vec<Line>> {
        let run = stored.run();
        let numbers = self.runs.numbers()?;
        let find = |number: Option<&u32>| number.map_or(Ok(None), |&number| self.runs.run(number));
        let previous = find(numbers.iter().rfind(|&&number| number < run.number))?;
        let next = find(numbers.iter().find(|&&number| number > run.number))?;

        let has_been_opened_here = |run: &Run| run.opened_at >= self.log.started_at;
        if next.is_some() && !has_been_opened_here(run) {
            return Ok(Vec::new());
        }
        let is_first = previous.is_none_or(|previous| !has_been_opened_here(&previous));
        Ok(self.log.lines(|line| {
            (is_first || line.time >= run.started_at) && next.as_ref().is_none_or(|next| line.time < next.started_at)
        }))
    }
}

/// A dashboard that is being served, which it is until the process ends.
pub struct Dashboard {
    /// The URL to open, which includes the token.
    pub url: String,
    routes: Arc<Routes>,
}

impl Dashboard {
    /// Tells any browser that is watching that the process is about to end, and gives it time to read the final state.
    pub fn close(self) {
        self.routes.closing.wait_for_browser();
    }
}

/// Starts to serve one crawl's dashboard on a new thread.
pub fn start(listener: TcpListener, crawl: Crawl) -> Result<Dashboard> {
    let routes = Arc::new(Routes::new(crawl));
    let served_routes = Arc::clone(&routes);
    let respond = move |request: Request| served_routes.respond(request.uri().path().to_owned(), request);
    Ok(Dashboard { url: start_with_token(listener, Router::new().fallback(respond))?, routes })
}

/// Starts to serve the picker alone, and returns the URL to open.
pub fn start_picker(listener: TcpListener, picker: Picker) -> Result<String> {
    let picker = Arc::new(picker);
    let respond = async move |request: Request| {
        let request = ApiRequest::read(request.uri().path().to_owned(), request).await?;
        blocking(move || match request.path.as_str() {
            "/" => Ok(assets::page("learn.js", &request.access)),
            path if path.starts_with(picker::PATH_PREFIX) => picker.handle(&request),
            path => Ok(assets::file(path).ok_or_else(|| ApiError::not_found("there is no such page"))?),
        })
        .await
    };
    start_with_token(listener, Router::new().fallback(respond))
}

fn start_with_token(listener: TcpListener, router: Router) -> Result<String> {
    let auth = Auth::for_dashboard(listener.local_addr()?)?;
    let url = auth.url();
    http::start(listener, auth, router, DASHBOARD_LIMITS)?;
    Ok(url)
}
