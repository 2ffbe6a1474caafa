//! What `engine plugin new` writes. The SDKs are inside the binary, so a plugin needs no checkout and no registry of ours.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use super::Language;
use crate::plugin::WIT;

type Files = &'static [(&'static str, &'static str)];

/// Each file's place in the plugin's folder, and its source under `engine/sdk/`.
macro_rules! files {
    ($($to:literal <- $from:literal: $($name:literal)*;)*) => {
        &[$($((concat!($to, $name), include_str!(concat!("../../sdk/", $from, $name))),)*)*]
    };
}

fn sdk(language: Language) -> Files {
    match language {
        Language::Rust => files! {
            "sdk/rust/Cargo" <- "rust": ".toml";
            "sdk/rust/src/" <- "rust/": "config.rs" "element.rs" "entry.rs" "error.rs" "lib.rs" "log.rs" "money/currency.rs"
                "money/mod.rs" "money/numeral.rs" "output.rs" "page.rs" "testing.rs" "native/element.rs" "native/mod.rs";
            "sdk/rust/src/native/dom/" <- "../src/html/dom/": "budget.rs" "builder.rs" "compiled.rs" "matching.rs" "mod.rs"
                "pattern.rs" "render.rs" "selector.rs" "tokenizer.rs" "tree.rs" "xpath/axes.rs" "xpath/evaluate.rs"
                "xpath/functions.rs" "xpath/mod.rs" "xpath/parse.rs";
            "sdk/rust-macros/Cargo" <- "rust-macros": ".toml";
            "sdk/rust-macros/src/" <- "rust-macros/": "lib.rs";
        },
        Language::Python => files!("sdk/" <- "python/": "scrape.py" "scrape_entry.py";),
        Language::Js => files! {
            "sdk/" <- "js/": "calls.js" "entry.js" "globals.js" "host.d.ts" "output.js" "page.js" "text.js" "url.js";
        },
        Language::C => files!("sdk/" <- "c/": "record.c" "scrape.c" "scrape.h";),
    }
}

fn template(language: Language) -> Files {
    match language {
        Language::Rust => &[
            ("Cargo.toml", include_str!("../../sdk/templates/rust/Cargo.toml.in")),
            ("src/lib.rs", include_str!("../../sdk/templates/rust/lib.rs")),
        ],
        Language::Python => files!("" <- "templates/python/": "plugin.py";),
        Language::Js => files!("" <- "templates/js/": "plugin.js";),
        Language::C => files!("" <- "templates/c/": "plugin.c";),
    }
}

const IN_EVERY_PLUGIN: Files = files! {
    "." <- "templates/": "gitignore";
    "fixtures/" <- "templates/": "example.html" "example.expected.json";
};

fn write(folder: &Path, files: &[(&str, &str)]) -> Result<()> {
    files.iter().try_for_each(|(name, text)| {
        let path = folder.join(name);
        let written = fs::create_dir_all(path.parent().unwrap_or(folder)).and_then(|()| fs::write(&path, text));
        written.with_context(|| format!("cannot write {}", path.display()))
    })
}

pub(super) fn write_sdk(folder: &Path, language: Language) -> Result<()> {
    let wit = if language == Language::Rust { "sdk/rust/wit/plugin.wit" } else { "sdk/wit/plugin.wit" };
    write(folder, sdk(language)).and_then(|()| write(folder, &[(wit, WIT)]))
}

/// The folder must be empty, or not exist.
pub fn scaffold(folder: &Path, language: Language) -> Result<()> {
    write(folder, template(language))?;
    write(folder, IN_EVERY_PLUGIN)?;
    write_sdk(folder, language)
}
