//! The command line: one file for each command. Data goes to stdout and everything else to stderr.

mod advice;
mod changes;
mod check;
mod conclusion;
mod export;
mod init;
mod plugin;
mod progress;
mod replay;
mod report;
mod run;
mod signals;
mod status;
mod subject;
mod summary;
mod try_page;
mod ui;

use std::fmt::Display;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{Args, Parser, Subcommand};

use crate::config::{Config, Draft, Problem, Refusal};
use crate::console::{self, quoted};
use crate::plugin::Plugins;
use crate::store::StoredRun;
use crate::{output, swap};

/// A polite, crash-safe web scraper whose extractors are sandboxed WebAssembly.
#[derive(Parser)]
#[command(name = "engine", version, after_help = "To begin: engine init https://shop.example/")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// How to write messages to stderr
    #[arg(long, global = true, value_name = "FORMAT", value_parser = ["text", "json"], default_value = "text")]
    log_format: String,
}

#[derive(Subcommand)]
enum Command {
    /// Resume the unfinished run, or start the next one
    Run(run::Arguments),
    /// Write a short, commented config for a site
    Init(init::Arguments),
    /// Check a config and its plugins, with no request
    Check(check::Arguments),
    /// Print the records of one page, keeping no state
    Try(try_page::Arguments),
    /// Show the latest run, also while it is running
    Status(status::Arguments),
    /// Print or save a run's records, page log or links
    Export(export::Arguments),
    /// Show what a run found added, changed or removed, or one record's history
    Changes(changes::Arguments),
    /// Write a run's failures, links, fill rates and changes as one HTML file
    Report(report::Arguments),
    /// Serve the dashboard over the stored runs
    Ui(ui::Arguments),
    /// Make a new run from archived responses, with today's plugins and no request
    Replay(replay::Arguments),
    /// Start, build, test or inspect a plugin
    #[command(subcommand)]
    Plugin(plugin::Command),
}

#[derive(Args)]
struct ConfigArguments {
    /// The config file
    config: PathBuf,
    /// Override a config key, as in --set crawl.max_pages=10
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
}

impl ConfigArguments {
    /// Everything that can be checked without a request. `seeds` replace the config's.
    fn load(&self, seeds: &[String]) -> Result<(Config, Plugins, swap::Origin)> {
        self.load_from(self.draft()?, seeds)
    }

    fn draft(&self) -> Result<Draft> {
        Ok(Draft::read(&self.config, &self.set)?)
    }

    fn load_from(&self, draft: Draft, seeds: &[String]) -> Result<(Config, Plugins, swap::Origin)> {
        let origin =
            swap::Origin { config: self.config.clone(), overrides: self.set.clone(), rest: draft.apart_from_plugins() };
        let (config, problems) = draft.resolve(seeds);
        let plugins = Plugins::load(&config.plugins, &problems);
        config.warnings.iter().for_each(console::warn);
        problems.verdict()?;
        Ok((config, plugins, origin))
    }

    /// The crawl's name, and the numbered run or the latest.
    fn stored_run(&self, number: Option<u32>) -> Result<(String, StoredRun)> {
        let (name, state) = self.draft()?.locate()?;
        Ok((name, StoredRun::open(&state, number)?))
    }

    /// Another command on the same crawl, ready to paste into a shell.
    fn command(&self, name: &str) -> String {
        let moves_state =
            |assignment: &&String| matches!(assignment.split('=').next().map(str::trim), Some("name" | "state"));
        // A database's URL may hold a password.
        let shown =
            |assignment: &String| if assignment.contains("://") { "state=URL".to_owned() } else { quoted(assignment) };
        let overrides: String =
            self.set.iter().filter(moves_state).map(|assignment| format!(" --set {}", shown(assignment))).collect();
        format!("engine {name} {}{overrides}", quoted(&self.config.to_string_lossy()))
    }
}

/// Runs the command that this process was started with, and returns its exit status.
pub fn main() -> ExitCode {
    let Cli { command, log_format } = Cli::parse();
    console::set_json(log_format == "json");
    // Plugins need more stack than the main thread is sure to have.
    let thread = crate::plugin::thread("command").spawn(|| dispatch(command)).context("cannot start a thread");
    let result = thread.and_then(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
    result.unwrap_or_else(|error| report_error(&error))
}

fn dispatch(command: Command) -> Result<ExitCode> {
    match command {
        Command::Run(arguments) => run::run(&arguments),
        Command::Init(arguments) => init::run(&arguments).map(|()| ExitCode::SUCCESS),
        Command::Check(arguments) => check::run(&arguments).map(|()| ExitCode::SUCCESS),
        Command::Try(arguments) => try_page::run(&arguments),
        Command::Status(arguments) => status::run(&arguments).map(|()| ExitCode::SUCCESS),
        Command::Export(arguments) => export::run(&arguments).map(|()| ExitCode::SUCCESS),
        Command::Changes(arguments) => changes::run(&arguments).map(|()| ExitCode::SUCCESS),
        Command::Report(arguments) => report::run(&arguments).map(|()| ExitCode::SUCCESS),
        Command::Ui(arguments) => ui::run(&arguments),
        Command::Replay(arguments) => replay::run(&arguments),
        Command::Plugin(command) => plugin::run(&command),
    }
}

fn report_error(error: &anyhow::Error) -> ExitCode {
    if output::is_closed_pipe(error) {
        ExitCode::SUCCESS
    } else if error.is::<Refusal>() {
        console::error(error);
        ExitCode::from(2)
    } else {
        console::error(format_args!("error: {error:#}"));
        ExitCode::FAILURE
    }
}

/// Bad usage, with a likely fix.
fn refuse(message: impl Display, help: impl Display) -> anyhow::Error {
    Refusal::from(Problem::new(message).help(help)).into()
}
