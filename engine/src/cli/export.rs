//! `engine export`: a stored run's records or page log.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result};
use clap::Args;

use super::{ConfigArguments, refuse};
use crate::config::Target;
use crate::console::{self, counted};
use crate::output;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    config: ConfigArguments,
    /// The run's number [default: the latest]
    #[arg(long, value_name = "N")]
    run: Option<u32>,
    /// Only records of this kind
    #[arg(long, value_name = "K")]
    kind: Option<String>,
    /// The page log: one entry for each URL taken from the queue
    #[arg(long, conflicts_with = "kind")]
    pages: bool,
    /// Write to this .jsonl file in place of stdout
    #[arg(long, value_name = "FILE", default_value = "-", hide_default_value = true)]
    to: String,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let target = Target::parse(&arguments.to, Path::new("")).map_err(|(message, help)| refuse(message, help))?;
    let (_, stored) = arguments.config.stored_run(arguments.run)?;
    let (destination, name): (Box<dyn Write>, &str) = match &target {
        Target::Stdout => (Box::new(io::stdout().lock()), "stdout"),
        Target::JsonLines(path) => (Box::new(output::create_for_export(path)?), &arguments.to),
    };
    let (mut writer, mut lines) = (BufWriter::with_capacity(1 << 16, destination), 0);
    let cannot_write = || format!("cannot write to {name}");
    let mut write = |json: &str| {
        lines += 1;
        writeln!(writer, "{json}").with_context(cannot_write)
    };
    if arguments.pages {
        stored.each_page(|page, _| write(&serde_json::to_string(&page)?))?;
    } else {
        stored.each_record(|record| {
            if arguments.kind.as_ref().is_none_or(|kind| *kind == record.kind) { write(&record.json) } else { Ok(()) }
        })?;
    }
    writer.flush().with_context(cannot_write)?;
    if let Some(kind) = arguments.kind.as_ref().filter(|_| lines == 0) {
        console::warn(format_args!("run {} has no record of kind `{kind}`", stored.run().number));
    } else if target != Target::Stdout {
        console::say(format_args!(
            "Wrote {} to {name}.",
            counted(lines, if arguments.pages { "page" } else { "record" })
        ));
    }
    Ok(())
}
