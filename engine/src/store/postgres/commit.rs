//! Commits one batch as one transaction, which succeeds only if its worker has not been retired.
//!
//! To avoid deadlocks, the rows that workers share are locked in one order: fingerprints, then hosts, each sorted, and
//! last the run.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result};
use scrape_core::model::{Fingerprint, HostId, HostThrottle, RequestId, Stats, Timestamp};

use super::connection::{Connection, Parameters, get_u64};
use super::host_changes::HostChanges;
use super::lease::lease_expired;
use super::{Membership, SharedStore};
use crate::store::commit::entry::{self, Entry};
use crate::store::commit::{FrameBuffer, PreparedCommit, Section, SeenSet, from_bytes, to_bytes};
use crate::store::warc::{ArchivePosition, ArchiveWriter};
use crate::store::{Batch, CommitResult, NewRequest, PluginResult};

/// The cache of host ids is emptied when it grows past this size.
const MAX_CACHED_HOST_IDS: usize = 200_000;

/// Runs one worker's commits, one at a time, on a connection of its own.
pub struct Writer {
    connection: Connection,
    /// A cache of host ids. During a commit, it has every host that the batch names.
    host_ids: HashMap<String, HostId>,
    /// The sum of this worker's commits.
    stats: Stats,
    archive: WorkerArchive,
}

/// This worker's WARC files.
#[derive(Default)]
struct WorkerArchive {
    writer: ArchiveWriter,
    end: ArchivePosition,
}

/// The database's answers about one batch, fetched in advance so that the batch can be encoded without waiting.
struct BatchSeenSet<'a> {
    host_ids: &'a HashMap<String, HostId>,
    /// The fingerprints that were new to the run, and that the batch has not yet used.
    new_fingerprints: HashSet<Fingerprint>,
}

impl SeenSet for BatchSeenSet<'_> {
    fn claim(&mut self, fingerprint: Fingerprint) -> bool {
        self.new_fingerprints.remove(&fingerprint)
    }

    fn host_id(&mut self, name: &str, _frame: &mut FrameBuffer) -> HostId {
        self.host_ids[name]
    }
}

/// A row of `seen`. Its order is the order in which rows are inserted, and so locked.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct SeenRow {
    host_id: i64,
    fingerprint: i64,
}

impl SeenRow {
    fn new(host: HostId, fingerprint: Fingerprint) -> Self {
        Self { host_id: host.0 as i64, fingerprint: fingerprint.0 as i64 }
    }
}

/// Returns every request that a batch asks to queue.
fn new_requests(batch: &Batch) -> impl Iterator<Item = &NewRequest> {
    let from_pages = batch.outcomes.iter().flat_map(|outcome| &outcome.results.requests);
    batch.seeds.iter().chain(from_pages)
}

/// Returns the fingerprints of the plugin results that have records.
fn record_fingerprints(results: &[PluginResult]) -> impl Iterator<Item = Fingerprint> {
    results.iter().filter(|result| !result.records.is_empty()).map(|result| result.fingerprint)
}

impl Writer {
    /// Creates the writer of a worker that has just joined.
    pub fn new(connection: Connection) -> Self {
        Self { connection, host_ids: HashMap::new(), stats: Stats::default(), archive: WorkerArchive::default() }
    }

