//! The error that fails one page.

use std::fmt;

/// Why a plugin could not read a page. `?` turns any standard error into one.
#[derive(Debug)]
pub struct Error(String);

/// The result of anything that can fail in a plugin.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// An error with this message, which the user sees in the page log.
    pub fn new(message: impl fmt::Display) -> Self {
        Self(message.to_string())
    }
}

impl<E: std::error::Error> From<E> for Error {
    fn from(error: E) -> Self {
        Self::new(error)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
