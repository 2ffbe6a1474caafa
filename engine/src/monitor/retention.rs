//! Removes old runs. It never removes one that the next crawl will resume or be compared with, nor the last
//! crawl that passed.

use anyhow::Result;

use super::health::HealthRecord;
use crate::store::{Run, Runs};

/// Removes all but the newest `keep_count` runs, counting back from `latest`.
///
/// The baseline of the next crawl is kept in any case, and so is a later crawl that can be resumed. So is the last
/// crawl that passed, so that a long failure does not cost the last good records.
pub fn prune(runs: &dyn Runs, keep_count: usize, latest: &Run) -> Result<()> {
    let older_numbers = runs.numbers()?.into_iter().rev().filter(|&number| number < latest.number);
    let mut has_baseline = is_regular_crawl(latest);
    let mut has_passed_crawl = has_baseline && HealthRecord::has_passed(runs, latest)?;

    for (index, number) in older_numbers.enumerate() {
        if !has_passed_crawl
            && let Some(run) = runs.run(number)?
            && is_regular_crawl(&run)
        {
            has_passed_crawl = HealthRecord::has_passed(runs, &run)?;
            if !has_baseline || has_passed_crawl {
                has_baseline |= run.finished.is_some();
                continue;
            }
        }

        // `latest` is one of the newer runs too.
        let newer_count = index + 1;
        if newer_count >= keep_count {
            runs.remove(number)?;
        }
    }
    Ok(())
}

/// Returns whether a run crawled from the config's own seeds.
fn is_regular_crawl(run: &Run) -> bool {
    !run.is_replay && run.seed_flags.is_empty()
}
