//! Loads a run's pages, links and titles into a scratch database, so that a report on any run takes bounded memory.
//!
//! Any number of pages may share a URL or a final URL, so no query may read those pages once for each of them.

use anyhow::Result;
use rusqlite::{Params, params};
use scrape_core::model::{PageEntry, PageLinks, Record, Source, fields};
use scrape_core::policy::fingerprinter::Fingerprinter;
use url::Url;

use crate::store::scratch::{FromRow, Scratch};
use crate::store::{Part, Runs};

const SCHEMA: &str = "
    CREATE TABLE page (
        url,
        final_url,
        status,
        depth,
        parent,
        elapsed,    -- in milliseconds
        error,
        detail,
        redirects,  -- a JSON array, or null if there were none
        is_page,    -- false for sitemaps, and for links that were only checked
        is_seed,
        is_listed   -- whether a sitemap listed the page
    );
    CREATE TABLE link (source, target, text, is_followed);
    CREATE TABLE title (url PRIMARY KEY, title);
    CREATE TABLE record_title (final_url PRIMARY KEY, title);
    CREATE TABLE fingerprint (fingerprint INTEGER PRIMARY KEY, url);
    CREATE TABLE other_spelling (spelling PRIMARY KEY, url);
    CREATE TABLE clicks (url PRIMARY KEY, clicks);";

/// These are built after the rows are loaded, which is faster than updating them for each row.
const INDEXES: &str = "
    CREATE INDEX page_by_url ON page (url);
    CREATE INDEX link_by_target ON link (target);
    CREATE INDEX link_by_source ON link (source);";

/// One run's pages, ready to be queried.
pub struct PageDatabase {
    scratch: Scratch,
    /// Whether the run kept its links. If it did not, the `link` table is empty.
    pub has_links: bool,
}

impl PageDatabase {
    /// Fills every table except `clicks`, for which there is [`Self::compute_click_depths`].
    ///
    /// `fingerprinter` says which URLs the crawl takes for the same page.
    pub fn load(runs: &dyn Runs, run: u32, fingerprinter: &Fingerprinter) -> Result<Self> {
        let mut database = Self { scratch: Scratch::open(SCHEMA)?, has_links: false };
        runs.each_page(run, |page| database.add_page(&page))?;
        runs.each_chunk(run, &[Part::Links], |chunk| {
            for page in &chunk.links {
                database.add_links(page)?;
            }
            Ok(())
        })?;
        database.scratch.execute_batch(INDEXES)?;

        if database.has_links {
            database.point_links_at_logged_urls(fingerprinter)?;
        } else {
            // Titles are stored with the links. Without those, the `title` fields of records stand in for them.
            runs.each_record(run, |record| database.add_record_title(&record))?;
            let sql = "INSERT OR IGNORE INTO title SELECT url, title FROM page JOIN record_title USING (final_url)";
            database.execute(sql, [])?;
        }
        Ok(database)
    }

    fn add_page(&self, page: &PageEntry) -> Result<()> {
        let redirects = if page.redirects.is_empty() { None } else { Some(serde_json::to_string(&page.redirects)?) };
        let is_page = !page.source.is_sitemap() && page.source != Source::Check;
        let is_seed = page.source.is_seed();
        let is_listed = page.source == Source::Listed;
        let values = params![
            page.url,
            page.final_url,
            page.status,
            page.depth,
            page.parent,
            page.elapsed_ms as i64,
            page.error.map(<&str>::from),
            page.detail,
            redirects,
            is_page,
            is_seed,
            is_listed,
        ];
        self.execute("INSERT INTO page VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", values)?;
        Ok(())
    }

    fn add_links(&mut self, page: &PageLinks) -> Result<()> {
        self.has_links = true;
        self.execute("INSERT OR IGNORE INTO title VALUES (?, ?)", params![page.url, page.title])?;
        for link in &page.links {
            let values = params![page.url, link.to, link.text, link.is_followed()];
            self.execute("INSERT INTO link VALUES (?, ?, ?, ?)", values)?;
        }
        Ok(())
    }

    /// Takes a record's `title` field for the title of its page, if it is text and the page has no title yet.
    fn add_record_title(&self, record: &Record) -> Result<()> {
        let fields = fields::parse(&record.json)?;
        if let Some((_, title)) = fields.iter().find(|(name, cell)| name == "title" && cell.0.starts_with('"')) {
            let sql = "INSERT OR IGNORE INTO record_title VALUES (?, ?)";
            self.execute(sql, [fields::record_url(&fields), title.text()])?;
        }
        Ok(())
    }

    /// Changes each link that spells a page's URL in another way, as with an ignored parameter, to the logged URL.
    fn point_links_at_logged_urls(&self, fingerprinter: &Fingerprinter) -> Result<()> {
        let fingerprint = |url: &str| Url::parse(url).ok().map(|url| fingerprinter.for_link(&url).0 as i64);

        self.scratch.each_row("SELECT DISTINCT url FROM page", [], |row| {
            let url: String = row.get(0)?;
            if let Some(fingerprint) = fingerprint(&url) {
                self.execute("INSERT OR IGNORE INTO fingerprint VALUES (?, ?)", params![fingerprint, url])?;
            }
            Ok(())
        })?;

        self.scratch.each_row("SELECT target FROM link EXCEPT SELECT url FROM page", [], |row| {
            let target: String = row.get(0)?;
            let sql = "INSERT INTO other_spelling SELECT ?, url FROM fingerprint WHERE fingerprint = ?";
            self.execute(sql, params![target, fingerprint(&target)])?;
            Ok(())
        })?;

        self.scratch.execute_batch(
            "UPDATE link
             SET target = (SELECT url FROM other_spelling WHERE spelling = target)
             WHERE target IN (SELECT spelling FROM other_spelling)",
        )
    }

    /// Fills the `clicks` table with each page's distance from the start.
    ///
    /// A sitemap puts every page at depth 0. So if the links are known, they are searched breadth first from the seeds.
    pub fn compute_click_depths(&self) -> Result<()> {
        if !self.has_links {
            self.execute("INSERT OR IGNORE INTO clicks SELECT url, depth FROM page WHERE is_page", [])?;
            return Ok(());
        }

        self.execute("CREATE INDEX clicks_by_count ON clicks (clicks)", [])?;
        self.execute("INSERT OR IGNORE INTO clicks SELECT url, 0 FROM page WHERE is_seed", [])?;
        let add_next_level = "
            INSERT OR IGNORE INTO clicks
            SELECT target, ?1 + 1
            FROM clicks
            JOIN link ON source = url
            WHERE clicks = ?1 AND is_followed";
        let mut level = 0;
        while self.execute(add_next_level, [level])? > 0 {
            level += 1;
        }
        Ok(())
    }

    /// Runs a statement, and returns the number of rows that it changed.
    pub fn execute(&self, sql: &str, values: impl Params) -> Result<usize> {
        self.scratch.execute(sql, values)
    }

    /// Returns all the rows of a query.
    pub fn query<T: FromRow>(&self, sql: &str, values: impl Params) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        self.scratch.each_row(sql, values, |row| {
            rows.push(row.try_into()?);
            Ok(())
        })?;
        Ok(rows)
    }

    /// Returns the number of rows that a query gives.
    pub fn count(&self, sql: &str, values: impl Params) -> Result<u64> {
        let sql = format!("SELECT count(*) FROM ({sql})");
        let (count,): (i64,) = self.scratch.first_row(&sql, values)?.unwrap_or_default();
        Ok(count as u64)
    }
}
