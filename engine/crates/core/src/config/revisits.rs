//! `[[revisit]]` tables, which say how long a page that has been read is not fetched again.

use std::hash::Hasher;

use regex::Regex;
use serde_json::{Value, json};
use siphasher::sip::SipHasher13;

use super::downloads::Downloads;
use super::problems::Problem;
use super::table::Table;
use super::tree::Node;
use super::values;
use crate::model::{Request, Source};
use crate::policy::revisit::After;

const AFTER_HELP: &str = "write after = \"7d\", or \"never\", or \"auto\" to learn how often each page changes";

/// The `[[revisit]]` tables of a config.
#[derive(Debug, Default)]
pub struct Revisits {
    tables: Vec<Revisit>,
    /// A hash of the settings that decide which requests a page leads to on any site.
    pub link_settings: u64,
    /// A hash of the `[[render]]` tables.
    pub render_settings: u64,
}

#[derive(Debug)]
struct Revisit {
    /// The URLs that the table applies to, or `None` for all.
    pattern: Option<Regex>,
    after: After,
}

impl Revisits {
    /// Returns whether the config has no such table.
    pub fn is_empty(&self) -> bool {
        self.tables.is_empty()
    }

    /// Returns the `after` of the first table that matches a request, or `None` if the request is always made. That is
    /// so for a seed, but not for the row of an input.
    ///
    /// After a redirect, a page goes by its own URL, since a deleted article often redirects to a front page. What a
    /// row or a download gives belongs to that request alone, so the URL that it began with is tried first.
    pub fn after(&self, request: &Request, downloads: &Downloads) -> Option<After> {
        let may_be_reused = match request.source {
            Source::Link | Source::Plugin | Source::Listed | Source::Download { .. } => true,
            Source::Seed => request.input.is_some(),
            Source::Start | Source::Sitemap | Source::GuessedSitemap | Source::Check | Source::Manual { .. } => false,
        };
        if !may_be_reused {
            return None;
        }
        let goes_by_first_url =
            !request.redirects.is_empty() && (request.input.is_some() || downloads.for_request(request).is_some());
        let of_first_url = if goes_by_first_url { self.after_for_url(request.first_url()) } else { None };
        of_first_url.or_else(|| self.after_for_url(&request.url))
    }

    /// Returns the `after` of the first table that matches a URL.
    pub fn after_for_url(&self, url: &str) -> Option<After> {
        let table = self.tables.iter().find(|table| table.pattern.as_ref().is_none_or(|it| it.is_match(url)))?;
        Some(table.after)
    }

    /// Returns a hash of the patterns, which changes when other pages may have come under the tables.
    pub fn patterns_hash(&self) -> u64 {
        let patterns: Vec<_> = self.tables.iter().map(|table| table.pattern.as_ref().map(Regex::as_str)).collect();
        hash(&json!(patterns))
    }
}

/// Reads every `[[revisit]]` table. `config_json` returns the whole config.
pub fn read(root: &mut Table, config_json: impl FnOnce() -> Value) -> Revisits {
    let problems = root.problems;
    let mut tables = Vec::new();
    for node in root.table_nodes("revisit") {
        let mut table = Table::new(node, problems);
        let pattern = table.get("match", values::regex);
        let after = match table.node("after") {
            Some(node) => read_after(node),
            None => Err(Problem::at(&node.location, "this [[revisit]] has no `after`").help(AFTER_HELP)),
        };
        table.finish();
        tables.extend(problems.ok_or_record(after).map(|after| Revisit { pattern, after }));
    }
    if tables.is_empty() {
        return Revisits::default();
    }

    let config = config_json();
    let downloads = config["download"].as_array().map_or(std::slice::from_ref(&config["download"]), Vec::as_slice);
    let downloads: Vec<_> = downloads.iter().map(|table| [&table["match"], &table["field"], &table["to"]]).collect();
    let link_settings = hash(&json!([config["crawl"]["allowed_domains"], downloads]));
    Revisits { tables, link_settings, render_settings: hash(&config["render"]) }
}

fn read_after(node: &Node) -> Result<After, Problem> {
    match values::string("after", node).as_deref() {
        Ok("never") => Ok(After::Never),
        Ok("auto") => Ok(After::Auto),
        _ => values::duration("after", node).map(After::Fixed).map_err(|problem| problem.help(AFTER_HELP)),
    }
}

fn hash(value: &Value) -> u64 {
    let mut hasher = SipHasher13::new();
    hasher.write(value.to_string().as_bytes());
    hasher.finish()
}
