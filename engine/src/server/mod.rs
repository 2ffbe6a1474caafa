//! The dashboard. It reads what is committed, looks at snapshots and moves the controls, and only when a browser asks.
//! So the crawl never waits for it, and does not know that it exists.

mod auth;
mod assets;
mod commands;
mod feed;
mod collapse;
mod graph;
mod http;
pub mod log;
mod metrics;
mod overview;
mod page;
mod playground;
mod preview;
mod records;
mod routes;
mod timeline;
mod view;

use std::net::TcpListener;
use std::sync::Arc;

use anyhow::Result;
use log::LogBuffer;
use scrape_sandbox::Sandbox;

use crate::JobControls;
use crate::crawl::Snapshot;
use crate::store::Runs;
use scrape_core::config::ChangeFields;

/// The crawl that is shown.
pub struct Crawl {
    pub name: String,
    pub runs: Arc<dyn Runs>,
    pub change_fields: ChangeFields,
    /// `None` if this process does not run it.
    pub job: Option<RunningJob>,
    /// Where the playground runs scripts.
    pub sandbox: Sandbox,
    /// The crawl's latest messages.
    pub log: LogBuffer,
}

/// The means to steer a crawl that this process runs.
pub struct RunningJob {
    /// Its pause, rates and manual requests.
    pub controls: JobControls,
    /// Stops the run, and then the process.
    pub stop: Arc<dyn Fn() + Send + Sync>,
}

impl Crawl {
    fn snapshot(&self, run: u32) -> Option<Snapshot> {
        self.job.as_ref()?.controls.snapshot(run)
    }

    fn is_paused(&self) -> bool {
        self.job.as_ref().is_some_and(|job| job.controls.is_paused())
    }
}

/// Serves on a thread of its own, and returns the URL to open.
pub fn start(listener: TcpListener, crawl: Crawl) -> Result<String> {
    let door = auth::Door::new(listener.local_addr()?)?;
    let url = door.url();
    http::start(listener, door, routes::Routes::new(crawl))?;
    Ok(url)
}
