//! What `engine plugin new` writes. The SDKs are inside the binary, so a plugin needs no checkout and no registry.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use scrape_core::disk::create_parent_dir;
use scrape_sandbox::{FIRST_WIT, WIT};

use super::Language;

/// The name and text of each file of the SDKs and templates. `build.rs` lists them.
const EMBEDDED: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/sdk_files.rs"));

/// Where the Rust SDK's manifest finds the DOM crate in the engine's repository.
const DOM_IN_REPOSITORY: &str = "../../engine/crates/dom";
/// Where it finds that crate in a plugin's folder.
const DOM_IN_PLUGIN: &str = "../dom";

/// An embedded file or folder, and the path that it gets in a plugin's folder. A folder's names end in `/`.
struct Placement {
    from: &'static str,
    to: &'static str,
}

const IN_EVERY_PLUGIN: &[Placement] = &[
    Placement { from: "templates/gitignore", to: ".gitignore" },
    Placement { from: "templates/example.html", to: "fixtures/example.html" },
    Placement { from: "templates/example.expected.json", to: "fixtures/example.expected.json" },
];

fn sdk(language: Language) -> &'static [Placement] {
    match language {
        Language::Rust => &[
            Placement { from: "rust/", to: "sdk/rust/" },
            Placement { from: "rust-macros/", to: "sdk/rust-macros/" },
            Placement { from: "dom/", to: "sdk/dom/" },
        ],
        Language::Python => &[Placement { from: "python/", to: "sdk/" }],
        Language::Js => &[Placement { from: "js/", to: "sdk/" }],
        Language::C => &[Placement { from: "c/", to: "sdk/" }],
    }
}

fn template(language: Language) -> &'static [Placement] {
    match language {
        Language::Rust => &[
            Placement { from: "templates/rust/Cargo.toml.in", to: "Cargo.toml" },
            Placement { from: "templates/rust/lib.rs", to: "src/lib.rs" },
        ],
        Language::Python => &[Placement { from: "templates/python/", to: "" }],
        Language::Js => &[Placement { from: "templates/js/", to: "" }],
        Language::C => &[Placement { from: "templates/c/", to: "" }],
    }
}

/// Writes a new plugin into `folder`, which must be empty or not exist.
pub fn scaffold(folder: &Path, language: Language) -> Result<()> {
    write_embedded(folder, template(language))?;
    write_embedded(folder, IN_EVERY_PLUGIN)?;
    write_sdk(folder, language)
}

/// Writes a plugin's `sdk` folder: its language's helper, and the WIT interface.
pub(super) fn write_sdk(folder: &Path, language: Language) -> Result<()> {
    write_embedded(folder, sdk(language))?;
    let wit = match language {
        // The Rust SDK has its own copy of the interface.
        Language::Rust => return Ok(()),
        Language::Python => WIT,
        // Code in these languages names the version in each import.
        Language::Js | Language::C => FIRST_WIT,
    };
    write_file(&folder.join("sdk/wit/plugin.wit"), wit)
}

fn write_embedded(folder: &Path, placements: &[Placement]) -> Result<()> {
    for placement in placements {
        for &(name, text) in EMBEDDED {
            let Some(inner_path) = name.strip_prefix(placement.from) else { continue };
            let path = folder.join(format!("{}{inner_path}", placement.to));
            if name == "rust/Cargo.toml" {
                write_file(&path, &text.replace(DOM_IN_REPOSITORY, DOM_IN_PLUGIN))?;
            } else {
                write_file(&path, text)?;
            }
        }
    }
    Ok(())
}

fn write_file(path: &Path, text: &str) -> Result<()> {
    let cannot_write = || format!("cannot write {}", path.display());
    create_parent_dir(path).with_context(cannot_write)?;
    fs::write(path, text).with_context(cannot_write)
}
