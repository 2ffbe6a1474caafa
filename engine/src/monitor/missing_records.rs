//! Judges whether a record that the later run lacks is really gone.
//!
//! A record is not reported as removed while a failure, a crawl limit or a sharp drop could explain why it is missing.
//! It becomes a pending removal instead, and is judged again after the next run, until it has been missing for so long
//! that it is forgotten.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::Result;
use scrape_core::compare::Row;
use scrape_core::model::{SkipReason, Timestamp};
use scrape_core::policy::domain::{site_of, without_www};
use serde::{Deserialize, Serialize};

use super::DiffRules;
use super::pairing::text_field;
use crate::store::scratch::Scratch;
use crate::store::{Run, Runs};

/// A route is followed for this many pages. Beyond that, as in a long chain of "next" links, any failure on the site
/// counts as an explanation.
const MAX_ROUTE_LENGTH: usize = 50;
/// A missing record is remembered through this many runs that do not reach it. A list whose links keep changing would
/// otherwise add records to the state in every run.
const MAX_UNREACHED_RUNS: u32 = 30;
/// A missing record is remembered for this long at most. It is the only limit while a site is failing, because such a
/// site adds few records, and the number of runs says nothing about how long it has been failing.
const MAX_TIME_MISSING: Duration = Duration::from_secs(365 * 24 * 3600);

/// Summarises the tables of [`pairing`](super::pairing). `record_count` has the number of each site's records of each
/// kind in both runs, and `site_summary` describes each site's pages in the later run. `later_outcome` has a row for
/// each URL that the later run requested or was redirected to.
///
/// Any number of pages may share a URL, so a question about one record must never read all the pages of a URL.
const SUMMARY_TABLES: &str = "
    CREATE TABLE record_count AS
        SELECT site, kind, sum(earlier) AS earlier, sum(later) AS later
        FROM (
            SELECT site, kind, side = 0 AND pending IS NULL AS earlier, side AS later FROM record
            UNION ALL
            SELECT site, kind, count, count FROM unchanged
        )
        GROUP BY site, kind;
    CREATE INDEX record_count_by_site ON record_count (site, kind);

    CREATE TABLE site_summary AS
        SELECT site, max(depth) AS max_depth, max(detail IS NOT NULL AND NOT is_gone AND is_watched) AS has_failure
        FROM page
        WHERE side = 1
        GROUP BY site;
    CREATE INDEX site_summary_by_site ON site_summary (site);

    CREATE TABLE later_outcome AS
        SELECT url, max(detail IS NOT NULL AND NOT is_gone) AS has_failed, max(depth) AS depth,
            max(content_type LIKE '%html%' AND NOT is_gone) AS is_html
        FROM (
            SELECT url, detail, is_gone, depth, content_type FROM page WHERE side = 1
            UNION ALL
            SELECT final_url, detail, is_gone, depth, content_type FROM page WHERE side = 1 AND final_url <> url
        )
        GROUP BY url;
    CREATE INDEX later_outcome_by_url ON later_outcome (url);

    CREATE INDEX earlier_page_by_url ON page (url) WHERE side = 0;
    CREATE INDEX earlier_page_by_final_url ON page (final_url, is_manual) WHERE side = 0;";

/// A record that a run was missing but that may not be gone. It is one line of `carried.jsonl`.
#[derive(Default, Serialize, Deserialize)]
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
    /// How many URLs at the start of the route gave JSON.
    #[serde(default)]
    pub json_steps: usize,
    /// If the record went missing in a sharp drop, the number of such records that its site had before the drop.
    #[serde(rename = "collapsed_from")]
    pub count_before_drop: Option<u64>,
    /// The last values of the record's null fields.
    #[serde(default, skip_serializing_if = "Row::is_empty")]
    pub last_values: Row,
    /// The start of the first run that was missing the record. The first release did not store it.
    #[serde(default)]
    pub missing_since: Option<Timestamp>,
    /// How many runs have not reached the record since it was last seen.
    #[serde(default)]
    pub unreached_runs: u32,
}

/// What becomes of a missing record.
pub enum Verdict {
    /// Nothing else explains why it is missing.
    Removed,
    /// It may still exist, and the next run will judge it again.
    Pending,
    /// It may still exist, but has been missing for too long.
    Forgotten,
}

