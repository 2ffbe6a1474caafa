//! The report's sections about pages and links. Each is a query on the [`PageDatabase`], and shows a limited number of
//! rows.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;
use scrape_core::model::Redirect;
use scrape_core::response::status_line;
use scrape_core::text::{counted, duration};

use super::MAX_ROWS_PER_TABLE;
use super::charts::{Bar, Tone, bar_chart};
use super::markup::{Html, PAGES_PER_CELL, element, lines, link, note, section, table, text, truncated_lines};
use super::page_database::PageDatabase;
use crate::store::scratch::FromRow;

const NEEDS_LINKS: &str = "This needs keep_links = true under [crawl].";
const MAX_STATUS_BARS: i64 = 20;
/// Pages that are this many clicks or more from the start share one bar.
const MAX_CLICKS: i64 = 10;
/// The boundaries between the bars of the chart of response times.
const TIME_BOUNDARIES_MS: [i64; 7] = [0, 100, 250, 500, 1000, 3000, i64::MAX];
/// The bars from this time upwards are shown as warnings.
const SLOW_RESPONSE_MS: i64 = 1000;

/// Formats the time within which `share` of the responses arrived, or a dash if there were none.
pub fn response_time(pages: &PageDatabase, share: f64) -> Result<String> {
    let sql = "SELECT elapsed FROM page WHERE status IS NOT NULL ORDER BY elapsed";
    let rank = (pages.count(sql, [])? as f64 * share).ceil() as i64;
    let offset = (rank - 1).max(0);

    let times: Vec<(i64,)> = pages.query(&format!("{sql} LIMIT 1 OFFSET ?"), [offset])?;
    match times.first() {
        Some(&(milliseconds,)) => Ok(format_milliseconds(milliseconds)),
        None => Ok("–".to_owned()),
    }
}

/// Returns the section that charts the most common statuses and errors.
pub fn statuses(pages: &PageDatabase) -> Result<Html> {
    // An `http` error is shown as its status.
    let sql = format!(
        "SELECT status, nullif(error, 'http'), count(*)
         FROM page
         GROUP BY 1, 2
         ORDER BY 3 DESC
         LIMIT {MAX_STATUS_BARS}"
    );
    let mut bars = Vec::new();
    for (status, error, count) in pages.query::<(Option<u16>, Option<String>, i64)>(&sql, [])? {
        bars.push(status_bar(status, error.as_deref(), count as u64));
    }
    Ok(section("Responses", "With those for sitemaps and checked links.", bar_chart(&bars)))
}

fn status_bar(status: Option<u16>, error: Option<&str>, count: u64) -> Bar {
    match error {
        Some("robots") => Bar { label: "Disallowed by robots.txt".to_owned(), count, tone: Tone::Warn },
        Some(error) => Bar { label: format!("Failed: {}", error.replace('_', " ")), count, tone: Tone::Bad },
        None => {
            let tone = if matches!(status, Some(200..=299 | 304)) { Tone::Good } else { Tone::Bad };
            Bar { label: status_line(status.unwrap_or(0)), count, tone }
        }
    }
}

/// Returns the section with a histogram of response times.
pub fn response_times(pages: &PageDatabase) -> Result<Html> {
    let sql = "SELECT 1 FROM page WHERE status IS NOT NULL AND elapsed >= ? AND elapsed < ?";
    let mut bars = Vec::new();
    for boundaries in TIME_BOUNDARIES_MS.windows(2) {
        let from = boundaries[0];
        let to = boundaries[1];
        let label = if from == 0 {
            format!("Under {}", format_milliseconds(to))
        } else if to == i64::MAX {
            format!("Over {}", format_milliseconds(from))
        } else {
            format!("{} to {}", format_milliseconds(from), format_milliseconds(to))
        };
        let tone = if from >= SLOW_RESPONSE_MS { Tone::Warn } else { Tone::Plain };
        bars.push(Bar { label, count: pages.count(sql, [from, to])?, tone });
    }
    Ok(section("Response times", "", bar_chart(&bars)))
}

