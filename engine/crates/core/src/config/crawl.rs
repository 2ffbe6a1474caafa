//! The keys of `[crawl]` and `[retry]` that hold for every site.

use std::time::Duration;

use super::table::Table;
use super::values;
use crate::policy::fingerprinter::TRACKING_AND_SESSION_PARAMS;
use crate::policy::retry::RetryPolicy;

#[derive(Debug)]
pub struct CrawlSettings {
    pub discover_sitemaps: bool,
    pub ignore_params: Vec<String>,
    pub max_duration: Option<Duration>,
    pub resume_within: Option<Duration>,
    pub robots: bool,
    pub follow_links: bool,
    pub archive: bool,
    pub keep_links: bool,
    pub check_links: bool,
}

pub fn read(table: &mut Table, has_dashboard: bool, is_survey: bool) -> CrawlSettings {
    let usual_params = || TRACKING_AND_SESSION_PARAMS.iter().map(ToString::to_string);
    let listed = table.list("ignore_params", values::nonempty_string).unwrap_or_else(|| vec!["...".to_owned()]);
    let expand = |name: String| if name == "..." { usual_params().collect() } else { vec![name] };
    let check_links = table.get("check_links", values::flag).unwrap_or(false);
    CrawlSettings {
        check_links,
        keep_links: table.get("keep_links", values::flag).unwrap_or(has_dashboard) || check_links,
        discover_sitemaps: table.get("discover_sitemaps", values::flag).unwrap_or(false),
        ignore_params: listed.into_iter().flat_map(expand).collect(),
        max_duration: table.get("max_duration", values::time_limit),
        resume_within: table.get("resume_within", values::duration),
        robots: table.get("robots", values::flag).unwrap_or(true),
        follow_links: table.get("follow_links", values::flag).unwrap_or(!is_survey),
        archive: table.get("archive", values::flag).unwrap_or(has_dashboard),
    }
}

pub fn read_retry(table: &mut Table) -> RetryPolicy {
    let mut retry = RetryPolicy::default();
    table.read("max_retries", &mut retry.max_retries, values::whole(0, 1_000_000));
    table.read("initial_backoff", &mut retry.initial_backoff, values::duration);
    match table.get("max_backoff", values::duration) {
        Some(max) => retry.max_backoff = max,
        None => retry.max_backoff = retry.max_backoff.max(retry.initial_backoff),
    }
    retry.give_up_after = table.get("give_up_after", values::time_limit);
    retry
}
