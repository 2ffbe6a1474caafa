//! `engine changes`: shows how one run differs from another, or one record's history.
//!
//! The changes go to stdout, and a closing line that sums them up goes to stderr.

use std::io::{self, BufWriter, Write};

use anyhow::{Context, Result, bail};
use clap::Args;
use scrape_core::compare::Row;
use scrape_core::config::ChangeFields;
use scrape_core::text::{clip, printable};
use serde_json::{Value, json};

use super::errors::usage_error;
use super::{ConfigArguments, summary};
use crate::monitor::history::{self, History};
use crate::monitor::{self, Change, ChangeKind, Diff, Event, Finding, RunAnalysis, config_warnings};
use crate::store::{Run, Runs};
use crate::survey::DIFF_RULES;

// Kinds, keys and records come from plugins and may be of any length, so they are clipped to these widths.
const MAX_KIND_WIDTH: usize = 80;
const MAX_KIND_AND_KEY_WIDTH: usize = 200;
const MAX_RECORD_WIDTH: usize = 300;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    config: ConfigArguments,
    /// The later run [default: the latest finished one]
    #[arg(long, value_name = "N")]
    run: Option<u32>,
    /// The earlier run [default: the last in which each record was seen]
    #[arg(long, value_name = "N")]
    from: Option<u32>,
    /// Only records of this kind
    #[arg(long, value_name = "K")]
    kind: Option<String>,
    /// Only these fields count, in place of those under [changes]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    fields: Vec<String>,
    /// The history of the record with this key or URL, over every kept run
    #[arg(long, conflicts_with_all = ["run", "from"])]
    key: Option<String>,
    /// Print JSON Lines
    #[arg(long)]
    json: bool,
}

impl Arguments {
    /// Returns whether `--kind` lets records of this kind through.
    fn includes_kind(&self, kind: &str) -> bool {
        self.kind.as_ref().is_none_or(|wanted| wanted == kind)
    }
}

/// Runs the command.
pub fn run(arguments: &Arguments) -> Result<()> {
    let runs = {
        let (_, latest) = arguments.config.stored_run(None)?;
        latest.runs()
    };
    let mut change_fields = arguments.config.raw_config()?.change_fields()?;
    if !arguments.fields.is_empty() {
        change_fields.fields.clone_from(&arguments.fields);
    }

    let mut stdout = BufWriter::new(io::stdout().lock());
    let closing_line = match &arguments.key {
        Some(key) => show_history(arguments, &*runs, key, &change_fields, &mut stdout)?,
        None => show_changes(arguments, &*runs, &change_fields, &mut stdout)?,
    };
    stdout.flush()?;
    tracing::info!("{closing_line}");
    Ok(())
}

/// Prints how a run differs from an earlier one, and returns the closing line.
fn show_changes(
    arguments: &Arguments,
    runs: &dyn Runs,
    change_fields: &ChangeFields,
    out: &mut dyn Write,
) -> Result<String> {
    let later = match arguments.run {
        Some(number) => find_run(runs, number)?,
        None => runs.last_finished()?.context("no run has finished yet")?,
    };
    let analysis = RunAnalysis::load(runs, later.number)?;
    if let Some(analysis) = &analysis {
        warn_of_unknown_names(arguments, analysis);
    }

    let mut printer = ChangePrinter { arguments, change_fields, out, counts: [0; 3], heading: String::new() };
    let mut pending_removals = 0;
    let mut forgotten = 0;
    let earlier_number = if let Some(from) = arguments.from {
        // Any two runs can be compared, so this comparison is not stored and must be computed.
        if from == later.number {
            return Err(usage_error("--from names the later run", "name an earlier one"));
        }
        let earlier = find_run(runs, from)?;
        let diff = Diff::load(runs, Some(earlier.number), &later, change_fields, DIFF_RULES)?;
        diff.records(&mut |finding| {
            match finding {
                Finding::Change(change) => printer.print(&change)?,
                Finding::Pending(_) => pending_removals += 1,
                Finding::Forgotten => forgotten += 1,
                Finding::LastValues(_) => {}
            }
            Ok(())
        })?;
        from
    } else {
        // A run's changes from its baseline are stored when it finishes.
        let Some(analysis) = analysis else {
            bail!("run {} has not finished; to compare what it has so far, add --from", later.number);
        };
        let Some(baseline) = analysis.baseline else {
            let which = if later.number == 1 { "the first" } else { "the first finished run with its seeds" };
            return Ok(format!("Run {} is {which}, so there is nothing to compare it with.", later.number));
        };
        for event in monitor::events(runs, later.number)? {
            if let Event::Record(change) = event? {
                printer.print(&change)?;
            }
        }
        pending_removals = analysis.pending_removals;
        forgotten = analysis.forgotten;
        baseline
    };

    let counts = summary::change_counts(printer.counts, pending_removals, forgotten);
    Ok(format!("Run {} against run {earlier_number}: {counts}", later.number))
}

