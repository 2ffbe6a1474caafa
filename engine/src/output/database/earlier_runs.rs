//! Gives a database the kept runs that it has missed, because it was down or has only just been added.
//!
//! A checkpoint says how far back there is nothing to do, so the work does not grow with the number of kept runs.

use anyhow::Result;
use bincode::{Decode, Encode};

use super::writer::DatabaseWriter;
use crate::output::OutputContext;
use crate::store::{OutputCheckpoint, Run, from_bytes, to_bytes};

/// Decides whether a database should have a run.
pub type RunFilter<'a> = &'a dyn Fn(&Run) -> Result<bool>;

/// The state of the checkpoint, whose `run` is the first that may still need to be delivered. It is stored, so the
/// order of its fields is fixed.
#[derive(Encode, Decode)]
struct Progress {
    /// The id of the last run that was delivered. A database that lacks it has been replaced, and is filled again.
    last_run_id: String,
    /// The kind that the output was limited to. The earlier runs are delivered again if that changes.
    kind: Option<String>,
}

/// Delivers each kept run other than `current` that `is_wanted` accepts, the oldest first.
pub fn deliver(writer: &mut DatabaseWriter, context: &OutputContext, current: u32, is_wanted: RunFilter) -> Result<()> {
    let checkpoint_name = format!("earlier runs of {}", writer.spec.name);
    let first_pending = first_pending_run(writer, context, &checkpoint_name)?;

    let mut pending = Vec::new();
    for number in context.runs.numbers()? {
        if number >= first_pending {
            pending.extend(context.runs.run(number)?);
        }
    }
    // Only the latest crawl can be resumed or reopened, so the runs before it are final.
    let latest_crawl = pending.iter().rfind(|run| !run.is_replay);
    let next_pending = latest_crawl.map_or(current, |run| run.number.min(current));

    if writer.spec.upsert {
        remove_superseded(writer, &mut pending)?;
    }
    let mut last_run_id = None;
    for run in pending {
        if run.number != current && is_wanted(&run)? {
            writer.deliver(&run)?;
            last_run_id = Some(run.id());
        }
    }

    let Some(last_run_id) = last_run_id else { return Ok(()) };
    let progress = Progress { last_run_id, kind: writer.spec.kind.clone() };
    let state = to_bytes(&progress);
    context.checkpoints.save(&checkpoint_name, &OutputCheckpoint { run: next_pending, cursor: None, state })
}

/// Returns the number of the first run that the database may lack.
fn first_pending_run(writer: &mut DatabaseWriter, context: &OutputContext, checkpoint_name: &str) -> Result<u32> {
    if let Some(checkpoint) = context.checkpoints.load(checkpoint_name)?
        && let Ok(progress) = from_bytes::<Progress>(&checkpoint.state)
        && progress.kind == writer.spec.kind
        && writer.has_run(&progress.last_run_id)?
    {
        return Ok(checkpoint.run);
    }
    Ok(1)
}

/// Removes each run that the database lacks although it has a later one. Upserting such a run would put its old rows
/// beside the rows that should have replaced them.
fn remove_superseded(writer: &mut DatabaseWriter, runs: &mut Vec<Run>) -> Result<()> {
    let mut has_later_run = false;
    for index in (0..runs.len()).rev() {
        if writer.has_run(&runs[index].id())? {
            has_later_run = true;
        } else if has_later_run {
            runs.remove(index);
        }
    }
    Ok(())
}
