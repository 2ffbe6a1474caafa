//! Analyses a finished run: how it differs from the previous one, whether it passes its checks, and whom to notify.
//!
//! The results are attached to the run. They include the records that were missing but may not be gone, and the last
//! values of null fields. A comparison therefore reads only its own run and the one before, however long the history is.

mod analysis;
mod attachments;
mod change;
mod changed_records;
mod checks;
pub mod config_warnings;
mod diff;
mod fill_history;
pub mod health;
pub mod history;
mod last_values;
mod loader;
mod missing_records;
pub mod notify;
mod pairing;
mod repair_notes;
mod retention;
mod rules;
mod run_stats;
mod sample;
mod unchanged;

pub use self::analysis::RunAnalysis;
pub use self::attachments::{events, significant_changes};
pub use self::change::{Change, ChangeKind, Event};
pub use self::changed_records::ChangedRecords;
pub use self::checks::CheckFailure;
pub use self::diff::{Diff, Finding};
pub use self::fill_history::FillHistory;
pub use self::retention::prune;
pub use self::rules::DiffRules;
pub use self::run_stats::RunStats;
pub use self::sample::sample_check;
