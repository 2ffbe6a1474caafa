//! `engine demo`: writes the example config into a folder, and runs it on the shop that is built into the engine.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Args;
use scrape_core::text::quoted;

use super::console::Console;
use super::{ConfigArguments, new_file, run, ui};

/// A copy of `configs/prices.toml`, whose comments name the file by that path.
const CONFIG: &str = include_str!("../../assets/prices.toml");

#[derive(Args)]
pub struct Arguments {
    /// The folder for the demo's config, state and records
    #[arg(default_value = "engine-demo")]
    folder: PathBuf,
    /// Serve the dashboard, and stay until stopped [default address: 127.0.0.1:7700]
    #[arg(long, value_name = "ADDR", value_parser = ui::parse_address)]
    ui: Option<Option<SocketAddr>>,
}

/// Runs the command.
pub fn run(arguments: &Arguments, console: &Console) -> Result<ExitCode> {
    let path = arguments.folder.join("prices.toml");
    let shown_path = quoted(&path.to_string_lossy());
    // A config that is there already may have been edited, so it stays.
    if path.exists() {
        tracing::info!("Running {shown_path}, which is there already.");
    } else {
        write_config(&arguments.folder, &path)?;
        tracing::info!("Wrote {shown_path}, which watches the prices of a shop that is built into the engine.");
    }

    let code = run::run(&run::Arguments::new(ConfigArguments::new(path), arguments.ui), console)?;
    if code == ExitCode::SUCCESS {
        tracing::info!(
            "\nThe shop's prices move from one run to the next. To see them move, and then to crawl a real site:\n  \
             engine run {shown_path}\n  engine changes {shown_path}\n  engine init https://shop.example/"
        );
    }
    Ok(code)
}

fn write_config(folder: &Path, path: &Path) -> Result<()> {
    std::fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    new_file::write(path, &CONFIG.replace("configs/prices.toml", "prices.toml"))
}
