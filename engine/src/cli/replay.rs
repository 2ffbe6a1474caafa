//! `engine replay`: a new run from archived responses, or with `--diff` a look at what that would alter.

use std::io::{self, BufWriter, Write};
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use clap::Args;
use tokio::runtime::Runtime;
use tokio::sync::watch;

use super::conclusion::Sitting;
use super::{ConfigArguments, refuse, signals};
use crate::console;
use crate::replay::{Preview, Replay};
use crate::store::local::LocalStore;
use crate::store::postgres::SharedStore;
use crate::store::{Batch, FinishReason, OpenMode, Opened, Store, StoredRun};
use scrape_core::archive::Archive;
use scrape_core::config::{Config, RawConfig};
use scrape_core::policy::fingerprinter::Fingerprinter;
use scrape_core::text::counted;
use scrape_sandbox::PluginSet;

const PROGRESS_EVERY: Duration = Duration::from_secs(5);

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    config: ConfigArguments,
    /// WARC files, gzipped or not [default: the archive of the latest run that has one]
    #[arg(value_name = "WARC")]
    files: Vec<PathBuf>,
    /// Use this run's archive
    #[arg(long, value_name = "N", conflicts_with = "files")]
    run: Option<u32>,
    /// Print how the records would change, and write nothing
    #[arg(long)]
    diff: bool,
    /// Show only warnings and errors
    #[arg(long, short)]
    quiet: bool,
}

struct Material {
    files: Vec<(PathBuf, Option<u64>)>,
    name: String,
    /// The run that `--diff` compares with.
    baseline: Option<StoredRun>,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    console::set_quiet(arguments.quiet);
    let (config, problems) = RawConfig::read(&arguments.config.config, &arguments.config.set)?
        .resolve(scrape_core::config::ResolveOptions::new(crate::net::postgres::check_url));
    let plugins = PluginSet::load(&config.plugins, &problems, &Default::default());
    problems.into_result()?;
    let material = material(arguments, &config)?;
    let config = &Arc::new(config);
    match super::join_options(config, OpenMode::Replay, "") {
        _ if arguments.diff => preview(config, &plugins, material),
        Some(terms) => commit(config, &plugins, &material, arguments, || SharedStore::open(&terms)),
        None => commit(config, &plugins, &material, arguments, || {
            LocalStore::open(&config.state.folder, OpenMode::Replay, &[])
        }),
    }
}

fn material(arguments: &Arguments, config: &Config) -> Result<Material> {
    let latest = StoredRun::find(&crate::store::open_history(&config.state)?, arguments.run)?;
    let mut material = if arguments.files.is_empty() {
        let source = latest.as_ref().map(StoredRun::or_last_archived).transpose()?.flatten();
        let source = source
            .filter(|source| arguments.run.is_none_or(|number| number == source.run().number))
            .ok_or_else(|| {
                let which = arguments.run.map_or("no run has an".to_owned(), |number| format!("run {number} has no"));
                refuse(
                    format_args!("{which} archive to replay"),
                    "crawl with archive = true under [crawl], or name WARC files",
                )
            })?;
        let (files, name) =
            (source.runs().archive(source.run().number)?, format!("the archive of run {}", source.run().number));
        // A later crawl's records also differ because the site has changed.
        Material { files, name, baseline: latest.filter(|latest| latest.run().is_replay).or(Some(source)) }
    } else {
        let files = arguments.files.iter().map(|path| (path.clone(), None)).collect();
        Material { files, name: counted(arguments.files.len() as u64, "WARC file"), baseline: latest }
    };
    let is_gone = |(path, _): &mut (PathBuf, _)| arguments.files.is_empty() && !path.exists();
    for (path, _) in material.files.extract_if(.., is_gone) {
        console::warn(format_args!("{} is gone, so its pages are left out", path.display()));
    }
    // A new run empties the output files, so a wrong name must be found first.
    for (path, length) in &material.files {
        let help = "name .warc or .warc.gz files, such as wget --warc-file writes";
        Archive::open(path, *length, config.http.max_body).map_err(|error| refuse(format_args!("{error:#}"), help))?;
    }
    Ok(material)
}

fn preview(config: &Config, plugins: &PluginSet, Material { files, name, baseline }: Material) -> Result<ExitCode> {
    let mut preview = Preview::default();
    let against = baseline.as_ref().map_or("no run".to_owned(), |run| format!("run {}", run.run().number));
    console::note(format_args!("Comparing today's plugins on {name} with {against}."));
    baseline
        .iter()
        .try_for_each(|run| run.runs().each_record(run.run().number, |record| Ok(preview.stored(&record)?)))?;
    let fingerprinter = Fingerprinter::new([0; 16], config.crawl.ignore_params.clone());
    Replay { files: &files, max_body: config.http.max_body, plugins, fingerprinter: &fingerprinter }.run(|pages| {
        pages.into_iter().try_for_each(|page| preview.replayed(page))?;
        Ok(ControlFlow::Continue(()))
    })?;
    let mut stdout = BufWriter::new(io::stdout().lock());
    let summary = preview.write(&mut stdout)?;
    stdout.flush()?;
    console::say(summary);
    Ok(ExitCode::SUCCESS)
}

fn commit<S: Store>(
    config: &Arc<Config>,
    plugins: &PluginSet,
    material: &Material,
    arguments: &Arguments,
    open: impl FnOnce() -> Result<(S, Opened)>,
) -> Result<ExitCode> {
    let (runtime, stop) = (Runtime::new().context("cannot start the runtime")?, watch::Sender::new(None));
    signals::listen(&runtime, stop.clone())?;
    let (store, opened) = open()?;
    let (store, number) = (Arc::new(store), opened.run.number);
    console::note(format_args!("Starting run {number} of {}, from {}.", config.name, material.name));
    let sitting =
        Sitting { runtime: &runtime, store: &store, number, config, arguments: &arguments.config, stop: &stop };
    let outputs = sitting.start_outputs()?;

    let fingerprinter = Fingerprinter::new(opened.run.fingerprint_key, config.crawl.ignore_params.clone());
    let (mut committed_at, mut reported_at, mut pages) = (Instant::now(), Instant::now(), 0);
    let replay =
        Replay { files: &material.files, max_body: config.http.max_body, plugins, fingerprinter: &fingerprinter };
    let is_complete = replay.run(|replayed| {
        pages += replayed.len() as u64;
        let active = std::mem::replace(&mut committed_at, Instant::now()).elapsed();
        runtime.block_on(store.commit(Batch { replayed, active, ..Batch::default() }))?;
        outputs.commit_notifier()();
        if reported_at.elapsed() >= PROGRESS_EVERY {
            console::note(format_args!("{} replayed", counted(pages, "page")));
            reported_at = Instant::now();
        }
        Ok(if stop.borrow().is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    });
    sitting
        .conclude(outputs, is_complete.map(|is_complete| is_complete.then_some(FinishReason::Complete)), false)
        .map(ExitCode::from)
}
