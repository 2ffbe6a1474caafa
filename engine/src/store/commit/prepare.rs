//! Turns a batch into a frame, deciding on the way which of its requests and pages are duplicates.

use bincode::{Decode, Encode};
use serde::{Deserialize, Serialize};

use super::entry::{self, Entry};
use super::{FrameDraft, Section};
use crate::store::{Batch, NewRequest, Outcome, PluginResult, Replayed};
use scrape_core::model::{Fingerprint, HostId, PageEntry, Request, SiteStats, Stats};

/// What a store knows of the run so far.
pub trait Ledger {
    /// Returns whether the fingerprint is new.
    fn claim(&mut self, fingerprint: Fingerprint) -> bool;

    fn host_id(&mut self, name: &str, frame: &mut FrameDraft) -> HostId;
}

/// A WARC file, from 1, and a length of it.
#[derive(Clone, Copy, Default, Encode, Decode, Serialize, Deserialize)]
pub struct ArchiveEnd {
    pub file: u32,
    pub length: u64,
}

/// An entry of the pages section.
#[derive(Encode, Decode)]
pub struct LoggedPage {
    pub entry: PageEntry,
    pub retry: Option<Request>,
    /// Where its response is archived.
    pub stored: Option<ArchiveEnd>,
    /// Whether a later run can ask if that has changed.
    pub has_validator: bool,
}

/// The tally section.
#[derive(Default, Encode, Decode)]
pub struct StatsChange {
    pub reopens: bool,
    pub added: Stats,
    /// Set if the archive has grown.
    pub archive: Option<ArchiveEnd>,
}

#[derive(Default)]
pub struct Draft {
    pub frame: FrameDraft,
    pub change: StatsChange,
    pub seen: Vec<Fingerprint>,
}

impl Draft {
    /// `archived_at` is where the outcomes' WARC records begin.
    pub fn of(batch: Batch, mut archived_at: ArchiveEnd, index: &mut impl Ledger) -> Self {
        let mut draft = Self::default();
        draft.change.added.active_ms = batch.active.as_millis() as u64;
        draft.change.reopens = batch.reopens;
        if batch.reopens {
            draft.frame.push(Section::Queue, &Entry::Reopened);
        }
        batch.adopted.iter().for_each(|host| draft.frame.push(Section::Queue, &Entry::Adopted(host)));
        batch.seeds.iter().for_each(|seed| draft.queue(seed, index));
        batch.seed_file.into_iter().for_each(|file| _ = draft.claim(file, index));
        for outcome in batch.outcomes {
            let stored = (!outcome.archived.is_empty()).then_some(archived_at);
            archived_at.length += outcome.archived.len() as u64;
            draft.finish(outcome, stored, index);
        }
        batch.replayed.into_iter().for_each(|page| draft.replay(page, index));
        draft
    }

    fn queue(&mut self, new: &NewRequest, index: &mut impl Ledger) {
        self.seen.extend(new.fingerprint);
        if new.fingerprint.is_none_or(|fingerprint| index.claim(fingerprint)) {
            let host = index.host_id(&new.host, &mut self.frame);
            entry::write_request(&mut self.frame, host, new.fingerprint, &new.request);
            self.change.added.enqueued += 1;
        }
    }

    fn finish(&mut self, outcome: Outcome, stored: Option<ArchiveEnd>, index: &mut impl Ledger) {
        let Outcome {
            host,
            request_id,
            charged,
            page,
            retry,
            answered_on,
            final_fingerprint,
            results,
            has_validator,
            ..
        } = outcome;
        final_fingerprint.into_iter().for_each(|final_fingerprint| _ = self.claim(final_fingerprint, index));
        results.requests.iter().for_each(|request| self.queue(request, index));
        let records = results.plugin_results.into_iter().map(|reading| self.keep(reading, index)).sum();

        results.links.iter().for_each(|links| self.frame.push(Section::Links, links));
        let stats = &mut self.change.added;
        let mut counts = SiteStats { records, begun: charged.into(), ..SiteStats::default() };
        stats.dequeued += 1;
        stats.skipped_links.add(&results.skipped_links);
        if let Some(entry) = page {
            if results.needs_rendering {
                stats.shells.note(|| entry.final_url.clone());
            }
            stats.count_page(&entry, &mut counts);
            self.frame.push(Section::Pages, &LoggedPage { entry, retry, stored, has_validator });
        }
        self.frame.push(Section::Queue, &Entry::Done { host, request_id, counts, answered_on });
    }

    fn replay(&mut self, Replayed { host, entry, plugin_results }: Replayed, index: &mut impl Ledger) {
        let host = index.host_id(&host, &mut self.frame);
        let records = plugin_results.into_iter().map(|reading| self.keep(reading, index)).sum();
        let mut counts = SiteStats { records, ..SiteStats::default() };
        self.change.added.count_page(&entry, &mut counts);
        self.frame.push(Section::Pages, &LoggedPage { entry, retry: None, stored: None, has_validator: false });
        self.frame.push(Section::Queue, &Entry::Replayed { host, counts });
    }

    /// Returns how many records were kept.
    fn keep(&mut self, reading: PluginResult, index: &mut impl Ledger) -> u64 {
        if !reading.records.is_empty() && !self.claim(reading.fingerprint, index) {
            return 0;
        }
        reading.records.iter().for_each(|record| self.frame.push(Section::Records, record));
        self.change.added.count_plugin_result(
            reading.plugin,
            &reading.version,
            reading.time,
            &reading.records,
            reading.failure,
        );
        reading.records.len() as u64
    }

    /// Returns whether the fingerprint is new.
    fn claim(&mut self, fingerprint: Fingerprint, index: &mut impl Ledger) -> bool {
        let is_new = index.claim(fingerprint);
        if is_new {
            self.frame.push(Section::Queue, &Entry::Seen(fingerprint));
        }
        is_new
    }
}
