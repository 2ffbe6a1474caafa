//! Extractors: loading them, and running each on a page in a sandbox of its own. Only this module uses wasmtime.
//!
//! A call that fails gives nothing: its records and requests are dropped, and the other plugins' stand.

mod binary;
mod cache;
mod call;
mod call_slots;
mod elements;
mod page;
mod plugin_set;
mod results;
mod runtime;
mod source;
mod wasi;

use std::sync::Arc;

pub use binary::{WIT, WasmInfo};
use call::Call;
pub use plugin_set::{PluginSet, Slot};
pub use results::{Extraction, FollowUp};
use runtime::{Instantiable, Runtime};
pub use runtime::{Sandbox, thread};
pub use source::Source;
use url::Url;

use scrape_core::config::{PluginSpec, Problem};
use scrape_core::model::{Cause, Failure};
use scrape_core::page::Page;
use scrape_core::response::media;

wasmtime::component::bindgen!({
    world: "checked-plugin",
    imports: { default: trappable },
});

/// One version of a plugin: its code and its table.
pub struct Plugin {
    about: Arc<PluginInfo>,
    code: Arc<Instantiable>,
    runtime: Arc<Runtime>,
}

/// What each call knows of its plugin.
struct PluginInfo {
    spec: PluginSpec,
    /// What `host.config` gives.
    config: String,
    /// Of the code and the config.
    hash: String,
    log_budget: call::LogBudget,
}

/// Why a plugin is being run.
#[derive(Clone, Copy, PartialEq)]
pub enum CallMode {
    Crawl,
    /// There is no queue to protect, so no site is set aside.
    Replay,
    /// Before a swap. Its log is not shown.
    DryRun,
    /// `engine try` and fixtures. Its debug lines are shown too.
    Authoring,
}

impl Plugin {
    /// Compiles the plugin, starts it once to show that it can, and has it check its config.
    pub fn load(spec: &PluginSpec, source: Source, sandbox: &Sandbox) -> Result<Self, Vec<Problem>> {
        let (runtime, code) = source.link(spec, sandbox).map_err(|problem| vec![problem])?;
        let Source { config, hash, .. } = source;
        let about = Arc::new(PluginInfo { spec: spec.clone(), config, hash, log_budget: call::LogBudget::default() });
        let plugin = Self { about, code, runtime };
        Some(plugin.check()).filter(|problems| !problems.is_empty()).map_or(Ok(plugin), Err)
    }

    pub fn spec(&self) -> &PluginSpec {
        &self.about.spec
    }

    pub fn name(&self) -> &str {
        &self.about.spec.name
    }

    pub fn hash(&self) -> &str {
        &self.about.hash
    }

    /// Whether it asks for responses like this. With no media type, whether it would for some type.
    pub fn reads(&self, status: u16, media_type: Option<&str>) -> bool {
        let spec = &self.about.spec;
        let reads = |media_type| {
            media::is_readable(media_type) || spec.types.iter().any(|pattern| media::matches(pattern, media_type))
        };
        ((200..300).contains(&status) || spec.statuses.contains(&status)) && media_type.is_none_or(reads)
    }

    pub fn matches(&self, url: &Url) -> bool {
        self.about.spec.pattern.as_ref().is_none_or(|pattern| pattern.is_match(url.as_str()))
    }

    pub fn wants_page(&self, page: &Page) -> bool {
        self.reads(page.status, Some(&page.media_type)) && self.matches(&page.url)
    }

    fn check(&self) -> Vec<Problem> {
        let spec = &self.about.spec;
        let _slot = self.runtime.call_slots.acquire();
        let mut store = self.runtime.store(Call::new(Arc::clone(&self.about), None, CallMode::DryRun));
        let in_config = |found: exports::scrape::plugin::config_check::Problem| {
            let message = format_args!("plugin `{}`: {}", spec.name, found.message);
            let problem = match found.path.is_empty() && spec.config == "{}" {
                true => spec.problem_with_code(message),
                false => Problem::at(spec.location_of(&[&["config".to_owned()], &found.path[..]].concat()), message),
            };
            problem.maybe_help(found.help)
        };
        match self.code.check(&mut store) {
            Ok(found) => found.into_iter().map(in_config).collect(),
            Err(error) => {
                let message = format_args!("plugin `{}` cannot start: {}", spec.name, store.data().explain(&error));
                vec![spec.problem_with_code(message).help("mend the plugin, or raise its `timeout` or `memory`")]
            }
        }
    }

    pub fn extract(&self, page: &Arc<Page>, mode: CallMode) -> Result<Extraction, Failure> {
        let _slot = self.runtime.call_slots.acquire();
        let mut store = self.runtime.store(Call::new(Arc::clone(&self.about), Some(Arc::clone(page)), mode));
        let ending = self.code.extract(&mut store);
        if ending.as_ref().err().is_none_or(|error| !error.is::<wasmtime::Trap>()) {
            store.data_mut().log_what_was_printed();
        }
        let reason = match ending {
            Ok(Ok(())) => return Ok(store.into_data().results.extraction),
            Ok(Err(message)) => scrape_core::text::clip(&message, call::MAX_MESSAGE),
            Err(error) => match error.downcast_ref::<call::PageRefused>() {
                Some(refused) => return Err(Failure::new(Cause::TooLarge, refused)),
                None => store.data().explain(&error),
            },
        };
        Err(Failure::new(Cause::Plugin, format_args!("plugin `{}` failed: {reason}", self.name())))
    }
}
