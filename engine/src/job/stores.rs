//! Choosing between the store in a folder and the store in PostgreSQL, for a crawl or a replay.

use scrape_core::config::Config;

use crate::store::OpenMode;
use crate::store::postgres::JoinOptions;

/// Returns the options for opening or joining a run in PostgreSQL, or `None` if the config's state is a folder.
pub fn join_options<'a>(config: &'a Config, open_mode: OpenMode, plugin_digest: &'a str) -> Option<JoinOptions<'a>> {
    let (address, crawl) = config.state.database.as_ref()?;
    Some(JoinOptions {
        address,
        crawl,
        folder: &config.state.folder,
        open_mode,
        seed_flags: &config.start.seed_flags,
        settings: &config.shared,
        plugin_digest,
        has_global_rate: config.global_rate.rate.is_some(),
        previous_membership: None,
    })
}
