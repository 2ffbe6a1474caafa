//! Decides whether a start continues the latest run or begins a new one. Both stores follow these rules.

use std::time::Duration;

use anyhow::{Result, bail};
use scrape_core::model::Timestamp;
use scrape_core::text;

use super::Run;

/// Which run to open.
#[derive(Clone, Copy, Debug)]
pub enum OpenMode {
    /// Continues the unfinished run, unless it is too old or began from other `--seed` flags. Otherwise a new run
    /// begins.
    Resume {
        /// How long ago the unfinished run may have begun.
        within: Option<Duration>,
        /// If a run with a higher number than this has finished, nothing is opened, and the error is [`AlreadyDone`].
        unless_finished_after: Option<u32>,
    },
    /// Begins a new run.
    Fresh,
    /// Continues the latest crawl, with its failures queued again.
    RetryFailed,
    /// Continues the latest crawl, even if it has finished.
    Reopen,
    /// Begins a run for pages from an archive. It is never resumed, and an unfinished crawl before it still can be.
    Replay,
}

/// The error that the run which was due has been done by another process in the meantime.
#[derive(Debug, thiserror::Error)]
#[error("another process has done this run")]
pub struct AlreadyDone;

impl OpenMode {
    /// Returns whether to continue the `latest` crawl. If an unfinished run cannot be resumed, the reason is logged.
    pub fn should_continue(self, latest: Option<&Run>, seed_flags: &[String]) -> Result<bool> {
        let Some(latest) = latest else {
            if matches!(self, Self::RetryFailed) {
                bail!("there is no run whose failures could be retried");
            }
            return Ok(false);
        };
        match self {
            Self::Fresh | Self::Replay => Ok(false),
            Self::Resume { within, unless_finished_after } => {
                let is_newer = unless_finished_after.is_some_and(|number| latest.number > number);
                if is_newer && latest.finished.is_some() && latest.seed_flags == seed_flags {
                    bail!(AlreadyDone);
                }
                Ok(can_resume(latest, seed_flags, within))
            }
            Self::RetryFailed | Self::Reopen => {
                if latest.seed_flags != seed_flags {
                    let seeds = describe_seeds(latest);
                    bail!("run {} began from {seeds}, and must be retried from the same", latest.number);
                }
                Ok(true)
            }
        }
    }
}

/// Returns whether `run` is unfinished, has the same seeds and is recent enough.
fn can_resume(run: &Run, seed_flags: &[String], max_age: Option<Duration>) -> bool {
    if run.finished.is_some() {
        return false;
    }
    let number = run.number;

    // The queue is limited to the scope that the seeds give, so continuing from other seeds would empty it.
    if run.seed_flags != seed_flags {
        let seeds = describe_seeds(run);
        tracing::info!("Run {number} is unfinished, but began from {seeds}. It is left as it is.");
        return false;
    }

    let age = Timestamp::now().since(run.started_at);
    if max_age.is_some_and(|max_age| age > max_age) {
        tracing::info!(
            "Run {number} is unfinished, but began {} ago, which is past `resume_within`. It is left as it is.",
            text::duration(age)
        );
        return false;
    }
    true
}

fn describe_seeds(run: &Run) -> String {
    if run.seed_flags.is_empty() {
        "the config's seeds".to_owned()
    } else {
        format!("--seed {}", run.seed_flags.join(" --seed "))
    }
}