/// Returns the section that lists the URLs that failed, starting with those that have the most links to them.
pub fn broken_links(pages: &PageDatabase) -> Result<Html> {
    // These three errors come from the crawl's own rules or plugins, and do not mean that the link is broken.
    let sql = "
        SELECT url, max(detail)
        FROM page
        WHERE error NOT IN ('robots', 'plugin', 'blocked')
        GROUP BY url
        ORDER BY (SELECT count(*) FROM link WHERE target = url) DESC, url";
    let headings = ["Address", "What happened", "Linked from"];
    let content = query_table(pages, sql, &headings, "No link is broken.", |(url, detail): (String, String)| {
        Ok(vec![link(&url), element("span", "bad", text(detail)), linking_pages(pages, &url)?])
    })?;

    let description = if pages.has_links {
        ""
    } else {
        "Only the first page that led to each is known. For all of them, set keep_links = true."
    };
    Ok(section("Broken links", description, content))
}

/// Returns the section that lists the URLs that redirect.
pub fn redirects(pages: &PageDatabase) -> Result<Html> {
    let sql = "
        SELECT DISTINCT url, final_url, redirects
        FROM page
        WHERE redirects IS NOT NULL
        ORDER BY json_array_length(redirects) DESC, url";
    let headings = ["Address", "Leads to", "Linked from"];
    // Requests that share a URL may lead to different pages, and each of those is a row.
    let mut linked_from: HashMap<String, Html> = HashMap::new();
    let cells = |(url, final_url, redirects_json): (String, String, String)| {
        let hops: Vec<Redirect> = serde_json::from_str(&redirects_json)?;
        if !linked_from.contains_key(&url) {
            linked_from.insert(url.clone(), linking_pages(pages, &url)?);
        }
        Ok(vec![link(&url), redirect_chain(&hops, &final_url), linked_from[&url].clone()])
    };
    let content = query_table(pages, sql, &headings, "Nothing redirects.", cells)?;
    Ok(section("Redirects", "The longest chains come first.", content))
}

/// Returns a line for each hop, with its status and the URL that it leads to.
fn redirect_chain(hops: &[Redirect], final_url: &str) -> Html {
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
    lines(steps)
}

/// Returns the section that charts how many clicks it takes to reach each page. It can be called only once.
pub fn click_depths(pages: &PageDatabase) -> Result<Html> {
    pages.compute_click_depths()?;
    let sql = "
        SELECT min(clicks, ?), count(*)
        FROM page
        LEFT JOIN clicks USING (url)
        WHERE is_page AND error IS NULL
        GROUP BY 1
        ORDER BY 1 NULLS LAST";

    let mut bars = Vec::new();
    for (clicks, count) in pages.query::<(Option<i64>, i64)>(sql, [MAX_CLICKS])? {
        let count = count as u64;
        bars.push(match clicks {
            None => Bar { label: "No way there".to_owned(), count, tone: Tone::Warn },
            Some(MAX_CLICKS) => Bar { label: format!("{MAX_CLICKS} or more"), count, tone: Tone::Warn },
            Some(clicks) => Bar { label: counted(clicks as u64, "click"), count, tone: Tone::Plain },
        });
    }

    let description = if pages.has_links {
        "How far each page is from the start."
    } else {
        "How far each page is from the start or a sitemap."
    };
    Ok(section("Click depth", description, bar_chart(&bars)))
}

