//! `engine report`: writes one run as an HTML page. It never overwrites a file that is not a report.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;
use scrape_core::disk::{self, Readers};

use super::ConfigArguments;
use crate::report::{self, ReportSettings};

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

/// Runs the command.
pub fn run(arguments: &Arguments) -> Result<()> {
    let (name, stored) = arguments.config.stored_run(arguments.run)?;
    let html = report::render(&*stored.runs(), stored.run(), &name, &settings(&arguments.config)?)?;

    let path = match &arguments.to {
        Some(path) => path.clone(),
        None => arguments.config.path().with_file_name(format!("{name}-report.html")),
    };
    if path == Path::new("-") {
        io::stdout().write_all(html.as_bytes())?;
        return Ok(());
    }

    if !is_report(&path) {
        disk::back_up_existing_file(&path)?;
    }
    let cannot_write = || format!("cannot write {}", path.display());
    disk::create_parent_dir(&path).with_context(cannot_write)?;
    disk::replace(&path, html.as_bytes(), Readers::Anyone).with_context(cannot_write)?;
    tracing::info!("Wrote {}. Open it in a browser.", path.display());
    Ok(())
}

/// Reads what the report needs from the config. A stored run can be reported on whatever other problems that has now.
fn settings(arguments: &ConfigArguments) -> Result<ReportSettings> {
    let (keeps_links, looks_for_sitemaps) = arguments.raw_config()?.links_and_sitemaps();
    Ok(ReportSettings {
        change_fields: arguments.raw_config()?.change_fields()?,
        ignore_params: arguments.raw_config()?.ignore_params()?,
        keeps_links,
        looks_for_sitemaps,
    })
}

/// Returns whether the file is an earlier report, which is safe to replace.
fn is_report(path: &Path) -> bool {
    disk::read_up_to(path, report::HTML_PREFIX.len()).is_ok_and(|start| start == report::HTML_PREFIX.as_bytes())
}
