//! The plugins that are embedded in the engine, and running one of them for another plugin.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;

use parking_lot::Mutex;
use scrape_core::config::nearest;
use scrape_core::response::media;
use scrape_core::text::clip;
use sha2::{Digest, Sha256};
use wasmtime::{Result, Store};

use super::call::{Call, MAX_MESSAGE_CHARS, PageTooComplex};
use super::component::LinkedComponent;
use super::plugin::{PluginInfo, call_extract};
use super::record;
use super::runtime::Runtime;

/// A plugin may make another config for each page, so only this many valid ones are remembered.
const MAX_REMEMBERED_CONFIGS: usize = 1000;

/// A plugin that is embedded in the engine.
pub struct Builtin {
    name: &'static str,
    /// Its code.
    pub wasm: &'static [u8],
}

macro_rules! builtins {
    ($($name:literal)*) => {
        &[$(Builtin { name: $name, wasm: include_bytes!(concat!("../assets/", $name, ".wasm")) }),*]
    };
}

/// The built-in plugins, which `plugins/build.sh` builds.
const BUILTINS: &[Builtin] =
    builtins!("article" "content" "json" "list" "markdown" "page" "product" "select" "seo" "structured" "table");

/// Returns the built-in with this name. The error is a likely fix.
pub fn find(name: &str) -> Result<&'static Builtin, String> {
    if let Some(builtin) = BUILTINS.iter().find(|builtin| builtin.name == name) {
        return Ok(builtin);
    }
    let names: Vec<&str> = BUILTINS.iter().map(|builtin| builtin.name).collect();
    Err(suggest(name).unwrap_or_else(|| format!("the built-in plugins are {}", names.join(", "))))
}

/// Suggests the built-in plugin whose name is close to `written`, if there is one.
pub fn suggest(written: &str) -> Option<String> {
    let name = nearest(written, BUILTINS.iter().map(|builtin| builtin.name))?;
    Some(format!("did you mean \"builtin:{name}\"?"))
}

/// A built-in that some plugin has called.
pub struct CalledBuiltin {
    component: Arc<LinkedComponent>,
    /// The hashes of some configs that it has found no problem in.
    valid_configs: Mutex<HashSet<[u8; 32]>>,
}

impl Builtin {
    /// Compiles the built-in, unless a plugin has called it before.
    fn link(&self, runtime: &Runtime) -> Result<Arc<CalledBuiltin>> {
        if let Some(called) = runtime.called_builtins.lock().get(self.name) {
            return Ok(Arc::clone(called));
        }
        let component = runtime.prepare(self.wasm, Sha256::digest(self.wasm).into())?;
        let called = Arc::new(CalledBuiltin { component, valid_configs: Mutex::default() });
        runtime.called_builtins.lock().insert(self.name, Arc::clone(&called));
        Ok(called)
    }
}

impl CalledBuiltin {
    /// Has the built-in check a config, unless it has accepted that before. Returns the first problem.
    fn config_problem(&self, config: &str, new_store: impl Fn() -> Store<Call>) -> Option<String> {
        let hash: [u8; 32] = Sha256::digest(config).into();
        if self.valid_configs.lock().contains(&hash) {
            return None;
        }

        let mut store = new_store();
        let problems = match self.component.describe(&mut store) {
            Ok(description) => description.problems,
            Err(error) => return Some(store.data().explain(&error)),
        };
        if let Some(problem) = problems.into_iter().next() {
            let help = problem.help.map(|help| format!("; {help}")).unwrap_or_default();
            return Some(problem.message + &help);
        }

        let mut valid_configs = self.valid_configs.lock();
        if valid_configs.len() == MAX_REMEMBERED_CONFIGS {
            valid_configs.clear();
        }
        valid_configs.insert(hash);
        None
    }
}

impl Call {
    /// Implements `page.extract`. The built-in runs in an instance of its own, with the time that the caller has left
    /// and the caller's limit on memory.
    pub(super) fn run_builtin(&mut self, path: &str, config: String) -> Result<Result<Vec<String>, String>> {
        let name = path.strip_prefix("builtin:").unwrap_or(path);
        let builtin = match find(name) {
            Ok(builtin) => builtin,
            Err(help) => {
                return Ok(Err(format!(
                    "there is no built-in plugin named `{}`; {help}",
                    clip(name, MAX_MESSAGE_CHARS)
                )));
            }
        };

        // Neither compiling the built-in nor parsing the page is charged to the caller.
        let called = self.time.exclude(|| builtin.link(&self.runtime))?;
        if media::is_html(&self.page()?.media_type) {
            self.dom()?;
        }

        let mut spec = self.plugin.spec.clone();
        spec.timeout = self.time.left();
        let info = Arc::new(PluginInfo { spec, config, hash: String::new(), logged_lines: AtomicU32::new(0) });
        let new_store = || {
            self.runtime.new_store(Call::new(
                Arc::clone(&info),
                Arc::clone(&self.runtime),
                self.subject.clone(),
                self.mode,
            ))
        };
        if let Some(problem) = called.config_problem(&info.config, new_store) {
            self.check_time()?;
            return Ok(Err(format!("builtin:{name} cannot use this config: {problem}")));
        }

        let mut store = new_store();
        let result = call_extract(&called.component, &mut store);
        self.check_time()?;

        let reason = match result {
            Ok(Ok(())) => {
                let extraction = store.into_data().results.finish();
                return Ok(Ok(extraction.records.iter().map(record::own_fields).collect()));
            }
            Ok(Err(message)) => message,
            Err(error) if error.is::<PageTooComplex>() => return Err(error),
            Err(error) => store.data().explain(&error),
        };
        Ok(Err(format!("builtin:{name} failed: {reason}")))
    }
}