/// Returns the section that lists the pages that a sitemap lists, but that no other page links to.
pub fn orphans(pages: &PageDatabase) -> Result<Html> {
    let sitemaps_sql = "SELECT 1 FROM page WHERE NOT is_page AND error IS NULL AND depth = 0";
    // A link counts if it leads to the page under any URL that ends there. The first and the last of the pages that
    // link to it are enough to show whether any of them is another page.
    let orphans_sql = "
        WITH
            by_target AS (
                SELECT target, min(source) AS first_source, max(source) AS last_source FROM link GROUP BY target
            ),
            by_final_url AS (
                SELECT final_url, min(first_source) AS first_source, max(last_source) AS last_source
                FROM by_target
                JOIN page ON url = target
                GROUP BY final_url
            )
        SELECT url, parent
        FROM page
        LEFT JOIN by_final_url USING (final_url)
        WHERE is_listed AND error IS NULL AND (first_source IS NULL OR (first_source = url AND last_source = url))
        ORDER BY url";

    let content = if !pages.has_links {
        note(NEEDS_LINKS)
    } else if pages.count(sitemaps_sql, [])? == 0 {
        note("No sitemap was read. Set discover_sitemaps = true under [crawl].")
    } else {
        let cells = |(url, sitemap): (String, String)| Ok(vec![link(&url), link(&sitemap)]);
        query_table(pages, orphans_sql, &["Page", "Listed in"], "Every listed page has a link to it.", cells)?
    };
    Ok(section("Orphan pages", "Pages that a sitemap lists, and that no other page links to.", content))
}

/// Returns the section that lists the titles that several pages share. It can be called only once.
pub fn duplicate_titles(pages: &PageDatabase) -> Result<Html> {
    pages.execute("CREATE INDEX title_by_title ON title (title)", [])?;
    let titles_sql = "
        SELECT title
        FROM title
        JOIN page USING (url)
        WHERE title <> ''
        GROUP BY title
        HAVING count(DISTINCT final_url) > 1
        ORDER BY count(*) DESC, title";
    let pages_sql = "SELECT DISTINCT final_url, '' FROM title JOIN page USING (url) WHERE title = ? ORDER BY 1";

    let has_titles = pages.count("SELECT 1 FROM title LIMIT 1", [])? > 0;
    let content = if has_titles {
        let cells = |(title,): (String,)| Ok(vec![text(&title), page_list(pages, pages_sql, &title)?]);
        query_table(pages, titles_sql, &["Title", "Pages"], "Every page has a title of its own.", cells)?
    } else {
        note(NEEDS_LINKS)
    };
    Ok(section("Duplicate titles", "", content))
}

/// Returns a table of the first rows of a query. `cells` turns one row of the query into one row of the table.
fn query_table<T: FromRow>(
    pages: &PageDatabase,
    sql: &str,
    headings: &[&str],
    empty_message: &str,
    cells: impl FnMut(T) -> Result<Vec<Html>>,
) -> Result<Html> {
    let first_rows = pages.query(&format!("{sql} LIMIT {MAX_ROWS_PER_TABLE}"), [])?;
    let rows = first_rows.into_iter().map(cells).collect::<Result<_>>()?;
    Ok(table(headings, rows, pages.count(sql, [])?, empty_message))
}

/// Lists the pages that link to `url`. If no link to it is known, it lists the page that led to it.
fn linking_pages(pages: &PageDatabase, url: &str) -> Result<Html> {
    let sql = "
        SELECT source, max(text) FROM link WHERE target = ?1 GROUP BY source
        UNION ALL
        SELECT DISTINCT parent, ''
        FROM page
        WHERE url = ?1 AND parent IS NOT NULL AND NOT EXISTS (SELECT * FROM link WHERE target = ?1)";
    page_list(pages, sql, url)
}

/// Lists the first few pages of a query, and counts the others. The query takes one parameter, and selects a URL and a
/// link text, which may be empty.
fn page_list(pages: &PageDatabase, sql: &str, parameter: &str) -> Result<Html> {
    let mut items = Vec::new();
    for (url, link_text) in pages.query::<(String, String)>(&format!("{sql} LIMIT {PAGES_PER_CELL}"), [parameter])? {
        let mut item = link(&url);
        if !link_text.is_empty() {
            item.push(text(format!(" “{link_text}”")));
        }
        items.push(item);
    }
    Ok(truncated_lines(items, pages.count(sql, [parameter])?))
}

fn format_milliseconds(milliseconds: i64) -> String {
    duration(Duration::from_millis(milliseconds as u64))
}
