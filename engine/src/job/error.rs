//! The library's errors, sorted by what the caller can do about each.

use crate::net::login::LoginRejected;
use crate::output::is_closed_pipe;
use crate::pipeline::single::NotFetched;
use crate::store::AlreadyDone;

type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Why a job could not be made, or why a run ended with no report.
///
/// A page that fails is no error: it is counted in the run's report. The wording of messages may change.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The config has mistakes, or a plugin cannot be loaded.
    #[error(transparent)]
    Config(ConfigError),
    /// An argument of the call, such as a URL or a rate, cannot be used.
    #[error("{0}")]
    InvalidArgument(String),
    /// The job has a run that has not ended.
    #[error("the job is already running")]
    AlreadyRunning,
    /// The state cannot be opened, perhaps because another process has it open.
    #[error(transparent)]
    CannotOpen(BoxError),
    /// A site has refused the config's login. Nothing is lost, but another attempt could lock the account.
    #[error("{0}")]
    LoginRejected(String),
    /// The run has stopped, as for a full disk, and nothing is lost. Once the cause is fixed, it can be resumed.
    #[error(transparent)]
    Resumable(BoxError),
    /// The reader of an output to stdout has closed the pipe, so the run has stopped.
    #[error("the reader of stdout has gone")]
    OutputClosed,
    /// The run was asked to stop before it was open, or while it was waiting for its database.
    #[error("the run was stopped before it was open")]
    Stopped,
    /// [`Engine::scrape`](super::Engine::scrape) has had no usable response.
    #[error("{message}")]
    #[non_exhaustive]
    NotFetched {
        /// The kind of failure, as the `error` field of the page log gives it: `robots`, `blocked`, `timeout` and so on.
        kind: &'static str,
        /// A sentence that names the URL and the reason.
        message: String,
    },
    /// Anything else.
    #[error(transparent)]
    Other(BoxError),
}

/// The mistakes in a config. It displays each with its line and a likely fix, ready to print.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct ConfigError(scrape_core::config::ConfigError);

impl ConfigError {
    /// Returns the mistakes with their likely fixes, but with no places.
    pub(crate) fn messages(&self) -> &str {
        self.0.messages()
    }

    /// Returns each mistake with its file and line, in one line.
    pub(crate) fn summary(&self) -> &str {
        self.0.summary()
    }
}

impl Error {
    pub(super) fn config(error: scrape_core::config::ConfigError) -> Self {
        Self::Config(ConfigError(error))
    }

    pub(super) fn other(error: anyhow::Error) -> Self {
        Self::from_cause(error, Self::Other)
    }

    /// Gives `error` the variant that its type calls for, or else the one that `fallback` makes.
    fn from_cause(error: anyhow::Error, fallback: fn(BoxError) -> Self) -> Self {
        if is_closed_pipe(&error) {
            return Self::OutputClosed;
        }
        if error.is::<AlreadyDone>() {
            return Self::Stopped;
        }
        if error.is::<LoginRejected>() {
            return Self::LoginRejected(format!("{error:#}"));
        }
        if let Some(not_fetched) = error.downcast_ref::<NotFetched>() {
            return Self::NotFetched { kind: not_fetched.cause.into(), message: not_fetched.message.clone() };
        }
        match error.downcast() {
            Ok(config_error) => Self::config(config_error),
            Err(error) => fallback(error.into()),
        }
    }
}

/// An error inside a run. Unlike [`Error`], it keeps the type of its cause, which a worker needs in order to rejoin.
#[derive(Debug)]
pub enum RunError {
    CannotOpen(anyhow::Error),
    Resumable(anyhow::Error),
    Stopped,
    Other(anyhow::Error),
}

impl RunError {
    /// Returns what went wrong, unless the run was only stopped.
    pub fn cause(&self) -> Option<&anyhow::Error> {
        match self {
            Self::CannotOpen(cause) | Self::Resumable(cause) | Self::Other(cause) => Some(cause),
            Self::Stopped => None,
        }
    }
}

impl From<anyhow::Error> for RunError {
    fn from(error: anyhow::Error) -> Self {
        Self::Other(error)
    }
}

impl From<RunError> for Error {
    fn from(error: RunError) -> Self {
        match error {
            RunError::CannotOpen(cause) => Self::from_cause(cause, Self::CannotOpen),
            RunError::Resumable(cause) => Self::from_cause(cause, Self::Resumable),
            RunError::Stopped => Self::Stopped,
            RunError::Other(cause) => Self::other(cause),
        }
    }
}
