//! Reads a job's documents and errors from its run, also while that is going on.

use anyhow::Result;
use scrape_core::model::{Cause, Source, Timestamp};
use serde::Serialize;
use serde_json::Value;
use url::Url;

use super::stored::{self, StoredJob};
use super::{JobKind, plan};
use crate::api::page_options::document_of;
use crate::store::{Cursor, Part, Runs, Visit};

/// A job has only this run.
const RUN: u32 = 1;
/// A reply ends with the document that brings it to either of these sizes.
const MAX_DOCUMENTS_PER_REPLY: usize = 100;
const MAX_BYTES_PER_REPLY: usize = 10 << 20;

/// What one entry of the page log is to the caller.
enum Outcome {
    Document,
    Error,
    BarredByRobots,
    /// A sitemap, a page that another URL has led to already, or a start page that was fetched only for its links.
    Nothing,
}

fn outcome_of(visit: &Visit, runs: &dyn Runs, job: &StoredJob) -> Result<Outcome> {
    let entry = &visit.entry;
    let is_start_page = matches!(job.kind, JobKind::Crawl) && entry.source == Source::Seed;
    let has_document = visit.records.iter().any(|record| record.kind == "document");
    let is_second_way_to_page = entry.error.is_none() && !entry.redirects.is_empty() && entry.source != Source::Seed;
    Ok(match entry.error {
        _ if entry.source.is_sitemap() => Outcome::Nothing,
        Some(Cause::Robots) => Outcome::BarredByRobots,
        Some(Cause::Plugin) => Outcome::Error,
        _ if !has_document && is_second_way_to_page => Outcome::Nothing,
        _ if !has_document => Outcome::Error,
        _ if is_start_page && fails_patterns(&entry.final_url, runs)? => Outcome::Nothing,
        _ => Outcome::Document,
    })
}

/// Returns whether the patterns of a crawl's request leave out a URL.
fn fails_patterns(url: &str, runs: &dyn Runs) -> Result<bool> {
    let url = Url::parse(url)?;
    Ok(plan::read_link_rules(&mut stored::load_request(runs.folder())?, &url)?.check_patterns(&url).is_err())
}

/// Returns the URL at which a crawl has found its start page, if it has got that far.
pub fn start_page(runs: &dyn Runs) -> Result<Option<Url>> {
    for chunk in runs.chunks(RUN, Cursor::default(), &[Part::Pages]) {
        if let Some(entry) = chunk?.pages.iter().find(|entry| entry.source == Source::Seed) {
            return Ok(Url::parse(&entry.final_url).ok());
        }
    }
    Ok(None)
}

/// Where a job's documents are in its run, so that no poll reads the whole run again.
#[derive(Default)]
pub struct Index {
    /// The start of each chunk that has documents, with the number of documents before it.
    chunks: Vec<(usize, Cursor)>,
    /// Where the reading has got to.
    end: Cursor,
    /// The number of documents so far.
    pub document_count: usize,
    /// The number of pages that have failed so far.
    pub error_count: usize,
}

impl Index {
    /// Takes in what has been committed since the last update.
    pub fn update(&mut self, runs: &dyn Runs, job: &StoredJob) -> Result<()> {
        for chunk in runs.chunks(RUN, self.end.clone(), &[Part::Visits]) {
            let chunk = chunk?;
            let count_before = self.document_count;
            for visit in &chunk.visits {
                match outcome_of(visit, runs, job)? {
                    // A start page that has redirected may pass the patterns after all, and so be one too many.
                    Outcome::Document => self.document_count = (self.document_count + 1).min(job.max_pages as usize),
                    Outcome::Error => self.error_count += 1,
                    Outcome::BarredByRobots | Outcome::Nothing => {}
                }
            }
            let start = std::mem::replace(&mut self.end, chunk.next);
            if self.document_count > count_before {
                self.chunks.push((count_before, start));
            }
        }
        Ok(())
    }

    /// Returns the documents after the first `skip`, as many as fit in one reply.
    pub fn documents(&self, runs: &dyn Runs, job: &StoredJob, skip: usize) -> Result<Vec<Value>> {
        let wanted_count = self.document_count.saturating_sub(skip).min(MAX_DOCUMENTS_PER_REPLY);
        let earlier_chunks = self.chunks.partition_point(|(count_before, _)| *count_before <= skip);
        let Some((mut position, cursor)) = self.chunks[..earlier_chunks].last().cloned() else {
            return Ok(Vec::new());
        };

        let mut documents = Vec::new();
        let mut size = 0;
        for chunk in runs.chunks(RUN, cursor, &[Part::Visits]) {
            for visit in &chunk?.visits {
                if !matches!(outcome_of(visit, runs, job)?, Outcome::Document) {
                    continue;
                }
                if documents.len() == wanted_count || size >= MAX_BYTES_PER_REPLY {
                    return Ok(documents);
                }
                if position >= skip {
                    size += visit.records.iter().map(|record| record.json.len()).sum::<usize>();
                    let records = visit.records.iter().map(|record| serde_json::from_str(&record.json));
                    documents.extend(document_of(records.collect::<Result<_, _>>()?, job.wants_records));
                }
                position += 1;
            }
        }
        Ok(documents)
    }
}

/// Returns how many of a job's requests are still queued.
pub fn queued_count(runs: &dyn Runs) -> Result<u64> {
    Ok(runs.run(RUN)?.map_or(0, |run| run.stats.queued()))
}

/// The pages of a job that have given no document.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct JobErrors {
    errors: Vec<PageError>,
    robots_blocked: Vec<String>,
}

#[derive(Serialize)]
struct PageError {
    id: String,
    timestamp: Timestamp,
    url: String,
    error: String,
}

impl JobErrors {
    /// Reads them from a job's run.
    pub fn read(runs: &dyn Runs, job: &StoredJob) -> Result<Self> {
        let mut found = Self::default();
        runs.each_chunk(RUN, &[Part::Visits], |chunk| {
            for visit in chunk.visits {
                match (outcome_of(&visit, runs, job)?, visit.entry) {
                    (Outcome::BarredByRobots, entry) => found.robots_blocked.push(entry.url),
                    (Outcome::Error, entry) => found.errors.push(PageError {
                        id: (found.errors.len() + 1).to_string(),
                        timestamp: entry.fetched_at,
                        url: entry.url,
                        error: entry.detail.unwrap_or_else(|| "it has no text to read".into()),
                    }),
                    (Outcome::Document | Outcome::Nothing, _) => {}
                }
            }
            Ok(())
        })?;
        Ok(found)
    }
}
