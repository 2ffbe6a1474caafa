//! The store in a folder: an append-only log for data that grows, and sled for data that changes in place.
//!
//! Only a commit waits long for the disk, so only a commit moves to a blocking thread.

mod catalog;
mod folder;
mod log;
mod output_checkpoints;
mod queue;
mod recovery;
mod response_cache;
mod runs;
mod tables;

use std::cmp::Reverse;
use std::collections::HashSet;
use std::fs::{self, File};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use scrape_core::disk::{self, Readers};
use scrape_core::model::{Backlog, Fingerprint, HostId, Lease, Priority, Queued, RequestId, SiteStats, Timestamp};
use scrape_core::policy::domain::self_and_parents;

use super::commit::entry::{self, Entry};
use super::commit::{PreparedCommit, Section};
use super::warc::{ArchivePosition, ArchiveWriter};
use super::{Batch, CommitResult, FinishReason, OpenMode, OpenedRun, OutputCheckpoint, Runs, Store};
use catalog::Catalog;
use folder::{Checkpoint, Folder};
use log::HEADER_BYTES;
pub use output_checkpoints::open_output_checkpoints;
use queue::QueueIndex;
use recovery::ChosenRun;
pub use response_cache::ResponseCache;
use runs::{FolderRuns, OpenLog};

/// How often progress is saved in sled, whose file grows under frequent writes. The log has everything in between.
const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(3);

/// A run that is open in a state folder. It holds the folder's lock, so it is the only writer.
pub struct LocalStore {
    inner: Arc<Inner>,
}

/// The state that is shared with the thread that runs a commit. Code that needs both locks takes `writer` before
/// `index`.
struct Inner {
    folder: Folder,
    run_number: u32,
    catalog: Catalog,
    index: Mutex<QueueIndex>,
    writer: Mutex<Writer>,
    /// A second handle on the log, for reading queued requests while a commit is being synced.
    log_reader: Mutex<File>,
    /// How many bytes of the log are synced.
    synced_length: Arc<AtomicU64>,
    /// The domains whose page budgets have been handed out, with `None` for the whole run. The one process gets all of
    /// a budget at once.
    reserved_budgets: Mutex<HashSet<Option<String>>>,
    /// It is the last field, so the folder stays locked until the others have been dropped.
    _folder_lock: File,
}

/// What a commit writes to.
struct Writer {
    log: File,
    archive: ArchiveWriter,
    /// The run as of its last commit, which the next checkpoint saves.
    state: Checkpoint,
    checkpointed_at: Instant,
}

/// Opens the runs in a state folder for reading, without locking it.
pub fn open_runs(path: &Path) -> Result<Arc<dyn Runs>> {
    Ok(Arc::new(FolderRuns::new(Folder::new(path)?, None)))
}

impl LocalStore {
    /// Locks the state folder at `path` and opens the run that `open_mode` selects, repairing it after any crash.
    pub fn open(path: &Path, open_mode: OpenMode, seed_flags: &[String]) -> Result<(Self, OpenedRun)> {
        let folder = Folder::new(path)?;
        let folder_lock = folder.lock()?;
        super::failure_file::reserve(path)?;
        let catalog = Catalog::open(&folder)?;
        let ChosenRun { mut checkpoint, resumed } = recovery::choose_run(&folder, &catalog, open_mode, seed_flags)?;
        let (index, log) = recovery::recover(&folder, &catalog, &mut checkpoint)?;
        checkpoint.run.opened_at = Timestamp::now();

        let run_number = checkpoint.run.number;
        let cookies =
            disk::if_present(fs::read(folder.cookies(run_number))).context("cannot read the saved cookies")?;
        let log_reader = File::open(folder.log(run_number))?;
        let synced_length = AtomicU64::new(checkpoint.log_length);
        let writer =
            Writer { log, archive: ArchiveWriter::default(), state: checkpoint, checkpointed_at: Instant::now() };
        let inner = Inner {
            folder,
            run_number,
            catalog,
            index: Mutex::new(index),
            writer: Mutex::new(writer),
            log_reader: Mutex::new(log_reader),
            synced_length: Arc::new(synced_length),
            reserved_budgets: Mutex::default(),
            _folder_lock: folder_lock,
        };

        inner.checkpoint(&mut inner.writer.lock())?;
        if matches!(open_mode, OpenMode::RetryFailed) {
            let failures = Batch::from_failures(&*open_runs(path)?, run_number)?;
            inner.commit(failures)?;
        }

        let run = inner.writer.lock().state.run.clone();
        let adopted = inner.index.lock().adopted.clone();
        Ok((Self { inner: Arc::new(inner) }, OpenedRun { run, resumed, adopted, cookies }))
    }
}

