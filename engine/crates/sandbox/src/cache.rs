//! Keeps compiled plugins in the user's cache folder. The cache only saves time: if it cannot be read or written, the
//! plugin is compiled again.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use scrape_core::disk::{self, Readers};
use scrape_core::text::hex;
use wasmtime::component::Component;
use wasmtime::{Engine, Result};

/// Above this size, the least recently used files are removed. Each build of a Python plugin adds tens of megabytes.
const MAX_CACHE_BYTES: u64 = 1 << 30;

/// Returns the cached component for the WebAssembly with this digest, or compiles and caches it.
pub fn get_or_compile(
    engine: &Engine,
    digest: &[u8],
    compile: impl FnOnce() -> Result<Component>,
) -> Result<Component> {
    let Some(folder) = disk::cache_folder() else { return compile() };
    let path = folder.join(file_name(engine, digest));

    if let Some(component) = load(engine, &path) {
        // If this fails, the file is merely pruned sooner.
        _ = mark_as_used(&path);
        return Ok(component);
    }

    let component = compile()?;
    // If this fails, the plugin is compiled again next time.
    _ = save(&component, &folder, &path);
    Ok(component)
}

/// Names a file after the WebAssembly and the engine's settings, since compiled code depends on both.
fn file_name(engine: &Engine, digest: &[u8]) -> String {
    let mut settings = DefaultHasher::new();
    engine.precompile_compatibility_hash().hash(&mut settings);
    format!("{}-{:016x}", hex(digest), settings.finish())
}

/// Updates a file's modification time, by which [`prune`] orders the files.
fn mark_as_used(path: &Path) -> io::Result<()> {
    // Windows changes a file's times only through a handle that may write.
    fs::File::options().write(true).open(path)?.set_modified(SystemTime::now())
}

/// Reads a file that [`save`] wrote, or returns `None` if it is missing or damaged.
#[allow(unsafe_code)]
fn load(engine: &Engine, path: &Path) -> Option<Component> {
    let file = fs::read(path).ok()?;
    let (compiled, checksum) = file.split_last_chunk()?;
    if crc32fast::hash(compiled) != u32::from_le_bytes(*checksum) {
        return None;
    }
    // SAFETY: These bytes are what `save` serialized. They come from the user's own cache, and the checksum shows that
    // they are complete.
    unsafe { Component::deserialize(engine, compiled) }.ok()
}

/// Writes a component and its checksum to `path`, and then prunes the cache in `folder`.
fn save(component: &Component, folder: &Path, path: &Path) -> Result<()> {
    let mut compiled = component.serialize()?;
    let checksum = crc32fast::hash(&compiled);
    compiled.extend(checksum.to_le_bytes());

    fs::create_dir_all(folder)?;
    // Several processes may compile the same plugin at once, so each writes a file of its own first.
    let temporary = disk::with_suffix(path, &format!(".{}", std::process::id()));
    disk::replace(&temporary, &compiled, Readers::OwnerOnly)?;
    disk::rename(&temporary, path)?;

    prune(folder, MAX_CACHE_BYTES)?;
    Ok(())
}

/// A file in the cache. Files are ordered from the least recently used.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct CachedFile {
    last_used: SystemTime,
    bytes: u64,
    path: PathBuf,
}

/// Keeps the most recently used files that fit in `max_bytes`, and removes the others.
fn prune(folder: &Path, max_bytes: u64) -> io::Result<()> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let metadata = entry.metadata()?;
        // Other parts of the engine keep folders in the cache, such as `survey/`.
        if metadata.is_dir() {
            continue;
        }
        files.push(CachedFile { last_used: metadata.modified()?, bytes: metadata.len(), path: entry.path() });
    }
    files.sort();

    let mut total_bytes = 0;
    for file in files.into_iter().rev() {
        total_bytes += file.bytes;
        if total_bytes > max_bytes {
            fs::remove_file(file.path)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    /// Creates a file of 10 bytes that was last used this many seconds ago.
    fn create_file(folder: &Path, name: &str, age_seconds: u64) -> PathBuf {
        let path = folder.join(name);
        fs::write(&path, [0; 10]).unwrap();
        let last_used = SystemTime::now() - Duration::from_secs(age_seconds);
        fs::File::open(&path).unwrap().set_modified(last_used).unwrap();
        path
    }

    #[test]
    fn a_full_cache_loses_its_least_recently_used_file() {
        let cache = tempfile::tempdir().unwrap();
        let oldest = create_file(cache.path(), "a", 3);
        let newest = create_file(cache.path(), "b", 1);
        let middle = create_file(cache.path(), "c", 2);

        prune(cache.path(), 25).unwrap();

        assert!(!oldest.exists());
        assert!(newest.exists());
        assert!(middle.exists());
    }

    #[test]
    fn a_folder_in_the_cache_is_kept_and_does_not_stop_the_pruning() {
        let cache = tempfile::tempdir().unwrap();
        let old_plugin = create_file(cache.path(), "plugin", 60);
        let survey = cache.path().join("survey");
        fs::create_dir(&survey).unwrap();
        let rules = create_file(&survey, "rules", 0);

        prune(cache.path(), 0).unwrap();

        assert!(rules.exists());
        assert!(!old_plugin.exists());
    }
}
