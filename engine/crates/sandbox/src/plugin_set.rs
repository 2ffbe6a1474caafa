//! The plugins that a crawl is using. A swap replaces the whole list at once, so each page meets one consistent set.

use std::borrow::Borrow;
use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use scrape_core::config::{PluginSpec, Problems};
use scrape_core::model::{Cause, Failure};
use scrape_core::policy::domain::host_of;
use scrape_core::text;
use url::Url;

use super::canary::Canary;
use super::{CallMode, Function, Plugin, Sandbox, Source};

/// The plugins of a set at one moment, in the config's order.
pub type Slots = Arc<[Arc<Slot>]>;

/// The list of a crawl's plugins, which can be replaced while pages are being processed.
pub struct PluginSet {
    /// The sandbox that the plugins run in.
    pub sandbox: Sandbox,
    slots: RwLock<Slots>,
    /// For each plugin's name, the versions that had failures in their canary period and have since been replaced.
    replaced_versions: Mutex<HashMap<String, Vec<FailedVersion>>>,
}

/// One plugin of a set, at one moment.
#[derive(Clone)]
pub struct PluginState {
    /// The name that the plugin has in the config.
    pub name: String,
    /// The name under which the plugin is shown.
    pub label: String,
    /// The hash of the version that is given pages, or `None` if the plugin was added and then rolled back.
    pub active_version: Option<String>,
    /// The versions that have failed in their canary period, the oldest first.
    pub failed_versions: Vec<FailedVersion>,
}

/// A version of a plugin that has failed soon after it was swapped in.
#[derive(Clone)]
pub struct FailedVersion {
    /// The version's hash.
    pub hash: String,
    /// The number of pages that it failed on and that the previous version then read. A run's counts leave these out.
    pub covered_failures: u32,
    /// Whether it was rolled back.
    pub is_rolled_back: bool,
}

/// One plugin's place in the set. After a swap, it holds the previous version too, for a rollback.
pub struct Slot {
    newest: Arc<Plugin>,
    /// This is set if the newest version was swapped in during the run.
    canary: Option<Canary>,
    /// For each host, the functions that failed on its latest page, each with the number of such pages in a row.
    consecutive_failures: Mutex<HashMap<String, HashMap<Function, u32>>>,
}

impl PluginSet {
    /// Returns a set of plugins that have been loaded already.
    pub fn from_plugins(plugins: impl IntoIterator<Item = Arc<Plugin>>, sandbox: &Sandbox) -> Self {
        let slots = RwLock::new(plugins.into_iter().map(Slot::trusted).collect());
        Self { sandbox: sandbox.clone(), slots, replaced_versions: Mutex::default() }
    }

    /// Compiles each plugin and has it check its config. One that fails is left out, and is reported in `problems`.
    pub fn load(specs: &[PluginSpec], problems: &Problems, sandbox: &Sandbox) -> Self {
        let mut plugins = Vec::new();
        for spec in specs {
            let Some(source) = problems.ok_or_record(Source::read(spec, sandbox)) else { continue };
            match Plugin::load(spec, source, sandbox) {
                Ok(plugin) => plugins.push(Arc::new(plugin)),
                Err(plugin_problems) => {
                    for problem in plugin_problems {
                        problems.add(problem);
                    }
                }
            }
        }
        Self::from_plugins(plugins, sandbox)
    }

    /// Returns a snapshot of the set, which a later swap does not change.
    pub fn slots(&self) -> Slots {
        Arc::clone(&self.slots.read())
    }

    /// Replaces all the plugins at once, unless the set is no longer the snapshot `expected`. Returns whether it did.
    ///
    /// Preparing a swap takes time, in which another thread may have made a swap of its own.
    #[must_use]
    pub fn replace(&self, expected: &Slots, replacement: Vec<Arc<Slot>>) -> bool {
        let mut slots = self.slots.write();
        if !Arc::ptr_eq(&slots, expected) {
            return false;
        }
        for slot in slots.iter().filter(|slot| !replacement.iter().any(|kept| Arc::ptr_eq(slot, kept))) {
            if let Some(version) = slot.failed_version() {
                self.replaced_versions.lock().entry(slot.name().to_owned()).or_default().push(version);
            }
        }
        *slots = replacement.into();
        true
    }

    /// Returns the state of each plugin, in the config's order.
    pub fn states(&self) -> Vec<PluginState> {
        let mut states = Vec::new();
        for slot in self.slots().iter() {
            let mut failed_versions = self.replaced_versions.lock().get(slot.name()).cloned().unwrap_or_default();
            failed_versions.extend(slot.failed_version());
            states.push(PluginState {
                name: slot.name().to_owned(),
                label: slot.newest.label().to_owned(),
                active_version: slot.active().map(|plugin| plugin.hash().to_owned()),
                failed_versions,
            });
        }
        states
    }

