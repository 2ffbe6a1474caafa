//! Why a run may have disappointed, and what to try next.

use super::ConfigArguments;
use crate::store::{FinishReason, Run};
use scrape_core::config::{Code, Config, PluginSpec, Target};
use scrape_core::model::{PageEntry, SkipReason, Source, Stats};
use scrape_core::text::counted;

pub fn why_no_pages(run: &Run) -> String {
    match (run.stats.failures.values().max_by_key(|failures| failures.count), run.finished) {
        (Some(failures), _) if run.stats.skipped_links.0.is_empty() => failures.example.clone(),
        (Some(failures), _) => {
            format!("{}; the other URLs were left out by `allowed_domains`, `include` or `exclude`", failures.example)
        }
        (None, _) if run.is_replay => "the archive holds no response".to_owned(),
        (None, Some((_, FinishReason::MaxDuration))) => "`max_duration` ran out first".to_owned(),
        (None, _) if run.stats.skipped_links.0.is_empty() => "the sitemaps list no page".to_owned(),
        (None, _) => "every URL was left out by `allowed_domains`, `include` or `exclude`".to_owned(),
    }
}

/// Where a seed among these has been redirected, if that looks like a login page.
pub fn login_page(pages: &[PageEntry]) -> Option<String> {
    let is_login = |url: &str| {
        let path = url.splitn(4, '/').nth(3).unwrap_or_default().to_lowercase().replace(['-', '_'], "");
        path.split(|c: char| !c.is_alphabetic()).any(|word| matches!(word, "login" | "signin" | "wplogin"))
    };
    let sent =
        pages.iter().find(|page| page.source == Source::Seed && !is_login(&page.url) && is_login(&page.final_url));
    sent.and_then(|page| page.final_url.split('?').next()).map(str::to_owned)
}

pub fn why_no_records(config: &Config, stats: &Stats) -> Vec<String> {
    if config.plugins.is_empty() {
        // A job that watches or audits pages needs none.
        let has_other_use = !config.checks.is_empty() || !config.notifications.is_empty() || config.crawl.keep_links;
        let reason = "The config has no [[plugin]], so pages were fetched but nothing was read from them.";
        return if has_other_use { Vec::new() } else { vec![reason.to_owned()] };
    }
    let mut reasons: Vec<String> = config.plugins.iter().map(|plugin| why_none_from(plugin, stats)).collect();
    if stats.fetched + stats.failed() == 1 && stats.queued() == 0 {
        reasons.push(if !config.crawl.follow_links {
            "Only the seed was fetched, as follow_links is off. If it is a sitemap or a feed, list it under `sitemaps`.".to_owned()
        } else if stats.skipped_links.0.is_empty() {
            "The first page has no links. If it is a sitemap or a feed, list it under `sitemaps`. If scripts build the site, \
             try crawl.discover_sitemaps = true."
                .to_owned()
        } else {
            "Every link on the first page was left out, as listed above.".to_owned()
        });
    }
    reasons
}

fn why_none_from(plugin: &PluginSpec, stats: &Stats) -> String {
    let (name, counts) = (&plugin.name, stats.plugins.get(&plugin.name).cloned().unwrap_or_default());
    let pages = counted(counts.pages, "page");
    match (&plugin.pattern, &plugin.code) {
        (Some(pattern), _) if counts.pages == 0 => {
            format!("Plugin `{name}` saw no page: no fetched URL has `{pattern}`, its `match`, in it.")
        }
        _ if counts.pages == 0 => format!("Plugin `{name}` saw no page: none was HTML, XML, JSON or text."),
        _ if counts.failures.count == counts.pages => format!("Plugin `{name}` failed on every page, as shown above."),
        (_, Code::Builtin(builtin)) if builtin == "product" => format!(
            "Plugin `{name}` found no product on {pages}. Let the crawl reach product pages, or name the fields with \
             builtin:select."
        ),
        (_, Code::Builtin(builtin)) if builtin == "json" => format!(
            "Plugin `{name}` read {pages}, and its paths found nothing. To see what the API gives, leave out `each` and `fields`."
        ),
        (_, Code::Builtin(builtin)) if builtin == "select" => format!(
            "Plugin `{name}` read {pages}, and its selectors matched nothing. Check them against the page's source: what \
             scripts add in a browser is not there."
        ),
        _ => format!("Plugin `{name}` read {pages} and emitted nothing. To see it work on one, use `engine try`."),
    }
}

