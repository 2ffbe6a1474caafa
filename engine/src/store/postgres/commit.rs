//! One batch as one transaction, which stands only while its worker is not retired.
//!
//! Rows that workers share are locked in one order: fingerprints, then hosts, each sorted, and last the run.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use anyhow::{Context, Result};

use super::connection::Link;
use super::{Membership, SharedStore, lapsed};
use crate::store::commit::entry::{self, Entry};
use crate::store::commit::{ArchiveEnd, Draft, FrameDraft, Ledger, Section, from_bytes, to_bytes};
use crate::store::warc::ArchiveWriter;
use crate::store::{Batch, CommitResult, NewRequest, PluginResult};
use scrape_core::model::{Fingerprint, HostId, RequestId, SiteStats, Stats, Timestamp};
use scrape_core::policy::domain::self_and_parents;

const HOSTS_REMEMBERED: usize = 200_000;

pub struct Writer {
    link: Link,
    ids: HashMap<String, HostId>,
    /// Of this worker's commits.
    stats: Stats,
    archive: Option<(ArchiveWriter, ArchiveEnd)>,
}

struct Claims<'a> {
    ids: &'a HashMap<String, HostId>,
    new: HashSet<Fingerprint>,
}

/// What a batch does to one host.
#[derive(Default)]
struct HostChange {
    queued: [i64; 4],
    counts: SiteStats,
    done: i64,
    answered_on: Option<i32>,
}

impl Ledger for Claims<'_> {
    fn claim(&mut self, fingerprint: Fingerprint) -> bool {
        self.new.remove(&fingerprint)
    }

    fn host_id(&mut self, name: &str, _: &mut FrameDraft) -> HostId {
        self.ids[name]
    }
}

fn requests(batch: &Batch) -> impl Iterator<Item = &NewRequest> {
    batch.seeds.iter().chain(batch.outcomes.iter().flat_map(|outcome| &outcome.results.requests))
}

fn plugins_with_output(host: HostId, plugin_results: &[PluginResult]) -> impl Iterator<Item = (HostId, Fingerprint)> {
    plugin_results.iter().filter(|reading| !reading.records.is_empty()).map(move |reading| (host, reading.fingerprint))
}

impl Writer {
    pub fn new(link: Link) -> Self {
        Self { link, ids: HashMap::new(), stats: Stats::default(), archive: None }
    }

    pub async fn commit(&mut self, store: &SharedStore, mut batch: Batch) -> Result<CommitResult> {
        let Membership { worker, .. } = store.membership;
        self.name_hosts(store.membership.run, &batch).await?;
        self.archive(store, &mut batch).await?;
        self.link.script("BEGIN").await?;
        // While this lock is held, nobody can retire the worker.
        self.link
            .row("SELECT 1 FROM workers WHERE id = $1 AND NOT is_retired FOR KEY SHARE", &[&worker])
            .await?
            .ok_or_else(lapsed)?;
        let (mut changes, done) = self.dequeue(store, &mut batch).await?;
        let new = self.claim(store.membership, &batch).await?;
        let (throttles, adopted) = (std::mem::take(&mut batch.throttles), std::mem::take(&mut batch.adopted));
        let Draft { mut frame, change, seen } =
            Draft::of(batch, ArchiveEnd::default(), &mut Claims { ids: &self.ids, new });
        frame.push(Section::Stats, &change);
        self.enqueue(frame.section(Section::Queue), &mut changes).await?;
        throttles.iter().for_each(|(host, _)| _ = changes.entry(*host).or_default());
        let hosts = self.change_hosts(store, &changes).await?;
        for (host, throttle) in throttles {
            let sql = "UPDATE hosts SET paused_until = clock_timestamp() + make_interval(secs => $2), slowed_to = $3 WHERE id = $1";
            self.link
                .run(
                    sql,
                    &[
                        &(host.0 as i64),
                        &throttle.paused_until.since(Timestamp::now()).as_secs_f64(),
                        &throttle.slowed_to,
                    ],
                )
                .await?;
        }
        if change.reopens {
            self.forget_failures(store.membership.run).await?;
        }
        self.stats.add(&change.added);
        // A worker that joins afresh retires its old self without that lock.
        let sql = "UPDATE workers SET tally = $2 WHERE id = $1 AND NOT is_retired RETURNING 1";
        self.link.row(sql, &[&worker, &to_bytes(&self.stats)]).await?.ok_or_else(lapsed)?;
        self.append(store.membership.run, &frame, change.added.active_ms, &adopted).await?;

        let mut holdings = store.holdings();
        done.into_iter().for_each(|(host, request_id)| {
            holdings.hosts.get_mut(&host).into_iter().for_each(|held| held.settle(request_id))
        });
        let arrivals: Vec<_> = hosts.iter().filter_map(|row| holdings.backlog(row)).collect();
        Ok(CommitResult { change: change.added, seen, new_hosts: arrivals.len() < hosts.len(), arrivals })
    }

