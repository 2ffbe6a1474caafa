//! `/metrics`, in Prometheus's text format. The counts are those of the latest run, and start again with the next.

use std::collections::BTreeMap;

use scrape_core::model::{Stats, Timestamp};

use super::api::ApiResponse;
use crate::job::status::Status;
use crate::monitor::health::{Health, HealthRecord};
use crate::store::Run;

const MILLIS_PER_SECOND: f64 = 1e3;
const MICROS_PER_SECOND: f64 = 1e6;

/// What is reported of one crawl.
pub struct CrawlMetrics<'a> {
    /// The crawl's name.
    pub name: &'a str,
    /// Its latest run and its health.
    pub status: &'a Status,
    /// Whether this process has paused it.
    pub is_paused: bool,
    /// How many of this process's requests for it await a response.
    pub in_flight: usize,
    /// When a server will next run it.
    pub next_run_at: Option<Timestamp>,
}

/// Builds the response. Every metric's name gets the prefix `engine_`, and every sample gets the label `crawl`.
#[derive(Default)]
struct MetricsWriter {
    /// The name and the lines of each metric. The format wants all samples of one metric together.
    metrics: Vec<(&'static str, String)>,
    /// The label of the crawl that is being written.
    crawl_label: String,
}

impl MetricsWriter {
    /// Returns a metric's lines, which start with `HELP` and `TYPE`. A name that ends in `_total` is a counter's.
    fn lines(&mut self, name: &'static str, help: &str) -> &mut String {
        let index = self.metrics.iter().position(|(known, _)| *known == name).unwrap_or(self.metrics.len());
        if index == self.metrics.len() {
            let metric_type = if name.ends_with("_total") { "counter" } else { "gauge" };
            self.metrics.push((name, format!("# HELP engine_{name} {help}\n# TYPE engine_{name} {metric_type}\n")));
        }
        &mut self.metrics[index].1
    }

    /// Writes a metric that has one sample for each crawl.
    fn write_single(&mut self, name: &'static str, help: &str, value: f64) {
        let sample = format!("engine_{name}{{{}}} {value}\n", self.crawl_label);
        self.lines(name, help).push_str(&sample);
    }

    /// Writes a time as seconds since 1970, if there is one.
    fn write_time(&mut self, name: &'static str, help: &str, time: Option<Timestamp>) {
        if let Some(time) = time {
            self.write_single(name, help, time.milliseconds() as f64 / MILLIS_PER_SECOND);
        }
    }

    /// Writes a metric that has a sample for each value of one more label.
    fn write_labelled(
        &mut self,
        name: &'static str,
        help: &str,
        label_name: &str,
        samples: impl Iterator<Item = (impl AsRef<str>, f64)>,
    ) {
        let mut lines = String::new();
        for (label_value, value) in samples {
            let label = format_label(label_name, label_value.as_ref());
            lines += &format!("engine_{name}{{{},{label}}} {value}\n", self.crawl_label);
        }
        self.lines(name, help).push_str(&lines);
    }
}

/// Returns the metrics of these crawls.
pub fn render<'a>(crawls: impl IntoIterator<Item = CrawlMetrics<'a>>) -> ApiResponse {
    let mut writer = MetricsWriter::default();
    for crawl in crawls {
        writer.crawl_label = format_label("crawl", crawl.name);
        writer.write_single("running", "1 while the run is being crawled.", crawl.status.is_running.into());
        writer.write_single("paused", "1 while the crawl is paused.", crawl.is_paused.into());
        writer.write_single("in_flight_requests", "Requests that await a response.", crawl.in_flight as f64);
        writer.write_time("next_run_timestamp_seconds", "When the next run is due.", crawl.next_run_at);
        if let Some(run) = &crawl.status.run {
            write_run_metrics(&mut writer, run);
            write_plugin_metrics(&mut writer, &run.stats);
        }
        write_health_metrics(&mut writer, &crawl.status.health);
    }
    let text: String = writer.metrics.into_iter().map(|(_, lines)| lines).collect();
    ApiResponse::new("text/plain; version=0.0.4", text)
}

fn write_run_metrics(writer: &mut MetricsWriter, run: &Run) {
    let stats = &run.stats;
    let response_seconds = stats.response_ms as f64 / MILLIS_PER_SECOND;
    writer.write_single("run", "The run's number.", run.number.into());
    writer.write_time("run_start_timestamp_seconds", "When the run began.", Some(run.started_at));
    writer.write_single("queued_requests", "Requests that are not yet done.", stats.queued() as f64);
    writer.write_single("pages_fetched_total", "Pages with no error.", stats.fetched as f64);
    writer.write_single("pages_reused_total", "Pages taken from an earlier run.", stats.reused as f64);
    writer.write_single("records_total", "Records stored.", stats.records as f64);
    writer.write_single("responses_total", "Pages that got a response.", stats.responses as f64);
    writer.write_single("response_seconds_total", "Time that those responses took.", response_seconds);

    let failures = stats.failures.iter().map(|(cause, failures)| (cause, failures.count as f64));
    writer.write_labelled("pages_failed_total", "Pages that failed.", "cause", failures);
}

fn write_health_metrics(writer: &mut MetricsWriter, record: &HealthRecord) {
    let healths = [Health::Ok, Health::Warning, Health::Failing].into_iter();
    let samples = healths.map(|health| (health.to_string(), f64::from(health == record.health())));
    writer.write_labelled("health", "1 for the health that the run has, and 0 for the others.", "health", samples);

    let mut counts: BTreeMap<&str, f64> = BTreeMap::new();
    for problem in &record.problems {
        *counts.entry(problem.cause()).or_default() += 1.0;
    }
    writer.write_labelled("problems", "Problems that the run has.", "cause", counts.into_iter());
}

fn write_plugin_metrics(writer: &mut MetricsWriter, stats: &Stats) {
    let pages = stats.plugins.iter().map(|(name, counts)| (name, counts.pages as f64));
    writer.write_labelled("plugin_pages_total", "Pages that a plugin has read.", "plugin", pages);

    let failures = stats.plugins.iter().map(|(name, counts)| (name, counts.failures.count as f64));
    writer.write_labelled("plugin_failures_total", "Pages that it failed on.", "plugin", failures);

    let seconds = stats.plugins.iter().map(|(name, counts)| (name, counts.micros as f64 / MICROS_PER_SECOND));
    writer.write_labelled("plugin_seconds_total", "Time that it took.", "plugin", seconds);
}

/// Returns `name="value"`, with the value escaped.
fn format_label(name: &str, value: &str) -> String {
    let escaped = value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
    format!("{name}=\"{escaped}\"")
}
