//! Judges whether a record that the later run lacks is really gone.
//!
//! A record is not reported as removed while a failure, a crawl limit or a sharp drop could explain why it is missing.
//! It becomes a pending removal instead, and is judged again after the next run.

use std::collections::HashSet;

use anyhow::Result;
use rusqlite::{Connection, OptionalExtension, Params};
use scrape_core::compare::Row;
use scrape_core::model::SkipReason;
use scrape_core::policy::domain::{site_of, without_www};
use serde::{Deserialize, Serialize};

use super::DiffRules;
use super::pairing::text_field;
use crate::store::{Run, Runs};

/// A route is followed for this many pages. Beyond that, as in a long chain of "next" links, any failure on the site
/// counts as an explanation.
const MAX_ROUTE_LENGTH: usize = 50;

/// Summarises the tables of [`pairing`](super::pairing). `record_count` has the number of each site's records of each
/// kind in both runs, and `site_summary` describes each site's pages in the later run.
const SUMMARY_TABLES: &str = "
    CREATE TABLE record_count AS
        SELECT site, kind, sum(side = 0 AND pending IS NULL) AS earlier, sum(side) AS later
        FROM record
        GROUP BY site, kind;
    CREATE INDEX record_count_by_site ON record_count (site, kind);

    CREATE TABLE site_summary AS
        SELECT site, max(depth) AS max_depth, max(detail IS NOT NULL AND NOT is_gone AND is_watched) AS has_failure
        FROM page
        WHERE side = 1
        GROUP BY site;
    CREATE INDEX site_summary_by_site ON site_summary (site);";

/// A record that a run was missing but that may not be gone. It is one line of `carried.jsonl`.
#[derive(Serialize, Deserialize)]
pub struct PendingRemoval {
    /// The record's key, if it has one.
    pub key: Option<String>,
    /// The URL of the record's page, with the record's position on it.
    #[serde(rename = "spot")]
    pub position: String,
    /// The record as it was last seen.
    pub record: Row,
    /// The URLs that led to the record, from its own page back towards a seed.
    pub route: Vec<String>,
    /// If the record went missing in a sharp drop, the number of such records that its site had before the drop.
    #[serde(rename = "collapsed_from")]
    pub count_before_drop: Option<u64>,
}

/// The number of one site's records of one kind in each run, without pending removals.
#[derive(Default)]
struct RecordCounts {
    earlier: u64,
    later: u64,
}

/// How the later run fared on one site.
struct SiteSummary {
    max_depth: u32,
    has_failure: bool,
}

/// How the earlier run reached a page.
struct PageOrigin {
    /// The URL that was requested, before any redirect.
    url: String,
    /// The page that linked to it.
    parent: Option<String>,
}

/// How the later run fared on one page.
struct PageOutcome {
    /// Whether the page failed in a way that does not show it to be gone.
    has_failed: bool,
    depth: u32,
}

/// Answers questions about the records that the later run is missing.
pub struct MissingRecords<'a> {
    scratch: &'a Connection,
    /// The sites that still had requests queued when `max_pages` or `max_duration` ended the run.
    unfinished_sites: HashSet<String>,
    /// Whether the depth limit made the run drop any link.
    hit_depth_limit: bool,
    rules: DiffRules,
}

impl<'a> MissingRecords<'a> {
    /// Adds its summary tables to a scratch database in which both runs are loaded. `run` is the later one.
    pub fn new(scratch: &'a Connection, runs: &dyn Runs, run: &Run, rules: DiffRules) -> Result<Self> {
        scratch.execute_batch(SUMMARY_TABLES)?;

        let hosts = if run.stats.queued() > 0 { runs.unfinished_hosts(run.number)? } else { Vec::new() };
        let unfinished_sites = hosts.iter().map(|host| without_www(host).to_owned()).collect();
        let hit_depth_limit = run.stats.skipped_links.0.contains_key(&SkipReason::Depth);
        Ok(Self { scratch, unfinished_sites, hit_depth_limit, rules })
    }

    /// Returns whether the earlier run fetched a page only because of a manual request. The later run is not expected
    /// to have such a page's records.
    pub fn was_only_requested_manually(&self, url: &str) -> Result<bool> {
        let sql = "SELECT min(is_manual) FROM page WHERE final_url = ? AND side = 0";
        let is_manual: Option<bool> = self.scratch.prepare_cached(sql)?.query_row([url], |row| row.get(0))?;
        Ok(is_manual == Some(true))
    }

