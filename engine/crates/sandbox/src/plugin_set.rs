//! The plugins that a crawl is using. A swap replaces the whole list at once, so each page meets one consistent set.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use scrape_core::config::{PluginSpec, Problems};
use scrape_core::model::{Cause, Failure};
use scrape_core::page::Page;
use scrape_core::policy::domain::host_of;
use scrape_core::text;
use url::Url;

use super::canary::Canary;
use super::{CallMode, Extraction, Plugin, Sandbox, Source};

/// The list of a crawl's plugins, which can be replaced while pages are being processed.
pub struct PluginSet {
    /// The sandbox that the plugins run in.
    pub sandbox: Sandbox,
    slots: RwLock<Arc<[Arc<Slot>]>>,
}

/// One plugin's place in the set. After a swap, it holds the previous version too, for a rollback.
pub struct Slot {
    newest: Arc<Plugin>,
    /// This is set if the newest version was swapped in during the run.
    canary: Option<Canary>,
    /// For each host whose latest page the plugin failed on, the number of such pages in a row.
    consecutive_failures: Mutex<HashMap<String, u32>>,
}

impl PluginSet {
    /// Returns a set with no plugin.
    pub fn empty(sandbox: &Sandbox) -> Self {
        Self { sandbox: sandbox.clone(), slots: RwLock::default() }
    }

    /// Compiles each plugin and has it check its config. One that fails is left out, and is reported in `problems`.
    pub fn load(specs: &[PluginSpec], problems: &Problems, sandbox: &Sandbox) -> Self {
        let mut slots = Vec::new();
        for spec in specs {
            let Some(source) = problems.ok_or_record(Source::read(spec)) else { continue };
            match Plugin::load(spec, source, sandbox) {
                Ok(plugin) => slots.push(Slot::trusted(Arc::new(plugin))),
                Err(plugin_problems) => {
                    for problem in plugin_problems {
                        problems.add(problem);
                    }
                }
            }
        }
        Self { sandbox: sandbox.clone(), slots: RwLock::new(slots.into()) }
    }

    /// Returns a snapshot of the set, which a later swap does not change.
    pub fn slots(&self) -> Arc<[Arc<Slot>]> {
        Arc::clone(&self.slots.read())
    }

    /// Replaces all the plugins at once.
    pub fn replace(&self, slots: Vec<Arc<Slot>>) {
        *self.slots.write() = slots.into();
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

    /// Runs the plugin on a page, if it wants the page. Returns the result and the version that gave it.
    pub fn extract(&self, page: &Arc<Page>, mode: CallMode) -> Option<(&Plugin, Result<Extraction, Failure>)> {
        let active = self.active()?;
        if !active.wants_page(page) {
            return None;
        }

        // Without this, each page that had already been fetched would wait for the same timeout.
        let host = host_of(&page.url);
        if let Some(failure) = self.suspension_reason(host) {
            return Some((active, Err(failure)));
        }

        let (version, result) = match &self.canary {
            Some(canary) if Arc::ptr_eq(active, &self.newest) => canary.extract_with_fallback(active, page, mode),
            _ => (active.as_ref(), active.extract(page, mode)),
        };
        self.count_failures(host, &result, mode);
        Some((version, result))
    }

    /// Counts a failure of the plugin during a crawl. A success resets the host's count.
    fn count_failures(&self, host: &str, result: &Result<Extraction, Failure>, mode: CallMode) {
        match result {
            Ok(_) => {
                self.consecutive_failures.lock().remove(host);
            }
            Err(failure) if failure.cause == Cause::Plugin && mode == CallMode::Crawl => {
                *self.consecutive_failures.lock().entry(host.to_owned()).or_default() += 1;
            }
            Err(_) => {}
        }
    }

    fn suspension_reason(&self, host: &str) -> Option<Failure> {
        let failures = *self.consecutive_failures.lock().get(host)?;
        let plugin = self.active()?;
        let max_failures = plugin.spec().max_failures?;
        if failures < max_failures {
            return None;
        }

        let name = plugin.name();
        let pages = text::counted(max_failures.into(), "page");
        Some(Failure::new(Cause::Plugin, format_args!("plugin `{name}` failed on {pages} of {host} in a row")))
    }
}
