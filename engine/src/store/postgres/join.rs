//! Joins the run that other workers are crawling, or opens one. A lock makes the workers of a crawl do this in turn.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::{Result, bail};
use parking_lot::Mutex;
use scrape_core::config::{ConfigError, DatabaseUrl, Problem};
use scrape_core::disk;

use super::SharedStore;
use super::commit::Writer;
use super::connection::{Connection, RUNTIME};
use super::lease::{LEASE_TIMEOUT, WorkerLease};
use super::runs::SharedRuns;
use crate::store::commit::{from_bytes, to_bytes};
use crate::store::{Batch, OpenMode, OpenedRun, Run, Runs, Store};

/// What a worker needs in order to open a shared run, or to join one.
pub struct JoinOptions<'a> {
    /// The database that holds the state.
    pub address: &'a DatabaseUrl,
    /// The crawl's name in the database.
    pub crawl: &'a str,
    /// The folder that holds this machine's archives.
    pub folder: &'a Path,
    /// Which run to open.
    pub open_mode: OpenMode,
    /// The `--seed` flags.
    pub seed_flags: &'a [String],
    /// By key, the settings that every worker must have.
    pub settings: &'a BTreeMap<String, String>,
    /// A digest of the worker's plugin set.
    pub plugin_digest: &'a str,
    /// Whether `rate.global` is set, so that the workers must divide it between them.
    pub has_global_rate: bool,
    /// Set if the worker has lost its place in a run, and is coming back to that run.
    pub previous_membership: Option<Membership>,
}

impl JoinOptions<'_> {
    fn is_rejoining(&self) -> bool {
        self.previous_membership.is_some()
    }
}

/// Identifies one worker in one run.
#[derive(Clone, Copy)]
pub struct Membership {
    /// The run's id in `runs`.
    pub(super) run_id: i64,
    /// The worker's id in `workers`.
    pub(super) worker_id: i64,
    run_number: u32,
}

impl Membership {
    /// Returns the host id under which the run stores fingerprints that have no host. No real id is negative.
    pub(super) fn placeholder_host_id(self) -> i64 {
        -self.run_id
    }
}

/// The state in which a joining worker finds its run.
#[derive(Clone, Copy, PartialEq)]
enum FoundRun {
    /// The worker has just created the run.
    New,
    /// The run had no workers, and this one has reopened it.
    Abandoned,
    /// Other workers are crawling the run, or closed it while this worker was disconnected.
    InUse,
}

/// The run that a worker is about to join.
struct ChosenRun {
    id: i64,
    number: u32,
    found: FoundRun,
}

/// An existing run that a worker might join.
struct Candidate {
    id: i64,
    run: Run,
    /// The settings that its workers must agree on, as JSON.
    settings: String,
    /// The digests of every plugin set that the run has used.
    plugin_digests: Vec<String>,
    is_closed: bool,
    has_live_workers: bool,
}

impl SharedStore {
    /// Connects to the database and joins a run as a new worker. It blocks.
    pub fn open(options: &JoinOptions) -> Result<(Self, OpenedRun)> {
        let (control, writer_connection) = RUNTIME.block_on(async {
            tokio::try_join!(Connection::open(options.address), Connection::open(options.address))
        })?;
        let control = Arc::new(control);

        let worker_lease = Arc::new(WorkerLease::new());
        let (membership, found) = RUNTIME.block_on(register_worker(&writer_connection, options))?;
        let Membership { worker_id, run_number, .. } = membership;
        RUNTIME.spawn(WorkerLease::keep_renewing(Arc::downgrade(&worker_lease), Arc::clone(&control), worker_id));

        let runs = SharedRuns::new(options.address, options.crawl, options.folder, Some(Arc::clone(&worker_lease)));
        let store = Self {
            membership,
            crawl: options.crawl.to_owned(),
            control,
            writer: tokio::sync::Mutex::new(Writer::new(writer_connection)),
            runs: Arc::new(runs.clone()),
            worker_lease,
            is_leader: AtomicBool::new(false),
            has_global_rate: options.has_global_rate,
            archive_folder: runs.archive_folder(run_number).join(worker_id.to_string()),
            state: Mutex::default(),
        };
        if !options.is_rejoining() {
            store.apply_open_mode(&runs, options.open_mode, found)?;
        }

        // The first sync sets the worker's quota of hosts, and may make it the leader.
        let (_, adopted) =
            RUNTIME.block_on(async { tokio::try_join!(store.sync_workers(false), store.new_adopted_hosts()) })?;
        let Some(run) = runs.run(run_number)? else { bail!("the run has gone from {}", options.address) };
        let resumed = found != FoundRun::New;
        Ok((store, OpenedRun { run, resumed, adopted, cookies: None }))
    }

