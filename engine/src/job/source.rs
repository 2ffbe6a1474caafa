//! Where a job's config comes from.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use scrape_core::config::{Caller, ConfigError, RawConfig};
use scrape_core::user_file::read_text;

/// A config, with any overrides. It has the keys that a config file has.
///
/// The engine does whatever a config says, and a config can name any file and any private host. So do not build one
/// from a stranger's input.
#[derive(Clone)]
pub struct ConfigSource {
    path: PathBuf,
    document: Document,
    pub(super) overrides: Vec<String>,
    pub(super) seeds: Vec<String>,
    pub(super) caller: Option<Arc<Caller>>,
}

#[derive(Clone)]
enum Document {
    File,
    Toml(String),
    Json(serde_json::Value),
}

impl ConfigSource {
    /// Names a TOML file. A running crawl follows edits to the file's `[[plugin]]` tables.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Self::new(path.into(), Document::File)
    }

    /// Takes TOML text, as if it were the file at `path`, which need not exist.
    ///
    /// The crawl's name comes from `path`, and so does the folder that the config's own paths start from.
    pub fn toml(path: impl Into<PathBuf>, text: impl Into<String>) -> Self {
        Self::new(path.into(), Document::Toml(text.into()))
    }

    /// Takes a JSON object, as if it were the file at `path`, which need not exist.
    ///
    /// Its strings are literal: unlike in TOML, `${NAME}` does not read the environment.
    pub fn json(path: impl Into<PathBuf>, config: serde_json::Value) -> Self {
        Self::new(path.into(), Document::Json(config))
    }

    /// Overrides one key, as `--set` does. `assignment` is written as in `crawl.max_pages=10`.
    #[must_use]
    pub fn set(mut self, assignment: impl Into<String>) -> Self {
        self.overrides.push(assignment.into());
        self
    }

    /// Adds a URL to start from in place of the config's seeds and sitemaps, as `--seed` does.
    #[must_use]
    pub fn seed(mut self, url: impl Into<String>) -> Self {
        self.seeds.push(url.into());
        self
    }

    /// Makes this the config of a caller of the HTTP API, which names no host.
    #[must_use]
    pub(crate) fn for_caller(self, caller: Arc<Caller>) -> Self {
        Self { caller: Some(caller), ..self }
    }

    fn new(path: PathBuf, document: Document) -> Self {
        Self { path, document, overrides: Vec::new(), seeds: Vec::new(), caller: None }
    }

    /// Parses the config and applies the overrides.
    pub(crate) fn read(&self) -> Result<RawConfig, ConfigError> {
        match &self.document {
            Document::File => RawConfig::read(&self.path, &self.overrides),
            Document::Toml(text) => RawConfig::parse(&self.path, &read_text(text.as_bytes()), &self.overrides),
            Document::Json(config) => RawConfig::from_json(&self.path, config, &self.overrides),
        }
    }

    /// Returns the file that the config is in, if it is in one.
    pub(super) fn file_path(&self) -> Option<&Path> {
        match self.document {
            Document::File => Some(&self.path),
            Document::Toml(_) | Document::Json(_) => None,
        }
    }
}
