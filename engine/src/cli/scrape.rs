//! `engine scrape`: prints the main content of one page as Markdown, with no config.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::try_page;

#[derive(Args)]
pub struct Arguments {
    /// The page, PDF or DOCX to read
    #[arg(value_name = "URL-OR-FILE")]
    page: String,
    /// Run the page's scripts in headless Chromium first
    #[arg(long)]
    render: bool,
    /// Override a config key, or an option of builtin:content as in --set config.drop=.promo
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
}

/// Runs the command.
pub fn run(Arguments { page, render, set }: Arguments) -> Result<ExitCode> {
    try_page::run(&try_page::Arguments::for_markdown(page, render, set))
}
