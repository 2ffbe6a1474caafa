//! Writing a config that must not replace a file.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};

use super::errors::usage_error;

/// Fails with this advice if anything is at `path`.
pub fn check_absent(path: &Path, help: &str) -> Result<()> {
    if path.symlink_metadata().is_ok() {
        return Err(usage_error(format_args!("{} already exists", path.display()), help));
    }
    Ok(())
}

/// Writes a file, unless it exists already.
pub fn write(path: &Path, contents: &str) -> Result<()> {
    let written = File::create_new(path).and_then(|mut file| file.write_all(contents.as_bytes()));
    written.with_context(|| format!("cannot write {}", path.display()))
}