    /// Does what `open_mode` asks for beyond choosing the run: it queues the failures again, or deletes old queues.
    fn apply_open_mode(&self, runs: &SharedRuns, open_mode: OpenMode, found: FoundRun) -> Result<()> {
        let run_number = self.membership.run_number;
        match (open_mode, found) {
            (OpenMode::Fresh | OpenMode::RetryFailed, FoundRun::InUse) => {
                tracing::info!("Other workers have this run open, so this one joins it as it is.");
            }
            (OpenMode::RetryFailed, _) => {
                let failures = Batch::from_failures(runs, run_number)?;
                RUNTIME.block_on(self.commit(failures))?;
            }
            (OpenMode::Resume { .. } | OpenMode::Fresh, FoundRun::New) => runs.delete_superseded_queues(run_number)?,
            _ => {}
        }
        Ok(())
    }
}

/// Chooses the run and adds this worker to it, in one transaction under the crawl's lock.
async fn register_worker(connection: &Connection, options: &JoinOptions<'_>) -> Result<(Membership, FoundRun)> {
    connection.ensure_schema().await?;
    if let Some(previous) = options.previous_membership {
        // The run's version rises in the same step. Otherwise idle workers, which have not looked at the hosts that are
        // now free, could agree that the run is over before this one has joined again.
        let sql = "
            WITH retired AS (
                UPDATE workers SET is_retired = true WHERE id = $1 AND NOT is_retired RETURNING run
            )
            UPDATE runs SET version = version + 1 WHERE id IN (SELECT run FROM retired)";
        connection.execute(sql, &[&previous.worker_id]).await?;
    }

    connection.begin().await?;
    let sql = "SELECT pg_advisory_xact_lock(hashtextextended('scrape_engine crawl ' || $1, 0))::text";
    connection.execute(sql, &[&options.crawl]).await?;
    let run = choose_run(connection, options).await?;
    if run.found != FoundRun::InUse {
        adopt_settings(connection, run.id, options).await?;
    }

    let name = format!("{} {}", disk::machine_name(), std::process::id());
    let sql = "INSERT INTO workers (run, name) VALUES ($1, $2) RETURNING id";
    let worker_id = connection.query_one(sql, &[&run.id, &name]).await?.get("id");
    connection.execute("UPDATE runs SET version = version + 1 WHERE id = $1", &[&run.id]).await?;
    connection.commit().await?;
    Ok((Membership { run_id: run.id, worker_id, run_number: run.number }, run.found))
}

/// Makes the first worker's settings the run's. Its page limits may differ from the earlier ones, so the budgets are
/// deleted and will be counted again.
async fn adopt_settings(connection: &Connection, run_id: i64, options: &JoinOptions<'_>) -> Result<()> {
    // The published plugin set is kept only for a worker that is rejoining.
    let sql = "
        UPDATE runs
        SET settings = $2,
            lineups = lineups || $3::text,
            lineup = CASE WHEN $4 THEN lineup END
        WHERE id = $1";
    let settings = serde_json::to_string(options.settings)?;
    connection.execute(sql, &[&run_id, &settings, &options.plugin_digest, &options.is_rejoining()]).await?;

    let sql = "
        DELETE FROM budgets
        WHERE run = $1 AND NOT EXISTS (SELECT FROM workers WHERE run = $1 AND NOT is_retired)";
    connection.execute(sql, &[&run_id]).await
}

/// Chooses between joining the latest crawl, reopening it and creating a run.
async fn choose_run(connection: &Connection, options: &JoinOptions<'_>) -> Result<ChosenRun> {
    let Some(candidate) = find_candidate(connection, options).await? else {
        // There is nothing to continue, which is an error for a mode that needs a run.
        options.open_mode.should_continue(None, options.seed_flags)?;
        return create_run(connection, options, None).await;
    };
    let id = candidate.id;
    let number = candidate.run.number;

    if candidate.is_closed && options.is_rejoining() {
        return Ok(ChosenRun { id, number, found: FoundRun::InUse });
    }
    if candidate.has_live_workers && !candidate.is_closed {
        if matches!(options.open_mode, OpenMode::Replay) {
            bail!("workers are crawling {}; replay once they have ended", options.crawl);
        }
        check_same_config(options, &candidate)?;
        return Ok(ChosenRun { id, number, found: FoundRun::InUse });
    }
    if options.is_rejoining() || options.open_mode.should_continue(Some(&candidate.run), options.seed_flags)? {
        reopen_run(connection, candidate).await?;
        return Ok(ChosenRun { id, number, found: FoundRun::Abandoned });
    }
    create_run(connection, options, Some(id)).await
}

