//! Loads a run's pages, links and titles into a scratch database, so that a report on any run takes bounded memory.

use anyhow::Result;
use rusqlite::{Connection, Params, Row, params};
use scrape_core::model::{PageEntry, PageLinks, Record, Source, fields};

use crate::store::{Part, Runs, scratch};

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
    CREATE TABLE clicks (url PRIMARY KEY, clicks);";

/// These are built after the rows are loaded, which is faster than updating them for each row.
const INDEXES: &str = "
    CREATE INDEX page_by_url ON page (url);
    CREATE INDEX page_by_final_url ON page (final_url);
    CREATE INDEX link_by_target ON link (target);
    CREATE INDEX link_by_source ON link (source);";

/// A type that a query's row converts to, such as a tuple of its columns.
pub trait FromRow: for<'a> TryFrom<&'a Row<'a>, Error = rusqlite::Error> {}

impl<T: for<'a> TryFrom<&'a Row<'a>, Error = rusqlite::Error>> FromRow for T {}

/// One run's pages, ready to be queried.
pub struct PageDatabase {
    scratch: Connection,
    /// Whether the run kept its links. If it did not, the `link` table is empty.
    pub has_links: bool,
}

impl PageDatabase {
    /// Fills every table except `clicks`, for which there is [`Self::compute_click_depths`].
    pub fn load(runs: &dyn Runs, run: u32) -> Result<Self> {
        let mut database = Self { scratch: scratch::open(SCHEMA)?, has_links: false };
        runs.each_page(run, |page| database.add_page(&page))?;
        runs.each_chunk(run, &[Part::Links], |chunk| {
            for page in &chunk.links {
                database.add_links(page)?;
            }
            Ok(())
        })?;
        database.scratch.execute_batch(INDEXES)?;

        // Titles are stored with the links. Without those, the `title` fields of records stand in for them.
        if !database.has_links {
            runs.each_record(run, |record| database.add_record_title(&record))?;
        }
        Ok(database)
    }

    fn add_page(&self, page: &PageEntry) -> Result<()> {
        let redirects = if page.redirects.is_empty() { None } else { Some(serde_json::to_string(&page.redirects)?) };
        let is_page = !page.source.is_sitemap() && page.source != Source::Check;
        let is_seed = page.source == Source::Seed;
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
            let sql = "INSERT OR IGNORE INTO title SELECT url, ? FROM page WHERE final_url = ?";
            self.execute(sql, [title.text(), fields::record_url(&fields)])?;
        }
        Ok(())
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
        Ok(self.scratch.prepare_cached(sql)?.execute(values)?)
    }

    /// Returns all the rows of a query.
    pub fn query<T: FromRow>(&self, sql: &str, values: impl Params) -> Result<Vec<T>> {
        let mut statement = self.scratch.prepare_cached(sql)?;
        let rows = statement.query_map(values, |row| row.try_into())?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    /// Returns the number of rows that a query gives.
    pub fn count(&self, sql: &str, values: impl Params) -> Result<u64> {
        let mut statement = self.scratch.prepare_cached(&format!("SELECT count(*) FROM ({sql})"))?;
        let count: i64 = statement.query_row(values, |row| row.get(0))?;
        Ok(count as u64)
    }
}
