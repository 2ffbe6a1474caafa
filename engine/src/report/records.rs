//! The report's sections about records: fill rates and changes. They show the run's stored analysis.

use anyhow::Result;
use scrape_core::config::ChangeFields;
use scrape_core::text::{counted, record_noun};

use super::charts::{Tone, bar_row};
use super::markup::{Html, element, link, named_link, note, section, table, text};
use super::{MAX_ROWS_PER_TABLE, price_history};
use crate::monitor::{self, Event, RunAnalysis, RunStats};
use crate::store::Runs;

const MAX_KINDS: usize = 20;
const MAX_FIELDS_PER_KIND: usize = 40;

/// Returns the section that charts, for each kind, how often each field has a value.
pub fn fill_rates(run_stats: &RunStats) -> Html {
    let content = if run_stats.fields.is_empty() {
        note("There are no records.")
    } else {
        run_stats.fields.keys().take(MAX_KINDS).map(|kind| fill_rate_chart(run_stats, kind)).collect()
    };
    section("Fill rates", "How many records have a value in each field.", content)
}

fn fill_rate_chart(run_stats: &RunStats, kind: &str) -> Html {
    let mut bars = Html::default();
    let rates = run_stats.fill_rates(kind);
    for &(field, share) in rates.iter().take(MAX_FIELDS_PER_KIND) {
        let tone = if share < 1.0 { Tone::Warn } else { Tone::Good };
        bars.push(bar_row(field, share, tone, &whole_percent(share)));
    }

    let heading = element("h3", "", text(counted(run_stats.record_count(kind), &record_noun(kind))));
    let mut chart = Html::from([heading, element("div", "bars", bars)]);
    if rates.len() > MAX_FIELDS_PER_KIND {
        chart.push(note(format!("These are the first {MAX_FIELDS_PER_KIND} of {} fields.", rates.len())));
    }
    chart
}

/// Formats a share. It rounds down, so that a field that is not quite full does not show as 100%.
fn whole_percent(share: f64) -> String {
    // Without this, 0.29 would give 28%, since a float holds it as slightly less.
    const TOLERANCE: f64 = 1e-9;
    let percent = (share * 100.0 + TOLERANCE).floor();
    if percent == 0.0 && share > 0.0 { "<1%".to_owned() } else { format!("{percent}%") }
}

/// Returns the section that lists the changes since the baseline, followed by the price history.
/// A run that has no baseline has neither.
pub fn changes(runs: &dyn Runs, run: u32, analysis: &RunAnalysis, change_fields: &ChangeFields) -> Result<Html> {
    let Some(baseline) = analysis.baseline else { return Ok(Html::default()) };

    let mut rows = Vec::new();
    let mut total = 0;
    for event in monitor::events(runs, run)? {
        let event = event?;
        if let Event::Record(change) = &event
            && !change.is_significant(change_fields)
        {
            continue;
        }
        total += 1;
        if rows.len() < MAX_ROWS_PER_TABLE {
            rows.push(event_row(&event, change_fields));
        }
    }

    let title = format!("Changes since run {baseline}");
    let changes = section(&title, "", table(&["What", "How"], rows, total, "Nothing has changed."));
    Ok(Html::from([changes, price_history::render(runs, run)?]))
}

/// Returns the two cells that say what has changed, and how.
fn event_row(event: &Event, change_fields: &ChangeFields) -> Vec<Html> {
    match event {
        Event::Record(change) => {
            // The style sheet has a class for each kind of change.
            let kind_name = change.change.name();
            let badge = element("b", kind_name, text(kind_name));
            let subject = Html::from([badge, text(" "), named_link(change.url(), &change.label())]);
            vec![subject, text(change.summary(change_fields))]
        }
        Event::Down { url, detail } => {
            let subject = Html::from([element("b", "bad", text("down ")), link(url)]);
            vec![subject, text(detail)]
        }
        Event::Up { url } => {
            let subject = Html::from([element("b", "good", text("back up ")), link(url)]);
            vec![subject, Html::default()]
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fill_rate_is_exact_where_it_can_be_and_shows_as_full_or_empty_only_if_it_is() {
        for filled in 0..=100 {
            assert_eq!(whole_percent(f64::from(filled) / 100.0), format!("{filled}%"));
        }
        assert_eq!(whole_percent(0.999_999), "99%");
        assert_eq!(whole_percent(0.000_001), "<1%");
    }
}
