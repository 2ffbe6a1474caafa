//! The report's section that charts the prices that have changed most recently. It reads a bounded number of runs.

use anyhow::Result;
use scrape_core::config::ChangeFields;
use serde_json::Value;

use super::charts::{Point, step_chart};
use super::markup::{Html, element, named_link, section};
use crate::monitor::history::{self, History, RecordRef};
use crate::monitor::{self, Event};
use crate::store::Runs;

const MAX_CHARTS: usize = 12;
const MAX_RUNS: usize = 60;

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
    let histories = history::load_referenced(runs, &run_numbers, &repriced)?;

    let charts: Html = histories.iter().filter_map(price_chart).collect();
    if charts.is_empty() {
        return Ok(Html::default());
    }
    Ok(section("Price history", "The prices that have moved most lately.", element("div", "charts", charts)))
}

/// Returns the first records whose price changed in these runs, which are given newest first.
fn recently_repriced(runs: &dyn Runs, run_numbers: &[u32]) -> Result<Vec<RecordRef>> {
    let price_field = ChangeFields { fields: vec!["price".to_owned()], ignore: Vec::new() };
    let mut repriced: Vec<RecordRef> = Vec::new();
    for &number in run_numbers {
        // Within one run each change is of another record, even if two have the same key and page.
        let of_later_runs = repriced.len();
        for event in monitor::events(runs, number)? {
            if repriced.len() == MAX_CHARTS {
                return Ok(repriced);
            }
            let Event::Record(change) = event? else { continue };
            let Some(version) = change.latest().filter(|_| change.movement(&price_field).is_some()) else { continue };
            let record = RecordRef::new(&change.kind, &change.key, version);
            let is_same = |other: &RecordRef| other.key == record.key && other.url == record.url;
            if !repriced[..of_later_runs].iter().any(is_same) {
                repriced.push(record);
            }
        }
    }
    Ok(repriced)
}

/// Returns a record's chart under a link to its page, unless fewer than two of its versions have a numeric price.
fn price_chart(History { key, versions, .. }: &History) -> Option<Html> {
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
