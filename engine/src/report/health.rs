//! The report's section about the run's health.

use super::markup::{Html, element, section, text};
use crate::monitor::RunAnalysis;
use crate::monitor::health::{Cause, Health, HealthRecord, unabridged};

/// Returns the section that gives the health of the numbered run, and lists its problems.
pub fn health_section(record: &HealthRecord, run: u32, analysis: &RunAnalysis) -> Html {
    let problems =
        if record.run == Some(run) { unabridged(&record.problems, analysis) } else { record.problems.clone() };
    let mut lines = Html::default();
    for problem in &problems {
        let class = if problem.cause.health() == Health::Failing { "bad" } else { "warn" };
        let prefix = if problem.cause == Cause::Check { "A check failed on " } else { "" };
        lines.push(element("div", class, text(format!("{prefix}{}", problem.message()))));
    }

    if lines.is_empty() {
        lines = element("p", "fine", text("No problem has been found."));
    }
    let mut title = format!("Health: {}", record.health());
    if let Some(source) = record.source_unless(run) {
        title += &format!(", {source}");
    }
    section(&title, "", lines)
}
