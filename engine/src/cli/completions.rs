//! `engine completions` and `engine schema`: what a shell and an editor need in order to suggest things.

use std::io::{self, Write};

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

use super::Cli;

pub fn completions(shell: Shell) -> Result<()> {
    // The generator panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "engine", &mut script);
    Ok(io::stdout().write_all(&script)?)
}

pub fn schema() -> Result<()> {
    Ok(io::stdout().write_all(include_bytes!("../../assets/config.schema.json"))?)
}
