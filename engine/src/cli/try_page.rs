//! `engine try`: prints one page's records, or the elements that a selector matches. It keeps no state.
//!
//! A URL is fetched only once, however often `--watch` runs the plugin again.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use clap::Args;
use scrape_core::html::Selector;
use scrape_core::model::{Cause, InputRow, Request, Source};
use scrape_core::page::{Download, Page};
use scrape_core::policy::domain::host_of;
use scrape_core::response::status_line;
use scrape_core::text::{counted, quoted};
use scrape_sandbox::{Function, Plugin};
use serde_json::Value;
use url::Url;

use super::errors::{report_error, usage_error};
use super::page_argument::{parse_url, url_of_page, with_robots_hint};
use super::plugin_target::PluginTarget;
use super::trial_report::{Printed, report};
use crate::authoring::{Fixture, Trial, TrialInput};
use crate::pipeline::single::NotFetched;
use crate::reload::watch::FileWatcher;
use crate::{Engine, EngineOptions, output};

/// The length that the name of a fixture is cut to, if it comes from a URL's path.
const MAX_FIXTURE_NAME_LENGTH: usize = 60;
/// The extensions of the files that can be tried with no page.
const TARGET_EXTENSIONS: [&str; 7] = ["js", "mjs", "cjs", "ts", "mts", "toml", "wasm"];

// It is the first of the two positional arguments that may be left out. clap's `allow_missing_positional` would allow
// no flag between them, so both are optional here, and `target_and_page` says which is which.
#[derive(Args, Default)]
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
    // This is how `engine scrape` differs from `engine try`.
    #[arg(skip)]
    prints_markdown: bool,
}

impl Arguments {
    /// Returns the arguments that print the main content of a URL or a file as Markdown.
    pub fn for_markdown(page: String, render: bool, set: Vec<String>) -> Self {
        let first = Some(PathBuf::from("builtin:content"));
        Self { first, second: Some(page), render, set, prints_markdown: true, ..Self::default() }
    }

