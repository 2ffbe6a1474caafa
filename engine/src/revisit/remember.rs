//! Copies the pages that a run has fetched to the crawl's tables.
//!
//! A page's row is stored in one transaction with its records, and the run is marked last. So the work can be repeated
//! after a crash, or done by several workers at once.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::Hasher;
use std::sync::Arc;

use anyhow::Result;
use bincode::{Decode, Encode};
use scrape_core::config::Config;
use scrape_core::model::{PageLinks, Record, Request, Source, Timestamp, fields};
use scrape_sandbox::Chain;
use siphasher::sip::SipHasher13;
use url::Url;

use super::aliases;
use super::earlier_pages::EarlierPages;
use super::known_page::{Contents, Freshness, KnownPage, PageKeys, Reading};
use crate::store::{Part, Run, Runs, Table, TableRows, Visit, VisitNote};

/// When a crawl gains a `[[revisit]]` table, this many of its latest runs are read.
const MAX_EARLIER_RUNS: usize = 5;
/// A run's versions begin at its start in milliseconds, shifted by this many bits. No run fetches a million pages in a
/// millisecond, so they are all below those of the next run.
const VERSION_SHIFT: u32 = 20;
/// How many links one query asks for or stores.
const LINKS_PER_QUERY: usize = 5000;

/// A row of [`Table::Runs`]. If any of it has changed, the run is read again.
#[derive(PartialEq, Encode, Decode)]
pub struct RememberedRun {
    /// When the run began.
    pub started_at: Timestamp,
    /// How many requests it had finished.
    dequeued: u64,
    /// A hash of the patterns that its pages were chosen by.
    patterns: u64,
}

impl RememberedRun {
    fn new(run: &Run, config: &Config) -> Self {
        Self { started_at: run.started_at, dequeued: run.stats.dequeued, patterns: config.revisits.patterns_hash() }
    }
}

/// Remembers the latest runs before `run`, unless that has been done. Usually each has done it when it finished.
pub fn remember_earlier_runs(runs: &dyn Runs, run: &Run, config: &Arc<Config>, chain: &Chain) -> Result<()> {
    // The newest comes first, so that the older versions of its pages need not be stored.
    let numbers = runs.numbers()?.into_iter().rev().filter(|&number| number < run.number);
    for number in numbers.take(MAX_EARLIER_RUNS) {
        let Some(earlier) = runs.run(number)?.filter(|earlier| !earlier.is_replay) else { continue };
        let stored = runs.tables().get(Table::Runs, &[number.into()])?.pop().flatten();
        if stored != Some(RememberedRun::new(&earlier, config)) {
            remember_run(runs, &earlier, config, chain)?;
        }
    }
    Ok(())
}

/// Stores each page of `run` that a `[[revisit]]` table covers, unless a later version of it is stored.
pub fn remember_run(runs: &dyn Runs, run: &Run, config: &Arc<Config>, chain: &Chain) -> Result<()> {
    let keys = PageKeys::new(config);
    let mut earlier_pages = None;
    let mut links = HashSet::new();
    let mut version = (run.started_at.milliseconds() as u64) << VERSION_SHIFT;

    runs.each_chunk(run.number, &[Part::Visits], |chunk| {
        let mut updates = Vec::new();
        let mut aliases = Vec::new();
        for mut visit in chunk.visits {
            version += 1;
            if !is_covered(config, &visit) {
                continue;
            }
            let url = Url::parse(&visit.entry.final_url)?;
            if predates_its_table(config, run, &visit) {
                let earlier_pages = match &mut earlier_pages {
                    Some(loaded) => loaded,
                    None => earlier_pages.insert(EarlierPages::load(runs, run, config, chain, &keys)?),
                };
                visit.note = earlier_pages.note(&url, &visit)?;
            }
            links.extend(visit.note.iter().flat_map(|note| &note.links));
            aliases.extend(visit.note.iter().flat_map(|note| aliases::of_request(&keys, &note.request)));
            updates.extend(Update::from_visit(config, &keys, &url, visit, version)?);
        }
        aliases::store(runs.tables(), aliases)?;
        store_updates(runs, updates)
    })?;

    store_links(runs, run.number, &keys, links)?;
    runs.tables().put(Table::Runs, [(run.number.into(), RememberedRun::new(run, config))])
}

