//! One run: puts the store, the fetcher, the crawl and the outputs together.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result};
use tokio::runtime::Runtime;
use tokio::sync::watch;

use super::Arguments;
use crate::cli::conclusion::{RESUMABLE, Sitting};
use crate::cli::{progress, signals, ui};
use crate::console;
use crate::crawl::{self, Context, Stop, Wires};
use crate::net::fetch::sockets;
use crate::reload;
use crate::server::{Helm, Live};
use crate::store::Disconnected;
use crate::store::local::{LocalStore, ResponseCache};
use crate::store::postgres::{JoinOptions, SharedStore};
use crate::store::{OpenMode, Opened, Store};
use crate::survey::{Survey, SurveyResources};
use scrape_core::config::{Config, ConfigError};
use scrape_core::model::Timestamp;
use scrape_core::text::{counted, grouped};
use scrape_sandbox::PluginSet;

const REJOIN_EVERY: Duration = Duration::from_secs(1);

/// Why a run is opened.
#[derive(Clone, Copy, PartialEq)]
pub enum Turn {
    First,
    Due,
    /// A page has been asked for since the last run ended.
    Demand,
}

/// The state or the dashboard's port cannot be opened, perhaps because another process has it.
#[derive(Debug)]
pub struct CannotOpen(anyhow::Error);

impl std::fmt::Display for CannotOpen {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:#}", self.0)
    }
}

impl std::error::Error for CannotOpen {}

pub struct Runner<'a> {
    pub runtime: &'a Runtime,
    pub arguments: &'a Arguments,
    pub helm: &'a Helm,
    /// When the last shared run began.
    pub shared_start: Option<Timestamp>,
}

/// What is read before a run is opened. A worker keeps it when it joins afresh.
struct Loaded {
    config: Arc<Config>,
    plugins: Arc<PluginSet>,
    recent: Arc<reload::RecentPages>,
    survey: Option<Arc<SurveyResources>>,
}

