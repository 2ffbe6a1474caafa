//! Changes plugins while the crawl runs. All of the work is on one thread of its own, and the crawl only ever sees one
//! list of plugins replaced by another.

mod recent;
pub mod share;
mod dry_run;
pub mod watch;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
pub use recent::RecentPages;
use dry_run::DryRun;

use crate::reload::watch::FileWatcher;
use scrape_core::config::{ConfigError, PluginSpec, Problem, Problems, RawConfig, SwapPolicy};
use scrape_core::text::duration;
use scrape_sandbox::{Plugin, PluginSet, Slot, Source};

/// A file that is missing, or a config that has lost a plugin, may be in the middle of being written.
const BENEFIT_OF_THE_DOUBT: Duration = Duration::from_secs(1);

/// Where a crawl's plugins are described.
pub struct Origin {
    /// The config file, or `None` if the config is not in one.
    pub config: Option<PathBuf>,
    /// The `--set` flags.
    pub overrides: Vec<String>,
    /// [`RawConfig::apart_from_plugins`], as the crawl began with it.
    pub rest: String,
}

struct Swapper {
    origin: Origin,
    watch: FileWatcher,
    /// The last tables that were valid, and the text that they came from.
    tables: (Vec<PluginSpec>, Problems),
    /// By plugin, what its table and file last held, so that nothing is tried or complained of twice.
    seen: HashMap<String, String>,
    config_complaint: String,
}

/// Follows the config and the plugins' files for as long as anything else holds `plugins`.
pub fn start(origin: Origin, specs: Vec<PluginSpec>, plugins: &Arc<PluginSet>, recent: Arc<RecentPages>) -> Result<()> {
    let slots = plugins.slots();
    let active = slots.iter().filter_map(|slot| slot.active());
    let seen = active.map(|plugin| (plugin.name().to_owned(), version(plugin.spec(), plugin.hash()))).collect();
    let tables = (specs, Problems::default());
    let swapper = Swapper { origin, watch: FileWatcher::default(), tables, seen, config_complaint: String::new() };
    let plugins = Arc::downgrade(plugins);
    let span = tracing::Span::current();
    scrape_sandbox::thread("swapper")
        .spawn(move || span.in_scope(|| swapper.run(&plugins, &recent)))
        .map(drop)
        .context("cannot start a thread")
}

fn version(spec: &PluginSpec, hash: &str) -> String {
    format!("{hash} {}", spec.written)
}

impl Swapper {
    fn run(mut self, plugins: &Weak<PluginSet>, recent: &RecentPages) {
        // A file may have changed since the crawl read it.
        let mut is_due = true;
        loop {
            self.follow_files();
            is_due |= self.watch.changes_within(Duration::ZERO);
            let Some(plugins) = plugins.upgrade() else { return };
            if is_due {
                is_due = !self.bring_up_to_date(&plugins, recent);
            }
        }
    }

    fn follow_files(&mut self) {
        let files = self.tables.0.iter().filter_map(|spec| spec.code.file());
        self.watch.follow(files.chain(self.origin.config.as_deref()).map(PathBuf::from));
    }

    fn read_tables(&mut self) -> Result<(), ConfigError> {
        let Some(path) = &self.origin.config else { return Ok(()) };
        let draft = RawConfig::read(path, &self.origin.overrides)?;
        let rest = draft.apart_from_plugins();
        let (specs, problems) = draft.plugins();
        problems.into_result()?;
        if std::mem::replace(&mut self.origin.rest, rest) != self.origin.rest {
            tracing::info!(
                "The config has changed outside [[plugin]]. That takes effect when the crawl is next started.",
            );
        }
        self.tables = (specs, problems);
        Ok(())
    }

