//! `engine run`: one run, or with `--every` or `--ui` one after another until the process is stopped.

use std::net::SocketAddr;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use scrape_core::config::{DurationError, PluginLabels, parse_duration};

use super::console::Console;
use super::errors::report_error;
use super::foreground::Foreground;
use super::signals::Shutdown;
use super::{ConfigArguments, ui};
use crate::job::JobOptions;
use crate::log::LogBuffer;
use crate::server::{Crawl, RunningJob};
use crate::{Engine, EngineOptions, ScheduleHandle, StartMode};

#[derive(Args, Default)]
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
    #[arg(long, value_name = "TIME", value_parser = parse_interval)]
    every: Option<Duration>,
    /// Serve the dashboard, and stay until stopped [default address: 127.0.0.1:7700]
    #[arg(long, value_name = "ADDR", value_parser = ui::parse_address)]
    ui: Option<Option<SocketAddr>>,
    /// Show only warnings and errors
    #[arg(long, short)]
    pub quiet: bool,
    // The Python package sets this. Every record of the run goes to stdout, whatever the outputs are, and the run stops
    // when stdin gives a byte or is closed. That works on every system, and also if the parent process is killed.
    #[arg(long, hide = true)]
    attached: bool,
}

impl Arguments {
    /// Returns the arguments of a plain run, with or without the dashboard.
    pub fn new(config: ConfigArguments, ui: Option<Option<SocketAddr>>) -> Self {
        Self { config, ui, ..Self::default() }
    }

    fn start_mode(&self) -> StartMode {
        if self.fresh {
            StartMode::Fresh
        } else if self.retry_failed {
            StartMode::RetryFailed
        } else {
            StartMode::Resume
        }
    }
}

fn parse_interval(text: &str) -> Result<Duration, &'static str> {
    match parse_duration(text) {
        Ok(interval) if !interval.is_zero() && interval.as_secs() < 1 << 32 => Ok(interval),
        Err(DurationError::AmbiguousUnit) => {
            Err("the unit M is ambiguous; write m for minutes, or for months a number of days such as 30d")
        }
        _ => Err("write a length of time with its unit, such as 30m, 1h or 1d"),
    }
}

/// Runs the command.
pub fn run(arguments: &Arguments, console: &Console) -> Result<ExitCode> {
    // The dashboard shows all that is logged from here on, including the config's warnings.
    let log = LogBuffer::new();
    let _entered = log.span().enter();
    let engine = Engine::new(EngineOptions::default())?;
    let shutdown = Shutdown::listen(engine.runtime())?;
    if arguments.attached {
        shutdown.request_on_stdin()?;
    }

    let mut source = arguments.config.source();
    for seed in &arguments.seed {
        source = source.seed(seed);
    }
    let options =
        JobOptions { has_dashboard: arguments.ui.is_some(), is_attached: arguments.attached, ..JobOptions::default() };
    let job = engine.job_with_options(source.clone(), options)?;

    let mut dashboard = None;
    if let Some(address) = arguments.ui {
        let shutdown = shutdown.clone();
        let crawl = Crawl {
            name: job.name().to_owned(),
            runs: job.history()?.runs,
            change_fields: job.config().change_fields.clone(),
            ignore_params: job.config().crawl.ignore_params.clone(),
            plugin_labels: PluginLabels::new(&job.config().plugins),
            job: Some(RunningJob { controls: job.controls(), stop: Arc::new(move || shutdown.request()) }),
            sandbox: engine.sandbox().clone(),
            log: log.clone(),
            picker: ui::picker(source, Some(engine.clone())),
        };
        dashboard = Some(ui::serve(address, crawl, console)?);
    }
    // Someone who pressed Ctrl-C while the plugins compiled does not want a new run to begin.
    if let Some(code) = shutdown.exit_code() {
        return Ok(code);
    }

    let foreground =
        Foreground { engine: &engine, job: &job, arguments: &arguments.config, console, shutdown: &shutdown };
    if arguments.every.is_none() && arguments.ui.is_none() {
        return foreground.follow(job.start(arguments.start_mode())?);
    }
    let schedule = ScheduleHandle::new(job.clone(), arguments.start_mode(), arguments.every);
    let result = keep_running(&foreground, schedule, arguments);
    if let Some(dashboard) = dashboard {
        dashboard.close();
    }
    result
}

/// Follows each run of the schedule, until the process is stopped or the schedule ends in an error.
fn keep_running(foreground: &Foreground, mut schedule: ScheduleHandle, arguments: &Arguments) -> Result<ExitCode> {
    let shutdown = foreground.shutdown;
    loop {
        let next_run = foreground.engine.runtime().block_on(async {
            tokio::select! {
                biased;
                _ = shutdown.requested() => Ok(None),
                next_run = schedule.next_run() => next_run,
            }
        });
        let Some(run) = next_run? else { return Ok(shutdown.exit_code().unwrap_or(ExitCode::FAILURE)) };

        if let Err(error) = foreground.follow(run) {
            if schedule.has_ended() && shutdown.exit_code().is_none() {
                return Err(error);
            }
            report_error(&error);
        }
        if arguments.every.is_none() && shutdown.exit_code().is_none() {
            tracing::info!("The dashboard stays open. Ctrl-C ends it.");
        }
    }
}
