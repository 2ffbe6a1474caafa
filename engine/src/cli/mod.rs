//! The command line, with one file for each command. Data goes to stdout and everything else to stderr.
//!
//! Doc comments on the types that derive from clap are the text of `--help`, so notes on those are plain comments.

/// Formats the examples that end a command's `--help`.
macro_rules! examples {
    ($($line:literal)+) => { concat!("Examples:" $(, "\n  engine ", $line)+) };
}

mod advice;
mod changes;
mod check;
mod completions;
mod config_arguments;
mod console;
mod crawl_table;
mod demo;
mod detect;
mod doctor;
mod errors;
mod export;
mod foreground;
mod help;
mod init;
mod learn;
mod mcp;
mod missing_rows;
mod new_file;
mod notify;
mod page_argument;
mod page_tester;
mod plugin;
mod plugin_target;
mod plugin_test;
mod progress;
mod publish;
mod repair;
mod replay;
mod report;
mod run;
mod schema;
mod scrape;
mod serve;
mod signals;
mod status;
mod summary;
mod trial_report;
mod try_page;
mod ui;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use config_arguments::ConfigArguments;
use console::Console;
use errors::report_error;

use crate::job::on_plugin_thread;

/// A polite, crash-safe web scraper whose extractors are sandboxed WebAssembly.
#[derive(Parser)]
#[command(
    name = "engine",
    version,
    after_help = "To begin: engine demo, or engine init https://shop.example/\nFor more on a command: engine help COMMAND"
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// How to write messages to stderr
    #[arg(long, global = true, value_name = "FORMAT", value_parser = ["text", "json"], default_value = "text")]
    log_format: String,
}

#[derive(Subcommand)]
enum Command {
    /// Crawl a shop that is built into the engine, with no network
    #[command(after_help = examples!("demo" "demo --ui" "demo my-folder"))]
    Demo(demo::Arguments),
    /// Show which optional tools are installed, and how to get the others
    #[command(after_help = examples!("doctor"))]
    Doctor,
    /// Resume the unfinished run, or start the next one
    #[command(after_help = examples!("run shop.toml" "run shop.toml --ui" "run shop.toml --every 1h"))]
    Run(run::Arguments),
    /// Run many crawls on their schedules, with one dashboard and an HTTP API
    #[command(after_help = examples!("serve crawls" "serve shop.toml news.toml --listen 8080"))]
    Serve(serve::Arguments),
    /// Offer scraping and the stored runs to an assistant, as an MCP server on stdin and stdout
    #[command(after_help = examples!("mcp" "mcp crawls --set rate.per_host=5"))]
    Mcp(mcp::Arguments),
    /// Write a short, commented config for a site
    #[command(after_help = examples!("init https://shop.example/" "init demo.localhost demo.toml --detect"))]
    Init(init::Arguments),
    /// Write a config from values that you point at or type in
    #[command(after_help = examples!(
        "learn demo.localhost/p/1"
        "learn demo.localhost/p/1 --field sku=DEMO-0001 --to shop.toml"
        "learn list.html --rows --field name=Kettle --field price=41.50"
    ))]
    Learn(learn::Arguments),
    /// Find new selectors for fields that have gone empty
    #[command(after_help = examples!("repair shop.toml" "repair shop.toml --write"))]
    Repair(repair::Arguments),
    /// Check a config and its plugins, with no request
    #[command(after_help = examples!("check shop.toml"))]
    Check(check::Arguments),
    /// Print the records of one page, keeping no state
    #[command(after_help = examples!(
        "try builtin:product demo.localhost/p/1"
        "try --css .price demo.localhost/c/kitchen"
        "try cards.js saved.html --watch"
    ))]
    Try(try_page::Arguments),
    /// Print the main content of one page as Markdown, with no config
    #[command(after_help = examples!("scrape demo.localhost/p/1" "scrape report.pdf"))]
    Scrape(scrape::Arguments),
    /// Show the latest run, also while it is running, or a table of the crawls in a folder
    #[command(after_help = examples!("status shop.toml --json" "status crawls"))]
    Status(status::Arguments),
    /// Print or save a run's records, page log or links
    #[command(after_help = examples!(
        "export shop.toml --kind product --to products.csv"
        "export shop.toml --run 1 --pages"
    ))]
    Export(export::Arguments),
    /// Deliver a run that was held back to the outputs with publish = "passed"
    #[command(after_help = examples!("publish shop.toml" "publish shop.toml --run 12"))]
    Publish(publish::Arguments),
    /// Show what a run found added, changed or removed, or one record's history
    #[command(after_help = examples!("changes shop.toml --fields price" "changes shop.toml --key DEMO-0002"))]
    Changes(changes::Arguments),
    /// Test that alerts reach each webhook and email address
    #[command(after_help = examples!("notify shop.toml --test"))]
    Notify(notify::Arguments),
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
    #[command(after_help = examples!(
        "completions bash > ~/.local/share/bash-completion/completions/engine"
        "completions fish > ~/.config/fish/completions/engine.fish"
    ))]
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
            Self::Serve(arguments) => arguments.quiet,
            Self::Replay(arguments) => arguments.quiet,
            // It has no crawl to report on, and what a script in its playground logs is shown in the browser.
            Self::Ui(_) => true,
            _ => false,
        }
    }
}

