//! Noticing that files have changed.
//!
//! It looks at each file ten times a second. Unlike the system's notifications, that sees a write in place, a rename over
//! the file, a deleted folder and a switched symbolic link alike, and works on network and container mounts.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

const POLL: Duration = Duration::from_millis(100);
/// A file counts as written when it has been still for this long.
const SETTLE: Duration = Duration::from_millis(50);

/// None for a file that is not there.
type Stamp = Option<(u64, Option<SystemTime>, [i64; 3])>;

fn stamp(path: &Path) -> Stamp {
    let about = path.metadata().ok()?;
    #[cfg(unix)]
    let identity = {
        use std::os::unix::fs::MetadataExt;
        [about.ino() as i64, about.ctime(), about.ctime_nsec()]
    };
    #[cfg(not(unix))]
    let identity = [0; 3];
    Some((about.len(), about.modified().ok(), identity))
}

#[derive(Default)]
pub struct FileWatcher(HashMap<PathBuf, Stamp>);

impl FileWatcher {
    /// Watches these files in place of any others. Call it before reading them, so that no change is missed.
    pub fn follow(&mut self, files: impl IntoIterator<Item = PathBuf>) {
        let mut known = std::mem::take(&mut self.0);
        for path in files {
            let seen = known.remove(&path).unwrap_or_else(|| stamp(&path));
            self.0.entry(path).or_insert(seen);
        }
    }

    fn has_changed_after(&mut self, wait: Duration) -> bool {
        std::thread::sleep(wait);
        let mut changed = false;
        for (path, seen) in &mut self.0 {
            let now = stamp(path);
            changed |= std::mem::replace(seen, now) != now;
        }
        changed
    }

    /// Returns true once a file has changed and then been left alone for a moment, or false after `patience`.
    pub fn changes_within(&mut self, patience: Duration) -> bool {
        let start = Instant::now();
        while !self.has_changed_after(POLL) {
            if start.elapsed() >= patience {
                return false;
            }
        }
        while self.has_changed_after(SETTLE) {}
        true
    }
}
