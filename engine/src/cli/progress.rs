//! Progress while a crawl runs: redrawn in place on a terminal, and an occasional plain line anywhere else.

use std::collections::VecDeque;
use std::io::IsTerminal;

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use tokio::sync::watch;

use super::console::Console;
use crate::Progress;
use crate::crawl::Snapshot;
use scrape_core::config::{Config, Target};
use scrape_core::frontier::Bottleneck;
use scrape_core::policy::rate::RateSource;
use scrape_core::text::{self, duration, grouped};

/// Speed is measured over this long.
const WINDOW: Duration = Duration::from_secs(10);
/// Plain lines come twice as far apart each time, between these.
const FIRST_LINE: Duration = Duration::from_secs(5);
const LONGEST_GAP: Duration = Duration::from_secs(60);

/// Shows a run's progress, and returns when the run has ended.
pub async fn show(mut progress: watch::Receiver<Progress>, console: Console) {
    if console.is_quiet {
        return;
    }
    let mut display = None;
    while progress.changed().await.is_ok() {
        let live = progress.borrow_and_update().live.clone();
        match live {
            Some(live) => display.get_or_insert_with(|| Display::new(&console, &live.config)).update(&live.snapshot),
            None => display = None,
        }
    }
}

/// The progress of a run that is crawling. Dropping it clears it from the terminal.
struct Display<'a> {
    console: &'a Console,
    /// The lines that are redrawn in place, if stderr is a terminal that has room for them.
    bar: Option<ProgressBar>,
    /// How many pages were done at recent times, the earliest first.
    history: VecDeque<(Instant, u64)>,
    /// Without a bar, when the next plain line is due, and how long after the last one that is.
    next_line_at: Instant,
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

        let next_line_at = Instant::now() + FIRST_LINE;
        Self { console, bar, history: VecDeque::new(), next_line_at, line_interval: FIRST_LINE }
    }

    fn update(&mut self, snapshot: &Snapshot) {
        let now = Instant::now();
        let speed = self.measure_speed(snapshot.stats.fetched + snapshot.stats.failed(), now);
        let lines = describe(snapshot, speed);
        if let Some(bar) = &self.bar {
            bar.set_message(text::printable(&lines.join("\n")));
        } else if now >= self.next_line_at {
            tracing::info!("{}", lines.join("; "));
            self.line_interval = (self.line_interval * 2).min(LONGEST_GAP);
            self.next_line_at = now + self.line_interval;
        }
    }

    /// Notes how many pages are done, and returns the recent speed in pages a second.
    fn measure_speed(&mut self, done: u64, now: Instant) -> f64 {
        self.history.retain(|&(time, _)| now - time <= WINDOW);
        let speed = match self.history.front() {
            Some(&(time, done_then)) => done.saturating_sub(done_then) as f64 / (now - time).as_secs_f64(),
            None => 0.0,
        };
        self.history.push_back((now, done));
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

fn describe(snapshot: &Snapshot, speed: f64) -> [String; 3] {
    let stats = &snapshot.stats;
    let [fetched, failed, queued, records] =
        [stats.fetched, stats.failed(), stats.queued(), stats.records].map(grouped);
    let mut pace = format!("{speed:.1} pages/s");
    if stats.fetched + stats.failed() > 0 {
        let success = stats.fetched as f64 / (stats.fetched + stats.failed()) as f64;
        // Rounded down, so that 100% means no failure.
        pace += &format!(", {:.1}% ok", (success * 1000.0).floor() / 10.0);
    }
    if let Some(mean) = stats.response_ms.checked_div(stats.responses) {
        pace += &format!(", {} mean response", duration(Duration::from_millis(mean)));
    }
    [format!("{fetched} fetched, {failed} failed, {queued} queued, {records} records"), pace, outlook(snapshot, speed)]
}

fn outlook(snapshot: &Snapshot, speed: f64) -> String {
    let eta = &snapshot.eta;
    let at_this_speed = Duration::try_from_secs_f64(snapshot.remaining as f64 / speed).ok();
    let rate = |rate: f64| format!("{}/s", (rate * 100.0).round() / 100.0);
    let allowed = match eta.bottleneck {
        Bottleneck::Rate { rate, .. } | Bottleneck::GlobalRate(rate) => rate,
        _ => f64::INFINITY,
    };
    let (time_left, limit) = match &eta.bottleneck {
        Bottleneck::Outage { host } => return format!("{host} is down; waiting up to 10m for it to come back"),
        Bottleneck::Backoff { host } => return format!("waiting to retry {host}"),
        Bottleneck::RetryAfter { host } => (Some(eta.time_left), format!("Retry-After from {host}")),
        // A rate binds only if the crawl comes near it. Otherwise slow responses do.
        _ if snapshot.in_flight > 0 && speed < allowed * 0.7 && (speed > 0.0 || allowed.is_infinite()) => {
            let is_full = snapshot.in_flight * 10 >= snapshot.concurrency * 9;
            (at_this_speed, if is_full { "http.concurrency" } else { "rate.host_concurrency" }.to_owned())
        }
        Bottleneck::Rate { host, rate: now, setter } => {
            let limit = match setter {
                RateSource::Config => format!("rate.per_host ({} for {host})", rate(*now)),
                RateSource::Overload => format!("rate.adaptive (slowed to {} for {host})", rate(*now)),
                RateSource::CrawlDelay => format!("the Crawl-delay of {host} ({})", rate(*now)),
            };
            (Some(eta.time_left), limit)
        }
        Bottleneck::GlobalRate(now) => (Some(eta.time_left), format!("rate.global ({})", rate(*now))),
        Bottleneck::Responses => (at_this_speed, "this machine's speed".to_owned()),
    };
    match time_left {
        Some(time) => format!(
            "{} left for what is queued, limited by {limit}",
            duration(Duration::from_secs(time.as_secs().max(1)))
        ),
        None => "waiting for responses".to_owned(),
    }
}
