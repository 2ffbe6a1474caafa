//! Tools for a plugin's author: starting a plugin, building it, and testing it on saved pages.

mod build;
pub mod compilers;
mod files;
mod fixture;
mod toolchains;
mod trial;

use std::path::Path;

use clap::ValueEnum;

pub use build::{build, is_stale, sources};
pub use files::{SCRIPT_TYPES, scaffold};
pub use fixture::Fixture;
pub use trial::{FixtureOutput, Trial, TrialInput};

/// The name of the file that a build writes into the plugin's folder.
pub const WASM_FILE_NAME: &str = "plugin.wasm";

/// A language that plugins can be written in.
#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Language {
    // The variants have no doc comments, because clap would show those in `--help`.
    #[value(alias = "rs")]
    Rust,
    #[value(alias = "py")]
    Python,
    #[value(alias = "javascript")]
    Js,
    C,
    #[value(alias = "typescript")]
    Ts,
    #[value(alias = "golang")]
    Go,
}

impl Language {
    /// Returns the path, within a plugin's folder, of the file that an author edits first.
    pub fn main_file(self) -> &'static str {
        match self {
            Self::Rust => "src/lib.rs",
            Self::Python => "plugin.py",
            Self::Js => "plugin.js",
            Self::C => "plugin.c",
            Self::Ts => "plugin.ts",
            Self::Go => "plugin.go",
        }
    }

    /// Returns the first language whose main file is in `folder`.
    pub fn detect(folder: &Path) -> Option<Self> {
        Self::value_variants().iter().copied().find(|language| folder.join(language.main_file()).is_file())
    }
}
