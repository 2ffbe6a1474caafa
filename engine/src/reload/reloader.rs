//! The reloader thread's loop: it waits for a file to change, and then makes the plugin set match the config. An edit
//! that is refused leaves the crawl as it was, and is reported once.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::Duration;

use scrape_core::config::{ConfigError, PluginSpec, Problem, Problems, RawConfig, SwapPolicy};
use scrape_sandbox::{Plugin, PluginSet, Sandbox, Slot, Slots, Source};

use super::candidate::{Candidate, Replacement};
use super::trial::Neighbours;
use super::watch::FileWatcher;
use super::{Criteria, Origin};

/// How long to wait for another change when the files look as if they are still being written.
const DEBOUNCE: Duration = Duration::from_secs(1);

/// The state of the reloader thread. It is made on the thread that starts the run, and then moved.
pub struct Reloader {
    origin: Origin,
    /// The files that the config extended when it was last read.
    extended_files: Vec<PathBuf>,
    /// The files that scripts imported, or looked for, when they were last read.
    imported_files: Vec<PathBuf>,
    watcher: FileWatcher,
    criteria: Criteria,
    /// The `[[plugin]]` tables of the last valid config.
    specs: Vec<PluginSpec>,
    /// The text that `specs` came from, which error messages quote.
    config_sources: Problems,
    /// The version that each plugin's table and file last held, by name, so that none is tried or reported twice.
    seen_versions: HashMap<String, Version>,
    /// The error that has been reported for the config, for as long as the config has it.
    reported_config_error: Option<String>,
}

/// What tells one version of a plugin from another.
#[derive(Clone, PartialEq)]
struct Version {
    /// The hash of its code, or the reason why the code cannot be read.
    hash: String,
    /// Its table, as it is written in the config.
    table: String,
}

impl Version {
    fn from_plugin(plugin: &Plugin) -> Self {
        Self { hash: plugin.hash().to_owned(), table: plugin.spec().table_json.clone() }
    }

    fn from_source(spec: &PluginSpec, source: &Result<Source, Problem>) -> Self {
        let hash = match source {
            Ok(source) => source.hash.clone(),
            Err(problem) => problem.message().to_owned(),
        };
        Self { hash, table: spec.table_json.clone() }
    }
}

/// A message about a plugin, which is logged only once the new plugin set is in use.
struct Announcement {
    plugin: String,
    message: String,
}

impl Reloader {
    /// Returns a reloader that has already seen the active version of each plugin.
    pub fn new(origin: Origin, specs: Vec<PluginSpec>, plugins: &PluginSet, criteria: Criteria) -> Self {
        let mut seen_versions = HashMap::new();
        for plugin in plugins.slots().iter().filter_map(|slot| slot.active()) {
            seen_versions.insert(plugin.name().to_owned(), Version::from_plugin(plugin));
        }
        Self {
            origin,
            extended_files: Vec::new(),
            imported_files: Vec::new(),
            watcher: FileWatcher::default(),
            criteria,
            specs,
            config_sources: Problems::default(),
            seen_versions,
            reported_config_error: None,
        }
    }

    /// Reloads after each change, until `plugins` has been dropped. It blocks, and is all that the thread does.
    pub fn run(mut self, plugins: &Weak<PluginSet>) {
        // A file may have changed since the crawl read it.
        let mut needs_reload = true;
        loop {
            self.watch_files();
            // The watcher sleeps for one poll even with no timeout, so this loop does not spin.
            if self.watcher.wait_for_change(Duration::ZERO) {
                needs_reload = true;
            }
            let Some(plugins) = plugins.upgrade() else { return };
            if needs_reload && self.try_reload(&plugins) {
                needs_reload = false;
            }
        }
    }

    /// Watches the config, the files that it extends, the files that its plugin tables name, and their imports.
    fn watch_files(&mut self) {
        let plugin_files = self.specs.iter().filter_map(|spec| spec.code.file());
        let files = plugin_files.chain(self.origin.config.as_deref());
        let other_files = self.extended_files.iter().chain(&self.imported_files).cloned();
        self.watcher.set_files(files.map(PathBuf::from).chain(other_files));
    }

