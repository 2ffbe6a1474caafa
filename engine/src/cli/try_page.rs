//! `engine try`: one page's records, with no state.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use std::time::{Duration, Instant};

use anyhow::Result;
use clap::Args;
use serde_json::Value;
use url::Url;

use super::plugin_target::{self, Subject};
use super::{report_error, usage_error};
use crate::authoring::{Fixture, FixtureOutput};
use crate::output;
use crate::reload::watch::FileWatcher;
use crate::{Engine, EngineOptions};
use scrape_core::config::seeds;
use scrape_core::html::Selector;

use scrape_core::page::{Download, Page};
use scrape_core::policy::domain::{host_of, strip_login};
use scrape_core::response::status_line;
use scrape_core::text::{self, clip, counted, quoted};

const REQUESTS_SHOWN: usize = 20;

#[derive(Args)]
#[command(allow_missing_positional = true)]
pub struct Arguments {
    /// A config, a .js or .wasm file, a plugin's folder, or builtin:NAME
    #[arg(value_name = "PLUGIN-OR-CONFIG")]
    subject: Option<PathBuf>,
    /// The page to read
    #[arg(value_name = "URL-OR-FILE")]
    page: String,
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

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    if arguments.subject.is_none() && arguments.css.is_none() {
        return Err(usage_error(
            "there is nothing to try on the page",
            "name a plugin or a config first, or give --css SELECTOR",
        ));
    }
    if let Some(Err(error)) = arguments.context.as_deref().map(serde_json::from_str::<Value>) {
        return Err(usage_error(
            format_args!("--context is not JSON: {error}"),
            r#"write it as in --context '{"page": 2}'"#,
        ));
    }
    if let Some(Err(reason)) = arguments.css.as_deref().map(Selector::parse) {
        let help = match arguments.css.as_ref().is_some_and(|css| css.contains("::")) {
            true => "give the element alone; each match is shown with its text and attributes",
            false => "put the selector in single quotes, so that the shell leaves it alone",
        };
        return Err(usage_error(reason, help));
    }
    // With --css alone, a config is needed only for its defaults.
    let path = arguments.subject.as_deref().unwrap_or(Path::new("builtin:select"));
    let subject = Subject { path, overrides: &arguments.set, renders: arguments.render };
    let (mut fetched, mut watch) = (None, FileWatcher::default());
    loop {
        let page_file = Some(PathBuf::from(&arguments.page)).filter(|path| path.is_file());
        watch.follow(subject.files().into_iter().chain(page_file));
        match attempt(arguments, &subject, &mut fetched) {
            Err(error) if arguments.watch && !output::is_closed_pipe(&error) => _ = report_error(&error),
            result if !arguments.watch || result.is_err() => return result,
            _ => {}
        }
        tracing::info!("Waiting for a change. Ctrl-C ends it.");
        watch.changes_within(Duration::MAX);
        tracing::info!("");
    }
}

