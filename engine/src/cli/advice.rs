//! Explains why a run has no records, and suggests what to do next. The advice only ever affects messages.

use scrape_core::config::{Code, Config, OutputSpec, PluginSpec, Publish, Target};
use scrape_core::model::{PageEntry, SkipReason, Stats};
use scrape_core::text::counted;

use super::ConfigArguments;
use crate::store::{FinishReason, Run};
use crate::{Health, RunReport};

/// How the labels of failures start, for those that may not happen on a second try.
const RETRYABLE_FAILURES: &[&str] =
    &["dns", "connect", "timeout", "body", "plugin", "not_ready", "http 5", "http 429", "http 408"];
/// The labels of failures which mean that the site refuses this client.
const ACCESS_FAILURES: &[&str] = &["http 401", "http 403"];
/// The environment variables that other tools take a proxy from. The engine ignores them.
const PROXY_VARIABLES: [&str; 2] = ["HTTPS_PROXY", "https_proxy"];

/// Returns the URL, without its query, of a login page that one of the seeds among these pages was redirected to.
pub fn login_page(pages: &[PageEntry]) -> Option<String> {
    for page in pages {
        if page.source.is_seed() && !is_login_url(&page.url) && is_login_url(&page.final_url) {
            let without_query = page.final_url.split('?').next()?;
            return Some(without_query.to_owned());
        }
    }
    None
}

/// Returns whether a URL has a word such as `login` or `sign-in` after its host.
fn is_login_url(url: &str) -> bool {
    // The third slash ends the host.
    let after_host = url.splitn(4, '/').nth(3).unwrap_or_default();
    let normalized = after_host.to_lowercase().replace(['-', '_'], "");
    let mut words = normalized.split(|c: char| !c.is_alphabetic());
    words.any(|word| matches!(word, "login" | "signin" | "wplogin"))
}

/// Returns the likely reasons why a run has fetched pages but has no records.
pub fn why_no_records(config: &Config, stats: &Stats) -> Vec<String> {
    if config.plugins.is_empty() {
        // A job that watches or audits pages needs no plugin.
        let has_other_use = !config.checks.is_empty() || !config.notifications.is_empty() || config.crawl.keep_links;
        if !config.downloads.0.is_empty() {
            return vec!["No file was saved. A [[download]] takes the URLs that have its `match` in them.".to_owned()];
        }
        if has_other_use {
            return Vec::new();
        }
        return vec!["The config has no [[plugin]], so pages were fetched but nothing was read from them.".to_owned()];
    }

    let mut reasons: Vec<String> = config.plugins.iter().map(|plugin| why_no_records_from(plugin, stats)).collect();
    if stats.fetched + stats.failed() == 1 && stats.queued() == 0 {
        reasons.push(why_only_one_page(config, stats).to_owned());
    }
    reasons
}

/// Returns why a crawl has ended after its first page.
fn why_only_one_page(config: &Config, stats: &Stats) -> &'static str {
    if !config.crawl.follow_links {
        "Only the seed was fetched, as follow_links is off. If it is a sitemap or a feed, list it under `sitemaps`."
    } else if stats.skipped_links.0.is_empty() {
        "The first page has no links. If it is a sitemap or a feed, list it under `sitemaps`. If scripts build the \
         site, try crawl.discover_sitemaps = true."
    } else {
        "Every link on the first page was left out, as listed above."
    }
}

/// Returns why one plugin has emitted no record.
fn why_no_records_from(plugin: &PluginSpec, stats: &Stats) -> String {
    let name = &plugin.label;
    let plugin_stats = stats.plugins.get(&plugin.name).cloned().unwrap_or_default();
    if plugin_stats.pages == 0 {
        return match &plugin.pattern {
            Some(pattern) => {
                format!("Plugin `{name}` saw no page: no fetched URL has `{pattern}`, its `match`, in it.")
            }
            None if matches!(plugin.code, Code::Builtin(_)) => {
                format!("Plugin `{name}` saw no page: none was HTML, XML, JSON or text.")
            }
            None => format!("Plugin `{name}` saw no page: none was HTML, XML, JSON or text, or it has no `extract`."),
        };
    }
    if plugin_stats.failures.count == plugin_stats.pages {
        return format!("Plugin `{name}` failed on every page, as shown above.");
    }

    let pages = counted(plugin_stats.pages, "page");
    match &plugin.code {
        Code::Builtin(builtin) if builtin == "product" => format!(
            "Plugin `{name}` found no product on {pages}. Let the crawl reach product pages, or name the fields with \
             builtin:select."
        ),
        Code::Builtin(builtin) if builtin == "json" => format!(
            "Plugin `{name}` read {pages}, and its paths found nothing. To see what the API gives, leave out `each` \
             and `fields`."
        ),
        Code::Builtin(builtin) if builtin == "select" => format!(
            "Plugin `{name}` read {pages}, and its selectors matched nothing. Check them against the page's source: \
             what scripts add in a browser is not there."
        ),
        _ => format!("Plugin `{name}` read {pages} and emitted nothing. To see it work on one, use `engine try`."),
    }
}

/// Returns the lines of the summary's "Next" section.
pub fn next_steps(report: &RunReport, arguments: &ConfigArguments) -> Vec<String> {
    let RunReport { config, run, .. } = report;
    let mut steps = Vec::new();
    if let Some(step) = how_to_continue(run) {
        steps.push(step.to_owned());
    }
    if let Some(step) = rendering_step(config, &run.stats) {
        steps.push(step);
    }
    steps.extend(troubleshooting_steps(config, run, arguments));
    steps.extend(follow_up_steps(report, arguments));
    steps
}

