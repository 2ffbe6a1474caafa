//! Gathers the evidence for repairing a plugin's selectors: the values that earlier runs have stored, and the same
//! pages as they are today. `scrape_learn::repair` judges it. Nothing here changes a config or the state.

mod known;
mod today;

use anyhow::{Result, bail};
use scrape_core::config::PluginSpec;
use scrape_learn::repair::{self, Evidence, Finding, other_sites, value_at};
use scrape_sandbox::Sandbox;
use serde_json::Value;

use self::known::{KnownSite, best_first};
pub use self::today::TodaysPages;
use crate::monitor::FillHistory;
use crate::store::Runs;

/// How many runs are searched for one in which a field that is now constant had varied.
const MAX_RUNS_FOR_CONSTANTS: usize = 10;
/// How many other sites a repair is tried on, and on how many pages of each.
const MAX_OTHER_SITES: usize = 50;
const MAX_PAGES_OF_OTHER_SITE: usize = 4;

/// A part of a plugin's config that has stopped working on one site.
pub struct SiteFinding {
    /// The site.
    pub site: String,
    /// The run whose values were looked for.
    pub known_run: u32,
    /// The part, and its repair.
    pub finding: Finding,
}

/// Examines one `builtin:select` plugin, a site at a time.
pub struct Examination<'a> {
    runs: &'a dyn Runs,
    plugin: &'a str,
    history: &'a FillHistory,
    sandbox: &'a Sandbox,
    /// The plugin's config, with the repairs that have been found so far.
    pub config: Value,
    /// What has been found so far. A later finding's `old` may be an earlier one's repair.
    pub findings: Vec<SiteFinding>,
}

impl<'a> Examination<'a> {
    /// Starts with no findings.
    pub fn new(
        runs: &'a dyn Runs,
        spec: &'a PluginSpec,
        history: &'a FillHistory,
        sandbox: &'a Sandbox,
    ) -> Result<Self> {
        let config = serde_json::from_str(&spec.config)?;
        Ok(Self { runs, plugin: &spec.name, history, sandbox, config, findings: Vec::new() })
    }

    /// Examines a site against each run that was the last to have some of its fields, the newest first.
    pub fn examine(&mut self, site: &str, today: &mut TodaysPages) -> Result<()> {
        let mut fields_by_run = self.history.last_good_runs(site);
        let first_good_run = fields_by_run.keys().copied().min().unwrap_or_default();
        let all_fields: Vec<String> = fields_by_run.values().flatten().cloned().collect();
        // The counts do not show a field that has fallen back on its default, nor a list that has lost a short page.
        let with_default: Vec<String> = all_fields.iter().filter(|name| self.has_default(name)).cloned().collect();
        if let Some(&run) = self.history.runs_of(site).get(1)
            && (!with_default.is_empty() || self.config.get("next").is_some())
        {
            fields_by_run.entry(run).or_default().extend(with_default);
        }

        for run in self.runs_before_constant_fields(site, &all_fields)? {
            fields_by_run.entry(run).or_default();
        }

        for (known_run, fields) in fields_by_run.into_iter().rev() {
            let known = self.known_site(site, known_run)?;
            let evidence = Evidence {
                pages: today.get(&best_first(known.pages, &fields), first_good_run)?,
                detail_pages: today.get(&best_first(known.detail_pages, &fields), first_good_run)?,
                skipped_fields: all_fields.iter().filter(|name| !fields.contains(name)).cloned().collect(),
                has_other_sites: self.history.sites().nth(1).is_some(),
            };
            if evidence.pages.is_empty()
                && let Some(error) = today.last_error.take()
            {
                bail!("none of the known pages of {site} could be had: {error:#}");
            }
            for mut finding in repair::examine(&self.config, &evidence, self.sandbox)? {
                self.check_on_other_sites(&mut finding, site, today)?;
                self.add(SiteFinding { site: site.to_owned(), known_run, finding });
            }
        }
        Ok(())
    }

    fn known_site(&self, site: &str, run: u32) -> Result<KnownSite> {
        KnownSite::read(self.runs, run, self.plugin, site, self.config.get("detail").is_some())
    }

    /// Returns, for the fields that have one and the same value in the latest run, the last runs in which they varied.
    /// The counts do not show that a selector has begun to read a fixed text.
    fn runs_before_constant_fields(&self, site: &str, fields: &[String]) -> Result<Vec<u32>> {
        let mut constant_fields: Vec<&String> = fields.iter().collect();
        let mut runs = Vec::new();
        for (age, run) in self.history.runs_of(site).into_iter().take(MAX_RUNS_FOR_CONSTANTS).enumerate() {
            let known = self.known_site(site, run)?;
            let count_before = constant_fields.len();
            constant_fields.retain(|field| !known.has_several_values(field));
            if age > 0 && constant_fields.len() < count_before {
                runs.push(run);
            }
            if constant_fields.is_empty() {
                break;
            }
        }
        Ok(runs)
    }

    /// Refuses a field's repair if it would fill the field where another site leaves it empty. The old selector stays
    /// in front of the new one, so no other page of such a site is affected.
    fn check_on_other_sites(&self, finding: &mut Finding, site: &str, today: &mut TodaysPages) -> Result<()> {
        let (is_detail, field) = match finding.path.as_slice() {
            [_, field] if finding.path[0] == "fields" => (false, field.clone()),
            [_, _, field] => (true, field.clone()),
            _ => return Ok(()),
        };
        let each = self.config.get("each").filter(|_| !is_detail);
        for other in self.history.sites().filter(|other| *other != site).take(MAX_OTHER_SITES) {
            let Some(&run) = self.history.runs_of(other).first().filter(|_| finding.outcome.is_ok()) else { break };
            let known = self.known_site(other, run)?;
            let mut pages = if is_detail { known.detail_pages } else { known.pages };
            pages.retain(|page| page.records.iter().any(|record| other_sites::is_empty(record.get(&field))));
            pages.truncate(MAX_PAGES_OF_OTHER_SITE);
            other_sites::refuse_if_harmful(finding, each, &today.get(&pages, 0)?, self.sandbox)?;
        }
        Ok(())
    }

    fn has_default(&self, field: &str) -> bool {
        [&self.config["fields"], &self.config["detail"]["fields"]].iter().any(|it| it[field].get("default").is_some())
    }

    /// Adds a finding. Against one from a newer run about the same part, it counts only as a repair against a refusal.
    fn add(&mut self, new: SiteFinding) {
        let is_same_part = |known: &SiteFinding| known.site == new.site && known.finding.path == new.finding.path;
        if let Some(position) = self.findings.iter().position(is_same_part) {
            if self.findings[position].finding.outcome.is_ok() || new.finding.outcome.is_err() {
                return;
            }
            self.findings.remove(position);
        }
        if let Ok(repair) = &new.finding.outcome
            && let Some(value) = value_at(&mut self.config, &new.finding.path)
        {
            value.clone_from(&repair.new);
        }
        self.findings.push(new);
    }
}
