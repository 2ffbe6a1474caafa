//! `engine notify --test`: sends a test message to every `[[notify]]` table. It touches no state.

use anyhow::{Result, bail};
use clap::Args;
use scrape_core::policy::domain::host_of;
use scrape_core::text::counted;

use super::ConfigArguments;
use super::errors::usage_error;
use crate::job::JobOptions;
use crate::monitor::notify::Sender;
use crate::{Engine, EngineOptions};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    config: ConfigArguments,
    /// Send a message that is marked as a test to every destination
    #[arg(long, required = true)]
    test: bool,
}

/// Runs the command.
pub fn run(arguments: &Arguments) -> Result<()> {
    let engine = Engine::new(EngineOptions::default())?;
    let options = JobOptions { never_crawls: true, ..JobOptions::default() };
    let job = engine.job_with_options(arguments.config.source(), options)?;
    let config = job.config();

    if let Some(heartbeat) = &config.heartbeat {
        let host = host_of(&heartbeat.url);
        tracing::info!("The heartbeat at {host} is not requested, because that would hide a missed run.");
    }
    if config.notifications.is_empty() {
        let message = format!("{} has no [[notify]] table to test", arguments.config.path().display());
        return Err(usage_error(message, "add one, with a `webhook` or an `email`"));
    }

    let fetcher = engine.fetcher(config, 1, None)?;
    let sender = Sender { config, fetcher: &fetcher, runtime: engine.runtime() };
    let mut failed_count = 0;
    for (index, notify) in config.notifications.iter().enumerate() {
        let table = format!("[[notify]] {}, {}", index + 1, notify.destination);
        match sender.send_test(&notify.destination) {
            Ok(()) => tracing::info!("{table}: delivered"),
            Err(reason) => {
                tracing::error!("{table}: not delivered: {reason}");
                failed_count += 1;
            }
        }
    }

    if failed_count > 0 {
        bail!("{failed_count} of {} failed", counted(config.notifications.len() as u64, "test message"));
    }
    Ok(())
}
