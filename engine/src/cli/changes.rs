//! `engine changes`: how one run differs from another, or one record's history.

use std::io::{self, BufWriter, Write};

use anyhow::{Context, Result, bail};
use clap::Args;
use serde_json::json;

use super::{ConfigArguments, summary, usage_error};
use crate::monitor::{self, Change, ChangeKind, Diff, Event, RunAnalysis, history};
use crate::store::{Run, Runs};
use scrape_core::config::ChangeFields;
use scrape_core::text::{self, printable};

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

pub fn run(arguments: &Arguments) -> Result<()> {
    let runs = arguments.config.stored_run(None)?.1.runs();
    let mut change_fields = arguments.config.raw_config()?.change_fields()?;
    if !arguments.fields.is_empty() {
        change_fields.fields.clone_from(&arguments.fields);
    }
    let mut stdout = BufWriter::new(io::stdout().lock());
    let closing = match &arguments.key {
        Some(key) => show_history(arguments, &*runs, key, &change_fields, &mut stdout)?,
        None => show_changes(arguments, &*runs, &change_fields, &mut stdout)?,
    };
    stdout.flush()?;
    tracing::info!("{closing}");
    Ok(())
}

fn numbered(runs: &dyn Runs, number: u32) -> Result<Run> {
    runs.run(number)?.with_context(|| format!("there is no run {number}"))
}

fn show_changes(
    arguments: &Arguments,
    runs: &dyn Runs,
    change_fields: &ChangeFields,
    out: &mut impl Write,
) -> Result<String> {
    let later = match arguments.run {
        Some(number) => numbered(runs, number)?,
        None => runs.finished(u32::MAX)?.next().context("no run has finished yet")??,
    };
    let (mut counts, mut carried, mut heading) = ([0; 3], 0, String::new());
    let mut show = |event: Event| {
        let Event::Record(change) = event else { return Ok(()) };
        if !change.counts(change_fields) || arguments.kind.as_ref().is_some_and(|kind| *kind != change.kind) {
            return Ok(());
        }
        counts[change.change as usize] += 1;
        if arguments.json {
            return Ok(writeln!(out, "{}", json!(change))?);
        }
        let group = format!("{}, {}", change.site, text::clip(&change.kind, 80));
        if group != heading {
            writeln!(out, "{}", printable(&group))?;
            heading = group;
        }
        let line = format!("  {:7}  {:44}  {}", change.change.name(), change.label(), change.summary(change_fields));
        Ok(writeln!(out, "{}", printable(line.trim_end()))?)
    };
    let analysis = RunAnalysis::stored(runs, later.number)?;
    if let Some(RunAnalysis { run_stats, .. }) = &analysis {
        monitor::config_warnings::among(
            run_stats,
            arguments.kind.as_deref().into_iter(),
            arguments.fields.iter().map(String::as_str),
        )
        .iter()
        .for_each(|warning| tracing::warn!("{warning}"));
    }
    let earlier = match (arguments.from, analysis) {
        (Some(from), _) if from == later.number => {
            return Err(usage_error("--from names the later run", "name an earlier one"));
        }
        (Some(from), _) => {
            let diff =
                Diff::load(runs, Some(numbered(runs, from)?.number), &later, change_fields, crate::survey::DIFF_RULES)?;
            diff.records(&mut show, &mut |_| {
                carried += 1;
                Ok(())
            })?;
            from
        }
        (None, Some(RunAnalysis { baseline: Some(baseline), carried: unseen, .. })) => {
            monitor::events(runs, later.number)?.try_for_each(|event| show(event?))?;
            carried = unseen;
            baseline
        }
        (None, Some(_)) => {
            return Ok(format!("Run {} is the first, so there is nothing to compare it with.", later.number));
        }
        (None, None) => bail!("run {} has not finished; to compare what it has so far, add --from", later.number),
    };
    Ok(format!("Run {} against run {earlier}: {}", later.number, summary::change_counts(counts, carried)))
}

fn show_history(
    arguments: &Arguments,
    runs: &dyn Runs,
    key: &str,
    change_fields: &ChangeFields,
    out: &mut impl Write,
) -> Result<String> {
    let is_wanted = |kind: &str, own: &str, url: &str| {
        (own == key || url == key) && arguments.kind.as_ref().is_none_or(|wanted| wanted == kind)
    };
    let histories = history::of(runs, &runs.numbers()?, is_wanted)?;
    for ((site, kind, key), sightings) in &histories {
        if !arguments.json {
            writeln!(out, "{}", printable(&format!("{site}, {}", text::clip(&format!("{kind}, {key}"), 200))))?;
        }
        let mut before = None;
        for (run, record) in sightings {
            let verb = if before.is_some() { ChangeKind::Changed } else { ChangeKind::Added };
            let (site, kind, key) = (site.clone(), kind.clone(), key.clone());
            let change = Change {
                change: verb,
                site,
                kind,
                key,
                before: before.replace(record.clone()),
                after: Some(record.clone()),
            };
            if arguments.json {
                writeln!(
                    out,
                    "{}",
                    json!({ "run": run, "site": change.site, "kind": change.kind, "key": change.key, "record": record })
                )?;
            } else if change.counts(change_fields) {
                let own = record
                    .iter()
                    .filter(|(name, _)| change_fields.counts(name))
                    .map(|(name, value)| (name.clone(), value.clone()));
                let what = if verb == ChangeKind::Added {
                    text::clip(&json!(own.collect::<serde_json::Map<_, _>>()).to_string(), 300)
                } else {
                    change.summary(change_fields)
                };
                let at = record.get("_fetched_at").and_then(|at| at.as_str()).unwrap_or_default();
                writeln!(out, "{}", printable(&format!("  run {run:<4} {at:.16}  {what}")))?;
            }
        }
    }
    let last = histories.values().filter_map(|sightings| sightings.last()).map(|(run, _)| run).max();
    Ok(format!(
        "It was last seen in run {}.",
        last.with_context(|| format!("no kept run has a record whose key or URL is `{key}`"))?
    ))
}
