//! Runs a candidate version of a plugin beside the current one on recent pages, and decides whether it may take over.
//! Both versions run on the reloader thread, and nothing that they extract is stored or requested.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use scrape_core::compare::{self, Differences, Row};
use scrape_core::model::{Cause, SampleCheck};
use scrape_core::page::Page;
use scrape_core::policy::domain::host_of;
use scrape_core::text::counted;
use serde_json::Value;

use super::constant_field::{self, FieldValues, is_filled};
use super::trial::{PageResult, Sample, Trial};

/// No page is begun after this long, once [`MIN_PAGES`] have been tried. So a slow plugin is tried on fewer.
const USUAL_TIME_LIMIT: Duration = Duration::from_millis(500);
/// Fewer pages than this would often be too little evidence to refuse a broken version.
const MIN_PAGES: usize = 8;
/// No page is begun after this long, however few have been tried.
const TIME_LIMIT: Duration = Duration::from_secs(5);
/// It takes this many pages or records to show that a site or a field is lost, and not just filtered or sparse.
const MIN_EVIDENCE: usize = 3;

/// A field of one kind of record.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct FieldId<'a> {
    kind: &'a str,
    name: &'a str,
}

/// The numbers of records in which a field appears.
#[derive(Default)]
struct FieldCounts {
    filled_by_current: usize,
    present_in_candidate: usize,
    filled_by_candidate: usize,
}

/// The results of trying a candidate.
pub struct DryRun {
    samples: Vec<Sample>,
    /// Describes the first page that the candidate fails on and the current version does not.
    regression: Option<String>,
}

impl DryRun {
    /// Runs both versions on the pages in order, until there is a regression or the time is up.
    pub fn run(trial: &Trial, pages: &[Arc<Page>]) -> Self {
        let mut samples = Vec::new();
        let mut regression = trial.start_failure().map(|failure| failure.detail);
        let start = Instant::now();
        // The candidate's first failure on a page that the current version does not read.
        let mut failure_on_new_page = None;

        for page in pages {
            // The DOM is built on a copy, so that the list of recent pages does not keep it.
            let sample = trial.sample(&Arc::new(page.unparsed()));

            if let PageResult::Failed(failure) = &sample.candidate
                && failure.cause == Cause::Plugin
            {
                let description = format!("at {}, {}", page.url, failure.detail);
                match sample.current {
                    PageResult::Extracted(_) => regression = Some(description),
                    PageResult::Skipped if failure_on_new_page.is_none() => failure_on_new_page = Some(description),
                    PageResult::Skipped | PageResult::Failed(_) => {}
                }
            }

            samples.push(sample);
            let time_limit = if count_wanted(&samples) < MIN_PAGES { TIME_LIMIT } else { USUAL_TIME_LIMIT };
            if regression.is_some() || start.elapsed() > time_limit {
                break;
            }
        }

        // A failure on a new page counts only if the candidate has succeeded on no page at all.
        let has_succeeded = samples.iter().any(|sample| sample.candidate.output().is_some());
        if regression.is_none() && !has_succeeded {
            regression = failure_on_new_page;
        }
        Self { samples, regression }
    }

    /// Returns why the candidate should not take over, if there is a reason.
    pub fn rejection_reason(&self, check: Option<&SampleCheck>) -> Option<String> {
        if let Some(regression) = &self.regression {
            return Some(regression.clone());
        }
        let all_samples: Vec<&Sample> = self.samples.iter().collect();
        if let Some(reason) = lost_output(&all_samples, 1, "") {
            return Some(reason);
        }
        self.lost_site()
            .or_else(|| self.lost_field())
            .or_else(|| self.failed_check(check?))
            .or_else(|| constant_field(&all_samples, ""))
            .or_else(|| self.constant_field_on_site())
    }

    /// Describes the first of the config's checks that the current version passes and the candidate does not.
    fn failed_check(&self, check: &SampleCheck) -> Option<String> {
        let mut before = Vec::new();
        let mut after = Vec::new();
        for sample in &self.samples {
            // Whatever the candidate makes of a page that fails now is no worse.
            if !matches!(sample.current, PageResult::Failed(_)) {
                before.push(sample.page_with(&sample.current));
                after.push(sample.page_with(&sample.candidate));
            }
        }
        check(&before, &after).err().map(|reason| format!("{reason:#}"))
    }

    /// Describes the first host for which the candidate has stopped giving records or requests.
    fn lost_site(&self) -> Option<String> {
        let samples_by_host = self.samples_by_host();
        samples_by_host.iter().find_map(|(host, samples)| lost_output(samples, MIN_EVIDENCE, &format!(" of {host}")))
    }

    /// Describes the first field that the candidate has made constant on one host.
    fn constant_field_on_site(&self) -> Option<String> {
        let samples_by_host = self.samples_by_host();
        samples_by_host.iter().find_map(|(host, samples)| constant_field(samples, &format!(" of {host}")))
    }

