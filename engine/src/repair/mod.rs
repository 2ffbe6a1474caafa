//! Gathers the evidence for repairing a plugin's selectors: the values that earlier runs have stored, and the same
//! pages as they are today. `scrape_learn::repair` judges it. Nothing here changes a config or the state.

mod known;
mod today;

use anyhow::{Result, bail};
use scrape_core::config::PluginSpec;
use scrape_learn::repair::{self, Evidence, Finding, value_at};
use scrape_sandbox::Sandbox;
use serde_json::Value;

use self::known::{KnownSite, best_first};
pub use self::today::TodaysPages;
use crate::monitor::FillHistory;
use crate::store::Runs;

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
        if let Some(run) = self.history.run_before_last(site)
            && (!with_default.is_empty() || self.config.get("next").is_some())
        {
            fields_by_run.entry(run).or_default().extend(with_default);
        }

        for (known_run, fields) in fields_by_run.into_iter().rev() {
            let known = KnownSite::read(self.runs, known_run, self.plugin, site, self.config.get("detail").is_some())?;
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
            for finding in repair::examine(&self.config, &evidence, self.sandbox)? {
                self.add(SiteFinding { site: site.to_owned(), known_run, finding });
            }
        }
        Ok(())
    }

    fn has_default(&self, field: &str) -> bool {
        [&self.config["fields"], &self.config["detail"]["fields"]].iter().any(|it| it[field].get("default").is_some())
    }

    /// Adds a finding, unless a newer run has given one about the same part.
    fn add(&mut self, new: SiteFinding) {
        if self.findings.iter().any(|known| known.site == new.site && known.finding.path == new.finding.path) {
            return;
        }
        if let Ok(repair) = &new.finding.outcome
            && let Some(value) = value_at(&mut self.config, &new.finding.path)
        {
            value.clone_from(&repair.new);
        }
        self.findings.push(new);
    }
}
