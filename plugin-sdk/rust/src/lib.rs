//! Write an extractor for the scraping engine as one function.
//!
//! ```no_run
//! use scrape_plugin_sdk::prelude::*;
//!
//! #[derive(Serialize)]
//! struct Offer {
//!     name: String,
//!     price: Option<f64>,
//! }
//!
//! #[extractor]
//! fn extract(page: &Page, out: &Output) -> Result<()> {
//!     for card in page.select(".card")? {
//!         out.emit("offer", &Offer { name: card.text_of("h3")?, price: parse_price(&card.text_of(".price")?) })?;
//!     }
//!     Ok(())
//! }
//! ```
//!
//! The engine calls the function once for each page, in a fresh instance, so nothing in memory reaches the next page.
//! The function reads a [`Page`], and gives its records and requests to an [`Output`]. With [`hooks`], a plugin can
//! also steer the crawl.
//!
//! `engine plugin new DIR --lang rust` creates a plugin, and the `testing` module runs it under `cargo test`.

#![warn(missing_docs)]
#![deny(unsafe_code)]

#[cfg(target_family = "wasm")]
#[doc(hidden)]
pub mod __entry;
#[cfg(all(target_family = "wasm", feature = "arena"))]
#[allow(unsafe_code)]
mod arena;
mod config;
mod element;
mod error;
mod flat_tree;
pub mod hooks;
mod log;
#[cfg(not(target_family = "wasm"))]
mod native;
mod output;
mod page;
pub mod signing;
#[cfg(not(target_family = "wasm"))]
pub mod testing;

// `host` is the engine's interface in a WebAssembly build, and an implementation of it in a native build.
#[cfg(target_family = "wasm")]
use __entry::host;
pub use config::{Problem, check_selector, check_xpath, config};
pub use element::{Element, Node};
pub use error::{Error, Result};
pub use flat_tree::{Attributes, FlatNode, FlatTree};
pub use log::{Level, log};
#[cfg(not(target_family = "wasm"))]
use native as host;
pub use output::{Output, Priority, Request};
pub use page::{Page, find_all, parse_date, parse_url};
pub use scrape_plugin_macros::extractor;
pub use scrape_values::{Locale, Price, parse_number, parse_price};

/// The items that most plugins need. Import them with `use scrape_plugin_sdk::prelude::*`.
pub mod prelude {
    pub use serde::{Deserialize, Serialize};
    pub use serde_json::json;

    pub use crate::{Element, Error, Output, Page, Problem, Request, Result};
    pub use crate::{config, extractor, parse_number, parse_price};
}