    /// Returns whether something other than its removal could explain why a record is missing.
    ///
    /// It also stores in `missing` what the next run will need in order to judge the record again.
    pub fn may_still_exist(&self, site: &str, kind: &str, missing: &mut PendingRemoval) -> Result<bool> {
        if missing.route.is_empty() {
            missing.route = self.route_to(text_field(&missing.record, "_url"))?;
        }

        // Look-ups give each site only short lists, in which a sharp drop means nothing. A failed look-up does.
        if missing.record.get("_plugin").is_some_and(|plugin| plugin == self.rules.plugin) {
            let failure_count = self.record_counts(site, self.rules.failure_kind)?.later;
            let has_failed_lookup = kind != self.rules.failure_kind && failure_count > 0;
            return Ok(has_failed_lookup || self.unfinished_sites.contains(site));
        }

        // A sharp drop lasts until the site is back to half of the count that it had before the drop.
        let counts = self.record_counts(site, kind)?;
        let peak_count = counts.earlier.max(missing.count_before_drop.unwrap_or(0));
        if counts.later * 2 < peak_count {
            missing.count_before_drop = Some(peak_count);
            return Ok(true);
        }
        missing.count_before_drop = None;

        self.is_route_interrupted(site, &missing.route)
    }

    /// Returns whether a failure or a limit may have kept the later run from the first page of `route`.
    fn is_route_interrupted(&self, site: &str, route: &[String]) -> Result<bool> {
        // The nearest page of the route that the later run requested decides.
        for (steps, url) in route.iter().enumerate() {
            let Some(outcome) = self.later_outcome(url)? else { continue };
            if outcome.has_failed {
                return Ok(true);
            }
            if steps == 0 {
                // The record's own page was fetched, and lacks the record.
                return Ok(false);
            }

            let page_site = site_of(url);
            let is_at_depth_limit = self.hit_depth_limit
                && self.site_summary(page_site)?.is_some_and(|summary| outcome.depth == summary.max_depth);
            let is_unfinished = self.unfinished_sites.contains(site) || self.unfinished_sites.contains(page_site);
            return Ok(is_at_depth_limit || is_unfinished);
        }

        let may_have_failed_beyond_route =
            route.len() >= MAX_ROUTE_LENGTH && self.site_summary(site)?.is_some_and(|summary| summary.has_failure);
        Ok(may_have_failed_beyond_route || self.unfinished_sites.contains(site))
    }

    /// Returns `final_url`, followed by the URLs that led to it in the earlier run.
    fn route_to(&self, final_url: &str) -> Result<Vec<String>> {
        const BY_FINAL_URL: &str = "SELECT url, parent FROM page WHERE final_url = ? AND side = 0";
        const BY_URL: &str = "SELECT url, parent FROM page WHERE url = ? AND side = 0";

        let mut route = vec![final_url.to_owned()];
        let mut next_origin = self.page_origin(BY_FINAL_URL, final_url)?;
        while route.len() < MAX_ROUTE_LENGTH
            && let Some(origin) = next_origin
        {
            // The requested URL differs from the final one only if it redirected.
            if route.last() != Some(&origin.url) {
                route.push(origin.url);
            }
            let Some(parent) = origin.parent else { break };
            next_origin = self.page_origin(BY_URL, &parent)?;
            route.push(parent);
        }
        Ok(route)
    }

    fn page_origin(&self, sql: &str, url: &str) -> Result<Option<PageOrigin>> {
        self.first_row(sql, [url], |row| Ok(PageOrigin { url: row.get(0)?, parent: row.get(1)? }))
    }

    /// Returns `None` if the later run neither requested this URL nor was redirected to it.
    fn later_outcome(&self, url: &str) -> Result<Option<PageOutcome>> {
        let sql = "
            SELECT max(detail IS NOT NULL AND NOT is_gone), max(depth)
            FROM page
            WHERE (url = ?1 OR final_url = ?1) AND side = 1
            HAVING count(*) > 0";
        self.first_row(sql, [url], |row| Ok(PageOutcome { has_failed: row.get(0)?, depth: row.get(1)? }))
    }

    fn record_counts(&self, site: &str, kind: &str) -> Result<RecordCounts> {
        let sql = "SELECT earlier, later FROM record_count WHERE site = ? AND kind = ?";
        let counts = self.first_row(sql, [site, kind], |row| {
            Ok(RecordCounts { earlier: row.get::<_, i64>(0)? as u64, later: row.get::<_, i64>(1)? as u64 })
        })?;
        Ok(counts.unwrap_or_default())
    }

    fn site_summary(&self, site: &str) -> Result<Option<SiteSummary>> {
        let sql = "SELECT max_depth, has_failure FROM site_summary WHERE site = ?";
        self.first_row(sql, [site], |row| Ok(SiteSummary { max_depth: row.get(0)?, has_failure: row.get(1)? }))
    }

    fn first_row<T>(
        &self,
        sql: &str,
        values: impl Params,
        parse: impl FnOnce(&rusqlite::Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        let mut statement = self.scratch.prepare_cached(sql)?;
        Ok(statement.query_row(values, parse).optional()?)
    }
}