    /// Commits a batch, and then updates the worker's record of its requests in flight.
    pub async fn commit(&mut self, store: &SharedStore, mut batch: Batch) -> Result<CommitResult> {
        let Membership { run_id, worker_id, .. } = store.membership;
        self.register_hosts(run_id, &batch).await?;
        self.write_archive(&store.archive_folder, &mut batch).await?;

        self.connection.begin().await?;
        self.lock_worker(worker_id).await?;

        // This list includes the outcomes that `dequeue` drops, since they are no longer in flight either.
        let finished: Vec<_> = batch.outcomes.iter().map(|outcome| (outcome.host, outcome.request_id)).collect();
        let mut host_changes = HostChanges::default();
        self.dequeue(store, &mut batch, &mut host_changes).await?;
        self.drop_repeated_start(store.membership, &mut batch).await?;
        let new_fingerprints = self.claim(self.seen_rows(store.membership, &batch)).await?;

        let throttles = std::mem::take(&mut batch.throttles);
        let adopted = std::mem::take(&mut batch.adopted);
        let mut seen_set = BatchSeenSet { host_ids: &self.host_ids, new_fingerprints };
        let prepared = PreparedCommit::new(batch, ArchivePosition::default(), &mut seen_set);
        let PreparedCommit { mut frame, change, references, seen } = prepared;
        frame.push_stats(&change, &references);
        self.enqueue(frame.section(Section::Queue), &mut host_changes).await?;

        // Throttled hosts are locked together with the others, to keep to the order of locks.
        for (host, _) in &throttles {
            host_changes.include(*host);
        }
        host_changes.charge_budgets(&self.connection, store).await?;
        let host_rows = host_changes.update_hosts(&self.connection, worker_id).await?;
        for (host, throttle) in throttles {
            self.save_throttle(host, throttle).await?;
        }

        if change.reopens {
            self.forget_failures(run_id).await?;
        }
        self.stats.add(&change.added);
        self.save_stats(worker_id).await?;
        self.insert_commit(run_id, &frame, change.added.active_ms, &adopted).await?;
        self.connection.commit().await?;

        let mut state = store.state.lock();
        for (host, request_id) in finished {
            if let Some(host) = state.hosts.get_mut(&host) {
                host.mark_committed(request_id);
            }
        }
        let arrivals: Vec<_> = host_rows.iter().filter_map(|row| state.backlog(row)).collect();
        let new_hosts = arrivals.len() < host_rows.len();
        Ok(CommitResult { change: change.added, seen, arrivals, has_new_hosts: new_hosts })
    }

    /// Gives an id to every host that the batch names. This happens outside the transaction, since a host with no
    /// request does no harm.
    async fn register_hosts(&mut self, run_id: i64, batch: &Batch) -> Result<()> {
        if self.host_ids.len() > MAX_CACHED_HOST_IDS {
            self.host_ids.clear();
        }
        let request_hosts = new_requests(batch).map(|request| request.host.as_str());
        let replayed_hosts = batch.replayed.iter().map(|page| page.host.as_str());
        let link_hosts = batch.seen_links.iter().map(|link| link.host.as_str());
        let unknown: BTreeSet<&str> = request_hosts
            .chain(replayed_hosts)
            .chain(link_hosts)
            .filter(|name| !self.host_ids.contains_key(*name))
            .collect();
        if unknown.is_empty() {
            return Ok(());
        }
        let names = Vec::from_iter(unknown);

        let sql = "INSERT INTO hosts (run, name) SELECT $1, unnest($2::text[]) ON CONFLICT DO NOTHING";
        self.connection.execute(sql, &[&run_id, &names]).await?;

        let sql = "SELECT name, id FROM unnest($2::text[]) wanted (name) JOIN hosts USING (name) WHERE run = $1";
        for row in self.connection.query(sql, &[&run_id, &names]).await? {
            self.host_ids.insert(row.get("name"), HostId(get_u64(&row, "id")));
        }
        Ok(())
    }

    /// Moves the batch's WARC records to this machine's archive. That happens before the commit, so a page may be
    /// archived twice but is never missing.
    async fn write_archive(&mut self, folder: &Path, batch: &mut Batch) -> Result<()> {
        let mut records = Vec::new();
        for outcome in &mut batch.outcomes {
            records.extend(std::mem::take(&mut outcome.warc_records));
        }
        if records.is_empty() {
            return Ok(());
        }

        let mut archive = std::mem::take(&mut self.archive);
        let owned_folder = folder.to_owned();
        let task = tokio::task::spawn_blocking(move || -> std::io::Result<WorkerArchive> {
            archive.end = archive.writer.append(&owned_folder, archive.end, &records)?;
            Ok(archive)
        });
        self.archive = task.await?.with_context(|| format!("cannot write in {}", folder.display()))?;
        Ok(())
    }

    /// Locks the worker's row, so that no other worker can retire it until the transaction ends.
    async fn lock_worker(&self, worker_id: i64) -> Result<()> {
        let sql = "SELECT 1 FROM workers WHERE id = $1 AND NOT is_retired FOR KEY SHARE";
        let locked = self.connection.query_opt(sql, &[&worker_id]).await?;
        locked.ok_or_else(lease_expired)?;
        Ok(())
    }

