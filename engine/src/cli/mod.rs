//! The command line: one file for each command. Data goes to stdout and everything else to stderr.

/// The end of a command's `--help`.
macro_rules! examples {
    ($($line:literal)+) => { concat!("Examples:" $(, "\n  engine ", $line)+) };
}

mod advice;
mod changes;
mod check;
mod console;
mod completions;
mod errors;
mod export;
mod foreground;
mod init;
mod plugin;
mod progress;
mod replay;
mod report;
mod run;
mod signals;
mod status;
mod plugin_target;
mod summary;
mod try_page;
mod ui;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{Args, Parser, Subcommand};
use console::Console;
use errors::{report_error, usage_error};
use scrape_core::config::RawConfig;
use scrape_core::text::quoted;

use crate::ConfigSource;
use crate::net::postgres;
use crate::store::StoredRun;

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
    #[command(after_help = examples!("run shop.toml" "run shop.toml --ui" "run shop.toml --every 1h"))]
    Run(run::Arguments),
    /// Write a short, commented config for a site
    #[command(after_help = examples!("init https://shop.example/" "init demo.localhost demo.toml"))]
    Init(init::Arguments),
    /// Check a config and its plugins, with no request
    #[command(after_help = examples!("check shop.toml"))]
    Check(check::Arguments),
    /// Print the records of one page, keeping no state
    #[command(after_help = examples!("try builtin:product demo.localhost/p/1" "try --css .price demo.localhost/c/kitchen" "try cards.js saved.html --watch"))]
    Try(try_page::Arguments),
    /// Show the latest run, also while it is running
    #[command(after_help = examples!("status shop.toml --json"))]
    Status(status::Arguments),
    /// Print or save a run's records, page log or links
    #[command(after_help = examples!("export shop.toml --kind product --to products.csv" "export shop.toml --run 1 --pages"))]
    Export(export::Arguments),
    /// Show what a run found added, changed or removed, or one record's history
    #[command(after_help = examples!("changes shop.toml --fields price" "changes shop.toml --key DEMO-0002"))]
    Changes(changes::Arguments),
    /// Write a run's failures, links, fill rates and changes as one HTML file
    #[command(after_help = examples!("report shop.toml --to audit.html"))]
    Report(report::Arguments),
    /// Serve the dashboard over the stored runs
    #[command(after_help = examples!("ui shop.toml" "ui shop.toml 127.0.0.1:8080"))]
    Ui(ui::Arguments),
    /// Make a new run from archived responses, with today's plugins and no request
    #[command(after_help = examples!("replay shop.toml" "replay shop.toml saved.warc.gz"))]
    Replay(replay::Arguments),
    /// Start, build, test or inspect a plugin
    #[command(after_help = examples!("plugin new titles --lang rust" "plugin build titles" "plugin test titles"))]
    #[command(subcommand)]
    Plugin(plugin::Command),
    /// Print the completion script for a shell
    #[command(after_help = examples!("completions bash > ~/.local/share/bash-completion/completions/engine" "completions fish > ~/.config/fish/completions/engine.fish"))]
    Completions { shell: clap_complete::Shell },
    /// Print the JSON Schema of configs, for an editor
    #[command(after_help = examples!("schema > engine.schema.json"))]
    Schema,
}

impl Command {
    /// Returns whether only warnings and errors are shown.
    fn is_quiet(&self) -> bool {
        match self {
            Self::Run(arguments) => arguments.quiet,
            Self::Replay(arguments) => arguments.quiet,
            // It has no crawl to report on, and what a script in its playground logs is shown in the browser.
            Self::Ui(_) => true,
            _ => false,
        }
    }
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
    fn source(&self) -> ConfigSource {
        let mut source = ConfigSource::file(&self.config);
        for assignment in &self.set {
            source = source.set(assignment);
        }
        source
    }

    fn raw_config(&self) -> Result<RawConfig> {
        Ok(self.source().read()?)
    }

    /// The crawl's name, and the numbered run or the latest.
    fn stored_run(&self, number: Option<u32>) -> Result<(String, StoredRun)> {
        let (name, state) = self.raw_config()?.locate(postgres::check_url)?;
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
    let console = Console::install(log_format == "json", command.is_quiet());
    // Plugins need more stack than the main thread is sure to have.
    let thread =
        scrape_sandbox::thread("command").spawn(move || dispatch(command, &console)).context("cannot start a thread");
    let result = thread.and_then(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
    result.unwrap_or_else(|error| report_error(&error))
}

fn dispatch(command: Command, console: &Console) -> Result<ExitCode> {
    match command {
        Command::Run(arguments) => run::run(&arguments, console),
        Command::Init(arguments) => init::run(&arguments).map(|()| ExitCode::SUCCESS),
        Command::Check(arguments) => check::run(&arguments).map(|()| ExitCode::SUCCESS),
        Command::Try(arguments) => try_page::run(&arguments),
        Command::Status(arguments) => status::run(&arguments).map(|()| ExitCode::SUCCESS),
        Command::Export(arguments) => export::run(&arguments).map(|()| ExitCode::SUCCESS),
        Command::Changes(arguments) => changes::run(&arguments).map(|()| ExitCode::SUCCESS),
        Command::Report(arguments) => report::run(&arguments).map(|()| ExitCode::SUCCESS),
        Command::Ui(arguments) => ui::run(&arguments, console),
        Command::Replay(arguments) => replay::run(&arguments, console),
        Command::Plugin(command) => plugin::run(&command),
        Command::Completions { shell } => completions::completions(shell).map(|()| ExitCode::SUCCESS),
        Command::Schema => completions::schema().map(|()| ExitCode::SUCCESS),
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn every_command_has_examples_and_they_parse() {
        for command in Cli::command().get_subcommands() {
            for example in command.get_after_help().unwrap().to_string().lines().skip(1) {
                let words = example.split_whitespace().take_while(|word| *word != ">");
                assert!(Cli::try_parse_from(words).is_ok(), "{example}");
            }
        }
    }
}
