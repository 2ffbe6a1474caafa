//! The settings that `[site]` tables can override.
//!
//! A host gets the settings of the nearest `[site]` that covers it. Each of those inherits from the one above it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use http::header::{HeaderMap, USER_AGENT};
use url::Url;

use super::problems::{Problem, Problems};
use super::table::Table;
use super::tree::{Entry, Node};
use super::values;
use crate::policy::domain::self_and_parents;
use crate::policy::rate::RateLimits;
use crate::policy::scope::Filters;

/// A `max_pages` limit.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PageLimit {
    /// The domain that the limit covers with its subdomains, or `None` for the whole crawl.
    pub domain: Option<String>,
    /// The maximum number of pages.
    pub pages: u64,
}

/// The settings for one site, including those that it inherits.
#[derive(Clone, Debug)]
pub struct Site {
    /// The limits on which of the site's URLs are crawled.
    pub filters: Filters,
    /// Every limit that covers the site. A page counts against all of them.
    pub page_limits: Vec<PageLimit>,
    /// The limit on requests to each host.
    pub rate: RateLimits,
    /// The maximum number of requests in flight to each host.
    pub host_concurrency: u32,
    /// The value of the `User-Agent` header.
    pub user_agent: String,
    /// The other configured headers.
    pub headers: HeaderMap,
    /// The proxies, which are used in turn.
    pub proxies: Vec<Url>,
    /// The time limit for one request, to its last byte.
    pub timeout: Duration,
}

/// The settings for every site.
#[derive(Clone, Debug)]
pub struct Sites {
    default: Arc<Site>,
    /// The settings of each `[site]` table, by its domain.
    overrides: HashMap<String, Arc<Site>>,
}

impl Default for Site {
    fn default() -> Self {
        Self {
            filters: Filters::default(),
            page_limits: Vec::new(),
            rate: RateLimits { rate: Some(2.0), ceiling: None, burst: 2, adaptive: true },
            host_concurrency: 2,
            user_agent: concat!("engine/", env!("CARGO_PKG_VERSION")).to_owned(),
            headers: HeaderMap::new(),
            proxies: Vec::new(),
            timeout: Duration::from_secs(30),
        }
    }
}

impl Site {
    /// Applies the keys that the top-level tables and a `[site]` have in common. `domain` is `None` at the top level.
    pub(super) fn read(&mut self, domain: Option<&str>, crawl: &mut Table, http: &mut Table, rate: &mut Table) {
        self.read_crawl(domain, crawl);
        self.read_http(http);
        self.read_rate(rate);
    }

    fn read_crawl(&mut self, domain: Option<&str>, table: &mut Table) {
        if let Some(patterns) = table.list("include", values::regex) {
            self.filters.include = patterns;
        }
        if let Some(patterns) = table.list("exclude", values::regex) {
            self.filters.exclude = patterns;
        }
        if let Some(max_depth) = table.get("max_depth", values::integer(0, u32::MAX.into())) {
            self.filters.max_depth = Some(max_depth);
        }
        if let Some(pages) = table.get("max_pages", values::integer(1, i64::MAX)) {
            self.page_limits.push(PageLimit { domain: domain.map(str::to_owned), pages });
        }
    }

    fn read_http(&mut self, table: &mut Table) {
        if let Some(node) = table.get("headers", values::table) {
            self.headers.extend(values::headers(node, table.problems));
        }

        // A `User-Agent` among the headers is always taken out of them, and counts unless `user_agent` is set too.
        let user_agent_header = self.headers.remove(USER_AGENT);
        if let Some(value) = table.get("user_agent", values::header_value).or(user_agent_header) {
            self.user_agent = String::from_utf8_lossy(value.as_bytes()).into_owned();
        }

        if let Some(proxies) = table.list("proxies", values::proxy) {
            self.proxies = proxies;
        }
        table.read_into("timeout", &mut self.timeout, values::time_limit);
    }

