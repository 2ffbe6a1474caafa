//! Logging. A plugin's lines go through the engine, which shows them to the user.

use std::fmt::Display;

use crate::host;

/// The severity of a log line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    /// Detail for the plugin's author. A crawl does not show it.
    Debug,
    /// Information for the user. `--quiet` hides it.
    Info,
    /// Something looks wrong.
    Warn,
    /// Something is wrong.
    Error,
}

/// Shows a line on the engine's stderr, with the plugin's name and the page's URL.
pub fn log(level: Level, message: impl Display) {
    let level = match level {
        Level::Debug => host::Level::Debug,
        Level::Info => host::Level::Info,
        Level::Warn => host::Level::Warn,
        Level::Error => host::Level::Error,
    };
    host::log(level, &message.to_string());
}
