//! Compiled plugins, kept in the user's cache folder. The cache only saves time: if it cannot be read or written, the
//! plugin is compiled again.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs};

use wasmtime::component::Component;
use wasmtime::{Engine, Result};

use crate::disk::{self, Readers};

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

pub fn get_or_compile(
    engine: &Engine,
    digest: &[u8],
    compile: impl FnOnce() -> Result<Component>,
) -> Result<Component> {
    let mut settings = DefaultHasher::new();
    engine.precompile_compatibility_hash().hash(&mut settings);
    let Some(path) = folder().map(|folder| folder.join(format!("{}-{:016x}", hex(digest), settings.finish()))) else {
        return compile();
    };
    if let Some(component) = load(engine, &path) {
        return Ok(component);
    }
    let component = compile()?;
    _ = save(&component, &path);
    Ok(component)
}

fn folder() -> Option<PathBuf> {
    let named = ["XDG_CACHE_HOME", "LOCALAPPDATA"]
        .into_iter()
        .filter_map(env::var_os)
        .map(PathBuf::from)
        .find(|path| path.is_absolute());
    Some(named.or_else(|| Some(env::home_dir()?.join(".cache")))?.join("scrape-engine"))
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
    Ok(fs::rename(own, path)?)
}
