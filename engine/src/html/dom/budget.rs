//! How much CPU time parsing one page may take. Waiting for a busy machine does not count.

use std::time::Duration;

use super::Excess;

const BASE: Duration = Duration::from_millis(250);
const PER_MEGABYTE: Duration = Duration::from_millis(400);

pub fn allowed(bytes: usize) -> Duration {
    BASE + PER_MEGABYTE.mul_f64(bytes as f64 / f64::from(1 << 20))
}

pub fn check(spent: Duration, bytes: usize) -> Result<(), Excess> {
    let limit = allowed(bytes);
    if spent <= limit { Ok(()) } else { Err(Excess::Time { limit, bytes }) }
}

/// The CPU time that this thread has used.
#[cfg(unix)]
pub fn thread_time() -> Duration {
    rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

#[cfg(not(unix))]
pub fn thread_time() -> Duration {
    static START: std::sync::LazyLock<std::time::Instant> = std::sync::LazyLock::new(std::time::Instant::now);
    START.elapsed()
}
