//! The rules of the repository's layout that the compiler does not enforce. `docs/architecture.md` explains them.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

use crate::harness::repository;

/// The modules of `engine/src/`, from the lowest layer up. A module may import only from the layers before its own.
const LAYERS: &[&[&str]] = &[
    &["log", "net"],
    &["store"],
    &["monitor", "output", "reload", "revisit"],
    &["pipeline", "selection"],
    &["crawl", "demo", "repair", "replay", "survey"],
    &["job"],
    &["learn", "service"],
    &["api"],
    &["authoring", "report", "server"],
    &["cli"],
];

/// Returns every file and symbolic link under `folder`, apart from what builds and runs leave there.
fn files_under(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let entry = entry.unwrap();
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.starts_with('.') || ["target", "node_modules"].contains(&name.as_str()) {
            continue;
        }
        if entry.file_type().unwrap().is_dir() {
            files.extend(files_under(&entry.path()));
        } else {
            files.push(entry.path());
        }
    }
    files
}

fn layer_of(module: &str) -> usize {
    // The crate's root re-exports the types of `job`.
    let module = if module.starts_with(char::is_lowercase) { module } else { "job" };
    LAYERS.iter().position(|layer| layer.contains(&module)).unwrap_or_else(|| panic!("{module} is in no layer"))
}

#[test]
fn each_module_imports_only_from_lower_layers() {
    let source = repository().join("engine/src");
    let import = Regex::new(r"\bcrate::\{?(\w+)").unwrap();
    let mut imports_seen = 0;
    for path in files_under(&source) {
        let relative = path.strip_prefix(&source).unwrap().to_str().unwrap();
        let Some((module, _)) = relative.split_once('/') else { continue };
        for found in import.captures_iter(&fs::read_to_string(&path).unwrap()) {
            let imported = &found[1];
            assert!(imported == module || layer_of(imported) < layer_of(module), "{relative} imports {imported}");
            imports_seen += 1;
        }
    }
    assert!(imports_seen > 100);
}

#[test]
fn only_jobs_choose_a_store_and_only_commands_print_or_exit() {
    let source = repository().join("engine/src");
    let particular_store = Regex::new(r"store::(local|postgres)\b").unwrap();
    let process_wide_effect = Regex::new(r"eprintln!|io::stderr|process::exit|ExitCode|tokio::signal").unwrap();
    for path in files_under(&source) {
        let relative = path.strip_prefix(&source).unwrap().to_str().unwrap();
        let text = fs::read_to_string(&path).unwrap();
        let is_in = |places: &[&str]| places.iter().any(|place| relative.starts_with(place));
        assert!(is_in(&["store/", "job/"]) || !particular_store.is_match(&text), "{relative}");
        // A plugin's compiler writes its own errors to the user's stderr.
        assert!(
            is_in(&["cli/", "main.rs", "authoring/toolchains.rs"]) || !process_wide_effect.is_match(&text),
            "{relative}"
        );
    }
}

#[test]
fn a_checkout_needs_no_symbolic_link_and_no_module_is_borrowed_by_path() {
    let path_attribute = Regex::new(r"(?m)^\s*#\[path\b").unwrap();
    for path in files_under(repository()) {
        assert!(!path.is_symlink(), "{}", path.display());
        if path.extension().is_some_and(|extension| extension == "rs") {
            assert!(!path_attribute.is_match(&fs::read_to_string(&path).unwrap()), "{}", path.display());
        }
    }
}

#[test]
fn the_copies_that_packages_need_are_the_same_as_their_originals() {
    for (original, copy) in [
        ("wit/plugin.wit", "engine/crates/sandbox/wit/plugin.wit"),
        ("wit/plugin.wit", "plugin-sdk/rust/wit/plugin.wit"),
        ("configs/prices.toml", "engine/assets/prices.toml"),
        ("LICENSE-APACHE", "engine/LICENSE-APACHE"),
        ("LICENSE-MIT", "engine/LICENSE-MIT"),
    ] {
        let read = |path| fs::read(repository().join(path)).unwrap();
        assert!(read(original) == read(copy), "run: cp {original} {copy}");
    }
}
