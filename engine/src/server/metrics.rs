//! `/metrics`, in Prometheus's text format. The counts are those of the latest run, and start again with the next.

use std::collections::BTreeMap;

use anyhow::Result;
use scrape_core::model::Stats;

use super::Crawl;
use super::api::ApiResponse;
use crate::monitor::health::{Health, HealthRecord};
use crate::store::StoredRun;

const MILLIS_PER_SECOND: f64 = 1e3;
const MICROS_PER_SECOND: f64 = 1e6;

/// Builds the response. Every metric's name gets the prefix `engine_`, and every sample gets the label `crawl`.
struct MetricsWriter {
    text: String,
    crawl_label: String,
}

impl MetricsWriter {
    /// Writes a metric's `HELP` and `TYPE` lines. A name that ends in `_total` is a counter's.
    fn write_header(&mut self, name: &str, help: &str) {
        let metric_type = if name.ends_with("_total") { "counter" } else { "gauge" };
        self.text += &format!("# HELP engine_{name} {help}\n# TYPE engine_{name} {metric_type}\n");
    }

    /// Writes a metric that has one sample.
    fn write_single(&mut self, name: &str, help: &str, value: f64) {
        self.write_header(name, help);
        self.text += &format!("engine_{name}{{{}}} {value}\n", self.crawl_label);
    }

    /// Writes a metric that has a sample for each value of one more label.
    fn write_labelled(
        &mut self,
        name: &str,
        help: &str,
        label_name: &str,
        samples: impl Iterator<Item = (impl AsRef<str>, f64)>,
    ) {
        self.write_header(name, help);
        for (label_value, value) in samples {
            let label = format_label(label_name, label_value.as_ref());
            self.text += &format!("engine_{name}{{{},{label}}} {value}\n", self.crawl_label);
        }
    }
}

/// Returns the metrics of a run.
pub fn render(crawl: &Crawl, stored: &StoredRun) -> Result<ApiResponse> {
    let run = stored.run();
    let stats = &run.stats;
    let in_flight = crawl.snapshot(run.number).map_or(0, |snapshot| snapshot.in_flight);
    let response_seconds = stats.response_ms as f64 / MILLIS_PER_SECOND;

    let mut writer = MetricsWriter { text: String::new(), crawl_label: format_label("crawl", &crawl.name) };
    writer.write_single("run", "The run's number.", run.number.into());
    writer.write_single("running", "1 while the run is being crawled.", stored.is_running.into());
    writer.write_single("paused", "1 while the crawl is paused.", crawl.is_paused().into());
    writer.write_single("queued_requests", "Requests that are not yet done.", stats.queued() as f64);
    writer.write_single("in_flight_requests", "Requests that await a response.", in_flight as f64);
    writer.write_single("pages_fetched_total", "Pages with no error.", stats.fetched as f64);
    writer.write_single("records_total", "Records stored.", stats.records as f64);
    writer.write_single("responses_total", "Pages that got a response.", stats.responses as f64);
    writer.write_single("response_seconds_total", "Time that those responses took.", response_seconds);

    let failures = stats.failures.iter().map(|(cause, failures)| (cause, failures.count as f64));
    writer.write_labelled("pages_failed_total", "Pages that failed.", "cause", failures);
    write_plugin_metrics(&mut writer, stats);
    write_health_metrics(&mut writer, &HealthRecord::current(&*stored.runs(), run)?);

    Ok(ApiResponse::new("text/plain; version=0.0.4", writer.text))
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
