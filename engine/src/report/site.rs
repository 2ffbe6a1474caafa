//! The report's sections about pages and links, worked out in a scratch database.

use std::time::Duration;

use anyhow::Result;
use rusqlite::{Connection, Params, Row, params};

use super::MAX_ROWS;
use super::markup::{Html, PAGES_SHOWN, bars, element, first_of, lines, link, note, section, table, text};
use crate::store::scratch;
use crate::store::{Part, Runs};
use scrape_core::model::{Redirect, Source, fields};
use scrape_core::response::status_line;
use scrape_core::text::{counted, duration};

/// `is_page` leaves out sitemaps and what was only checked.
const SCHEMA: &str = "
    CREATE TABLE page (url, final_url, status, depth, parent, elapsed, error, detail, redirects, is_page, is_seed, is_listed);
    CREATE TABLE link (source, target, text, is_followed);
    CREATE TABLE title (url PRIMARY KEY, title);
    CREATE TABLE clicks (url PRIMARY KEY, clicks);";
const NEEDS_LINKS: &str = "This needs keep_links = true under [crawl].";
const MAX_CLICKS: i64 = 10;

pub struct Site {
    scratch: Connection,
    has_links: bool,
}

impl Site {
    pub fn load(runs: &dyn Runs, run: u32) -> Result<Self> {
        let mut site = Self { scratch: scratch::open(SCHEMA)?, has_links: false };
        runs.each_page(run, |page| {
            let (is_page, error) =
                (!page.source.is_sitemap() && page.source != Source::Check, page.error.map(<&str>::from));
            let redirects = (!page.redirects.is_empty()).then(|| serde_json::to_string(&page.redirects)).transpose()?;
            let [is_seed, is_listed] = [Source::Seed, Source::Listed].map(|source| page.source == source);
            let values = params![
                page.url,
                page.final_url,
                page.status,
                page.depth,
                page.parent,
                page.elapsed_ms as i64,
                error,
                page.detail,
                redirects,
                is_page,
                is_seed,
                is_listed
            ];
            site.run("INSERT INTO page VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", values)
        })?;
        let mut has_links = false;
        runs.each_chunk(run, &[Part::Links], |chunk| {
            for page in &chunk.links {
                has_links = true;
                site.run("INSERT OR IGNORE INTO title VALUES (?, ?)", params![page.url, page.title])?;
                for link in &page.links {
                    site.run(
                        "INSERT INTO link VALUES (?, ?, ?, ?)",
                        params![page.url, link.to, link.text, link.is_followed()],
                    )?;
                }
            }
            Ok(())
        })?;
        site.has_links = has_links;
        site.scratch.execute_batch(
            "CREATE INDEX page_by_url ON page (url); CREATE INDEX page_by_final_url ON page (final_url);
             CREATE INDEX link_by_target ON link (target); CREATE INDEX link_by_source ON link (source);",
        )?;
        if !has_links {
            runs.each_record(run, |record| {
                let fields = fields::of(&record.json)?;
                let Some((_, title)) = fields.iter().find(|(name, cell)| name == "title" && cell.0.starts_with('"'))
                else {
                    return Ok(());
                };
                site.run(
                    "INSERT OR IGNORE INTO title SELECT url, ? FROM page WHERE final_url = ?",
                    [title.text(), fields::url_in(&fields)],
                )
            })?;
        }
        Ok(site)
    }

    fn run(&self, sql: &str, values: impl Params) -> Result<()> {
        Ok(self.scratch.prepare_cached(sql)?.execute(values).map(drop)?)
    }

