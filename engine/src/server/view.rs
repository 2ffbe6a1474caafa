//! What the dashboard has gathered of one run, by following its log.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::Value;

use super::feed::Feed;
use super::collapse;
use super::graph::Graph;
use super::http::Query;
use super::timeline::Timeline;
use crate::store::{Cursor, Part, Runs, StoredRun};
use scrape_core::model::SiteStats;

/// A long run is read a part at a time, so that the browser has something to show.
const TIME_FOR_READING: Duration = Duration::from_millis(400);
const MAX_HOSTS: usize = 100_000;

pub struct View {
    pub id: String,
    pub run: u32,
    pub runs: Arc<dyn Runs>,
    /// Where each chunk began, and last where the next will.
    pub cursors: Vec<Cursor>,
    pub is_behind: bool,
    pub graph: Graph,
    pub timeline: Timeline,
    pub feed: Feed,
    pub hosts: HashMap<String, SiteStats>,
    /// Tells this gathering from another of the same run, whose chunks may end elsewhere.
    edition: u32,
}

fn host_in(url: &str) -> &str {
    let authority = url.split('/').nth(2).unwrap_or_default();
    authority.rsplit_once(':').filter(|(_, port)| !port.contains(']')).map_or(authority, |(host, _)| host)
}

impl View {
    pub fn new(stored: &StoredRun) -> Self {
        Self {
            id: stored.run().id(),
            run: stored.run().number,
            runs: stored.runs(),
            cursors: vec![Cursor::default()],
            is_behind: true,
            graph: Graph::new(stored.run().fingerprint_key),
            timeline: Timeline::default(),
            feed: Feed::new(stored.run().started_at),
            hosts: HashMap::new(),
            edition: fastrand::u32(..),
        }
    }

    pub fn catch_up(&mut self) -> Result<()> {
        const PARTS: [Part; 4] = [Part::Queued, Part::Pages, Part::Links, Part::Counts];
        let start = Instant::now();
        self.is_behind = true;
        while start.elapsed() < TIME_FOR_READING {
            let number = self.cursors.len() - 1;
            let Some(mut chunk) = self.runs.read(self.run, &self.cursors[number], &PARTS)? else {
                self.is_behind = false;
                break;
            };
            // A redirect's next hop is the same page.
            chunk.queued.retain(|request| request.redirects.is_empty());
            if chunk.reopens {
                self.hosts.values_mut().for_each(|counts| counts.failed = 0);
            }
            for page in chunk.pages.iter().filter(|page| page.error.is_some() || !page.source.is_sitemap()) {
                let host = host_in(&page.final_url);
                if self.hosts.len() < MAX_HOSTS || self.hosts.contains_key(host) {
                    let counts = self.hosts.entry(host.to_owned()).or_default();
                    *if page.error.is_some() { &mut counts.failed } else { &mut counts.fetched } += 1;
                }
            }
            self.graph.add(&chunk, number as u32);
            self.timeline.add(&chunk);
            self.feed.add(chunk.pages, chunk.queued);
            self.cursors.push(chunk.next);
        }
        Ok(())
    }

    /// The graph, or what has changed in it since the browser's `mark`.
    pub fn draw(&self, query: &Query) -> Result<Value> {
        let mark = format!("{} {} {}", self.edition, self.cursors.len() - 1, self.graph.links.len());
        let known: Vec<usize> =
            query.get("mark").unwrap_or_default().split(' ').filter_map(|part| part.parse().ok()).collect();
        let mut picture = match known[..] {
            _ if query.get("mark") == Some(&mark) => serde_json::json!({ "nodes": [], "links": [], "is_update": true }),
            _ if query.get("q").is_some() => collapse::matching(&self.graph, &query.search()?),
            _ if self.graph.nodes.len() > collapse::MAX_DRAWN => fold::folded(&self.graph),
            [edition, chunks, links] if edition == self.edition as usize => {
                collapse::whole(&self.graph, Some((chunks, links)))
            }
            _ => collapse::whole(&self.graph, None),
        };
        picture["mark"] = mark.into();
        picture["is_behind"] = self.is_behind.into();
        Ok(picture)
    }
}
