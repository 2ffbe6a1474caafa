//! `engine learn`: writes a config from values that the user has copied from a page.

use std::io::{self, IsTerminal, Write};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use scrape_core::compare::Row;
use scrape_core::page::Page;
use scrape_core::text::{clip, counted, quoted};
use scrape_learn::{Doubt, Given};
use tokio::sync::Notify;

use super::console::Console;
use super::errors::usage_error;
use super::page_argument::{url_of_page, with_robots_hint};
use super::plugin_target::PluginTarget;
use super::signals::Shutdown;
use super::{new_file, ui};
use crate::authoring::Fixture;
use crate::job::PageFetcher;
use crate::learn::{Draft, DraftOptions, Sample, starter};
use crate::server::{self, OpenPages, Picker};
use crate::{Engine, EngineOptions};

/// How many of a page's rows are shown.
const MAX_SHOWN_ROWS: usize = 3;
/// The width that a record is clipped to.
const MAX_RECORD_WIDTH: usize = 200;
const LAST_RESPONSE_TIME: Duration = Duration::from_millis(500);

#[derive(Args)]
pub struct Arguments {
    /// The page that has the values, and then any others of its kind. With one URL, others are looked for
    #[arg(value_name = "URL-OR-FILE", required = true)]
    pages: Vec<String>,
    /// A field, and its value on the first page. Repeat a name for a list. With none, you point in a browser
    #[arg(long = "field", value_name = "NAME=VALUE", value_parser = parse_assignment)]
    fields: Vec<(String, String)>,
    /// A field's value on the second page, to settle a doubt. An empty value says that it has none
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_assignment, requires = "fields")]
    second: Vec<(String, String)>,
    /// The values are one row of many, and each row is to give a record
    #[arg(long)]
    rows: bool,
    /// The config to write [default: the site's name, with .toml; for files, stdout]
    #[arg(long, value_name = "CONFIG")]
    to: Option<PathBuf>,
    /// Run the pages' scripts in headless Chromium first
    #[arg(long)]
    render: bool,
    /// Where the page for pointing is served [default: 127.0.0.1:7700]
    #[arg(long, value_name = "ADDR", value_parser = ui::parse_address, conflicts_with = "fields")]
    listen: Option<SocketAddr>,
    /// Override a config key for fetching these pages, as in --set http.user_agent=mybot
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
}

fn parse_assignment(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((name, _)) if name.trim().starts_with('_') => Err("names that start with _ are the engine's own"),
        Some((name, value)) if !name.trim().is_empty() => Ok((name.trim().to_owned(), value.to_owned())),
        _ => Err("write the field's name and the text on the page, as in --field 'title=Copper Kettle'"),
    }
}

impl Arguments {
    fn given(&self) -> Result<Vec<Given>> {
        if !self.second.is_empty() && self.pages.len() < 2 {
            return Err(usage_error("--second is about the second page, and there is none", "name it after the first"));
        }
        let mut given = Vec::new();
        for (page, values) in [&self.fields, &self.second].into_iter().enumerate() {
            given.extend(values.iter().map(|(field, text)| Given {
                field: field.clone(),
                text: text.clone(),
                page,
                element: None,
            }));
        }
        Ok(given)
    }

    /// Returns where the config is written, or `None` for stdout.
    fn destination(&self) -> Result<Option<PathBuf>> {
        let path = match &self.to {
            Some(path) => path.clone(),
            None if Path::new(&self.pages[0]).exists() => return Ok(None),
            None => starter::default_path(&url_of_page(&self.pages[0])?),
        };
        new_file::check_absent(&path, "name another file with --to")?;
        Ok(Some(path))
    }

    /// Reads or fetches the pages. It also returns the fetcher, if any page is a URL.
    fn read_pages(&self, engine: &Engine) -> Result<(Sample, Option<PageFetcher>)> {
        let target =
            PluginTarget { path: Path::new("builtin:select"), overrides: &self.set, always_renders: self.render };
        let urls = self.pages.iter().filter(|page| !Path::new(page).exists()).map(|page| Ok(url_of_page(page)?.into()));
        let urls = urls.collect::<Result<Vec<String>>>()?;
        let config = Arc::new(target.config_for_urls(&urls)?);
        let fetcher = if urls.is_empty() { None } else { Some(PageFetcher::new(engine, Arc::clone(&config))?) };

        let mut pages = Vec::new();
        let mut has_urls = true;
        for page in &self.pages {
            let download = match fetcher.as_ref().filter(|_| !Path::new(page).exists()) {
                Some(fetcher) => fetcher.fetch(url_of_page(page)?).map_err(with_robots_hint)?,
                None => {
                    let input = Fixture::open(Path::new(page))?.input(config.http.max_body)?;
                    has_urls &= input.is_url_known;
                    input.download
                }
            };
            pages.push(Arc::new(Page::new(download)));
        }
        Ok((Sample::new(pages, has_urls), fetcher))
    }
}

