//! The plugins that a crawl is using. A swap replaces the whole list at once, so each page meets one lineup.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock};
use std::time::{Duration, Instant};

use url::Url;

use super::{CallMode, Extraction, Plugin, Sandbox, Source};
use scrape_core::config::{PluginSpec, Problems};
use scrape_core::model::{Cause, Failure};
use scrape_core::page::Page;
use scrape_core::policy::domain::host_of;
use scrape_core::text;

/// A version that has been swapped in is on probation until it has read this many pages and this long has passed.
const PROBATION_PAGES: u32 = 200;
const PROBATION_TIME: Duration = Duration::from_secs(60);
/// On probation, it is rolled back when it has failed on this many pages that were fine before.
const STRIKES: u32 = 3;

pub struct PluginSet {
    pub sandbox: Sandbox,
    slots: RwLock<Arc<[Arc<Slot>]>>,
}

/// One plugin's place in the lineup.
pub struct Slot {
    newest: Arc<Plugin>,
    probation: Option<Canary>,
    /// For each host whose latest page it failed on, how many in a row.
    streaks: Mutex<HashMap<String, u32>>,
}

struct Canary {
    /// None for a plugin that has been added.
    previous: Option<Arc<Plugin>>,
    since: Instant,
    pages: AtomicU32,
    strikes: AtomicU32,
}

impl PluginSet {
    /// Returns a set with no plugin.
    pub fn empty(sandbox: &Sandbox) -> Self {
        Self { sandbox: sandbox.clone(), slots: RwLock::default() }
    }

    /// Compiles each plugin and has it check its config.
    pub fn load(specs: &[PluginSpec], problems: &Problems, sandbox: &Sandbox) -> Self {
        let plugins = Self::empty(sandbox);
        let load = |spec| {
            let loaded = Plugin::load(spec, problems.keep(Source::read(spec))?, &plugins.sandbox);
            loaded.map_err(|found| found.into_iter().for_each(|problem| problems.add(problem))).ok()
        };
        plugins.replace(specs.iter().filter_map(load).map(|plugin| Slot::trusted(Arc::new(plugin))).collect());
        plugins
    }

    pub fn slots(&self) -> Arc<[Arc<Slot>]> {
        Arc::clone(&self.slots.read().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn replace(&self, slots: Vec<Arc<Slot>>) {
        *self.slots.write().unwrap_or_else(PoisonError::into_inner) = slots.into();
    }

    /// Whether any asks for this response. With no media type, whether any would for some type.
    pub fn want(&self, url: &Url, status: u16, media_type: Option<&str>) -> bool {
        self.slots()
            .iter()
            .filter_map(|slot| slot.active())
            .any(|plugin| plugin.reads(status, media_type) && plugin.matches(url))
    }

    /// Why no more of this host's pages should be fetched, if a plugin has failed on too many in a row.
    pub fn suspension_reason(&self, host: &str) -> Option<Failure> {
        self.slots().iter().find_map(|slot| slot.suspension_reason(host))
    }
}

impl Slot {
    pub fn trusted(plugin: Arc<Plugin>) -> Arc<Self> {
        Arc::new(Self { newest: plugin, probation: None, streaks: Mutex::default() })
    }

    pub fn canary(plugin: Arc<Plugin>, previous: Option<Arc<Plugin>>) -> Arc<Self> {
        let probation = Canary { previous, since: Instant::now(), pages: 0.into(), strikes: 0.into() };
        Arc::new(Self { newest: plugin, probation: Some(probation), streaks: Mutex::default() })
    }

    /// The name that it has in the config.
    pub fn name(&self) -> &str {
        self.newest.name()
    }

    /// The version that reads pages now. None if it was added and then rolled back.
    pub fn active(&self) -> Option<&Arc<Plugin>> {
        match &self.probation {
            Some(probation) if probation.strikes.load(Ordering::Relaxed) >= STRIKES => probation.previous.as_ref(),
            _ => Some(&self.newest),
        }
    }

    /// Reads a page, if this plugin wants it. Also says which version's result it is.
    pub fn read(&self, page: &Arc<Page>, mode: CallMode) -> Option<(&Plugin, Result<Extraction, Failure>)> {
        let plugin = self.active().filter(|plugin| plugin.wants_page(page))?;
        let host = host_of(&page.url);
        // Pages that had already been fetched would each wait out the same timeout.
        if let Some(failure) = self.suspension_reason(host) {
            return Some((plugin, Err(failure)));
        }
        let result = plugin.extract(page, mode);
        let (plugin, result) = match self.probation.as_ref().filter(|_| Arc::ptr_eq(plugin, &self.newest)) {
            Some(probation) => probation.analysis(plugin, result, page, mode),
            None => (&**plugin, result),
        };
        match &result {
            Err(failure) if failure.cause == Cause::Plugin && mode == CallMode::Crawl => {
                *self.streaks().entry(host.to_owned()).or_default() += 1;
            }
            Err(_) => {}
            Ok(_) => _ = self.streaks().remove(host),
        }
        Some((plugin, result))
    }

    fn streaks(&self) -> MutexGuard<'_, HashMap<String, u32>> {
        self.streaks.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn suspension_reason(&self, host: &str) -> Option<Failure> {
        let (streak, plugin) = (*self.streaks().get(host)?, self.active()?);
        let limit = plugin.spec().max_failures.filter(|&limit| streak >= limit)?;
        let (name, pages) = (plugin.name(), text::counted(limit.into(), "page"));
        Some(Failure::new(Cause::Plugin, format_args!("plugin `{name}` failed on {pages} of {host} in a row")))
    }
}

impl Canary {
    /// Gives a page that the new version has failed to the previous one.
    fn analysis<'a>(
        &'a self,
        newest: &'a Plugin,
        result: Result<Extraction, Failure>,
        page: &Arc<Page>,
        mode: CallMode,
    ) -> (&'a Plugin, Result<Extraction, Failure>) {
        let is_over =
            self.pages.fetch_add(1, Ordering::Relaxed) >= PROBATION_PAGES && self.since.elapsed() > PROBATION_TIME;
        let failure = match result {
            Err(failure) if failure.cause == Cause::Plugin && !is_over => failure,
            result => return (newest, result),
        };
        let rescue = self.previous.as_deref().filter(|previous| previous.wants_page(page));
        let rescued = match rescue.map(|previous| (previous, previous.extract(page, mode))) {
            Some((_, Err(_))) => return (newest, Err(failure)),
            rescued => rescued,
        };
        let (name, url, detail) = (newest.name(), &page.url, &failure.detail);
        match (self.strikes.fetch_add(1, Ordering::Relaxed) + 1, &self.previous) {
            (STRIKES, Some(previous)) => tracing::warn!(
                topic = "swap",
                plugin = name,
                "plugin `{name}` is rolled back to {}, after failing on {STRIKES} pages. At {url}, {detail}",
                previous.hash()
            ),
            (STRIKES, None) => tracing::warn!(
                topic = "swap",
                plugin = name,
                "plugin `{name}` is taken out again, after failing on {STRIKES} pages. At {url}, {detail}"
            ),
            (..STRIKES, _) if rescued.is_some() => {
                tracing::warn!(
                    topic = "swap",
                    plugin = name,
                    "at {url}, {detail}; its previous version has read the page"
                );
            }
            _ => {}
        }
        rescued.unwrap_or((newest, Err(failure)))
    }
}
