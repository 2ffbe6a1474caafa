//! Runs a candidate beside the current version on recent pages, and decides whether it may take over.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;

use scrape_core::compare::{self, Differences, Row};
use scrape_core::model::Cause;
use scrape_core::page::Page;
use scrape_core::policy::domain::host_of;
use scrape_core::text::counted;
use scrape_sandbox::{CallMode, Extraction, Plugin};

/// No page is begun after this long, so a slow plugin is tried on fewer.
const TIME: Duration = Duration::from_millis(500);
/// It takes this many pages or records to show that a site or a field is lost, and not just filtered or sparse.
const EVIDENCE: usize = 3;

/// What the two versions made of one page. None where a version does not read it, or fails on it.
struct Sample {
    host: String,
    before: Option<Found>,
    after: Option<Found>,
}

struct Found {
    rows: Vec<Row>,
    requests: usize,
}

impl From<Extraction> for Found {
    fn from(extraction: Extraction) -> Self {
        Self { rows: extraction.records.iter().map(compare::row).collect(), requests: extraction.follow_ups.len() }
    }
}

pub struct DryRun {
    samples: Vec<Sample>,
    /// The first page that the candidate fails on and the current version does not.
    regression: Option<String>,
}

impl DryRun {
    pub fn run(current: Option<&Plugin>, candidate: &Plugin, pages: &[Arc<Page>]) -> Self {
        let (start, mut trial) = (Instant::now(), Self { samples: Vec::new(), regression: None });
        let mut new_ground_failure = None;
        for page in pages {
            let page = Arc::new(page.unparsed());
            let read = |plugin: &Plugin| plugin.wants_page(&page).then(|| plugin.extract(&page, CallMode::DryRun));
            let (before, after) = (current.and_then(read), read(candidate));
            if let Some(Err(failure)) = after.as_ref().filter(|_| !matches!(before, Some(Err(_))))
                && failure.cause == Cause::Plugin
            {
                let slot = if before.is_some() { &mut trial.regression } else { &mut new_ground_failure };
                slot.get_or_insert(format!("at {}, {}", page.url, failure.detail));
            }
            if before.is_some() || after.is_some() {
                let [before, after] = [before, after].map(|result| Some(result?.ok()?.into()));
                trial.samples.push(Sample { host: host_of(&page.url).to_owned(), before, after });
                if trial.regression.is_some() || start.elapsed() > TIME {
                    break;
                }
            }
        }
        if trial.samples.iter().all(|sample| sample.after.is_none()) {
            trial.regression = trial.regression.or(new_ground_failure);
        }
        trial
    }

    /// Why the candidate should not take over, if there is a reason.
    pub fn objection(&self) -> Option<String> {
        let all: Vec<&Sample> = self.samples.iter().collect();
        self.regression.clone().or_else(|| loss(&all, 1, "")).or_else(|| self.lost_site()).or_else(|| self.lost_field())
    }

    fn lost_site(&self) -> Option<String> {
        let mut by_host: BTreeMap<&str, Vec<&Sample>> = BTreeMap::new();
        // A site that `match` now leaves out was given up on purpose.
        for sample in self.samples.iter().filter(|sample| sample.after.is_some()) {
            by_host.entry(&sample.host).or_default().push(sample);
        }
        by_host.into_iter().find_map(|(host, samples)| loss(&samples, EVIDENCE, &format!(" of {host}")))
    }

    /// A field that is still there but has stopped being filled is a broken selector. One that is gone was removed.
    fn lost_field(&self) -> Option<String> {
        // By kind and name: the records in which it was filled, is there, and is filled.
        let mut fields: BTreeMap<(&str, &str), [usize; 3]> = BTreeMap::new();
        for (before, after) in
            self.samples.iter().filter_map(|sample| sample.before.as_ref().zip(sample.after.as_ref()))
        {
            for (kind, name, value) in cells(before) {
                fields.entry((kind, name)).or_default()[0] += usize::from(is_filled(value));
            }
            for (kind, name, value) in cells(after) {
                let counts = fields.entry((kind, name)).or_default();
                counts[1] += 1;
                counts[2] += usize::from(is_filled(value));
            }
        }
        let ((kind, name), [was, ..]) =
            fields.into_iter().find(|(_, counts)| matches!(counts, [(EVIDENCE..), (1..), 0]))?;
        Some(format!("it leaves {kind}.{name} empty, which the current version fills in {was} recent records"))
    }

    /// How the records differ, for the log.
    pub fn report(&self) -> String {
        let mut differences = Differences::default();
        for sample in &self.samples {
            let [before, after] =
                [&sample.before, &sample.after].map(|found| found.as_ref().map_or(&[][..], |found| &found.rows));
            compare::changes(before, after).iter().for_each(|change| differences.add(change));
        }
        let pages = counted(self.samples.len() as u64, "recent page");
        match differences.lines() {
            _ if self.samples.is_empty() => "There was no recent page to try it on.".to_owned(),
            lines if lines.is_empty() => format!("Its records are the same on {pages}."),
            lines => format!("On {pages}:\n  {}", lines.join("\n  ")),
        }
    }
}

/// Says so if the candidate gives no records, or no requests, where the current version does on `least` pages or more.
fn loss(samples: &[&Sample], least: usize, place: &str) -> Option<String> {
    let lost = |what: &str, has: fn(&Found) -> bool| {
        let before = samples.iter().filter(|sample| sample.before.as_ref().is_some_and(has)).count();
        let is_lost = before >= least && !samples.iter().any(|sample| sample.after.as_ref().is_some_and(has));
        let pages = counted(before as u64, "recent page");
        is_lost.then(|| format!("it gives no {what} on {pages}{place} where the current version does"))
    };
    lost("records", |found| !found.rows.is_empty()).or_else(|| lost("requests", |found| found.requests > 0))
}

fn cells(found: &Found) -> impl Iterator<Item = (&str, &str, &Value)> {
    found.rows.iter().flat_map(|row| row.iter().map(|(name, value)| (compare::kind_of(row), name.as_str(), value)))
}

fn is_filled(value: &Value) -> bool {
    !(value.is_null() || value == "" || value.as_array().is_some_and(Vec::is_empty))
}
