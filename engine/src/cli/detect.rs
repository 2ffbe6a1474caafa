//! Looks at a few pages of a site with the built-in plugins, to tell `engine init --detect` which of them suits it.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use scrape_core::compare::Row;
use scrape_core::page::{Download, Page};
use scrape_sandbox::Plugin;
use url::Url;

use super::plugin_target::PluginTarget;
use crate::authoring::{Trial, TrialInput};
use crate::job::PageFetcher;
use crate::{Engine, EngineOptions};

/// This many of a list's items are fetched.
const SAMPLE_SIZE: usize = 3;
/// A home page often lists categories, which list the items. No more lists than this are followed in a row.
const MAX_LIST_DEPTH: usize = 2;

/// What a site holds.
pub enum SiteKind {
    /// It has pages of single products.
    Shop,
    /// It has articles, threads, documentation or other text.
    Texts,
    /// Its first page is a list whose items are elsewhere, or are not pages.
    List,
}

/// What has been found out about a site.
pub struct Detection {
    /// What it holds.
    pub kind: SiteKind,
    /// How the paths of its items' pages start, such as `/products/`, if they have that in common.
    pub path_prefix: Option<String>,
}

/// What the built-ins make of one page.
struct Sample {
    is_product: bool,
    /// Whether the page is mainly a list.
    is_list: bool,
    /// The URLs of the items in its main list that are on the same site.
    items: Vec<Url>,
    /// Whether the page has no list, so that `items` are just its links.
    has_only_links: bool,
}

/// Fetches the page at `start` and a few that it lists, and returns what they show.
pub fn detect(start: &Url) -> Result<Detection> {
    let reader = Reader::new(start)?;
    let mut list = reader.read(start)?;
    if list.is_product {
        return Ok(Detection { kind: SiteKind::Shop, path_prefix: None });
    }

    let is_start_a_list = list.is_list;
    for depth in 1..=MAX_LIST_DEPTH {
        let own_items = list.items;
        let samples = reader.read_some(&own_items);
        let is_usual = |test: fn(&Sample) -> bool| 2 * samples.iter().filter(|it| test(it)).count() > samples.len();
        if is_usual(|sample| sample.is_product) {
            return Ok(Detection { kind: SiteKind::Shop, path_prefix: common_folder(&own_items) });
        }
        // A menu leads to pages of every kind, and a list among them says most about the site.
        let leads_to_list = list.has_only_links && samples.iter().any(|sample| sample.is_list);
        if !leads_to_list && is_usual(|sample| !sample.is_list) {
            return Ok(Detection { kind: SiteKind::Texts, path_prefix: common_folder(&own_items) });
        }
        match samples.into_iter().find(|sample| sample.is_list) {
            Some(next_list) if depth < MAX_LIST_DEPTH => list = next_list,
            _ => break,
        }
    }
    Ok(Detection { kind: if is_start_a_list { SiteKind::List } else { SiteKind::Texts }, path_prefix: None })
}

/// Returns the first folder of the URLs' paths, if they all have the same and it is not a number such as a year.
fn common_folder(urls: &[Url]) -> Option<String> {
    let folder_of = |url: &Url| {
        let (folder, rest) = url.path().strip_prefix('/')?.split_once('/')?;
        let is_name = folder.bytes().all(|byte| byte.is_ascii_alphabetic() || matches!(byte, b'-' | b'_'));
        (is_name && !rest.is_empty()).then(|| format!("/{folder}/"))
    };
    let folder = folder_of(urls.first()?)?;
    urls.iter().all(|url| url.path().starts_with(&folder)).then_some(folder)
}

/// Fetches pages, and runs the built-ins on them.
struct Reader {
    fetcher: PageFetcher,
    product: Vec<Arc<Plugin>>,
    list: Vec<Arc<Plugin>>,
    content: Vec<Arc<Plugin>>,
}

impl Reader {
    fn new(start: &Url) -> Result<Self> {
        let config = target("builtin:list").config(Some(start.as_str()))?;
        let compile = |name| target(name).load()?.compile_plugins(None);
        Ok(Self {
            fetcher: PageFetcher::new(&Engine::new(EngineOptions::default())?, Arc::new(config))?,
            product: compile("builtin:product")?,
            list: compile("builtin:list")?,
            content: compile("builtin:content")?,
        })
    }

    /// Reads the first few of these pages, and leaves out any that fails.
    fn read_some(&self, urls: &[Url]) -> Vec<Sample> {
        let mut samples = Vec::new();
        for url in urls.iter().take(SAMPLE_SIZE) {
            match self.read(url) {
                Ok(sample) => samples.push(sample),
                Err(error) => tracing::warn!("{error:#}"),
            }
        }
        samples
    }

    fn read(&self, url: &Url) -> Result<Sample> {
        tracing::info!("Looking at {url}");
        let download = self.fetcher.fetch(url.clone())?;

        let listed = records(&self.list, &download);
        let item_urls = listed.iter().filter_map(|record| Url::parse(record.get("url")?.as_str()?).ok());
        let mut items = if listed.is_empty() { links_of(&download) } else { item_urls.collect() };
        // The start may have redirected to another host, and only that one is the site's own.
        items.retain(|item| item.origin() == download.url.origin() && *item != download.url);
        let content = records(&self.content, &download);
        let page_type = content.first().and_then(|record| record.get("type")?.as_str());
        let has_prices = listed.first().is_some_and(|record| record.contains_key("price"));
        let is_list = !listed.is_empty() && (has_prices || matches!(page_type, Some("listing" | "collection")));
        let is_product = !records(&self.product, &download).is_empty();
        Ok(Sample { is_product, is_list, items, has_only_links: listed.is_empty() })
    }
}

fn links_of(download: &Download) -> Vec<Url> {
    let mut urls = Page::new(download.clone()).link_urls();
    urls.retain(|url| url.fragment().is_none());
    urls
}

fn target(builtin: &str) -> PluginTarget<'_> {
    PluginTarget { path: Path::new(builtin), overrides: &[], always_renders: false }
}

/// Returns the plugins' records. A plugin that does not read such a page, or fails on it, gives none.
fn records(plugins: &[Arc<Plugin>], download: &Download) -> Vec<Row> {
    Trial::run(plugins, TrialInput::fetched(download.clone())).map(|trial| trial.output.records).unwrap_or_default()
}
