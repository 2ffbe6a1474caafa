//! Joining the run that others are crawling, or opening one. Workers of one crawl do this in turn.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use anyhow::{Result, bail};

use super::commit::Writer;
use super::connection::{Link, RUNTIME};
use super::runs::SharedRuns;
use super::{LEASE, SharedStore, Tenure};
use crate::store::commit::{from_bytes, to_bytes};
use crate::store::{Batch, OpenMode, Opened, Run, Runs, Store};
use scrape_core::config::DatabaseUrl;
use scrape_core::config::{ConfigError, Problem};
use scrape_core::disk;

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

#[derive(Clone, Copy)]
pub struct Membership {
    pub(super) run: i64,
    pub(super) worker: i64,
    number: u32,
}

impl Membership {
    /// Stands for a host where a fingerprint has none.
    pub(super) fn no_host(self) -> i64 {
        -self.run
    }
}

fn check_agreement(terms: &JoinOptions, number: u32, theirs: &str, lineups: &[String]) -> Result<()> {
    let theirs: BTreeMap<String, String> = serde_json::from_str(theirs)?;
    let difference = |key: &String| {
        let [here, there] =
            [terms.settings, &theirs].map(|settings| settings.get(key).map_or("not set", String::as_str));
        let shown = if here.starts_with('#') || there.starts_with('#') {
            "differs".to_owned()
        } else {
            format!("is {here} here and {there} there")
        };
        (here != there).then(|| format!("`{key}` {shown}"))
    };
    let mut differences: Vec<String> = terms
        .settings
        .keys()
        .chain(theirs.keys())
        .collect::<BTreeSet<_>>()
        .into_iter()
        .filter_map(difference)
        .collect();
    if terms.previous_membership.is_none() && !lineups.iter().any(|known| known == terms.plugin_digest) {
        differences.push("a `[[plugin]]` table or its file differs".to_owned());
    }
    if differences.is_empty() {
        return Ok(());
    }
    let message = format!(
        "other workers are crawling run {number} of {} with another config: {}",
        terms.crawl,
        differences.join("; ")
    );
    Err(ConfigError::from(
        Problem::new(message)
            .help("use their config, or stop them first; only [http], [browser] and [[login]] may differ, and for another crawl set `name`"),
    )
    .into())
}

/// How a worker finds its run.
#[derive(Clone, Copy, PartialEq)]
enum Found {
    New,
    Deserted,
    InUse,
}

/// Returns the run's id and number too.
async fn choose(link: &Link, terms: &JoinOptions<'_>) -> Result<(i64, u32, Found)> {
    let sql = "SELECT id, run, settings, lineups, is_closed, EXISTS (
            SELECT FROM workers WHERE run = runs.id AND NOT is_retired AND renewed_at >= now() - make_interval(secs => $3))
        FROM runs WHERE crawl = $1 AND (id = $2 OR ($2 IS NULL AND NOT is_replay)) ORDER BY number DESC LIMIT 1";
    let row = link
        .row(sql, &[&terms.crawl, &terms.previous_membership.map(|before| before.run), &LEASE.as_secs_f64()])
        .await?;
    let latest: Option<Run> = row.as_ref().map(|row| from_bytes(row.get(1))).transpose()?;
    let is_replay = matches!(terms.open_mode, OpenMode::Replay);
    match row.as_ref().zip(latest.as_ref()) {
        Some((row, run)) if row.get(4) && terms.previous_membership.is_some() => {
            return Ok((row.get(0), run.number, Found::InUse));
        }
        Some((row, _)) if row.get(5) && !row.get::<_, bool>(4) && is_replay => {
            bail!("workers are crawling {}; replay once they have ended", terms.crawl)
        }
        Some((row, run)) if row.get(5) && !row.get::<_, bool>(4) => {
            return check_agreement(terms, run.number, row.get(2), &row.get::<_, Vec<String>>(3))
                .map(|()| (row.get(0), run.number, Found::InUse));
        }
        Some((row, run))
            if terms.previous_membership.is_some() || terms.open_mode.goes_on_with(Some(run), terms.seed_flags)? =>
        {
            let (id, reopened) = (row.get(0), to_bytes(&Run { finished: None, ..run.clone() }));
            link.run("UPDATE runs SET run = $2, ending = NULL, is_closed = false, opened_at = now(), committed_at = now() WHERE id = $1", &[&id, &reopened]).await?;
            return Ok((id, run.number, Found::Deserted));
        }
        Some(_) => {}
        None => _ = terms.open_mode.goes_on_with(None, terms.seed_flags)?,
    }
    let number: i64 =
        link.one("SELECT coalesce(max(number), 0) + 1 FROM runs WHERE crawl = $1", &[&terms.crawl]).await?.get(0);
    let run = Run { is_replay, ..Run::begin(number as u32, terms.seed_flags) };
    let sql = "INSERT INTO runs (crawl, number, run, is_replay) VALUES ($1, $2, $3, $4) RETURNING id";
    let id = link.one(sql, &[&terms.crawl, &number, &to_bytes(&run), &is_replay]).await?.get(0);
    // A site that has asked for a pause still wants it.
    let sql = "INSERT INTO hosts (run, name, paused_until) SELECT $1, name, paused_until FROM hosts WHERE run = $2 AND paused_until > now()";
    link.run(sql, &[&id, &row.map(|row| row.get::<_, i64>(0))]).await?;
    Ok((id, run.number, Found::New))
}

