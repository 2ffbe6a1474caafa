//! Progress while a crawl runs: redrawn in place on a terminal, and an occasional plain line anywhere else.

use std::collections::VecDeque;
use std::io::IsTerminal;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use scrape_core::config::{Config, Target};
use scrape_core::frontier::Bottleneck;
use scrape_core::model::Stats;
use scrape_core::policy::rate::RateSource;
use scrape_core::text::{self, counted, duration, grouped};
use tokio::sync::watch;

use super::console::Console;
use crate::Progress;
use crate::crawl::Snapshot;

/// How long a period the speed is averaged over.
const SPEED_WINDOW: Duration = Duration::from_secs(10);
/// The time before the first plain line. It doubles after each line.
const MIN_LINE_INTERVAL: Duration = Duration::from_secs(5);
/// The longest time between plain lines.
const MAX_LINE_INTERVAL: Duration = Duration::from_secs(60);
/// The share of a rate limit that a crawl must reach for that limit to count as its bottleneck.
const NEAR_RATE_LIMIT: f64 = 0.7;

/// Shows a run's progress, and returns when the run has ended.
pub async fn show(mut progress: watch::Receiver<Progress>, console: Console) {
    if console.is_quiet {
        return;
    }
    let mut display = None;
    while progress.changed().await.is_ok() {
        let live = progress.borrow_and_update().live.clone();
        let Some(live) = live else {
            // The run is not crawling, so the display is cleared.
            display = None;
            continue;
        };
        let display = display.get_or_insert_with(|| Display::new(&console, &live.config));
        display.update(&live.snapshot);
    }
}

/// How many pages had been fetched or had failed at one time.
struct Sample {
    time: Instant,
    pages_done: u64,
}

/// The progress of a run that is crawling. Dropping it clears it from the terminal.
struct Display<'a> {
    console: &'a Console,
    /// The lines that are redrawn in place, if stderr is a terminal that has room for them.
    bar: Option<ProgressBar>,
    /// The samples within [`SPEED_WINDOW`], the earliest first.
    samples: VecDeque<Sample>,
    /// When the next plain line is due, if there is no bar.
    next_line_at: Instant,
    /// The time between the last plain line and the next.
    line_interval: Duration,
}

impl<'a> Display<'a> {
    fn new(console: &'a Console, config: &Config) -> Self {
        // Records that go to the same terminal would tear a display that redraws itself.
        let writes_to_stdout = config.outputs.iter().any(|output| output.target == Target::Stdout);
        let shares_terminal = writes_to_stdout && std::io::stdout().is_terminal();

        let bar = ProgressBar::no_length();
        bar.set_style(ProgressStyle::with_template("{msg}").expect("the template is valid"));
        let bar = if bar.is_hidden() || shares_terminal || console.is_json { None } else { Some(bar) };
        console.set_live_display(bar.clone());

        let next_line_at = Instant::now() + MIN_LINE_INTERVAL;
        Self { console, bar, samples: VecDeque::new(), next_line_at, line_interval: MIN_LINE_INTERVAL }
    }

    /// Redraws the bar or, without one, prints a plain line if one is due.
    fn update(&mut self, snapshot: &Snapshot) {
        let now = Instant::now();
        let speed = self.measure_speed(snapshot.stats.fetched + snapshot.stats.failed(), now);
        let lines = [describe_counts(&snapshot.stats), describe_speed(&snapshot.stats, speed), eta(snapshot, speed)];

        if let Some(bar) = &self.bar {
            bar.set_message(text::printable(&lines.join("\n")));
        } else if now >= self.next_line_at {
            tracing::info!("{}", lines.join("; "));
            self.line_interval = (self.line_interval * 2).min(MAX_LINE_INTERVAL);
            self.next_line_at = now + self.line_interval;
        }
    }

    /// Notes how many pages are done, and returns the recent speed in pages a second.
    fn measure_speed(&mut self, pages_done: u64, now: Instant) -> f64 {
        self.samples.retain(|sample| now - sample.time <= SPEED_WINDOW);
        let speed = match self.samples.front() {
            Some(earliest) => {
                let pages = pages_done.saturating_sub(earliest.pages_done);
                pages as f64 / (now - earliest.time).as_secs_f64()
            }
            None => 0.0,
        };
        self.samples.push_back(Sample { time: now, pages_done });
        speed
    }
}

impl Drop for Display<'_> {
    fn drop(&mut self) {
        self.console.set_live_display(None);
        if let Some(bar) = &self.bar {
            bar.finish_and_clear();
        }
    }
}

