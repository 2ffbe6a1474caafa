//! The operator's settings for all calls, and how a call's config gets them.

use std::path::Path;
use std::sync::Arc;

use scrape_core::config::{Caller, ConfigError, Problem};
use serde_json::{Value, json};

use crate::ConfigSource;
use crate::job::served;

/// The keys and tables that `--set` may give. The rest of a call's config follows from its request.
const ALLOWED_KEYS: [&str; 6] = ["browser", "crawl.robots", "http", "rate", "retry", "site"];
/// The name that a call's config has in messages.
const CONFIG_NAME: &str = "request";

/// The operator's `--set` flags.
pub struct Settings {
    overrides: Vec<String>,
    /// Whether pages can be rendered.
    pub has_browser: bool,
}

impl Settings {
    /// Checks which keys the flags set, and looks for the browser.
    pub fn new(overrides: &[String]) -> Result<Self, ConfigError> {
        for assignment in overrides {
            let key = assignment.split('=').next().unwrap_or_default().trim();
            let is_under =
                |allowed: &&str| key.strip_prefix(allowed).is_some_and(|it| it.is_empty() || it.starts_with('.'));
            if !ALLOWED_KEYS.iter().any(is_under) {
                let problem = Problem::new(format_args!("`{key}` cannot be set for the requests of callers"));
                return Err(problem.help(format_args!("--set takes the keys of {}", ALLOWED_KEYS.join(", "))).into());
            }
        }

        let mut settings = Self { overrides: overrides.to_vec(), has_browser: false };
        let with_browser = settings.source_for_pages(json!({ "render": [{}] })).read()?;
        let (config, problems) = served::resolve_for_pages(with_browser);
        settings.has_browser = config.rendering.is_some();
        if overrides.iter().any(|assignment| assignment.trim_start().starts_with("browser")) {
            problems.check()?;
        }
        Ok(settings)
    }

    /// Returns a caller's config, with the operator's keys over it.
    pub(super) fn source(&self, config: Value, caller: Arc<Caller>) -> ConfigSource {
        let source = ConfigSource::json(Path::new(CONFIG_NAME), config).for_caller(caller);
        self.overrides.iter().fold(source, ConfigSource::set)
    }

    /// Does the same for a config that reads single pages.
    pub(super) fn source_for_pages(&self, config: Value) -> ConfigSource {
        self.source(config, Arc::default())
    }
}
