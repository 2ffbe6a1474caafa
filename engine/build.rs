//! Lists the files of the plugin SDKs, so that the engine can embed them for `engine plugin new`.
//!
//! It writes `sdk_files.rs`, an array of each file's name and text. A name is the file's path inside `plugin-sdk/`, or
//! its path inside `engine/crates/` for the two crates on which the Rust SDK depends.

use std::fmt::Write as _;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

/// Cargo leaves a folder out of a package if it has a `Cargo.toml`, so a packaged SDK's manifests have this name.
const PACKAGED_MANIFEST: &str = "Cargo.toml.packaged";

fn main() -> io::Result<()> {
    let engine = folder_from_cargo("CARGO_MANIFEST_DIR");
    let mut files = Vec::new();

    // A package cannot reach outside its own folder, so `tests/install.sh` copies the files to `sdk/` before packaging.
    let packaged = engine.join("sdk");
    if packaged.is_dir() {
        list_files(&packaged, "", &mut files)?;
    } else {
        list_files(&engine.join("../plugin-sdk"), "", &mut files)?;
        list_files(&engine.join("crates/dom"), "dom/", &mut files)?;
        list_files(&engine.join("crates/values"), "values/", &mut files)?;
    }
    files.sort();

    let mut code = String::from("&[\n");
    for (name, path) in files {
        writeln!(code, "    ({name:?}, include_str!({path:?})),").map_err(io::Error::other)?;
    }
    code.push(']');
    fs::write(folder_from_cargo("OUT_DIR").join("sdk_files.rs"), code)
}

fn folder_from_cargo(variable: &str) -> PathBuf {
    env::var_os(variable).expect("Cargo sets this variable for every build script").into()
}

/// Adds the name and path of every source file under `folder`. Each name starts with `prefix`.
fn list_files(folder: &Path, prefix: &str, files: &mut Vec<(String, PathBuf)>) -> io::Result<()> {
    println!("cargo::rerun-if-changed={}", folder.display());
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().replace(PACKAGED_MANIFEST, "Cargo.toml");
        let is_made_by_a_tool = name.starts_with('.') || ["target", "__pycache__"].contains(&name.as_str());
        if is_made_by_a_tool {
            continue;
        }
        if entry.path().is_dir() {
            list_files(&entry.path(), &format!("{prefix}{name}/"), files)?;
        } else {
            files.push((format!("{prefix}{name}"), entry.path()));
        }
    }
    Ok(())
}
