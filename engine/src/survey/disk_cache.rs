//! Answers that are kept in the user's cache folder. It only saves requests: if it cannot be used, they are made again.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use scrape_core::disk;
use scrape_core::text::hex;

pub const FRESH: Duration = Duration::from_secs(7 * 86_400);

fn path(key: &str) -> Option<PathBuf> {
    let name = hex(&Sha256::digest(key)[..16]);
    Some(disk::cache_folder()?.join("survey").join(&name[..2]).join(name))
}

pub fn get<T: DeserializeOwned>(key: &str, max_age: Duration) -> Option<T> {
    let path = path(key)?;
    let age = path.metadata().ok()?.modified().ok()?.elapsed().unwrap_or_default();
    (age <= max_age).then(|| serde_json::from_slice(&fs::read(path).ok()?).ok())?
}

/// A file that is half written does not parse, and so counts as absent.
pub fn put(key: &str, value: &impl Serialize) -> Option<()> {
    let path = path(key)?;
    fs::create_dir_all(path.parent()?).and_then(|()| fs::write(&path, serde_json::to_vec(value)?)).ok()
}
