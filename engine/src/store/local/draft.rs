//! Turns a batch into a frame, deciding on the way which of its requests and pages are duplicates.

use bincode::{Decode, Encode};

use super::log::{FrameDraft, Section};
use super::queue::{self, Entry, Index};
use crate::model::{Fingerprint, PageEntry, Request, SiteTally, Tally};
use crate::store::{Batch, Findings, NewRequest, Outcome};

/// An entry of the pages section.
#[derive(Encode, Decode)]
pub struct LoggedPage {
    pub entry: PageEntry,
    pub retry: Option<Request>,
}

/// The tally section.
#[derive(Default, Encode, Decode)]
pub struct TallyChange {
    pub reopens: bool,
    pub added: Tally,
}

impl TallyChange {
    pub fn apply_to(&self, total: &mut Tally) {
        if self.reopens {
            total.forget_failures();
        }
        total.add(&self.added);
    }
}

#[derive(Default)]
pub struct Draft {
    pub frame: FrameDraft,
    pub change: TallyChange,
    pub seen: Vec<Fingerprint>,
}

impl Draft {
    pub fn of(batch: Batch, index: &mut Index) -> Self {
        let mut draft = Self::default();
        draft.change.added.active_ms = batch.active.as_millis() as u64;
        batch.adopted.iter().for_each(|host| draft.frame.push(Section::Queue, &Entry::Adopted(host)));
        batch.seeds.iter().for_each(|seed| draft.queue(seed, index));
        batch.outcomes.into_iter().for_each(|outcome| draft.finish(outcome, index));
        draft
    }

    pub fn reopening(retries: impl Iterator<Item = NewRequest>, index: &mut Index) -> Self {
        let mut draft = Self::default();
        draft.change.reopens = true;
        draft.frame.push(Section::Queue, &Entry::Reopened);
        retries.for_each(|retry| draft.queue(&retry, index));
        draft
    }

    fn queue(&mut self, new: &NewRequest, index: &mut Index) {
        self.seen.extend(new.fingerprint);
        if new.fingerprint.is_none_or(|fingerprint| index.claim(fingerprint)) {
            let host = index.host_id(&new.host, &mut self.frame);
            queue::write_request(&mut self.frame, host, new.fingerprint, &new.request);
            self.change.added.enqueued += 1;
        }
    }

    fn finish(&mut self, mut outcome: Outcome, index: &mut Index) {
        match outcome.landing {
            Some(landing) if index.claim(landing) => self.frame.push(Section::Queue, &Entry::Landed(landing)),
            Some(_) => {
                (outcome.findings, outcome.retry) = (Findings::default(), None);
                if let Some(page) = &mut outcome.page {
                    (page.error, page.detail) = (None, None);
                }
            }
            None => {}
        }
        let Outcome { host, ticket, source, charged, page, retry, findings, .. } = outcome;
        findings.requests.iter().for_each(|request| self.queue(request, index));
        findings.records.iter().for_each(|record| self.frame.push(Section::Records, record));

        let tally = &mut self.change.added;
        let mut counts =
            SiteTally { records: findings.records.len() as u64, begun: charged.into(), ..SiteTally::default() };
        tally.dequeued += 1;
        tally.records += counts.records;
        tally.left_out.add(&findings.left_out);
        findings.plugins.iter().for_each(|(name, change)| tally.count_plugin(name, change));
        if let Some(entry) = page {
            tally.count_page(&entry, source, &mut counts);
            self.frame.push(Section::Pages, &LoggedPage { entry, retry });
        }
        self.frame.push(Section::Queue, &Entry::Done { host, ticket, counts });
    }
}
