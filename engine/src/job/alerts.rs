//! Sends a crawl's alerts and its heartbeat, with an HTTP client that is made for the purpose.

use std::sync::Arc;

use anyhow::Result;
use scrape_core::config::Config;

use super::Engine;
use crate::monitor::notify::Sender;

/// Calls `send` with a sender for the config's destinations. `run` is the run that the alerts are about, or 0.
pub fn with_sender<T>(engine: &Engine, config: &Arc<Config>, run: u32, send: impl FnOnce(&Sender) -> T) -> Result<T> {
    let fetcher = engine.fetcher(config, run, None)?;
    Ok(send(&Sender { config, fetcher: &fetcher, runtime: engine.runtime() }))
}
