//! Reads and writes the JSON Lines files that an analysis attaches to its run. Their names and fields are fixed.

use std::io::{self, BufRead, Write};

use anyhow::{Context, Result};
use scrape_core::config::ChangeFields;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Change, Event};
use crate::store::Runs;
use crate::store::scratch::TemporaryFolderError;

/// The attachment whose one line is the run's [`RunAnalysis`](super::RunAnalysis).
pub const ANALYSIS: &str = "review.jsonl";
/// The attachment with a line for each [`Event`]. It has changes to any field, since the user may choose later which
/// fields count.
pub const EVENTS: &str = "events.jsonl";
/// The attachment with a line for each [`PendingRemoval`](super::missing_records::PendingRemoval).
pub const PENDING_REMOVALS: &str = "carried.jsonl";
/// The attachment with a line for each [`LastValues`](super::last_values::LastValues). Runs from the first release do
/// not have it.
pub const LAST_VALUES: &str = "last_values.jsonl";

/// Returns the differences that were found between a run and its baseline.
pub fn events(runs: &dyn Runs, run: u32) -> Result<impl Iterator<Item = Result<Event>>> {
    read(runs, run, EVENTS)
}

/// Returns the records that were added or removed in a run, or that changed in a field that counts.
pub fn significant_changes<'a>(
    runs: &'a dyn Runs,
    run: u32,
    change_fields: &'a ChangeFields,
) -> Result<impl Iterator<Item = Result<Box<Change>>>> {
    Ok(events(runs, run)?.filter_map(|event| match event {
        Ok(Event::Record(change)) if change.is_significant(change_fields) => Some(Ok(change)),
        Ok(_) => None,
        Err(error) => Some(Err(error)),
    }))
}

/// Parses an attachment one line at a time. An attachment that does not exist has no lines.
pub fn read<T: DeserializeOwned>(runs: &dyn Runs, run: u32, name: &str) -> Result<impl Iterator<Item = Result<T>>> {
    let reader = runs.attachment(run, name)?.unwrap_or_else(|| Box::new(io::empty()));
    Ok(reader.lines().map(move |line| parse_line(line).with_context(|| format!("cannot read {name} of run {run}"))))
}

fn parse_line<T: DeserializeOwned>(line: io::Result<String>) -> Result<T> {
    Ok(serde_json::from_str(&line?)?)
}

/// The open attachments that hold the results of a comparison.
pub struct ComparisonFiles<'a> {
    /// The writer of [`EVENTS`].
    pub events: &'a mut dyn Write,
    /// The writer of [`PENDING_REMOVALS`].
    pub pending_removals: &'a mut dyn Write,
    /// The writer of [`LAST_VALUES`].
    pub last_values: &'a mut dyn Write,
}

/// Replaces the attachments that hold the results of a comparison with what `write` produces.
pub fn write_comparison(runs: &dyn Runs, run: u32, mut write: impl FnMut(ComparisonFiles) -> Result<()>) -> Result<()> {
    let result = runs.write_attachment(run, EVENTS, &mut |events| {
        runs.write_attachment(run, PENDING_REMOVALS, &mut |pending_removals| {
            runs.write_attachment(run, LAST_VALUES, &mut |last_values| {
                write(ComparisonFiles { events, pending_removals, last_values })
            })
        })
    });

    // The store adds each attachment's name to an error, which would mislead if the fault is in another folder.
    result.map_err(|error| match error.downcast::<TemporaryFolderError>() {
        Ok(cause) => cause.into(),
        Err(error) => error,
    })
}

/// Writes a value as one line of JSON.
pub fn write_line(writer: &mut dyn Write, value: &impl Serialize) -> Result<()> {
    // The conversion lets callers recognise a failure of the disk as an I/O error.
    serde_json::to_writer(&mut *writer, value).map_err(io::Error::from)?;
    writer.write_all(b"\n")?;
    Ok(())
}