impl Inner {
    /// Saves the run's state in the catalog, and then in the manifest that other processes read.
    fn checkpoint(&self, writer: &mut Writer) -> Result<()> {
        self.catalog.save_run(&writer.state)?;
        writer.checkpointed_at = Instant::now();
        self.folder.write_manifest(&writer.state)
    }

    /// Writes the cookies, the throttles, the archive and last the log, whose frame is what makes the commit count.
    fn commit(&self, mut batch: Batch) -> Result<CommitResult> {
        let mut writer = self.writer.lock();

        // Cookies go first: a page is never done while a cookie that it set could still be lost.
        if let Some(cookies) = batch.cookies.take() {
            let path = self.folder.cookies(self.run_number);
            disk::replace(&path, &cookies, Readers::OwnerOnly)
                .with_context(|| format!("cannot write {}", path.display()))?;
        }

        let now = Timestamp::now();
        let has_pause = batch.throttles.iter().any(|(_, throttle)| throttle.paused_until > now);
        for (id, throttle) in std::mem::take(&mut batch.throttles) {
            let name = Arc::clone(&self.index.lock().host_mut(id)?.name);
            self.catalog.save_throttle(&name, &throttle)?;
        }

        let warc_records = warc_records(&batch);
        let mut archive_start = writer.state.archive_end;
        let mut archive_end = None;
        if !warc_records.is_empty() {
            let end = self.append_to_archive(&mut writer, &warc_records)?;
            // The records may have gone to a new file, so their start is worked out from their end.
            archive_start = ArchivePosition { file: end.file, offset: end.offset - warc_records.len() as u64 };
            archive_end = Some(end);
        }

        let mut prepared = PreparedCommit::new(batch, archive_start, &mut *self.index.lock());
        prepared.change.archive_end = archive_end;
        let result = self.append_to_log(&mut writer, prepared)?;

        // A checkpoint flushes the catalog, so a pause that a host has asked for is durable at once.
        if has_pause || writer.checkpointed_at.elapsed() >= CHECKPOINT_INTERVAL {
            self.checkpoint(&mut writer)?;
        }
        Ok(result)
    }

    /// Makes WARC records durable, and returns the new end of the archive.
    fn append_to_archive(&self, writer: &mut Writer, records: &[u8]) -> Result<ArchivePosition> {
        let folder = self.folder.archive(self.run_number);
        let appended = writer.archive.append(&folder, writer.state.archive_end, records);
        appended.with_context(|| format!("cannot write in {}", folder.display()))
    }

    /// Makes the commit durable, and only then lets its requests be taken.
    fn append_to_log(&self, writer: &mut Writer, prepared: PreparedCommit) -> Result<CommitResult> {
        let PreparedCommit { mut frame, change, references, seen } = prepared;
        frame.push_stats(&change, &references);
        let frame_start = writer.state.log_length;
        let frame_length = log::append(&writer.log, &frame)
            .with_context(|| format!("cannot write {}", self.folder.log(self.run_number).display()))?;
        writer.state.log_length += frame_length;
        writer.state.apply(&change);
        self.synced_length.store(writer.state.log_length, Ordering::Release);

        let mut index = self.index.lock();
        let mut hosts_with_arrivals = HashSet::new();
        entry::each_entry(frame.section(Section::Queue), frame_start + HEADER_BYTES as u64, |entry, offset| {
            if let Entry::Queued { host, .. } = entry {
                hosts_with_arrivals.insert(host);
            }
            index.apply(&entry, RequestId(offset))
        })?;

        let mut result = CommitResult { change: change.added, seen, ..CommitResult::default() };
        for id in hosts_with_arrivals {
            let host = index.host_mut(id)?;
            if host.is_leased() {
                result.arrivals.push((id, host.backlog()));
            } else {
                result.has_new_hosts = true;
            }
        }
        Ok(result)
    }
}

