//! The report's sections about links and pages. Each is a query on the [`PageDatabase`], and shows a limited number of
//! rows.

use std::collections::HashSet;

use anyhow::Result;
use scrape_core::model::{Redirect, SkipReason};
use scrape_core::response::status_line;
use scrape_core::text::counted;

use super::charts::{Bar, Tone, bar_chart};
use super::markup::{Html, LineBudget, element, lines, link, note, section, table, text};
use super::page_database::PageDatabase;
use super::{MAX_ROWS_PER_TABLE, ReportSettings};
use crate::store::scratch::FromRow;
use crate::store::{FinishReason, Run};

/// Pages that are this many clicks or more from the start share one bar.
const MAX_CLICKS: i64 = 10;

/// Writes the sections about one run's site.
pub struct Site<'a> {
    /// The run's pages and links.
    pub pages: &'a PageDatabase,
    /// The run.
    pub run: &'a Run,
    /// What the config says now.
    pub settings: &'a ReportSettings,
}

impl Site<'_> {
    /// Returns the section that lists the URLs that are broken, starting with those that have the most links to them.
    pub fn broken_links(&self) -> Result<Html> {
        let description = if self.pages.has_links {
            String::new()
        } else {
            format!("Only the first page that led to each is known. {}", self.why_no_links())
        };
        Ok(section("Broken links", &description, self.faults("broken", "bad", "No link is broken.")?))
    }

    /// Returns the section that lists the URLs that may or may not work, unless there are none.
    pub fn unchecked_links(&self) -> Result<Html> {
        if self.pages.count("SELECT 1 FROM page WHERE fault = 'unchecked' LIMIT 1", [])? == 0 {
            return Ok(Html::default());
        }
        let description = "The site turned the crawler away, or the crawl's own rules kept it from looking. These may \
                           well work in a browser.";
        Ok(section("Links that could not be checked", description, self.faults("unchecked", "warn", "")?))
    }

    fn faults(&self, fault: &str, class: &'static str, empty_message: &str) -> Result<Html> {
        let sql = format!(
            "SELECT url, final_url, redirects, max(detail)
             FROM page
             WHERE fault = '{fault}'
             GROUP BY url
             ORDER BY (SELECT count(*) FROM link WHERE target = url) DESC, url"
        );
        let mut budget = LineBudget::default();
        let cells = |(url, final_url, redirects, detail): (String, String, Option<String>, String)| {
            let hops = redirect_chain(redirects.as_deref().unwrap_or("[]"), &final_url)?;
            let what_happened = Html::from([hops, element("span", class, text(detail))]);
            Ok(vec![link(&url), what_happened, self.linking_pages(&url, &mut budget)?])
        };
        self.query_table(&sql, &["Address", "What happened", "Linked from"], empty_message, cells)
    }

    /// Returns the section that lists the URLs that redirect, and how each has ended.
    pub fn redirects(&self) -> Result<Html> {
        let sql = "
            SELECT DISTINCT url, final_url, redirects, status, fault, iif(fault IS NULL, NULL, detail)
            FROM page
            WHERE redirects IS NOT NULL
            ORDER BY fault IS NULL, json_array_length(redirects) DESC, url";
        type Columns = (String, String, String, Option<u16>, Option<String>, Option<String>);

        let mut budget = LineBudget::default();
        // Requests that share a URL may lead to different pages, and each of those is a row.
        let mut listed_urls = HashSet::new();
        let cells = |(url, final_url, redirects, status, fault, detail): Columns| {
            let class = match fault.as_deref() {
                None => "good",
                Some("broken") => "bad",
                Some(_) => "warn",
            };
            let ending = element("span", class, text(detail.or(status.map(status_line)).unwrap_or_default()));
            let is_new = listed_urls.insert(url.clone());
            let referrers = if is_new { self.linking_pages(&url, &mut budget)? } else { text("As above.") };
            Ok(vec![link(&url), Html::from([redirect_chain(&redirects, &final_url)?, ending]), referrers])
        };
        let content = self.query_table(sql, &["Address", "Leads to", "Linked from"], "Nothing redirects.", cells)?;
        Ok(section("Redirects", "Those that end in an error come first, and then the longest chains.", content))
    }

    /// Returns the section that charts how many clicks it takes to reach each page. It can be called only once.
    pub fn click_depths(&self) -> Result<Html> {
        self.pages.compute_click_depths()?;
        let sql = "
            SELECT min(clicks, ?), count(DISTINCT final_url)
            FROM page
            LEFT JOIN clicks ON clicks.url = final_url
            WHERE is_page AND error IS NULL
            GROUP BY 1
            ORDER BY 1 NULLS LAST";

        let has_start = self.pages.count("SELECT 1 FROM clicks LIMIT 1", [])? > 0;
        let mut bars = Vec::new();
        for (clicks, count) in self.pages.query::<(Option<i64>, i64)>(sql, [MAX_CLICKS])? {
            let (label, tone) = match clicks {
                None if !has_start || self.why_pages_are_unread().is_some() => ("Not known".to_owned(), Tone::Plain),
                None => ("No way there".to_owned(), Tone::Warn),
                Some(MAX_CLICKS) => (format!("{MAX_CLICKS} or more"), Tone::Warn),
                Some(clicks) => (counted(clicks as u64, "click"), Tone::Plain),
            };
            bars.push(Bar { label, count: count as u64, tone });
        }

        let description = if self.pages.has_links {
            "How far each page is from the start."
        } else {
            "How far each page is from the start or a sitemap."
        };
        Ok(section("Click depth", description, bar_chart(&bars)))
    }

    /// Returns the section that lists the pages that a sitemap lists, but that no other page links to.
    pub fn orphans(&self) -> Result<Html> {
        let orphans_sql = "
            SELECT final_url, min(parent)
            FROM page
            WHERE is_listed AND is_page AND error IS NULL
                AND final_url NOT IN (SELECT destination FROM link WHERE destination <> source)
                AND final_url NOT IN (SELECT final_url FROM page WHERE is_seed)
            GROUP BY final_url
            ORDER BY final_url";

        let has_sitemap = self.pages.count("SELECT 1 FROM page WHERE is_sitemap AND error IS NULL LIMIT 1", [])? > 0;
        let content = if !self.pages.has_links {
            note(self.why_no_links())
        } else if let Some(reason) = self.why_pages_are_unread() {
            note(format!("They cannot be known, because {reason}. A page that was not read may link to any other."))
        } else if has_sitemap {
            let cells = |(url, sitemap): (String, String)| Ok(vec![link(&url), link(&sitemap)]);
            let all_linked = "Every listed page has a link to it.";
            let orphans = self.query_table(orphans_sql, &["Page", "Listed in"], all_linked, cells)?;
            Html::from([orphans, self.note_on_unread_pages(orphans_sql)?])
        } else if self.settings.looks_for_sitemaps {
            note("This run found no sitemap that it could read.")
        } else {
            note("No sitemap was read. Set discover_sitemaps = true under [crawl].")
        };
        Ok(section("Orphan pages", "Pages that a sitemap lists, and that no other page links to.", content))
    }

    /// Returns why the run has not followed every link, if a limit has kept it from that.
    fn why_pages_are_unread(&self) -> Option<&'static str> {
        match self.run.finished {
            None => Some("the run is not finished"),
            Some((_, FinishReason::MaxPages)) => Some("max_pages cut the run short"),
            Some((_, FinishReason::MaxDuration)) => Some("max_duration cut the run short"),
            Some((_, FinishReason::Complete)) => {
                self.run.stats.skipped_links.0.contains_key(&SkipReason::Depth).then_some("max_depth left pages out")
            }
        }
    }

    /// Returns a warning if there are orphans, and pages that exist but could not be read.
    fn note_on_unread_pages(&self, orphans_sql: &str) -> Result<Html> {
        let sql = "SELECT DISTINCT final_url FROM page WHERE is_page AND fault IS NOT NULL AND ifnull(status, 0) NOT IN (404, 410)";
        let unread = self.pages.count(sql, [])?;
        if unread == 0 || self.pages.count(orphans_sql, [])? == 0 {
            return Ok(Html::default());
        }
        Ok(note(format!("{} could not be read, and may link to these.", counted(unread, "page"))))
    }

    fn why_no_links(&self) -> &'static str {
        if self.settings.keeps_links {
            "This run has kept no links, because it read no HTML or was made without keep_links."
        } else {
            "This run has kept no links. Set keep_links = true under [crawl], and run it again."
        }
    }

    /// Returns the section that lists the titles that several pages share. It can be called only once.
    pub fn duplicate_titles(&self) -> Result<Html> {
        // Pages that name the same canonical URL are one page.
        let with_identity = "
            CREATE TABLE titled AS
            SELECT title, url, ifnull(target, url) AS identity FROM title LEFT JOIN canonical USING (url) WHERE title <> ''";
        self.pages.execute(with_identity, [])?;
        self.pages.execute("CREATE INDEX titled_by_title ON titled (title)", [])?;
        let titles_sql =
            "SELECT title FROM titled GROUP BY title HAVING count(DISTINCT identity) > 1 ORDER BY count(*) DESC, title";
        let pages_sql = "
            SELECT iif(max(url = identity), identity, min(url)), '' FROM titled WHERE title = ? GROUP BY identity ORDER BY 1";

        let has_titles = self.pages.count("SELECT 1 FROM title LIMIT 1", [])? > 0;
        let content = if has_titles {
            let mut budget = LineBudget::default();
            let cells = |(title,): (String,)| Ok(vec![text(&title), self.page_list(pages_sql, &title, &mut budget)?]);
            self.query_table(titles_sql, &["Title", "Pages"], "Every page has a title of its own.", cells)?
        } else {
            note(self.why_no_links())
        };
        Ok(section("Duplicate titles", "Pages that name the same canonical URL count as one.", content))
    }

    /// Returns a table of the first rows of a query. `cells` turns one row of the query into one row of the table.
    fn query_table<T: FromRow>(
        &self,
        sql: &str,
        headings: &[&str],
        empty_message: &str,
        cells: impl FnMut(T) -> Result<Vec<Html>>,
    ) -> Result<Html> {
        let first_rows = self.pages.query(&format!("{sql} LIMIT {MAX_ROWS_PER_TABLE}"), [])?;
        let rows = first_rows.into_iter().map(cells).collect::<Result<_>>()?;
        Ok(table(headings, rows, self.pages.count(sql, [])?, empty_message))
    }

    /// Lists the pages that link to `url`. If no link to it is known, it lists the page that led to it.
    fn linking_pages(&self, url: &str, budget: &mut LineBudget) -> Result<Html> {
        let sql = "
            SELECT source, max(text) FROM link WHERE target = ?1 GROUP BY source
            UNION ALL
            SELECT DISTINCT ifnull(destination.final_url, parent), ''
            FROM page
            LEFT JOIN destination ON destination.url = parent
            WHERE page.url = ?1 AND parent IS NOT NULL AND NOT EXISTS (SELECT * FROM link WHERE target = ?1)";
        self.page_list(sql, url, budget)
    }

    /// Lists the pages of a query. It takes one parameter, and selects a URL and a link text, which may be empty.
    fn page_list(&self, sql: &str, parameter: &str, budget: &mut LineBudget) -> Result<Html> {
        let first_pages = format!("{sql} LIMIT {}", budget.max_lines());
        let mut items = Vec::new();
        for (url, link_text) in self.pages.query::<(String, String)>(&first_pages, [parameter])? {
            let mut item = link(&url);
            if !link_text.is_empty() {
                item.push(text(format!(" “{link_text}”")));
            }
            items.push(item);
        }
        Ok(budget.list(items, self.pages.count(sql, [parameter])?))
    }
}

/// Returns a line for each hop in a JSON list, with its status and the URL that it leads to.
fn redirect_chain(hops_json: &str, final_url: &str) -> Result<Html> {
    let hops: Vec<Redirect> = serde_json::from_str(hops_json)?;
    let mut steps = Vec::new();
    for (index, hop) in hops.iter().enumerate() {
        let target = match hops.get(index + 1) {
            Some(next_hop) => &next_hop.url,
            None => final_url,
        };
        // A survey's fallback from HTTPS to HTTP has no status.
        let reason = if hop.status == 0 { "no HTTPS → ".to_owned() } else { format!("{} → ", hop.status) };
        steps.push(Html::from([text(reason), link(target)]));
    }
    Ok(lines(steps))
}
