//! Gets the known pages as they are today: from the latest run's archive, or else from the site.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::Result;
use scrape_core::page::{Download, Page};
use scrape_learn::repair::KnownPage;
use url::Url;

use super::known::StoredPage;
use crate::store::{Cursor, Part, Run, Runs};

/// How many pages are fetched from a site, and how many are read from an archive.
const MAX_FETCHED: usize = 12;
const MAX_ARCHIVED: usize = 24;
/// Fewer pages are enough once they have this many records.
const ENOUGH_RECORDS: usize = 100;
const MIN_PAGES: usize = 3;

/// Fetches one page politely.
pub type Fetch<'a> = &'a dyn Fn(Url) -> Result<Download>;

/// The source of today's pages. It asks for none twice.
pub struct TodaysPages<'a> {
    runs: &'a dyn Runs,
    latest: &'a Run,
    fetch: Fetch<'a>,
    /// The pages that have been asked for, by their known URL. One that could not be had is `None`.
    pages: HashMap<String, Option<Arc<Page>>>,
    /// Why the last page that could not be fetched could not be.
    pub last_error: Option<anyhow::Error>,
}

impl<'a> TodaysPages<'a> {
    /// `latest` is the run whose archive, if it has one, shows the site as it is today.
    pub fn new(runs: &'a dyn Runs, latest: &'a Run, fetch: Fetch<'a>) -> Self {
        Self { runs, latest, fetch, pages: HashMap::new(), last_error: None }
    }

    /// Returns every page that has been got.
    pub fn all(&self) -> impl Iterator<Item = &Arc<Page>> {
        self.pages.values().flatten()
    }

    /// Returns the first few of the known pages as they are today. The latest run's archive is used only if that run is
    /// later than `good_run`, since it cannot show a redesign otherwise.
    pub fn get(&mut self, known: &[StoredPage], good_run: u32) -> Result<Vec<KnownPage>> {
        let archived = if self.latest.number > good_run { self.find_archived(known)? } else { HashMap::new() };
        let mut found = Vec::new();
        for page in known {
            if let Some((cursor, logged_url)) = archived.get(page.url.as_str())
                && !is_enough(&found, MAX_ARCHIVED)
            {
                let download = self.runs.response(self.latest.number, cursor, logged_url)?;
                found.extend(self.remember(page, download));
            }
        }
        // A run that is under way may not have come to many of the pages yet.
        if !found.is_empty() && self.latest.finished.is_some() {
            return Ok(found);
        }

        for page in known.iter().filter(|page| !archived.contains_key(page.url.as_str())).take(2 * MAX_FETCHED) {
            if is_enough(&found, MAX_FETCHED) {
                break;
            }
            let download = if self.pages.contains_key(&page.url) { None } else { self.download(&page.url) };
            found.extend(self.remember(page, download));
        }
        Ok(found)
    }

    fn download(&mut self, url: &str) -> Option<Download> {
        let result = url.parse().map_err(anyhow::Error::from).and_then(self.fetch);
        result.map_err(|error| self.last_error = Some(error)).ok()
    }

    /// Keeps a response unless one is kept already, and returns the page if it can be read.
    fn remember(&mut self, known: &StoredPage, download: Option<Download>) -> Option<KnownPage> {
        let page = download.map(|download| Arc::new(Page::new(download)));
        let readable = page.filter(|page| page.is_success() && page.dom().is_ok());
        let page = self.pages.entry(known.url.clone()).or_insert(readable).clone()?;
        Some(KnownPage { page, records: known.records.clone(), next: known.next.clone() })
    }

    /// Returns where the latest run has logged each of the known pages, and under which URL, if it has an archive.
    fn find_archived<'b>(&self, known: &'b [StoredPage]) -> Result<HashMap<&'b str, (Cursor, String)>> {
        let mut places = HashMap::new();
        if self.runs.archive(self.latest.number)?.is_empty() {
            return Ok(places);
        }
        let urls: HashSet<&str> = known.iter().map(|page| page.url.as_str()).collect();
        let mut cursor = Cursor::default();
        for chunk in self.runs.chunks(self.latest.number, Cursor::default(), &[Part::Pages]) {
            let chunk = chunk?;
            for entry in chunk.pages {
                if let Some(&url) = urls.get(entry.final_url.as_str()).or_else(|| urls.get(entry.url.as_str())) {
                    places.insert(url, (cursor.clone(), entry.url));
                }
            }
            cursor = chunk.next;
        }
        Ok(places)
    }
}

fn is_enough(found: &[KnownPage], max_pages: usize) -> bool {
    let record_count: usize = found.iter().map(|page| page.records.len()).sum();
    found.len() >= max_pages || (found.len() >= MIN_PAGES && record_count >= ENOUGH_RECORDS)
}
