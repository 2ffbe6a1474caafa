//! `Debug` for the public types whose fields may hold credentials, or say nothing to a caller. Each shows only its name.

use std::fmt;

use super::{ConfigSource, Engine, History, Job, JobControls, Progress, RunHandle, ScheduleHandle, ScrapeRequest};

macro_rules! debug_as_name {
    ($($name:ident),*) => {$(
        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    )*};
}

debug_as_name!(ConfigSource, Engine, History, Job, JobControls, Progress, RunHandle, ScheduleHandle, ScrapeRequest);
