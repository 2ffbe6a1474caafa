//! Compiled plugins, kept in the user's cache folder. The cache only saves time: if it cannot be read or written, the
//! plugin is compiled again.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::time::SystemTime;
use std::{fs, io};

use wasmtime::component::Component;
use wasmtime::{Engine, Result};

use scrape_core::disk::{self, Readers};
use scrape_core::text::hex;

/// Past this, the files that were used longest ago are removed. Each build of a Python plugin adds tens of megabytes.
const MAX_BYTES: u64 = 1 << 30;

pub fn get_or_compile(
    engine: &Engine,
    digest: &[u8],
    compile: impl FnOnce() -> Result<Component>,
) -> Result<Component> {
    let mut settings = DefaultHasher::new();
    engine.precompile_compatibility_hash().hash(&mut settings);
    let Some(path) =
        disk::cache_folder().map(|folder| folder.join(format!("{}-{:016x}", hex(digest), settings.finish())))
    else {
        return compile();
    };
    if let Some(component) = load(engine, &path) {
        _ = fs::File::open(&path).and_then(|file| file.set_modified(SystemTime::now()));
        return Ok(component);
    }
    let component = compile()?;
    _ = save(&component, &path);
    Ok(component)
}

#[allow(unsafe_code)]
fn load(engine: &Engine, path: &Path) -> Option<Component> {
    let file = fs::read(path).ok()?;
    let (compiled, checksum) = file.split_last_chunk()?;
    if crc32fast::hash(compiled) != u32::from_le_bytes(*checksum) {
        return None;
    }
    // SAFETY: these bytes are what `save` serialized. They are in the user's own cache, and the checksum shows them whole.
    unsafe { Component::deserialize(engine, compiled) }.ok()
}

fn save(component: &Component, path: &Path) -> Result<()> {
    let mut compiled = component.serialize()?;
    compiled.extend(crc32fast::hash(&compiled).to_le_bytes());
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    // Several engines may compile the same plugin at once.
    let own = disk::with_suffix(path, &format!(".{}", std::process::id()));
    disk::replace(&own, &compiled, Readers::OwnerOnly)?;
    fs::rename(own, path)?;
    Ok(prune(path.parent().unwrap_or(path), MAX_BYTES)?)
}

fn prune(folder: &Path, limit: u64) -> io::Result<()> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let (path, about) = entry.and_then(|entry| Ok((entry.path(), entry.metadata()?)))?;
        // Other parts of the engine keep folders in the cache, such as `survey/`.
        if about.is_dir() {
            continue;
        }
        files.push((about.modified()?, about.len(), path));
    }
    files.sort();
    let mut total = 0;
    for (_, length, path) in files.into_iter().rev() {
        total += length;
        if total > limit {
            fs::remove_file(path)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_full_cache_loses_what_was_used_longest_ago() {
        let folder = tempfile::tempdir().unwrap();
        let files = [("a", 3), ("b", 1), ("c", 2)].map(|(name, age)| (folder.path().join(name), age));
        for (path, age) in &files {
            fs::write(path, [0; 10]).unwrap();
            fs::File::open(path).unwrap().set_modified(SystemTime::now() - Duration::from_secs(*age)).unwrap();
        }
        prune(folder.path(), 25).unwrap();
        assert_eq!(files.map(|(path, _)| path.exists()), [false, true, true]);
    }

    #[test]
    fn a_folder_in_the_cache_is_kept_and_does_not_stop_the_pruning() {
        let cache = tempfile::tempdir().unwrap();
        let old_plugin = cache.path().join("plugin");
        fs::write(&old_plugin, [0; 10]).unwrap();
        fs::File::open(&old_plugin).unwrap().set_modified(SystemTime::now() - Duration::from_secs(60)).unwrap();
        let survey = cache.path().join("survey");
        fs::create_dir(&survey).unwrap();
        fs::write(survey.join("rules"), [0; 10]).unwrap();

        prune(cache.path(), 0).unwrap();

        assert!(survey.join("rules").exists());
        assert!(!old_plugin.exists());
    }
}
