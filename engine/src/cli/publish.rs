//! `engine publish`: delivers a run that was held back to the outputs that have `publish = "passed"`.

use anyhow::Result;
use clap::Args;
use scrape_core::config::Publish;

use super::ConfigArguments;
use super::errors::usage_error;
use crate::job::{JobOptions, publish_by_hand};
use crate::{Engine, EngineOptions};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    config: ConfigArguments,
    /// The run's number [default: the latest that has finished with any page]
    #[arg(long, value_name = "N")]
    run: Option<u32>,
}

/// Runs the command.
pub fn run(arguments: &Arguments) -> Result<()> {
    let engine = Engine::new(EngineOptions::default())?;
    let options = JobOptions { never_crawls: true, ..JobOptions::default() };
    let job = engine.job_with_options(arguments.config.source(), options)?;
    let config = job.config();

    let mut targets = Vec::new();
    for output in &config.outputs {
        if output.publish == Publish::Passed {
            targets.push(output.target.to_string());
        }
    }
    if targets.is_empty() {
        let message = "no [[output]] has publish = \"passed\", so no run is ever held back";
        return Err(usage_error(message, "to write a stored run somewhere, use `engine export --to`"));
    }

    let number = publish_by_hand(&engine, config, arguments.run)?;
    tracing::info!("Published run {number} to {}.", targets.join(", "));
    Ok(())
}