pub fn next_steps(config: &Config, run: &Run, arguments: &ConfigArguments) -> Vec<String> {
    let (stats, mut steps) = (&run.stats, Vec::new());
    let has_failed =
        |labels: &[&str]| stats.failures.keys().any(|label| labels.iter().any(|start| label.starts_with(start)));
    let [run_again, export] = ["run", "export"].map(|name| arguments.command(name));
    match run.finished {
        None if run.is_replay => {
            steps.push("A replay is not resumed. Run the same command to make it again.".to_owned())
        }
        None => steps.push("Run the same command to resume, or add --fresh to start again.".to_owned()),
        Some((_, FinishReason::MaxPages)) => steps.push("To crawl more, raise or remove max_pages.".to_owned()),
        Some((_, FinishReason::MaxDuration)) => steps.push("To crawl more, raise max_duration or the rate.".to_owned()),
        Some((_, FinishReason::Complete)) => {}
    }
    if stats.shells.count > 0 && (stats.records == 0 || stats.shells.count * 10 >= stats.fetched) {
        let (pages, example) = (counted(stats.shells.count, "page"), &stats.shells.example);
        let step = match &config.rendering {
            None => "To run them in a browser, add a [[render]] table.",
            Some(rendering) if example.parse().is_ok_and(|url| rendering.spec_for(&url).is_some()) => {
                "That one was rendered, so give its [[render]] table a `wait_for`."
            }
            Some(_) => "No [[render]] table's `match` is found in that URL.",
        };
        steps.push(format!("Scripts seem to build {pages} that gave nothing, such as {example}. {step}"));
    }
    if stats.failed() > 0 {
        steps.push(format!("See what happened to each page: {export} --pages"));
    }
    let is_finished_crawl = run.finished.is_some() && !run.is_replay;
    if is_finished_crawl
        && has_failed(&["dns", "connect", "timeout", "body", "plugin", "http 5", "http 429", "http 408"])
    {
        steps.push(format!("Try the failures again: {run_again} --retry-failed"));
    }
    if has_failed(&["http 401", "http 403"]) && !stats.fetched_any() {
        steps.push("The site refuses this client. It may want a login in http.headers, or a http.user_agent that says who you are.".to_owned());
    }
    let has_proxy_variable = ["HTTPS_PROXY", "https_proxy"].into_iter().find(|name| std::env::var_os(name).is_some());
    if let Some(name) = has_proxy_variable.filter(|_| !stats.fetched_any() && config.sites.default().proxies.is_empty())
    {
        steps.push(format!(
            "{name} is set, but only configured proxies are used: under [http], add proxies = [\"${{{name}}}\"]"
        ));
    }
    if stats.skipped_links.0.contains_key(&SkipReason::SessionId) {
        steps.push(
            "Pages repeated under new session ids. Name the parameter: crawl.ignore_params = [\"...\", \"NAME\"]"
                .to_owned(),
        );
    }
    if stats.records == 0
        && run.number > 1
        && config.keep_runs != Some(1)
        && config.outputs.iter().any(|output| matches!(output.target, Target::File(..)))
    {
        steps.push(format!(
            "The output files hold this run, so they are empty. The run before is kept: {export} --run {}",
            run.number - 1
        ));
    }
    if config.crawl.archive && is_finished_crawl {
        steps.push(format!(
            "After changing a plugin, see the effect with no request: {} --diff",
            arguments.command("replay")
        ));
    }
    if config.crawl.keep_links && is_finished_crawl {
        steps.push(format!("See broken links, redirects and more: {}", arguments.command("report")));
    }
    if is_finished_crawl && stats.records > 0 && config.keep_runs.is_none() {
        steps.push(format!("Run it again for a new run. This one stays: {export} --run {}", run.number));
    }
    steps
}
