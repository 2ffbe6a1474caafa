//! The health of a run: what is wrong with it, how that is stored, and which alerts a change of health causes.

mod alert;
mod problem;
mod record;
mod run_problems;

pub use self::alert::{HealthAlert, HealthEvent};
pub use self::problem::{Cause, Health, Problem};
pub use self::record::HealthRecord;
pub use self::run_problems::{of_finished_run, plugin_failures, unabridged, why_no_pages};
