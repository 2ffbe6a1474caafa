//! Whether a failure, a limit or a collapse could explain why a record is missing.

use std::collections::HashSet;

use anyhow::Result;
use rusqlite::{Connection, OptionalExtension};

use super::DiffRules;
use super::diff::Carried;
use crate::store::{Run, Runs};
use scrape_core::model::SkipReason;
use scrape_core::policy::domain::{site_of, without_www};

/// Further up a chain of "next" links than this, a record is given the benefit of the doubt.
const MAX_ROUTE: usize = 50;

pub struct Absences<'a> {
    scratch: &'a Connection,
    /// Sites whose queue `max_pages` or `max_duration` cut short.
    unfinished: HashSet<String>,
    was_cut_by_depth: bool,
    rules: DiffRules,
}

impl<'a> Absences<'a> {
    pub fn new(scratch: &'a Connection, runs: &dyn Runs, run: &Run, rules: DiffRules) -> Result<Self> {
        scratch.execute_batch(
            "CREATE TABLE yield AS SELECT site, kind, sum(side = 0 AND carried IS NULL) AS before, sum(side) AS now FROM record GROUP BY 1, 2;
             CREATE INDEX yield_by_site ON yield (site, kind);
             CREATE TABLE reach AS SELECT site, max(depth) AS depth, max(detail IS NOT NULL AND NOT is_gone AND is_watched) AS has_failure
                 FROM page WHERE side GROUP BY site;
             CREATE INDEX reach_by_site ON reach (site);",
        )?;
        let hosts = if run.stats.queued() > 0 { runs.unfinished_hosts(run.number)? } else { Vec::new() };
        let unfinished = hosts.iter().map(|host| without_www(host).to_owned()).collect();
        Ok(Self {
            scratch,
            rules,
            unfinished,
            was_cut_by_depth: run.stats.skipped_links.0.contains_key(&SkipReason::Depth),
        })
    }

    fn row<T: for<'r> TryFrom<&'r rusqlite::Row<'r>, Error = rusqlite::Error>>(
        &self,
        sql: &str,
        values: &[&str],
    ) -> Result<Option<T>> {
        Ok(self
            .scratch
            .prepare_cached(sql)?
            .query_row(rusqlite::params_from_iter(values), |row| row.try_into())
            .optional()?)
    }

    /// The pages that led to `url` in the earlier run.
    fn route_to(&self, url: &str) -> Result<Vec<String>> {
        const BY_FINAL_URL: &str = "SELECT url, parent FROM page WHERE final_url = ? AND side = 0";
        let (mut route, mut next) = (vec![url.to_owned()], self.row::<(String, Option<String>)>(BY_FINAL_URL, &[url])?);
        while let Some((first_url, parent)) = next.take().filter(|_| route.len() < MAX_ROUTE) {
            route.extend((route.last() != Some(&first_url)).then_some(first_url));
            if let Some(parent) = parent {
                next = self.row("SELECT url, parent FROM page WHERE url = ? AND side = 0", &[&parent])?;
                route.push(parent);
            }
        }
        Ok(route)
    }

    /// A page that the earlier run had only because a user asked for it is not missed.
    pub fn was_only_asked_for(&self, url: &str) -> Result<bool> {
        Ok(self.row("SELECT min(is_asked) FROM page WHERE final_url = ? AND side = 0", &[url])? == Some((Some(true),)))
    }

    /// It also notes in `missing` what the next run will need in order to judge it again.
    pub fn may_be_explained(&self, site: &str, kind: &str, missing: &mut Carried) -> Result<bool> {
        if missing.route.is_empty() {
            missing.route =
                self.route_to(missing.record.get("_url").and_then(|url| url.as_str()).unwrap_or_default())?;
        }
        // A site's lists are short, so they do not collapse. But a look-up that failed leaves one out.
        if missing.record.get("_plugin").is_some_and(|plugin| plugin == self.rules.plugin) {
            let failures = self
                .row::<(i64,)>("SELECT now FROM yield WHERE site = ? AND kind = ?", &[site, self.rules.failure_kind])?;
            return Ok(self.unfinished.contains(site)
                || (kind != self.rules.failure_kind && failures.is_some_and(|(count,)| count > 0)));
        }
        let counts =
            self.row::<(i64, i64)>("SELECT before, now FROM yield WHERE site = ? AND kind = ?", &[site, kind])?;
        let (before, now) = counts.map_or((0, 0), |(before, now)| (before as u64, now as u64));
        missing.collapsed_from = missing.collapsed_from.max(Some(before)).filter(|&most| now * 2 < most);
        if missing.collapsed_from.is_some() {
            return Ok(true);
        }
        let reach = |site| self.row::<(u32, bool)>("SELECT depth, has_failure FROM reach WHERE site = ?", &[site]);
        for (steps, url) in missing.route.iter().enumerate() {
            const VISIT: &str = "SELECT max(detail IS NOT NULL AND NOT is_gone), max(depth) FROM page WHERE (url = ?1 OR final_url = ?1) AND side = 1";
            if let Some((Some(has_failed), Some(depth))) = self.row::<(Option<bool>, Option<u32>)>(VISIT, &[url])? {
                let is_at_the_edge =
                    self.was_cut_by_depth && reach(site_of(url))?.is_some_and(|(deepest, _)| depth == deepest);
                let is_cut = is_at_the_edge || self.unfinished.contains(site) || self.unfinished.contains(site_of(url));
                return Ok(has_failed || (steps > 0 && is_cut));
            }
        }
        let is_out_of_sight =
            missing.route.len() >= MAX_ROUTE && reach(site)?.is_some_and(|(_, has_failure)| has_failure);
        Ok(is_out_of_sight || self.unfinished.contains(site))
    }
}
