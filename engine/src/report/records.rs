//! The report's sections about records.

use std::collections::HashSet;

use anyhow::Result;

use super::MAX_ROWS;
use super::markup::{Html, element, link, meter, named_link, note, section, steps, table, text};
use crate::monitor::{self, Event, RunAnalysis, RunStats, history};
use crate::store::Runs;
use scrape_core::compare::Row;
use scrape_core::config::ChangeFields;
use scrape_core::policy::domain::site_of;
use scrape_core::text::{counted, record_of};

const CHARTS: usize = 12;
const RUNS_CHARTED: usize = 60;

pub fn attention(analysis: &RunAnalysis) -> Html {
    let failed_checks =
        analysis.failed_checks.iter().map(|breach| element("div", "bad", text(format!("A check failed on {breach}"))));
    let lines: Html =
        failed_checks.chain(analysis.warnings.iter().map(|warning| element("div", "warn", text(warning)))).collect();
    if lines.0.is_empty() { lines } else { section("Needs attention", "", lines) }
}

pub fn fill_rates(run_stats: &RunStats) -> Html {
    let of_kind = |kind: &String| {
        let bar = |(field, share): (&str, f64)| {
            let figure = element("b", "", text(format!("{}%", (share * 100.0).floor())));
            Html::from([
                element("span", "", text(field)),
                meter(share, if share < 1.0 { "warn" } else { "good" }),
                figure,
            ])
        };
        let heading = element("h3", "", text(counted(run_stats.records(kind), &record_of(kind))));
        Html::from([
            heading,
            element("div", "bars", run_stats.fill_rates(kind).into_iter().take(40).map(bar).collect::<Html>()),
        ])
    };
    let kinds: Html = run_stats.fields.keys().take(20).map(of_kind).collect();
    section(
        "Fill rates",
        "How many records have a value in each field.",
        if kinds.0.is_empty() { note("There are no records.") } else { kinds },
    )
}

pub fn changes(runs: &dyn Runs, run: u32, analysis: &RunAnalysis, change_fields: &ChangeFields) -> Result<Html> {
    let Some(baseline) = analysis.baseline else { return Ok(Html::default()) };
    let (mut rows, mut total) = (Vec::new(), 0);
    for event in monitor::events(runs, run)? {
        let row = match event? {
            Event::Record(change) if !change.counts(change_fields) => continue,
            Event::Record(change) => {
                let verb = element("b", change.change.name(), text(change.change.name()));
                [
                    [verb, text(" "), named_link(change.url(), &change.label())].into(),
                    text(change.summary(change_fields)),
                ]
            }
            Event::Down { url, detail } => [[element("b", "bad", text("down ")), link(&url)].into(), text(detail)],
            Event::Up { url } => [[element("b", "good", text("back up ")), link(&url)].into(), Html::default()],
        };
        total += 1;
        rows.extend((rows.len() < MAX_ROWS).then(|| row.to_vec()));
    }
    let listed = section(
        &format!("Changes since run {baseline}"),
        "",
        table(&["What", "How"], rows, total, "Nothing has changed."),
    );
    Ok([listed, price_history(runs, run)?].into())
}

/// Of the records whose price has moved most lately.
fn price_history(runs: &dyn Runs, run: u32) -> Result<Html> {
    let mut numbers: Vec<u32> =
        runs.numbers()?.into_iter().rev().filter(|&number| number <= run).take(RUNS_CHARTED).collect();
    let (price, mut charted) = (ChangeFields { fields: vec!["price".to_owned()], ignore: Vec::new() }, HashSet::new());
    for &number in &numbers {
        for event in monitor::events(runs, number)? {
            match event? {
                _ if charted.len() == CHARTS => break,
                Event::Record(change) if change.differences(&price).next().is_some() => {
                    _ = charted.insert((change.site, change.kind, change.key))
                }
                _ => {}
            }
        }
    }
    if charted.is_empty() {
        return Ok(Html::default());
    }
    numbers.reverse();
    let is_wanted =
        |kind: &str, key: &str, url: &str| charted.iter().any(|(a, b, c)| c == key && b == kind && a == site_of(url));
    let chart = |key: &str, sightings: &[(u32, Row)]| {
        let points: Vec<(u32, f64)> =
            sightings.iter().filter_map(|(run, record)| Some((*run, record.get("price")?.as_f64()?))).collect();
        let field = |name| sightings.last()?.1.get(name)?.as_str();
        let heading = element("h3", "", named_link(field("_url")?, field("name").or(field("title")).unwrap_or(key)));
        (points.len() > 1).then(|| element("div", "", [heading, steps(&points)]))
    };
    let charts: Html = history::of(runs, &numbers, is_wanted)?
        .iter()
        .filter_map(|((.., key), sightings)| chart(key, sightings))
        .collect();
    Ok(if charts.0.is_empty() {
        charts
    } else {
        section("Price history", "The prices that have moved most lately.", element("div", "charts", charts))
    })
}
