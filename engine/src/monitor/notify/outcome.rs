//! How sending a message can end, whatever the protocol, and the retries before it ends in failure.

use std::time::Duration;

use scrape_core::policy::retry::RetryPolicy;

/// The crawl's `max_retries` applies to alerts too, but is raised to at least this.
const MIN_RETRIES: u32 = 5;
const MAX_RETRIES: u32 = 20;
const MAX_RETRY_DELAY: Duration = Duration::from_secs(60);

/// Why a message was not delivered.
pub struct Failure {
    /// What is to blame.
    pub fault: Fault,
    /// A phrase for the user, such as `it answered 400 Bad Request`. It holds no secret.
    pub reason: String,
    /// Whether another attempt may succeed.
    pub is_transient: bool,
    /// The delay that the server asked for.
    pub retry_after: Option<Duration>,
}

/// What is to blame for a failure.
#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    /// The message is too large.
    Size,
    /// The destination refuses what the message says.
    Content,
    /// The destination has not looked at the message, and would fail any other too.
    Destination,
    /// The destination is most likely broken, but something in the message may be the cause.
    Unknown,
}

impl Failure {
    /// Returns a failure that another attempt would repeat.
    pub fn permanent(fault: Fault, reason: impl Into<String>) -> Self {
        Self { fault, reason: reason.into(), is_transient: false, retry_after: None }
    }

    /// Returns a failure that may pass.
    pub fn transient(fault: Fault, reason: impl Into<String>) -> Self {
        Self { is_transient: true, ..Self::permanent(fault, reason) }
    }
}

/// How long to keep trying one message.
#[derive(Clone, Copy)]
pub struct Attempts<'a> {
    /// The policy for retries, or `None` for a single attempt.
    pub policy: Option<&'a RetryPolicy>,
    /// The time limit for each answer.
    pub timeout: Duration,
}

impl Attempts<'_> {
    /// Calls `attempt` until it does not fail transiently, and blocks in between. It is told which call is the last.
    pub fn run<T>(self, mut attempt: impl FnMut(bool) -> Result<T, Failure>) -> Result<T, Failure> {
        if let Some(policy) = self.policy {
            let mut rng = fastrand::Rng::new();
            for retries in 0..policy.max_retries.clamp(MIN_RETRIES, MAX_RETRIES) {
                let retry_after = match attempt(false) {
                    Err(failure) if failure.is_transient => failure.retry_after,
                    result => return result,
                };
                let delay = retry_after.unwrap_or_else(|| policy.backoff(retries, &mut rng));
                std::thread::sleep(delay.min(MAX_RETRY_DELAY));
            }
        }
        attempt(true)
    }
}
