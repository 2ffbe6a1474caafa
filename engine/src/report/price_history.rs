//! The report's section that charts the prices that have changed most recently. It reads a bounded number of runs.

use std::collections::HashSet;

use anyhow::Result;
use scrape_core::compare::Row;
use scrape_core::config::ChangeFields;
use scrape_core::policy::domain::site_of;
use serde_json::Value;

use super::charts::{Point, step_chart};
use super::markup::{Html, element, named_link, section};
use crate::monitor::{self, Event, history};
use crate::store::Runs;

const MAX_CHARTS: usize = 12;
const MAX_RUNS: usize = 60;

/// Identifies a record across runs.
#[derive(PartialEq, Eq, Hash)]
struct RecordId {
    site: String,
    kind: String,
    key: String,
}

/// Returns the section for the runs up to `run`, or nothing if no price has changed in them.
pub fn render(runs: &dyn Runs, run: u32) -> Result<Html> {
    let mut run_numbers: Vec<u32> =
        runs.numbers()?.into_iter().rev().filter(|&number| number <= run).take(MAX_RUNS).collect();
    let repriced = recently_repriced(runs, &run_numbers)?;
    if repriced.is_empty() {
        return Ok(Html::default());
    }

    // Charts run from the oldest run to the newest.
    run_numbers.reverse();
    let histories = history::load(runs, &run_numbers, |kind, key, url| {
        repriced.iter().any(|id| id.key == key && id.kind == kind && id.site == site_of(url))
    })?;

    let charts: Html = histories.iter().filter_map(|((_, _, key), versions)| price_chart(key, versions)).collect();
    if charts.is_empty() {
        return Ok(Html::default());
    }
    Ok(section("Price history", "The prices that have moved most lately.", element("div", "charts", charts)))
}

/// Returns the first records whose price changed in these runs, which are given newest first.
fn recently_repriced(runs: &dyn Runs, run_numbers: &[u32]) -> Result<HashSet<RecordId>> {
    let price_field = ChangeFields { fields: vec!["price".to_owned()], ignore: Vec::new() };
    let mut repriced = HashSet::new();
    for &number in run_numbers {
        for event in monitor::events(runs, number)? {
            let event = event?;
            if repriced.len() == MAX_CHARTS {
                break;
            }
            if let Event::Record(change) = event
                && change.has_changed_field(&price_field)
            {
                repriced.insert(RecordId { site: change.site, kind: change.kind, key: change.key });
            }
        }
    }
    Ok(repriced)
}

/// Returns a record's chart under a link to its page, unless fewer than two of its versions have a numeric price.
fn price_chart(key: &str, versions: &[(u32, Row)]) -> Option<Html> {
    let mut points = Vec::new();
    for (run, record) in versions {
        if let Some(price) = record.get("price").and_then(Value::as_f64) {
            points.push(Point { run: *run, value: price });
        }
    }
    if points.len() < 2 {
        return None;
    }

    let (_, latest) = versions.last()?;
    let text_field = |name: &str| latest.get(name).and_then(Value::as_str);
    let url = text_field("_url")?;
    let name = text_field("name").or(text_field("title")).unwrap_or(key);
    let heading = element("h3", "", named_link(url, name));
    Some(element("div", "", [heading, step_chart(&points)]))
}
