//! The functions of a plugin that the engine can call.

use std::fmt;

/// `extract`, or one of the hooks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Function {
    /// Makes a run's first requests.
    Start,
    /// Adds headers to a request.
    Prepare,
    /// Decides whether a response is the page that was wanted.
    Judge,
    /// Drops or rewrites links.
    FilterLinks,
    /// Reads a page.
    Extract,
    /// Changes other plugins' records.
    Transform,
    /// Is told of a request that gave no page.
    Failed,
}

impl Function {
    /// Every function, in the order in which a request meets them.
    pub const ALL: [Self; 7] =
        [Self::Start, Self::Prepare, Self::Judge, Self::FilterLinks, Self::Extract, Self::Transform, Self::Failed];

    /// Returns the function's name in `wit/plugin.wit`.
    pub fn wit_name(self) -> &'static str {
        match self {
            Self::Start => "start",
            Self::Prepare => "prepare",
            Self::Judge => "judge",
            Self::FilterLinks => "filter-links",
            Self::Extract => "extract",
            Self::Transform => "transform",
            Self::Failed => "failed",
        }
    }
}

impl fmt::Display for Function {
    /// Writes the name that the function has in a script.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::FilterLinks { "filterLink" } else { self.wit_name() })
    }
}
