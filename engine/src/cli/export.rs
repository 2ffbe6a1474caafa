//! `engine export`: writes a stored run's records, page log or links to stdout, a file or a database.

use std::path::Path;

use anyhow::Result;
use clap::Args;
use scrape_core::config::{OutputSpec, ResolveOptions, Target};
use scrape_core::text::counted;
use serde_json::json;

use super::errors::usage_error;
use super::{ConfigArguments, missing_rows};
use crate::job::survey;
use crate::net::postgres;
use crate::output::{self, Rows};
use crate::store::{Part, Runs, StoredRun};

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
    /// The rows of the config's [[input]] tables that have no record in the run
    #[arg(long, conflicts_with_all = ["kind", "pages", "links"])]
    missing: bool,
    /// Write to this .jsonl, .jsonl.gz, .json, .csv, .parquet, .db or .graphml file, or postgres:// URL, in place of
    /// stdout
    #[arg(long, value_name = "FILE", default_value = "-", hide_default_value = true)]
    to: String,
}

/// A function that is given each row to export, as JSON.
type RowVisitor<'a> = &'a mut dyn FnMut(&str) -> Result<()>;

/// Runs the command.
pub fn run(arguments: &Arguments) -> Result<()> {
    if arguments.missing {
        return export_missing_rows(arguments);
    }
    if arguments.to.to_ascii_lowercase().ends_with(".graphml") {
        return export_graph(arguments);
    }

    let target = Target::parse(&arguments.to, Path::new(""), postgres::check_url)
        .map_err(|(message, help)| usage_error(message, help))?;
    if matches!(target, Target::Folder(_) | Target::S3(..)) {
        let help = "export to a file, or name that place in an [[output]] table";
        return Err(usage_error(format!("a run cannot be exported to {target}"), help));
    }
    let (name, stored) = arguments.config.stored_run(arguments.run)?;
    if target.is_database() {
        export_to_database(arguments, &target, &name, &stored)
    } else {
        export_to_file(arguments, &target, &stored)
    }
}

/// Writes the input rows that have no record in a run to a file or to stdout.
fn export_missing_rows(arguments: &Arguments) -> Result<()> {
    let target = Target::parse(&arguments.to, Path::new(""), postgres::check_url)
        .map_err(|(message, help)| usage_error(message, help))?;
    if target.is_database() {
        return Err(usage_error(
            "a database takes records and pages, but not input rows",
            "export them to a .csv file",
        ));
    }

    let options = ResolveOptions { seeds: Some(&[]), ..ResolveOptions::new(postgres::check_url) };
    let (config, problems) = arguments.config.raw_config()?.resolve(options);
    problems.check()?;
    if config.start.inputs.is_empty() {
        return Err(usage_error("the config has no [[input]] table", "leave out --missing"));
    }

    let (_, stored) = arguments.config.stored_run(arguments.run)?;
    let runs = stored.runs();
    let rows = Rows::new(|visit| missing_rows::visit_all(&config, &*runs, stored.run().number, visit));
    output::export_file(&target, &rows)?;
    if target != Target::Stdout {
        tracing::info!("Wrote {} to {target}.", counted(rows.count(), "row"));
    }
    Ok(())
}

/// Writes a run's pages and the links between them as GraphML.
fn export_graph(arguments: &Arguments) -> Result<()> {
    if arguments.kind.is_some() || arguments.pages {
        return Err(usage_error("a .graphml file takes all pages and their links", "leave out --kind and --pages"));
    }

    let (_, stored) = arguments.config.stored_run(arguments.run)?;
    let number = stored.run().number;
    let link_count = output::export_graphml(&*stored.runs(), number, Path::new(&arguments.to))?;
    if link_count == 0 {
        warn_of_no_links(number);
    } else {
        tracing::info!("Wrote {} to {}.", counted(link_count, "link"), arguments.to);
    }
    Ok(())
}

/// Writes a run's records and its page log to a database.
fn export_to_database(arguments: &Arguments, target: &Target, crawl_name: &str, stored: &StoredRun) -> Result<()> {
    if arguments.links {
        let help = "export them to a .csv or .parquet file";
        return Err(usage_error("a database takes records and pages, but not links", help));
    }
    if arguments.pages {
        return Err(usage_error("a database always gets the page log beside the records", "leave out --pages"));
    }

    let number = stored.run().number;
    let spec = OutputSpec { kind: arguments.kind.clone(), ..OutputSpec::new(String::new(), target.clone()) };
    // A stored run can be exported whatever problems its config has now.
    let (config, _) = arguments.config.raw_config()?.resolve(ResolveOptions::new(postgres::check_url));
    output::export_database(spec, &survey::declared_tables(&config), crawl_name, stored.runs(), stored.run())?;
    tracing::info!("{target} now holds run {number}.");
    Ok(())
}

/// Writes a run's pages, links or records to a file or to stdout.
fn export_to_file(arguments: &Arguments, target: &Target, stored: &StoredRun) -> Result<()> {
    let runs = stored.runs();
    let number = stored.run().number;
    let (rows, noun) = if arguments.pages {
        (Rows::new(|visit| visit_pages(&*runs, number, visit)), "page")
    } else if arguments.links {
        (Rows::new(|visit| visit_links(&*runs, number, visit)), "link")
    } else {
        (Rows::new(|visit| visit_records(&*runs, number, arguments.kind.as_deref(), visit)), "record")
    };
    output::export_file(target, &rows)?;

    let is_empty = rows.count() == 0;
    if is_empty && let Some(kind) = &arguments.kind {
        tracing::warn!("run {number} has no record of kind `{kind}`");
    } else if is_empty && arguments.links {
        warn_of_no_links(number);
    } else if *target != Target::Stdout {
        tracing::info!("Wrote {} to {target}.", counted(rows.count(), noun));
    }
    Ok(())
}

/// Visits each entry of a run's page log.
fn visit_pages(runs: &dyn Runs, run: u32, visit: RowVisitor) -> Result<()> {
    runs.each_page(run, |page| visit(&serde_json::to_string(&page)?))
}

/// Visits each link of each page of a run.
fn visit_links(runs: &dyn Runs, run: u32, visit: RowVisitor) -> Result<()> {
    runs.each_chunk(run, &[Part::Links], |chunk| {
        for page in &chunk.links {
            for link in &page.links {
                let row =
                    json!({ "from": page.url, "to": link.to, "tag": link.tag, "text": link.text, "rel": link.rel });
                visit(&row.to_string())?;
            }
        }
        Ok(())
    })
}

/// Visits each record of a run, or only those of one kind.
fn visit_records(runs: &dyn Runs, run: u32, kind: Option<&str>, visit: RowVisitor) -> Result<()> {
    runs.each_record(run, |record| {
        if kind.is_none_or(|kind| kind == record.kind) {
            visit(&record.json)?;
        }
        Ok(())
    })
}

fn warn_of_no_links(run: u32) {
    tracing::warn!("run {run} kept no links; set crawl.keep_links = true");
}
