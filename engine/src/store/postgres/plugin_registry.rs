//! Shares reloaded plugins between workers through the database. Every method blocks.

use std::sync::{Arc, Weak};

use anyhow::Result;

use super::connection::{Connection, RUNTIME};
use super::lease::{WorkerLease, lease_expired};
use crate::store::PluginRegistry;

/// The plugin registry of one shared run.
pub struct PostgresPluginRegistry {
    /// The store's connection for single statements.
    pub connection: Arc<Connection>,
    /// The lease is dropped with the store. A worker that joins again must get a new registry from its new store.
    pub worker_lease: Weak<WorkerLease>,
    /// The run's id in `runs`.
    pub run_id: i64,
}

impl PluginRegistry for PostgresPluginRegistry {
    fn latest_plugin_set(&self) -> Result<Option<String>> {
        if self.worker_lease.upgrade().is_none() {
            return Err(lease_expired().into());
        }
        let sql = "SELECT lineup FROM runs WHERE id = $1";
        let row = RUNTIME.block_on(self.connection.query_one(sql, &[&self.run_id]))?;
        Ok(row.get("lineup"))
    }

    fn publish(&self, expected: Option<&str>, plugin_set: &str, digest: &str) -> Result<bool> {
        let sql = "
            UPDATE runs SET lineup = $2, lineups = lineups || $3::text
            WHERE id = $1 AND (lineup IS NULL OR lineup = $4)
            RETURNING id";
        let row = RUNTIME.block_on(self.connection.query_opt(sql, &[&self.run_id, &plugin_set, &digest, &expected]))?;
        Ok(row.is_some())
    }

    fn code(&self, hash: &str) -> Result<Option<Vec<u8>>> {
        let sql = "SELECT code FROM plugins WHERE hash = $1";
        let row = RUNTIME.block_on(self.connection.query_opt(sql, &[&hash]))?;
        Ok(row.map(|row| row.get("code")))
    }

    fn store_code(&self, hash: &str, code: &[u8]) -> Result<()> {
        let sql = "INSERT INTO plugins VALUES ($1, $2) ON CONFLICT DO NOTHING";
        RUNTIME.block_on(self.connection.execute(sql, &[&hash, &code]))
    }
}
