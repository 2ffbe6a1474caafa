//! Renders one run as an HTML file that is self-contained: it runs no script and loads nothing.

mod charts;
mod findings;
mod health;
mod markup;
mod page_database;
mod price_history;
mod records;
mod responses;
mod site;

use std::time::Duration;

use anyhow::Result;
use scrape_core::config::ChangeFields;
use scrape_core::policy::fingerprinter::Fingerprinter;
use scrape_core::text::{duration, grouped};

use self::markup::{Html, element, note, text};
use self::page_database::PageDatabase;
use self::site::Site;
use crate::monitor::health::HealthRecord;
use crate::monitor::{RunAnalysis, RunStats};
use crate::store::{FinishReason, Run, Runs};

/// The text that every report starts with. It identifies an earlier report, which may be overwritten.
pub const HTML_PREFIX: &str = "<!doctype html>\n<!-- engine report -->\n";
const MAX_ROWS_PER_TABLE: usize = 1000;

/// What a report needs from the crawl's config.
#[derive(Default)]
pub struct ReportSettings {
    /// The record fields whose changes are reported.
    pub change_fields: ChangeFields,
    /// The query parameters that do not make two URLs different.
    pub ignore_params: Vec<String>,
    /// Whether the config has `keep_links`, so that the report need not advise it.
    pub keeps_links: bool,
    /// Whether the config has `discover_sitemaps` or names a sitemap.
    pub looks_for_sitemaps: bool,
}

/// Returns the HTML of the report on a run, which need not be finished.
pub fn render(runs: &dyn Runs, run: &Run, crawl_name: &str, settings: &ReportSettings) -> Result<String> {
    let analysis = match RunAnalysis::load(runs, run.number)? {
        Some(analysis) => analysis,
        None => RunAnalysis { run_stats: RunStats::from_run(runs, run.number)?, ..RunAnalysis::default() },
    };
    let fingerprinter = Fingerprinter::new(run.fingerprint_key, settings.ignore_params.clone());
    let has_seo_records = analysis.run_stats.fields.contains_key("seo");
    let pages = PageDatabase::load(runs, run.number, &fingerprinter, has_seo_records)?;
    let site = Site { pages: &pages, run, settings };

    let body = Html::from([
        element("h1", "", text(crawl_name)),
        introduction(run),
        key_figures(run, &pages)?,
        health::health_section(&HealthRecord::current(runs, run)?, run.number, &analysis),
        records::changes(runs, run.number, &analysis, &settings.change_fields)?,
        element("div", "pair", [responses::statuses(&pages)?, responses::response_times(&pages)?]),
        site.broken_links()?,
        site.unchecked_links()?,
        findings::sections(runs, run.number, &analysis.run_stats)?,
        site.redirects()?,
        element("div", "pair", [site.click_depths()?, records::fill_rates(&analysis.run_stats)]),
        site.orphans()?,
        site.duplicate_titles()?,
    ]);

    Ok(format!(
        "{HTML_PREFIX}<html lang=\"en\"><meta charset=\"utf-8\"><meta name=\"viewport\" content=\"width=device-width\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
         <title>{title}, run {number}</title>\n\
         <style>{style}</style>\n\
         <main>{body}</main></html>\n",
        title = text(crawl_name),
        number = run.number,
        style = include_str!("style.css"),
    ))
}

/// Returns the sentence that says when the run began, how long it took and how it ended.
fn introduction(run: &Run) -> Html {
    let started_at = run.started_at.to_string().replace('T', " at ");
    let active_time = duration(Duration::from_millis(run.stats.active_ms));
    let state = match run.finished {
        None => "is not finished",
        Some((_, FinishReason::Complete)) => "is complete",
        Some(_) => "was cut short by a limit",
    };
    // The first 19 characters of the time reach to the minute.
    note(format!("Run {} began on {started_at:.19} UTC, took {active_time}, and {state}.", run.number))
}

