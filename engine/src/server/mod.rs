//! The dashboard. It reads what is committed, looks at snapshots and moves the controls, and only when a browser asks.
//! So the crawl never waits for it, and does not know that it exists.

mod access;
mod assets;
mod commands;
mod feed;
mod fold;
mod graph;
mod http;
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
use tokio::sync::watch;

use crate::crawl::{Controls, Snapshot, Stop};
use crate::store::Runs;
use scrape_core::config::ChangeFields;

/// The crawl that is shown.
pub struct Crawl {
    pub name: String,
    pub runs: Arc<dyn Runs>,
    pub change_fields: ChangeFields,
    /// None if this process does not run it.
    pub helm: Option<Helm>,
}

/// A process's hold on its crawl, over all of its runs.
#[derive(Clone, Default)]
pub struct Helm {
    pub stop: watch::Sender<Option<Stop>>,
    pub controls: watch::Sender<Controls>,
    pub live: watch::Sender<Option<Live>>,
}

/// The run that is being crawled.
pub struct Live {
    pub run: u32,
    pub snapshots: watch::Receiver<Option<Snapshot>>,
}

impl Crawl {
    fn snapshot(&self, run: u32) -> Option<Snapshot> {
        let live = self.helm.as_ref()?.live.borrow();
        live.as_ref().filter(|live| live.run == run)?.snapshots.borrow().clone()
    }

    fn is_paused(&self) -> bool {
        self.helm.as_ref().is_some_and(|helm| helm.controls.borrow().is_paused)
    }
}

/// Serves on a thread of its own, and returns the URL to open.
pub fn start(listener: TcpListener, crawl: Crawl) -> Result<String> {
    let door = access::Door::new(listener.local_addr()?)?;
    let url = door.url();
    http::start(listener, door, routes::Routes::new(crawl))?;
    Ok(url)
}