/// Returns how to go on from a run that has ended before its queue was empty.
fn how_to_continue(run: &Run) -> Option<&'static str> {
    match run.finished {
        None if run.is_replay => Some("A replay is not resumed. Run the same command to make it again."),
        None => Some("Run the same command to resume, or add --fresh to start again."),
        Some((_, FinishReason::MaxPages)) => Some("To crawl more, raise or remove max_pages."),
        Some((_, FinishReason::MaxDuration)) => Some("To crawl more, raise max_duration or the rate."),
        Some((_, FinishReason::Complete)) => None,
    }
}

/// Suggests rendering if pages seem to be built by scripts, and either there are no records or those pages are at least
/// a tenth of all.
fn rendering_step(config: &Config, stats: &Stats) -> Option<String> {
    let script_pages = &stats.script_only_pages;
    let is_significant = stats.records == 0 || script_pages.count * 10 >= stats.fetched;
    if script_pages.count == 0 || !is_significant {
        return None;
    }

    let pages = counted(script_pages.count, "page");
    let example = &script_pages.example;
    let fix = match config.rendering.as_ref().filter(|rendering| rendering.has_tables()) {
        None => "To run them in a browser, add a [[render]] table.",
        Some(rendering) if example.parse().is_ok_and(|url| rendering.spec_for(&url).is_some()) => {
            "That one was rendered, so give its [[render]] table a `wait_for`."
        }
        Some(_) => "No [[render]] table's `match` is found in that URL.",
    };
    Some(format!("Scripts seem to build {pages} that gave nothing, such as {example}. {fix}"))
}

/// Returns what to do about pages that have failed or repeated.
fn troubleshooting_steps(config: &Config, run: &Run, arguments: &ConfigArguments) -> Vec<String> {
    let stats = &run.stats;
    let mut steps = Vec::new();

    if stats.failed() > 0 {
        steps.push(format!("See what happened to each page: {} --pages", arguments.command_line("export")));
    }
    if is_finished_crawl(run) && has_failure(stats, RETRYABLE_FAILURES) {
        steps.push(format!("Try the failures again: {} --retry-failed", arguments.command_line("run")));
    }
    if !stats.fetched_any() && has_failure(stats, ACCESS_FAILURES) {
        let step = "The site refuses this client. It may want a login in http.headers, or a http.user_agent that says \
                    who you are.";
        steps.push(step.to_owned());
    }
    if !stats.fetched_any()
        && config.sites.default().proxies.is_empty()
        && let Some(name) = PROXY_VARIABLES.into_iter().find(|name| std::env::var_os(name).is_some())
    {
        steps.push(format!(
            "{name} is set, but only configured proxies are used: under [http], add proxies = [\"${{{name}}}\"]"
        ));
    }
    if stats.skipped_links.0.contains_key(&SkipReason::SessionId) {
        let step = r#"Pages repeated under new session ids. Name the parameter: crawl.ignore_params = ["...", "NAME"]"#;
        steps.push(step.to_owned());
    }
    steps
}

/// Returns the commands that make further use of this run or of the one before it.
fn follow_up_steps(report: &RunReport, arguments: &ConfigArguments) -> Vec<String> {
    let RunReport { config, run, .. } = report;
    let waits_for_pass = config.outputs.iter().any(|output| output.publish == Publish::Passed);
    let is_held_back = waits_for_pass && report.health() == Some(Health::Failing) && run.stats.fetched_any();
    let export = arguments.command_line("export");
    let mut steps = Vec::new();

    if is_held_back {
        steps.push(format!("If the records are right after all, publish them: {}", arguments.command_line("publish")));
    }
    let keeps_previous_run = run.number > 1 && config.keep_runs != Some(1);
    let has_live_file = |output: &OutputSpec| {
        matches!(output.target, Target::File(..)) && (output.publish == Publish::Always || !is_held_back)
    };
    let has_emptied_files =
        run.stats.records == 0 && run.stats.fetched_any() && config.outputs.iter().any(has_live_file);
    if has_emptied_files && keeps_previous_run && run.finished.is_some() {
        let previous = run.number - 1;
        steps.push(format!(
            "The output files hold this run, so they are empty. The run before is kept: {export} --run {previous}"
        ));
    }
    if !is_finished_crawl(run) {
        return steps;
    }

    if config.crawl.archive {
        let replay = arguments.command_line("replay");
        steps.push(format!("After changing a plugin, see the effect with no request: {replay} --diff"));
    }
    if config.crawl.keep_links {
        steps.push(format!("See broken links, redirects and more: {}", arguments.command_line("report")));
    }
    if run.stats.records > 0 && config.keep_runs.is_none() {
        steps.push(format!("Run it again for a new run. This one stays: {export} --run {}", run.number));
    }
    steps
}

/// Returns whether a run has finished, and is not a replay.
fn is_finished_crawl(run: &Run) -> bool {
    run.finished.is_some() && !run.is_replay
}

/// Returns whether any page has failed with a label that starts with one of these prefixes.
fn has_failure(stats: &Stats, prefixes: &[&str]) -> bool {
    stats.failures.keys().any(|label| prefixes.iter().any(|prefix| label.starts_with(prefix)))
}
