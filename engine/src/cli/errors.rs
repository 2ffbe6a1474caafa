//! Printing an error, and choosing the exit status for it.

use std::fmt::Display;
use std::process::ExitCode;

use scrape_core::config::{ConfigError, Problem};

use crate::Error;
use crate::output::is_closed_pipe;

/// The exit status for bad usage or a bad config.
const BAD_USAGE: u8 = 2;

/// Prints an error, and returns the status to exit with. A closed pipe is no error, as with `engine export | head`.
pub fn report_error(error: &anyhow::Error) -> ExitCode {
    let run_error = error.downcast_ref::<Error>();
    if is_closed_pipe(error) || matches!(run_error, Some(Error::OutputClosed)) {
        return ExitCode::SUCCESS;
    }
    if error.is::<ConfigError>() || matches!(run_error, Some(Error::Config(_))) {
        tracing::error!("{error}");
        return ExitCode::from(BAD_USAGE);
    }

    if matches!(run_error, Some(Error::Resumable(_) | Error::LoginRejected(_))) {
        tracing::error!(
            "error: {error:#}\nThe run has stopped, and nothing is lost. Once the cause is fixed, the same command \
             resumes it."
        );
    } else {
        tracing::error!("error: {error:#}");
    }
    ExitCode::FAILURE
}

/// Returns the error for bad usage, with a likely fix.
pub fn usage_error(message: impl Display, help: impl Display) -> anyhow::Error {
    ConfigError::from(Problem::new(message).help(help)).into()
}
