//! One run as an HTML file that needs nothing else, runs no script and loads nothing.

mod findings;
mod markup;
mod records;
mod site;

use std::time::Duration;

use anyhow::Result;
use markup::{Html, element, note, text};

use crate::monitor::{RunAnalysis, RunStats};
use crate::store::{FinishReason, Run, Runs};
use scrape_core::config::ChangeFields;
use scrape_core::text::{duration, grouped};

/// How every report starts, by which an earlier one is known.
pub const OPENING: &str = "<!doctype html>\n<!-- engine report -->\n";
/// In each table.
const MAX_ROWS: usize = 300;

pub fn write(runs: &dyn Runs, run: &Run, name: &str, change_fields: &ChangeFields) -> Result<String> {
    let analysis = match RunAnalysis::stored(runs, run.number)? {
        Some(analysis) => analysis,
        None => RunAnalysis { run_stats: RunStats::take(runs, run.number)?, ..RunAnalysis::default() },
    };
    let (stats, site) = (&run.stats, site::Site::load(runs, run.number)?);
    let state = match run.finished {
        None => "is not finished",
        Some((_, FinishReason::Complete)) => "is complete",
        Some(_) => "was cut short by a limit",
    };
    let figure =
        |number: String, label: &str, tone| element("div", "figure", [element("b", tone, text(number)), text(label)]);
    let figures = [
        figure(grouped(stats.fetched), "pages fetched", ""),
        figure(grouped(stats.failed()), "failed", if stats.failed() > 0 { "bad" } else { "" }),
        figure(grouped(stats.records), "records", ""),
        figure(site.response_time(0.5)?, "median response", ""),
        figure(site.response_time(0.95)?, "95th percentile", ""),
    ];
    let (began, time) =
        (run.started_at.to_string().replace('T', " at "), duration(Duration::from_millis(stats.active_ms)));
    let body = Html::from([
        element("h1", "", text(name)),
        note(format!("Run {} began on {began:.19} UTC, took {time}, and {state}.", run.number)),
        element("div", "figures", figures),
        records::attention(&analysis),
        records::changes(runs, run.number, &analysis, change_fields)?,
        element("div", "pair", [site.statuses()?, site.response_times()?]),
        site.broken_links()?,
        findings::sections(runs, run.number, &analysis.run_stats)?,
        site.redirects()?,
        element("div", "pair", [site.click_depths()?, records::fill_rates(&analysis.run_stats)]),
        site.orphans()?,
        site.duplicate_titles()?,
    ]);
    Ok(format!(
        "{OPENING}<html lang=\"en\"><meta charset=\"utf-8\"><meta name=\"viewport\" content=\"width=device-width\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
         <title>{}, run {}</title>\n<style>{}</style>\n<main>{}</main></html>\n",
        text(name).0,
        run.number,
        include_str!("style.css"),
        body.0
    ))
}
