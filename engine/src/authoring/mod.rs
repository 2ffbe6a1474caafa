//! Tools for a plugin's author: starting a plugin, building it, and testing it on saved pages.

mod build;
mod files;
mod fixture;

use std::path::Path;

pub use build::{build, is_stale, sources};
use clap::ValueEnum;
pub use files::scaffold;
pub use fixture::{Fixture, FixtureOutput};

pub const BUILT: &str = "plugin.wasm";

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Language {
    #[value(alias = "rs")]
    Rust,
    #[value(alias = "py")]
    Python,
    #[value(alias = "javascript")]
    Js,
    C,
}

impl Language {
    /// The file that an author edits first.
    pub fn main_file(self) -> &'static str {
        match self {
            Self::Rust => "src/lib.rs",
            Self::Python => "plugin.py",
            Self::Js => "plugin.js",
            Self::C => "plugin.c",
        }
    }

    pub fn detect(folder: &Path) -> Option<Self> {
        Self::value_variants().iter().copied().find(|language| folder.join(language.main_file()).is_file())
    }
}
