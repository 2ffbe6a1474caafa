//! Reads the stored runs of a server's crawls, with few threads and one connection to each database.
//!
//! Readers of one database take turns, and so do those of all folders. A database that does not answer therefore delays
//! only its own crawls.

use std::sync::{Arc, Weak};

use anyhow::Result;
use scrape_core::config::{DatabaseUrl, State};
use tokio::runtime::Handle;
use tokio::sync::Semaphore;

use crate::store::{ReaderConnection, Runs, open_history};

/// How many reads may run at once in one place.
const READS_AT_ONCE: usize = 2;

/// One database, or all folders.
struct Place {
    database: Option<DatabaseUrl>,
    connection: ReaderConnection,
    turns: Arc<Semaphore>,
}

/// The places that are in use.
#[derive(Default)]
pub struct StateReaders(Vec<Weak<Place>>);

impl StateReaders {
    /// Returns the reader of one crawl's state.
    pub fn for_state(&mut self, state: &State) -> StateReader {
        let database = state.database.as_ref().map(|(url, _)| url.clone());
        self.0.retain(|place| place.strong_count() > 0);
        if let Some(place) = self.0.iter().filter_map(Weak::upgrade).find(|place| place.database == database) {
            return StateReader { state: state.clone(), place };
        }

        let turns = Arc::new(Semaphore::new(READS_AT_ONCE));
        let place = Arc::new(Place { database, connection: ReaderConnection::default(), turns });
        self.0.push(Arc::downgrade(&place));
        StateReader { state: state.clone(), place }
    }
}

/// Reads one crawl's state. It takes no lock on that state.
#[derive(Clone)]
pub struct StateReader {
    state: State,
    place: Arc<Place>,
}

impl StateReader {
    /// Opens the stored runs, whose methods block.
    pub fn open(&self) -> Result<Arc<dyn Runs>> {
        match &self.state.database {
            Some((url, crawl)) => Ok(self.place.connection.open_runs(url, crawl, &self.state.folder)),
            None => open_history(&self.state),
        }
    }

    /// Waits for its turn, and then calls `read` on a thread of `runtime` that may block.
    pub async fn read<T: Send + 'static>(
        &self,
        runtime: &Handle,
        read: impl Fn(&Arc<dyn Runs>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let turn = Arc::clone(&self.place.turns).acquire_owned().await?;
        let reader = self.clone();
        let read_in_turn = move || {
            let _turn = turn;
            let runs = reader.open()?;
            // The connection may have been closed while it was idle, or an old run removed while it was being read.
            read(&runs).or_else(|_| read(&runs))
        };
        runtime.spawn_blocking(read_in_turn).await?
    }
}
