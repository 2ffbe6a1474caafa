//! `engine check`: everything that `run` checks, with no request and no state.

use anyhow::Result;
use clap::Args;

use super::ConfigArguments;
use crate::{Engine, EngineOptions};
use scrape_core::text::counted;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    config: ConfigArguments,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let job = Engine::new(EngineOptions::default())?.job(arguments.config.source())?;
    let config = job.config();
    config.survey.iter().try_for_each(crate::survey::check_files)?;
    let parts = [
        (config.start.seed_count as usize, "seed"),
        (config.start.sitemaps.len(), "sitemap"),
        (config.plugins.len(), "plugin"),
        (config.outputs.len(), "output"),
        (config.checks.len(), "check"),
        (config.notifications.len(), "webhook"),
    ];
    let parts: Vec<_> =
        parts.iter().filter(|(count, _)| *count > 0).map(|(count, noun)| counted(*count as u64, noun)).collect();
    tracing::info!("{} is valid: {}.", arguments.config.config.display(), parts.join(", "));
    Ok(())
}