    /// Returns whether any plugin has this function.
    pub fn has(&self, function: Function) -> bool {
        self.slots.read().iter().any(|slot| slot.active().is_some_and(|plugin| plugin.has(function)))
    }

    /// Returns whether any plugin accepts this response. With no media type, only the URL and the status count.
    pub fn any_accepts(&self, url: &Url, status: u16, media_type: Option<&str>) -> bool {
        let slots = self.slots();
        let mut plugins = slots.iter().filter_map(|slot| slot.active());
        plugins.any(|plugin| plugin.accepts(status, media_type) && plugin.matches(url))
    }

    /// Returns why no more of this host's pages should be fetched, if a plugin has failed on too many in a row.
    pub fn suspension_reason(&self, host: &str) -> Option<Failure> {
        self.slots().iter().find_map(|slot| slot.suspension_reason(host))
    }
}

impl Slot {
    /// Creates a slot for a plugin that is never rolled back.
    pub fn trusted(plugin: Arc<Plugin>) -> Arc<Self> {
        Arc::new(Self { newest: plugin, canary: None, consecutive_failures: Mutex::default() })
    }

    /// Creates a slot for a plugin that is swapped in. If it soon fails, it is rolled back to `previous`, or removed.
    pub fn canary(plugin: Arc<Plugin>, previous: Option<Arc<Plugin>>) -> Arc<Self> {
        Arc::new(Self { newest: plugin, canary: Some(Canary::new(previous)), consecutive_failures: Mutex::default() })
    }

    /// Returns the name that the plugin has in the config.
    pub fn name(&self) -> &str {
        self.newest.name()
    }

    /// Returns the version that is given pages, or `None` if the plugin was added and then rolled back.
    pub fn active(&self) -> Option<&Arc<Plugin>> {
        match &self.canary {
            Some(canary) if canary.is_rolled_back() => canary.previous(),
            _ => Some(&self.newest),
        }
    }

    /// Returns the newest version, if it has failed in its canary period.
    fn failed_version(&self) -> Option<FailedVersion> {
        let canary = self.canary.as_ref().filter(|canary| canary.covered_failures() > 0 || canary.is_rolled_back())?;
        Some(FailedVersion {
            hash: self.newest.hash().to_owned(),
            covered_failures: canary.covered_failures(),
            is_rolled_back: canary.is_rolled_back(),
        })
    }

    /// Calls one of the plugin's functions about `url`, if the plugin has it and it `applies`. Returns the result and
    /// the version that gave it.
    pub(super) fn call<T, E: Borrow<Failure> + From<Failure>>(
        &self,
        function: Function,
        url: &Url,
        mode: CallMode,
        applies: impl Fn(&Plugin) -> bool,
        call: impl Fn(&Plugin) -> Result<T, E>,
    ) -> Option<(&Arc<Plugin>, Result<T, E>)> {
        let applies = |plugin: &Plugin| plugin.has(function) && applies(plugin);
        let active = self.active().filter(|active| applies(active))?;

        // Without this, each page that had already been fetched would wait for the same timeout.
        let host = host_of(url);
        if let Some(failure) = self.suspension_reason(host) {
            return Some((active, Err(failure.into())));
        }

        let (version, result) = match &self.canary {
            Some(canary) if Arc::ptr_eq(active, &self.newest) => canary.call_with_fallback(active, url, applies, call),
            _ => (active, call(active)),
        };
        match &result {
            Ok(_) => self.count_success(host, function),
            Err(error) if error.borrow().cause == Cause::Plugin && mode == CallMode::Crawl => {
                self.count_failure(host, function)
            }
            Err(_) => {}
        }
        Some((version, result))
    }

    fn count_success(&self, host: &str, function: Function) {
        let mut by_host = self.consecutive_failures.lock();
        let Some(by_function) = by_host.get_mut(host) else { return };
        by_function.remove(&function);
        if by_function.is_empty() {
            by_host.remove(host);
        }
    }

    fn count_failure(&self, host: &str, function: Function) {
        // The host's good pages do not call `failed`, so its failures are not in a row.
        if function == Function::Failed {
            return;
        }
        let mut by_host = self.consecutive_failures.lock();
        *by_host.entry(host.to_owned()).or_default().entry(function).or_default() += 1;
    }

    fn suspension_reason(&self, host: &str) -> Option<Failure> {
        let failures = *self.consecutive_failures.lock().get(host)?.values().max()?;
        let plugin = self.active()?;
        let max_failures = plugin.spec().max_failures?;
        if failures < max_failures {
            return None;
        }

        let label = plugin.label();
        let pages = text::counted(max_failures.into(), "page");
        Some(Failure::new(Cause::Plugin, format_args!("plugin `{label}` failed on {pages} of {host} in a row")))
    }
}
