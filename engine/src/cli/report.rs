//! `engine report`: one run as a page for people.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;

use super::ConfigArguments;

use crate::report;
use scrape_core::disk::{self, Readers};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    config: ConfigArguments,
    /// The run's number [default: the latest]
    #[arg(long, value_name = "N")]
    run: Option<u32>,
    /// The file to write, or - for stdout [default: NAME-report.html beside the config]
    #[arg(long, value_name = "FILE")]
    to: Option<PathBuf>,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let (name, stored) = arguments.config.stored_run(arguments.run)?;
    let change_fields = arguments.config.raw_config()?.change_fields()?;
    let page = report::write(&*stored.runs(), stored.run(), &name, &change_fields)?;
    let path =
        arguments.to.clone().unwrap_or_else(|| arguments.config.config.with_file_name(format!("{name}-report.html")));
    if path == Path::new("-") {
        return Ok(std::io::Write::write_all(&mut std::io::stdout(), page.as_bytes())?);
    }
    if !disk::read_up_to(&path, report::OPENING.len()).is_ok_and(|start| start == report::OPENING.as_bytes()) {
        disk::keep_foreign_file(&path)?;
    }
    disk::create_parent_dir(&path)
        .and_then(|()| disk::replace(&path, page.as_bytes(), Readers::Anyone))
        .with_context(|| format!("cannot write {}", path.display()))?;
    tracing::info!("Wrote {}. Open it in a browser.", path.display());
    Ok(())
}
