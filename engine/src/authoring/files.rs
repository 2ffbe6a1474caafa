//! What `engine plugin new` writes. The SDKs are inside the binary, so a plugin needs no checkout and no registry.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result};
use scrape_core::disk::create_parent_dir;
use scrape_sandbox::WIT;

use super::Language;

/// The name and text of each file of the SDKs and templates. `build.rs` lists them.
const EMBEDDED: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/sdk_files.rs"));

/// Where the Rust SDK's manifest finds the engine's crates in the engine's repository.
const CRATES_IN_REPOSITORY: &str = "../../engine/crates/";
/// Where it finds those crates in a plugin's folder.
const CRATES_IN_PLUGIN: &str = "../";
/// The name of the file that declares the types of a script's interface.
const TYPES_FILE: &str = "js/scrape.d.ts";

/// The TypeScript declarations of all that a script is given.
pub static SCRIPT_TYPES: LazyLock<&str> =
    LazyLock::new(|| EMBEDDED.iter().find(|(name, _)| *name == TYPES_FILE).expect("the SDK has the file").1);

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
            Placement { from: "values/", to: "sdk/values/" },
        ],
        Language::Python => &[Placement { from: "python/", to: "sdk/" }],
        Language::Js => &[Placement { from: "js/", to: "sdk/" }],
        Language::C => &[Placement { from: "c/", to: "sdk/" }],
        Language::Ts => &[Placement { from: TYPES_FILE, to: "sdk/scrape.d.ts" }],
        Language::Go => &[Placement { from: "go/", to: "sdk/" }],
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
        Language::Ts => &[Placement { from: "templates/ts/", to: "" }],
        Language::Go => &[Placement { from: "templates/go/", to: "" }],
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
    // The Rust SDK has its own copy of the interface, and TypeScript is not compiled against it.
    if matches!(language, Language::Rust | Language::Ts) {
        return Ok(());
    }
    write_file(&folder.join("sdk/wit/plugin.wit"), WIT)
}

fn write_embedded(folder: &Path, placements: &[Placement]) -> Result<()> {
    for placement in placements {
        for &(name, text) in EMBEDDED {
            let Some(inner_path) = name.strip_prefix(placement.from) else { continue };
            let path = folder.join(format!("{}{inner_path}", placement.to));
            if name == "rust/Cargo.toml" {
                write_file(&path, &text.replace(CRATES_IN_REPOSITORY, CRATES_IN_PLUGIN))?;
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