/// Why a record that still exists could be missing.
#[derive(Clone, Copy, PartialEq)]
enum Explanation {
    /// A page or a look-up failed, or the site gave far fewer records than before.
    Failure,
    /// A limit ended the crawl before the record's page, or the crawl no longer leads to its site.
    NotReached,
}

/// The number of one site's records of one kind in each run, without pending removals.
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
    is_json: bool,
}

/// How the later run fared on one page.
struct PageOutcome {
    /// Whether the page failed in a way that does not show it to be gone.
    has_failed: bool,
    /// Whether it gave HTML. In place of an API's page, that is something like a notice of maintenance.
    is_html: bool,
    depth: u32,
}

/// Answers questions about the records that the later run is missing.
pub struct MissingRecords<'a> {
    scratch: &'a Scratch,
    /// The sites that still had requests queued when `max_pages` or `max_duration` ended the run.
    unfinished_sites: HashSet<String>,
    /// Whether the depth limit made the run drop any link.
    hit_depth_limit: bool,
    /// When the later run began.
    started_at: Timestamp,
    rules: DiffRules,
}

impl<'a> MissingRecords<'a> {
    /// Adds its summary tables to a scratch database in which both runs are loaded. `run` is the later one.
    pub fn new(scratch: &'a Scratch, runs: &dyn Runs, run: &Run, rules: DiffRules) -> Result<Self> {
        scratch.execute_batch(SUMMARY_TABLES)?;

        let hosts = if run.stats.queued() > 0 { runs.unfinished_hosts(run.number)? } else { Vec::new() };
        let unfinished_sites = hosts.iter().map(|host| without_www(host).to_owned()).collect();
        let hit_depth_limit = run.stats.skipped_links.0.contains_key(&SkipReason::Depth);
        Ok(Self { scratch, unfinished_sites, hit_depth_limit, started_at: run.started_at, rules })
    }

    /// Returns whether the earlier run fetched a page only because of a manual request. The later run is not expected
    /// to have such a page's records.
    pub fn was_only_requested_manually(&self, url: &str) -> Result<bool> {
        let sql = "SELECT is_manual FROM page WHERE final_url = ? AND side = 0 ORDER BY is_manual";
        Ok(self.scratch.first_row(sql, [url])? == Some((true,)))
    }

    /// Decides what becomes of a missing record, and stores in it what the next run will need to judge it again.
    pub fn judge(&self, site: &str, kind: &str, missing: &mut PendingRemoval) -> Result<Verdict> {
        let Some(explanation) = self.explain(site, kind, missing)? else { return Ok(Verdict::Removed) };
        if explanation == Explanation::NotReached {
            missing.unreached_runs += 1;
        }

        let missing_since = *missing.missing_since.get_or_insert(self.started_at);
        if missing.unreached_runs > MAX_UNREACHED_RUNS || self.started_at.since(missing_since) > MAX_TIME_MISSING {
            return Ok(Verdict::Forgotten);
        }
        Ok(Verdict::Pending)
    }

    /// Returns what could explain why a record is missing, other than its removal.
    fn explain(&self, site: &str, kind: &str, missing: &mut PendingRemoval) -> Result<Option<Explanation>> {
        if missing.route.is_empty() {
            self.find_route(missing)?;
        }

        // Look-ups give each site only short lists, in which a sharp drop means nothing. A failed look-up does.
        if missing.record.get("_plugin").is_some_and(|plugin| plugin == self.rules.plugin) {
            let failure_count = self.record_counts(site, self.rules.failure_kind)?.later;
            if kind != self.rules.failure_kind && failure_count > 0 {
                return Ok(Some(Explanation::Failure));
            }
            return Ok(self.unfinished_sites.contains(site).then_some(Explanation::NotReached));
        }

        // A sharp drop lasts until the site is back to half of the count that it had before the drop.
        let counts = self.record_counts(site, kind)?;
        let peak_count = counts.earlier.max(missing.count_before_drop.unwrap_or(0));
        if counts.later * 2 < peak_count {
            missing.count_before_drop = Some(peak_count);
            return self.explain_sharp_drop(site, missing).map(Some);
        }
        missing.count_before_drop = None;

        self.route_interruption(site, missing)
    }

