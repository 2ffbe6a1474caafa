//! `engine schema`: prints the JSON Schema with which an editor completes and checks configs.

use std::io::{self, Write};

use anyhow::Result;

const CONFIG_SCHEMA: &[u8] = include_bytes!("../../assets/config.schema.json");

/// Runs the command.
pub fn run() -> Result<()> {
    io::stdout().write_all(CONFIG_SCHEMA)?;
    Ok(())
}
