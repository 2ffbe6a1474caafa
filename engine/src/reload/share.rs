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
use scrape_sandbox::{Plugin, PluginSet, Slot, Source};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::store::{Disconnected, PluginRegistry};

const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// How many bytes of a description's SHA-256 hash make its digest.
const DIGEST_BYTES: usize = 16;

/// What other workers need to know to load a plugin.
#[derive(PartialEq)]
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
    sharer.store_code(&plugins.slots())?;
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
    /// The description of this worker's plugin set at the last exchange.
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

    /// Publishes this worker's plugin set if it has changed. Otherwise adopts the registry's, if that has changed.
    fn exchange(&mut self, plugins: &PluginSet) -> Result<()> {
        let slots = plugins.slots();
        let published = self.registry.latest_plugin_set()?;
        let local = describe(&slots);

        if local != self.last_local {
            self.store_code(&slots)?;
            self.registry.publish(&local, &description_digest(&local))?;
            self.last_published = Some(local.clone());
            self.last_local = local;
            return Ok(());
        }

        let Some(published) = published else { return Ok(()) };
        if self.last_published.as_ref() == Some(&published) {
            return Ok(());
        }
        if let Err(error) = self.adopt(plugins, &published) {
            if error.is::<Disconnected>() {
                return Err(error);
            }
            tracing::warn!("another worker's plugins cannot be used here: {error:#}");
        }
        // A set that cannot be used is remembered too, so that it is reported only once.
        self.last_published = Some(published);
        self.last_local = describe(&plugins.slots());
        Ok(())
    }

    /// Stores the code of each plugin whose file still holds the active version. After a rollback the file holds
    /// another, but the active version was stored when it was first used.
    fn store_code(&self, slots: &[Arc<Slot>]) -> Result<()> {
        for plugin in slots.iter().filter_map(|slot| slot.active()) {
            let Some(path) = plugin.spec().code.file() else { continue };
            let Ok(code) = std::fs::read(path) else { continue };
            let file_hash = Source::from_code(plugin.spec(), code.clone()).hash;
            if file_hash == plugin.hash() {
                self.registry.store_code(plugin.hash(), &code)?;
            }
        }
        Ok(())
    }

    /// Replaces the plugin set with the described one, with no dry run. If any plugin fails to load, nothing changes.
    fn adopt(&self, plugins: &PluginSet, description: &str) -> Result<()> {
        let current_slots = plugins.slots();
        let mut new_slots = Vec::new();
        let mut swapped = Vec::new();
        for wanted in parse_description(description)? {
            if let Some(slot) = current_slots.iter().find(|slot| wanted.matches(slot)) {
                new_slots.push(Arc::clone(slot));
                continue;
            }

            let plugin = Arc::new(self.load(plugins, &wanted)?);
            let previous_slot = current_slots.iter().find(|slot| slot.name() == plugin.name());
            let previous = previous_slot.and_then(|slot| slot.active());
            swapped.push((plugin.name().to_owned(), wanted.hash));
            new_slots.push(Slot::canary(plugin, previous.cloned()));
        }

        plugins.replace(new_slots);
        for (name, hash) in swapped {
            tracing::info!(
                topic = "swap",
                plugin = name,
                "Plugin `{name}` is swapped to {hash}, as on another worker."
            );
        }
        Ok(())
    }

    /// Compiles another worker's plugin. The code of a plugin that has a file comes from the registry.
    fn load(&self, plugins: &PluginSet, wanted: &PluginDescription) -> Result<Plugin> {
        let config = json!({ "plugin": [wanted.table] });
        let (mut specs, problems) = RawConfig::from_json(Path::new(""), &config, &[])?.plugins();
        problems.check()?;
        let spec = specs.pop().context("its table is empty")?;

        let source = if spec.code.file().is_some() {
            let code = self.registry.code(&wanted.hash)?.context("its code is not in the database")?;
            Source::from_code(&spec, code)
        } else {
            Source::read(&spec).map_err(|problem| load_error(&[problem]))?
        };
        Plugin::load(&spec, source, &plugins.sandbox).map_err(|problems| load_error(&problems))
    }
}

/// Returns an error that lists the problems. It quotes no config, since the table is another worker's.
fn load_error(problems: &[Problem]) -> anyhow::Error {
    anyhow!(Problems::default().to_error(problems))
}
