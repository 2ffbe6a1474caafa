//! The error that a plugin returns. It fails the plugin's call for one page, and holds only a message.

use std::fmt;

/// The reason why a plugin could not read a page. The `?` operator turns any standard error into one.
#[derive(Debug)]
pub struct Error(String);

/// The result of anything that can fail in a plugin.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// Creates an error with this message, which the user sees in the page log.
    pub fn new(message: impl fmt::Display) -> Self {
        Self(message.to_string())
    }
}

// This conversion is why `Error` cannot implement `std::error::Error`: it would overlap with `From<T> for T`.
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
