//! Puts each page of a commit together again with its records, links and requests.
//!
//! Every section lists its values in the order of the commit's outcomes, and each outcome's [`Entry::Done`] says how
//! many records it has.

use std::collections::BTreeSet;

use anyhow::Result;
use bincode::{Decode, Encode};
use scrape_core::model::{PageEntry, PageLinks, Record, Request};

use super::entry::{self, Entry};
use super::{LoggedPage, Section, Sections, from_bytes};

/// What a run stores about a page under a `[[revisit]]` table, so that later runs can reuse the page.
#[derive(Encode, Decode)]
pub struct VisitNote {
    /// The request that the page answered.
    pub request: Request,
    /// A hash of the plugins and settings that the page was read with.
    pub settings: u64,
    /// A hash of each link that was followed, even if the run had that link already.
    pub links: Vec<u64>,
    /// The requests that plugins have made, and the downloads.
    pub requests: Vec<Request>,
    /// The hosts that the page leads to and that were outside the run's scope.
    pub other_hosts: BTreeSet<String>,
}

impl VisitNote {
    /// Returns the note of a page that leads nowhere yet.
    pub fn new(request: Request, settings: u64) -> Self {
        Self { request, settings, links: Vec::new(), requests: Vec::new(), other_hosts: BTreeSet::new() }
    }

    /// Adds a host that is outside the run's scope.
    pub fn add_other_host(&mut self, host: &str) {
        if !self.other_hosts.contains(host) {
            self.other_hosts.insert(host.to_owned());
        }
    }
}

/// A page of a run, with what it gave.
pub struct Visit {
    /// The page's entry in the page log.
    pub entry: PageEntry,
    /// For a failure, the request that the page began with.
    pub retry: Option<Request>,
    /// The records that the run has stored for the page.
    pub records: Vec<Record>,
    /// The page's part of the link graph.
    pub graph: Option<PageLinks>,
    /// The requests that no earlier page had led to.
    pub new_requests: Vec<Request>,
    /// The note about the page, if it was under a `[[revisit]]` table and `records` are all that it gave.
    pub note: Option<VisitNote>,
    /// Whether the page was taken from an earlier run. It then has no records or graph here.
    pub is_reused: bool,
}

/// Returns the pages of a commit, without sitemaps, and without reused pages that have no note.
pub(super) fn read(sections: &Sections) -> Result<Vec<Visit>> {
    // A sitemap that was read has an entry in the page log, but is not counted as a page.
    let is_counted = |page: &LoggedPage| page.entry.error.is_some() || !page.entry.source.is_sitemap();
    let mut pages = sections.values(Section::Pages).filter(|page| page.as_ref().map_or(true, is_counted));
    let mut records = sections.values::<Record>(Section::Records);
    let mut graphs = sections.values::<PageLinks>(Section::Links).peekable();

    let queue = sections.section(Section::Queue);
    let mut visits = Vec::new();
    let mut request_offsets = Vec::new();
    let mut note = None;
    let mut is_reused = false;
    entry::each_entry(queue, 0, |entry, offset| {
        match entry {
            Entry::Queued { .. } => request_offsets.push(offset),
            Entry::Noted(bytes) => note = Some(from_bytes(bytes)?),
            Entry::Reused => is_reused = true,
            _ => {}
        }
        let Entry::Done { counts, .. } = entry else { return Ok(()) };
        let request_offsets = std::mem::take(&mut request_offsets);
        let note = note.take();
        let is_reused = std::mem::take(&mut is_reused);

        let record_count = if is_reused { 0 } else { counts.records as usize };
        let records = records.by_ref().take(record_count).collect::<Result<_>>()?;
        let has_page = is_reused || counts.fetched + counts.failed > 0;
        let page = if has_page { pages.next().transpose()? } else { None };
        let Some(LoggedPage { entry, retry, .. }) = page else { return Ok(()) };
        if is_reused && note.is_none() {
            return Ok(());
        }

        let is_own = |graph: &Result<PageLinks>| !is_reused && graph.as_ref().map_or(true, |it| it.url == entry.url);
        let graph = graphs.next_if(is_own).transpose()?;
        let new_requests = requests_of(&entry, queue, &request_offsets)?;
        visits.push(Visit { entry, retry, records, graph, new_requests, note, is_reused });
        Ok(())
    })?;
    Ok(visits)
}

/// Decodes the requests at `offsets` that `page` has led to. Those before a commit's first page also include its seeds.
fn requests_of(page: &PageEntry, queue: &[u8], offsets: &[u64]) -> Result<Vec<Request>> {
    let mut requests = Vec::new();
    for &offset in offsets {
        let request: Request = from_bytes(entry::request_at(queue, offset))?;
        if request.parent.as_ref() == Some(&page.url) {
            requests.push(request);
        }
    }
    Ok(requests)
}