/// Joins the WARC records of a batch's outcomes, in order.
fn warc_records(batch: &Batch) -> Vec<u8> {
    let records: Vec<&[u8]> = batch.outcomes.iter().map(|outcome| outcome.warc_records.as_slice()).collect();
    records.concat()
}

fn page_count(counts: &SiteStats) -> u64 {
    counts.fetched + counts.failed
}

impl Store for LocalStore {
    async fn lease(&self, count: usize, min_priority: Priority) -> Result<Vec<Lease>> {
        let mut index = self.inner.index.lock();
        let mut leases = Vec::new();
        for id in index.lease(count, min_priority) {
            let host = index.host_mut(id)?;
            leases.push(Lease {
                id,
                name: host.name.to_string(),
                backlog: host.backlog(),
                answered_on: host.answered_on.clone(),
                throttle: self.inner.catalog.throttle(&host.name)?,
                handover: None,
            });
        }
        Ok(leases)
    }

    async fn release(&self, host: HostId, _handover: Vec<u8>) -> Result<()> {
        self.inner.index.lock().release(host)
    }

    async fn take(&self, host: HostId, count: usize, min_priority: Priority) -> Result<(Vec<Queued>, Backlog)> {
        let inner = &self.inner;
        let (request_ids, backlog) = inner.index.lock().take(host, count, min_priority)?;

        let log = inner.log_reader.lock();
        let mut taken = Vec::with_capacity(request_ids.len());
        for request_id in request_ids {
            let request = log::read_request(&log, request_id)
                .with_context(|| format!("cannot read {}", inner.folder.log(inner.run_number).display()))?;
            taken.push(Queued { request_id, request, is_poison: false });
        }
        Ok((taken, backlog))
    }

    async fn reserve_pages(&self, domain: Option<&str>, limit: u64) -> Result<u64> {
        let is_first_reservation = self.inner.reserved_budgets.lock().insert(domain.map(str::to_owned));
        if !is_first_reservation {
            return Ok(0);
        }

        let mut spent = 0;
        for host in &self.inner.index.lock().hosts {
            let is_in_domain = match domain {
                Some(domain) => self_and_parents(&host.name).any(|name| name == domain),
                None => true,
            };
            if is_in_domain {
                spent += host.counts.started;
            }
        }
        Ok(limit.saturating_sub(spent))
    }

    async fn has_seen(&self, _host: Option<HostId>, fingerprint: Fingerprint) -> Result<bool> {
        Ok(self.inner.index.lock().has_seen(fingerprint))
    }

    async fn commit(&self, batch: Batch) -> Result<CommitResult> {
        let inner = Arc::clone(&self.inner);
        tokio::task::spawn_blocking(move || inner.commit(batch)).await?
    }

    fn runs(&self) -> Arc<dyn Runs> {
        let open_log = OpenLog { run: self.inner.run_number, synced_length: Arc::clone(&self.inner.synced_length) };
        Arc::new(FolderRuns::new(self.inner.folder.clone(), Some(open_log)))
    }

    async fn output_checkpoint(&self, output: &str) -> Result<Option<OutputCheckpoint>> {
        self.inner.catalog.output_checkpoint(output)
    }

    async fn save_output_checkpoint(&self, output: &str, checkpoint: &OutputCheckpoint) -> Result<()> {
        self.inner.catalog.save_output_checkpoint(output, checkpoint)
    }

    async fn busiest_sites(&self, count: usize) -> Result<(Vec<(String, SiteStats)>, usize)> {
        let index = self.inner.index.lock();
        let mut hosts: Vec<_> =
            index.hosts.iter().filter(|host| page_count(&host.counts) + host.counts.records > 0).collect();
        hosts.sort_by_key(|host| Reverse(page_count(&host.counts)));
        let busiest = hosts.iter().take(count).map(|host| (host.name.to_string(), host.counts)).collect();
        Ok((busiest, hosts.len()))
    }

    async fn close(&self, finish_reason: Option<FinishReason>) -> Result<()> {
        let mut writer = self.inner.writer.lock();
        writer.state.run.finished = finish_reason.map(|reason| (Timestamp::now(), reason));
        self.inner.checkpoint(&mut writer)
    }
}