    /// Outside the transaction, since a host with no request does no harm.
    async fn name_hosts(&mut self, run: i64, batch: &Batch) -> Result<()> {
        if self.ids.len() > HOSTS_REMEMBERED {
            self.ids.clear();
        }
        let named = requests(batch).map(|new| &*new.host).chain(batch.replayed.iter().map(|page| &*page.host));
        let names = Vec::from_iter(named.filter(|name| !self.ids.contains_key(*name)).collect::<BTreeSet<_>>());
        if !names.is_empty() {
            self.link
                .run(
                    "INSERT INTO hosts (run, name) SELECT $1, unnest($2::text[]) ON CONFLICT DO NOTHING",
                    &[&run, &names],
                )
                .await?;
            let sql = "SELECT name, id FROM unnest($2::text[]) wanted (name) JOIN hosts USING (name) WHERE run = $1";
            self.ids.extend(
                self.link
                    .rows(sql, &[&run, &names])
                    .await?
                    .iter()
                    .map(|row| (row.get(0), HostId(row.get::<_, i64>(1) as u64))),
            );
        }
        Ok(())
    }

    /// On this machine, and before the commit, so a page may be there twice but is never missing.
    async fn archive(&mut self, store: &SharedStore, batch: &mut Batch) -> Result<()> {
        let records: Vec<u8> =
            batch.outcomes.iter_mut().flat_map(|outcome| std::mem::take(&mut outcome.archived)).collect();
        if !records.is_empty() {
            let ((mut writer, end), folder) = (self.archive.take().unwrap_or_default(), store.archive_folder.clone());
            let written =
                tokio::task::spawn_blocking(move || writer.append(&folder, end, &records).map(|end| (writer, end)))
                    .await?;
            self.archive =
                Some(written.with_context(|| format!("cannot write in {}", store.archive_folder.display()))?);
        }
        Ok(())
    }

    /// Drops any outcome whose request is no longer this worker's to finish.
    async fn dequeue(
        &self,
        store: &SharedStore,
        batch: &mut Batch,
    ) -> Result<(BTreeMap<HostId, HostChange>, Vec<(HostId, RequestId)>)> {
        let (mut hosts, mut priorities, mut request_ids) = (Vec::new(), Vec::new(), Vec::new());
        for outcome in &batch.outcomes {
            if let Some(&priority) =
                store.holdings().hosts.get(&outcome.host).and_then(|held| held.in_hand.get(&outcome.request_id))
            {
                hosts.push(outcome.host.0 as i64);
                priorities.push(priority as i16);
                request_ids.push(outcome.request_id.0 as i64);
            }
        }
        let sql = "DELETE FROM queue USING unnest($1::bigint[], $2::smallint[], $3::bigint[]) done (host, priority, ticket)
            WHERE (queue.host, queue.priority, queue.ticket) = (done.host, done.priority, done.ticket) RETURNING queue.host, queue.priority, queue.ticket";
        let (mut changes, mut removed) = (BTreeMap::<HostId, HostChange>::new(), HashSet::new());
        for row in self.link.rows(sql, &[&hosts, &priorities, &request_ids]).await? {
            changes.entry(HostId(row.get::<_, i64>(0) as u64)).or_default().queued[row.get::<_, i16>(1) as usize] -= 1;
            removed.insert(RequestId(row.get::<_, i64>(2) as u64));
        }
        let done = batch.outcomes.iter().map(|outcome| (outcome.host, outcome.request_id)).collect();
        batch.outcomes.retain(|outcome| removed.remove(&outcome.request_id));
        Ok((changes, done))
    }

