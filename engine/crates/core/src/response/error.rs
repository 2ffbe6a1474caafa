//! Why no usable response came, in the user's words and in the retry policy's.

use std::fmt;
use std::time::Duration;

use crate::model::{Cause, Failure};
use crate::policy::retry::AttemptOutcome;
use crate::text;

#[derive(Debug)]
pub struct FetchError {
    pub failure: Failure,
    pub outcome: AttemptOutcome,
}

impl FetchError {
    pub fn new(cause: Cause, outcome: AttemptOutcome, detail: impl fmt::Display) -> Self {
        Self { failure: Failure::new(cause, detail), outcome }
    }

    pub fn too_large(detail: impl fmt::Display) -> Self {
        Self::new(Cause::TooLarge, AttemptOutcome::Permanent, detail)
    }

    pub fn timeout(limit: Duration) -> Self {
        let detail = format_args!("no whole response within {}", text::duration(limit));
        Self::new(Cause::Timeout, AttemptOutcome::Dropped { timed_out: true }, detail)
    }
}
