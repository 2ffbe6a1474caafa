//! Loads a run's pages, links and titles into a scratch database, so that a report on any run takes bounded memory.
//!
//! Any number of pages may share a URL or a final URL, so no query may read those pages once for each of them.

use anyhow::Result;
use rusqlite::{Params, params};
use scrape_core::model::{LinkFault, PageEntry, Record, Source, fields};
use scrape_core::policy::fingerprinter::Fingerprinter;
use url::Url;

use crate::store::Runs;
use crate::store::links::LinkingPage;
use crate::store::scratch::{FromRow, Scratch};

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
        fault,      -- 'broken', 'unchecked', or null if a link to the page works
        redirects,  -- a JSON array, or null if there were none
        is_page,    -- false for sitemaps, and for links that were only checked
        is_sitemap,
        is_seed,
        is_listed   -- whether a sitemap listed the page
    );
    CREATE TABLE link (
        source,       -- the final URL of the page that has the link
        target,       -- the URL as the page log spells it
        destination,  -- where the target leads after any redirects
        text,
        is_followed
    );
    -- Where each URL that has been requested leads, including those in the middle or at the end of a redirect.
    CREATE TABLE destination (url PRIMARY KEY, final_url);
    -- These three are by final URL.
    CREATE TABLE title (url PRIMARY KEY, title);
    CREATE TABLE canonical (url PRIMARY KEY, target);
    CREATE TABLE clicks (url PRIMARY KEY, clicks);
    -- The first title among each page's records of each kind, and how many of those records have one.
    CREATE TABLE record_title (url, kind, title, count, PRIMARY KEY (url, kind));
    CREATE TABLE fingerprint (fingerprint INTEGER PRIMARY KEY, url);
    CREATE TABLE other_spelling (spelling PRIMARY KEY, url);";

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
    pub fn load(runs: &dyn Runs, run: u32, fingerprinter: &Fingerprinter, has_seo_records: bool) -> Result<Self> {
        let mut database = Self { scratch: Scratch::open(SCHEMA)?, has_links: false };
        runs.each_page(run, |page| database.add_page(&page))?;
        runs.each_linking_page(run, |page| database.add_links(&page))?;
        if has_seo_records || !database.has_links {
            runs.each_record(run, |record| database.add_record(&record))?;
            // Several titles of one kind are those of a list's items, and not the page's.
            let sql = "INSERT OR IGNORE INTO title SELECT url, title FROM record_title WHERE count = 1 ORDER BY rowid";
            database.execute(sql, [])?;
        }
        database.resolve_targets(fingerprinter)?;
        database.start_at_home_pages_if_no_seed()?;
        database.scratch.execute_batch(INDEXES)?;
        Ok(database)
    }

    fn add_page(&self, page: &PageEntry) -> Result<()> {
        let redirects = if page.redirects.is_empty() { None } else { Some(serde_json::to_string(&page.redirects)?) };
        let fault = page.link_fault().map(|fault| match fault {
            LinkFault::Broken => "broken",
            LinkFault::Unchecked => "unchecked",
        });
        let values = params![
            page.url,
            page.final_url,
            page.status,
            page.depth,
            page.parent,
            page.elapsed_ms as i64,
            page.error.map(<&str>::from),
            page.detail,
            fault,
            redirects,
            !page.source.is_sitemap() && page.source != Source::Check,
            page.source.is_sitemap(),
            page.source.is_seed(),
            page.source == Source::Listed,
        ];
        self.execute("INSERT INTO page VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", values)?;

        // Many pages may pass through one URL, so what a request for that URL itself has given counts more.
        self.execute("INSERT OR REPLACE INTO destination VALUES (?, ?)", [&page.url, &page.final_url])?;
        if let Some((_, later_hops)) = page.redirects.split_first() {
            for url in later_hops.iter().map(|hop| &hop.url).chain([&page.final_url]) {
                self.execute("INSERT OR IGNORE INTO destination VALUES (?, ?)", [url, &page.final_url])?;
            }
        }
        Ok(())
    }

    fn add_links(&mut self, page: &LinkingPage) -> Result<()> {
        self.has_links = true;
        self.execute("INSERT OR IGNORE INTO title VALUES (?, ?)", params![page.url, page.title])?;
        if let Some(canonical) = &page.canonical {
            self.execute("INSERT OR IGNORE INTO canonical VALUES (?, ?)", [&page.url, canonical])?;
        }
        for link in &page.links {
            let values = params![page.url, link.to, link.text, link.is_followed()];
            self.execute("INSERT INTO link VALUES (?, ?, NULL, ?, ?)", values)?;
        }
        Ok(())
    }

    /// Takes a page's title and canonical URL from a record's fields, unless they were stored with its links. Only an
    /// `seo` record knows of a canonical URL that came in a header.
    fn add_record(&self, record: &Record) -> Result<()> {
        let fields = fields::parse(&record.json)?;
        let url = fields::record_url(&fields);
        for (name, value) in fields.iter().filter(|(_, value)| value.0.starts_with('"')) {
            if name == "title" && !self.has_links {
                let sql = "INSERT INTO record_title VALUES (?, ?, ?, 1) ON CONFLICT DO UPDATE SET count = count + 1";
                self.execute(sql, [&*url, &record.kind, &value.text()])?;
            } else if name == "canonical" {
                self.execute("INSERT OR IGNORE INTO canonical VALUES (?, ?)", [&url, &value.text()])?;
            }
        }
        Ok(())
    }

    /// Finds where each link and canonical URL leads. One that spells a URL in another way, as with an ignored
    /// parameter, is first changed to the logged URL.
    fn resolve_targets(&self, fingerprinter: &Fingerprinter) -> Result<()> {
        let fingerprint = |url: &str| Url::parse(url).ok().map(|url| fingerprinter.for_link(&url).0 as i64);

        // A URL that was requested itself comes before one that a redirect has led to.
        self.scratch.each_row("SELECT url FROM destination ORDER BY url NOT IN (SELECT url FROM page)", [], |row| {
            let url: String = row.get(0)?;
            if let Some(fingerprint) = fingerprint(&url) {
                self.execute("INSERT OR IGNORE INTO fingerprint VALUES (?, ?)", params![fingerprint, url])?;
            }
            Ok(())
        })?;

        let unknown_targets =
            "SELECT target FROM link UNION SELECT target FROM canonical EXCEPT SELECT url FROM destination";
        self.scratch.each_row(unknown_targets, [], |row| {
            let target: String = row.get(0)?;
            let sql = "INSERT INTO other_spelling SELECT ?, url FROM fingerprint WHERE fingerprint = ?";
            self.execute(sql, params![target, fingerprint(&target)])?;
            Ok(())
        })?;

        self.scratch.execute_batch(
            "UPDATE link SET target = url FROM other_spelling WHERE spelling = target;
             UPDATE link SET destination = final_url FROM destination WHERE url = target;
             UPDATE canonical SET target = other_spelling.url FROM other_spelling WHERE spelling = target;
             UPDATE canonical SET target = final_url FROM destination WHERE destination.url = target;
             DELETE FROM canonical WHERE target IN (SELECT final_url FROM page WHERE fault = 'broken');",
        )
    }

    /// Takes each site's home page for a seed, if the crawl has started from sitemaps alone.
    fn start_at_home_pages_if_no_seed(&self) -> Result<()> {
        if self.count("SELECT 1 FROM page WHERE is_seed AND is_page LIMIT 1", [])? == 0 {
            // The URL of a home page ends with its third slash.
            self.execute(
                "UPDATE page SET is_seed = true WHERE is_page AND url GLOB '*://*/' AND url NOT GLOB '*://*/?*'",
                [],
            )?;
        }
        Ok(())
    }

    /// Fills the `clicks` table with each page's distance from the start.
    ///
    /// A sitemap puts every page at depth 0. So if the links are known, they are searched breadth first from the seeds.
    pub fn compute_click_depths(&self) -> Result<()> {
        if !self.has_links {
            self.execute("INSERT INTO clicks SELECT final_url, min(depth) FROM page WHERE is_page GROUP BY 1", [])?;
            return Ok(());
        }

        self.execute("CREATE INDEX clicks_by_count ON clicks (clicks)", [])?;
        self.execute("INSERT OR IGNORE INTO clicks SELECT final_url, 0 FROM page WHERE is_seed", [])?;
        let add_next_level = "
            INSERT OR IGNORE INTO clicks
            SELECT destination, ?1 + 1
            FROM clicks
            JOIN link ON source = url
            WHERE clicks = ?1 AND is_followed AND destination IS NOT NULL";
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