impl Runner<'_> {
    /// Returns the exit status.
    pub fn run(&mut self, turn: Turn) -> Result<u8> {
        let (arguments, draft) = (self.arguments, self.arguments.config.draft()?);

        let (mut config, plugins, origin) =
            arguments.config.load_from(draft, &arguments.seed, arguments.ui.is_some())?;
        if let (Some(address), Turn::First) = (arguments.ui, turn) {
            ui::serve(&arguments.config, address, Some(self.helm.clone())).map_err(CannotOpen)?;
        }
        fit_open_file_limit(&mut config);
        let config = Arc::new(config);
        let open_mode = match turn {
            Turn::First if arguments.fresh => OpenMode::Fresh,
            Turn::First if arguments.retry_failed => OpenMode::RetryFailed,
            Turn::Demand => OpenMode::Reopen,
            _ => OpenMode::Resume { within: config.crawl.resume_within },
        };
        let survey =
            Survey::prepare(&config, &plugins.sandbox, &crate::cli::fetcher(&config, 1, None)?, self.runtime.handle())?
                .map(Arc::new);
        let loaded = Loaded { config, plugins: Arc::new(plugins), recent: Arc::default(), survey };
        // Opening a new run empties the output files, which someone who has just pressed Ctrl-C does not want.
        if let Some(code) = signals::exit_code(*self.helm.stop.borrow()) {
            return Ok(code);
        }
        let (config, lineup) = (&loaded.config, reload::share::digest(&loaded.plugins));
        reload::start(origin, config.plugins.clone(), &loaded.plugins, Arc::clone(&loaded.recent))?;
        match crate::cli::join_options(config, open_mode, &lineup) {
            Some(terms) => self.work(&loaded, terms, open_mode),
            None => {
                let (store, opened) =
                    LocalStore::open(&config.state.folder, open_mode, &config.start.flags).map_err(CannotOpen)?;
                announce(config, &opened, open_mode);
                self.sit(&loaded, store, opened)
            }
        }
    }

    pub fn forget_failed_outputs(&self) {
        self.helm.stop.send_if_modified(|reason| reason.take_if(|reason| *reason == Stop::Output).is_some());
    }

    /// Once a worker has joined, it waits for as long as the database is out of reach.
    fn work(&mut self, loaded: &Loaded, mut terms: JoinOptions, open_mode: OpenMode) -> Result<u8> {
        let mut has_warned = false;
        loop {
            let result = SharedStore::open(&terms).and_then(|(store, opened)| {
                match terms.previous_membership.replace(store.membership) {
                    Some(_) => console::note(format_args!("This worker has joined run {} again.", opened.run.number)),
                    None => announce(&loaded.config, &opened, open_mode),
                }
                (has_warned, self.shared_start) = (false, Some(opened.run.started_at));
                reload::share::start(Box::new(store.plugin_registry()), &loaded.plugins)?;
                self.sit(loaded, store, opened)
            });
            let error = match result {
                Err(error) if terms.previous_membership.is_none() && !error.is::<ConfigError>() => {
                    return Err(CannotOpen(error).into());
                }
                Err(error) if Disconnected::is_cause_of(&error) => error,
                other => return other,
            };
            if !std::mem::replace(&mut has_warned, true) {
                console::warn(format_args!("{}. This worker pauses, and will go on by itself.", error.root_cause()));
            }
            self.forget_failed_outputs();
            std::thread::sleep(REJOIN_EVERY);
            if let Some(code) = signals::exit_code(*self.helm.stop.borrow()) {
                return Ok(code);
            }
        }
    }

    fn sit<S: Store>(
        &self,
        loaded: &Loaded,
        store: S,
        Opened { run, resumed, adopted, cookies }: Opened,
    ) -> Result<u8> {
        let (&Self { runtime, arguments, helm, .. }, config) = (self, &loaded.config);
        // A database that stays down must not keep the same run open for ever.
        let waits_for_databases =
            arguments.every.is_none() && !(resumed && run.stats.queued() == 0 && run.stats.dequeued > 0);
        let mut context = Context::new(Arc::clone(config), Arc::clone(&loaded.plugins), run.fingerprint_key);
        let shelf =
            (config.crawl.archive && !S::IS_SHARED).then(|| ResponseCache::before(&config.state.folder, run.number));
        (context.shelf, context.recent) =
            (shelf.transpose()?.map(|cache| Arc::new(cache) as _), Arc::clone(&loaded.recent));
        context.has_history = run.stats.fetched_any();
        adopted.iter().for_each(|host| _ = context.scope.adopt(host));
        let fetcher = Arc::new(crate::cli::fetcher(config, run.number, cookies.as_deref())?);
        context.survey = loaded.survey.clone().map(|survey| survey.connect(config, &fetcher)).transpose()?;
        let sitting = Sitting {
            runtime,
            store: &Arc::new(store),
            number: run.number,
            config,
            arguments: &arguments.config,
            stop: &helm.stop,
        };
        let outputs = sitting.start_outputs().context(RESUMABLE)?;

        let (snapshots, watched) = watch::channel(None);
        helm.live.send_replace(Some(Live { run: run.number, snapshots: watched.clone() }));
        let display = runtime.spawn(progress::show(watched, Arc::clone(config)));
        let wires = Wires {
            stop: helm.stop.subscribe(),
            controls: helm.controls.clone(),
            snapshots,
            on_commit: Box::new(outputs.commit_notifier()),
        };
        let crawled = runtime.block_on(crawl::crawl(context, Arc::clone(sitting.store), fetcher, run.stats, wires));
        helm.live.send_replace(None);
        runtime.block_on(display)?;
        sitting.conclude(outputs, crawled, waits_for_databases)
    }
}

fn announce(config: &Config, opened: &Opened, open_mode: OpenMode) {
    let (number, name, stats) = (opened.run.number, &config.name, &opened.run.stats);
    console::note(match open_mode {
        OpenMode::RetryFailed => {
            format!("Reopening run {number} of {name}, with {} to try.", counted(stats.queued(), "URL"))
        }
        OpenMode::Reopen => format!("Reopening run {number} of {name}, for a page that was asked for."),
        _ if opened.resumed => {
            format!(
                "Resuming run {number} of {name}: {} fetched, {} queued.",
                grouped(stats.fetched),
                grouped(stats.queued())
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
