//! Measures a call against its plugin's `timeout`. Running and sleeping count, and waiting for a core does not.

use std::time::{Duration, Instant};

use scrape_core::html::thread_cpu_time;

use scrape_core::html::DeadlineExceeded;

/// Reading the CPU time takes a system call, so a reading is used for this long.
const READING_LIFETIME: Duration = Duration::from_millis(1);
/// A timer may fire this much later than it was set to.
const TIMER_RESOLUTION: Duration = Duration::from_millis(2);

/// The time that a call has left. It must stay on the thread that runs the call.
#[derive(Clone, Copy)]
pub struct TimeBudget {
    /// The time that was left at the last reading.
    left: Duration,
    read_at: Instant,
    cpu_time_at_reading: Duration,
    /// When the last of the plugin's timers fires. Until then, time in which the thread does not run counts as sleep.
    timers_end: Instant,
}

/// The reason why a search gave no result.
#[derive(Debug, PartialEq)]
pub enum SearchError {
    /// The call has no time left.
    OutOfTime,
    /// The search stopped before its deadline, which it does only when it has produced too much text.
    TooMuchText,
}

impl TimeBudget {
    /// Starts to count.
    pub fn new(timeout: Duration) -> Self {
        let now = Instant::now();
        Self { left: timeout, read_at: now, cpu_time_at_reading: thread_cpu_time(), timers_end: now }
    }

    /// Returns the time that is left.
    pub fn left(&mut self) -> Duration {
        if self.read_at.elapsed() >= READING_LIFETIME {
            self.charge();
        }
        self.left
    }

    /// Subtracts the time that has been used since the last reading.
    fn charge(&mut self) {
        let before = *self;
        self.skip();

        let running = self.cpu_time_at_reading.saturating_sub(before.cpu_time_at_reading);
        let not_running = (self.read_at - before.read_at).saturating_sub(running);
        let sleeping = not_running.min(self.timers_end.saturating_duration_since(before.read_at));
        self.left = self.left.saturating_sub(running + sleeping);
    }

    /// Takes a new reading, and charges nothing for the time since the last.
    fn skip(&mut self) {
        self.read_at = Instant::now();
        self.cpu_time_at_reading = thread_cpu_time();
    }

    /// Runs work that has a time limit of its own, and does not charge for it.
    pub fn exclude<T>(&mut self, work: impl FnOnce() -> T) -> T {
        self.charge();
        let result = work();
        self.skip();
        result
    }

    /// Notes that the plugin may sleep for this long. Returns false if that would use up its time.
    pub fn allow_timer(&mut self, duration: Duration) -> bool {
        self.charge();
        if duration >= self.left {
            return false;
        }
        self.timers_end = self.timers_end.max(self.read_at + duration + TIMER_RESOLUTION);
        true
    }

    /// Runs a search that stops at the deadline which it is given.
    ///
    /// A deadline is in wall-clock time, so a search can reach it while it waits for a core. It is then started again
    /// with twice as long, and only its last attempt is charged.
    pub fn search<T>(
        &mut self,
        mut search: impl FnMut(Instant) -> Result<T, DeadlineExceeded>,
    ) -> Result<T, SearchError> {
        let left = self.left();
        // The margin lets one attempt use up the time, unless the machine is busy.
        let mut allowance = left + left / 4;
        loop {
            let deadline = Instant::now() + allowance;
            if let Ok(found) = search(deadline) {
                return Ok(found);
            }
            if Instant::now() < deadline {
                return Err(SearchError::TooMuchText);
            }
            self.charge();
            if self.left.is_zero() {
                return Err(SearchError::OutOfTime);
            }
            self.left = left;
            allowance *= 2;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TIMEOUT: Duration = Duration::from_millis(50);

    /// Keeps the thread off its core until `end`, as a busy machine does.
    fn stall_until(end: Instant) {
        std::thread::sleep(end.saturating_duration_since(Instant::now()));
    }

    #[test]
    fn time_off_the_core_counts_only_while_a_timer_is_set() {
        let mut budget = TimeBudget::new(TIMEOUT);
        let nap = TIMEOUT * 3 / 5;

        stall_until(Instant::now() + TIMEOUT * 2);
        assert!(budget.allow_timer(nap));
        stall_until(Instant::now() + TIMEOUT * 2);

        assert!(!budget.left().is_zero());
        assert!(!budget.allow_timer(nap));
    }

    #[test]
    fn a_search_that_waited_for_a_core_is_run_again() {
        let mut attempts = 0;

        let result = TimeBudget::new(TIMEOUT).search(|deadline| {
            attempts += 1;
            if attempts > 2 {
                return Ok("found");
            }
            stall_until(deadline);
            Err(DeadlineExceeded)
        });

        assert_eq!(result, Ok("found"));
    }

    #[test]
    fn a_search_that_never_ends_runs_out_of_time() {
        let result: Result<(), _> = TimeBudget::new(TIMEOUT).search(|deadline| {
            while Instant::now() < deadline {}
            Err(DeadlineExceeded)
        });

        assert_eq!(result, Err(SearchError::OutOfTime));
    }
}
