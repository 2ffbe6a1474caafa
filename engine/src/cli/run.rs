//! `engine run`: puts the store, the fetcher, the crawl and the outputs together.

use std::net::SocketAddr;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result};
use clap::Args;
use tokio::runtime::Runtime;
use tokio::sync::watch;

use super::conclusion::{RESUMABLE, Sitting};
use super::{ConfigArguments, progress, report_error, signals, ui};
use crate::config::{Config, Refusal};
use crate::console::{self, counted, grouped};
use crate::crawl::{self, Context, Stop, Wires};
use crate::demo::Demo;
use crate::fetch::{HttpFetcher, sockets};
use crate::output::is_closed_pipe;
use crate::store::local::{LocalStore, Shelf};
use crate::store::{Opened, Opening};
use crate::survey::Survey;
use crate::swap;
use crate::ui::{Helm, Live};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    config: ConfigArguments,
    /// Leave an unfinished run as it is, and start the next
    #[arg(long)]
    fresh: bool,
    /// Reopen the latest run, and try its failed pages again
    #[arg(long, conflicts_with = "fresh")]
    retry_failed: bool,
    /// Start from this URL in place of the config's seeds and sitemaps; may be repeated
    #[arg(long, value_name = "URL")]
    seed: Vec<String>,
    /// Keep running, and start a run this often, as in --every 1h
    #[arg(long, value_name = "TIME", value_parser = interval)]
    every: Option<Duration>,
    /// Serve the dashboard, and stay until stopped [default address: 127.0.0.1:7700]
    #[arg(long, value_name = "ADDR", value_parser = ui::address, num_args = 0..=1, default_missing_value = ui::USUAL_ADDRESS)]
    ui: Option<SocketAddr>,
    /// Show only warnings and errors
    #[arg(long, short)]
    quiet: bool,
}

fn interval(text: &str) -> Result<Duration, &'static str> {
    let is_usable = |time: &Duration| !time.is_zero() && time.as_secs() < 1 << 32;
    humantime::parse_duration(&text.to_lowercase())
        .ok()
        .filter(is_usable)
        .ok_or("write a length of time with its unit, such as 30m, 1h or 1d")
}

/// Why a run is opened.
#[derive(Clone, Copy, PartialEq)]
enum Turn {
    First,
    Due,
    /// A page has been asked for since the last run ended.
    Demand,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    console::set_quiet(arguments.quiet);
    let (runtime, helm) = (Runtime::new().context("cannot start the runtime")?, Helm::default());
    signals::listen(&runtime, helm.stop.clone())?;
    let result = match (arguments.every, arguments.ui) {
        (None, None) => run_once(&runtime, arguments, &helm, Turn::First),
        _ => keep_running(&runtime, arguments, &helm),
    };
    // A name lookup cannot be cancelled, and is not worth waiting for.
    runtime.shutdown_background();
    result.map(ExitCode::from)
}

/// Each run reads the config afresh. Only a stop, a closed pipe, or a mistake found before the first run ends it.
fn keep_running(runtime: &Runtime, arguments: &Arguments, helm: &Helm) -> Result<u8> {
    let (mut turn, mut due) = (Turn::First, Instant::now());
    loop {
        if let Err(error) = run_once(runtime, arguments, helm, turn) {
            if is_closed_pipe(&error) || (turn == Turn::First && (error.is::<Refusal>() || error.is::<CannotOpen>())) {
                return Err(error);
            }
            report_error(&error);
            helm.controls.send_modify(|controls| controls.demands.clear());
        }
        helm.stop.send_if_modified(|reason| reason.take_if(|reason| *reason == Stop::Output).is_some());
        if let Some(interval) = arguments.every.filter(|_| turn != Turn::Demand) {
            due = (due + interval).max(Instant::now());
        }
        match (*helm.stop.borrow(), arguments.every) {
            (Some(_), _) => {}
            (None, Some(_)) => console::note(format_args!(
                "The next run starts in {}.",
                console::duration(due.saturating_duration_since(Instant::now()))
            )),
            (None, None) => console::note("The dashboard stays open. Ctrl-C ends it."),
        }
        let (mut stop, mut controls) = (helm.stop.subscribe(), helm.controls.subscribe());
        turn = runtime.block_on(async {
            tokio::select! {
                _ = stop.wait_for(Option::is_some) => turn,
                () = tokio::time::sleep_until(due.into()), if arguments.every.is_some() => Turn::Due,
                _ = controls.wait_for(|controls| !controls.demands.is_empty()) => Turn::Demand,
            }
        });
        if let Some(code) = signals::exit_code(*helm.stop.borrow()) {
            return Ok(code);
        }
    }
}