    fn read_rate(&mut self, table: &mut Table) {
        if let Some(per_host) = table.get("per_host", values::rate) {
            self.rate.rate = per_host;
            // A site that is slowed on purpose must not climb to a ceiling that was meant for the others.
            self.rate.ceiling = None;
        }
        if let Some(ceiling) = table.get("max_per_host", |key, node| rate_ceiling(key, node, self.rate.rate)) {
            self.rate.ceiling = Some(ceiling);
        }
        table.read_into("burst", &mut self.rate.burst, values::integer(1, values::MAX_COUNT));
        table.read_into("host_concurrency", &mut self.host_concurrency, values::integer(1, values::MAX_COUNT));
        table.read_into("adaptive", &mut self.rate.adaptive, values::flag);
    }
}

/// Reads `max_per_host`, which may not be below the `per_host` rate. An unlimited ceiling is infinite.
fn rate_ceiling(key: &str, node: &Node, per_host: Option<f64>) -> Result<f64, Problem> {
    let ceiling = values::rate(key, node)?.unwrap_or(f64::INFINITY);
    if ceiling < per_host.unwrap_or(f64::INFINITY) {
        let help = "it is how far the rate may climb; to go slower, lower `per_host`";
        return Err(Problem::at(&node.location, "`max_per_host` is below `per_host`").help(help));
    }
    Ok(ceiling)
}

impl Sites {
    /// Reads the tables inside `[site]`. Each starts from the settings of its nearest parent domain, or from `default`.
    pub(super) fn read(default: Site, site_tables: Option<&Node>, problems: &Problems) -> Self {
        let mut sites = Self { default: Arc::new(default), overrides: HashMap::new() };
        let Some(site_tables) = site_tables else { return sites };

        let mut nodes_by_domain = Vec::new();
        for entry in site_tables.entries() {
            if let Some(domain) = problems.ok_or_record(site_domain(entry)) {
                nodes_by_domain.push((domain, &entry.node));
            }
        }
        // A domain is shorter than its subdomains, so this puts it before those that inherit from it.
        nodes_by_domain.sort_by_key(|(domain, _)| domain.len());

        for (domain, node) in nodes_by_domain {
            sites.add_override(domain, Table::new(node, problems));
        }
        sites
    }

    fn add_override(&mut self, domain: String, mut site_table: Table) {
        let mut crawl_table = site_table.table("crawl");
        let mut http_table = site_table.table("http");
        let mut rate_table = site_table.table("rate");

        let mut site = Site::clone(self.for_host(&domain));
        site.read(Some(&domain), &mut crawl_table, &mut http_table, &mut rate_table);
        for table in [site_table, crawl_table, http_table, rate_table] {
            table.finish_site();
        }
        self.overrides.insert(domain, Arc::new(site));
    }

    /// Returns the settings for hosts that no `[site]` covers.
    pub fn default(&self) -> &Arc<Site> {
        &self.default
    }

    /// Returns the settings of the nearest `[site]` that covers `host`, or else the default ones.
    pub fn for_host(&self, host: &str) -> &Arc<Site> {
        if self.overrides.is_empty() {
            return &self.default;
        }
        self_and_parents(host).find_map(|name| self.overrides.get(name)).unwrap_or(&self.default)
    }

    /// Returns the settings of every `[site]`, and then the default ones.
    pub fn all(&self) -> impl Iterator<Item = &Arc<Site>> {
        self.overrides.values().chain([&self.default])
    }

    /// Returns the domains that have a `[site]` table, in no particular order.
    pub fn domains(&self) -> impl Iterator<Item = &str> {
        self.overrides.keys().map(String::as_str)
    }
}

/// Returns the domain that a `[site."domain"]` table is for.
fn site_domain(entry: &Entry) -> Result<String, Problem> {
    values::table(&entry.key, &entry.node)?;
    match values::parse_domain(&entry.key) {
        Some(domain) if !is_unquoted_domain(entry) => Ok(domain),
        _ => {
            let problem = Problem::at(&entry.key_location, format_args!("`{}` is not a host", entry.key));
            Err(problem.help("put the host in quotes, as in [site.\"shop.example\"]"))
        }
    }
}

/// Recognises `[site.shop.example]`, which TOML reads as a table `example` inside a table `shop`.
fn is_unquoted_domain(entry: &Entry) -> bool {
    let has_site_settings = |node: &Node| node.has_key("crawl") || node.has_key("http") || node.has_key("rate");
    !entry.key.contains('.') && entry.node.entries().iter().any(|inner| has_site_settings(&inner.node))
}