/// A URL is fetched the first time, and a file is read each time.
fn attempt(arguments: &Arguments, subject: &Subject, fetched: &mut Option<Download>) -> Result<ExitCode> {
    // A mistake in the plugin is found before any request.
    let loaded = arguments.css.is_none().then(|| subject.load()).transpose()?;
    let file = Some(Path::new(&arguments.page)).filter(|path| path.exists());
    let fixture = file.map(Fixture::open).transpose()?;
    let plugins =
        loaded.as_ref().map(|loaded| loaded.plugins(fixture.as_ref().and_then(Fixture::config))).transpose()?;
    let mut download = match (&fixture, fetched) {
        (Some(fixture), _) => {
            let (config, problems) = subject.config(None)?;
            problems.into_result()?;
            fixture.download(config.http.max_body)?
        }
        (None, Some(download)) => download.clone(),
        (None, none) => none.insert(fetch(arguments, subject)?).clone(),
    };
    if let Some(url) = &arguments.url {
        download.url = address(url)?;
        download.requested_url = download.url.to_string();
    }
    download.context = arguments.context.clone().or(download.context);
    let Some((loaded, plugins)) = loaded.zip(plugins) else {
        return show_matches(arguments.css.as_deref().unwrap_or_default(), download);
    };

    let has_address = arguments.url.is_some() || fixture.as_ref().is_none_or(|fixture| fixture.url().is_some());
    let (start, mut found, mut code) = (Instant::now(), FixtureOutput::default(), ExitCode::SUCCESS);
    let results = plugin_target::extract(&plugins, download.clone(), has_address)?;
    let time = text::duration(start.elapsed());
    for result in results {
        match result {
            Ok(extraction) => {
                io::stdout().write_all(&output::lines(&extraction.records))?;
                found.add(&extraction);
            }
            Err(error) => code = report_error(&error),
        }
    }
    for request in found.requests.iter().take(REQUESTS_SHOWN) {
        tracing::info!("It would request {}", clip(&serde_json::Value::from(request.clone()).to_string(), 300));
    }
    if code == ExitCode::SUCCESS {
        let [records, requests] = [found.records.len(), found.requests.len()].map(|count| count as u64);
        tracing::info!("{} and {}, in {time}.", counted(records, "record"), counted(requests, "request"));
    }
    if arguments.save {
        let config = loaded.own_config().or_else(|| fixture.as_ref()?.config().cloned());
        let saved = Fixture::save(&subject.fixtures(), &name_for(&download.url), &download, config, found)?;
        let test = format!("engine plugin test {}", quoted(&subject.path.to_string_lossy()));
        let expects = match code == ExitCode::SUCCESS {
            true => "with these results as the expected ones",
            false => "on which the plugin fails; once it is mended, take its results with --update",
        };
        tracing::info!("Saved {}, {expects}. To check them: {test}", saved.page.display());
    }
    Ok(code)
}

fn address(text: &str) -> Result<Url> {
    let help = "write a whole URL, such as https://shop.example/";
    let mut url = seeds::parse_url(text)
        .map_err(|reason| usage_error(format_args!("`{text}` cannot be used: {reason}"), help))?;
    strip_login(&mut url);
    Ok(url)
}

fn fetch(arguments: &Arguments, subject: &Subject) -> Result<Download> {
    let text = &arguments.page;
    let first = text.split('/').next().unwrap_or_default();
    let is_file_name = [".html", ".htm", ".json", ".xml", ".txt", ".js", ".toml", ".wasm"]
        .iter()
        .any(|ending| first.ends_with(ending));
    if !text.contains("://") && (is_file_name || !first.trim_matches('.').contains(['.', ':'])) {
        return Err(usage_error(
            format_args!("there is no file {text}"),
            "name a saved page, or write a whole URL with https://",
        ));
    }
    let url = address(text)?;
    let (config, problems) = subject.config(Some(text))?;
    problems.into_result()?;
    Engine::new(EngineOptions::default())?.download(config, url)
}

fn show_matches(css: &str, download: Download) -> Result<ExitCode> {
    if !(200..300).contains(&download.status) {
        tracing::warn!("{} answered {}", download.url, status_line(download.status));
    }
    let found = Page::new(download).describe_matches(css, usize::MAX)?;
    let mut stdout = io::stdout().lock();
    found.iter().try_for_each(|element| writeln!(stdout, "{element}"))?;
    tracing::info!("{}", match found.len() {
        0 => "Nothing matches. What scripts add in a browser is not in the page that the engine gets, unless you add --render.".to_owned(),
        count => format!("Found {}.", counted(count as u64, "element")),
    });
    Ok(ExitCode::SUCCESS)
}

/// `c-kitchen-page-2`
fn name_for(url: &Url) -> String {
    let path = url.path().trim_end_matches(".html").trim_end_matches(".json");
    let words = [path, url.query().unwrap_or_default()]
        .into_iter()
        .flat_map(|part| part.split(|c: char| !c.is_ascii_alphanumeric()));
    let name = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
    if name.is_empty() {
        host_of(url).replace(|c: char| !c.is_ascii_alphanumeric(), "-")
    } else {
        format!("{name:.60}")
    }
}
