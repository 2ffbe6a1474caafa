//! Finds the pages that recent runs have archived with an `ETag` or a `Last-Modified`.
//!
//! A page that has not changed is copied into the new run's archive, so no run ever depends on an older one.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::path::Path;

use anyhow::Result;
use scrape_core::page::Download;
use url::Url;

use super::folder::Folder;
use super::log::FrameReader;
use crate::store::PreviousResponses;
use crate::store::commit::{LoggedPage, Section};
use crate::store::warc::ArchivePosition;

/// How many earlier runs are indexed. With only one, a site that was down for a run would be downloaded again in full.
const MAX_INDEXED_RUNS: usize = 3;

/// An index of the archived responses that can be revalidated.
pub struct ResponseCache {
    folder: Folder,
    hasher: RandomState,
    /// The newest response for each URL. The key is a hash of the URL, which saves memory.
    locations: HashMap<u64, Location>,
}

/// Where a response is archived.
struct Location {
    run: u32,
    position: ArchivePosition,
}

impl ResponseCache {
    /// Indexes the last few runs before `run` that have an archive.
    pub fn from_runs_before(state_folder: &Path, run: u32) -> Result<Self> {
        let folder = Folder::new(state_folder)?;
        let newest_first = folder.run_numbers()?.into_iter().rev();
        let archived_runs: Vec<u32> = newest_first
            .filter(|&number| number < run && folder.archive(number).exists())
            .take(MAX_INDEXED_RUNS)
            .collect();

        let mut cache = Self { folder, hasher: RandomState::new(), locations: HashMap::new() };
        for number in archived_runs {
            cache.index_run(number)?;
        }
        Ok(cache)
    }

    /// Adds a run's responses, except for URLs that are indexed already.
    fn index_run(&mut self, run: u32) -> Result<()> {
        let mut frames = FrameReader::open(&self.folder.log(run), 0, None)?;
        while let Some(frame) = frames.next()? {
            for page in frame.sections.values::<LoggedPage>(Section::Pages) {
                let page = page?;
                if page.has_validator
                    && let Some(position) = page.archived_at
                {
                    let key = self.key(&page.entry.final_url);
                    self.locations.entry(key).or_insert(Location { run, position });
                }
            }
        }
        Ok(())
    }

    fn key(&self, url: &str) -> u64 {
        self.hasher.hash_one(url)
    }
}

impl PreviousResponses for ResponseCache {
    fn may_have(&self, url: &Url) -> bool {
        self.locations.contains_key(&self.key(url.as_str()))
    }

    fn load(&self, url: &Url, max_body: usize) -> Option<Download> {
        let location = self.locations.get(&self.key(url.as_str()))?;
        let download = location.position.read_response(&self.folder.archive(location.run), max_body)?;
        // Two URLs may have the same hash.
        if download.url == *url { Some(download) } else { None }
    }
}