async fn enter(link: &Link, terms: &JoinOptions<'_>) -> Result<(Membership, Found)> {
    link.make_schema().await?;
    if let Some(before) = terms.previous_membership {
        link.run("UPDATE workers SET is_retired = true WHERE id = $1", &[&before.worker]).await?;
    }
    link.script("BEGIN").await?;
    link.run("SELECT pg_advisory_xact_lock(hashtextextended('scrape_engine crawl ' || $1, 0))::text", &[&terms.crawl])
        .await?;
    let (run, number, found) = choose(link, terms).await?;
    if found != Found::InUse {
        // The first to come sets the terms, and its limits are counted afresh.
        let sql = "UPDATE runs SET settings = $2, lineups = lineups || $3::text, lineup = CASE WHEN $4 THEN lineup END WHERE id = $1";
        link.run(
            sql,
            &[
                &run,
                &serde_json::to_string(terms.settings)?,
                &terms.plugin_digest,
                &terms.previous_membership.is_some(),
            ],
        )
        .await?;
        let sql =
            "DELETE FROM budgets WHERE run = $1 AND NOT EXISTS (SELECT FROM workers WHERE run = $1 AND NOT is_retired)";
        link.run(sql, &[&run]).await?;
    }
    let name = format!("{} {}", disk::machine_name(), std::process::id());
    let worker = link.one("INSERT INTO workers (run, name) VALUES ($1, $2) RETURNING id", &[&run, &name]).await?.get(0);
    link.run("UPDATE runs SET version = version + 1 WHERE id = $1", &[&run]).await?;
    link.script("COMMIT").await?;
    Ok((Membership { run, worker, number }, found))
}

impl SharedStore {
    pub fn open(terms: &JoinOptions) -> Result<(Self, Opened)> {
        let (control, writing) =
            RUNTIME.block_on(async { tokio::try_join!(Link::open(terms.address), Link::open(terms.address)) })?;
        let (control, tenure) = (Arc::new(control), Arc::new(Tenure(Mutex::new(Instant::now()))));
        let (membership, found) = RUNTIME.block_on(enter(&writing, terms))?;
        RUNTIME.spawn(Tenure::keep(Arc::downgrade(&tenure), Arc::clone(&control), membership.worker));
        let runs = Arc::new(SharedRuns::new(terms.address, terms.crawl, terms.folder, Some(Arc::clone(&tenure))));
        let store = Self {
            membership,
            crawl: terms.crawl.to_owned(),
            control,
            writer: Writer::new(writing).into(),
            archive_folder: runs.archive_folder(membership.number).join(membership.worker.to_string()),
            runs: Arc::clone(&runs) as _,
            tenure,
            is_leader: false.into(),
            has_global_rate: terms.has_global_rate,
            holdings: Mutex::default(),
        };
        match terms.open_mode {
            _ if terms.previous_membership.is_some() => {}
            OpenMode::Fresh | OpenMode::RetryFailed if found == Found::InUse => {
                tracing::info!("Other workers have this run open, so this one joins it as it is.")
            }
            OpenMode::RetryFailed => {
                let failures = Batch::of_failures(&*runs, membership.number)?;
                RUNTIME.block_on(store.commit(failures))?;
            }
            OpenMode::Resume { .. } | OpenMode::Fresh if found == Found::New => {
                runs.empty_queues_before(membership.number)?
            }
            _ => {}
        }
        let (_, adopted) =
            RUNTIME.block_on(async { tokio::try_join!(store.sync_workers(false), store.adoptions()) })?;
        let Some(run) = runs.run(membership.number)? else { bail!("the run has gone from {}", terms.address) };
        Ok((store, Opened { run, resumed: found != Found::New, adopted, cookies: None }))
    }
}