    fn printed(&self) -> Printed {
        if self.prints_markdown {
            Printed::Markdown
        } else if self.requests {
            Printed::Requests
        } else {
            Printed::Records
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
    let mut first_row = None;
    let (path, page) = match arguments.target_alone() {
        None => arguments.target_and_page()?,
        Some(path) => {
            let target = PluginTarget { path, overrides: &arguments.set, always_renders: false };
            let plugins = target.load()?.compile_plugins(None)?;
            if plugins.iter().any(|plugin| plugin.has(Function::Start)) {
                return try_start(&plugins, arguments.printed());
            }
            (path, first_row.insert(first_input_row(&target)?).url.as_str())
        }
    };
    let page = page.to_owned();
    arguments.validate()?;

    let target = PluginTarget { path, overrides: &arguments.set, always_renders: arguments.render };
    let mut tester = PageTester { arguments, target, page: &page, row: first_row, fetched: None };
    let mut watcher = FileWatcher::default();
    loop {
        // The files are noted first, so that a change during the attempt is not missed.
        watcher.set_files(tester.watched_files());
        let result = tester.attempt();
        if !arguments.watch {
            return result;
        }

        if let Err(error) = result {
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
fn try_start(plugins: &[Arc<Plugin>], printed: Printed) -> Result<ExitCode> {
    let started_at = Instant::now();
    report(&Trial::of_start(plugins), printed, started_at.elapsed())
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

/// Tries the plugins or the selector on the page, once or after each change.
struct PageTester<'a> {
    arguments: &'a Arguments,
    target: PluginTarget<'a>,
    /// The page's URL or path, as the user wrote it.
    page: &'a str,
    /// The request of the input's row that the page stems from, if the user has named no page.
    row: Option<Request>,
    /// The response, if the page is a URL and has been fetched.
    fetched: Option<Download>,
}

impl PageTester<'_> {
    /// Returns the files whose change may change the results.
    fn watched_files(&self) -> Vec<PathBuf> {
        let mut files = self.target.source_files();
        let page = Path::new(self.page);
        if page.is_file() {
            files.push(page.to_owned());
        }
        files
    }

    /// Reads the page, prints the results, and returns the status to exit with.
    fn attempt(&mut self) -> Result<ExitCode> {
        let Some(css) = &self.arguments.css else { return self.try_plugins() };
        let fixture = self.open_fixture()?;
        let input = self.read_page(fixture.as_ref(), &[]).map_err(with_robots_hint)?;
        show_matches(css, input.download)?;
        Ok(ExitCode::SUCCESS)
    }

    /// Runs the plugins on the page, and with `--save` keeps the page as a fixture.
    fn try_plugins(&mut self) -> Result<ExitCode> {
        // The plugins are compiled first, so that a mistake in one is found before any request.
        let loaded = self.target.load()?;
        let fixture = self.open_fixture()?;
        let fixture_config = fixture.as_ref().and_then(Fixture::config);
        let plugins = loaded.compile_plugins(fixture_config)?;
        let (input, fetch_error) = match self.read_page(fixture.as_ref(), &plugins) {
            Ok(input) => (input, None),
            Err(error) => match error.downcast_ref::<NotFetched>() {
                Some(not_fetched) => (self.input_for_failure(not_fetched.cause)?, Some(error)),
                None => return Err(error),
            },
        };

        // The user of `engine scrape` has named no plugin, and so needs no advice about its `statuses`.
        let status = input.download.status;
        if self.arguments.prints_markdown && fetch_error.is_none() && !(200..300).contains(&status) {
            bail!("{} answered {}", input.download.url, status_line(status));
        }

        let started_at = Instant::now();
        let trial = Trial::run(&plugins, input.clone())?;
        if let Some(error) = fetch_error {
            // A failure is a result only if a plugin's `failed` makes something of it.
            if !trial.has_results() {
                return Err(with_robots_hint(error));
            }
            tracing::warn!("{error}");
        }
        let code = report(&trial, self.arguments.printed(), started_at.elapsed())?;
        let has_only_transform =
            |plugin: &Arc<Plugin>| plugin.has(Function::Transform) && !plugin.has(Function::Extract);
        if plugins.first().is_some_and(has_only_transform) && input.given_records.is_empty() {
            tracing::info!(
                "`transform` gets the records of the plugins above it, so try it through a config that has those."
            );
        }

        if self.arguments.save {
            let config = loaded.plugin_config().or_else(|| fixture_config.cloned());
            let name = fixture_name(&input.download.url);
            let saved = Fixture::save(&self.target.fixtures_folder(), &name, &input, config, trial.output)?;
            self.report_saved(&saved, code);
        }
        Ok(code)
    }

    /// Opens the page, if it is a file.
    fn open_fixture(&self) -> Result<Option<Fixture>> {
        let path = Path::new(self.page);
        if !path.exists() {
            return Ok(None);
        }
        Ok(Some(Fixture::open(path)?))
    }

    /// Returns the page, with `--url` and `--context` applied. A file is read each time, and a URL is fetched once.
    fn read_page(&mut self, fixture: Option<&Fixture>, plugins: &[Arc<Plugin>]) -> Result<TrialInput> {
        let input = if let Some(fixture) = fixture {
            let config = self.target.config(None)?;
            fixture.input(config.http.max_body)?
        } else if let Some(download) = &self.fetched {
            TrialInput::fetched(download.clone())
        } else {
            let download = self.fetch(plugins)?;
            self.fetched = Some(download.clone());
            TrialInput::fetched(download)
        };
        self.with_flags(input)
    }

    /// Returns the input for a URL that gave no response.
    fn input_for_failure(&self, cause: Cause) -> Result<TrialInput> {
        let url = parse_url(self.page)?;
        let request = self.row.clone().unwrap_or_else(|| Request::new(url.as_str(), Source::Seed));
        let download = Download::new(url, &request, 0, Default::default(), Vec::new());
        self.with_flags(TrialInput { error: Some(cause.to_string()), ..TrialInput::fetched(download) })
    }

    fn with_flags(&self, mut input: TrialInput) -> Result<TrialInput> {
        if let Some(url) = &self.arguments.url {
            input.download.url = parse_url(url)?;
            input.download.requested_url = input.download.url.to_string();
            input.is_url_known = true;
        }
        if let Some(context) = &self.arguments.context {
            input.download.context = Some(context.clone());
        }
        Ok(input)
    }

    /// Fetches the page with the target's settings, and with the headers that the plugins' `prepare` adds.
    fn fetch(&self, plugins: &[Arc<Plugin>]) -> Result<Download> {
        let page = self.page;
        let url = url_of_page(page)?;
        // A host that comes from a row is trusted less than one that the user has typed.
        let config =
            if self.row.is_some() { self.target.config_with_inputs()? } else { self.target.config(Some(page))? };
        Engine::new(EngineOptions::default())?.download(config, plugins, url, self.row.clone())
    }

    /// Says where a fixture has been saved, and how to test with it. `code` is the status of the plugins' run.
    fn report_saved(&self, saved: &Fixture, code: ExitCode) {
        let expectation = if code == ExitCode::SUCCESS {
            "with these results as the expected ones"
        } else {
            "on which the plugin fails; once it is fixed, take its results with --update"
        };
        let test_command = format!("engine plugin test {}", quoted(&self.target.path.to_string_lossy()));
        tracing::info!("Saved {}, {expectation}. To check them: {test_command}", saved.page.display());
    }
}

/// Prints the elements of a page that match a selector.
fn show_matches(css: &str, download: Download) -> Result<()> {
    if !(200..300).contains(&download.status) {
        tracing::warn!("{} answered {}", download.url, status_line(download.status));
    }

    let elements = Page::new(download).describe_matches(css, usize::MAX)?;
    let mut stdout = io::stdout().lock();
    for element in &elements {
        writeln!(stdout, "{element}")?;
    }

    if elements.is_empty() {
        tracing::info!(
            "Nothing matches. What scripts add in a browser is not in the page that the engine gets, unless you add \
             --render."
        );
    } else {
        tracing::info!("Found {}.", counted(elements.len() as u64, "element"));
    }
    Ok(())
}

/// Names a fixture after its URL: `/c/kitchen?page=2` gives `c-kitchen-page-2`. A home page is named after its host.
fn fixture_name(url: &Url) -> String {
    let is_separator = |c: char| !c.is_ascii_alphanumeric();
    let path = url.path().trim_end_matches(".html").trim_end_matches(".json");
    let query = url.query().unwrap_or_default();

    let pieces = path.split(is_separator).chain(query.split(is_separator));
    let words: Vec<&str> = pieces.filter(|piece| !piece.is_empty()).collect();
    if words.is_empty() {
        return host_of(url).replace(is_separator, "-");
    }
    let mut name = words.join("-");
    // The name is ASCII, so it can be cut at any byte.
    name.truncate(MAX_FIXTURE_NAME_LENGTH);
    name
}
