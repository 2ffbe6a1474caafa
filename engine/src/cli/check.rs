//! `engine check`: checks everything that `engine run` checks. It makes no request and touches no state.

use anyhow::Result;
use clap::Args;
use scrape_core::config::Destination;
use scrape_core::text::counted;

use super::ConfigArguments;
use crate::{Engine, EngineOptions};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    config: ConfigArguments,
}

/// Runs the command.
pub fn run(arguments: &Arguments) -> Result<()> {
    // Making a job checks the config and loads its plugins.
    let job = Engine::new(EngineOptions::default())?.job(arguments.config.source())?;
    let config = job.config();
    if let Some(survey) = &config.survey {
        crate::survey::check_files(survey)?;
    }

    let webhook_count =
        config.notifications.iter().filter(|notify| matches!(notify.destination, Destination::Webhook(_))).count();
    let counts = [
        (config.start.seed_count as usize, "seed"),
        (config.start.input_row_count as usize, "input row"),
        (config.start.sitemaps.len(), "sitemap"),
        (config.plugins.len(), "plugin"),
        (config.outputs.len(), "output"),
        (config.checks.len(), "check"),
        (webhook_count, "webhook"),
        (config.notifications.len() - webhook_count, "email alert"),
        (config.heartbeat.iter().count(), "heartbeat"),
    ];
    let mut contents = Vec::new();
    for (count, noun) in counts {
        if count > 0 {
            contents.push(counted(count as u64, noun));
        }
    }
    tracing::info!("{} is valid: {}.", arguments.config.path().display(), contents.join(", "));
    Ok(())
}