/// Returns the row of large numbers at the top of the report.
fn key_figures(run: &Run, pages: &PageDatabase) -> Result<Html> {
    let stats = &run.stats;
    let failed_class = if stats.failed() > 0 { "bad" } else { "" };
    let mut figures = vec![
        figure(grouped(stats.fetched), if stats.fetched == 1 { "page fetched" } else { "pages fetched" }, ""),
        figure(grouped(stats.failed()), "failed", failed_class),
        figure(grouped(stats.records), if stats.records == 1 { "record" } else { "records" }, ""),
        figure(responses::response_time(pages, 0.5)?, "median response", ""),
        figure(responses::response_time(pages, 0.95)?, "95th percentile", ""),
    ];
    if stats.reused > 0 {
        figures.insert(1, figure(grouped(stats.reused), "reused", ""));
    }
    Ok(element("div", "figures", Html::from_iter(figures)))
}

fn figure(value: String, label: &str, class: &'static str) -> Html {
    element("div", "figure", [element("b", class, text(value)), text(label)])
}

#[cfg(test)]
mod tests {
    use scrape_core::model::{Cause, Failure, Key, Redirect, Source};

    use super::*;
    use crate::store::memory_runs::{MemoryRun, MemoryRuns};
    use crate::store::scratch::cost::assert_linear;

    const HOME: &str = "http://shop.example/";
    const SHARED: &str = "http://shop.example/shared";
    const SITEMAP: &str = "http://shop.example/sitemap.xml";

    fn numbered(number: usize) -> String {
        format!("{HOME}{number}")
    }

    /// Asserts that the report's cost is linear in the number of pages, each of which `add_page` adds.
    #[track_caller]
    fn assert_report_is_linear(description: &str, add_page: impl Fn(&mut MemoryRun, usize)) {
        assert_linear(description, |size| {
            let mut run = MemoryRun::default();
            run.add_page(&numbered(0), &numbered(0), Source::Seed);
            run.add_page(SITEMAP, SITEMAP, Source::Sitemap);
            for number in 0..size {
                add_page(&mut run, number);
            }
            let runs = MemoryRuns(vec![run]);
            let mut run = runs.run(1).unwrap().unwrap();
            run.finished = Some((run.started_at, FinishReason::Complete));
            let settings = ReportSettings { ignore_params: vec!["ref".to_owned()], ..ReportSettings::default() };
            render(&runs, &run, "shop", &settings).unwrap();
        });
    }

    #[test]
    fn the_cost_of_a_report_is_linear_when_pages_share_a_url() {
        assert_report_is_linear("titles from records", |run, number| {
            run.add_page(SHARED, SHARED, Source::Plugin);
            run.add_record(SHARED, Key::Unset, &number.to_string());
        });
        assert_report_is_linear("links to the shared URL", |run, _| {
            run.add_page(SHARED, SHARED, Source::Listed).parent = Some(SITEMAP.to_owned());
            run.add_links(SHARED, &[SHARED]);
        });
        assert_report_is_linear("failures", |run, number| {
            run.add_page(SHARED, SHARED, Source::Plugin).fail(Failure::new(Cause::Http, number));
            run.add_links(&numbered(number), &[SHARED]);
        });
        assert_report_is_linear("redirects to different pages", |run, number| {
            let page = run.add_page(SHARED, &numbered(number), Source::Plugin);
            page.redirects.push(Redirect { url: SHARED.to_owned(), status: 303, retries: 0, elapsed_ms: 0 });
            run.add_links(&numbered(number), &[SHARED]);
        });
    }

    #[test]
    fn the_cost_of_a_report_is_linear_when_a_sitemaps_urls_all_redirect_to_one_page() {
        assert_report_is_linear("orphans", |run, number| {
            let page = run.add_page(&numbered(number), SHARED, Source::Listed);
            page.parent = Some(SITEMAP.to_owned());
            page.redirects.push(Redirect { url: numbered(number), status: 301, retries: 0, elapsed_ms: 0 });
            run.add_links(&numbered(number), &[HOME]);
        });
    }

    #[test]
    fn the_cost_of_a_report_is_linear_in_a_long_chain_of_links() {
        assert_report_is_linear("click depths", |run, number| {
            run.add_page(&numbered(number), &numbered(number), Source::Link);
            run.add_links(&numbered(number), &[&format!("{}?ref=next", numbered(number + 1))]);
        });
    }
}