/// The state or the dashboard's port cannot be opened, perhaps because another process has it.
#[derive(Debug)]
struct CannotOpen(anyhow::Error);

impl std::fmt::Display for CannotOpen {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:#}", self.0)
    }
}

impl std::error::Error for CannotOpen {}

/// Returns the exit status.
fn run_once(runtime: &Runtime, arguments: &Arguments, helm: &Helm, turn: Turn) -> Result<u8> {
    let (mut draft, stop) = (arguments.config.draft()?, &helm.stop);
    draft.has_dashboard = arguments.ui.is_some();
    let (mut config, plugins, origin) = arguments.config.load_from(draft, &arguments.seed)?;
    if let (Some(address), Turn::First) = (arguments.ui, turn) {
        ui::serve(&arguments.config, address, Some(helm.clone())).map_err(CannotOpen)?;
    }
    fit_open_file_limit(&mut config);
    let config = &Arc::new(config);
    let opening = match turn {
        Turn::First if arguments.fresh => Opening::Fresh,
        Turn::First if arguments.retry_failed => Opening::RetryFailed,
        Turn::Demand => Opening::Reopen,
        _ => Opening::Resume { within: config.crawl.resume_within },
    };
    // A rule set that cannot be read is found before a run is opened.
    let survey = Survey::prepare(config, &plugins.sandbox, runtime.handle())?;
    // Opening a new run empties the output files, which someone who has just pressed Ctrl-C does not want.
    if let Some(code) = signals::exit_code(*stop.borrow()) {
        return Ok(code);
    }
    let (store, opened) = LocalStore::open(&config.state, opening, &config.start.flags).map_err(CannotOpen)?;
    announce(config, &opened, opening);
    let Opened { run, resumed, adopted, cookies } = opened;
    // A database that stays down must not keep the same run open for ever.
    let waits_for_databases =
        arguments.every.is_none() && !(resumed && run.tally.queued() == 0 && run.tally.dequeued > 0);

    let mut context = Context::new(Arc::clone(config), Arc::new(plugins), run.fingerprint_key);
    context.shelf = config.crawl.archive.then(|| Shelf::before(&config.state, run.number)).transpose()?.map(Arc::new);
    swap::start(origin, config.plugins.clone(), &context.plugins, Arc::clone(&context.recent))?;
    adopted.iter().for_each(|host| _ = config.scope.adopt(host));
    let fetcher = Arc::new(HttpFetcher::new(Arc::clone(config), Demo::for_run(run.number), cookies.as_deref())?);
    context.survey = survey.map(|survey| survey.connect(config, &fetcher)).transpose()?;
    let sitting =
        Sitting { runtime, store: &Arc::new(store), number: run.number, config, arguments: &arguments.config, stop };
    let outputs = sitting.start_outputs().context(RESUMABLE)?;

    let (snapshots, watched) = watch::channel(None);
    helm.live.send_replace(Some(Live { run: run.number, snapshots: watched.clone() }));
    let display = runtime.spawn(progress::show(watched, Arc::clone(config)));
    let wires = Wires {
        stop: stop.subscribe(),
        controls: helm.controls.clone(),
        snapshots,
        on_commit: Box::new(outputs.bell()),
    };
    let crawled = runtime.block_on(crawl::crawl(context, Arc::clone(sitting.store), fetcher, run.tally, wires));
    helm.live.send_replace(None);
    runtime.block_on(display)?;
    sitting.conclude(outputs, crawled, waits_for_databases)
}

fn announce(config: &Config, opened: &Opened, opening: Opening) {
    let (number, name, tally) = (opened.run.number, &config.name, &opened.run.tally);
    console::note(match opening {
        Opening::RetryFailed => {
            format!("Reopening run {number} of {name}, with {} to try.", counted(tally.queued(), "URL"))
        }
        Opening::Reopen => format!("Reopening run {number} of {name}, for a page that was asked for."),
        _ if opened.resumed => {
            format!(
                "Resuming run {number} of {name}: {} fetched, {} queued.",
                grouped(tally.fetched),
                grouped(tally.queued())
            )
        }
        _ => format!("Starting run {number} of {name}."),
    });
}

fn fit_open_file_limit(config: &mut Config) {
    let available = sockets::available();
    if config.http.concurrency > available {
        config.http.concurrency = available;
        console::warn(format_args!(
            "the limit on open files leaves room for only {} at once; to reach http.concurrency, raise `ulimit -Hn`",
            counted(available as u64, "request")
        ));
    }
}