fn find_run(runs: &dyn Runs, number: u32) -> Result<Run> {
    runs.run(number)?.with_context(|| format!("there is no run {number}"))
}

/// Warns if `--kind` or `--fields` names something that no record of the run has.
fn warn_of_unknown_names(arguments: &Arguments, analysis: &RunAnalysis) {
    let kinds = arguments.kind.iter().map(String::as_str);
    let fields = arguments.fields.iter().map(String::as_str);
    for warning in config_warnings::unknown_names(&analysis.run_stats, kinds, fields) {
        tracing::warn!("{warning}");
    }
}

/// Prints and counts the changes that the user asked for.
struct ChangePrinter<'a> {
    arguments: &'a Arguments,
    change_fields: &'a ChangeFields,
    out: &'a mut dyn Write,
    /// How many changes have been printed, indexed by [`ChangeKind`].
    counts: [u64; 3],
    /// The site and kind of the last change. Consecutive changes that share them are printed under one heading.
    heading: String,
}

impl ChangePrinter<'_> {
    /// Prints a change if it is of a wanted kind and in a wanted field.
    fn print(&mut self, change: &Change) -> Result<()> {
        if !change.is_significant(self.change_fields) || !self.arguments.includes_kind(&change.kind) {
            return Ok(());
        }
        self.counts[change.change as usize] += 1;

        if self.arguments.json {
            writeln!(self.out, "{}", json!(change))?;
            return Ok(());
        }

        let heading = format!("{}, {}", change.site, clip(&change.kind, MAX_KIND_WIDTH));
        if heading != self.heading {
            writeln!(self.out, "{}", printable(&heading))?;
            self.heading = heading;
        }
        let details = change.summary(self.change_fields);
        let line = format!("  {:7}  {:44}  {details}", change.change.name(), change.label());
        writeln!(self.out, "{}", printable(line.trim_end()))?;
        Ok(())
    }
}

/// Prints the history of each record whose key or URL is `wanted`, and returns the closing line.
///
/// JSON output has every version of a record. Text has the first version, and then only what changed.
fn show_history(
    arguments: &Arguments,
    runs: &dyn Runs,
    wanted: &str,
    change_fields: &ChangeFields,
    out: &mut dyn Write,
) -> Result<String> {
    let is_wanted =
        |kind: &str, key: &str, url: &str| (key == wanted || url == wanted) && arguments.includes_kind(kind);
    let histories = history::load(runs, &runs.numbers()?, is_wanted)?;

    for History { site, kind, key, has_shared_key, versions } in &histories {
        if arguments.json {
            for (run, record) in versions {
                writeln!(out, "{}", json!({ "run": run, "site": site, "kind": kind, "key": key, "record": record }))?;
            }
            continue;
        }

        let kind_and_key = clip(&format!("{kind}, {key}"), MAX_KIND_AND_KEY_WIDTH);
        let mut heading = format!("{site}, {kind_and_key}");
        if *has_shared_key && let Some(url) = versions.last().and_then(|(_, record)| record.get("_url")?.as_str()) {
            heading += &format!(", on {url}");
        }
        writeln!(out, "{}", printable(&heading))?;
        let mut previous: Option<&Row> = None;
        for (run, record) in versions {
            let change = Change {
                change: if previous.is_some() { ChangeKind::Changed } else { ChangeKind::Added },
                site: site.clone(),
                kind: kind.clone(),
                key: key.clone(),
                before: previous.cloned(),
                after: Some(record.clone()),
                last_values: Row::new(),
            };
            if change.is_significant(change_fields) {
                writeln!(out, "{}", history_line(*run, record, &change, change_fields))?;
            }
            previous = Some(record);
        }
    }

    let last_versions = histories.iter().filter_map(|history| history.versions.last());
    let Some(last_run) = last_versions.map(|(run, _)| run).max() else {
        bail!("no kept run has a record whose key or URL is `{wanted}`");
    };
    Ok(format!("It was last seen in run {last_run}."))
}

/// Describes one version of a record: all its compared fields if it is the first, and otherwise what changed.
fn history_line(run: u32, record: &Row, change: &Change, change_fields: &ChangeFields) -> String {
    let details = if change.change == ChangeKind::Added {
        let mut compared_fields = Row::new();
        for (name, value) in record {
            if change_fields.includes(name) {
                compared_fields.insert(name.clone(), value.clone());
            }
        }
        clip(&Value::Object(compared_fields).to_string(), MAX_RECORD_WIDTH)
    } else {
        change.summary(change_fields)
    };

    // The first 16 characters of a timestamp give the time to the minute.
    let fetched_at = record.get("_fetched_at").and_then(Value::as_str).unwrap_or_default();
    printable(&format!("  run {run:<4} {fetched_at:.16}  {details}"))
}