    /// Returns the batch's fingerprints that no worker has had.
    async fn claim(&self, membership: Membership, batch: &Batch) -> Result<HashSet<Fingerprint>> {
        let of_requests = requests(batch).filter_map(|new| Some((self.ids[&new.host], new.fingerprint?)));
        let of_pages = batch.outcomes.iter().flat_map(|done| {
            plugins_with_output(done.host, &done.results.plugin_results)
                .chain(done.final_fingerprint.map(|final_fingerprint| (done.host, final_fingerprint)))
        });
        let of_replays =
            batch.replayed.iter().flat_map(|page| plugins_with_output(self.ids[&page.host], &page.plugin_results));
        let all = of_requests
            .chain(of_pages)
            .chain(of_replays)
            .map(|(host, fingerprint)| (host.0 as i64, fingerprint.0 as i64));
        let all: BTreeSet<_> = all.chain(batch.seed_file.map(|file| (membership.no_host(), file.0 as i64))).collect();
        let (hosts, fingerprints): (Vec<i64>, Vec<i64>) = all.into_iter().unzip();
        let sql = "INSERT INTO seen SELECT * FROM unnest($1::bigint[], $2::bigint[]) ON CONFLICT DO NOTHING RETURNING fingerprint";
        Ok(self
            .link
            .rows(sql, &[&hosts, &fingerprints])
            .await?
            .iter()
            .map(|row| Fingerprint(row.get::<_, i64>(0) as u64))
            .collect())
    }

    async fn enqueue(&self, section: &[u8], changes: &mut BTreeMap<HostId, HostChange>) -> Result<()> {
        let (mut hosts, mut priorities, mut requests) = (Vec::new(), Vec::new(), Vec::new());
        entry::entries(section, 0, |entry, RequestId(at)| {
            match entry {
                Entry::Queued { host, priority, .. } => {
                    changes.entry(host).or_default().queued[priority as usize] += 1;
                    hosts.push(host.0 as i64);
                    priorities.push(priority as i16);
                    requests.push(entry::request_at(section, at));
                }
                Entry::Done { host, counts, answered_on, .. } => {
                    let change = changes.entry(host).or_default();
                    change.counts.add(&counts);
                    (change.done, change.answered_on) =
                        (change.done + 1, answered_on.map(i32::from).or(change.answered_on));
                }
                Entry::Replayed { host, counts } => changes.entry(host).or_default().counts.add(&counts),
                Entry::Host(_) | Entry::Seen(_) | Entry::Adopted(_) | Entry::Reopened => {}
            }
            Ok(())
        })?;
        let sql = "INSERT INTO queue (host, priority, request) SELECT * FROM unnest($1::bigint[], $2::smallint[], $3::bytea[])";
        if hosts.is_empty() { Ok(()) } else { self.link.run(sql, &[&hosts, &priorities, &requests]).await }
    }

