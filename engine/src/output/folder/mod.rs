//! An output that is a folder, with a Markdown file for each record of the current run.
//!
//! A hash of each file is stored in the crawl's tables before the file is written. So after any crash the engine can
//! tell its own files from the user's, and it replaces or removes only those.

mod document;

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use bincode::{Decode, Encode};
use document::Document;
use scrape_core::model::Record;
use scrape_core::{disk, file_name};
use siphasher::sip::SipHasher13;

use super::OutputContext;
use super::file_output::FileOutput;
use super::record_reader::RecordReader;
use crate::store::{Cursor, OutputCheckpoint, Runs, Table};

/// The name under which each file is written, before it is renamed.
const DRAFT_NAME: &str = ".engine-draft";

/// A row of [`Table::FolderFiles`]. The order of its fields is fixed.
#[derive(Encode, Decode)]
struct WrittenFile {
    /// Identifies the output.
    output: u64,
    /// The file's path inside the folder.
    name: String,
    /// The hashes of the engine's own versions that the file may hold.
    hashes: Vec<u64>,
}

/// A folder of Markdown files.
pub struct MarkdownFolder {
    path: PathBuf,
    id: u64,
    runs: Arc<dyn Runs>,
    /// The keys of the files that the current run has.
    current_files: HashSet<u64>,
    /// How many documents there have been for each URL that has several, by the key of its first file.
    document_counts: HashMap<u64, u32>,
    /// Whether the run has had a record, with or without Markdown.
    has_records: bool,
}

fn hash(bytes: &[u8]) -> u64 {
    SipHasher13::new().hash(bytes)
}

/// Returns the hash of a file's contents, or `None` if there is no such file.
fn hash_of_file(path: &Path) -> Result<Option<u64>> {
    let bytes = disk::if_present(fs::read(path)).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(bytes.map(|bytes| hash(&bytes)))
}

impl MarkdownFolder {
    /// Creates the output that has this name in the config, without touching the folder.
    pub fn new(path: PathBuf, name: &str, context: &OutputContext) -> Self {
        // With shared state, each machine has its own copy of the folder.
        let machine = context.config.state.database.as_ref().map(|_| disk::machine_name()).unwrap_or_default();
        let name = name.trim_start_matches("./").trim_end_matches(std::path::is_separator);
        Self {
            path,
            id: hash(format!("{machine}:{name}").as_bytes()),
            runs: Arc::clone(&context.runs),
            current_files: HashSet::new(),
            document_counts: HashMap::new(),
            has_records: false,
        }
    }

    fn key(&self, name: &str) -> u64 {
        hash(format!("{} {name}", self.id).as_bytes())
    }

    /// Returns a name that no other document of the run has, with its key.
    fn claim_name(&mut self, document: &Document) -> (String, u64) {
        let mut name = file_name::for_markdown(&document.url, "");
        let mut key = self.key(&name);
        if !self.current_files.insert(key) {
            let count = self.document_counts.entry(key).or_insert(1);
            *count += 1;
            name = file_name::for_markdown(&document.url, &count.to_string());
            key = self.key(&name);
            self.current_files.insert(key);
        }
        (name, key)
    }

    fn write_file(&self, name: &str, text: &str) -> Result<()> {
        let path = self.path.join(name);
        let draft = self.path.join(DRAFT_NAME);
        let write = || {
            disk::create_parent_dir(&path)?;
            let mut file = File::create(&draft)?;
            file.write_all(text.as_bytes())?;
            // Linux syncs all the files at once, when the run has finished. Other systems have no call for that.
            if !cfg!(target_os = "linux") {
                file.sync_data()?;
            }
            drop(file);
            disk::rename(&draft, &path)
        };
        write().with_context(|| format!("cannot write {}", path.display()))
    }

    /// Removes a file unless the user has changed it, and then each folder above it that this leaves empty.
    fn remove_file(&self, file: &WrittenFile) -> Result<()> {
        let path = self.path.join(&file.name);
        if hash_of_file(&path)?.is_some_and(|hash| file.hashes.contains(&hash)) {
            fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))?;
        }
        let mut folders = path.ancestors().skip(1).take_while(|&folder| folder != self.path);
        while folders.next().is_some_and(|folder| fs::remove_dir(folder).is_ok()) {}
        Ok(())
    }
}

impl FileOutput for MarkdownFolder {
    /// The folder needs no checkpoint, since writing a run again leaves alone each file that is already right.
    fn matches(&self, _: &OutputCheckpoint, _: &RecordReader) -> Result<bool> {
        Ok(false)
    }

    fn check_writable(&self) -> Result<()> {
        let draft = self.path.join(DRAFT_NAME);
        let tried =
            fs::create_dir_all(&self.path).and_then(|()| File::create(&draft)).and_then(|_| fs::remove_file(&draft));
        tried.with_context(|| format!("cannot write in {}", self.path.display()))
    }

    fn open(&mut self, _run: u32, _: Option<OutputCheckpoint>) -> Result<Cursor> {
        self.check_writable()?;
        self.current_files.clear();
        self.document_counts.clear();
        Ok(Cursor::default())
    }

    fn write(&mut self, records: &[Record]) -> Result<()> {
        self.has_records |= !records.is_empty();
        let mut keys = Vec::new();
        let mut files = Vec::new();
        for record in records {
            let Some(document) = Document::from_record(&record.json)? else { continue };
            let (name, key) = self.claim_name(&document);
            keys.push(key);
            files.push((name, document.text));
        }

        let tables = self.runs.tables();
        let mut rows = Vec::new();
        let mut outdated_files = Vec::new();
        for ((&key, stored), (name, text)) in keys.iter().zip(tables.get(Table::FolderFiles, &keys)?).zip(files) {
            let path = self.path.join(&name);
            let new_hash = hash(text.as_bytes());
            let current_hash = hash_of_file(&path)?;
            let own_hashes = stored.map(|stored: WrittenFile| stored.hashes).unwrap_or_default();
            let own_current_hash = current_hash.filter(|hash| own_hashes.contains(hash));
            if own_current_hash == Some(new_hash) {
                continue;
            }

            if current_hash != Some(new_hash) {
                if own_current_hash.is_none() {
                    disk::back_up_existing_file(&path)?;
                }
                outdated_files.push((name.clone(), text));
            }
            let hashes = own_current_hash.into_iter().chain([new_hash]).collect();
            rows.push((key, WrittenFile { output: self.id, name, hashes }));
        }

        tables.put(Table::FolderFiles, rows)?;
        for (name, text) in outdated_files {
            self.write_file(&name, &text)?;
        }
        Ok(())
    }

    fn sync(&mut self, _: &RecordReader) -> Result<Vec<u8>> {
        Ok(Vec::new())
    }

    fn remove_earlier_runs(&mut self) -> Result<()> {
        if self.has_records && self.current_files.is_empty() {
            tracing::warn!("{} gets no files, because no record has text in a `markdown` field", self.path.display());
        }
        let tables = self.runs.tables();
        tables.scan::<WrittenFile>(Table::FolderFiles, |mut rows| {
            rows.retain(|(key, file)| file.output == self.id && !self.current_files.contains(key));
            for (_, file) in &rows {
                self.remove_file(file)?;
            }
            tables.remove(Table::FolderFiles, &Vec::from_iter(rows.into_iter().map(|(key, _)| key)))
        })?;

        // One call makes all the files durable before the run counts as finished. Syncing each would take far longer.
        #[cfg(target_os = "linux")]
        rustix::fs::syncfs(File::open(&self.path)?)
            .with_context(|| format!("cannot write in {}", self.path.display()))?;
        Ok(())
    }
}
