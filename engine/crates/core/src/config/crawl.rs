//! The keys of `[crawl]` and `[retry]` that apply to every site, and that a `[site]` cannot override.

use std::time::Duration;

use super::table::Table;
use super::values;
use crate::policy::fingerprinter::TRACKING_AND_SESSION_PARAMS;
use crate::policy::retry::RetryPolicy;

/// The entry of `ignore_params` that stands for the built-in list.
const BUILTIN_PARAMS_MARKER: &str = "...";

/// The `[crawl]` settings that apply to every site.
#[derive(Debug)]
pub struct CrawlSettings {
    /// Whether the sitemaps that robots.txt names are read, or else `/sitemap.xml`.
    pub discover_sitemaps: bool,
    /// The query parameters that do not make two URLs different. A name may end in `*`.
    pub ignore_params: Vec<String>,
    /// How long the command may crawl before the run finishes with what it has.
    pub max_duration: Option<Duration>,
    /// How long after its start an unfinished run may still be resumed.
    pub resume_within: Option<Duration>,
    /// Whether robots.txt and `nofollow` are obeyed.
    pub robots: bool,
    /// Whether links are followed. If not, only seeds, sitemaps and plugins add URLs.
    pub follow_links: bool,
    /// Whether responses are kept as WARC files.
    pub archive: bool,
    /// Whether every link is stored. It is always true if links are checked.
    pub keep_links: bool,
    /// Whether external links, images, scripts and styles are requested to see if they work.
    pub check_links: bool,
}

/// Reads `[crawl]`. By default, a dashboard keeps links and responses, and a survey follows no links.
pub fn read(table: &mut Table, has_dashboard: bool, is_survey: bool) -> CrawlSettings {
    let ignore_params = read_ignore_params(table);
    let check_links = table.get("check_links", values::flag).unwrap_or(false);
    let keep_links = table.get("keep_links", values::flag).unwrap_or(has_dashboard);
    CrawlSettings {
        ignore_params,
        check_links,
        keep_links: keep_links || check_links,
        discover_sitemaps: table.get("discover_sitemaps", values::flag).unwrap_or(false),
        max_duration: table.get("max_duration", values::time_limit),
        resume_within: table.get("resume_within", values::duration),
        robots: table.get("robots", values::flag).unwrap_or(true),
        follow_links: table.get("follow_links", values::flag).unwrap_or(!is_survey),
        archive: table.get("archive", values::flag).unwrap_or(has_dashboard),
    }
}

/// Reads `ignore_params` from `[crawl]`, with the built-in list in the place of its marker.
pub fn read_ignore_params(table: &mut Table) -> Vec<String> {
    let listed = table.list("ignore_params", values::nonempty_string);
    let mut params = Vec::new();
    for name in listed.unwrap_or_else(|| vec![BUILTIN_PARAMS_MARKER.to_owned()]) {
        if name == BUILTIN_PARAMS_MARKER {
            params.extend(TRACKING_AND_SESSION_PARAMS.iter().map(ToString::to_string));
        } else {
            params.push(name);
        }
    }
    params
}

/// Reads `[retry]`.
pub fn read_retry(table: &mut Table) -> RetryPolicy {
    let mut retry = RetryPolicy::default();
    table.read_into("max_retries", &mut retry.max_retries, values::integer(0, values::MAX_COUNT));
    table.read_into("initial_backoff", &mut retry.initial_backoff, values::duration);

    // The default maximum must not shorten a long `initial_backoff`.
    let default_max_backoff = retry.max_backoff.max(retry.initial_backoff);
    retry.max_backoff = table.get("max_backoff", values::duration).unwrap_or(default_max_backoff);
    retry.give_up_after = table.get("give_up_after", values::time_limit);
    retry
}
