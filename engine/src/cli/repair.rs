//! `engine repair`: looks for new selectors for the fields that have gone empty, and with `--write` puts them in the
//! config.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use clap::Args;
use scrape_core::config::{PluginSpec, RawConfig, replace_no_break_spaces};
use scrape_core::disk::{self, Readers};
use scrape_core::text::{clip, counted, printable};
use scrape_core::user_file::read_text;
use scrape_learn::config_text::{self, Edit};
use scrape_learn::repair::{Refusal, Repair};

use super::ConfigArguments;
use super::errors::usage_error;
use crate::job::JobOptions;
use crate::monitor::FillHistory;
use crate::repair::{Examination, SiteFinding, TodaysPages};
use crate::store::StoredRun;
use crate::{Engine, EngineOptions};

/// The width that a value from a page is clipped to.
const MAX_VALUE_WIDTH: usize = 60;
const BYTE_ORDER_MARK: &str = "\u{feff}";

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    config: ConfigArguments,
    /// Put the repairs that are sure into the config file
    #[arg(long)]
    write: bool,
}

/// Runs the command.
pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let engine = Engine::new(EngineOptions::default())?;
    let job = engine.job_with_options(arguments.config.source(), JobOptions::default())?;
    let config = job.config();
    if !config.plugins.iter().any(PluginSpec::is_select) {
        let message = format!("{} has no builtin:select plugin", config.file.display());
        return Err(usage_error(message, "only that plugin's selectors can be repaired"));
    }
    let stored = StoredRun::open(&config.state, None)?;
    let runs = stored.runs();
    let fetcher = job.page_fetcher(stored.run().number)?;
    let fetch = |url| {
        tracing::info!("Looking at {url}");
        fetcher.fetch(url)
    };

    let mut findings = Vec::new();
    let mut has_failed = false;
    let mut has_history = false;
    for (position, spec) in config.plugins.iter().enumerate().filter(|(_, spec)| spec.is_select()) {
        let history = FillHistory::load(&*runs, spec, stored.run().number)?;
        let mut examination = Examination::new(&*runs, spec, &history, engine.sandbox())?;
        for site in history.sites() {
            has_history = true;
            if let Err(error) = examination.examine(site, &mut TodaysPages::new(&*runs, stored.run(), &fetch)) {
                tracing::error!("error: {error:#}");
                has_failed = true;
            }
        }
        findings.extend(examination.findings.into_iter().map(|found| (position, found)));
    }
    if !has_history {
        bail!("no run that is kept has values to look for; `engine learn` finds selectors from an example");
    }

    let mut edits = Vec::new();
    for (position, found) in &findings {
        let spec = &config.plugins[*position];
        match &found.finding.outcome {
            Ok(repair) => {
                show_repair(spec, found, repair)?;
                edits.push(Edit {
                    plugin: *position,
                    path: &found.finding.path,
                    old: &found.finding.old,
                    new: &repair.new,
                });
            }
            Err(refusal) => {
                tracing::error!("{}", describe_refusal(spec, found, refusal));
                has_failed = true;
            }
        }
    }
    conclude(arguments, &edits, has_failed)
}

fn conclude(arguments: &Arguments, edits: &[Edit], has_failed: bool) -> Result<ExitCode> {
    let repairs = counted(edits.len() as u64, "repair");
    if edits.is_empty() && !has_failed {
        tracing::info!("Nothing needs a repair: the selectors still find values on today's pages.");
    } else if !edits.is_empty() && arguments.write {
        let file = write_edits(arguments.config.path(), edits)?;
        tracing::info!("Wrote {repairs} to {}. Next: {}", file.display(), arguments.config.command_line("run"));
    } else if !edits.is_empty() {
        tracing::info!("To put {repairs} in the config: {} --write", arguments.config.command_line("repair"));
    }
    Ok(if has_failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn key_of(found: &SiteFinding) -> &str {
    found.finding.path.last().map_or("", String::as_str)
}

/// Prints a change and its evidence.
fn show_repair(spec: &PluginSpec, found: &SiteFinding, repair: &Repair) -> Result<()> {
    let SiteFinding { site, known_run, finding } = found;
    let mut lines = vec![
        format!("Plugin `{}` on {site}, `{}`:", spec.label, finding.path.join(".")),
        format!("- {}", config_text::line(key_of(found), &finding.old)),
        format!("+ {}", config_text::line(key_of(found), &repair.new)),
    ];
    let (verb, noun) = match finding.path.as_slice() {
        [key] if key == "each" => ("finds", "row"),
        [key] if key == "next" => ("leads to", "next page"),
        _ => ("gives back", "value"),
    };
    lines.push(format!(
        "  It {verb} {} of {} that run {known_run} had.",
        repair.agreed,
        counted(repair.known as u64, noun)
    ));
    for difference in &repair.differences {
        let [was, now] = [&difference.was, &difference.now].map(|value| clip(&value.to_string(), MAX_VALUE_WIDTH));
        lines.push(format!("  {} had {was}, and now has {now}.", difference.url));
    }

    let mut stdout = io::stdout().lock();
    for line in lines {
        writeln!(stdout, "{}", printable(&line))?;
    }
    Ok(writeln!(stdout)?)
}

fn describe_refusal(spec: &PluginSpec, found: &SiteFinding, refusal: &Refusal) -> String {
    let part = found.finding.path.join(".");
    let mut message =
        format!("error: `{part}` of plugin `{}` is not repaired on {}: {}", spec.label, found.site, refusal.reason);
    if let Some(guess) = &refusal.guess {
        message += &format!("\n  If it is right, write it yourself: {}", config_text::line(key_of(found), guess));
    }
    message
}

/// Edits the file that has the `[[plugin]]` tables, which is the config or one that it extends, and returns its path.
fn write_edits(config: &Path, edits: &[Edit]) -> Result<PathBuf> {
    let (_, extended_files) = RawConfig::recover(config);
    for file in [config.to_owned()].into_iter().chain(extended_files) {
        let cannot_edit = || format!("cannot edit {}", file.display());
        let bytes = fs::read(&file).with_context(cannot_edit)?;
        let text = replace_no_break_spaces(read_text(&bytes));
        if let Some(mut new_text) = config_text::edited(&text, edits).with_context(cannot_edit)? {
            // Reading the text has changed its line endings.
            if bytes.contains(&b'\r') {
                new_text = new_text.replace('\n', "\r\n");
            }
            if bytes.starts_with(BYTE_ORDER_MARK.as_bytes()) {
                new_text.insert_str(0, BYTE_ORDER_MARK);
            }
            replace_keeping_permissions(&file, &new_text).with_context(cannot_edit)?;
            if str::from_utf8(&bytes).is_err() {
                tracing::info!("{} is now in UTF-8.", file.display());
            }
            return Ok(file);
        }
    }
    bail!("the plugin comes from --set, so there is no file to edit")
}

/// Replaces a file at once, so that a running crawl never reads half of it. A config may hold secrets, and may be
/// reached through a symbolic link.
fn replace_keeping_permissions(path: &Path, text: &str) -> io::Result<()> {
    let file = path.canonicalize()?;
    let permissions = file.metadata()?.permissions();
    disk::replace(&file, text.as_bytes(), Readers::OwnerOnly)?;
    fs::set_permissions(file, permissions)
}