/// Runs the command.
pub fn run(arguments: &Arguments, console: &Console) -> Result<ExitCode> {
    let given = arguments.given()?;
    let destination = arguments.destination()?;
    let output = starter::output_name(destination.as_deref().unwrap_or(Path::new("records")));
    let options = DraftOptions { has_rows: arguments.rows, renders: arguments.render, output };
    let engine = Engine::new(EngineOptions::default())?;
    let (mut sample, fetcher) = arguments.read_pages(&engine)?;

    if given.is_empty() {
        return point(OpenPages::new(&engine, sample, fetcher, options), destination, &engine, arguments, console);
    }

    let draft = match fetcher.filter(|_| arguments.pages.len() == 1 || !arguments.second.is_empty()) {
        Some(fetcher) => Draft::learn_with_more_pages(&mut sample, &given, &options, &fetcher)?,
        None => Draft::learn(&sample, &given, &options, engine.sandbox())?,
    };

    let name_of = |position: usize| {
        arguments.pages.get(position).cloned().unwrap_or_else(|| sample.pages[position].url.to_string())
    };
    let names: Vec<String> = (0..sample.pages.len()).map(name_of).collect();
    show_records(&names, &draft.records, options.has_rows);
    for doubt in &draft.doubts {
        tracing::warn!("{}", describe_doubt(doubt, &names));
    }
    save(destination.as_deref(), &draft)?;
    Ok(ExitCode::SUCCESS)
}

fn show_records(page_names: &[String], records: &[Vec<Row>], has_rows: bool) {
    let mut lines = vec![String::new()];
    for (name, records) in page_names.iter().zip(records) {
        lines.push(if has_rows { format!("{name}: {}", counted(records.len() as u64, "row")) } else { name.clone() });
        for record in records.iter().take(MAX_SHOWN_ROWS) {
            lines.push(format!("  {}", clip(&scrape_core::compare::fields_json(record), MAX_RECORD_WIDTH)));
        }
        if records.is_empty() && !has_rows {
            lines.push("  (nothing)".to_owned());
        }
    }
    tracing::info!("{}\n", lines.join("\n"));
}

fn describe_doubt(doubt: &Doubt, page_names: &[String]) -> String {
    let Doubt { field, reason, page } = doubt;
    let second = quoted(&format!("{field}=VALUE"));
    match page.filter(|&page| page > 0).map(|page| &page_names[page]) {
        Some(name) => format!(
            "`{field}` may be wrong on {name}: {reason}. To settle it, name that page second and add --second {second}."
        ),
        None if matches!(field.as_str(), "each" | "match") => format!("`{field}` may be wrong: {reason}."),
        None => {
            format!("`{field}` may be wrong: {reason}. To settle it, name a second page and add --second {second}.")
        }
    }
}

/// Writes a config to a file or else to stdout, and logs and returns a sentence that says so.
fn save(destination: Option<&Path>, draft: &Draft) -> Result<String> {
    let seeds_advice = if draft.has_seeds { "" } else { " Put the site's URL in its `seeds`." };
    let message = match destination {
        Some(path) => {
            new_file::write(path, &draft.text)?;
            format!("Wrote {}.{seeds_advice} Next: engine run {}", path.display(), quoted(&path.to_string_lossy()))
        }
        None => {
            io::stdout().write_all(draft.text.as_bytes())?;
            format!("The config has been printed.{seeds_advice}")
        }
    };
    tracing::info!("{message}");
    Ok(message)
}

/// Serves the picker until the user has saved a config or pressed Ctrl-C.
fn point(
    pages: OpenPages,
    destination: Option<PathBuf>,
    engine: &Engine,
    arguments: &Arguments,
    console: &Console,
) -> Result<ExitCode> {
    let shutdown = Shutdown::listen(engine.runtime())?;
    let saved = Arc::new(Notify::new());
    let notifier = Arc::clone(&saved);
    let save_and_end = move |draft: &Draft| save(destination.as_deref(), draft).inspect(|_| notifier.notify_one());
    let url = server::start_picker(ui::listen(arguments.listen)?, Picker::for_pages(pages, Box::new(save_and_end)))?;

    // The URL holds the access token, which must stay out of the log.
    console.print_unlogged(&format!("Click the values that you want at {url}"));
    if io::stderr().is_terminal() && open::that_detached(&url).is_err() {
        tracing::info!("No browser could be started, so open that address yourself.");
    }
    engine.runtime().block_on(async {
        tokio::select! {
            code = shutdown.requested() => return Ok(code),
            () = saved.notified() => {}
        }
        // The server has yet to send its answer to the request that saved the config.
        tokio::time::sleep(LAST_RESPONSE_TIME).await;
        Ok(ExitCode::SUCCESS)
    })
}
