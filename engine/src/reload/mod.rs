//! Swaps plugins while the crawl runs. The crawl only ever sees one whole plugin set replaced by another.
//!
//! - The reloader thread, named `swapper`, watches the config and the plugins' files. It compiles each new version,
//!   gives it a dry run and replaces the plugin set. See [`reloader`].
//! - The sharing thread, named `sharer`, keeps the workers of a shared run on one plugin set. See [`share`].
//! - The crawl's extraction threads only add to [`RecentPages`], and never wait for a plugin to compile.

mod candidate;
mod constant_field;
mod dry_run;
mod recent;
mod reloader;
pub mod repaired;
pub mod share;
mod trial;
pub mod watch;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use scrape_core::config::PluginSpec;
use scrape_core::model::SampleCheck;
use scrape_sandbox::PluginSet;

pub use self::recent::RecentPages;
use self::reloader::Reloader;
use crate::store::AppliedRepairs;

/// Where a crawl's plugins are described.
pub struct Origin {
    /// The config file, or `None` if the config is not in one.
    pub config: Option<PathBuf>,
    /// The `--set` flags.
    pub overrides: Vec<String>,
    /// The config's other settings as they were last read, from
    /// [`RawConfig::non_plugin_settings`](scrape_core::config::RawConfig::apart_from_plugins).
    pub other_settings: String,
    /// The repairs that go over what the config says. The run adds to them.
    pub repairs: Arc<Mutex<AppliedRepairs>>,
}

/// What a new version of a plugin is judged by.
pub struct Criteria {
    /// The pages that it is tried on.
    pub recent_pages: Arc<RecentPages>,
    /// Applies the config's `[[check]]` tables to those pages. It is `None` if the config has none.
    pub check: Option<SampleCheck>,
}

/// Starts the reloader thread, which runs for as long as anything else holds `plugins`. `specs` are the tables that
/// those plugins were loaded from.
pub fn start(origin: Origin, specs: Vec<PluginSpec>, plugins: &Arc<PluginSet>, criteria: Criteria) -> Result<()> {
    let reloader = Reloader::new(origin, specs, plugins, criteria);
    let plugins = Arc::downgrade(plugins);
    let span = tracing::Span::current();
    scrape_sandbox::thread_builder("swapper")
        .spawn(move || {
            let _entered = span.enter();
            reloader.run(&plugins);
        })
        .context("cannot start a thread")?;
    Ok(())
}
