//! `engine run`: its flags, and when each run starts.

mod runner;

use std::net::SocketAddr;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result};
use clap::Args;
use runner::{CannotOpen, Runner, Turn};
use tokio::runtime::Runtime;

use super::{ConfigArguments, report_error, signals, ui};
use crate::console;
use crate::net::login::LoginRejected;
use crate::output::is_closed_pipe;
use crate::server::Helm;
use scrape_core::config::ConfigError;
use scrape_core::model::Timestamp;
use scrape_core::text;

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

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    console::set_quiet(arguments.quiet);
    let (runtime, helm) = (Runtime::new().context("cannot start the runtime")?, Helm::default());
    signals::listen(&runtime, helm.stop.clone())?;
    let mut runner = Runner { runtime: &runtime, arguments, helm: &helm, shared_start: None };
    let result = match (arguments.every, arguments.ui) {
        (None, None) => runner.run(Turn::First),
        _ => keep_running(&mut runner),
    };
    // A name lookup cannot be cancelled, and is not worth waiting for.
    runtime.shutdown_background();
    result.map(ExitCode::from)
}

/// Each run reads the config afresh. Only a stop, a closed pipe, a refused login or an early mistake  ends it.
fn keep_running(runner: &mut Runner) -> Result<u8> {
    let Runner { runtime, arguments, helm, .. } = *runner;
    let (mut turn, mut due) = (Turn::First, Instant::now());
    loop {
        if let Err(error) = runner.run(turn) {
            if is_closed_pipe(&error)
                || error.is::<LoginRejected>()
                || (turn == Turn::First && (error.is::<ConfigError>() || error.is::<CannotOpen>()))
            {
                return Err(error);
            }
            report_error(&error);
            helm.controls.send_modify(|controls| controls.manual_requests.clear());
        }
        runner.forget_failed_outputs();
        if let Some(interval) = arguments.every.filter(|_| turn != Turn::Demand) {
            // Workers count from the same start, so that they come to the next run together.
            let left = runner.shared_start.take().map(|start| start.after(interval).since(Timestamp::now()));
            due = left.map_or(due + interval, |left| Instant::now() + left).max(Instant::now());
        }
        match (*helm.stop.borrow(), arguments.every) {
            (Some(_), _) => {}
            (None, Some(_)) => console::note(format_args!(
                "The next run starts in {}.",
                text::duration(due.saturating_duration_since(Instant::now()))
            )),
            (None, None) => console::note("The dashboard stays open. Ctrl-C ends it."),
        }
        let (mut stop, mut controls) = (helm.stop.subscribe(), helm.controls.subscribe());
        turn = runtime.block_on(async {
            tokio::select! {
                _ = stop.wait_for(Option::is_some) => turn,
                () = tokio::time::sleep_until(due.into()), if arguments.every.is_some() => Turn::Due,
                _ = controls.wait_for(|controls| !controls.manual_requests.is_empty()) => Turn::Demand,
            }
        });
        if let Some(code) = signals::exit_code(*helm.stop.borrow()) {
            return Ok(code);
        }
    }
}
