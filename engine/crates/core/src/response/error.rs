//! The error of a request that got no usable response.

use std::fmt;
use std::time::Duration;

use crate::model::{Cause, Failure};
use crate::policy::retry::AttemptOutcome;
use crate::text;

/// The reason why an attempt got no usable response, described both for the user and for the retry policy.
#[derive(Debug)]
pub struct FetchError {
    /// What the user is shown if the request is not retried.
    pub failure: Failure,
    /// What the retry policy bases its decision on.
    pub outcome: AttemptOutcome,
}

impl FetchError {
    /// Creates an error whose message is `detail`.
    pub fn new(cause: Cause, outcome: AttemptOutcome, detail: impl fmt::Display) -> Self {
        Self { failure: Failure::new(cause, detail), outcome }
    }

    /// Creates the error for a response that exceeds a size limit. It is not retried.
    pub fn too_large(detail: impl fmt::Display) -> Self {
        Self::new(Cause::TooLarge, AttemptOutcome::Permanent, detail)
    }

    /// Creates the error for a response that did not arrive completely within `limit`.
    pub fn timeout(limit: Duration) -> Self {
        let detail = format_args!("no whole response within {}", text::duration(limit));
        Self::new(Cause::Timeout, AttemptOutcome::Dropped { timed_out: true }, detail)
    }
}
