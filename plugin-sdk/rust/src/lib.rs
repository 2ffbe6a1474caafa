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
//! Build it as a `cdylib` for `wasm32-unknown-unknown`, and name the `.wasm` file in a `[[plugin]]` table.

#![warn(missing_docs)]

#[doc(hidden)]
#[path = "entry.rs"]
pub mod __entry;
mod config;
mod element;
mod error;
mod log;
mod number;
mod output;
mod page;

pub use config::{Problem, check_selector, config};
pub use element::{Element, Node};
pub use error::{Error, Result};
pub use log::{Level, log};
pub use number::{parse_number, parse_price};
pub use output::{Output, Priority, Request};
pub use page::Page;
pub use scrape_plugin_macros::extractor;

/// Everything that most plugins need.
pub mod prelude {
    pub use serde::{Deserialize, Serialize};
    pub use serde_json::json;

    pub use crate::{Element, Error, Output, Page, Problem, Request, Result};
    pub use crate::{config, extractor, parse_number, parse_price};
}
