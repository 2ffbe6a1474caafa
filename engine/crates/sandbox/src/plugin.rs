//! One loaded version of a plugin. It has been started once and has accepted its config before it is given any page.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;

use scrape_core::config::{ConfigError, PluginSpec, Problem, Problems};
use scrape_core::model::{Cause, Failure};
use scrape_core::page::Page;
use scrape_core::response::media;
use scrape_core::text::clip;
use url::Url;
use wasmtime::component::Resource;
use wasmtime::{Store, Trap};

use super::call::{Call, MAX_MESSAGE_CHARS, PageTooComplex, Subject};
use super::component::LinkedComponent;
use super::exports::scrape::plugin::config_check;
use super::runtime::Runtime;
use super::script::Locations;
use super::{Extraction, Function, Sandbox, Source};

/// One version of a plugin: its compiled code and its settings.
pub struct Plugin {
    info: Arc<PluginInfo>,
    component: Arc<LinkedComponent>,
    runtime: Arc<Runtime>,
    functions: Vec<Function>,
    /// For a script, where the interpreter's line numbers are in the author's files.
    locations: Locations,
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
        let Source { config, hash, script, .. } = source;
        let info = Arc::new(PluginInfo { spec: spec.clone(), config, hash, logged_lines: AtomicU32::new(0) });
        let locations = script.map(|script| script.locations).unwrap_or_default();
        let mut plugin = Self { info, component, runtime, functions: Vec::new(), locations };
        plugin.functions = plugin.check()?;
        Ok(plugin)
    }

    /// Reads and loads the plugin of a table that the engine has made, so that no problem can point into a file.
    pub fn from_spec(spec: &PluginSpec, sandbox: &Sandbox) -> Result<Self, ConfigError> {
        let source = Source::read(spec, sandbox)?;
        Self::load(spec, source, sandbox).map_err(|problems| Problems::default().to_error(&problems))
    }

    /// Returns the plugin's table in the config.
    pub fn spec(&self) -> &PluginSpec {
        &self.info.spec
    }

    /// Returns the name that the plugin has in the config.
    pub fn name(&self) -> &str {
        &self.info.spec.name
    }

    /// Returns the name that the plugin has in messages.
    pub fn label(&self) -> &str {
        &self.info.spec.label
    }

    /// Returns whether the plugin has this function.
    pub fn has(&self, function: Function) -> bool {
        self.functions.contains(&function)
    }

    /// Returns the hash of the plugin's code and config, which identifies this version.
    pub fn hash(&self) -> &str {
        &self.info.hash
    }

    /// Returns whether the plugin reads responses with this status and type. With no type, only the status counts.
    pub fn accepts(&self, status: u16, media_type: Option<&str>) -> bool {
        let reads_pages = self.has(Function::Extract) || self.has(Function::Judge);
        let accepts_status = (200..300).contains(&status) || self.spec().statuses.contains(&status);
        reads_pages && accepts_status && media_type.is_none_or(|media_type| self.accepts_type(media_type))
    }

    fn accepts_type(&self, media_type: &str) -> bool {
        media::is_readable(media_type) || self.spec().types.iter().any(|pattern| media::matches(pattern, media_type))
    }

    /// Returns whether the URL matches the plugin's pattern. A plugin without a pattern matches every URL.
    pub fn matches(&self, url: &Url) -> bool {
        self.spec().pattern.as_ref().is_none_or(|pattern| pattern.is_match(url.as_str()))
    }

    /// Calls `extract` on a page.
    pub fn extract(&self, page: &Arc<Page>, mode: CallMode) -> Result<Extraction, Failure> {
        let (_, extraction) = self.call(Function::Extract, Subject::Page(Arc::clone(page)), mode, call_extract)?;
        Ok(extraction)
    }

    /// Makes one call, and returns its result with what it has given to its output. It blocks while the sandbox is
    /// running as many calls as it can.
    ///
    /// In the result of `run`, the outer error is a trap or a limit, and the inner one is the plugin's own.
    pub(super) fn call<T>(
        &self,
        function: Function,
        subject: Subject,
        mode: CallMode,
        run: impl FnOnce(&LinkedComponent, &mut Store<Call>) -> wasmtime::Result<Result<T, String>>,
    ) -> Result<(T, Extraction), Failure> {
        let _slot = self.runtime.call_slots.acquire();
        let mut store = self.new_store(subject, mode);
        let result = run(&self.component, &mut store);

        // After a trap, the output is not logged, since its end becomes the failure's message.
        let has_trapped = result.as_ref().is_err_and(|error| error.is::<Trap>());
        if !has_trapped {
            store.data().log_output();
        }

        match result {
            Ok(Ok(value)) => Ok((value, store.into_data().results.finish())),
            Ok(Err(message)) => Err(self.failure(function, &message)),
            Err(error) => match error.downcast_ref::<PageTooComplex>() {
                Some(too_complex) => Err(Failure::new(Cause::TooLarge, too_complex)),
                None => Err(self.failure(function, &store.data().explain(&error))),
            },
        }
    }

    fn new_store(&self, subject: Subject, mode: CallMode) -> Store<Call> {
        self.runtime.new_store(Call::new(Arc::clone(&self.info), Arc::clone(&self.runtime), subject, mode))
    }

    /// Returns the failure of a call to `function`.
    pub(super) fn failure(&self, function: Function, reason: &str) -> Failure {
        let reason = clip(&self.locations.translate(reason), MAX_MESSAGE_CHARS);
        let place = if function == Function::Extract { String::new() } else { format!(" in `{function}`") };
        Failure::new(Cause::Plugin, format_args!("plugin `{}` failed{place}: {reason}", self.label()))
    }

    /// Starts the plugin, and returns its functions. It fails with the problems that the plugin finds in its config, or
    /// with the reason why it cannot start.
    fn check(&self) -> Result<Vec<Function>, Vec<Problem>> {
        let _slot = self.runtime.call_slots.acquire();
        let mut store = self.new_store(Subject::Nothing, CallMode::DryRun);

        match self.component.describe(&mut store) {
            Ok(description) if description.problems.is_empty() => Ok(description.functions),
            Ok(description) => {
                Err(description.problems.into_iter().map(|problem| self.locate_problem(problem)).collect())
            }
            Err(error) => {
                let reason = store.data().explain(&error);
                let message = format_args!("plugin `{}` cannot start: {reason}", self.label());
                Err(vec![
                    self.spec().problem_with_code(message).help("fix the plugin, or raise its `timeout` or `memory`"),
                ])
            }
        }
    }

    /// Gives a problem that the plugin reported its location in the config file.
    fn locate_problem(&self, reported: config_check::Problem) -> Problem {
        let spec = self.spec();
        let message = format!("plugin `{}`: {}", spec.label, self.locations.translate(&reported.message));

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

/// Calls `extract` in a new instance.
pub(super) fn call_extract(
    component: &LinkedComponent,
    store: &mut Store<Call>,
) -> wasmtime::Result<Result<(), String>> {
    component.extract(store)?.call_extract(store, only_handle(), only_handle())
}

/// Returns the handle of a call's page or output. A call has at most one of each, so the handle carries no information.
pub(super) fn only_handle<T: 'static>() -> Resource<T> {
    Resource::new_own(0)
}