    /// Deletes the finished requests from the queue. It drops from the batch any outcome whose request is no longer
    /// this worker's to finish.
    async fn dequeue(&self, store: &SharedStore, batch: &mut Batch, host_changes: &mut HostChanges) -> Result<()> {
        let mut host_ids = Vec::new();
        let mut priorities = Vec::new();
        let mut request_ids = Vec::new();
        for outcome in &batch.outcomes {
            let state = store.state.lock();
            if let Some(host) = state.hosts.get(&outcome.host)
                && let Some(&priority) = host.in_flight.get(&outcome.request_id)
            {
                host_ids.push(outcome.host.0 as i64);
                priorities.push(priority as i16);
                request_ids.push(outcome.request_id.0 as i64);
            }
        }

        let sql = "
            DELETE FROM queue
            USING unnest($1::bigint[], $2::smallint[], $3::bigint[]) done (host, priority, ticket)
            WHERE (queue.host, queue.priority, queue.ticket) = (done.host, done.priority, done.ticket)
            RETURNING queue.host, queue.priority, queue.ticket";
        let mut deleted = HashSet::new();
        for row in self.connection.query(sql, &[&host_ids, &priorities, &request_ids]).await? {
            let host = HostId(get_u64(&row, "host"));
            let priority: i16 = row.get("priority");
            host_changes.include(host).queued[priority as usize] -= 1;
            deleted.insert(RequestId(get_u64(&row, "ticket")));
        }

        batch.outcomes.retain(|outcome| deleted.remove(&outcome.request_id));
        Ok(())
    }

    /// Drops the seeds of a plugin's `start`, if another worker has called that at the same time and has committed
    /// first.
    async fn drop_repeated_start(&self, membership: Membership, batch: &mut Batch) -> Result<()> {
        let Some(mark) = batch.start_hook else { return Ok(()) };
        let row = SeenRow { host_id: membership.placeholder_host_id(), fingerprint: mark.0 as i64 };
        if self.claim(BTreeSet::from([row])).await?.is_empty() {
            batch.seeds.clear();
        }
        Ok(())
    }

    /// Inserts rows into `seen`, and returns the fingerprints of those that no worker had inserted before.
    async fn claim(&self, seen_rows: BTreeSet<SeenRow>) -> Result<HashSet<Fingerprint>> {
        let host_ids: Vec<i64> = seen_rows.iter().map(|row| row.host_id).collect();
        let fingerprints: Vec<i64> = seen_rows.iter().map(|row| row.fingerprint).collect();

        let sql = "
            INSERT INTO seen
            SELECT * FROM unnest($1::bigint[], $2::bigint[])
            ON CONFLICT DO NOTHING
            RETURNING fingerprint";
        let inserted = self.connection.query(sql, &[&host_ids, &fingerprints]).await?;
        Ok(inserted.iter().map(|row| Fingerprint(get_u64(row, "fingerprint"))).collect())
    }

    /// Collects every fingerprint that [`PreparedCommit::new`] will try to claim.
    fn seen_rows(&self, membership: Membership, batch: &Batch) -> BTreeSet<SeenRow> {
        let mut rows = BTreeSet::new();
        for request in new_requests(batch) {
            if let Some(fingerprint) = request.fingerprint {
                rows.insert(SeenRow::new(self.host_ids[&request.host], fingerprint));
            }
        }
        for link in &batch.seen_links {
            rows.insert(SeenRow::new(self.host_ids[&link.host], link.fingerprint));
        }
        for outcome in &batch.outcomes {
            let of_reused_records = outcome.reused.iter().flat_map(|reused| &reused.fingerprints).copied();
            for fingerprint in record_fingerprints(&outcome.results.plugin_results).chain(of_reused_records) {
                rows.insert(SeenRow::new(outcome.host, fingerprint));
            }
            if let Some(fingerprint) = outcome.final_fingerprint {
                rows.insert(SeenRow::new(outcome.host, fingerprint));
            }
        }
        for page in &batch.replayed {
            for fingerprint in record_fingerprints(&page.plugin_results) {
                rows.insert(SeenRow::new(self.host_ids[&page.host], fingerprint));
            }
        }
        if let Some(seed_file) = batch.seed_file {
            rows.insert(SeenRow { host_id: membership.placeholder_host_id(), fingerprint: seed_file.0 as i64 });
        }
        rows
    }

