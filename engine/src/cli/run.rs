//! `engine run`: puts the store, the fetcher, the crawl and the outputs together.

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context as _, Result, bail};
use clap::Args;
use tokio::runtime::Runtime;
use tokio::sync::watch;

use super::summary::Summary;
use super::{ConfigArguments, advice, progress, signals};
use crate::config::Config;
use crate::console::{self, counted, grouped};
use crate::crawl::{self, Context, Stop, Wires};
use crate::demo::Demo;
use crate::fetch::{HttpFetcher, sockets};
use crate::output::Outputs;
use crate::store::local::LocalStore;
use crate::store::{Ending, Opened, Opening, Store};
use crate::swap;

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
    /// Show only warnings and errors
    #[arg(long, short)]
    quiet: bool,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    console::set_quiet(arguments.quiet);
    let runtime = Runtime::new().context("cannot start the runtime")?;
    let result = run_on(&runtime, arguments);
    // A name lookup cannot be cancelled, and is not worth waiting for.
    runtime.shutdown_background();
    result
}

fn run_on(runtime: &Runtime, arguments: &Arguments) -> Result<ExitCode> {
    let stop = watch::Sender::new(None);
    signals::listen(runtime, stop.clone())?;
    let (mut config, plugins, origin) = arguments.config.load(&arguments.seed)?;
    fit_open_file_limit(&mut config);
    let config = Arc::new(config);
    let opening = match arguments {
        Arguments { fresh: true, .. } => Opening::Fresh,
        Arguments { retry_failed: true, .. } => Opening::RetryFailed,
        _ => Opening::Resume { within: config.crawl.resume_within },
    };
    // Opening a new run empties the output files, which someone who has just pressed Ctrl-C does not want.
    if let Some(code) = signals::exit_code(*stop.borrow()) {
        return Ok(code.into());
    }
    let (store, opened) = LocalStore::open(&config.state, opening, &config.start.flags)?;
    let store = Arc::new(store);
    announce(&config, &opened, opening);

    let context = Context::new(Arc::clone(&config), Arc::new(plugins), opened.run.fingerprint_key);
    swap::start(origin, config.plugins.clone(), &context.plugins, Arc::clone(&context.recent))?;

    let ending = crawl_and_deliver(runtime, context, &store, opened, &stop)
        .context("the run has stopped, and nothing is lost; once the cause is mended, the same command resumes it")?;
    conclude(runtime, &*store, ending, &config, &arguments.config, &stop)
}

/// Closes the run, sums it up, and chooses the exit status.
pub(super) fn conclude(
    runtime: &Runtime,
    store: &impl Store,
    ending: Option<Ending>,
    config: &Config,
    arguments: &ConfigArguments,
    stop: &watch::Sender<Option<Stop>>,
) -> Result<ExitCode> {
    let run = runtime.block_on(store.close(ending))?;
    let summary = runtime.block_on(Summary::gather(store, config, &run, arguments))?;
    if console::is_quiet() {
        summary.warnings().iter().for_each(console::warn);
    } else {
        console::say(summary);
    }
    if ending.is_some() && !run.tally.fetched_any() {
        bail!("not one page was fetched: {}", advice::why_no_pages(&run));
    }
    Ok(signals::exit_code(stop.borrow().filter(|_| ending.is_none())).unwrap_or(0).into())
}

fn crawl_and_deliver(
    runtime: &Runtime,
    context: Context,
    store: &Arc<impl Store>,
    opened: Opened,
    stop: &watch::Sender<Option<Stop>>,
) -> Result<Option<Ending>> {
    let Opened { run, adopted, cookies, .. } = opened;
    let config = &Arc::clone(&context.config);
    adopted.iter().for_each(|host| _ = config.scope.adopt(host));
    let fetcher = HttpFetcher::new(Arc::clone(config), Demo::for_run(run.number), cookies.as_deref())?;
    let (outputs, records) = start_outputs(runtime, config, store, run.number, stop)?;

    let (snapshots, watched) = watch::channel(None);
    let display = runtime.spawn(progress::show(watched, Arc::clone(config)));
    let wires = Wires { stop: stop.subscribe(), snapshots, records };
    let crawled = runtime.block_on(crawl::crawl(context, Arc::clone(store), fetcher, run.tally, wires));
    runtime.block_on(display)?;
    // The run is not finished until its outputs are whole, so the next invocation delivers whatever is missing.
    let delivered = outputs.finish();
    crawled.and_then(|ending| delivered.map(|()| ending))
}

/// Also returns how to tell the outputs of new records. They finish once that is dropped.
pub(super) fn start_outputs(
    runtime: &Runtime,
    config: &Config,
    store: &Arc<impl Store>,
    run: u32,
    stop: &watch::Sender<Option<Stop>>,
) -> Result<(Outputs, watch::Sender<()>)> {
    let ((records, news), stop) = (watch::channel(()), stop.clone());
    let on_failure = move || stop.send_modify(|reason| _ = reason.get_or_insert(Stop::Output));
    Ok((Outputs::start(&config.outputs, store, run, runtime.handle(), &news, on_failure)?, records))
}

fn announce(config: &Config, opened: &Opened, opening: Opening) {
    let (number, name, tally) = (opened.run.number, &config.name, &opened.run.tally);
    console::note(match opening {
        Opening::RetryFailed => {
            format!("Reopening run {number} of {name}, with {} to try.", counted(tally.queued(), "URL"))
        }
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
