//! Reads the plugin's `config` table, and describes mistakes in it. Nothing here needs a page.

use serde::de::DeserializeOwned;

use crate::{Error, Result, host};

/// Reads the plugin's `config` table into any type that serde can deserialize.
///
/// It fails if the table does not fit the type.
pub fn config<T: DeserializeOwned>() -> Result<T> {
    serde_json::from_str(&host::config()).map_err(|error| Error::new(format_args!("bad config: {error}")))
}

/// Checks a CSS selector without a page. The error explains what is wrong with it.
pub fn check_selector(css: &str) -> Result<()> {
    host::check_selector(css).map_err(Error::new)
}

/// Checks an XPath expression without a page. The error explains what is wrong with it.
pub fn check_xpath(expression: &str) -> Result<()> {
    host::check_xpath(expression).map_err(Error::new)
}

/// One mistake in the config, as returned by the function named in `#[extractor(check = ...)]`.
///
/// The engine refuses to start a crawl if that function returns any.
#[derive(Debug)]
#[cfg_attr(not(target_family = "wasm"), allow(dead_code, reason = "only the engine reads a problem"))]
pub struct Problem {
    /// The keys that lead to the wrong value.
    pub(crate) path: Vec<String>,
    /// What is wrong.
    pub(crate) message: String,
    /// A likely fix.
    pub(crate) help: Option<String>,
}

impl Problem {
    /// Describes a mistake in the value that `path` leads to, such as `&["fields", "price"]`.
    ///
    /// The engine shows that line of the config. A position in a list is written as a decimal number, and an empty
    /// path means the whole table.
    pub fn new(path: &[&str], message: impl std::fmt::Display) -> Self {
        let path = path.iter().map(|&key| key.to_owned()).collect();
        Self { path, message: message.to_string(), help: None }
    }

    /// Adds a likely fix.
    #[must_use]
    pub fn help(mut self, help: impl std::fmt::Display) -> Self {
        self.help = Some(help.to_string());
        self
    }
}