    /// Inserts the requests of a commit's queue section, and notes what all of its entries do to each host.
    async fn enqueue(&self, queue_section: &[u8], host_changes: &mut HostChanges) -> Result<()> {
        let mut host_ids = Vec::new();
        let mut priorities = Vec::new();
        let mut requests = Vec::new();
        entry::each_entry(queue_section, 0, |entry, offset| {
            match entry {
                Entry::Queued { host, priority, .. } => {
                    host_changes.include(host).queued[priority as usize] += 1;
                    host_ids.push(host.0 as i64);
                    priorities.push(priority as i16);
                    requests.push(entry::request_at(queue_section, offset));
                }
                Entry::Done { host, counts, answered_on, .. } => {
                    let change = host_changes.include(host);
                    change.counts.add(&counts);
                    change.done += 1;
                    if let Some(port) = answered_on {
                        change.answered_on = Some(i32::from(port));
                    }
                }
                Entry::Replayed { host, counts } => host_changes.include(host).counts.add(&counts),
                Entry::Host(_) | Entry::Seen(_) | Entry::Adopted(_) | Entry::Reopened => {}
                Entry::Noted(_) | Entry::Reused => {}
            }
            Ok(())
        })?;
        if requests.is_empty() {
            return Ok(());
        }

        let sql = "
            INSERT INTO queue (host, priority, request)
            SELECT * FROM unnest($1::bigint[], $2::smallint[], $3::bytea[])";
        self.connection.execute(sql, &[&host_ids, &priorities, &requests]).await
    }

    /// Saves a host's throttle. The pause is sent as a duration, because every stored time is by the server's clock.
    async fn save_throttle(&self, host: HostId, throttle: HostThrottle) -> Result<()> {
        let sql = "
            UPDATE hosts
            SET paused_until = clock_timestamp() + make_interval(secs => $2), slowed_to = $3
            WHERE id = $1";
        let pause_seconds = throttle.paused_until.since(Timestamp::now()).as_secs_f64();
        self.connection.execute(sql, &[&(host.0 as i64), &pause_seconds, &throttle.slowed_to]).await
    }

    /// Removes the failures from the counts of every worker and host, because they have been queued again.
    async fn forget_failures(&self, run_id: i64) -> Result<()> {
        let sql = "SELECT id, tally FROM workers WHERE run = $1 AND tally IS NOT NULL";
        for row in self.connection.query(sql, &[&run_id]).await? {
            let worker_id: i64 = row.get("id");
            let mut stats: Stats = from_bytes(row.get("tally"))?;
            stats.forget_failures();
            let sql = "UPDATE workers SET tally = $2 WHERE id = $1";
            self.connection.execute(sql, &[&worker_id, &to_bytes(&stats)]).await?;
        }
        self.connection.execute("UPDATE hosts SET failed = 0 WHERE run = $1 AND failed > 0", &[&run_id]).await
    }

    /// Saves this worker's counts. It checks for retirement once more, because a worker that joins again retires its
    /// previous row without waiting for the lock of [`Self::lock_worker`].
    async fn save_stats(&self, worker_id: i64) -> Result<()> {
        let sql = "UPDATE workers SET tally = $2 WHERE id = $1 AND NOT is_retired RETURNING 1";
        let updated = self.connection.query_opt(sql, &[&worker_id, &to_bytes(&self.stats)]).await?;
        updated.ok_or_else(lease_expired)?;
        Ok(())
    }

    /// Locks the run, takes the next commit number and inserts the commit's sections.
    ///
    /// Workers crawl at the same time, so a commit adds to the run's active time at most the time since the last commit
    /// of any worker.
    async fn insert_commit(&self, run_id: i64, frame: &FrameBuffer, active_ms: u64, adopted: &[String]) -> Result<()> {
        let sql = "
            WITH elapsed AS (
                SELECT greatest(
                    0, least($2::bigint, extract(epoch FROM clock_timestamp() - committed_at) * 1000)
                )::bigint AS ms
                FROM runs WHERE id = $1
                FOR NO KEY UPDATE
            ), updated_run AS (
                UPDATE runs
                SET commits = commits + 1,
                    version = version + 1,
                    committed_at = clock_timestamp(),
                    active_ms = active_ms + ms
                FROM elapsed WHERE id = $1
                RETURNING commits, ms
            ), adoption AS (
                INSERT INTO adopted SELECT $1, commits, $3 FROM updated_run WHERE cardinality($3::text[]) > 0
            )
            INSERT INTO commits SELECT $1, commits, ms, $4, $5, $6, $7, $8, $9 FROM updated_run";
        let FrameBuffer([queue, stats, pages, records, links]) = frame;
        let size = frame.size_bytes() as i64;
        let active_ms = active_ms as i64;
        let parameters: Parameters = &[&run_id, &active_ms, &adopted, &size, queue, stats, pages, records, links];
        self.connection.execute(sql, parameters).await
    }
}
