//! One node of the graph, with everything that the run has stored of it.

use std::sync::Arc;

use anyhow::Result;
use serde_json::{Value, json};

use super::graph::Node;
use super::http::Rejection;
use super::view::View;
use crate::store::{Cursor, Part, Runs};
use scrape_core::compare::normalised;
use scrape_core::model::fields;
use scrape_core::page::Page;
use scrape_core::response::media;
use scrape_core::text::clip;

const LINKS_SHOWN: usize = 200;
const RECORDS_SHOWN: usize = 50;
const SOURCE_SHOWN: usize = 100_000;

pub struct StoredPage {
    runs: Arc<dyn Runs>,
    run: u32,
    /// What the graph knows.
    node: Value,
    /// The chunk that has it, and its URL there.
    logged: Option<(Cursor, Arc<str>)>,
}

impl StoredPage {
    pub fn find(view: &View, url: &str) -> Result<Self> {
        let graph = &view.graph;
        let id = graph
            .find(url)
            .ok_or_else(|| Rejection::missing(format_args!("run {} has no page {}", view.run, clip(url, 200))))?;
        let (node, brief) =
            (&graph.nodes[id as usize], |node: &Node| json!({ "url": &*node.url, "state": node.state }));
        let neighbours = |own: usize| {
            let mut all =
                graph.links.iter().filter(|link| link[own] == id).map(|link| &graph.nodes[link[1 - own] as usize]);
            let shown: Vec<Value> = all.by_ref().take(LINKS_SHOWN).map(brief).collect();
            json!({ "count": shown.len() + all.count(), "nodes": shown })
        };
        Ok(Self {
            runs: Arc::clone(&view.runs),
            run: view.run,
            node: json!({ "url": &*node.url, "state": node.state, "depth": node.depth, "out": neighbours(0), "in": neighbours(1) }),
            logged: node
                .logged
                .map(|(chunk, id)| (view.cursors[chunk as usize].clone(), Arc::clone(&graph.nodes[id as usize].url))),
        })
    }

    fn archived(&self) -> Result<Option<Page>> {
        let download =
            self.logged.as_ref().map(|(cursor, url)| self.runs.response(self.run, cursor, url)).transpose()?;
        Ok(download.flatten().map(Page::new))
    }

    pub fn response(&self) -> Result<Page> {
        Ok(self
            .archived()?
            .ok_or_else(|| Rejection::missing("that page is not in the run's archive; set crawl.archive = true"))?)
    }

    pub fn describe(self) -> Result<Value> {
        let mut about = self.node.clone();
        let Some((cursor, url)) = &self.logged else { return Ok(about) };
        let chunk = self.runs.read(self.run, cursor, &[Part::Pages, Part::Records, Part::Links])?.unwrap_or_default();
        let Some(entry) = chunk.pages.iter().rfind(|page| *page.url == **url) else { return Ok(about) };
        let is_own = |json: &&String| fields::of(json).is_ok_and(|fields| fields::url_in(&fields) == entry.final_url);
        let records = chunk.records.iter().map(|record| &record.json).filter(is_own).take(RECORDS_SHOWN);
        about["records"] = records.map(|json| normalised(json)).collect::<Result<Vec<_>, _>>()?.into();
        about["entry"] = json!(entry);
        about["title"] = json!(chunk.links.iter().find(|page| *page.url == **url).and_then(|page| page.title.as_ref()));
        if let Some(page) = self.archived()?.filter(|page| media::is_readable(&page.media_type)) {
            about["source"] = page.text().chars().take(SOURCE_SHOWN).collect::<String>().into();
            about["is_html"] = media::is_html(&page.media_type).into();
        }
        Ok(about)
    }
}
