//! Keeps the workers of one run on one lineup: each posts a lineup that it has swapped to, and takes up any other's.

use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::store::{Disconnected, PluginRegistry};
use scrape_core::config::{Problems, RawConfig};
use scrape_core::text::hex;
use scrape_sandbox::{Plugin, PluginSet, Slot, Source};

const POLL: Duration = Duration::from_millis(500);

/// Each plugin's table, with its name, and its hash.
type Lineup = Vec<(Value, String)>;

fn entry(plugin: &Plugin) -> (Value, String) {
    let mut table: Value = serde_json::from_str(&plugin.spec().written).unwrap_or_default();
    table["name"] = plugin.name().into();
    // Where a file is on one machine is no matter to another.
    if let Some(name) = plugin.spec().code.file().and_then(Path::file_name) {
        table["path"] = name.to_string_lossy().into();
    }
    table.sort_all_objects();
    table["config"] = serde_json::from_str(&plugin.spec().config).unwrap_or_default();
    (table, plugin.hash().to_owned())
}

fn describe(slots: &[Arc<Slot>]) -> String {
    serde_json::json!(slots.iter().filter_map(|slot| slot.active()).map(|plugin| entry(plugin)).collect::<Lineup>())
        .to_string()
}

fn digest_of(lineup: &str) -> String {
    hex(&Sha256::digest(lineup)[..16])
}

pub fn digest(plugins: &PluginSet) -> String {
    digest_of(&describe(&plugins.slots()))
}

struct Sharer {
    board: Box<dyn PluginRegistry>,
    /// As they were when last looked at.
    own: String,
    posted: Option<String>,
}

impl Sharer {
    /// A version that has been rolled back to was kept when it was first used.
    fn keep_code(&self, slots: &[Arc<Slot>]) -> Result<()> {
        for plugin in slots.iter().filter_map(|slot| slot.active()) {
            let code = plugin.spec().code.file().and_then(|path| std::fs::read(path).ok());
            let is_same = |code: &Vec<u8>| Source::from_code(plugin.spec(), code.clone()).hash == plugin.hash();
            code.filter(is_same).map_or(Ok(()), |code| self.board.store_code(plugin.hash(), &code))?;
        }
        Ok(())
    }

    fn load(&self, plugins: &PluginSet, table: &Value, hash: &str) -> Result<Plugin> {
        let (mut specs, problems) =
            RawConfig::from_json(Path::new(""), &serde_json::json!({ "plugin": [table] }), &[])?.plugins();
        problems.into_result()?;
        let spec = specs.pop().context("its table is empty")?;
        let source = match spec.code.file() {
            Some(_) => Ok(Source::from_code(&spec, self.board.code(hash)?.context("its code is not in the database")?)),
            None => Source::read(&spec).map_err(|problem| vec![problem]),
        };
        source
            .and_then(|source| Plugin::load(&spec, source, &plugins.sandbox))
            .map_err(|problems| anyhow!(Problems::default().to_error(&problems)))
    }

    fn take_up(&self, plugins: &PluginSet, lineup: &str) -> Result<()> {
        let (current, mut slots, mut news) = (plugins.slots(), Vec::new(), Vec::new());
        for wanted @ (table, hash) in &serde_json::from_str::<Lineup>(lineup)? {
            if let Some(slot) = current.iter().find(|slot| slot.active().is_some_and(|plugin| entry(plugin) == *wanted))
            {
                slots.push(Arc::clone(slot));
                continue;
            }
            let plugin = Arc::new(self.load(plugins, table, hash)?);
            let previous = current.iter().find(|slot| slot.name() == plugin.name()).and_then(|slot| slot.active());
            news.push((plugin.name().to_owned(), hash.clone()));
            slots.push(Slot::canary(plugin, previous.cloned()));
        }
        plugins.replace(slots);
        news.into_iter().for_each(|(name, hash)| {
            tracing::info!(topic = "swap", plugin = name, "Plugin `{name}` is swapped to {hash}, as on another worker.")
        });
        Ok(())
    }

    fn exchange(&mut self, plugins: &PluginSet) -> Result<()> {
        let (slots, posted) = (plugins.slots(), self.board.latest_plugin_set()?);
        let own = describe(&slots);
        if own != self.own {
            self.keep_code(&slots)?;
            self.board.publish(&own, &digest_of(&own))?;
            (self.posted, self.own) = (Some(own.clone()), own);
        } else if let Some(lineup) = posted.filter(|posted| Some(posted) != self.posted.as_ref()) {
            match self.take_up(plugins, &lineup) {
                Err(error) if error.is::<Disconnected>() => return Err(error),
                Err(error) => tracing::warn!("another worker's plugins cannot be used here: {error:#}"),
                Ok(()) => {}
            }
            (self.posted, self.own) = (Some(lineup), describe(&plugins.slots()));
        }
        Ok(())
    }

    fn run(mut self, plugins: &Weak<PluginSet>) -> Result<()> {
        loop {
            std::thread::sleep(POLL);
            let Some(plugins) = plugins.upgrade() else { return Ok(()) };
            self.exchange(&plugins)?;
        }
    }
}

/// Takes up the run's present lineup, and follows it for as long as anything else holds `plugins`.
pub fn start(board: Box<dyn PluginRegistry>, plugins: &Arc<PluginSet>) -> Result<()> {
    let mut sharer = Sharer { board, own: describe(&plugins.slots()), posted: None };
    sharer.keep_code(&plugins.slots())?;
    sharer.exchange(plugins)?;
    let plugins = Arc::downgrade(plugins);
    // The crawl reports a database that is lost, and starts this afresh.
    let span = tracing::Span::current();
    let share = move || {
        let _entered = span.enter();
        sharer
            .run(&plugins)
            .err()
            .filter(|error| !error.is::<Disconnected>())
            .map(|error| tracing::warn!("swaps are no longer shared: {error:#}"))
    };
    scrape_sandbox::thread("sharer").spawn(share).map(drop).context("cannot start a thread")
}
