//! The store in a folder: an append-only log for what grows, and sled for what changes.
//!
//! Only a commit waits for the disk at length, so only it leaves the caller's thread.

mod catalog;

mod folder;
mod log;
mod queue;

mod recovery;
mod response_cache;
mod runs;

use std::collections::HashSet;
use std::fs::{self, File};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use catalog::Catalog;
use folder::{Checkpoint, Folder};
use log::HEADER;
use queue::Index;

pub use response_cache::ResponseCache;
use runs::FolderRuns;

use super::commit::entry::{self, Entry};
use super::commit::{Draft, Section};
use super::warc::ArchiveWriter;
use super::{Batch, CommitResult, FinishReason, OpenMode, Opened, OutputCheckpoint, Runs, Store};
use scrape_core::disk::{self, Readers};
use scrape_core::model::{Backlog, Fingerprint, HostId, Lease, Priority, Queued, SiteStats, Timestamp};
use scrape_core::policy::domain::self_and_parents;

/// sled's file grows under churn, so it hears of progress only this often. The log has everything in between.
const CHECKPOINT_EVERY: Duration = Duration::from_secs(3);

pub struct LocalStore(Arc<Inner>);

struct Inner {
    folder: Folder,
    number: u32,
    catalog: Catalog,
    index: Mutex<Index>,
    writer: Mutex<Writer>,
    /// A second handle on the log, for reading queued requests while a commit is being synced.
    requests: Mutex<File>,
    /// How much of the log is synced.
    durable: Arc<AtomicU64>,
    /// The limits whose pages have been handed out. One process gets them all.
    reserved: Mutex<HashSet<Option<String>>>,
    _lock: File,
}

struct Writer {
    log: File,
    archive: ArchiveWriter,
    state: Checkpoint,
    checkpointed_at: Instant,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn runs(path: &Path) -> Result<Arc<dyn Runs>> {
    Ok(Arc::new(FolderRuns { folder: Folder::at(path)?, open: None }))
}

impl LocalStore {
    pub fn open(path: &Path, open_mode: OpenMode, seed_flags: &[String]) -> Result<(Self, Opened)> {
        let folder = Folder::at(path)?;
        let folder_lock = folder.lock()?;
        let catalog = Catalog::open(&folder)?;
        let (mut state, resumed) = recovery::choose(&folder, &catalog, open_mode, seed_flags)?;
        let (index, log) = recovery::replay(&folder, &catalog, &mut state)?;
        state.run.opened_at = Timestamp::now();
        let number = state.run.number;
        let cookies = disk::if_present(fs::read(folder.cookies(number))).context("cannot read the saved cookies")?;
        let inner = Inner {
            requests: Mutex::new(File::open(folder.log(number))?),
            durable: Arc::new(state.log_length.into()),
            folder,
            number,
            catalog,
            index: Mutex::new(index),
            writer: Mutex::new(Writer {
                log,
                archive: ArchiveWriter::default(),
                state,
                checkpointed_at: Instant::now(),
            }),
            reserved: Mutex::default(),
            _lock: folder_lock,
        };
        inner.checkpoint(&mut lock(&inner.writer))?;
        if matches!(open_mode, OpenMode::RetryFailed) {
            inner.commit(Batch::of_failures(&*runs(path)?, number)?)?;
        }
        let (run, adopted) = (lock(&inner.writer).state.run.clone(), lock(&inner.index).adopted.clone());
        Ok((Self(Arc::new(inner)), Opened { run, resumed, adopted, cookies }))
    }
}

impl Inner {
    fn checkpoint(&self, writer: &mut Writer) -> Result<()> {
        self.catalog.save_run(&writer.state)?;
        writer.checkpointed_at = Instant::now();
        self.folder.write_manifest(&writer.state)
    }

