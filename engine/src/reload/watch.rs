//! Detects changes to files. The watcher has no thread of its own: it sleeps and polls on the caller's thread.
//!
//! It checks each file ten times a second. Unlike the system's notifications, polling sees a write in place, a rename
//! over the file, a deleted folder and a switched symbolic link alike, and it works on network and container mounts.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// A file counts as fully written when it has not changed for this long.
const QUIET_PERIOD: Duration = Duration::from_millis(50);

/// The metadata that changes when a file is written or replaced.
#[derive(PartialEq)]
struct FileState {
    size: u64,
    modified: Option<SystemTime>,
    #[cfg(unix)]
    inode: u64,
    /// The status change time, which moves even when a tool preserves the modification time.
    #[cfg(unix)]
    ctime_seconds: i64,
    #[cfg(unix)]
    ctime_nanos: i64,
}

impl FileState {
    /// Returns `None` if the file is not there.
    fn read(path: &Path) -> Option<Self> {
        #[cfg(unix)]
        use std::os::unix::fs::MetadataExt;

        let metadata = path.metadata().ok()?;
        Some(Self {
            size: metadata.len(),
            modified: metadata.modified().ok(),
            #[cfg(unix)]
            inode: metadata.ino(),
            #[cfg(unix)]
            ctime_seconds: metadata.ctime(),
            #[cfg(unix)]
            ctime_nanos: metadata.ctime_nsec(),
        })
    }
}

/// Watches a set of files, which need not exist.
#[derive(Default)]
pub struct FileWatcher {
    /// Each file's state at the last poll.
    files: HashMap<PathBuf, Option<FileState>>,
}

impl FileWatcher {
    /// Watches these files in place of any others. Call it before reading them, so that no change is missed.
    pub fn set_files(&mut self, files: impl IntoIterator<Item = PathBuf>) {
        let mut previous = std::mem::take(&mut self.files);
        for path in files {
            // A file that was already watched keeps its state, so that a change since the last poll is still noticed.
            let state = previous.remove(&path).unwrap_or_else(|| FileState::read(&path));
            self.files.entry(path).or_insert(state);
        }
    }

    /// Watches one more file. Call it before reading the file, so that no change is missed.
    pub fn add_file(&mut self, path: &Path) {
        self.files.entry(path.to_owned()).or_insert_with(|| FileState::read(path));
    }

    /// Blocks until a file has changed and the writing has paused, and returns true. Returns false if none changes
    /// within `timeout`. It always waits for at least one poll.
    pub fn wait_for_change(&mut self, timeout: Duration) -> bool {
        let start = Instant::now();
        loop {
            std::thread::sleep(POLL_INTERVAL);
            if self.poll() {
                self.wait_until_quiet();
                return true;
            }
            if start.elapsed() >= timeout {
                return false;
            }
        }
    }

    fn wait_until_quiet(&mut self) {
        loop {
            std::thread::sleep(QUIET_PERIOD);
            if !self.poll() {
                return;
            }
        }
    }

    /// Updates the state of every file, and returns whether any has changed.
    pub fn poll(&mut self) -> bool {
        let mut has_changed = false;
        for (path, last_state) in &mut self.files {
            let state = FileState::read(path);
            if state != *last_state {
                *last_state = state;
                has_changed = true;
            }
        }
        has_changed
    }
}
