//! The three words for a run's health, and the problems that decide between them. All their names are stored.

use std::fmt;

use scrape_core::text::clip;
use serde::{Deserialize, Serialize};

/// A problem's message may hold text from a site, which is clipped to this width.
const MAX_MESSAGE_WIDTH: usize = 500;

/// Whether a run can be trusted. The variants are ordered from the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    /// The run has no problem.
    Ok,
    /// The run worked, but something looks wrong, such as a sharp drop in a site's records.
    Warning,
    /// A `[[check]]` failed, or the run could not work.
    Failing,
}

impl Health {
    /// Returns the health of a run that has these problems.
    pub(crate) fn from_problems(problems: &[Problem]) -> Self {
        problems.iter().map(|problem| problem.cause.health()).max().unwrap_or(Self::Ok)
    }
}

/// Displays `ok`, `warning` or `failing`.
impl fmt::Display for Health {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Ok => "ok",
            Self::Warning => "warning",
            Self::Failing => "failing",
        })
    }
}

/// The kind of a problem.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// The run fetched no page.
    NoPages,
    /// A site refused the login.
    Login,
    /// A disk is full.
    DiskFull,
    /// The config, which worked before, can no longer be used.
    Config,
    /// Any other error stopped the run, or kept it from starting.
    Error,
    /// A `[[check]]` failed.
    Check,
    /// The records look wrong: they have dropped sharply, or do not fit the config.
    Records,
    /// A plugin failed on some pages.
    Plugin,
    /// A database output is behind.
    Output,
    /// An alert was not delivered.
    Alert,
    /// Selectors may need a repair, or have had one that is not in the config.
    Repair,
}

impl Cause {
    /// Returns the name that is stored and shown to users.
    pub fn name(self) -> &'static str {
        match self {
            Self::NoPages => "no_pages",
            Self::Login => "login",
            Self::DiskFull => "disk_full",
            Self::Config => "config",
            Self::Error => "error",
            Self::Check => "check",
            Self::Records => "records",
            Self::Plugin => "plugin",
            Self::Output => "output",
            Self::Alert => "alert",
            Self::Repair => "repair",
        }
    }

    /// Returns whether a run with such a problem could not work at all.
    pub fn prevents_work(self) -> bool {
        matches!(self, Self::NoPages | Self::Login | Self::DiskFull | Self::Config | Self::Error)
    }

    /// Returns the health of a run whose worst problem has this cause.
    pub fn health(self) -> Health {
        if self.prevents_work() || self == Self::Check { Health::Failing } else { Health::Warning }
    }
}

/// One thing that is wrong with a run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Problem {
    pub(crate) cause: Cause,
    message: String,
}

impl Problem {
    pub(crate) fn new(cause: Cause, message: impl fmt::Display) -> Self {
        Self { cause, message: clip(&message.to_string(), MAX_MESSAGE_WIDTH) }
    }

    /// Returns the problem that a config cannot be used, for this reason.
    pub(crate) fn unusable_config(reason: impl fmt::Display) -> Self {
        Self::new(Cause::Config, format_args!("the config cannot be used: {reason}"))
    }

    /// Returns the kind of problem as one word, such as `check` or `no_pages`. A later release may add words.
    pub fn cause(&self) -> &'static str {
        self.cause.name()
    }

    /// Returns a description for a person to read. Its wording may change.
    pub fn message(&self) -> &str {
        &self.message
    }
}
