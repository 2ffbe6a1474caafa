//! `engine try`: prints one page's records, or the elements that a selector matches. It keeps no state.
//!
//! A URL is fetched only once, however often `--watch` runs the plugin again.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::Args;
use scrape_core::html::Selector;
use scrape_core::model::{InputRow, Request, Source};
use scrape_sandbox::Function;
use serde_json::Value;

use super::errors::{report_error, usage_error};
use super::page_tester::{PageTester, TestOptions};
use super::plugin_target::PluginTarget;
use super::trial_report::{Printed, report};
use crate::authoring::Trial;
use crate::output;
use crate::reload::watch::FileWatcher;

/// The extensions of the files that can be tried with no page.
const TARGET_EXTENSIONS: [&str; 7] = ["js", "mjs", "cjs", "ts", "mts", "toml", "wasm"];

// It is the first of the two positional arguments that may be left out. clap's `allow_missing_positional` would allow
// no flag between them, so both are optional here, and `target_and_page` says which is which.
#[derive(Args)]
#[command(override_usage = "engine try [OPTIONS] [PLUGIN-OR-CONFIG] <URL-OR-FILE>")]
pub struct Arguments {
    /// A config, a .js, .ts or .wasm file, a plugin's folder, or builtin:NAME
    #[arg(value_name = "PLUGIN-OR-CONFIG")]
    first: Option<PathBuf>,
    /// The page to read. Without one, the plugins' `start` is tried, or else the first row of an [[input]]
    #[arg(value_name = "URL-OR-FILE")]
    second: Option<String>,
    /// The address that a file came from
    #[arg(long)]
    url: Option<String>,
    /// Print the elements that match, in place of running a plugin
    #[arg(long, value_name = "SELECTOR", conflicts_with_all = ["save", "context"])]
    css: Option<String>,
    /// Print the plugins' requests as JSON Lines, in place of their records
    #[arg(long, conflicts_with = "css")]
    requests: bool,
    /// Run the page's scripts in headless Chromium first
    #[arg(long)]
    render: bool,
    /// Read the page again whenever the plugin changes, without fetching it again
    #[arg(long, conflicts_with = "save")]
    watch: bool,
    /// Keep the page and its records as a fixture for `engine plugin test`
    #[arg(long)]
    save: bool,
    /// The context that another page's request would have carried
    #[arg(long, value_name = "JSON")]
    context: Option<String>,
    /// Override a config key. For a lone plugin, as in --set config.currency=EUR
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
}

impl Arguments {
    fn options(&self) -> TestOptions {
        TestOptions {
            printed: if self.requests { Printed::Requests } else { Printed::Records },
            css: self.css.clone(),
            url: self.url.clone(),
            context: self.context.clone(),
            save: self.save,
        }
    }

    /// Returns the plugin or config to try, and the page to read.
    fn target_and_page(&self) -> Result<(&Path, &str)> {
        let first = self.first.as_deref();
        if let Some(target) = first
            && let Some(page) = &self.second
        {
            return Ok((target, page));
        }

        let Some(page) = first.and_then(Path::to_str) else {
            return Err(no_page());
        };
        if self.css.is_none() {
            let help = "name a plugin or a config first, or give --css SELECTOR";
            return Err(usage_error("there is nothing to try on the page", help));
        }
        // With --css alone, a config is needed only for its defaults.
        Ok((Path::new("builtin:select"), page))
    }

    /// Returns the only positional argument, if it is a plugin or a config and not a page.
    fn target_alone(&self) -> Option<&Path> {
        let path = self.first.as_deref().filter(|_| self.second.is_none() && self.css.is_none())?;
        let has_extension =
            path.extension().is_some_and(|extension| TARGET_EXTENSIONS.iter().any(|known| extension == *known));
        (path.is_dir() || (path.is_file() && has_extension)).then_some(path)
    }

