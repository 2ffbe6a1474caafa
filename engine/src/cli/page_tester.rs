//! Reads one page with plugins or with a selector, and prints the results. `engine try` and `engine scrape` share it.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, bail};
use scrape_core::model::{Cause, Request, Source};
use scrape_core::page::{Download, Page};
use scrape_core::policy::domain::host_of;
use scrape_core::text::{counted, quoted};
use scrape_sandbox::{Function, Plugin};
use url::Url;

use super::page_argument::{parse_url, url_of_page, with_robots_hint};
use super::plugin_target::PluginTarget;
use super::trial_report::{Printed, report};
use crate::authoring::{Fixture, Trial, TrialInput};
use crate::pipeline::single::NotFetched;
use crate::{Engine, EngineOptions};

/// The length that the name of a fixture is cut to, if it comes from a URL's path.
const MAX_FIXTURE_NAME_LENGTH: usize = 60;

/// What to do with the page.
#[derive(Default)]
pub struct TestOptions {
    /// What goes to stdout.
    pub printed: Printed,
    /// A selector whose matches are printed, in place of running the plugins.
    pub css: Option<String>,
    /// The address that a file came from.
    pub url: Option<String>,
    /// The context that another page's request would have carried, as JSON.
    pub context: Option<String>,
    /// Whether the page and its records are kept as a fixture.
    pub save: bool,
}

/// Tries the plugins or the selector on the page, as often as it is asked to.
pub struct PageTester<'a> {
    options: TestOptions,
    target: PluginTarget<'a>,
    /// The page's URL or path, as the user wrote it.
    page: &'a str,
    /// The request of the input's row that the page stems from, if the user has named no page.
    row: Option<Request>,
    /// The response, if the page is a URL and has been fetched.
    fetched: Option<Download>,
}

impl<'a> PageTester<'a> {
    /// Prepares to read `page`, which is a URL or a path. `row` is the request of the input's row that it stems from.
    pub fn new(target: PluginTarget<'a>, page: &'a str, row: Option<Request>, options: TestOptions) -> Self {
        Self { options, target, page, row, fetched: None }
    }

    /// Returns the files whose change may change the results.
    pub fn watched_files(&self) -> Vec<PathBuf> {
        let mut files = self.target.source_files();
        let page = Path::new(self.page);
        if page.is_file() {
            files.push(page.to_owned());
        }
        files
    }

    /// Reads the page, prints the results, and returns the status to exit with.
    pub fn attempt(&mut self) -> Result<ExitCode> {
        let Some(css) = self.options.css.clone() else { return self.try_plugins() };
        let fixture = self.open_fixture()?;
        let input = self.read_page(fixture.as_ref(), &[]).map_err(with_robots_hint)?;
        show_matches(&css, input.download)?;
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
        if self.options.printed == Printed::Markdown && fetch_error.is_none() && !input.download.is_success() {
            bail!(input.download.describe_status());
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
        let code = report(&trial, self.options.printed, started_at.elapsed())?;
        let has_only_transform =
            |plugin: &Arc<Plugin>| plugin.has(Function::Transform) && !plugin.has(Function::Extract);
        if plugins.first().is_some_and(has_only_transform) && input.given_records.is_empty() {
            tracing::info!(
                "`transform` gets the records of the plugins above it, so try it through a config that has those."
            );
        }

        if self.options.save {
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
        if let Some(url) = &self.options.url {
            input.download.url = parse_url(url)?;
            input.download.requested_url = input.download.url.to_string();
            input.is_url_known = true;
        }
        if let Some(context) = &self.options.context {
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
    if !download.is_success() {
        tracing::warn!("{}", download.describe_status());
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