/// Runs the `engine` command line with this process's arguments, and returns the status to exit with.
///
/// This is the whole of the `engine` executable, so a program can offer the same commands by returning it from its own
/// `main`. To crawl from within a program, use [`Engine`](crate::Engine) instead.
///
/// ```no_run
/// fn main() -> std::process::ExitCode {
///     scrape_engine::main()
/// }
/// ```
///
/// # Effects on the process
///
/// The function blocks until the command has ended. Call it once, as it acts for the whole process:
///
/// - It writes data to stdout. It installs a global [`tracing`] subscriber that writes messages to stderr, unless the
///   program has set one already.
/// - The commands that crawl, replay or serve the dashboard handle Ctrl-C and SIGTERM. The first signal stops the
///   command in good order, and the second ends the process at once.
/// - After `--help`, `--version` or arguments that cannot be parsed, it ends the process and does not return.
///
/// # Exit status
///
/// | Status | Meaning |
/// | --- | --- |
/// | 0 | The command finished. Some pages may have failed. |
/// | 1 | The command could not do its work, and has printed why. |
/// | 2 | The arguments, the config or a plugin are invalid. |
/// | 3 | The run finished, but a `[[check]]` failed. |
/// | 130, 143 | SIGINT or SIGTERM stopped the command. |
#[allow(clippy::needless_doctest_main)]
pub fn main() -> ExitCode {
    let words = ui::move_config_before_flag(std::env::args_os().collect());
    let matches = help::with_grouped_commands(Cli::command()).get_matches_from(words);
    let Cli { command, log_format } = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let console = Console::install(log_format == "json", command.is_quiet());
    // Plugins need more stack than the main thread is sure to have.
    match on_plugin_thread("command", || dispatch(command, &console)).flatten() {
        Ok(code) => code,
        Err(error) => report_error(&error),
    }
}

/// Runs a command, and returns the status to exit with.
fn dispatch(command: Command, console: &Console) -> Result<ExitCode> {
    match command {
        // These commands choose their exit status.
        Command::Run(arguments) => return run::run(&arguments, console),
        Command::Demo(arguments) => return demo::run(&arguments, console),
        Command::Serve(arguments) => return serve::run(&arguments),
        Command::Mcp(arguments) => return mcp::run(&arguments),
        Command::Try(arguments) => return try_page::run(&arguments),
        Command::Scrape(arguments) => return scrape::run(arguments),
        Command::Learn(arguments) => return learn::run(&arguments, console),
        Command::Repair(arguments) => return repair::run(&arguments),
        Command::Ui(arguments) => return ui::run(&arguments, console),
        Command::Replay(arguments) => return replay::run(&arguments, console),
        Command::Plugin(command) => return plugin::run(&command),

        // These either succeed or return an error.
        Command::Init(arguments) => init::run(&arguments)?,
        Command::Check(arguments) => check::run(&arguments)?,
        Command::Status(arguments) => status::run(&arguments)?,
        Command::Export(arguments) => export::run(&arguments)?,
        Command::Publish(arguments) => publish::run(&arguments)?,
        Command::Changes(arguments) => changes::run(&arguments)?,
        Command::Notify(arguments) => notify::run(&arguments)?,
        Command::Report(arguments) => report::run(&arguments)?,
        Command::Completions { shell } => completions::run(shell)?,
        Command::Doctor => doctor::run()?,
        Command::Schema => schema::run()?,
    }
    Ok(ExitCode::SUCCESS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_has_examples_and_they_parse() {
        for command in Cli::command().get_subcommands() {
            let after_help = command.get_after_help().unwrap().to_string();
            for example in after_help.lines().skip(1) {
                let words = example.split_whitespace().take_while(|word| *word != ">");
                assert!(Cli::try_parse_from(words).is_ok(), "{example}");
            }
        }
    }
}
