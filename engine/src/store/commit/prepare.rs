//! Encodes a batch as a commit, and leaves out the requests and records that the run has seen before.

use scrape_core::model::{Fingerprint, HostId, SiteStats};

use super::entry::{self, Entry};
use super::{FrameBuffer, LoggedPage, References, Section, StatsChange, to_bytes};
use crate::store::warc::ArchivePosition;
use crate::store::{Batch, NewRequest, Outcome, PluginResult, ReplayedPage, ReusedPage};

/// The fingerprints and hosts that a store has seen in the run so far.
pub trait SeenSet {
    /// Marks a fingerprint as seen, and returns whether it was new.
    fn claim(&mut self, fingerprint: Fingerprint) -> bool;

    /// Returns the id of a host. A store that assigns ids in its log writes a new host's entry to `frame`.
    fn host_id(&mut self, name: &str, frame: &mut FrameBuffer) -> HostId;
}

/// A batch that has been encoded but not yet written.
#[derive(Default)]
pub struct PreparedCommit {
    /// Every section but the stats, which the store appends once it has completed `change`.
    pub frame: FrameBuffer,
    /// What the commit does to the run's counts.
    pub change: StatsChange,
    /// What the commit refers to, which the store appends with `change`.
    pub references: References,
    /// The fingerprints of the batch's requests, whether or not they were new.
    pub seen: Vec<Fingerprint>,
}

impl PreparedCommit {
    /// Encodes `batch`. `archive_start` is where the WARC records of its outcomes begin.
    pub fn new(batch: Batch, archive_start: ArchivePosition, seen_set: &mut impl SeenSet) -> Self {
        let mut commit = Self::default();
        commit.change.added.active_ms = batch.active_time.as_millis() as u64;
        commit.change.reopens = batch.reopens;
        if batch.reopens {
            commit.frame.push(Section::Queue, &Entry::Reopened);
        }
        for host in &batch.adopted {
            commit.frame.push(Section::Queue, &Entry::Adopted(host));
        }
        for seed in &batch.seeds {
            commit.add_request(seed, seen_set);
        }
        let seen_links = batch.seen_links.iter().map(|link| link.fingerprint);
        for mark in seen_links.chain(batch.seed_file).chain(batch.start_hook) {
            commit.mark_seen(mark, seen_set);
        }

        let mut archive_position = archive_start;
        for outcome in batch.outcomes {
            let archived_at = if outcome.warc_records.is_empty() { None } else { Some(archive_position) };
            archive_position.offset += outcome.warc_records.len() as u64;
            commit.add_outcome(outcome, archived_at, seen_set);
        }
        for page in batch.replayed {
            commit.add_replayed(page, seen_set);
        }
        commit
    }

    /// Queues a request, unless it is a duplicate.
    fn add_request(&mut self, new: &NewRequest, seen_set: &mut impl SeenSet) {
        if let Some(fingerprint) = new.fingerprint {
            self.seen.push(fingerprint);
            if !seen_set.claim(fingerprint) {
                return;
            }
        }
        let host = seen_set.host_id(&new.host, &mut self.frame);
        entry::write_request(&mut self.frame, host, new.fingerprint, &new.request);
        self.change.added.enqueued += 1;
    }

