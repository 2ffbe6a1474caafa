//! `/metrics`, in Prometheus's text format. The counts are those of the latest run, and start again with the next.

use super::Crawl;
use super::http::Answer;
use crate::store::StoredRun;

struct Metrics {
    text: String,
    crawl: String,
}

fn label(name: &str, value: &str) -> String {
    format!("{name}=\"{}\"", value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}

impl Metrics {
    /// Each sample has its labels but the crawl's.
    fn add(&mut self, name: &str, help: &str, samples: impl IntoIterator<Item = (Option<String>, f64)>) {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        self.text += &format!("# HELP engine_{name} {help}\n# TYPE engine_{name} {kind}\n");
        for (own, value) in samples {
            self.text += &format!(
                "engine_{name}{{{}{}}} {value}\n",
                self.crawl,
                own.map_or(String::new(), |own| format!(",{own}"))
            );
        }
    }
}

pub fn of(crawl: &Crawl, stored: &StoredRun) -> Answer {
    let (run, stats) = (stored.run(), &stored.run().stats);
    let mut metrics = Metrics { text: String::new(), crawl: label("crawl", &crawl.name) };
    let in_flight = crawl.snapshot(run.number).map_or(0, |snapshot| snapshot.in_flight as u64);
    for (name, help, value) in [
        ("run", "The run's number.", run.number.into()),
        ("running", "1 while the run is being crawled.", stored.is_running.into()),
        ("paused", "1 while the crawl is paused.", crawl.is_paused().into()),
        ("queued_requests", "Requests that are not yet done.", stats.queued()),
        ("in_flight_requests", "Requests that await a response.", in_flight),
        ("pages_fetched_total", "Pages with no error.", stats.fetched),
        ("records_total", "Records stored.", stats.records),
        ("responses_total", "Pages that got a response.", stats.responses),
    ] {
        metrics.add(name, help, [(None, value as f64)]);
    }
    metrics.add("response_seconds_total", "Time that those responses took.", [(None, stats.response_ms as f64 / 1e3)]);
    let failures = stats.failures.iter().map(|(cause, failures)| (Some(label("cause", cause)), failures.count as f64));
    metrics.add("pages_failed_total", "Pages that failed.", failures);
    let plugins = || stats.plugins.iter().map(|(name, counts)| (Some(label("plugin", name)), counts));
    metrics.add(
        "plugin_pages_total",
        "Pages that a plugin has read.",
        plugins().map(|(name, counts)| (name, counts.pages as f64)),
    );
    metrics.add(
        "plugin_failures_total",
        "Pages that it failed on.",
        plugins().map(|(name, counts)| (name, counts.failures.count as f64)),
    );
    metrics.add(
        "plugin_seconds_total",
        "Time that it took.",
        plugins().map(|(name, counts)| (name, counts.micros as f64 / 1e6)),
    );
    Answer::new("text/plain; version=0.0.4", metrics.text)
}
