//! The pages that recent runs have archived with an `ETag` or a `Last-Modified`.
//!
//! A page that has not changed is copied into the new run's archive, so no run ever depends on an older one.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::path::Path;

use anyhow::Result;
use url::Url;

use super::folder::Folder;
use super::log::Frames;

use crate::store::PreviousResponses;
use crate::store::commit::{ArchiveEnd, LoggedPage, Section};
use scrape_core::page::Download;

/// More than one, so that a site which was down for a run is not downloaded afresh.
const RUNS_CONSULTED: usize = 3;

pub struct ResponseCache {
    folder: Folder,
    hasher: RandomState,
    places: HashMap<u64, (u32, ArchiveEnd)>,
}

impl ResponseCache {
    pub fn before(state: &Path, run: u32) -> Result<Self> {
        let mut shelf = Self { folder: Folder::at(state)?, hasher: RandomState::new(), places: HashMap::new() };
        let earlier = shelf
            .folder
            .numbers()?
            .into_iter()
            .rev()
            .filter(|&other| other < run && shelf.folder.archive(other).exists());
        for number in earlier.take(RUNS_CONSULTED) {
            let mut frames = Frames::open(&shelf.folder.log(number), 0, None)?;
            while let Some(frame) = frames.next()? {
                for page in frame.sections.values(Section::Pages) {
                    if let LoggedPage { entry, stored: Some(at), has_validator: true, .. } = page? {
                        shelf.places.entry(shelf.hasher.hash_one(entry.final_url.as_str())).or_insert((number, at));
                    }
                }
            }
        }
        Ok(shelf)
    }
}

impl PreviousResponses for ResponseCache {
    fn may_have(&self, url: &Url) -> bool {
        self.places.contains_key(&self.hasher.hash_one(url.as_str()))
    }

    fn load(&self, url: &Url, max_body: usize) -> Option<Download> {
        let &(run, at) = self.places.get(&self.hasher.hash_one(url.as_str()))?;
        at.response_in(&self.folder.archive(run), max_body).filter(|download| download.url == *url)
    }
}
