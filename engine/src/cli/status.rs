//! `engine status`: shows the latest run, or the crawls in a folder. It only reads, so it never disturbs a run in
//! progress.

use std::io::{self, Write};

use anyhow::Result;
use clap::Args;
use scrape_core::config::PluginLabels;
use scrape_core::model::Timestamp;
use scrape_core::text::{counted, printable};
use serde_json::Value;

use super::errors::usage_error;
use super::{ConfigArguments, crawl_table, summary};
use crate::job::status::Status;
use crate::monitor::health::HealthRecord;
use crate::service::{Summary, summarise_folder};
use crate::store::Run;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    config: ConfigArguments,
    /// Print one JSON object, or for a folder a list of them
    #[arg(long)]
    json: bool,
}

/// Runs the command.
pub fn run(arguments: &Arguments) -> Result<()> {
    if arguments.config.path().is_dir() {
        return show_folder(arguments);
    }
    let (name, stored) = arguments.config.stored_run(None)?;
    let status = Status::read(&stored)?;
    let text = if arguments.json {
        status.to_json(&name).to_string()
    } else {
        describe_as_text(&name, stored.run(), &status, &arguments.config.raw_config()?.plugin_labels())
    };
    writeln!(io::stdout(), "{text}")?;
    Ok(())
}

fn show_folder(arguments: &Arguments) -> Result<()> {
    let folder = arguments.config.path();
    if arguments.config.has_overrides() {
        return Err(usage_error("--set cannot be used with a folder", "name one of its configs"));
    }
    let summaries = summarise_folder(folder)?;
    let text = if arguments.json {
        summaries.iter().map(Summary::to_json).collect::<Value>().to_string()
    } else if summaries.is_empty() {
        format!("There is no config in {}.", folder.display())
    } else {
        crawl_table::render(&summaries, Timestamp::now())
    };
    writeln!(io::stdout(), "{text}")?;
    Ok(())
}

/// Describes a run's state, times, health, failures and workers, for a person to read.
fn describe_as_text(name: &str, run: &Run, status: &Status, labels: &PluginLabels) -> String {
    let state = status.state();
    let mut lines = vec![
        format!("Run {} of {name} is {state}: {}.", run.number, summary::counts(&run.stats)),
        format!("Started  {}", run.started_at),
    ];
    if let Some((finished_at, _)) = run.finished {
        lines.push(format!("Finished {finished_at}"));
    }
    lines.extend(describe_health(&status.health, run.number));
    if run.stats.failed() > 0 {
        lines.push(format!("Failures\n  {}", summary::failures(&run.stats, labels).join("\n  ")));
    }
    for worker in &status.workers {
        let hosts = counted(worker.hosts, "host");
        let pages = counted(worker.fetched, "page");
        let state: &str = worker.state.into();
        lines.push(format!("Worker   {}: {state}, {hosts}, {pages} fetched", worker.name));
    }
    printable(&lines.join("\n"))
}

/// Returns a line about the health of the numbered run, and a line for each of its problems.
fn describe_health(record: &HealthRecord, run: u32) -> Vec<String> {
    let mut heading = format!("Health   {}", record.health());
    if let Some(since) = record.since {
        heading += &format!(" since {since}");
    }
    if let Some(source) = record.source_unless(run) {
        heading += &format!(", {source}");
    }

    let mut lines = vec![heading];
    for problem in &record.problems {
        lines.push(format!("  {}: {}", problem.cause(), problem.message()));
    }
    lines
}
