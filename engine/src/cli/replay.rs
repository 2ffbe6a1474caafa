//! `engine replay`: a new run from archived responses, or with `--diff` a look at what that would change.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::ConfigArguments;
use super::console::Console;
use super::foreground::Foreground;
use super::signals::Shutdown;
use crate::job::JobOptions;
use crate::job::replay_run::ReplaySelection;
use crate::{Engine, EngineOptions};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    config: ConfigArguments,
    /// WARC files, gzipped or not [default: the archive of the latest run that has one]
    #[arg(value_name = "WARC")]
    files: Vec<PathBuf>,
    /// Use this run's archive
    #[arg(long, value_name = "N", conflicts_with = "files")]
    run: Option<u32>,
    /// Print how the records would change, and write nothing
    #[arg(long)]
    diff: bool,
    /// Show only warnings and errors
    #[arg(long, short)]
    pub quiet: bool,
}

/// Runs the command.
pub fn run(arguments: &Arguments, console: &Console) -> Result<ExitCode> {
    let engine = Engine::new(EngineOptions::default())?;
    let options = JobOptions { never_crawls: true, ..JobOptions::default() };
    let job = engine.job_with_options(arguments.config.source(), options)?;
    let selection = ReplaySelection { files: arguments.files.clone(), run: arguments.run };

    if arguments.diff {
        let preview = job.preview_replay(&selection)?;
        let mut stdout = BufWriter::new(io::stdout().lock());
        let summary = preview.write(&mut stdout)?;
        stdout.flush()?;
        console.print_unlogged(&summary);
        return Ok(ExitCode::SUCCESS);
    }

    let shutdown = Shutdown::listen(engine.runtime())?;
    let foreground =
        Foreground { engine: &engine, job: &job, arguments: &arguments.config, console, shutdown: &shutdown };
    foreground.follow(job.replay(selection)?)
}
