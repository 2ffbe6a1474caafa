//! `engine export`: writes a stored run's records, page log or links to stdout, a file or a database.

use std::cell::Cell;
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
use crate::output::{self, RowVisitor};
use crate::selection::{Filter, Selection, SortField, UnknownField};
use crate::store::{Runs, StoredRun};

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
    /// Only rows that meet this condition, as in --where 'price < 10'; may be repeated
    #[arg(long = "where", value_name = "CONDITION", value_parser = Filter::parse)]
    filters: Vec<Filter>,
    /// Sort by these fields; -NAME puts the greatest first
    #[arg(long, value_name = "A,B", value_delimiter = ',', allow_hyphen_values = true, value_parser = SortField::parse)]
    sort: Vec<SortField>,
    /// Only the first N rows
    #[arg(long, value_name = "N")]
    limit: Option<u64>,
    /// Only these fields, in this order
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    fields: Vec<String>,
    /// Write to this .jsonl, .jsonl.gz, .json, .csv, .xlsx, .parquet, .db or .graphml file, or postgres:// URL, in place
    /// of stdout
    #[arg(long, value_name = "FILE", default_value = "-", hide_default_value = true)]
    to: String,
}

impl Arguments {
    fn selection(&self) -> Selection {
        let mut fields = Vec::new();
        for name in self.fields.iter().map(|name| name.trim().to_owned()) {
            if !name.is_empty() && !fields.contains(&name) {
                fields.push(name);
            }
        }
        let order = self.sort.clone();
        Selection { filters: self.filters.clone(), order, limit: self.limit, fields, ..Selection::default() }
    }

    /// Fails if rows or fields are chosen for a target that takes only a whole run.
    fn refuse_selection(&self, target: &str) -> Result<()> {
        if self.filters.is_empty() && self.sort.is_empty() && self.limit.is_none() && self.fields.is_empty() {
            return Ok(());
        }
        let help = "leave out --where, --sort, --limit and --fields, or export to a file such as .csv";
        Err(usage_error(format!("{target} takes the whole run"), help))
    }
}

/// Runs the command.
pub fn run(arguments: &Arguments) -> Result<()> {
    if arguments.to.to_ascii_lowercase().ends_with(".graphml") && !arguments.missing {
        return export_graph(arguments);
    }

    let target = Target::parse(&arguments.to, Path::new(""), postgres::check_url)
        .map_err(|(message, help)| usage_error(message, help))?;
    if matches!(target, Target::Folder(_) | Target::S3(..)) {
        let help = "export to a file, or name that place in an [[output]] table";
        return Err(usage_error(format!("a run cannot be exported to {target}"), help));
    }
    if arguments.missing {
        return export_missing_rows(arguments, &target);
    }
    let (name, stored) = arguments.config.stored_run(arguments.run)?;
    if target.is_database() {
        export_to_database(arguments, &target, &name, &stored)
    } else {
        export_to_file(arguments, &target, &stored)
    }
}

/// Writes the input rows that have no record in a run to a file or to stdout.
fn export_missing_rows(arguments: &Arguments, target: &Target) -> Result<()> {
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
    let count = export_selected(&arguments.selection(), target, |visit| {
        missing_rows::visit_all(&config, &*runs, stored.run().number, visit)
    })?;
    announce(count, "row", target);
    Ok(())
}

/// Writes the selected rows, and returns their number.
fn export_selected(selection: &Selection, target: &Target, rows: impl Fn(RowVisitor) -> Result<()>) -> Result<u64> {
    selection.check_fields(&rows).map_err(|error| match error.downcast::<UnknownField>() {
        Ok(unknown) => usage_error(unknown.to_string(), unknown.advice),
        Err(error) => error,
    })?;
    let selected = selection.apply(rows)?;
    output::export_file(target, &selected)?;
    Ok(selected.count())
}

fn announce(count: u64, noun: &str, target: &Target) {
    if *target != Target::Stdout {
        tracing::info!("Wrote {} to {target}.", counted(count, noun));
    }
}

/// Writes a run's pages and the links between them as GraphML.
fn export_graph(arguments: &Arguments) -> Result<()> {
    if arguments.kind.is_some() || arguments.pages {
        return Err(usage_error("a .graphml file takes all pages and their links", "leave out --kind and --pages"));
    }

    arguments.refuse_selection("a .graphml file")?;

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

    arguments.refuse_selection("a database")?;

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
    let kind = arguments.kind.as_deref();
    let has_rows = Cell::new(false);
    let selection = arguments.selection();
    let count = export_selected(&selection, target, |visit| {
        let visit = &mut |row: &str| {
            has_rows.set(true);
            visit(row)
        };
        if arguments.pages {
            visit_pages(&*runs, number, visit)
        } else if arguments.links {
            visit_links(&*runs, number, visit)
        } else {
            visit_records(&*runs, number, kind, visit)
        }
    })?;

    let noun = if arguments.pages {
        "page"
    } else if arguments.links {
        "link"
    } else {
        "record"
    };
    match kind {
        Some(kind) if !has_rows.get() => tracing::warn!("run {number} has no record of kind `{kind}`"),
        _ if !has_rows.get() && arguments.links => warn_of_no_links(number),
        _ if count == 0 && selection.limit != Some(0) && !selection.filters.is_empty() => {
            tracing::warn!("no {noun} of run {number} meets --where")
        }
        _ => announce(count, noun, target),
    }
    Ok(())
}

/// Visits each entry of a run's page log.
fn visit_pages(runs: &dyn Runs, run: u32, visit: RowVisitor) -> Result<()> {
    runs.each_page(run, |page| visit(&serde_json::to_string(&page)?))
}

/// Visits each link of each page of a run.
fn visit_links(runs: &dyn Runs, run: u32, visit: RowVisitor) -> Result<()> {
    runs.each_linking_page(run, |page| {
        for link in &page.links {
            let row = json!({ "from": page.url, "to": link.to, "tag": link.tag, "text": link.text, "rel": link.rel });
            visit(&row.to_string())?;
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