    fn commit(&self, mut batch: Batch) -> Result<CommitResult> {
        let mut writer = lock(&self.writer);
        // Cookies go first: a page is never done while a cookie that it set could still be lost.
        if let Some(cookies) = batch.cookies.take() {
            let path = self.folder.cookies(self.number);
            disk::replace(&path, &cookies, Readers::OwnerOnly)
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        let now = Timestamp::now();
        let has_pause = batch.throttles.iter().any(|(_, throttle)| throttle.paused_until > now);
        for (id, throttle) in std::mem::take(&mut batch.throttles) {
            let name = Arc::clone(&lock(&self.index).host(id)?.name);
            self.catalog.save_throttle(&name, &throttle)?;
        }
        let archived: Vec<u8> = batch.outcomes.iter().map(|outcome| &outcome.archived[..]).collect::<Vec<_>>().concat();
        let (folder, mut end) = (self.folder.archive(self.number), writer.state.archive);
        if !archived.is_empty() {
            end = writer
                .archive
                .append(&folder, end, &archived)
                .with_context(|| format!("cannot write in {}", folder.display()))?;
        }
        let mut start = end;
        start.length -= archived.len() as u64;
        let mut draft = Draft::of(batch, start, &mut *lock(&self.index));
        draft.change.archive = (!archived.is_empty()).then_some(end);
        let receipt = self.append(&mut writer, draft)?;
        if has_pause || writer.checkpointed_at.elapsed() >= CHECKPOINT_EVERY {
            self.checkpoint(&mut writer)?;
        }
        Ok(receipt)
    }

    /// Makes the frame durable, and only then lets its requests be taken.
    fn append(&self, writer: &mut Writer, draft: Draft) -> Result<CommitResult> {
        let Draft { mut frame, change, seen } = draft;
        frame.push(Section::Stats, &change);
        let start = writer.state.log_length;
        let length = frame
            .append_to(&writer.log)
            .with_context(|| format!("cannot write {}", self.folder.log(self.number).display()))?;
        writer.state.log_length += length;
        change.apply_to(&mut writer.state);
        self.durable.store(writer.state.log_length, Ordering::Release);

        let mut index = lock(&self.index);
        let mut gained = HashSet::new();
        entry::entries(frame.section(Section::Queue), start + HEADER as u64, |entry, request_id| {
            if let Entry::Queued { host, .. } = entry {
                gained.insert(host);
            }
            index.apply(&entry, request_id)
        })?;
        let mut receipt = CommitResult { change: change.added, seen, ..CommitResult::default() };
        for id in gained {
            match index.host(id)? {
                host if host.is_held() => receipt.arrivals.push((id, host.backlog())),
                _ => receipt.new_hosts = true,
            }
        }
        Ok(receipt)
    }
}

impl Store for LocalStore {
    async fn lease(&self, count: usize, min_priority: Priority) -> Result<Vec<Lease>> {
        let mut index = lock(&self.0.index);
        let ids = index.lease(count, min_priority);
        let lease = |id| {
            let host = index.host(id)?;
            let (name, throttle) = (host.name.to_string(), self.0.catalog.throttle(&host.name)?);
            Ok(Lease {
                id,
                name,
                backlog: host.backlog(),
                answered_on: host.answered_on.clone(),
                throttle,
                handover: None,
            })
        };
        ids.into_iter().map(lease).collect()
    }

    async fn release(&self, host: HostId, _: Vec<u8>) -> Result<()> {
        lock(&self.0.index).release(host)
    }

    async fn take(&self, host: HostId, count: usize, min_priority: Priority) -> Result<(Vec<Queued>, Backlog)> {
        let (request_ids, backlog) = lock(&self.0.index).take(host, count, min_priority)?;
        let log = lock(&self.0.requests);
        let read =
            |request_id| Ok(Queued { request_id, request: queue::read_request(&log, request_id)?, is_poison: false });
        let requests: Result<_> = request_ids.into_iter().map(read).collect();
        Ok((requests.with_context(|| format!("cannot read {}", self.0.folder.log(self.0.number).display()))?, backlog))
    }

    async fn reserve_pages(&self, domain: Option<&str>, limit: u64) -> Result<u64> {
        if !lock(&self.0.reserved).insert(domain.map(str::to_owned)) {
            return Ok(0);
        }
        let index = lock(&self.0.index);
        let counts = |host: &str| domain.is_none_or(|domain| self_and_parents(host).any(|name| name == domain));
        Ok(limit
            .saturating_sub(index.hosts.iter().filter(|host| counts(&host.name)).map(|host| host.counts.begun).sum()))
    }

    async fn has_seen(&self, _: Option<HostId>, fingerprint: Fingerprint) -> Result<bool> {
        Ok(lock(&self.0.index).has_seen(fingerprint))
    }

    async fn commit(&self, batch: Batch) -> Result<CommitResult> {
        let inner = Arc::clone(&self.0);
        tokio::task::spawn_blocking(move || inner.commit(batch)).await?
    }

    fn runs(&self) -> Arc<dyn Runs> {
        Arc::new(FolderRuns { folder: self.0.folder.clone(), open: Some((self.0.number, Arc::clone(&self.0.durable))) })
    }

    async fn output_checkpoint(&self, output: &str) -> Result<Option<OutputCheckpoint>> {
        self.0.catalog.output_checkpoint(output)
    }

    async fn save_output_checkpoint(&self, output: &str, output_checkpoint: &OutputCheckpoint) -> Result<()> {
        self.0.catalog.save_output_checkpoint(output, output_checkpoint)
    }

    async fn busiest_sites(&self, count: usize) -> Result<(Vec<(String, SiteStats)>, usize)> {
        let index = lock(&self.0.index);
        let pages = |counts: &SiteStats| counts.fetched + counts.failed;
        let mut sites: Vec<_> = index.hosts.iter().filter(|host| pages(&host.counts) > 0).collect();
        sites.sort_by_key(|host| std::cmp::Reverse(pages(&host.counts)));
        Ok((sites.iter().take(count).map(|host| (host.name.to_string(), host.counts)).collect(), sites.len()))
    }

    async fn close(&self, finish_reason: Option<FinishReason>) -> Result<()> {
        let mut writer = lock(&self.0.writer);
        writer.state.run.finished = finish_reason.map(|finish_reason| (Timestamp::now(), finish_reason));
        self.0.checkpoint(&mut writer)
    }
}
