//! Progress while a crawl runs: redrawn in place on a terminal, and an occasional plain line anywhere else.

use std::collections::VecDeque;
use std::io::IsTerminal;
use std::sync::Arc;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use tokio::sync::watch;

use crate::console;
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

/// Returns when the crawl has ended.
pub async fn show(mut snapshots: watch::Receiver<Option<Snapshot>>, config: Arc<Config>) {
    if console::is_quiet() {
        return;
    }
    // Records that go to the same terminal would tear a display that redraws itself.
    let shares_terminal =
        std::io::stdout().is_terminal() && config.outputs.iter().any(|output| output.target == Target::Stdout);
    let live = Some(ProgressBar::no_length()).filter(|bar| !bar.is_hidden() && !shares_terminal && !console::is_json());
    if let (Some(bar), Ok(style)) = (&live, ProgressStyle::with_template("{msg}")) {
        bar.set_style(style);
    }
    console::set_live_display(live.clone());

    let (mut history, mut gap) = (VecDeque::new(), FIRST_LINE);
    let mut next_line = Instant::now() + gap;
    while snapshots.changed().await.is_ok() {
        let Some(snapshot) = snapshots.borrow_and_update().clone() else { continue };
        let (now, done) = (Instant::now(), snapshot.stats.fetched + snapshot.stats.failed());
        history.retain(|&(at, _)| now - at <= WINDOW);
        let speed = history.front().map_or(0.0, |&(at, before): &(Instant, u64)| {
            done.saturating_sub(before) as f64 / (now - at).as_secs_f64()
        });
        history.push_back((now, done));
        let lines = describe(&snapshot, speed, &config);
        if let Some(bar) = &live {
            bar.set_message(text::printable(&lines.join("\n")));
        } else if now >= next_line {
            console::say(lines.join("; "));
            gap = (gap * 2).min(LONGEST_GAP);
            next_line = now + gap;
        }
    }
    console::set_live_display(None);
    live.iter().for_each(ProgressBar::finish_and_clear);
}

fn describe(snapshot: &Snapshot, speed: f64, config: &Config) -> [String; 3] {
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
    [
        format!("{fetched} fetched, {failed} failed, {queued} queued, {records} records"),
        pace,
        outlook(snapshot, speed, config),
    ]
}

fn outlook(snapshot: &Snapshot, speed: f64, config: &Config) -> String {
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
            let is_full = snapshot.in_flight * 10 >= config.http.concurrency * 9;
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
