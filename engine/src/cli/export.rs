//! `engine export`: a stored run's records or page log.

use std::path::Path;

use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::{ConfigArguments, usage_error};
use crate::output::{self, Rows};
use crate::store::Part;
use scrape_core::config::{OutputSpec, Target};
use scrape_core::text::counted;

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
    /// Every link of every page, from a crawl with keep_links
    #[arg(long, conflicts_with_all = ["kind", "pages"])]
    links: bool,
    /// Write to this .jsonl, .jsonl.gz, .json, .csv, .parquet, .db or .graphml file, or postgres:// URL, in place of stdout
    #[arg(long, value_name = "FILE", default_value = "-", hide_default_value = true)]
    to: String,
}

const NO_LINKS: &str = "kept no links; set crawl.keep_links = true";

fn export_graph(arguments: &Arguments) -> Result<()> {
    if arguments.kind.is_some() || arguments.pages {
        return Err(usage_error("a .graphml file takes all pages and their links", "leave out --kind and --pages"));
    }
    let stored = arguments.config.stored_run(arguments.run)?.1;
    match output::export_graphml(&*stored.runs(), stored.run().number, Path::new(&arguments.to))? {
        0 => tracing::warn!("run {} {NO_LINKS}", stored.run().number),
        links => tracing::info!("Wrote {} to {}.", counted(links, "link"), arguments.to),
    }
    Ok(())
}

pub fn run(arguments: &Arguments) -> Result<()> {
    if arguments.to.to_ascii_lowercase().ends_with(".graphml") {
        return export_graph(arguments);
    }
    let target = Target::parse(&arguments.to, Path::new(""), crate::net::postgres::check_url)
        .map_err(|(message, help)| usage_error(message, help))?;
    let (name, stored) = arguments.config.stored_run(arguments.run)?;
    let (runs, number) = (stored.runs(), stored.run().number);
    if target.is_database() {
        if arguments.links {
            return Err(usage_error(
                "a database takes records and pages, but not links",
                "export them to a .csv or .parquet file",
            ));
        }
        if arguments.pages {
            return Err(usage_error("a database always gets the page log beside the records", "leave out --pages"));
        }
        let spec =
            OutputSpec { name: String::new(), target: target.clone(), kind: arguments.kind.clone(), upsert: false };
        output::export_database(spec, &name, runs, number)?;
        tracing::info!("{target} now holds run {number}.");
        return Ok(());
    }
    let rows = Rows::new(|visit| match arguments {
        Arguments { pages: true, .. } => runs.each_page(number, |page| visit(&serde_json::to_string(&page)?)),
        Arguments { links: true, .. } => runs.each_chunk(number, &[Part::Links], |chunk| {
            let mut all = chunk.links.iter().flat_map(|page| page.links.iter().map(move |link| (&page.url, link)));
            all.try_for_each(|(from, link)| {
                visit(
                    &json!({ "from": from, "to": link.to, "tag": link.tag, "text": link.text, "rel": link.rel })
                        .to_string(),
                )
            })
        }),
        Arguments { kind, .. } => runs.each_record(number, |record| {
            if kind.as_ref().is_none_or(|kind| *kind == record.kind) { visit(&record.json) } else { Ok(()) }
        }),
    });
    output::export_file(&target, &rows)?;
    let noun = if arguments.pages {
        "page"
    } else if arguments.links {
        "link"
    } else {
        "record"
    };
    match &arguments.kind {
        Some(kind) if rows.count() == 0 => tracing::warn!("run {number} has no record of kind `{kind}`"),
        _ if rows.count() == 0 && arguments.links => tracing::warn!("run {number} {NO_LINKS}"),
        _ if target != Target::Stdout => {
            tracing::info!("Wrote {} to {target}.", counted(rows.count(), noun))
        }
        _ => {}
    }
    Ok(())
}