    /// Finds the mistakes in the flags that clap cannot.
    fn validate(&self) -> Result<()> {
        if let Some(context) = &self.context
            && let Err(error) = serde_json::from_str::<Value>(context)
        {
            let help = r#"write it as in --context '{"page": 2}'"#;
            return Err(usage_error(format_args!("--context is not JSON: {error}"), help));
        }
        if let Some(css) = &self.css
            && let Err(reason) = Selector::parse(css)
        {
            // Scrapy's selectors end in `::text` or `::attr(...)`.
            let help = if css.contains("::") {
                "give the element alone; each match is shown with its text and attributes"
            } else {
                "put the selector in single quotes, so that the shell leaves it alone"
            };
            return Err(usage_error(reason, help));
        }
        Ok(())
    }
}

/// Runs the command.
pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    arguments.validate()?;
    let mut first_row = None;
    let (path, page) = match arguments.target_alone() {
        None => arguments.target_and_page()?,
        Some(path) => {
            let target = PluginTarget { path, overrides: &arguments.set, always_renders: false };
            let plugins = target.load()?.compile_plugins(None)?;
            if plugins.iter().any(|plugin| plugin.has(Function::Start)) {
                return try_start(arguments, &target);
            }
            (path, first_row.insert(first_input_row(&target)?).url.as_str())
        }
    };
    let page = page.to_owned();

    let target = PluginTarget { path, overrides: &arguments.set, always_renders: arguments.render };
    let mut tester = PageTester::new(target, &page, first_row, arguments.options());
    if !arguments.watch {
        return tester.attempt();
    }
    watch(|watcher| {
        watcher.set_files(tester.watched_files());
        tester.attempt()
    })
}

/// Makes an attempt, and another after each change to the files that it gives the watcher. An attempt gives them
/// first, so that a change during it is not missed.
fn watch(mut attempt: impl FnMut(&mut FileWatcher) -> Result<ExitCode>) -> Result<ExitCode> {
    let mut watcher = FileWatcher::default();
    loop {
        if let Err(error) = attempt(&mut watcher) {
            if output::is_closed_pipe(&error) {
                return Err(error);
            }
            // The next change may fix the error, so the command goes on.
            report_error(&error);
        }
        tracing::info!("Waiting for a change. Ctrl-C ends it.");
        watcher.wait_for_change(Duration::MAX);
        tracing::info!("");
    }
}

/// Shows the requests that the plugins' `start` makes.
fn try_start(arguments: &Arguments, target: &PluginTarget) -> Result<ExitCode> {
    if arguments.save {
        return Err(usage_error("`start` reads no page, so there is none to save", "name a page, or leave out --save"));
    }
    let attempt = || {
        let plugins = target.load()?.compile_plugins(None)?;
        let started_at = Instant::now();
        report(&Trial::of_start(&plugins), arguments.options().printed, started_at.elapsed())
    };
    if !arguments.watch {
        return attempt();
    }
    watch(|watcher| {
        watcher.set_files(target.source_files());
        attempt()
    })
}

/// Returns the first request that the config's inputs make.
fn first_input_row(target: &PluginTarget) -> Result<Request> {
    if !target.is_config() {
        return Err(no_page());
    }
    let config = target.config_with_inputs()?;
    let mut first = None;
    for input in &config.start.inputs {
        input.each_row(|values| {
            if first.is_none()
                && let Some(url) = values.url()
            {
                tracing::info!("Trying the row at {}.", values.place());
                let options = values.options().map(Box::new);
                // Nothing is stored, so any id will do.
                let input = Some(Box::new(InputRow { id: 0, json: values.to_json() }));
                first = Some(Request { options, input, ..Request::new(url.as_str(), Source::Seed) });
            }
            Ok(())
        })?;
    }
    first.ok_or_else(no_page)
}

fn no_page() -> anyhow::Error {
    usage_error("there is no page to read", "write: engine try PLUGIN-OR-CONFIG URL-OR-FILE")
}