    /// Adds everything that a finished request produced, and marks the request as done.
    fn add_outcome(&mut self, outcome: Outcome, archived_at: Option<ArchivePosition>, seen_set: &mut impl SeenSet) {
        let results = outcome.results;
        if let Some(fingerprint) = outcome.final_fingerprint {
            self.mark_seen(fingerprint, seen_set);
        }
        for request in &results.requests {
            self.add_request(request, seen_set);
        }
        let emitted_records: usize = results.plugin_results.iter().map(|result| result.records.len()).sum();
        let records = self.add_plugin_results(results.plugin_results, seen_set);
        if let Some(links) = &results.links {
            self.frame.push(Section::Links, links);
        }
        // If the run had some of the page's records already, a later run must not take the rest for all of them.
        if let Some(note) = &outcome.note
            && records == emitted_records as u64
        {
            self.frame.push(Section::Queue, &Entry::Noted(&to_bytes(note)));
        }

        let mut counts = SiteStats { records, ..SiteStats::default() };
        if outcome.counts_against_budget {
            counts.started = 1;
        }
        if let Some(reused) = &outcome.reused {
            self.add_reused(reused, &mut counts, seen_set);
        }
        if counts.records > 0 {
            self.references.input_rows.extend(outcome.input_row);
        }

        let stats = &mut self.change.added;
        stats.dequeued += 1;
        stats.rendered += u64::from(results.is_rendered);
        stats.unchanged_files += u64::from(results.is_unchanged_file);
        stats.skipped_links.add(&results.skipped_links);
        if let Some(entry) = outcome.page {
            if results.needs_rendering {
                stats.script_only_pages.record(|| entry.final_url.clone());
            }
            if outcome.reused.is_none() {
                stats.count_page(&entry, &mut counts);
            }
            let page = LoggedPage { entry, retry: outcome.retry, archived_at, has_validator: outcome.has_validator };
            self.frame.push(Section::Pages, &page);
        }

        let Outcome { host, request_id, answered_on, .. } = outcome;
        self.frame.push(Section::Queue, &Entry::Done { host, request_id, counts, answered_on });
    }

    /// Refers to a reused page's links, and to its records unless another route to the page has supplied them.
    fn add_reused(&mut self, reused: &ReusedPage, counts: &mut SiteStats, seen_set: &mut impl SeenSet) {
        let mut are_records_new = !reused.fingerprints.is_empty();
        for &fingerprint in &reused.fingerprints {
            are_records_new &= self.mark_seen(fingerprint, seen_set);
        }
        if are_records_new {
            self.references.records.push(reused.version);
        }
        if reused.has_graph {
            self.references.graph.push(reused.version);
        }

        let kinds = if are_records_new { reused.kinds.as_slice() } else { &[] };
        self.change.added.count_reused_page(kinds, counts);
        self.frame.push(Section::Queue, &Entry::Reused);
    }

    /// Adds a page that came from an archive.
    fn add_replayed(&mut self, replayed: ReplayedPage, seen_set: &mut impl SeenSet) {
        let host = seen_set.host_id(&replayed.host, &mut self.frame);
        let records = self.add_plugin_results(replayed.plugin_results, seen_set);
        let mut counts = SiteStats { records, ..SiteStats::default() };
        self.change.added.count_page(&replayed.entry, &mut counts);

        let page = LoggedPage { entry: replayed.entry, retry: None, archived_at: None, has_validator: false };
        self.frame.push(Section::Pages, &page);
        self.frame.push(Section::Queue, &Entry::Replayed { host, counts });
    }

    /// Adds the results whose records the run does not have yet, and returns how many records were added.
    fn add_plugin_results(&mut self, results: Vec<PluginResult>, seen_set: &mut impl SeenSet) -> u64 {
        let mut records_added = 0;
        for PluginResult { plugin, version, time, fingerprint, records, failure, .. } in results {
            // A result with no records claims nothing, so that a retry of the page can still store some.
            if !records.is_empty() && !self.mark_seen(fingerprint, seen_set) {
                continue;
            }
            for record in &records {
                self.frame.push(Section::Records, record);
            }
            self.change.added.count_plugin_result(plugin, &version, time, &records, failure);
            records_added += records.len() as u64;
        }
        records_added
    }

    /// Records a fingerprint that belongs to no queued request, and returns whether it was new.
    fn mark_seen(&mut self, fingerprint: Fingerprint, seen_set: &mut impl SeenSet) -> bool {
        let is_new = seen_set.claim(fingerprint);
        if is_new {
            self.frame.push(Section::Queue, &Entry::Seen(fingerprint));
        }
        is_new
    }
}
