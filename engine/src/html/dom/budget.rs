//! How much CPU time parsing one page may take. Waiting for a busy machine does not count.

use std::time::{Duration, Instant};

use super::Excess;

const BASE: Duration = Duration::from_millis(250);
const PER_MEGABYTE: Duration = Duration::from_millis(400);
/// Asking for the CPU time is a system call, which a page that is parsed sooner than this is spared.
const UNCOUNTED: Duration = Duration::from_millis(5);

pub struct Clock {
    started: Instant,
    cpu_at_start: Option<Duration>,
    bytes: usize,
}

impl Clock {
    pub fn for_page_of(bytes: usize) -> Self {
        Self { started: Instant::now(), cpu_at_start: None, bytes }
    }

    pub fn check(&mut self) -> Result<(), Excess> {
        let limit = || BASE + PER_MEGABYTE.mul_f64(self.bytes as f64 / f64::from(1 << 20));
        match (self.started.elapsed(), self.cpu_at_start) {
            (elapsed, None) if elapsed > UNCOUNTED => self.cpu_at_start = Some(thread_time()),
            (elapsed, Some(start)) if elapsed > limit() && thread_time() - start > limit() => {
                return Err(Excess::Time { limit: limit(), bytes: self.bytes });
            }
            _ => {}
        }
        Ok(())
    }
}

/// The CPU time that this thread has used.
#[cfg(unix)]
fn thread_time() -> Duration {
    rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

#[cfg(not(unix))]
fn thread_time() -> Duration {
    static START: std::sync::LazyLock<Instant> = std::sync::LazyLock::new(Instant::now);
    START.elapsed()
}
