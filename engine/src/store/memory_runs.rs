//! Runs that are held in memory, for unit tests of code that only reads runs.

use std::io::{BufRead, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use scrape_core::model::{Key, Link, PageEntry, PageLinks, Record, Source};
use scrape_core::page::Download;
use serde_json::json;

use super::{Chunk, Cursor, LatestRun, Part, Run, Runs};

/// The contents of runs 1, 2 and so on. No run has an attachment, an archive or a queue.
pub struct MemoryRuns(pub Vec<MemoryRun>);

/// What one run has committed.
#[derive(Default)]
pub struct MemoryRun(Chunk);

impl MemoryRun {
    /// Logs a page that was fetched with no error, and returns its entry for further changes.
    pub fn add_page(&mut self, url: &str, final_url: &str, source: Source) -> &mut PageEntry {
        let index = self.0.pages.len();
        self.0.pages.push(PageEntry {
            url: url.to_owned(),
            final_url: final_url.to_owned(),
            status: Some(200),
            attempts: 1,
            source,
            ..PageEntry::default()
        });
        &mut self.0.pages[index]
    }

    /// Adds the first record of the page at `url`.
    pub fn add_record(&mut self, url: &str, key: Key, title: &str) {
        let json = json!({ "title": title, "_url": url, "_kind": "item", "_plugin": "items" }).to_string();
        self.0.records.push(Record { kind: "item".to_owned(), json, key, position: 1 });
    }

    /// Adds the links of the page at `url`.
    pub fn add_links(&mut self, url: &str, targets: &[&str]) {
        let link_to = |to: &&str| Link { to: (*to).to_owned(), tag: "a".to_owned(), text: String::new(), rel: None };
        let links = targets.iter().map(link_to).collect();
        self.0.links.push(PageLinks { url: url.to_owned(), title: Some("Title".to_owned()), links });
    }
}

impl Runs for MemoryRuns {
    fn folder(&self) -> &Path {
        Path::new("")
    }

    fn tables(&self) -> &dyn super::Tables {
        unimplemented!("no test of these runs uses the crawl's tables")
    }

    fn numbers(&self) -> Result<Vec<u32>> {
        Ok((1..=self.0.len() as u32).collect())
    }

    fn run(&self, number: u32) -> Result<Option<Run>> {
        Run::begin(number, &[]).map(Some)
    }

    fn latest(&self) -> Result<Option<LatestRun>> {
        Ok(Some(LatestRun { number: self.0.len() as u32, is_open: false }))
    }

    fn archive(&self, _: u32) -> Result<Vec<(PathBuf, Option<u64>)>> {
        Ok(Vec::new())
    }

    /// Returns the whole run as one chunk, whichever parts are asked for.
    fn read(&self, run: u32, from: &Cursor, _: &[Part]) -> Result<Option<Chunk>> {
        if *from != Cursor::default() {
            return Ok(None);
        }
        let MemoryRun(chunk) = &self.0[run as usize - 1];
        Ok(Some(Chunk {
            records: chunk.records.clone(),
            pages: chunk.pages.clone(),
            links: chunk.links.clone(),
            next: Cursor(vec![1]),
            ..Chunk::default()
        }))
    }

    fn response(&self, _: u32, _: &Cursor, _: &str) -> Result<Option<Download>> {
        Ok(None)
    }

    fn contains_cursor(&self, _: u32, _: &Cursor) -> Result<bool> {
        Ok(true)
    }

    fn unfinished_hosts(&self, _: u32) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    fn attachment(&self, _: u32, _: &str) -> Result<Option<Box<dyn BufRead>>> {
        Ok(None)
    }

    fn write_attachment(&self, _: u32, _: &str, _: &mut dyn FnMut(&mut dyn Write) -> Result<()>) -> Result<()> {
        bail!("these runs can only be read")
    }

    fn remove(&self, _: u32) -> Result<()> {
        bail!("these runs can only be read")
    }
}
