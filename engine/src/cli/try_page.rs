//! `engine try`: prints one page's records, or the elements that a selector matches. It keeps no state.
//!
//! A URL is fetched only once, however often `--watch` runs the plugin again.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::Args;
use scrape_core::config::seeds;
use scrape_core::html::Selector;
use scrape_core::page::{Download, Page};
use scrape_core::policy::domain::{host_of, strip_login};
use scrape_core::response::status_line;
use scrape_core::text::{self, clip, counted, quoted};
use scrape_sandbox::Plugin;
use serde_json::Value;
use url::Url;

use super::errors::{report_error, usage_error};
use super::plugin_target::{self, PluginTarget};
use crate::authoring::{Fixture, FixtureOutput};
use crate::pipeline::single::NotFetched;
use crate::reload::watch::FileWatcher;
use crate::{Engine, EngineOptions, output};
use scrape_core::model::Cause;

/// How many of the requests that plugins ask for are listed.
const MAX_REQUESTS_SHOWN: usize = 20;
/// The width that a listed request is clipped to.
const MAX_REQUEST_WIDTH: usize = 300;
/// The length that the name of a fixture is cut to, if it comes from a URL's path.
const MAX_FIXTURE_NAME_LENGTH: usize = 60;
/// Endings which show that an argument such as `saved.html` is meant as a file, and not as a domain.
const FILE_EXTENSIONS: [&str; 8] = [".html", ".htm", ".json", ".xml", ".txt", ".js", ".toml", ".wasm"];

// It is the first of the two positional arguments that may be left out. clap's `allow_missing_positional` would allow
// no flag between them, so both are optional here, and `target_and_page` says which is which.
#[derive(Args)]
#[command(override_usage = "engine try [OPTIONS] [PLUGIN-OR-CONFIG] <URL-OR-FILE>")]
pub struct Arguments {
    /// A config, a .js or .wasm file, a plugin's folder, or builtin:NAME
    #[arg(value_name = "PLUGIN-OR-CONFIG")]
    first: Option<PathBuf>,
    /// The page to read
    #[arg(value_name = "URL-OR-FILE")]
    second: Option<String>,
    /// The address that a file came from
    #[arg(long)]
    url: Option<String>,
    /// Print the elements that match, in place of running a plugin
    #[arg(long, value_name = "SELECTOR", conflicts_with_all = ["save", "context"])]
    css: Option<String>,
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
    /// Returns the plugin or config to try, and the page to read.
    fn target_and_page(&self) -> Result<(&Path, &str)> {
        let first = self.first.as_deref();
        if let Some(target) = first
            && let Some(page) = &self.second
        {
            return Ok((target, page));
        }

        let Some(page) = first.and_then(Path::to_str) else {
            return Err(usage_error("there is no page to read", "write: engine try PLUGIN-OR-CONFIG URL-OR-FILE"));
        };
        if self.css.is_none() {
            let help = "name a plugin or a config first, or give --css SELECTOR";
            return Err(usage_error("there is nothing to try on the page", help));
        }
        // With --css alone, a config is needed only for its defaults.
        Ok((Path::new("builtin:select"), page))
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
    let (path, page) = arguments.target_and_page()?;
    arguments.validate()?;

    let target = PluginTarget { path, overrides: &arguments.set, always_renders: arguments.render };
    let mut tester = PageTester { arguments, target, page, fetched: None };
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

/// Tries the plugins or the selector on the page, once or after each change.
struct PageTester<'a> {
    arguments: &'a Arguments,
    target: PluginTarget<'a>,
    /// The page's URL or path, as the user wrote it.
    page: &'a str,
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
        let download = self.read_page(fixture.as_ref())?;
        show_matches(css, download)?;
        Ok(ExitCode::SUCCESS)
    }

