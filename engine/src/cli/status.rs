//! `engine status`: the latest run, read without disturbing it.

use std::io::Write;

use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::{ConfigArguments, summary};
use crate::console;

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
    let (run, tally) = (stored.run(), &stored.run().tally);
    let state = match run.finished {
        Some(_) => "finished",
        None if stored.is_running => "running",
        None => "stopped",
    };
    let text = if arguments.json {
        let failures: serde_json::Map<_, _> =
            tally.failures.iter().map(|(label, failures)| (label.clone(), failures.count.into())).collect();
        let status = json!({
            "name": name,
            "run": run.number,
            "state": state,
            "replay": run.is_replay,
            "fetched": tally.fetched,
            "failed": tally.failed(),
            "queued": tally.queued(),
            "records": tally.records,
            "failures": failures,
            "started_at": run.started_at,
            "finished_at": run.finished.map(|(at, _)| at),
            "ending": run.finished.map(|(_, ending)| ending),
        });
        status.to_string()
    } else {
        let mut lines = vec![format!("Run {} of {name} is {state}: {}.", run.number, summary::counts(tally))];
        lines.push(format!("Started  {}", run.started_at));
        lines.extend(run.finished.map(|(at, _)| format!("Finished {at}")));
        lines.extend((tally.failed() > 0).then(|| format!("Failures\n  {}", summary::failures(tally).join("\n  "))));
        console::printable(&lines.join("\n"))
    };
    Ok(writeln!(std::io::stdout(), "{text}")?)
}