    /// Returns each host's id and `queued`.
    async fn change_hosts(
        &self,
        store: &SharedStore,
        changes: &BTreeMap<HostId, HostChange>,
    ) -> Result<Vec<tokio_postgres::Row>> {
        let (Membership { run, worker, .. }, ids) =
            (store.membership, changes.keys().map(|host| host.0 as i64).collect::<Vec<_>>());
        let mut spent = BTreeMap::<String, i64>::new();
        for (host, change) in changes.iter().filter(|(_, change)| change.counts.begun > 0) {
            let holdings = store.holdings();
            let domains =
                holdings.hosts.get(host).into_iter().flat_map(|held| self_and_parents(&held.name)).chain([""]);
            domains
                .filter(|domain| holdings.domains.contains(*domain))
                .for_each(|domain| *spent.entry(domain.to_owned()).or_default() += change.counts.begun as i64);
        }
        for (domain, pages) in spent {
            self.link
                .run(
                    "UPDATE budgets SET spent = spent + $4 WHERE (run, domain, worker) = ($1, $2, $3)",
                    &[&run, &domain, &worker, &pages],
                )
                .await?;
        }
        self.link.run("SELECT 1 FROM hosts WHERE id = ANY ($1) ORDER BY id FOR NO KEY UPDATE", &[&ids]).await?;
        let column = |value: &dyn Fn(&HostChange) -> i64| changes.values().map(value).collect::<Vec<i64>>();
        let [a, b, c, d] = [0, 1, 2, 3].map(|priority| column(&|change| change.queued[priority]));
        let counts = |at: usize| {
            column(&|HostChange { counts, .. }| {
                [counts.fetched, counts.failed, counts.records, counts.begun][at] as i64
            })
        };
        let ([fetched, failed, records, begun], done) = ([0, 1, 2, 3].map(counts), column(&|change| change.done));
        let ports: Vec<Option<i32>> = changes.values().map(|change| change.answered_on).collect();
        let sql = "UPDATE hosts SET queued = ARRAY[queued[1] + a, queued[2] + b, queued[3] + c, queued[4] + d],
                fetched = hosts.fetched + new.fetched, failed = hosts.failed + new.failed, records = hosts.records + new.records, begun = hosts.begun + new.begun,
                has_news = has_news OR worker IS DISTINCT FROM $1, caution = greatest(caution - done, 0), is_in_hand = is_in_hand AND done = 0,
                answered_on = CASE WHEN port <> ALL (answered_on) AND port IS NOT NULL THEN answered_on || port ELSE answered_on END
            FROM unnest($2::bigint[], $3::bigint[], $4::bigint[], $5::bigint[], $6::bigint[], $7::bigint[], $8::bigint[], $9::bigint[], $10::bigint[],
                $11::bigint[], $12::integer[]) new (id, a, b, c, d, fetched, failed, records, begun, done, port)
            WHERE hosts.id = new.id RETURNING hosts.id, queued";
        self.link.rows(sql, &[&worker, &ids, &a, &b, &c, &d, &fetched, &failed, &records, &begun, &done, &ports]).await
    }

    async fn forget_failures(&self, run: i64) -> Result<()> {
        for row in self.link.rows("SELECT id, tally FROM workers WHERE run = $1 AND tally IS NOT NULL", &[&run]).await?
        {
            let mut stats: Stats = from_bytes(row.get(1))?;
            stats.forget_failures();
            self.link
                .run("UPDATE workers SET tally = $2 WHERE id = $1", &[&row.get::<_, i64>(0), &to_bytes(&stats)])
                .await?;
        }
        self.link.run("UPDATE hosts SET failed = 0 WHERE run = $1 AND failed > 0", &[&run]).await
    }

    /// Workers crawl at the same time, so a commit adds only the time since anyone's last.
    async fn append(
        &self,
        run: i64,
        FrameDraft(sections): &FrameDraft,
        active_ms: u64,
        adopted: &[String],
    ) -> Result<()> {
        let sql = "WITH old AS (
                SELECT greatest(0, least($2::bigint, extract(epoch FROM clock_timestamp() - committed_at) * 1000))::bigint AS ms FROM runs WHERE id = $1 FOR NO KEY UPDATE),
            new AS (UPDATE runs SET commits = commits + 1, version = version + 1, committed_at = clock_timestamp(), active_ms = active_ms + ms
                FROM old WHERE id = $1 RETURNING commits, ms),
            adoption AS (INSERT INTO adopted SELECT $1, commits, $3 FROM new WHERE cardinality($3::text[]) > 0)
            INSERT INTO commits SELECT $1, commits, ms, $4, $5, $6, $7, $8, $9 FROM new";
        let (size, [queue, stats, pages, records, links]) =
            (sections.iter().map(Vec::len).sum::<usize>() as i64, sections);
        self.link.run(sql, &[&run, &(active_ms as i64), &adopted, &size, queue, stats, pages, records, links]).await?;
        self.link.script("COMMIT").await
    }
}
