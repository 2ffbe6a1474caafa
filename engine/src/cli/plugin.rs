//! `engine plugin`: the commands that start, build, test and inspect a plugin.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;
use scrape_core::config::ConfigError;
use scrape_core::text::{self, printable, quoted};
use scrape_sandbox::{Sandbox, Source, WIT, WasmInfo};

use super::errors::usage_error;
use super::plugin_target::PluginTarget;
use super::plugin_test;
use crate::authoring::{self, Language, SCRIPT_TYPES, WASM_FILE_NAME};

/// The width of the column of labels that `engine plugin inspect` prints.
const LABEL_WIDTH: usize = 11;

#[derive(Subcommand)]
pub enum Command {
    /// Start a plugin that emits each page's title, with a fixture
    #[command(after_help = examples!("plugin new titles --lang python"))]
    New {
        /// The folder to make
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        #[arg(long, value_enum)]
        lang: Language,
    },
    /// Compile a plugin into DIR/plugin.wasm
    #[command(after_help = examples!("plugin build titles"))]
    Build {
        #[arg(value_name = "DIR", default_value = ".")]
        folder: PathBuf,
    },
    /// Run a plugin on its fixtures, building it first if it has changed
    #[command(after_help = examples!("plugin test titles" "plugin test cards.js --update"))]
    Test {
        /// A plugin's folder, a .js, .ts or .wasm file, or a config
        #[arg(value_name = "DIR", default_value = ".")]
        target: PathBuf,
        /// Take what the plugin gives now as what is expected
        #[arg(long)]
        update: bool,
        /// Override a config key. For a lone plugin, as in --set config.currency=EUR
        #[arg(long, value_name = "KEY=VALUE")]
        set: Vec<String>,
    },
    /// Show a plugin's interface version, imports and size
    #[command(after_help = examples!("plugin inspect titles/plugin.wasm"))]
    Inspect {
        /// A .wasm, .js or .ts file, a plugin's folder, or builtin:NAME
        file: PathBuf,
    },
    /// Print the plugin interface, for a language that has no helper
    Wit,
    /// Print the TypeScript declarations with which an editor completes a script
    #[command(after_help = examples!("plugin types"))]
    Types,
}

/// Runs the command.
pub fn run(command: &Command) -> Result<ExitCode> {
    match command {
        Command::New { folder, lang } => create(folder, *lang)?,
        Command::Build { folder } => build(folder)?,
        Command::Test { target, update, set } => {
            let target = PluginTarget { path: target, overrides: set, always_renders: false };
            return plugin_test::run(&target, *update);
        }
        Command::Inspect { file } => inspect(file)?,
        Command::Wit => io::stdout().write_all(WIT.as_bytes())?,
        Command::Types => io::stdout().write_all(SCRIPT_TYPES.as_bytes())?,
    }
    Ok(ExitCode::SUCCESS)
}

/// Writes a starter plugin into a new or empty folder.
fn create(folder: &Path, language: Language) -> Result<()> {
    if folder.exists() && !is_empty_folder(folder) {
        let message = format!("{} is there already, and is not an empty folder", folder.display());
        return Err(usage_error(message, "name a new folder"));
    }
    authoring::scaffold(folder, language)?;

    let name = quoted(&folder.to_string_lossy());
    tracing::info!(
        "Wrote {}. Next:\n  engine plugin build {name}\n  engine plugin test {name}\n  \
         engine try {name} demo.localhost",
        folder.join(language.main_file()).display()
    );
    Ok(())
}

/// Returns whether a path is a folder that holds nothing but, perhaps, `.git`.
fn is_empty_folder(path: &Path) -> bool {
    let Ok(entries) = path.read_dir() else { return false };
    entries.flatten().all(|entry| entry.file_name() == ".git")
}

/// Builds the plugin in a folder, and checks that the engine can use the result.
fn build(folder: &Path) -> Result<()> {
    let Some(language) = Language::detect(folder) else {
        let message = format!(
            "{} is not a folder with src/lib.rs, plugin.py, plugin.js, plugin.ts, plugin.go or plugin.c in it",
            folder.display()
        );
        let help =
            "start a plugin with: engine plugin new DIR --lang rust|python|js|ts|go|c; a lone script needs no build";
        return Err(usage_error(message, help));
    };
    authoring::build(folder, language)?;

    // This also fills the cache of compiled code, so the crawl that uses the plugin next need not wait.
    let source = read_and_link(folder)?;
    let size = text::size(source.script_bytes().unwrap_or(source.wasm.len()));
    tracing::info!("Built {} ({size}).", folder.join(WASM_FILE_NAME).display());
    Ok(())
}

/// Reads a plugin's code, and checks that the engine can link it. Its config is not checked, since it has none here.
fn read_and_link(path: &Path) -> Result<Source> {
    let target = PluginTarget { path, overrides: &[], always_renders: false };
    let config = target.config(None)?;
    let spec = match config.plugins.first() {
        Some(spec) if !target.is_config() => spec,
        _ => {
            return Err(usage_error(
                format_args!("{} is not a plugin", path.display()),
                "name a .wasm, .js or .ts file",
            ));
        }
    };

    let sandbox = Sandbox::default();
    let source = Source::read(spec, &sandbox).map_err(ConfigError::from)?;
    source.check_linking(spec, &sandbox).map_err(ConfigError::from)?;
    Ok(source)
}

/// Prints a plugin's interface version, form, size, exports and imports.
fn inspect(path: &Path) -> Result<()> {
    let source = read_and_link(path)?;
    let info = WasmInfo::parse(&source.wasm)?;
    let form = if source.script_bytes().is_some() {
        "a script, run by the engine's QuickJS component"
    } else if info.is_component {
        "a component"
    } else {
        "a core module, which the engine wraps"
    };

    // Each item of a list is on its own line, in the column of values.
    let item_separator = format!("\n{}", " ".repeat(LABEL_WIDTH));
    let rows = [
        ("interface", info.interface.unwrap_or_default()),
        ("form", form.to_owned()),
        ("size", text::size(source.script_bytes().unwrap_or(source.wasm.len()))),
        ("exports", info.exports.join(&item_separator)),
        ("imports", info.imports.join(&item_separator)),
    ];
    let mut stdout = io::stdout().lock();
    for (label, value) in rows {
        writeln!(stdout, "{label:<LABEL_WIDTH$}{}", printable(&value))?;
    }
    Ok(())
}
