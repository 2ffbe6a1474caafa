//! Keeps the workers of one run on one plugin set. Each worker publishes a set that it has swapped to, and adopts a set
//! that another has published.
//!
//! The first exchange runs on the thread that calls [`start`], and later ones on the sharing thread. That thread learns
//! of the reloader thread's swaps, and of rollbacks, only by polling the plugin set.
//!
//! A set's description is a JSON array with a `[table, hash]` pair for each plugin. Workers compare its text and its
//! digest, so both must be the same on every machine.

use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use scrape_core::config::{Problem, Problems, RawConfig};
use scrape_core::text::hex;
use scrape_sandbox::{Plugin, PluginSet, Slot, Slots, Source};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::store::{Disconnected, PluginRegistry};

const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// How many bytes of a description's SHA-256 hash make its digest.
const DIGEST_BYTES: usize = 16;

/// What other workers need to know to load a plugin.
#[derive(Debug, PartialEq)]
struct PluginDescription {
    /// Its `[[plugin]]` table, which always has a name.
    table: Value,
    /// The hash under which the registry has its code.
    hash: String,
}

impl PluginDescription {
    fn from_plugin(plugin: &Plugin) -> Self {
        let spec = plugin.spec();
        let mut table: Value = serde_json::from_str(&spec.table_json).unwrap_or_default();
        table["name"] = plugin.name().into();
        // The file's folder may differ from one machine to another.
        if let Some(file_name) = spec.code.file().and_then(Path::file_name) {
            table["path"] = file_name.to_string_lossy().into();
        }
        table.sort_all_objects();
        // The plugin's config is set after the sort, so that its keys keep the order in which the plugin gets them.
        table["config"] = serde_json::from_str(&spec.config).unwrap_or_default();
        Self { table, hash: plugin.hash().to_owned() }
    }

    /// Returns whether the slot's active version is the one that is described.
    fn matches(&self, slot: &Slot) -> bool {
        slot.active().is_some_and(|plugin| Self::from_plugin(plugin) == *self)
    }
}

/// Returns the description of the active plugins in these slots.
fn describe(slots: &[Arc<Slot>]) -> String {
    let mut pairs = Vec::new();
    for plugin in slots.iter().filter_map(|slot| slot.active()) {
        let PluginDescription { table, hash } = PluginDescription::from_plugin(plugin);
        pairs.push(json!([table, hash]));
    }
    Value::Array(pairs).to_string()
}

/// Parses what [`describe`] has returned on another worker.
fn parse_description(description: &str) -> Result<Vec<PluginDescription>> {
    let pairs: Vec<(Value, String)> = serde_json::from_str(description)?;
    Ok(pairs.into_iter().map(|(table, hash)| PluginDescription { table, hash }).collect())
}

/// Adds what this worker has changed since `base` to the set that another has published. If both have changed one
/// plugin, this worker's version is kept.
fn merge(
    base: &[PluginDescription],
    local: Vec<PluginDescription>,
    mut published: Vec<PluginDescription>,
) -> Vec<PluginDescription> {
    let position_in = |list: &[PluginDescription], plugin: &PluginDescription| {
        list.iter().position(|other| other.table["name"] == plugin.table["name"])
    };
    published.retain(|plugin| position_in(base, plugin).is_none() || position_in(&local, plugin).is_some());

    for (local_position, plugin) in local.into_iter().enumerate() {
        if base.contains(&plugin) {
            continue;
        }
        match position_in(&published, &plugin) {
            Some(position) => published[position] = plugin,
            None => published.insert(local_position.min(published.len()), plugin),
        }
    }
    published
}

fn description_digest(description: &str) -> String {
    hex(&Sha256::digest(description)[..DIGEST_BYTES])
}

/// Returns the digest of a plugin set, which a worker presents when it joins a run.
pub fn digest(plugins: &PluginSet) -> String {
    description_digest(&describe(&plugins.slots()))
}

/// Adopts the run's current plugin set on the calling thread, which may have to compile plugins. Then starts the
/// sharing thread, which runs for as long as anything else holds `plugins`.
pub fn start(registry: Box<dyn PluginRegistry>, plugins: &Arc<PluginSet>) -> Result<()> {
    let mut sharer = Sharer { registry, last_local: describe(&plugins.slots()), last_published: None };
    sharer.store_code(&plugins.slots(), plugins)?;
    sharer.exchange(plugins)?;

    let plugins = Arc::downgrade(plugins);
    let span = tracing::Span::current();
    scrape_sandbox::thread_builder("sharer")
        .spawn(move || {
            let _entered = span.enter();
            // The crawl reports a lost database connection itself, and starts a new thread when it has rejoined.
            if let Err(error) = sharer.run(&plugins)
                && !error.is::<Disconnected>()
            {
                tracing::warn!("swaps are no longer shared: {error:#}");
            }
        })
        .context("cannot start a thread")?;
    Ok(())
}

/// The state of the sharing thread.
struct Sharer {
    registry: Box<dyn PluginRegistry>,
    /// The description of this worker's plugin set when it last had nothing to publish.
    last_local: String,
    /// The last description that this worker published or found in the registry.
    last_published: Option<String>,
}

impl Sharer {
    /// Polls until `plugins` has been dropped or the registry fails. It blocks, and is all that the thread does.
    fn run(mut self, plugins: &Weak<PluginSet>) -> Result<()> {
        loop {
            std::thread::sleep(POLL_INTERVAL);
            let Some(plugins) = plugins.upgrade() else { return Ok(()) };
            self.exchange(&plugins)?;
        }
    }