/// Reads the run that the worker is rejoining, or else the latest run that is not a replay.
async fn find_candidate(connection: &Connection, options: &JoinOptions<'_>) -> Result<Option<Candidate>> {
    let sql = "
        SELECT id, run, settings, lineups, is_closed, EXISTS (
            SELECT FROM workers
            WHERE run = runs.id AND NOT is_retired AND renewed_at >= now() - make_interval(secs => $3)
        ) AS has_live_workers
        FROM runs
        WHERE crawl = $1 AND (id = $2 OR ($2 IS NULL AND NOT is_replay))
        ORDER BY number DESC
        LIMIT 1";
    let previous_run_id = options.previous_membership.map(|previous| previous.run_id);
    let row = connection.query_opt(sql, &[&options.crawl, &previous_run_id, &LEASE_TIMEOUT.as_secs_f64()]).await?;
    let Some(row) = row else { return Ok(None) };
    Ok(Some(Candidate {
        id: row.get("id"),
        run: from_bytes(row.get("run"))?,
        settings: row.get("settings"),
        plugin_digests: row.get("lineups"),
        is_closed: row.get("is_closed"),
        has_live_workers: row.get("has_live_workers"),
    }))
}

/// Marks a run as unfinished and open.
async fn reopen_run(connection: &Connection, candidate: Candidate) -> Result<()> {
    let sql = "
        UPDATE runs
        SET run = $2, ending = NULL, is_closed = false, opened_at = now(), committed_at = now()
        WHERE id = $1";
    let run = Run { finished: None, ..candidate.run };
    connection.execute(sql, &[&candidate.id, &to_bytes(&run)]).await
}

/// Creates the crawl's next run.
async fn create_run(connection: &Connection, options: &JoinOptions<'_>, previous_id: Option<i64>) -> Result<ChosenRun> {
    let sql = "SELECT coalesce(max(number), 0) + 1 FROM runs WHERE crawl = $1";
    let number: i64 = connection.query_one(sql, &[&options.crawl]).await?.get(0);
    let mut run = Run::begin(number as u32, options.seed_flags)?;
    run.is_replay = matches!(options.open_mode, OpenMode::Replay);

    let sql = "INSERT INTO runs (crawl, number, run, is_replay) VALUES ($1, $2, $3, $4) RETURNING id";
    let id = connection.query_one(sql, &[&options.crawl, &number, &to_bytes(&run), &run.is_replay]).await?.get("id");

    // A host that asked the previous run for a pause still gets it.
    let sql = "
        INSERT INTO hosts (run, name, paused_until)
        SELECT $1, name, paused_until FROM hosts WHERE run = $2 AND paused_until > now()";
    connection.execute(sql, &[&id, &previous_id]).await?;
    Ok(ChosenRun { id, number: run.number, found: FoundRun::New })
}

/// Fails with a config error that lists how this worker's config differs from that of the workers in the run.
fn check_same_config(options: &JoinOptions, candidate: &Candidate) -> Result<()> {
    let run_settings = serde_json::from_str(&candidate.settings)?;
    let mut differences = describe_differences(options.settings, &run_settings);
    let has_known_plugins = candidate.plugin_digests.iter().any(|digest| digest == options.plugin_digest);
    if !has_known_plugins && !options.is_rejoining() {
        differences.push("a `[[plugin]]` table or its file differs".to_owned());
    }
    if differences.is_empty() {
        return Ok(());
    }

    let message = format!(
        "other workers are crawling run {} of {} with another config: {}",
        candidate.run.number,
        options.crawl,
        differences.join("; ")
    );
    let help = "use their config, or stop them first; only [http], [browser] and [[login]] may differ, and for another \
                crawl set `name`";
    Err(ConfigError::from(Problem::new(message).help(help)).into())
}

/// Describes each setting that differs between this worker and the run, in the order of their keys.
fn describe_differences(local: &BTreeMap<String, String>, shared: &BTreeMap<String, String>) -> Vec<String> {
    let keys: BTreeSet<&String> = local.keys().chain(shared.keys()).collect();
    let mut differences = Vec::new();
    for key in keys {
        let here = local.get(key).map_or("not set", String::as_str);
        let there = shared.get(key).map_or("not set", String::as_str);
        if here == there {
            continue;
        }
        // A value that starts with `#` is a digest, which would mean nothing to the user.
        if here.starts_with('#') || there.starts_with('#') {
            differences.push(format!("`{key}` differs"));
        } else {
            differences.push(format!("`{key}` is {here} here and {there} there"));
        }
    }
    differences
}
