//! Where workers post the plugins that they have swapped to. Every method blocks.

use std::sync::{Arc, Weak};

use anyhow::Result;

use super::connection::{Link, RUNTIME};
use super::{Tenure, lapsed};
use crate::store::PluginRegistry;

pub struct PostgresPluginRegistry {
    pub(super) link: Arc<Link>,
    /// A worker that joins afresh has another board.
    pub(super) tenure: Weak<Tenure>,
    pub(super) run: i64,
}

impl PluginRegistry for PostgresPluginRegistry {
    fn latest_plugin_set(&self) -> Result<Option<String>> {
        self.tenure.upgrade().ok_or_else(lapsed)?;
        Ok(RUNTIME.block_on(self.link.one("SELECT lineup FROM runs WHERE id = $1", &[&self.run]))?.get(0))
    }

    fn publish(&self, lineup: &str, digest: &str) -> Result<()> {
        RUNTIME.block_on(self.link.run(
            "UPDATE runs SET lineup = $2, lineups = lineups || $3::text WHERE id = $1",
            &[&self.run, &lineup, &digest],
        ))
    }

    fn code(&self, hash: &str) -> Result<Option<Vec<u8>>> {
        Ok(RUNTIME.block_on(self.link.row("SELECT code FROM plugins WHERE hash = $1", &[&hash]))?.map(|row| row.get(0)))
    }

    fn store_code(&self, hash: &str, code: &[u8]) -> Result<()> {
        RUNTIME.block_on(self.link.run("INSERT INTO plugins VALUES ($1, $2) ON CONFLICT DO NOTHING", &[&hash, &code]))
    }
}
