//! Extractors: loading them, and running each on a page in a sandbox of its own. Only this module uses wasmtime.
//!
//! A call that fails gives nothing: its records and requests are dropped, and the other plugins' stand.

mod cache;
mod call;
mod code;
mod elements;
mod page;
mod results;
mod runtime;
mod wasi;

use std::sync::Arc;

use anyhow::{Result, anyhow};
use call::Call;
pub use page::Page;
pub use results::{Extraction, FollowUp};
use runtime::{Instantiable, Runtime};
use sha2::{Digest, Sha256};
use url::Url;

use crate::config::{PluginSpec, Problem, Problems};
use crate::fetch::media;
use crate::model::{Cause, Failure};

wasmtime::component::bindgen!({
    world: "checked-plugin",
    imports: { default: trappable },
});

/// Every plugin in a config.
#[derive(Default)]
pub struct Plugins(Vec<Plugin>);

pub struct Plugin {
    about: Arc<About>,
    code: Instantiable,
    runtime: Arc<Runtime>,
}

/// What each call knows of its plugin.
struct About {
    spec: PluginSpec,
    /// Of the code and the config.
    hash: String,
    log_budget: call::LogBudget,
}

impl Plugins {
    /// Compiles each plugin and has it check its config. `callers` is how many threads will run them.
    pub fn load(specs: &[PluginSpec], callers: usize, problems: &Problems) -> Result<Self> {
        if specs.is_empty() {
            return Ok(Self::default());
        }
        let runtime = Runtime::start(callers).map_err(|error| anyhow!("cannot start the plugin sandbox: {error:#}"))?;
        let plugins: Vec<Plugin> =
            specs.iter().filter_map(|spec| problems.keep(Plugin::load(spec, &runtime))).collect();
        plugins.iter().flat_map(Plugin::check).for_each(|problem| problems.add(problem));
        Ok(Self(plugins))
    }

    /// The plugins that ask for this response. With no media type, those that would for some type.
    pub fn wanting(&self, url: &Url, status: u16, media_type: Option<&str>) -> impl Iterator<Item = &Plugin> {
        self.0.iter().filter(move |plugin| {
            let spec = &plugin.about.spec;
            let wants = |media_type| {
                media::is_readable(media_type) || spec.types.iter().any(|pattern| media::matches(pattern, media_type))
            };
            ((200..300).contains(&status) || spec.statuses.contains(&status))
                && media_type.is_none_or(wants)
                && spec.pattern.as_ref().is_none_or(|pattern| pattern.is_match(url.as_str()))
        })
    }
}

impl Plugin {
    fn load(spec: &PluginSpec, runtime: &Arc<Runtime>) -> Result<Self, Problem> {
        let refuse =
            |code::Unusable { message, help }| Problem::at(spec.place_of(&["path".to_owned()]), message).help(help);
        let wasm = code::read(&spec.code).map_err(refuse)?;
        let digest = Sha256::digest(&wasm);
        let code = runtime.prepare(&wasm, &digest).map_err(|error| refuse(code::explain(&spec.code, &error)))?;
        let hash = cache::hex(&Sha256::new().chain_update(digest).chain_update(&spec.config).finalize()[..8]);
        let about = Arc::new(About { spec: spec.clone(), hash, log_budget: call::LogBudget::default() });
        Ok(Self { about, code, runtime: Arc::clone(runtime) })
    }

    pub fn name(&self) -> &str {
        &self.about.spec.name
    }

    /// Starts the plugin once, which shows that it can start within its limits, and runs its check if it has one.
    fn check(&self) -> Vec<Problem> {
        let spec = &self.about.spec;
        let mut store = self.runtime.store(Call::new(Arc::clone(&self.about), None));
        let in_config = |found: exports::scrape::plugin::config_check::Problem| {
            let path: Vec<String> = ["config".to_owned()].into_iter().chain(found.path).collect();
            Problem::at(spec.place_of(&path), format_args!("plugin `{}`: {}", spec.name, found.message))
                .maybe_help(found.help)
        };
        match self.code.check(&mut store) {
            Ok(found) => found.into_iter().map(in_config).collect(),
            Err(error) => {
                let message = format!("plugin `{}` cannot start: {}", spec.name, store.data().explain(&error));
                vec![
                    Problem::at(spec.place_of(&["path".to_owned()]), message)
                        .help("mend the plugin, or raise its `timeout` or `memory`"),
                ]
            }
        }
    }

    pub fn extract(&self, page: &Arc<Page>) -> Result<Extraction, Failure> {
        let mut store = self.runtime.store(Call::new(Arc::clone(&self.about), Some(Arc::clone(page))));
        let reason = match self.code.extract(&mut store) {
            Ok(Ok(())) => return Ok(store.into_data().results.extraction),
            Ok(Err(message)) => crate::console::clip(&message, call::MAX_MESSAGE),
            Err(error) => match error.downcast_ref::<call::PageRefused>() {
                Some(refused) => return Err(Failure::new(Cause::TooLarge, refused)),
                None => store.data().explain(&error),
            },
        };
        Err(Failure::new(Cause::Plugin, format_args!("plugin `{}` failed: {reason}", self.name())))
    }
}
