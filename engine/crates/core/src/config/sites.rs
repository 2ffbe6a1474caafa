//! The settings that `[site]` tables override, resolved for each host.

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

/// `max_pages`, for one domain or for the whole crawl.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PageLimit {
    pub domain: Option<String>,
    pub pages: u64,
}

#[derive(Clone, Debug)]
pub struct Site {
    pub filters: Filters,
    /// A page counts against every limit that covers its host.
    pub page_limits: Vec<PageLimit>,
    pub rate: RateLimits,
    pub host_concurrency: u32,
    pub user_agent: String,
    pub headers: HeaderMap,
    pub proxies: Vec<Url>,
    pub timeout: Duration,
}

#[derive(Clone, Debug)]
pub struct Sites {
    default: Arc<Site>,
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
    /// Reads the keys that the top-level tables and a `[site]` have in common.
    pub(super) fn read(&mut self, domain: Option<&str>, crawl: &mut Table, http: &mut Table, rate: &mut Table) {
        self.filters.include =
            crawl.list("include", values::regex).unwrap_or(std::mem::take(&mut self.filters.include));
        self.filters.exclude =
            crawl.list("exclude", values::regex).unwrap_or(std::mem::take(&mut self.filters.exclude));
        self.filters.max_depth = crawl.get("max_depth", values::whole(0, u32::MAX.into())).or(self.filters.max_depth);
        let pages = crawl.get("max_pages", values::whole(1, i64::MAX));
        self.page_limits.extend(pages.map(|pages| PageLimit { domain: domain.map(str::to_owned), pages }));

        if let Some(node) = http.get("headers", values::table) {
            self.headers.extend(values::headers(node, http.problems));
        }
        let user_agent = http.get("user_agent", values::header_value).or(self.headers.remove(USER_AGENT));
        if let Some(value) = user_agent {
            self.user_agent = String::from_utf8_lossy(value.as_bytes()).into_owned();
        }
        self.proxies = http.list("proxies", values::proxy).unwrap_or(std::mem::take(&mut self.proxies));
        http.read("timeout", &mut self.timeout, values::time_limit);

        if let Some(per_host) = rate.get("per_host", values::rate) {
            // A site that is slowed on purpose must not climb to a ceiling that was meant for the others.
            (self.rate.rate, self.rate.ceiling) = (per_host, None);
        }
        let per_host = self.rate.rate.unwrap_or(f64::INFINITY);
        rate.read("max_per_host", &mut self.rate.ceiling, |key, node| {
            match values::rate(key, node)?.unwrap_or(f64::INFINITY) {
                ceiling if ceiling >= per_host => Ok(Some(ceiling)),
                _ => Err(Problem::at(&node.place, "`max_per_host` is below `per_host`")
                    .help("it is how far the rate may climb; to go slower, lower `per_host`")),
            }
        });
        rate.read("burst", &mut self.rate.burst, values::whole(1, 1_000_000));
        rate.read("host_concurrency", &mut self.host_concurrency, values::whole(1, 1_000_000));
        rate.read("adaptive", &mut self.rate.adaptive, values::flag);
    }
}

impl Sites {
    /// Each `[site]` starts from the nearest one above it, or from `default`.
    pub(super) fn read(default: Site, tables: Option<&Node>, problems: &Problems) -> Self {
        let mut sites = Self { default: Arc::new(default), overrides: HashMap::new() };
        let entries = tables.map_or(&[][..], Node::entries);
        let mut named: Vec<(String, &Entry)> =
            entries.iter().filter_map(|entry| Some((problems.keep(domain_of(entry))?, entry))).collect();
        named.sort_by_key(|(domain, _)| domain.len());
        for (domain, entry) in named {
            let mut site = Site::clone(sites.for_host(&domain));
            let mut table = Table::new(&entry.node, problems);
            let [mut crawl, mut http, mut rate] = ["crawl", "http", "rate"].map(|key| table.table(key));
            site.read(Some(&domain), &mut crawl, &mut http, &mut rate);
            [table, crawl, http, rate].into_iter().for_each(Table::finish_site);
            sites.overrides.insert(domain, Arc::new(site));
        }
        sites
    }

    pub fn default(&self) -> &Arc<Site> {
        &self.default
    }

    pub fn for_host(&self, host: &str) -> &Arc<Site> {
        if self.overrides.is_empty() {
            return &self.default;
        }
        self_and_parents(host).find_map(|name| self.overrides.get(name)).unwrap_or(&self.default)
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<Site>> {
        self.overrides.values().chain([&self.default])
    }

    pub fn domains(&self) -> impl Iterator<Item = &str> {
        self.overrides.keys().map(String::as_str)
    }
}

fn domain_of(entry: &Entry) -> Result<String, Problem> {
    const HELP: &str = "put the host in quotes, as in [site.\"shop.example\"]";
    let Entry { key, key_place, node } = entry;
    values::table(key, node)?;
    // [site.shop.example] is a table `example` inside a table `shop`.
    let is_unquoted = !key.contains('.')
        && node.entries().iter().any(|inner| {
            inner.node.entries().iter().any(|last| ["crawl", "http", "rate"].contains(&last.key.as_str()))
        });
    values::domain(key)
        .filter(|_| !is_unquoted)
        .ok_or_else(|| Problem::at(key_place, format_args!("`{key}` is not a host")).help(HELP))
}