    /// Tells a site that is failing from one that the crawl has left, whose records have dropped to none as well.
    fn explain_sharp_drop(&self, site: &str, missing: &PendingRemoval) -> Result<Explanation> {
        let is_still_crawled = self.unfinished_sites.contains(site) || self.site_summary(site)?.is_some();
        if is_still_crawled {
            return Ok(Explanation::Failure);
        }
        Ok(self.route_interruption(site, missing)?.unwrap_or(Explanation::NotReached))
    }

    /// Returns what may have kept the later run from a record's page.
    fn route_interruption(&self, site: &str, missing: &PendingRemoval) -> Result<Option<Explanation>> {
        let route = &missing.route;
        // The nearest page of the route that the later run requested decides.
        for (steps, url) in route.iter().enumerate() {
            let Some(outcome) = self.later_outcome(url)? else { continue };
            if outcome.has_failed || (steps < missing.json_steps && outcome.is_html) {
                return Ok(Some(Explanation::Failure));
            }
            if steps == 0 {
                // The record's own page was fetched, and lacks the record.
                return Ok(None);
            }

            let page_site = site_of(url);
            let is_at_depth_limit = self.hit_depth_limit
                && self.site_summary(page_site)?.is_some_and(|summary| outcome.depth == summary.max_depth);
            let is_unfinished = self.unfinished_sites.contains(site) || self.unfinished_sites.contains(page_site);
            return Ok((is_at_depth_limit || is_unfinished).then_some(Explanation::NotReached));
        }

        let may_have_failed_beyond_route =
            route.len() >= MAX_ROUTE_LENGTH && self.site_summary(site)?.is_some_and(|summary| summary.has_failure);
        // That failure may be unrelated to the record, so it does not keep the record for longer than a limit would.
        let may_be_unreached = may_have_failed_beyond_route || self.unfinished_sites.contains(site);
        Ok(may_be_unreached.then_some(Explanation::NotReached))
    }

    /// Stores in a missing record its page's URL, followed by the URLs that led to that page in the earlier run.
    fn find_route(&self, missing: &mut PendingRemoval) -> Result<()> {
        const BY_FINAL_URL: &str =
            "SELECT url, parent, content_type LIKE '%json%' FROM page WHERE final_url = ? AND side = 0";
        const BY_URL: &str = "SELECT url, parent, content_type LIKE '%json%' FROM page WHERE url = ? AND side = 0";

        let final_url = text_field(&missing.record, "_url");
        let mut route = vec![final_url.to_owned()];
        let mut is_all_json = true;
        let mut next_origin = self.page_origin(BY_FINAL_URL, final_url)?;
        while route.len() < MAX_ROUTE_LENGTH
            && let Some(origin) = next_origin
        {
            // The requested URL differs from the final one only if it redirected.
            if route.last() != Some(&origin.url) {
                route.push(origin.url);
            }
            is_all_json &= origin.is_json;
            if is_all_json {
                missing.json_steps = route.len();
            }
            let Some(parent) = origin.parent else { break };
            next_origin = self.page_origin(BY_URL, &parent)?;
            route.push(parent);
        }
        missing.route = route;
        Ok(())
    }

    fn page_origin(&self, sql: &str, url: &str) -> Result<Option<PageOrigin>> {
        let row = self.scratch.first_row(sql, [url])?;
        Ok(row.map(|(url, parent, is_json)| PageOrigin { url, parent, is_json }))
    }

    /// Returns `None` if the later run neither requested this URL nor was redirected to it.
    fn later_outcome(&self, url: &str) -> Result<Option<PageOutcome>> {
        let sql = "SELECT has_failed, is_html, depth FROM later_outcome WHERE url = ?";
        let row = self.scratch.first_row(sql, [url])?;
        Ok(row.map(|(has_failed, is_html, depth)| PageOutcome { has_failed, is_html, depth }))
    }

    fn record_counts(&self, site: &str, kind: &str) -> Result<RecordCounts> {
        let sql = "SELECT earlier, later FROM record_count WHERE site = ? AND kind = ?";
        let (earlier, later): (i64, i64) = self.scratch.first_row(sql, [site, kind])?.unwrap_or_default();
        Ok(RecordCounts { earlier: earlier as u64, later: later as u64 })
    }

    fn site_summary(&self, site: &str) -> Result<Option<SiteSummary>> {
        let row = self.scratch.first_row("SELECT max_depth, has_failure FROM site_summary WHERE site = ?", [site])?;
        Ok(row.map(|(max_depth, has_failure)| SiteSummary { max_depth, has_failure }))
    }
}
