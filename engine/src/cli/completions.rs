//! `engine completions`: prints the script with which a shell completes commands and flags.

use std::io::{self, Write};

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

use super::Cli;

/// Runs the command.
pub fn run(shell: Shell) -> Result<()> {
    // The generator panics if it cannot write, so it is not given stdout, which may be a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "engine", &mut script);
    io::stdout().write_all(&script)?;
    Ok(())
}
