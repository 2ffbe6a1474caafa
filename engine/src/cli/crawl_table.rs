//! The table that `engine status FOLDER` prints, with a row for each crawl and its problems below that.

use std::time::Duration;

use scrape_core::model::Timestamp;
use scrape_core::text::{grouped, printable};

use crate::service::Summary;

const HEADINGS: [&str; 6] = ["Crawl", "Health", "Since", "Records of recent runs", "Last run", "Next run"];
const RECENT_RUNS_SHOWN: usize = 4;
const PROBLEMS_SHOWN: usize = 3;
const UNITS: [(u64, &str); 4] = [(24 * 3600, "d"), (3600, "h"), (60, "m"), (1, "s")];

/// Returns the table's lines.
pub fn render(summaries: &[Summary], now: Timestamp) -> String {
    let rows: Vec<[String; 6]> = summaries.iter().map(|summary| cells(summary, now)).collect();
    let mut widths = HEADINGS.map(str::len);
    for row in &rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = cell.chars().count().max(*width);
        }
    }
    let align = |row: &[String; 6]| {
        let cells: Vec<String> = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        cells.join("  ").trim_end().to_owned()
    };

    let mut lines = vec![align(&HEADINGS.map(str::to_owned))];
    for (summary, row) in summaries.iter().zip(&rows) {
        lines.push(align(row));
        let problems = &summary.status.health.problems;
        for problem in problems.iter().take(PROBLEMS_SHOWN) {
            lines.push(format!("  {}: {}", problem.cause(), problem.message()));
        }
        if problems.len() > PROBLEMS_SHOWN {
            lines.push(format!("  and {} more", problems.len() - PROBLEMS_SHOWN));
        }
    }
    printable(&lines.join("\n"))
}

fn cells(summary: &Summary, now: Timestamp) -> [String; 6] {
    let status = &summary.status;
    let ago = |time: Timestamp| format!("{} ago", rounded(now.since(time)));
    let shown_runs = summary.recent_runs.iter().skip(summary.recent_runs.len().saturating_sub(RECENT_RUNS_SHOWN));
    let records: Vec<String> = shown_runs.map(|run| grouped(run.records)).collect();

    let last_run = match &status.run {
        None => "never".to_owned(),
        Some(run) => match run.finished {
            Some((finished_at, _)) => format!("run {}, finished {}", run.number, ago(finished_at)),
            None => format!("run {}, {}, began {}", run.number, status.state(), ago(run.started_at)),
        },
    };
    let next_run = match summary.next_run_at {
        None if summary.schedule.is_some() => "on hold".to_owned(),
        None => "when asked".to_owned(),
        Some(time) if time <= now => "due".to_owned(),
        Some(time) => format!("in {}", rounded(time.since(now))),
    };
    let since = status.health.since.map(ago).unwrap_or_default();
    [summary.name.clone(), status.health.health().to_string(), since, records.join(" → "), last_run, next_run]
}

/// Returns a length of time in the largest unit of which it has at least two.
fn rounded(duration: Duration) -> String {
    let seconds = duration.as_secs();
    let (size, unit) = UNITS.into_iter().find(|(size, _)| seconds >= 2 * size).unwrap_or((1, "s"));
    format!("{}{unit}", (seconds + size / 2) / size)
}
