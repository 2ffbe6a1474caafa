//! Sites to crawl, and a scratch folder to run the engine in.

mod daemon;
mod postgres;
mod shop;
mod site;
pub mod tls;
mod tools;
mod trial;

use std::path::Path;
use std::time::{Duration, Instant};

pub use daemon::{Daemon, free_port};
pub use postgres::Postgres;
pub use shop::Shop;
pub use site::{Gate, Hit, Reply, Site, html, numbered_tree};
pub use tools::tools;
pub use trial::{Process, Trial, json_lines, own_fields, select};

/// Long enough that only a real hang reaches it.
const PATIENCE: Duration = Duration::from_secs(120);

pub fn repository() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
}

pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// `"0"` to `count - 1`, sorted as text.
pub fn numbers(count: usize) -> Vec<String> {
    let mut numbers: Vec<String> = (0..count).map(|number| number.to_string()).collect();
    numbers.sort();
    numbers
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}