    /// Runs the plugins on the page, and with `--save` keeps the page as a fixture.
    fn try_plugins(&mut self) -> Result<ExitCode> {
        // The plugins are compiled first, so that a mistake in one is found before any request.
        let loaded = self.target.load()?;
        let fixture = self.open_fixture()?;
        let fixture_config = fixture.as_ref().and_then(Fixture::config);
        let plugins = loaded.compile_plugins(fixture_config)?;
        let download = self.read_page(fixture.as_ref())?;

        let is_url_known = match &fixture {
            Some(fixture) => self.arguments.url.is_some() || fixture.url().is_some(),
            None => true,
        };
        let (found, code) = show_results(&plugins, download.clone(), is_url_known)?;

        if self.arguments.save {
            let config = loaded.plugin_config().or_else(|| fixture_config.cloned());
            let name = fixture_name(&download.url);
            let saved = Fixture::save(&self.target.fixtures_folder(), &name, &download, config, found)?;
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
    fn read_page(&mut self, fixture: Option<&Fixture>) -> Result<Download> {
        let mut download = if let Some(fixture) = fixture {
            let config = self.target.config(None)?;
            fixture.download(config.http.max_body)?
        } else if let Some(download) = &self.fetched {
            download.clone()
        } else {
            let download = self.fetch()?;
            self.fetched = Some(download.clone());
            download
        };

        if let Some(url) = &self.arguments.url {
            download.url = parse_url(url)?;
            download.requested_url = download.url.to_string();
        }
        if let Some(context) = &self.arguments.context {
            download.context = Some(context.clone());
        }
        Ok(download)
    }

    /// Fetches the page with the target's settings.
    fn fetch(&self) -> Result<Download> {
        let page = self.page;
        if looks_like_file(page) {
            let help = "name a saved page, or write a whole URL with https://";
            return Err(usage_error(format_args!("there is no file {page}"), help));
        }
        let url = parse_url(page)?;
        let config = self.target.config(Some(page))?;
        let result = Engine::new(EngineOptions::default())?.download(config, url);
        if let Err(error) = &result
            && error.downcast_ref::<NotFetched>().is_some_and(|not_fetched| not_fetched.cause == Cause::Robots)
        {
            anyhow::bail!("{error}; if the site is yours, add --set crawl.robots=false");
        }
        result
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

/// Runs plugins on a page and prints their records, errors and requests. Returns what they found, and the status to
/// exit with.
fn show_results(plugins: &[Plugin], download: Download, is_url_known: bool) -> Result<(FixtureOutput, ExitCode)> {
    let started_at = Instant::now();
    let results = plugin_target::extract(plugins, download, is_url_known)?;
    let elapsed = text::duration(started_at.elapsed());

    let mut found = FixtureOutput::default();
    let mut code = ExitCode::SUCCESS;
    for result in results {
        match result {
            Ok(extraction) => {
                io::stdout().write_all(&output::to_json_lines(&extraction.records))?;
                found.add(&extraction);
            }
            Err(error) => code = report_error(&error),
        }
    }

    for request in found.requests.iter().take(MAX_REQUESTS_SHOWN) {
        let json = Value::from(request.clone()).to_string();
        tracing::info!("It would request {}", clip(&json, MAX_REQUEST_WIDTH));
    }
    if code == ExitCode::SUCCESS {
        let records = counted(found.records.len() as u64, "record");
        let requests = counted(found.requests.len() as u64, "request");
        tracing::info!("{records} and {requests}, in {elapsed}.");
    }
    Ok((found, code))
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

/// Parses a URL or a domain from the command line, and removes any user name and password from it.
fn parse_url(text: &str) -> Result<Url> {
    let help = "write a whole URL, such as https://shop.example/";
    let mut url = seeds::parse_url(text)
        .map_err(|reason| usage_error(format_args!("`{text}` cannot be used: {reason}"), help))?;
    strip_login(&mut url);
    Ok(url)
}

/// Returns whether an argument is more likely a mistyped path than a URL without its scheme.
fn looks_like_file(text: &str) -> bool {
    if text.contains("://") {
        return false;
    }
    let first_segment = text.split('/').next().unwrap_or_default();
    let has_file_extension = FILE_EXTENSIONS.iter().any(|extension| first_segment.ends_with(extension));
    let could_be_host = first_segment.trim_matches('.').contains(['.', ':']);
    has_file_extension || !could_be_host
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
