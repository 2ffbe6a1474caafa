//! The report's sections about the run's responses: their statuses and their times.

use std::time::Duration;

use anyhow::Result;
use scrape_core::response::status_line;
use scrape_core::text::duration;

use super::charts::{Bar, Tone, bar_chart};
use super::markup::{Html, section};
use super::page_database::PageDatabase;

const MAX_STATUS_BARS: i64 = 20;
/// The boundaries between the bars of the chart of response times.
const TIME_BOUNDARIES_MS: [i64; 7] = [0, 100, 250, 500, 1000, 3000, i64::MAX];
/// The bars from this time upwards are shown as warnings.
const SLOW_RESPONSE_MS: i64 = 1000;

/// Formats the time within which `share` of the responses arrived, or a dash if there were none.
pub fn response_time(pages: &PageDatabase, share: f64) -> Result<String> {
    let sql = "SELECT elapsed FROM page WHERE status IS NOT NULL ORDER BY elapsed";
    let rank = (pages.count(sql, [])? as f64 * share).ceil() as i64;
    let offset = (rank - 1).max(0);

    let times: Vec<(i64,)> = pages.query(&format!("{sql} LIMIT 1 OFFSET ?"), [offset])?;
    match times.first() {
        Some(&(milliseconds,)) => Ok(format_milliseconds(milliseconds)),
        None => Ok("–".to_owned()),
    }
}

/// Returns the section that charts the most common statuses and errors.
pub fn statuses(pages: &PageDatabase) -> Result<Html> {
    // An `http` error is shown as its status, and any other error without one.
    let sql = format!(
        "SELECT iif(error IS NULL OR error = 'http', status, NULL), nullif(error, 'http'), count(*)
         FROM page
         GROUP BY 1, 2
         ORDER BY 3 DESC
         LIMIT {MAX_STATUS_BARS}"
    );
    let mut bars = Vec::new();
    for (status, error, count) in pages.query::<(Option<u16>, Option<String>, i64)>(&sql, [])? {
        bars.push(status_bar(status, error.as_deref(), count as u64));
    }
    Ok(section("Responses", "With those for sitemaps and checked links.", bar_chart(&bars)))
}

fn status_bar(status: Option<u16>, error: Option<&str>, count: u64) -> Bar {
    match error {
        Some("robots") => Bar { label: "Disallowed by robots.txt".to_owned(), count, tone: Tone::Warn },
        Some(error) => Bar { label: format!("Failed: {}", error.replace('_', " ")), count, tone: Tone::Bad },
        None => {
            let tone = if matches!(status, Some(200..=299 | 304)) { Tone::Good } else { Tone::Bad };
            Bar { label: status_line(status.unwrap_or(0)), count, tone }
        }
    }
}

/// Returns the section with a histogram of response times.
pub fn response_times(pages: &PageDatabase) -> Result<Html> {
    let sql = "SELECT 1 FROM page WHERE status IS NOT NULL AND elapsed >= ? AND elapsed < ?";
    let mut bars = Vec::new();
    for boundaries in TIME_BOUNDARIES_MS.windows(2) {
        let from = boundaries[0];
        let to = boundaries[1];
        let label = if from == 0 {
            format!("Under {}", format_milliseconds(to))
        } else if to == i64::MAX {
            format!("Over {}", format_milliseconds(from))
        } else {
            format!("{} to {}", format_milliseconds(from), format_milliseconds(to))
        };
        let tone = if from >= SLOW_RESPONSE_MS { Tone::Warn } else { Tone::Plain };
        bars.push(Bar { label, count: pages.count(sql, [from, to])?, tone });
    }
    Ok(section("Response times", "", bar_chart(&bars)))
}

fn format_milliseconds(milliseconds: i64) -> String {
    duration(Duration::from_millis(milliseconds as u64))
}