fn is_covered(config: &Config, visit: &Visit) -> bool {
    let entry = &visit.entry;
    let matches = [&entry.url, &entry.final_url].iter().any(|url| config.revisits.after_for_url(url).is_some());
    matches && !entry.source.is_sitemap() && entry.source != Source::Check
}

/// Returns whether a page lacks a note only because its run had no `[[revisit]]` table for it.
fn predates_its_table(config: &Config, run: &Run, visit: &Visit) -> bool {
    // With `--seed`, a run may have left out links that the config's own seeds would have brought into its scope.
    let has_usual_links = run.seed_flags.is_empty();
    let is_covered = config.revisits.after_for_url(&visit.entry.final_url).is_some();
    visit.note.is_none() && !outdates_known_page(visit) && is_covered && has_usual_links
}

/// Returns whether a page that has no note shows that what is known of its URL may no longer hold. That is so if it has
/// failed, and if it is a seed or was requested by hand, since those are fetched whatever is known.
fn outdates_known_page(visit: &Visit) -> bool {
    let entry = &visit.entry;
    entry.error.is_some() || entry.source.is_seed() || entry.source.is_manual()
}

/// A new row for one request, with what belongs to it in other tables.
struct Update {
    key: u64,
    version: u64,
    fetched_at: Timestamp,
    contents: Contents,
    records: Vec<Record>,
    graph: Option<PageLinks>,
    /// The keys of the links that the page was the first to lead to.
    first_found: Vec<u64>,
}

impl Update {
    /// Returns the rows for a page at `url`: its own, and one for the URL that redirected to it.
    fn from_visit(config: &Config, keys: &PageKeys, url: &Url, mut visit: Visit, version: u64) -> Result<Vec<Self>> {
        let fetched_at = visit.entry.fetched_at;
        let bare = |key, contents| Self {
            key,
            version,
            fetched_at,
            contents,
            records: Vec::new(),
            graph: None,
            first_found: Vec::new(),
        };
        let first_url = Url::parse(&visit.entry.url)?;
        let Some(note) = visit.note.take() else {
            // Otherwise another route to the page has given its records, and has a note.
            if !outdates_known_page(&visit) {
                return Ok(Vec::new());
            }
            let of_request = visit.retry.map(|request| keys.for_request(&first_url, &request));
            let outdated_keys = [keys.for_link(&first_url), keys.for_link(url)].into_iter().chain(of_request);
            return Ok(outdated_keys.map(|key| bare(key, Contents::Nothing)).collect());
        };

        let mut updates = Vec::new();
        let key = keys.for_request(url, &note.request);
        if !note.request.redirects.is_empty() {
            let first_key = keys.for_request(&first_url, &note.request.first_hop());
            let redirect = Contents::Redirect { redirects: note.request.redirects.clone(), target: url.to_string() };
            if first_key != key {
                updates.push(bare(first_key, redirect));
            }
        }
        if !visit.is_reused {
            let is_link = |request: &&Request| request.source == Source::Link;
            let first_found = visit.new_requests.iter().filter(is_link).filter_map(|it| Url::parse(&it.url).ok());
            let first_found = first_found.map(|url| keys.for_link(&url)).collect();
            let contents = Contents::Page(Box::new(reading(config, &visit, note)?));
            // A later run may reach the page by another redirect, or by none.
            let graph = visit.graph.map(|graph| PageLinks { url: visit.entry.final_url, ..graph });
            updates.push(Self { records: visit.records, graph, first_found, ..bare(key, contents) });
        }
        Ok(updates)
    }

    /// Returns whether the page has other records than before, or has led the crawl to a page that is new on it.
    ///
    /// Other new links do not count, since every page of a site may list the latest articles.
    fn differs_from(&self, earlier: &Contents) -> bool {
        match (earlier, &self.contents) {
            (Contents::Page(earlier), Contents::Page(later)) => {
                let earlier_links: HashSet<_> = earlier.links.iter().collect();
                let has_new_link = self.first_found.iter().any(|key| !earlier_links.contains(key));
                has_new_link || earlier.records_hash != later.records_hash || earlier.requests != later.requests
            }
            (Contents::Redirect { target: earlier, .. }, Contents::Redirect { target, .. }) => earlier != target,
            _ => true,
        }
    }
}

