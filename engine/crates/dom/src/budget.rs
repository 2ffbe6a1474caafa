//! Limits the CPU time that parsing one page may take. Time spent waiting on a busy machine does not count.

use std::time::{Duration, Instant};

use super::LimitExceeded;

/// The time that every page is allowed, however small it is.
const BASE_TIME: Duration = Duration::from_millis(250);
/// The time that a page is allowed on top of [`BASE_TIME`], in proportion to its size.
const TIME_PER_MEGABYTE: Duration = Duration::from_millis(400);
const BYTES_PER_MEGABYTE: f64 = 1024.0 * 1024.0;
/// CPU time is counted only after this delay. Reading it takes a system call, which a quickly parsed page avoids.
const GRACE_PERIOD: Duration = Duration::from_millis(5);

/// The time budget for parsing one page. It must be checked on the thread that does the parsing.
pub struct ParseBudget {
    started: Instant,
    /// The thread's CPU time at the first check after the grace period.
    cpu_baseline: Option<Duration>,
    page_bytes: usize,
}

impl ParseBudget {
    /// Starts the budget for a page of the given size.
    pub fn new(bytes: usize) -> Self {
        Self { started: Instant::now(), cpu_baseline: None, page_bytes: bytes }
    }

    /// Fails if the page has used up its CPU time.
    pub fn check(&mut self) -> Result<(), LimitExceeded> {
        let elapsed = self.started.elapsed();
        let Some(cpu_baseline) = self.cpu_baseline else {
            if elapsed > GRACE_PERIOD {
                self.cpu_baseline = Some(thread_cpu_time());
            }
            return Ok(());
        };

        // CPU time cannot exceed wall-clock time, so the cheaper comparison comes first.
        let limit = self.limit();
        if elapsed > limit && thread_cpu_time() - cpu_baseline > limit {
            return Err(LimitExceeded::Time { limit, bytes: self.page_bytes });
        }
        Ok(())
    }

    fn limit(&self) -> Duration {
        let megabytes = self.page_bytes as f64 / BYTES_PER_MEGABYTE;
        BASE_TIME + TIME_PER_MEGABYTE.mul_f64(megabytes)
    }
}

/// Returns the CPU time that this thread has used.
#[cfg(unix)]
pub fn thread_cpu_time() -> Duration {
    rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

/// Returns the CPU time that this thread has used. Windows counts it in steps of about 16 ms.
#[cfg(windows)]
#[allow(unsafe_code)]
pub fn thread_cpu_time() -> Duration {
    use windows_sys::Win32::Foundation::FILETIME;
    use windows_sys::Win32::System::Threading::{GetCurrentThread, GetThreadTimes};

    const NANOSECONDS_PER_UNIT: u64 = 100;
    let units = |time: FILETIME| u64::from(time.dwHighDateTime) << 32 | u64::from(time.dwLowDateTime);

    let [mut created, mut exited, mut in_kernel, mut in_user_mode] = [FILETIME::default(); 4];
    // SAFETY: The current thread's handle is always valid, and each pointer is to a value that outlives the call.
    unsafe { GetThreadTimes(GetCurrentThread(), &mut created, &mut exited, &mut in_kernel, &mut in_user_mode) };
    Duration::from_nanos((units(in_kernel) + units(in_user_mode)) * NANOSECONDS_PER_UNIT)
}

/// Returns wall-clock time, which stands in for the thread's CPU time on this platform.
#[cfg(not(any(unix, windows)))]
pub fn thread_cpu_time() -> Duration {
    static START: std::sync::LazyLock<Instant> = std::sync::LazyLock::new(Instant::now);
    START.elapsed()
}