    /// Reads each plugin's code, and starts to watch the files that scripts import.
    fn read_sources(&mut self, plugins: &PluginSet) -> Vec<Result<Source, Problem>> {
        self.imported_files.clear();
        let mut note_import = |path: &Path| {
            self.watcher.add_file(path);
            self.imported_files.push(path.to_owned());
        };
        self.specs.iter().map(|spec| Source::read_noting_imports(spec, &plugins.sandbox, &mut note_import)).collect()
    }

    /// Reads the files and updates the plugin set. Returns false, with the set unchanged, if the files or the set
    /// changed again meanwhile.
    fn try_reload(&mut self, plugins: &PluginSet) -> bool {
        let config_error = self.read_config().err().map(|error| error.to_string());
        for spec in &mut self.specs {
            self.origin.repairs.lock().apply(spec);
        }
        self.watch_files();
        let current_slots = plugins.slots();
        let sources = self.read_sources(plugins);

        // A new error in the config, a table that has gone and a missing file may each mean that a write is not over.
        let new_config_error = if config_error == self.reported_config_error { None } else { config_error.as_deref() };
        let may_be_partial_write = new_config_error.is_some()
            || self.specs.len() < current_slots.len()
            || self.has_newly_unreadable_source(&sources);
        if may_be_partial_write && self.watcher.wait_for_change(DEBOUNCE) {
            return false;
        }

        if let Some(error) = new_config_error {
            tracing::warn!("the edited config is refused, and the crawl goes on as it was.\n{error}");
        }
        self.reported_config_error = config_error;

        let seen_before = self.seen_versions.clone();
        let is_updated = self.update_plugin_set(plugins, &current_slots, sources);
        if !is_updated {
            self.seen_versions = seen_before;
        }
        is_updated
    }

    /// Reads the plugin tables from the config file again. After an error, the last valid ones stay in use.
    fn read_config(&mut self) -> Result<(), ConfigError> {
        let Some(path) = &self.origin.config else { return Ok(()) };
        // A config that came through a pipe cannot be read twice.
        let is_pipe = path.metadata().is_ok_and(|metadata| !metadata.is_file());
        if is_pipe {
            return Ok(());
        }

        (_, self.extended_files) = RawConfig::recover(path);
        let raw_config = RawConfig::read(path, &self.origin.overrides)?;
        let other_settings = raw_config.non_plugin_settings();
        let (specs, problems) = raw_config.plugins();
        problems.check()?;

        if other_settings != self.origin.other_settings {
            self.origin.other_settings = other_settings;
            tracing::info!(
                "The config has changed outside [[plugin]]. That takes effect when the crawl is next started.",
            );
        }
        self.specs = specs;
        self.config_sources = problems;
        Ok(())
    }

    /// Returns whether any plugin's code cannot be read, and that has not been seen before.
    fn has_newly_unreadable_source(&self, sources: &[Result<Source, Problem>]) -> bool {
        self.specs.iter().zip(sources).any(|(spec, source)| {
            source.is_err() && self.seen_versions.get(&spec.name) != Some(&Version::from_source(spec, source))
        })
    }

