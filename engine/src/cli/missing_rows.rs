//! Finds the input rows that gave no record in a run, for the summary and for `engine export --missing`.

use anyhow::Result;
use scrape_core::config::{Config, Input, RowValues};
use scrape_core::text::{clip, counted, grouped};
use serde_json::json;

use super::ConfigArguments;
use crate::pipeline::input;
use crate::store::{FinishReason, Part, Run, Runs};

/// How many rows the summary names.
const MAX_LISTED: usize = 10;
/// The width that a row's values are clipped to.
const MAX_VALUES_WIDTH: usize = 120;

/// Returns the summary's lines about the rows that gave no record. There are none unless the run has finished.
pub fn summary_lines(config: &Config, runs: &dyn Runs, run: &Run, arguments: &ConfigArguments) -> Result<Vec<String>> {
    let Some((_, finish_reason)) = run.finished else { return Ok(Vec::new()) };
    let inputs = &config.start.inputs;
    if inputs.is_empty() {
        return Ok(Vec::new());
    }
    let answered = answered_rows(runs, run.number)?;
    let row_count = config.start.input_row_count;

    // Rows that are still queued have not failed, and the run does not say which those are.
    if finish_reason != FinishReason::Complete {
        if answered.len() as u64 >= row_count {
            return Ok(Vec::new());
        }
        let share = format!("{} of {}", grouped(answered.len() as u64), counted(row_count, "row"));
        return Ok(vec![format!("{share} gave records before the limit. The others may not have been requested.")]);
    }
    for input in inputs {
        if input.has_changed()? {
            return Ok(vec![format!("{} changed during the run, so its rows cannot be named.", input.name())]);
        }
    }

    let mut missing_count = 0;
    let mut lines = Vec::new();
    each_missing(inputs, &answered, |_, values| {
        missing_count += 1;
        if lines.len() < MAX_LISTED {
            lines.push(format!("{}: {}", values.place(), clip(&values.excerpt(), MAX_VALUES_WIDTH)));
        }
        Ok(())
    })?;
    if missing_count == 0 {
        return Ok(Vec::new());
    }

    lines.insert(0, format!("{} of {} gave no record:", grouped(missing_count), counted(row_count, "row")));
    if missing_count > MAX_LISTED as u64 {
        lines.push(format!("See them all: {} --missing", arguments.command_line("export")));
    }
    Ok(lines)
}

/// Visits each row of the config's inputs that has no record in the run, as a JSON object.
pub fn visit_all(config: &Config, runs: &dyn Runs, run: u32, visit: &mut dyn FnMut(&str) -> Result<()>) -> Result<()> {
    each_missing(&config.start.inputs, &answered_rows(runs, run)?, |input, values| {
        let file = values.line().map(|_| input.name());
        let columns: serde_json::Value = serde_json::from_str(&values.to_json())?;
        let url = values.url().map(String::from);
        visit(&json!({ "file": file, "line": values.line(), "url": url, "_input": columns }).to_string())
    })
}

/// Returns the sorted ids of the rows that gave records.
fn answered_rows(runs: &dyn Runs, run: u32) -> Result<Vec<u64>> {
    let mut ids = Vec::new();
    runs.each_chunk(run, &[Part::References], |chunk| {
        ids.extend(chunk.input_rows);
        Ok(())
    })?;
    ids.sort_unstable();
    ids.dedup();
    Ok(ids)
}

fn each_missing(
    inputs: &[Input],
    answered: &[u64],
    mut visit: impl FnMut(&Input, &RowValues) -> Result<()>,
) -> Result<()> {
    for input in inputs {
        input::each_row(input, |values, _, row| match answered.binary_search(&row.id) {
            Ok(_) => Ok(()),
            Err(_) => visit(input, values),
        })?;
    }
    Ok(())
}