/// Sums up what was read from a page.
fn reading(config: &Config, visit: &Visit, note: VisitNote) -> Result<Reading> {
    let mut plugins = Vec::new();
    let mut kinds = BTreeMap::<String, u64>::new();
    let mut hasher = SipHasher13::new();
    for record in &visit.records {
        let fields = fields::parse(&record.json)?;
        let plugin = fields::plugin(&fields).into_owned();
        if !plugins.contains(&plugin) {
            plugins.push(plugin);
        }
        *kinds.entry(record.kind.clone()).or_default() += 1;
        for (_, value) in fields.iter().filter(|(name, _)| config.change_fields.includes(name)) {
            hasher.write(value.0.as_bytes());
            hasher.write(b",");
        }
    }

    let record_bytes: usize = visit.records.iter().map(|record| record.json.len()).sum();
    let link_bytes: usize = visit.graph.iter().flat_map(|graph| &graph.links).map(|link| link.to.len()).sum();
    Ok(Reading {
        entry: visit.entry.clone(),
        settings: note.settings,
        links: note.links,
        requests: note.requests,
        other_hosts: note.other_hosts.into_iter().collect(),
        plugins,
        kinds: kinds.into_iter().collect(),
        records_hash: hasher.finish(),
        has_graph: visit.graph.is_some(),
        size_bytes: (record_bytes + link_bytes) as u64,
    })
}

/// Stores the updates that are later than the rows that they replace.
fn store_updates(runs: &dyn Runs, updates: Vec<Update>) -> Result<()> {
    let tables = runs.tables();
    // Of two updates for one key, as after a retry, the later counts.
    let updates: HashMap<u64, Update> = updates.into_iter().map(|update| (update.key, update)).collect();
    let (keys, updates): (Vec<_>, Vec<_>) = updates.into_iter().unzip();

    let mut pages = Vec::new();
    let mut records = Vec::new();
    let mut graphs = Vec::new();
    let mut replaced_versions = Vec::new();
    for (update, earlier) in updates.into_iter().zip(tables.get::<KnownPage>(Table::Pages, &keys)?) {
        let mut history = Default::default();
        if let Some(KnownPage { freshness, contents }) = &earlier {
            if freshness.version >= update.version {
                continue;
            }
            let interval = update.fetched_at.since(freshness.fetched_at);
            history = freshness.history.after_fetch(interval, update.differs_from(contents));
            if matches!(contents, Contents::Page(_)) {
                replaced_versions.push((freshness.version, ()));
            }
        }

        let Update { key, version, fetched_at, contents, .. } = update;
        if !update.records.is_empty() {
            records.push((version, update.records));
        }
        graphs.extend(update.graph.map(|graph| (version, graph)));
        let is_outdated = matches!(contents, Contents::Nothing);
        pages.push((key, KnownPage { freshness: Freshness { version, fetched_at, is_outdated, history }, contents }));
    }

    tables.put_together([
        TableRows::new(Table::Records, records),
        TableRows::new(Table::Graph, graphs),
        TableRows::new(Table::Pages, pages),
        TableRows::new(Table::Replaced, replaced_versions),
    ])
}

/// Stores the URL of each of these links that the table lacks. The run has queued each of them, for one page or
/// another.
fn store_links(runs: &dyn Runs, run: u32, keys: &PageKeys, links: HashSet<u64>) -> Result<()> {
    let tables = runs.tables();
    let mut missing = HashSet::new();
    for links in Vec::from_iter(links).chunks(LINKS_PER_QUERY) {
        let stored = tables.get::<()>(Table::Links, links)?;
        missing.extend(links.iter().zip(stored).filter(|(_, stored)| stored.is_none()).map(|(key, _)| *key));
    }
    if missing.is_empty() {
        return Ok(());
    }

    let mut rows = Vec::new();
    runs.each_chunk(run, &[Part::Queued], |chunk| {
        for request in chunk.queued.into_iter().filter(|request| request.source != Source::Check) {
            let key = keys.for_link(&Url::parse(&request.url)?);
            if missing.remove(&key) {
                rows.push((key, request.url));
            }
        }
        if rows.len() >= LINKS_PER_QUERY {
            tables.put(Table::Links, rows.drain(..))?;
        }
        Ok(())
    })?;
    tables.put(Table::Links, rows)
}