/// Returns the line that counts pages and records.
fn describe_counts(stats: &Stats) -> String {
    let fetched = grouped(stats.fetched);
    let failed = grouped(stats.failed());
    let queued = grouped(stats.queued());
    let records = counted(stats.records, "record");
    let reused = if stats.reused > 0 { format!(" {} reused,", grouped(stats.reused)) } else { String::new() };
    format!("{fetched} fetched, {failed} failed,{reused} {queued} queued, {records}")
}

/// Returns the line that gives the speed, the success rate and the mean response time.
fn describe_speed(stats: &Stats, speed: f64) -> String {
    let mut line = format!("{speed:.1} pages/s");

    let pages_done = stats.fetched + stats.failed();
    if pages_done > 0 {
        let success_rate = stats.fetched as f64 / pages_done as f64;
        // The percentage is rounded down, so that 100% means no failure.
        let percentage = (success_rate * 1000.0).floor() / 10.0;
        line += &format!(", {percentage:.1}% ok");
    }
    if let Some(mean_ms) = stats.response_ms.checked_div(stats.responses) {
        line += &format!(", {} mean response", duration(Duration::from_millis(mean_ms)));
    }
    line
}

/// Returns the line that says how much time is left, and what limits the crawl's speed.
fn eta(snapshot: &Snapshot, speed: f64) -> String {
    let time_left = snapshot.eta.time_left;
    match &snapshot.eta.bottleneck {
        Bottleneck::Outage { host } => format!("{host} is down; waiting up to 10m for it to come back"),
        Bottleneck::Backoff { host } => format!("waiting to retry {host}"),
        Bottleneck::RetryAfter { host } => describe_time_left(time_left, &format!("Retry-After from {host}")),
        _ if is_limited_by_concurrency(snapshot, speed) => {
            // With nine tenths of the overall limit in use, that is the limit to raise.
            let is_full = snapshot.in_flight * 10 >= snapshot.concurrency * 9;
            let limit = if is_full { "http.concurrency" } else { "rate.host_concurrency" };
            eta_at_speed(snapshot, speed, limit)
        }
        Bottleneck::Rate { host, rate, source } => {
            let rate = describe_rate(*rate);
            let limit = match source {
                RateSource::Config => format!("rate.per_host ({rate} for {host})"),
                RateSource::Overload => format!("rate.adaptive (slowed to {rate} for {host})"),
                RateSource::CrawlDelay => format!("the Crawl-delay of {host} ({rate})"),
            };
            describe_time_left(time_left, &limit)
        }
        Bottleneck::GlobalRate(rate) => {
            describe_time_left(time_left, &format!("rate.global ({})", describe_rate(*rate)))
        }
        Bottleneck::Responses => eta_at_speed(snapshot, speed, "this machine's speed"),
    }
}

/// Returns whether slow responses hold the crawl back. A rate limit is the bottleneck only if the crawl comes near it.
fn is_limited_by_concurrency(snapshot: &Snapshot, speed: f64) -> bool {
    let rate_limit = match snapshot.eta.bottleneck {
        Bottleneck::Rate { rate, .. } | Bottleneck::GlobalRate(rate) => rate,
        _ => f64::INFINITY,
    };
    let is_well_below_limit = speed < rate_limit * NEAR_RATE_LIMIT;
    // Until a speed has been measured, a rate limit gives the better estimate.
    let is_speed_usable = speed > 0.0 || rate_limit.is_infinite();
    snapshot.in_flight > 0 && is_well_below_limit && is_speed_usable
}

/// Describes the time left if the crawl keeps its measured speed.
fn eta_at_speed(snapshot: &Snapshot, speed: f64, limit: &str) -> String {
    match Duration::try_from_secs_f64(snapshot.remaining as f64 / speed) {
        Ok(time_left) => describe_time_left(time_left, limit),
        // The speed is zero, so there is no estimate.
        Err(_) => "waiting for responses".to_owned(),
    }
}

fn describe_time_left(time_left: Duration, limit: &str) -> String {
    let whole_seconds = Duration::from_secs(time_left.as_secs().max(1));
    format!("{} left for what is queued, limited by {limit}", duration(whole_seconds))
}

/// Formats requests a second with at most two decimals, as in `0.25/s`.
fn describe_rate(rate: f64) -> String {
    format!("{}/s", (rate * 100.0).round() / 100.0)
}