    /// Returns false if the files changed again meanwhile, and nothing was done.
    fn bring_up_to_date(&mut self, plugins: &PluginSet, recent: &RecentPages) -> bool {
        // A config that came through a pipe cannot be read twice.
        let is_pipe =
            self.origin.config.as_ref().is_some_and(|path| path.metadata().is_ok_and(|about| !about.is_file()));
        let complaint =
            if is_pipe { None } else { self.read_tables().err() }.map_or(String::new(), |refusal| refusal.to_string());
        self.follow_files();
        let (current, specs) = (plugins.slots(), self.tables.0.clone());
        let sources: Vec<_> = specs.iter().map(Source::read).collect();
        let is_newly_unreadable = |(spec, source): (&PluginSpec, &Result<Source, Problem>)| {
            source.is_err() && self.seen.get(&spec.name) != Some(&version(spec, ""))
        };
        let is_ominous = (!complaint.is_empty() && complaint != self.config_complaint)
            || specs.len() < current.len()
            || specs.iter().zip(&sources).any(is_newly_unreadable);
        if is_ominous && self.watch.changes_within(BENEFIT_OF_THE_DOUBT) {
            return false;
        }
        if !complaint.is_empty() && complaint != self.config_complaint {
            tracing::warn!("the edited config is refused, and the crawl goes on as it was.\n{complaint}");
        }
        self.config_complaint = complaint;

        let mut left: Vec<Option<&Arc<Slot>>> = current.iter().map(Some).collect();
        let (mut lineup, mut news) = (Vec::new(), Vec::new());
        for (place, (spec, source)) in specs.iter().zip(sources).enumerate() {
            // A plugin whose `name` or `path` was edited is known by its place.
            let is_unclaimed = |slot: &Arc<Slot>| specs.iter().all(|spec| spec.name != slot.name());
            let at = current.iter().position(|slot| slot.name() == spec.name);
            let at = at.or(current.get(place).is_some_and(is_unclaimed).then_some(place));
            let slot = at.and_then(|at| left[at].take());
            let replacement = self.consider(spec, source, slot.and_then(|slot| slot.active()), plugins, recent);
            let (replacement, line) = replacement.unzip();
            lineup.extend(replacement.or(slot.cloned()));
            news.extend(line.map(|line| (spec.name.clone(), line)));
        }
        for slot in left.into_iter().flatten() {
            match slot.active() {
                // Another worker may have added it.
                _ if !self.seen.contains_key(slot.name()) => lineup.push(Arc::clone(slot)),
                Some(plugin) if plugin.spec().swap == SwapPolicy::Never => lineup.push(Arc::clone(slot)),
                _ => news.push((slot.name().to_owned(), format!("Plugin `{}` is removed.", slot.name()))),
            }
        }
        self.seen.retain(|name, _| specs.iter().any(|spec| spec.name == *name));
        if !news.is_empty() || lineup.iter().zip(&*current).any(|(new, old)| !Arc::ptr_eq(new, old)) {
            plugins.replace(lineup);
        }
        news.into_iter().for_each(|(name, line)| tracing::info!(topic = "swap", plugin = name, "{line}"));
        true
    }

    /// The slot that takes the place of `current`'s, and the line that announces it. None if nothing changes.
    fn consider(
        &mut self,
        spec: &PluginSpec,
        source: Result<Source, Problem>,
        current: Option<&Arc<Plugin>>,
        plugins: &PluginSet,
        recent: &RecentPages,
    ) -> Option<(Arc<Slot>, String)> {
        let (name, offered) = (&spec.name, version(spec, source.as_ref().map_or("", |source| &source.hash)));
        if self.seen.insert(name.clone(), offered.clone()).as_ref() == Some(&offered) {
            return None;
        }
        if let Some(current) = current.filter(|current| version(current.spec(), current.hash()) == offered) {
            return Some((Slot::trusted(Arc::clone(current)), format!("Plugin `{name}` is as it was again.")));
        }
        if spec.swap == SwapPolicy::Never {
            tracing::info!(
                topic = "swap",
                plugin = name,
                "Plugin `{name}` has changed, and is left as it was: it has swap = \"never\"."
            );
            return None;
        }
        let refused = match current {
            Some(_) => format!("the new version of plugin `{name}` is refused, and the current one goes on"),
            None => format!("the new plugin `{name}` is refused"),
        };
        let start = Instant::now();
        let loaded =
            source.map_err(|problem| vec![problem]).and_then(|source| Plugin::load(spec, source, &plugins.sandbox));
        let candidate = loaded
            .map_err(|problems| {
                tracing::warn!(topic = "swap", plugin = name, "{refused}.\n{}", self.tables.1.to_error(&problems))
            })
            .map(Arc::new)
            .ok()?;
        let compiled_in = duration(start.elapsed());

        let pages = recent.pages_for(current.map_or(name.as_str(), |current| current.name()));
        let trial = DryRun::run(current.map(Arc::as_ref), &candidate, &pages);
        let what = match current {
            Some(current) => format!("is swapped from {} to {}", current.hash(), candidate.hash()),
            None => format!("is added as {}", candidate.hash()),
        };
        let line = format!("Plugin `{name}` {what}, loaded in {compiled_in}. {}", trial.report());
        match trial.objection() {
            _ if spec.swap == SwapPolicy::Force => Some((Slot::trusted(candidate), line)),
            None => Some((Slot::canary(candidate, current.cloned()), line)),
            Some(reason) => {
                tracing::warn!(
                    topic = "swap",
                    plugin = name,
                    "{refused}: {reason}. To use it anyway, add swap = \"force\" to its table."
                );
                None
            }
        }
    }
}