    /// Groups the pages on which the candidate has succeeded.
    fn samples_by_host(&self) -> BTreeMap<&str, Vec<&Sample>> {
        let mut samples_by_host: BTreeMap<&str, Vec<&Sample>> = BTreeMap::new();
        for sample in &self.samples {
            // A site that the candidate's `match` leaves out was given up on purpose.
            if sample.candidate.output().is_some() {
                samples_by_host.entry(host_of(&sample.url)).or_default().push(sample);
            }
        }
        samples_by_host
    }

    /// Describes the first field that the candidate still emits but never fills, which suggests a broken selector. A
    /// field that is gone altogether was removed on purpose.
    fn lost_field(&self) -> Option<String> {
        for (FieldId { kind, name }, counts) in self.count_fields() {
            let filled = counts.filled_by_current;
            if filled >= MIN_EVIDENCE && counts.present_in_candidate > 0 && counts.filled_by_candidate == 0 {
                return Some(format!(
                    "it leaves {kind}.{name} empty, which the current version fills in {filled} recent records"
                ));
            }
        }
        None
    }

    /// Counts each field over the pages on which both versions have succeeded.
    fn count_fields(&self) -> BTreeMap<FieldId<'_>, FieldCounts> {
        let mut counts_by_field: BTreeMap<FieldId, FieldCounts> = BTreeMap::new();
        for sample in &self.samples {
            let Some(current) = sample.current.output() else { continue };
            let Some(candidate) = sample.candidate.output() else { continue };

            for (field, value) in current.rows.iter().flat_map(fields) {
                if is_filled(value) {
                    counts_by_field.entry(field).or_default().filled_by_current += 1;
                }
            }
            for (field, value) in candidate.rows.iter().flat_map(fields) {
                let counts = counts_by_field.entry(field).or_default();
                counts.present_in_candidate += 1;
                if is_filled(value) {
                    counts.filled_by_candidate += 1;
                }
            }
        }
        counts_by_field
    }

    /// Describes how the two versions' records differ, for the log.
    pub fn report(&self) -> String {
        let page_count = count_wanted(&self.samples);
        if page_count == 0 {
            return "There was no recent page to try it on.".to_owned();
        }

        let mut differences = Differences::default();
        for sample in &self.samples {
            for change in &compare::changes(sample.current.rows(), sample.candidate.rows()) {
                differences.add(change);
            }
        }

        let pages = counted(page_count as u64, "recent page");
        let lines = differences.lines();
        if lines.is_empty() {
            format!("Its records are the same on {pages}.")
        } else {
            format!("On {pages}:\n  {}", lines.join("\n  "))
        }
    }
}

/// Returns the number of pages that either version wants.
fn count_wanted(samples: &[Sample]) -> usize {
    samples.iter().filter(|sample| sample.is_wanted()).count()
}

/// Describes the first field that the candidate has made constant, over the pages that both versions have read.
fn constant_field(samples: &[&Sample], scope: &str) -> Option<String> {
    let mut current_values = FieldValues::default();
    let mut candidate_values = FieldValues::default();
    for sample in samples {
        let Some(current) = sample.current.output() else { continue };
        let Some(candidate) = sample.candidate.output() else { continue };
        current_values.add(&current.rows);
        candidate_values.add(&candidate.rows);
    }
    constant_field::find(&current_values, &candidate_values, scope)
}

/// Describes the loss, if the candidate gives no records, requests or links where the current version does on at least
/// `min_pages` pages. `scope` follows the number of pages in the message.
fn lost_output(samples: &[&Sample], min_pages: usize, scope: &str) -> Option<String> {
    let describe = |output_name: &str, page_count: usize| {
        let pages = counted(page_count as u64, "recent page");
        format!("it gives no {output_name} on {pages}{scope} where the current version does")
    };

    let pages_without_records = count_lost_pages(samples, PageResult::has_records);
    if pages_without_records >= min_pages {
        return Some(describe("records", pages_without_records));
    }
    let pages_without_requests = count_lost_pages(samples, PageResult::has_requests);
    if pages_without_requests >= min_pages {
        return Some(describe("requests", pages_without_requests));
    }
    let pages_without_links = count_lost_pages(samples, PageResult::has_links);
    if pages_without_links >= min_pages {
        return Some(describe("links", pages_without_links));
    }
    None
}

/// Returns on how many pages the current version has some type of output, or 0 if the candidate has it on any page.
fn count_lost_pages(samples: &[&Sample], has_output: fn(&PageResult) -> bool) -> usize {
    if samples.iter().any(|sample| has_output(&sample.candidate)) {
        return 0;
    }
    samples.iter().filter(|sample| has_output(&sample.current)).count()
}

/// Returns each field of a record, with its value.
fn fields(row: &Row) -> impl Iterator<Item = (FieldId<'_>, &Value)> {
    let kind = compare::kind_of(row);
    row.iter().map(move |(name, value)| (FieldId { kind, name }, value))
}
