//! Writes a config from the values that a user points out on a page. `engine learn` and the dashboard's picker share
//! it.

mod sample;
pub mod starter;

use std::collections::HashSet;

use anyhow::Result;
use scrape_core::compare::Row;
use scrape_learn::{Doubt, Given, Lesson, Select, config_text, similar};
use scrape_sandbox::Sandbox;
use serde_json::Value;
use url::Url;

pub use self::sample::Sample;
use self::starter::Starter;
use crate::job::PageFetcher;

/// The URL that stands in a config if the pages were files.
const PLACEHOLDER_SEED: &str = "https://shop.example/";

/// What a user wants of the config, besides its values.
#[derive(Clone)]
pub struct DraftOptions {
    /// Whether the values are one row of many.
    pub has_rows: bool,
    /// Whether the pages' scripts are run.
    pub renders: bool,
    /// The name of the file that the records go to.
    pub output: String,
}

/// A config that has been learnt.
pub struct Draft {
    /// Its text.
    pub text: String,
    /// Whether its seeds are real. They are not if the pages were files.
    pub has_seeds: bool,
    /// The records that it reads from each of the sample's pages.
    pub records: Vec<Vec<Row>>,
    /// The reasons to think that it may be wrong.
    pub doubts: Vec<Doubt>,
}

impl Draft {
    /// Learns a config from the values on the sample's pages. It makes no request.
    pub fn learn(sample: &Sample, given: &[Given], options: &DraftOptions, sandbox: &Sandbox) -> Result<Self> {
        let next_page = if options.has_rows { sample::next_page(&sample.pages[0], sandbox)? } else { None };
        let mut learnt =
            Lesson { pages: &sample.pages, given, has_rows: options.has_rows, next_page }.learn(sandbox)?;
        let select = Select::new(&learnt.config, sandbox)?;
        let records = sample.pages.iter().map(|page| select.records(page)).collect::<Result<Vec<_>>>()?;

        let mut plugin = String::from("[[plugin]]\npath = \"builtin:select\"\n");
        if options.has_rows {
            plugin.extend(key_field(&records).map(|name| config_text::line("key", &name.into()) + "\n"));
        } else if sample.has_urls {
            let urls: Vec<Url> = sample.pages.iter().map(|page| page.url.clone()).collect();
            let pattern = similar::url_pattern(&urls, &sample.other_kinds);
            if let Some(url) = pattern.as_ref().and_then(|pattern| similar::first_match(pattern, &sample.other_kinds)) {
                let reason = format!("it also matches {url}, which has another layout and was not learnt from");
                learnt.doubts.push(Doubt { field: "match".to_owned(), reason, page: None });
            }
            plugin.extend(pattern.map(|pattern| config_text::line("match", &pattern.into()) + "\n"));
        }
        plugin += &config_tables(&learnt.config);
        if options.renders {
            plugin += "\n\n[[render]]                      # each page's scripts are run first";
        }

        let mut seeds = vec![if sample.has_urls { sample.pages[0].url.as_str() } else { PLACEHOLDER_SEED }];
        seeds.extend(sample.list.as_ref().map(Url::as_str));
        let sitemap = sample.sitemap.as_ref();
        let text =
            Starter { seeds, sitemap, follows_links: !options.has_rows, plugins: &plugin, output: &options.output }
                .to_string();
        Ok(Self { text, has_seeds: sample.has_urls, records, doubts: learnt.doubts })
    }

    /// Adds more pages of the same kind to the sample, and learns a config from all of them.
    pub fn learn_with_more_pages(
        sample: &mut Sample,
        given: &[Given],
        options: &DraftOptions,
        fetcher: &PageFetcher,
    ) -> Result<Self> {
        let sandbox = fetcher.engine().sandbox();
        // A value that is not on the page is found before any more requests are made.
        Self::learn(sample, given, options, sandbox)?;
        *sample = sample.clone().extended(fetcher, options.has_rows);
        Self::learn(sample, given, options, sandbox)
    }
}

/// Writes the plugin's config as the tables `plugin.config` and `plugin.config.fields`.
fn config_tables(config: &Value) -> String {
    let mut lines: Vec<String> =
        ["each", "next"].iter().filter_map(|key| Some(config_text::line(key, config.get(key)?))).collect();
    if !lines.is_empty() {
        lines.insert(0, "[plugin.config]".to_owned());
    }
    lines.push("[plugin.config.fields]".to_owned());
    lines
        .extend(config["fields"].as_object().into_iter().flatten().map(|(name, field)| config_text::line(name, field)));
    lines.join("\n")
}

/// Returns a field whose text differs in every row of a page, and so can identify a record from run to run. A link is
/// better than a title.
fn key_field(records: &[Vec<Row>]) -> Option<&str> {
    let first = records.first()?.first()?;
    let is_unique = |name: &&String| {
        records.iter().all(|rows| {
            let texts: HashSet<&str> = rows.iter().filter_map(|row| row.get(*name)?.as_str()).collect();
            texts.len() == rows.len()
        })
    };
    let is_link = |name: &&String| first[*name].as_str().is_some_and(|text| text.starts_with("http"));
    let mut unique = first.keys().filter(is_unique);
    unique.clone().find(is_link).or_else(|| unique.next()).map(String::as_str)
}
