//! Why a call has no result.

use scrape_core::model::Cause;

use crate::pipeline::single::NotFetched;

/// Why a call has no result. Each variant has its own HTTP status.
#[derive(Clone, Debug, thiserror::Error)]
pub enum CallError {
    /// The request has a mistake, or an option that is not supported.
    #[error("{0}")]
    Invalid(String),
    /// The address guard or robots.txt bars the URL.
    #[error("{0}")]
    Forbidden(String),
    /// There is no such job, crawl or run.
    #[error("{0}")]
    NotFound(String),
    /// The call's time is up.
    #[error("{0}")]
    Timeout(String),
    /// The job has already ended.
    #[error("{0}")]
    Ended(String),
    /// The request is past a limit on its size.
    #[error("{0}")]
    TooLarge(String),
    /// The page has arrived, but cannot be made into a document.
    #[error("{0}")]
    Unreadable(String),
    /// Too much else is going on.
    #[error("{0}")]
    Busy(String),
    /// The site has not answered, or the engine has failed.
    #[error("{0}")]
    Failed(String),
}

impl CallError {
    /// Returns the refusal of a URL that the address guard bars. It does not say which address a name has.
    pub(super) fn private_address(url: &url::Url) -> Self {
        Self::Forbidden(format!(
            "{url} has a private address, which is allowed only if the server runs with --set http.allow_private=true"
        ))
    }
}

impl From<anyhow::Error> for CallError {
    fn from(error: anyhow::Error) -> Self {
        match error.downcast::<NotFetched>() {
            Ok(NotFetched { cause: Cause::Robots | Cause::Blocked, message }) => Self::Forbidden(message),
            Ok(NotFetched { cause: Cause::Timeout, message }) => Self::Timeout(message),
            Ok(NotFetched { cause: Cause::TooLarge, message }) => Self::TooLarge(message),
            Ok(NotFetched { message, .. }) => Self::Failed(message),
            Err(other) => Self::Failed(format!("{other:#}")),
        }
    }
}

impl From<crate::Error> for CallError {
    fn from(error: crate::Error) -> Self {
        match error {
            // The operator's part of the config has been checked when the server started.
            crate::Error::Config(mistakes) => Self::Invalid(mistakes.messages().to_owned()),
            other => anyhow::Error::from(other).into(),
        }
    }
}