    /// Replaces the plugin set, if the config asks for one that differs. `sources` has the code of each spec, in order.
    /// Returns false if the set is no longer `current_slots`, because another worker's swap has arrived.
    fn update_plugin_set(
        &mut self,
        plugins: &PluginSet,
        current_slots: &Slots,
        sources: Vec<Result<Source, Problem>>,
    ) -> bool {
        let specs = self.specs.clone();
        // Each slot is taken out of this list by the spec that describes it.
        let mut unclaimed: Vec<Option<&Arc<Slot>>> = current_slots.iter().map(Some).collect();
        let mut new_slots = Vec::new();
        let mut announcements = Vec::new();

        for (position, (spec, source)) in specs.iter().zip(sources).enumerate() {
            let slot = find_slot(current_slots, &specs, position).and_then(|index| unclaimed[index].take());
            let current = slot.and_then(|slot| slot.active());
            let neighbours =
                Neighbours { above: active(&new_slots), below: active(unclaimed.iter().flatten().copied()) };
            if let Some(replacement) = self.replacement_for(spec, source, current, &neighbours, &plugins.sandbox) {
                new_slots.push(replacement.slot);
                announcements.push(Announcement { plugin: spec.name.clone(), message: replacement.message });
            } else if let Some(slot) = slot {
                new_slots.push(Arc::clone(slot));
            }
        }

        for slot in unclaimed.into_iter().flatten() {
            if self.keeps_without_table(slot) {
                new_slots.push(Arc::clone(slot));
            } else {
                let plugin = slot.name().to_owned();
                let label = slot.active().map_or(slot.name(), |active| active.label());
                let message = format!("Plugin `{label}` is removed.");
                announcements.push(Announcement { plugin, message });
            }
        }
        self.seen_versions.retain(|name, _| specs.iter().any(|spec| spec.name == *name));

        let is_reordered = new_slots.iter().zip(current_slots.iter()).any(|(new, old)| !Arc::ptr_eq(new, old));
        let has_changed = !announcements.is_empty() || is_reordered;
        if has_changed && !plugins.replace(current_slots, new_slots) {
            return false;
        }
        for Announcement { plugin, message } in announcements {
            tracing::info!(topic = "swap", plugin, "{message}");
        }
        true
    }

    /// Returns whether a plugin stays in the set although the config has no table for it.
    fn keeps_without_table(&self, slot: &Slot) -> bool {
        // If this worker's config did not have it before either, another worker may have added it.
        let was_in_config = self.seen_versions.contains_key(slot.name());
        let never_swaps = slot.active().is_some_and(|plugin| plugin.spec().swap == SwapPolicy::Never);
        !was_in_config || never_swaps
    }

    /// Returns what is to replace the `current` version of a plugin, or `None` if it is unchanged or the new version is
    /// refused.
    fn replacement_for(
        &mut self,
        spec: &PluginSpec,
        source: Result<Source, Problem>,
        current: Option<&Arc<Plugin>>,
        neighbours: &Neighbours,
        sandbox: &Sandbox,
    ) -> Option<Replacement> {
        let PluginSpec { name, label, .. } = spec;
        let version = Version::from_source(spec, &source);
        if self.seen_versions.get(name) == Some(&version) {
            return None;
        }
        self.seen_versions.insert(name.clone(), version.clone());

        // An edit has been undone, so the files match the running version again.
        if let Some(current) = current
            && Version::from_plugin(current) == version
        {
            let message = format!("Plugin `{label}` is as it was again.");
            return Some(Replacement { slot: Slot::trusted(Arc::clone(current)), message });
        }
        if spec.swap == SwapPolicy::Never {
            tracing::info!(
                topic = "swap",
                plugin = name,
                "Plugin `{label}` has changed, and is left as it was: it has swap = \"never\"."
            );
            return None;
        }

        let candidate = Candidate::load(spec, source, current, sandbox, &self.config_sources)?;
        candidate.evaluate(&self.criteria, neighbours)
    }
}

/// Returns the active version of each of these plugins.
pub(super) fn active<'a>(slots: impl IntoIterator<Item = &'a Arc<Slot>>) -> Vec<Arc<Plugin>> {
    slots.into_iter().filter_map(|slot| slot.active()).cloned().collect()
}

/// Returns the index of the slot that the spec at `position` describes, or `None` if that plugin is new.
fn find_slot(slots: &[Arc<Slot>], specs: &[PluginSpec], position: usize) -> Option<usize> {
    let name = &specs[position].name;
    if let Some(index) = slots.iter().position(|slot| slot.name() == name) {
        return Some(index);
    }

    // A plugin whose `name` or `path` was edited is recognised by its position.
    let slot = slots.get(position)?;
    let belongs_to_another_spec = specs.iter().any(|spec| spec.name == slot.name());
    if belongs_to_another_spec { None } else { Some(position) }
}
