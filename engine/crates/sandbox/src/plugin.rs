//! One loaded version of a plugin. It has been started once and has accepted its config before it is given any page.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;

use scrape_core::config::{PluginSpec, Problem};
use scrape_core::model::{Cause, Failure};
use scrape_core::page::Page;
use scrape_core::response::media;
use scrape_core::text::clip;
use url::Url;
use wasmtime::Trap;

use super::call::{Call, MAX_MESSAGE_CHARS, PageTooComplex};
use super::exports::scrape::plugin::config_check;
use super::runtime::{LinkedComponent, Runtime};
use super::{Extraction, Sandbox, Source};

/// One version of a plugin: its compiled code and its settings.
pub struct Plugin {
    info: Arc<PluginInfo>,
    component: Arc<LinkedComponent>,
    runtime: Arc<Runtime>,
}

/// The data that all calls to one plugin share.
pub(super) struct PluginInfo {
    /// The plugin's table in the config.
    pub spec: PluginSpec,
    /// The JSON that `host.config` returns.
    pub config: String,
    /// The hash of the code and the config.
    pub hash: String,
    /// The number of lines that this version has logged.
    pub logged_lines: AtomicU32,
}

/// The reason why a plugin is run.
#[derive(Clone, Copy, PartialEq)]
pub enum CallMode {
    /// The page comes from a crawl. Repeated failures suspend its host.
    Crawl,
    /// The page comes from an archive. There is no queue to protect, so no host is suspended.
    Replay,
    /// The plugin is being tested before a swap. Its log is not shown.
    DryRun,
    /// The plugin is run by `engine try` or on a fixture. Its debug lines are shown too.
    Authoring,
}

impl Plugin {
    /// Compiles the plugin, starts it once to show that it can start, and has it check its config.
    pub fn load(spec: &PluginSpec, source: Source, sandbox: &Sandbox) -> Result<Self, Vec<Problem>> {
        let (runtime, component) = source.link(spec, sandbox).map_err(|problem| vec![problem])?;
        let Source { config, hash, .. } = source;
        let info = Arc::new(PluginInfo { spec: spec.clone(), config, hash, logged_lines: AtomicU32::new(0) });
        let plugin = Self { info, component, runtime };

        let problems = plugin.check();
        if problems.is_empty() { Ok(plugin) } else { Err(problems) }
    }

    /// Returns the plugin's table in the config.
    pub fn spec(&self) -> &PluginSpec {
        &self.info.spec
    }

    /// Returns the name that the plugin has in the config.
    pub fn name(&self) -> &str {
        &self.info.spec.name
    }

    /// Returns the hash of the plugin's code and config, which identifies this version.
    pub fn hash(&self) -> &str {
        &self.info.hash
    }

    /// Returns whether the plugin accepts responses with this status and type. With no type, only the status counts.
    pub fn accepts(&self, status: u16, media_type: Option<&str>) -> bool {
        let accepts_status = (200..300).contains(&status) || self.spec().statuses.contains(&status);
        accepts_status && media_type.is_none_or(|media_type| self.accepts_type(media_type))
    }

    fn accepts_type(&self, media_type: &str) -> bool {
        media::is_readable(media_type) || self.spec().types.iter().any(|pattern| media::matches(pattern, media_type))
    }

    /// Returns whether the URL matches the plugin's pattern. A plugin without a pattern matches every URL.
    pub fn matches(&self, url: &Url) -> bool {
        self.spec().pattern.as_ref().is_none_or(|pattern| pattern.is_match(url.as_str()))
    }

    /// Returns whether the plugin accepts the page's status, type and URL.
    pub fn wants_page(&self, page: &Page) -> bool {
        self.accepts(page.status, Some(&page.media_type)) && self.matches(&page.url)
    }

    /// Runs the plugin on a page. It blocks while the sandbox is running as many calls as it can.
    pub fn extract(&self, page: &Arc<Page>, mode: CallMode) -> Result<Extraction, Failure> {
        let _slot = self.runtime.call_slots.acquire();
        let mut store = self.runtime.new_store(Call::new(Arc::clone(&self.info), Some(Arc::clone(page)), mode));
        let result = self.component.extract(&mut store);

        // After a trap, the output is not logged, since its end becomes the failure's message.
        let has_trapped = result.as_ref().is_err_and(|error| error.is::<Trap>());
        if !has_trapped {
            store.data().log_output();
        }

        let reason = match result {
            Ok(Ok(())) => return Ok(store.into_data().results.extraction),
            Ok(Err(message)) => clip(&message, MAX_MESSAGE_CHARS),
            Err(error) => {
                if let Some(too_complex) = error.downcast_ref::<PageTooComplex>() {
                    return Err(Failure::new(Cause::TooLarge, too_complex));
                }
                store.data().explain(&error)
            }
        };
        Err(Failure::new(Cause::Plugin, format_args!("plugin `{}` failed: {reason}", self.name())))
    }

    /// Starts the plugin, and returns the problems that it finds in its config or the reason why it cannot start.
    fn check(&self) -> Vec<Problem> {
        let _slot = self.runtime.call_slots.acquire();
        let mut store = self.runtime.new_store(Call::new(Arc::clone(&self.info), None, CallMode::DryRun));

        match self.component.check_config(&mut store) {
            Ok(reported) => reported.into_iter().map(|problem| self.locate_problem(problem)).collect(),
            Err(error) => {
                let reason = store.data().explain(&error);
                let message = format_args!("plugin `{}` cannot start: {reason}", self.name());
                vec![self.spec().problem_with_code(message).help("fix the plugin, or raise its `timeout` or `memory`")]
            }
        }
    }

    /// Gives a problem that the plugin reported its location in the config file.
    fn locate_problem(&self, reported: config_check::Problem) -> Problem {
        let spec = self.spec();
        let message = format_args!("plugin `{}`: {}", spec.name, reported.message);

        let has_no_config_to_point_at = reported.path.is_empty() && spec.config == "{}";
        let problem = if has_no_config_to_point_at {
            spec.problem_with_code(message)
        } else {
            let mut path = vec!["config".to_owned()];
            path.extend(reported.path);
            Problem::at(spec.location_of(&path), message)
        };
        problem.maybe_help(reported.help)
    }
}
