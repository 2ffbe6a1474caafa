//! The command line: one file for each command. Data goes to stdout and everything else to stderr.

/// The end of a command's `--help`.
macro_rules! examples {
    ($($line:literal)+) => { concat!("Examples:" $(, "\n  engine ", $line)+) };
}

mod advice;
mod changes;
mod check;
mod conclusion;
mod editing;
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

use crate::console;
use crate::output;
use crate::reload;
use crate::store::StoredRun;
use scrape_core::config::{Config, ConfigError, Problem, RawConfig};
use scrape_core::text::quoted;
use scrape_sandbox::PluginSet;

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
    fn load(&self, seeds: &[String]) -> Result<(Config, PluginSet, reload::Origin)> {
        self.load_from(self.draft()?, seeds, false)
    }

    fn draft(&self) -> Result<RawConfig> {
        Ok(RawConfig::read(&self.config, &self.set)?)
    }

    fn load_from(
        &self,
        draft: RawConfig,
        seeds: &[String],
        has_dashboard: bool,
    ) -> Result<(Config, PluginSet, reload::Origin)> {
        let origin = reload::Origin {
            config: self.config.clone(),
            overrides: self.set.clone(),
            rest: draft.apart_from_plugins(),
        };
        let (config, problems) = draft.resolve(scrape_core::config::ResolveOptions {
            seeds: Some(seeds),
            has_dashboard,
            ..scrape_core::config::ResolveOptions::new(crate::net::postgres::check_url)
        });
        let plugins = PluginSet::load(&config.plugins, &problems, &Default::default());
        config.warnings.iter().for_each(console::warn);
        problems.into_result()?;
        Ok((config, plugins, origin))
    }

    /// The crawl's name, and the numbered run or the latest.
    fn stored_run(&self, number: Option<u32>) -> Result<(String, StoredRun)> {
        let (name, state) = self.draft()?.locate(crate::net::postgres::check_url)?;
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
    console::install();
    // Plugins need more stack than the main thread is sure to have.
    let thread = scrape_sandbox::thread("command").spawn(|| dispatch(command)).context("cannot start a thread");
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
        Command::Completions { shell } => editing::completions(shell).map(|()| ExitCode::SUCCESS),
        Command::Schema => editing::schema().map(|()| ExitCode::SUCCESS),
    }
}

fn report_error(error: &anyhow::Error) -> ExitCode {
    if output::is_closed_pipe(error) {
        ExitCode::SUCCESS
    } else if error.is::<ConfigError>() {
        console::error(error);
        ExitCode::from(2)
    } else {
        let (help, causes): (Vec<_>, Vec<_>) =
            error.chain().map(ToString::to_string).partition(|part| part == conclusion::RESUMABLE);
        let help = help.first().map_or(String::new(), |help| format!("\n{help}"));
        console::error(format_args!("error: {}{help}", causes.join(": ")));
        ExitCode::FAILURE
    }
}

/// Bad usage, with a likely fix.
fn refuse(message: impl Display, help: impl Display) -> anyhow::Error {
    ConfigError::from(Problem::new(message).help(help)).into()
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

fn join_options<'a>(
    config: &'a Config,
    open_mode: crate::store::OpenMode,
    plugin_digest: &'a str,
) -> Option<crate::store::postgres::JoinOptions<'a>> {
    let (address, crawl) = config.state.database.as_ref()?;
    Some(crate::store::postgres::JoinOptions {
        address,
        crawl,
        folder: &config.state.folder,
        open_mode,
        seed_flags: &config.start.flags,
        settings: &config.shared,
        plugin_digest,
        has_global_rate: config.global_rate.rate.is_some(),
        previous_membership: None,
    })
}

fn fetcher(
    config: &std::sync::Arc<Config>,
    run: u32,
    saved_cookies: Option<&[u8]>,
) -> Result<crate::net::fetch::HttpFetcher> {
    use crate::net::fetch::{DnsSettings, FetcherOptions, HttpFetcher, sockets};
    let survey = config.survey.as_ref().filter(|survey| !survey.resolvers.is_empty());
    let dns = survey.map(|survey| DnsSettings { servers: &survey.resolvers, timeout: survey.timeout });
    let connections = &sockets::ConnectionBudget::new(sockets::available());
    // The fetcher lasts as long as its run.
    let reservation = connections.reserve(config.http.concurrency);
    debug_assert!(reservation.sockets() > 0);
    std::mem::forget(reservation);
    let host_override = std::sync::Arc::new(crate::demo::Demo::for_run(run));
    HttpFetcher::new(config.clone(), FetcherOptions { connections, host_override, dns, saved_cookies })
}
