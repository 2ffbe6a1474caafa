//! What the end-to-end tests share: sites to crawl, real servers, and a scratch folder to run the engine in.
//!
//! Every server listens on a loopback port that the test chose, so tests can run in parallel.

mod browser;
mod daemon;
mod edited_site;
mod gate;
mod pgbouncer;
mod postgres;
mod process;
mod shop;
mod site;
pub mod tls;
mod tools;
mod workspace;

use std::path::Path;
use std::time::{Duration, Instant};

pub use browser::run_scenario;
pub use daemon::{Daemon, free_port};
pub use edited_site::EditedSite;
pub use gate::Gate;
pub use pgbouncer::PgBouncer;
pub use postgres::Postgres;
pub use process::{Process, ProcessOutput};
pub use shop::Shop;
pub use site::{ReceivedRequest, Reply, Site, html, numbered_tree};
pub use tools::tools;
pub use workspace::{Workspace, json_lines, plugin_fields, select};

/// How long [`wait_until`] waits. It is long enough that only a real hang reaches it.
const WAIT_TIMEOUT: Duration = Duration::from_secs(120);

/// How long [`wait_until`] sleeps between two checks of its condition.
const POLL_INTERVAL: Duration = Duration::from_millis(1);

/// Returns the root folder of the repository.
pub fn repository() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
}

/// Polls `condition` until it holds. After [`WAIT_TIMEOUT`] it panics with `description`.
pub fn wait_until(description: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < WAIT_TIMEOUT, "gave up waiting until {description}");
        std::thread::sleep(POLL_INTERVAL);
    }
}

/// Returns the numbers from 0 to `count - 1`, sorted as text. These are the titles of a whole [`numbered_tree`].
pub fn numbers(count: usize) -> Vec<String> {
    let mut numbers: Vec<String> = (0..count).map(|number| number.to_string()).collect();
    numbers.sort();
    numbers
}

/// Asserts that `text` contains each of `parts`, in any order.
#[track_caller]
pub fn assert_contains_all(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}
