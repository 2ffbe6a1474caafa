//! `engine scrape`: prints the main content of one page as Markdown, with no config.

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::page_tester::{PageTester, TestOptions};
use super::plugin_target::PluginTarget;
use super::trial_report::Printed;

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
    let target = PluginTarget { path: Path::new("builtin:content"), overrides: &set, always_renders: render };
    let options = TestOptions { printed: Printed::Markdown, ..TestOptions::default() };
    PageTester::new(target, &page, None, options).attempt()
}
