//! Reads from a stored run what a plugin gave for a sample of one site's pages.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::Result;
use scrape_core::compare::Row;
use scrape_core::model::{Source, fields};
use scrape_core::policy::domain::site_of;
use scrape_learn::repair::DETAIL_LINK;

use crate::store::{Cursor, Part, Runs};

/// The reading stops once this many of the site's records are known.
const MAX_RECORDS: usize = 2000;

/// What a run read from one page.
pub struct StoredPage {
    /// The page's URL, after any redirects.
    pub url: String,
    /// Its records, or those that its rows led to.
    pub records: Vec<Row>,
    /// The URL that `next` led to.
    pub next: Option<String>,
}

/// The known pages of one site.
pub struct KnownSite {
    /// The pages that `each`, `fields` and `next` were read from.
    pub pages: Vec<StoredPage>,
    /// The pages that `detail.fields` were read from.
    pub detail_pages: Vec<StoredPage>,
}

/// A page that a plugin has requested.
struct Requested {
    /// The URL that the plugin gave.
    url: String,
    /// The page on which it did so.
    parent: String,
}

impl KnownSite {
    /// Reads a run. `has_detail` says whether the plugin follows each row to a page of its own.
    pub fn read(runs: &dyn Runs, run: u32, plugin: &str, site: &str, has_detail: bool) -> Result<Self> {
        let mut records: Vec<Row> = Vec::new();
        let mut requested: BTreeMap<String, Requested> = BTreeMap::new();
        for chunk in runs.chunks(run, Cursor::default(), &[Part::Records, Part::Pages]) {
            let chunk = chunk?;
            for record in chunk.records {
                let cells = fields::parse(&record.json)?;
                if fields::plugin(&cells) == plugin && site_of(&fields::record_url(&cells)) == site {
                    records.push(serde_json::from_str(&record.json)?);
                }
            }
            for page in chunk.pages.into_iter().filter(|page| page.source == Source::Plugin && page.error.is_none()) {
                if let Some(parent) = page.parent.filter(|parent| site_of(parent) == site) {
                    requested.insert(page.final_url, Requested { url: page.url, parent });
                }
            }
            if records.len() >= MAX_RECORDS {
                break;
            }
        }
        Ok(Self::from_records(records, &requested, has_detail))
    }

    /// Returns whether a field has more than one value among the records.
    pub fn has_several_values(&self, field: &str) -> bool {
        let records = self.pages.iter().flat_map(|page| &page.records);
        let mut values = records.filter_map(|record| record.get(field)).filter(|value| !value.is_null());
        values.next().is_some_and(|first| values.any(|value| value != first))
    }

    /// Gives each record to the pages that it was read from. `requested` is keyed by each page's final URL.
    fn from_records(records: Vec<Row>, requested: &BTreeMap<String, Requested>, has_detail: bool) -> Self {
        let mut pages: Vec<StoredPage> = Vec::new();
        let mut detail_pages = Vec::new();
        let mut positions = HashMap::new();
        for mut record in records {
            let mut url = record.remove("_url").and_then(|url| url.as_str().map(str::to_owned)).unwrap_or_default();
            if let Some(request) = requested.get(&url).filter(|_| has_detail) {
                detail_pages.push(StoredPage { url, records: vec![record.clone()], next: None });
                record.insert(DETAIL_LINK.to_owned(), request.url.clone().into());
                url = request.parent.clone();
            }
            let position = *positions.entry(url.clone()).or_insert(pages.len());
            if position == pages.len() {
                pages.push(StoredPage { url, records: Vec::new(), next: None });
            }
            pages[position].records.push(record);
        }

        // A page with rows that the plugin has requested from another is that one's next page.
        let detail_urls: HashSet<&String> = detail_pages.iter().map(|page| &page.url).collect();
        for (url, request) in requested.iter().filter(|(url, _)| !detail_urls.contains(url)) {
            if let Some(&parent) = positions.get(&request.parent).filter(|_| positions.contains_key(url)) {
                pages[parent].next = Some(request.url.clone());
            }
        }
        Self { pages, detail_pages }
    }
}

/// Orders pages so that the first few have values for each of the `fields`, and show where those are empty too.
pub fn best_first(pages: Vec<StoredPage>, fields: &[String]) -> Vec<StoredPage> {
    let filled_fields = |page: &StoredPage| -> Vec<bool> {
        fields
            .iter()
            .map(|name| page.records.iter().any(|record| record.get(name).is_some_and(|it| !it.is_null())))
            .collect()
    };
    let mut groups: BTreeMap<Vec<bool>, Vec<StoredPage>> = BTreeMap::new();
    for page in pages {
        groups.entry(filled_fields(&page)).or_default().push(page);
    }

    // The groups take turns, the fullest first. Neighbours in a crawl are often alike, so each group is spread out.
    let mut ordered = Vec::new();
    for (rank, group) in groups.into_values().rev().enumerate() {
        let stride = group.len().isqrt().max(1);
        let mut spread: Vec<(usize, StoredPage)> = group.into_iter().enumerate().collect();
        spread.sort_by_key(|(position, _)| position % stride);
        ordered.extend(spread.into_iter().enumerate().map(|(turn, (_, page))| (turn, rank, page)));
    }
    ordered.sort_by_key(|&(turn, rank, _)| (turn, rank));
    ordered.into_iter().map(|(_, _, page)| page).collect()
}
