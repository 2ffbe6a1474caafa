//! Limits how many runs' alerts wait for a destination, and for how long. Old runs are not removed while any wait.

use std::time::Duration;

use scrape_core::model::Timestamp;
use scrape_core::text::counted;

use crate::store::Run;

const MAX_WAITING_RUNS: usize = 100;
const MAX_WAIT: Duration = Duration::from_secs(7 * 24 * 3600);

/// Returns how many of the oldest waiting runs are given up. `start_times` has the time of each, oldest first.
pub fn expired_count(start_times: &[Timestamp], latest_start_time: Timestamp) -> usize {
    let too_old = start_times.iter().take_while(|&&time| latest_start_time.since(time) > MAX_WAIT).count();
    let too_many = start_times.len().saturating_sub(MAX_WAITING_RUNS);
    too_old.max(too_many)
}

/// Names the waiting runs, as in `run 2 and 3 later runs`. It returns `None` if there are none.
pub fn describe(waiting_runs: &[Run]) -> Option<String> {
    let (oldest, later) = waiting_runs.split_first()?;
    if later.is_empty() {
        return Some(format!("run {}", oldest.number));
    }
    Some(format!("run {} and {}", oldest.number, counted(later.len() as u64, "later run")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn day(number: u64) -> Timestamp {
        Timestamp::default().after(Duration::from_secs(number * 24 * 3600))
    }

    #[test]
    fn a_run_waits_for_a_week_and_only_a_hundred_runs_wait() {
        assert_eq!(expired_count(&[day(1), day(2), day(3), day(10)], day(10)), 2);
        assert_eq!(expired_count(&[day(1); 100], day(1)), 0);
        assert_eq!(expired_count(&[day(1); 103], day(1)), 3);
        // A clock that has been set back gives nothing up.
        assert_eq!(expired_count(&[day(30)], day(1)), 0);
    }
}
