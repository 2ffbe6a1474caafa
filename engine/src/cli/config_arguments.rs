//! The arguments that name a crawl: its config file and any `--set` overrides. Most commands start with them.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;
use scrape_core::config::RawConfig;
use scrape_core::text::quoted;
use serde_json::Value;

use crate::ConfigSource;
use crate::net::postgres;
use crate::store::StoredRun;

// A crawl's config, as the user gave it on the command line.
#[derive(Args, Default)]
pub struct ConfigArguments {
    /// The config file
    config: PathBuf,
    /// Override a config key, as in --set crawl.max_pages=10
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    // The Python package passes a dict in this way. The first line of stdin is then the config, as JSON, and it stands
    // for the file that the path names.
    #[arg(long, hide = true, value_name = "stdin", value_parser = read_json_config)]
    json_config: Option<Value>,
}

fn read_json_config(source: &str) -> Result<Value> {
    ensure!(source == "stdin", "the only source is `stdin`");
    let mut line = String::new();
    std::io::stdin().read_line(&mut line)?;
    Ok(serde_json::from_str(&line)?)
}

impl ConfigArguments {
    /// Names a config file, with no overrides.
    pub fn new(config: PathBuf) -> Self {
        Self { config, ..Self::default() }
    }

    /// Returns the path of the config file.
    pub fn path(&self) -> &Path {
        &self.config
    }

    /// Returns whether there is any `--set`.
    pub fn has_overrides(&self) -> bool {
        !self.set.is_empty()
    }

    /// Returns the config file with its overrides, in the form that a job is made from.
    pub fn source(&self) -> ConfigSource {
        let mut source = match &self.json_config {
            Some(json) => ConfigSource::json(&self.config, json.clone()),
            None => ConfigSource::file(&self.config),
        };
        for assignment in &self.set {
            source = source.set(assignment);
        }
        source
    }

    /// Reads the config without checking all of it, for commands that only look at stored runs.
    pub fn raw_config(&self) -> Result<RawConfig> {
        Ok(self.source().read()?)
    }

    /// Returns the crawl's name, and its run with this number or else its latest run.
    pub fn stored_run(&self, number: Option<u32>) -> Result<(String, StoredRun)> {
        let (name, state) = self.raw_config()?.locate(postgres::check_url)?;
        let stored = StoredRun::open(&state, number)?;
        Ok((name, stored))
    }

    /// Returns a line that runs another command on the same crawl, ready to paste into a shell.
    ///
    /// It repeats only the overrides that decide where the crawl's state is.
    pub fn command_line(&self, command: &str) -> String {
        let mut line = format!("engine {command} {}", quoted(&self.config.to_string_lossy()));
        for assignment in &self.set {
            let key = assignment.split('=').next().unwrap_or_default();
            if !matches!(key.trim(), "name" | "state") {
                continue;
            }
            // A database's URL may hold a password.
            let shown = if assignment.contains("://") { "state=URL".to_owned() } else { quoted(assignment) };
            line += &format!(" --set {shown}");
        }
        line
    }
}
