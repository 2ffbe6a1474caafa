//! `engine status`: the latest run, read without disturbing it.

use std::io::Write;

use anyhow::Result;
use clap::Args;

use super::{ConfigArguments, summary};
use crate::job::status;
use scrape_core::text;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    config: ConfigArguments,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let (name, stored) = arguments.config.stored_run(None)?;
    let (run, stats) = (stored.run(), &stored.run().stats);
    let state = status::state(&stored);
    let text = if arguments.json {
        status::describe(&name, &stored)?.to_string()
    } else {
        let mut lines = vec![format!("Run {} of {name} is {state}: {}.", run.number, summary::counts(stats))];
        lines.push(format!("Started  {}", run.started_at));
        lines.extend(run.finished.map(|(at, _)| format!("Finished {at}")));
        lines.extend((stats.failed() > 0).then(|| format!("Failures\n  {}", summary::failures(stats).join("\n  "))));
        for worker in stored.runs().workers(run.number)? {
            let [hosts, pages] =
                [(worker.hosts, "host"), (worker.fetched, "page")].map(|(count, noun)| text::counted(count, noun));
            lines.push(format!("Worker   {}: {}, {hosts}, {pages} fetched", worker.name, worker.state));
        }
        text::printable(&lines.join("\n"))
    };
    Ok(writeln!(std::io::stdout(), "{text}")?)
}
