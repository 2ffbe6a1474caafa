//! Builds the plugin in a folder, and finds out whether it needs building. A build that fails leaves the last
//! `plugin.wasm` in place.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use scrape_core::disk::{self, Readers};

use super::{Language, WASM_FILE_NAME, files, toolchains};

const SOURCE_EXTENSIONS: [&str; 10] = ["rs", "py", "js", "mjs", "ts", "mts", "c", "h", "go", "wit"];
/// The folders that hold build results, installed packages and test data, and so no sources.
const IGNORED_NAMES: [&str; 5] = ["target", "node_modules", "fixtures", "__pycache__", "venv"];

/// Builds the plugin and replaces its `plugin.wasm` in one step, which a running crawl then picks up.
pub fn build(folder: &Path, language: Language) -> Result<()> {
    let folder = std::path::absolute(folder)?;
    if is_sdk_missing(&folder, language) {
        files::write_sdk(&folder, language)?;
    }

    let temporary = folder.join(format!(".{WASM_FILE_NAME}.{}", std::process::id()));
    let compiled = compile_and_read(&folder, language, &temporary);
    // A toolchain that fails may still have left a file.
    disk::if_present(fs::remove_file(&temporary))?;
    let wasm = compiled?;

    let path = folder.join(WASM_FILE_NAME);
    disk::replace(&path, &wasm, Readers::Anyone).with_context(|| format!("cannot write {}", path.display()))
}

/// Returns whether the plugin needs an `sdk` folder and has none. A Rust plugin may get the SDK from elsewhere.
fn is_sdk_missing(folder: &Path, language: Language) -> bool {
    if folder.join("sdk").exists() {
        return false;
    }
    if language != Language::Rust {
        return true;
    }
    let manifest = fs::read_to_string(folder.join("Cargo.toml")).unwrap_or_default();
    manifest.contains("\"sdk/rust\"")
}

fn compile_and_read(folder: &Path, language: Language, output: &Path) -> Result<Vec<u8>> {
    toolchains::compile(folder, language, output)?;
    Ok(fs::read(output)?)
}

/// Returns whether the plugin has never been built, or has a source file that is newer than its build.
pub fn is_stale(folder: &Path) -> bool {
    let Some(built_at) = modified_time(&folder.join(WASM_FILE_NAME)) else { return true };
    sources(folder).iter().filter_map(|source| modified_time(source)).any(|modified_at| modified_at > built_at)
}

fn modified_time(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.modified().ok()
}

/// Returns the plugin's source files, in no particular order. It skips whatever is hidden or cannot be read.
pub fn sources(folder: &Path) -> Vec<PathBuf> {
    let mut sources = Vec::new();
    let mut pending_folders = vec![folder.to_owned()];
    while let Some(current) = pending_folders.pop() {
        let Ok(entries) = fs::read_dir(current) else { continue };
        for entry in entries.filter_map(Result::ok) {
            let name = entry.file_name().to_string_lossy().into_owned();
            if name.starts_with('.') || IGNORED_NAMES.contains(&name.as_str()) {
                continue;
            }
            if entry.file_type().is_ok_and(|file_type| file_type.is_dir()) {
                pending_folders.push(entry.path());
            } else if is_source_name(&name) {
                sources.push(entry.path());
            }
        }
    }
    sources
}

fn is_source_name(name: &str) -> bool {
    match name.rsplit_once('.') {
        // Any other TOML file is likely to be a crawl's config.
        Some((_, "toml")) => name == "Cargo.toml",
        Some(("go", "mod")) => true,
        Some((_, extension)) => SOURCE_EXTENSIONS.contains(&extension),
        None => false,
    }
}