    /// Adopts what other workers have published, and then publishes this worker's own changes. If either the set or the
    /// registry changes meanwhile, the rest is left to the next exchange.
    fn exchange(&mut self, plugins: &PluginSet) -> Result<()> {
        let mut slots = plugins.slots();
        let has_own_change = describe(&slots) != self.last_local;

        if let Some(published) = self.registry.latest_plugin_set()?
            && self.last_published.as_ref() != Some(&published)
        {
            match self.adopt(plugins, &slots, &published) {
                Ok(Some(adopted)) => {
                    slots = adopted;
                    self.last_local = if has_own_change { published.clone() } else { describe(&slots) };
                }
                Ok(None) => return Ok(()),
                Err(error) if error.is::<Disconnected>() => return Err(error),
                Err(error) => tracing::warn!("another worker's plugins cannot be used here: {error:#}"),
            }
            // A set that cannot be used is remembered too, so that it is reported only once.
            self.last_published = Some(published);
        }

        if has_own_change {
            let local = describe(&slots);
            self.store_code(&slots, plugins)?;
            if self.registry.publish(self.last_published.as_deref(), &local, &description_digest(&local))? {
                self.last_published = Some(local.clone());
                self.last_local = local;
            }
        }
        Ok(())
    }

    /// Stores the code of each plugin whose files still hold the active version. After a rollback they hold another,
    /// but the active version was stored when it was first used.
    fn store_code(&self, slots: &[Arc<Slot>], plugins: &PluginSet) -> Result<()> {
        for plugin in slots.iter().filter_map(|slot| slot.active()) {
            let spec = plugin.spec();
            if spec.code.file().is_some()
                && let Ok(source) = Source::read(spec, &plugins.sandbox)
                && source.hash == plugin.hash()
            {
                self.registry.store_code(plugin.hash(), &source.into_code(spec))?;
            }
        }
        Ok(())
    }

    /// Takes up a published set with no dry run, and keeps this worker's own changes. It returns the new slots, or
    /// `None` if the set is no longer `current_slots`. If any plugin fails to load, nothing changes.
    fn adopt(&self, plugins: &PluginSet, current_slots: &Slots, published: &str) -> Result<Option<Slots>> {
        let base = parse_description(&self.last_local)?;
        let merged = merge(&base, parse_description(&describe(current_slots))?, parse_description(published)?);
        let mut new_slots = Vec::new();
        let mut swapped = Vec::new();
        for wanted in merged {
            if let Some(slot) = current_slots.iter().find(|slot| wanted.matches(slot)) {
                new_slots.push(Arc::clone(slot));
                continue;
            }

            let plugin = Arc::new(self.load(plugins, &wanted)?);
            let previous_slot = current_slots.iter().find(|slot| slot.name() == plugin.name());
            let previous = previous_slot.and_then(|slot| slot.active());
            swapped.push(Arc::clone(&plugin));
            new_slots.push(Slot::canary(plugin, previous.cloned()));
        }

        if !plugins.replace(current_slots, new_slots.clone()) {
            return Ok(None);
        }
        for plugin in swapped {
            let message = format!("Plugin `{}` is swapped to {}, as on another worker.", plugin.label(), plugin.hash());
            tracing::info!(topic = "swap", plugin = plugin.name(), "{message}");
        }
        Ok(Some(new_slots.into()))
    }

    /// Compiles another worker's plugin. The code of a plugin that has a file comes from the registry.
    fn load(&self, plugins: &PluginSet, wanted: &PluginDescription) -> Result<Plugin> {
        let config = json!({ "plugin": [wanted.table] });
        let (mut specs, problems) = RawConfig::from_json(Path::new(""), &config, &[])?.plugins();
        problems.check()?;
        let mut spec = specs.pop().context("its table is empty")?;
        // The table has no folder from which the label could come.
        if let Some(current) =
            plugins.slots().iter().filter_map(|slot| slot.active()).find(|plugin| plugin.name() == spec.name)
        {
            spec.label = current.label().to_owned();
        }

        let source = if spec.code.file().is_some() {
            let code = self.registry.code(&wanted.hash)?.context("its code is not in the database")?;
            Source::from_code(&spec, code, &plugins.sandbox)
        } else {
            Source::read(&spec, &plugins.sandbox)
        };
        let source = source.map_err(|problem| load_error(&[problem]))?;
        Plugin::load(&spec, source, &plugins.sandbox).map_err(|problems| load_error(&problems))
    }
}

/// Returns an error that lists the problems. It quotes no config, since the table is another worker's.
fn load_error(problems: &[Problem]) -> anyhow::Error {
    anyhow!(Problems::default().to_error(problems))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Parses a set such as `a1 b2`, in which each plugin is a name of one letter and then its hash.
    fn set(plugins: &str) -> Vec<PluginDescription> {
        let describe =
            |word: &str| PluginDescription { table: json!({ "name": word[..1] }), hash: word[1..].to_owned() };
        plugins.split_whitespace().map(describe).collect()
    }

    #[test]
    fn swaps_on_two_workers_at_once_are_both_kept() {
        for (local, published, expected) in [
            ("a1 b1", "b2 c1", "b2 c1"),
            ("a2 b1", "a1 b2", "a2 b2"),
            ("a2 b1", "a3 b1", "a2 b1"),
            ("a1 c1 b1", "a2 b1", "a2 c1 b1"),
            ("b1", "a1 b2 c1", "b2 c1"),
        ] {
            assert_eq!(merge(&set("a1 b1"), set(local), set(published)), set(expected), "{local} with {published}");
        }
    }
}