    fn rows<T: for<'a> TryFrom<&'a Row<'a>, Error = rusqlite::Error>>(
        &self,
        sql: &str,
        values: impl Params,
    ) -> Result<Vec<T>> {
        Ok(self.scratch.prepare_cached(sql)?.query_map(values, |row| row.try_into())?.collect::<Result<_, _>>()?)
    }

    fn count(&self, sql: &str, values: impl Params) -> Result<u64> {
        Ok(self
            .rows::<(i64,)>(&format!("SELECT count(*) FROM ({sql})"), values)?
            .first()
            .map_or(0, |(count,)| *count as u64))
    }

    /// A table with a row for each of the first that `sql` gives.
    fn listing<T>(
        &self,
        sql: &str,
        heads: &[&str],
        if_none: &str,
        cells: impl Fn(T) -> Result<Vec<Html>>,
    ) -> Result<Html>
    where
        T: for<'a> TryFrom<&'a Row<'a>, Error = rusqlite::Error>,
    {
        let rows = self.rows(&format!("{sql} LIMIT {MAX_ROWS}"), [])?.into_iter().map(cells).collect::<Result<_>>()?;
        Ok(table(heads, rows, self.count(sql, [])?, if_none))
    }

    /// The first few pages that `sql` gives for `value`, each with a remark, and how many more there are.
    fn some_pages(&self, sql: &str, value: &str) -> Result<Html> {
        let shown = self.rows::<(String, String)>(&format!("{sql} LIMIT {PAGES_SHOWN}"), [value])?;
        let line = |(url, remark): (String, String)| {
            [link(&url), text(if remark.is_empty() { remark } else { format!(" “{remark}”") })].into()
        };
        Ok(first_of(self.count(sql, [value])?, shown.into_iter().map(line)))
    }

    fn sources_of(&self, url: &str) -> Result<Html> {
        let linking = "SELECT source, max(text) FROM link WHERE target = ?1 GROUP BY source";
        let parent = "SELECT DISTINCT parent, '' FROM page WHERE url = ?1 AND parent IS NOT NULL AND NOT EXISTS (SELECT * FROM link WHERE target = ?1)";
        self.some_pages(&format!("{linking} UNION ALL {parent}"), url)
    }

    pub fn response_time(&self, share: f64) -> Result<String> {
        const TIMES: &str = "SELECT elapsed FROM page WHERE status IS NOT NULL ORDER BY elapsed";
        let skipped = ((self.count(TIMES, [])? as f64 * share).ceil() as i64 - 1).max(0);
        let time = self.rows::<(i64,)>(&format!("{TIMES} LIMIT 1 OFFSET ?"), [skipped])?.pop();
        Ok(time.map_or("–".to_owned(), |(time,)| duration(Duration::from_millis(time as u64))))
    }

    pub fn statuses(&self) -> Result<Html> {
        let sql = "SELECT status, nullif(error, 'http'), count(*) FROM page GROUP BY 1, 2 ORDER BY 3 DESC LIMIT 20";
        let bar = |row: (Option<u16>, Option<String>, i64)| match row {
            (_, Some(error), count) if error == "robots" => ("Barred by robots.txt".to_owned(), count as u64, "warn"),
            (_, Some(error), count) => (format!("Failed: {}", error.replace('_', " ")), count as u64, "bad"),
            (status, None, count) => (
                status_line(status.unwrap_or(0)),
                count as u64,
                if matches!(status, Some(200..=299 | 304)) { "good" } else { "bad" },
            ),
        };
        Ok(section(
            "Responses",
            "With those for sitemaps and checked links.",
            bars(&self.rows(sql, [])?.into_iter().map(bar).collect::<Vec<_>>()),
        ))
    }

    pub fn response_times(&self) -> Result<Html> {
        const EDGES: [i64; 7] = [0, 100, 250, 500, 1000, 3000, i64::MAX];
        let bar = |edges: &[i64]| {
            let [from, to] = [edges[0], edges[1]].map(|edge| duration(Duration::from_millis(edge as u64)));
            let label = if edges[0] == 0 {
                format!("Under {to}")
            } else if edges[1] == i64::MAX {
                format!("Over {from}")
            } else {
                format!("{from} to {to}")
            };
            let count = self.count(
                "SELECT 1 FROM page WHERE status IS NOT NULL AND elapsed >= ? AND elapsed < ?",
                [edges[0], edges[1]],
            )?;
            Ok((label, count, if edges[0] >= 1000 { "warn" } else { "plain" }))
        };
        Ok(section("Response times", "", bars(&EDGES.windows(2).map(bar).collect::<Result<Vec<_>>>()?)))
    }

    pub fn broken_links(&self) -> Result<Html> {
        let sql = "SELECT url, max(detail) FROM page WHERE error NOT IN ('robots', 'plugin', 'blocked') GROUP BY url
            ORDER BY (SELECT count(*) FROM link WHERE target = url) DESC, url";
        let row = |(url, detail): (String, String)| {
            Ok(vec![link(&url), element("span", "bad", text(detail)), self.sources_of(&url)?])
        };
        let about = if self.has_links {
            ""
        } else {
            "Only the first page that led to each is known. For all of them, set keep_links = true."
        };
        Ok(section(
            "Broken links",
            about,
            self.listing(sql, &["Address", "What happened", "Linked from"], "No link is broken.", row)?,
        ))
    }

    pub fn redirects(&self) -> Result<Html> {
        let sql = "SELECT DISTINCT url, final_url, redirects FROM page WHERE redirects IS NOT NULL ORDER BY json_array_length(redirects) DESC, url";
        let row = |(url, end, hops): (String, String, String)| {
            let hops: Vec<Redirect> = serde_json::from_str(&hops)?;
            let targets = hops.iter().skip(1).map(|hop| &hop.url).chain([&end]);
            // A survey's step from HTTPS to HTTP has no status.
            let why = |status| if status == 0 { "no HTTPS → ".to_owned() } else { format!("{status} → ") };
            let chain = hops.iter().zip(targets).map(|(hop, target)| [text(why(hop.status)), link(target)].into());
            Ok(vec![link(&url), lines(chain), self.sources_of(&url)?])
        };
        Ok(section(
            "Redirects",
            "The longest chains come first.",
            self.listing(sql, &["Address", "Leads to", "Linked from"], "Nothing redirects.", row)?,
        ))
    }

    /// A sitemap puts every page at depth 0, so the links are walked from the seeds where they are known.
    pub fn click_depths(&self) -> Result<Html> {
        if self.has_links {
            self.run("CREATE INDEX clicks_by_count ON clicks (clicks)", [])?;
            self.run("INSERT OR IGNORE INTO clicks SELECT url, 0 FROM page WHERE is_seed", [])?;
            let step = "INSERT OR IGNORE INTO clicks SELECT target, ?1 + 1 FROM clicks JOIN link ON source = url WHERE clicks = ?1 AND is_followed";
            let mut clicks = 0;
            while self.scratch.prepare_cached(step)?.execute([clicks])? > 0 {
                clicks += 1;
            }
        } else {
            self.run("INSERT OR IGNORE INTO clicks SELECT url, depth FROM page WHERE is_page", [])?;
        }
        let sql = "SELECT min(clicks, ?), count(*) FROM page LEFT JOIN clicks USING (url) WHERE is_page AND error IS NULL GROUP BY 1 ORDER BY 1 NULLS LAST";
        let bar = |(clicks, count): (Option<i64>, i64)| match clicks {
            None => ("No way there".to_owned(), count as u64, "warn"),
            Some(MAX_CLICKS) => (format!("{MAX_CLICKS} or more"), count as u64, "warn"),
            Some(clicks) => (counted(clicks as u64, "click"), count as u64, "plain"),
        };
        let about = if self.has_links {
            "How far each page is from the start."
        } else {
            "How far each page is from the start or a sitemap."
        };
        Ok(section("Click depth", about, bars(&self.rows(sql, [MAX_CLICKS])?.into_iter().map(bar).collect::<Vec<_>>())))
    }

    pub fn orphans(&self) -> Result<Html> {
        let sql = "SELECT url, parent FROM page listed WHERE is_listed AND error IS NULL AND NOT EXISTS (
            SELECT * FROM page way JOIN link ON target = way.url WHERE way.final_url = listed.final_url AND source <> listed.url) ORDER BY url";
        let row = |(url, sitemap): (String, String)| Ok(vec![link(&url), link(&sitemap)]);
        let inside = match (
            self.has_links,
            self.count("SELECT 1 FROM page WHERE NOT is_page AND error IS NULL AND depth = 0", [])?,
        ) {
            (false, _) => note(NEEDS_LINKS),
            (_, 0) => note("No sitemap was read. Set discover_sitemaps = true under [crawl]."),
            _ => self.listing(sql, &["Page", "Listed in"], "Every listed page has a link to it.", row)?,
        };
        Ok(section("Orphan pages", "Pages that a sitemap lists, and that no other page links to.", inside))
    }

    pub fn duplicate_titles(&self) -> Result<Html> {
        self.run("CREATE INDEX title_by_title ON title (title)", [])?;
        let sql = "SELECT title FROM title JOIN page USING (url) WHERE title <> '' GROUP BY title HAVING count(DISTINCT final_url) > 1 ORDER BY count(*) DESC, title";
        let pages = "SELECT DISTINCT final_url, '' FROM title JOIN page USING (url) WHERE title = ? ORDER BY 1";
        let row = |(title,): (String,)| Ok(vec![text(&title), self.some_pages(pages, &title)?]);
        let inside = match self.count("SELECT 1 FROM title LIMIT 1", [])? {
            0 => note(NEEDS_LINKS),
            _ => self.listing(sql, &["Title", "Pages"], "Every page has a title of its own.", row)?,
        };
        Ok(section("Duplicate titles", "", inside))
    }
}
