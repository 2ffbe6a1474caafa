//! Answers that are kept as JSON in the user's cache folder.
//!
//! The cache only saves requests: if it cannot be used, they are made again.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use scrape_core::disk;
use scrape_core::text::hex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

/// How long an answer is used before it is requested again: one week.
pub const MAX_AGE: Duration = Duration::from_secs(7 * 86_400);

/// How many bytes of a key's hash make up its file name.
const NAME_BYTES: usize = 16;

/// Returns the value that is stored for `key`, unless it is older than `max_age` or cannot be read.
pub fn get<T: DeserializeOwned>(key: &str, max_age: Duration) -> Option<T> {
    let path = path_for(key)?;
    let modified = path.metadata().ok()?.modified().ok()?;
    let age = modified.elapsed().unwrap_or_default();
    if age > max_age {
        return None;
    }
    let json = fs::read(path).ok()?;
    serde_json::from_slice(&json).ok()
}

/// Stores `value` for `key`, if it can.
pub fn put(key: &str, value: &impl Serialize) {
    let Some(path) = path_for(key) else { return };
    // A failure only costs a request later. A file that is half written does not parse, and so counts as absent.
    _ = write_json(&path, value);
}

fn write_json(path: &Path, value: &impl Serialize) -> io::Result<()> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)?;
    }
    fs::write(path, serde_json::to_vec(value)?)
}

/// Returns the file for `key`, or `None` if the user has no cache folder.
fn path_for(key: &str) -> Option<PathBuf> {
    let name = hex(&Sha256::digest(key)[..NAME_BYTES]);
    let folder = disk::cache_folder()?.join("survey").join(&name[..2]);
    Some(folder.join(name))
}
