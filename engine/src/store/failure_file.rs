//! A small file in the state folder, for a failure that cannot be stored with a run: the disk is full, or the state
//! cannot be opened.
//!
//! The file is created ahead of time and overwritten in place, because a full disk has no room for a new one.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use scrape_core::disk;

/// How much room the file keeps. What is not in use is filled with spaces.
const RESERVED_BYTES: usize = 16 * 1024;

fn path(folder: &Path) -> PathBuf {
    folder.join("failure")
}

/// Creates the file, with no text, unless it exists.
pub(super) fn reserve(folder: &Path) -> Result<()> {
    if path(folder).exists() { Ok(()) } else { write(folder, "") }
}

/// Returns the file's text, if it has any.
pub fn read(folder: &Path) -> Result<Option<String>> {
    let path = path(folder);
    let bytes = disk::if_present(fs::read(&path)).with_context(|| format!("cannot read {}", path.display()))?;
    let text = String::from_utf8_lossy(&bytes.unwrap_or_default()).trim().to_owned();
    Ok(if text.is_empty() { None } else { Some(text) })
}

/// Replaces the file's text. This is not atomic, so a crash may leave a part of each text.
pub fn write(folder: &Path, text: &str) -> Result<()> {
    let path = path(folder);
    overwrite(&path, text).with_context(|| format!("cannot write {}", path.display()))
}

fn overwrite(path: &Path, text: &str) -> io::Result<()> {
    disk::create_parent_dir(path)?;
    let mut file = File::options().write(true).create(true).truncate(false).open(path)?;
    let mut bytes = text.as_bytes().to_vec();
    bytes.resize(bytes.len().max(RESERVED_BYTES), b' ');
    file.write_all(&bytes)?;
    file.set_len(bytes.len() as u64)?;
    file.sync_data()
}
