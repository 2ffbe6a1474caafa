//! What a crawl remembers of the pages under its `[[revisit]]` tables, so that later runs need not fetch them.
//!
//! When a run ends, its pages are copied from its commits to the crawl's tables, which outlast the run. A later run
//! that reuses a page commits only a reference to the page's records. Those stay in the tables for as long as they are
//! the page's latest, or any run refers to them.

mod aliases;
mod earlier_pages;
mod forget;
mod known_page;
mod known_pages;
mod remember;
mod settings;

pub use forget::forget_replaced;
pub use known_page::{Contents, Reading};
pub use known_pages::{KnownPages, Status};
pub use remember::{remember_earlier_runs, remember_run};
pub use settings::settings_hash;
