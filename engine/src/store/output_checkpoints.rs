//! The interface through which outputs keep their checkpoints, whether or not a run is open.

use std::sync::Arc;

use anyhow::Result;
use scrape_core::config::State;
use tokio::runtime::Handle;

use super::{OutputCheckpoint, Store, local};

/// The checkpoints of one crawl's outputs. Every method blocks.
pub trait OutputCheckpoints: Send + Sync {
    /// Returns the checkpoint that was saved last under this name.
    fn load(&self, name: &str) -> Result<Option<OutputCheckpoint>>;

    /// Saves a checkpoint durably.
    fn save(&self, name: &str, checkpoint: &OutputCheckpoint) -> Result<()>;
}

/// The checkpoints as an open run sees them.
struct OpenRunCheckpoints<S> {
    store: Arc<S>,
    runtime: Handle,
}

impl<S: Store> OutputCheckpoints for OpenRunCheckpoints<S> {
    fn load(&self, name: &str) -> Result<Option<OutputCheckpoint>> {
        self.runtime.block_on(self.store.output_checkpoint(name))
    }

    fn save(&self, name: &str, checkpoint: &OutputCheckpoint) -> Result<()> {
        self.runtime.block_on(self.store.save_output_checkpoint(name, checkpoint))
    }
}

/// Returns the checkpoints of the store that a run has open.
pub fn output_checkpoints_of<S: Store>(store: &Arc<S>, runtime: &Handle) -> Arc<dyn OutputCheckpoints> {
    Arc::new(OpenRunCheckpoints { store: Arc::clone(store), runtime: runtime.clone() })
}

/// Opens a crawl's checkpoints without opening a run. It fails if the crawl is running.
pub fn open_output_checkpoints(state: &State) -> Result<Arc<dyn OutputCheckpoints>> {
    match &state.database {
        #[cfg(feature = "postgres")]
        Some((address, crawl)) => super::postgres::open_output_checkpoints(address, crawl, &state.folder),
        #[cfg(not(feature = "postgres"))]
        Some(_) => anyhow::bail!("this build of the engine cannot use PostgreSQL"),
        None => local::open_output_checkpoints(&state.folder),
    }
}
