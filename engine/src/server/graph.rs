//! A run's URLs and the links between them. A node's parent always comes before it.

use std::collections::HashMap;
use std::sync::Arc;

use serde::Serialize;
use url::Url;

use crate::store::Chunk;
use scrape_core::model::{Cause, Fingerprint, PageEntry};
use scrape_core::policy::fingerprinter::{Fingerprinter, TRACKING_AND_SESSION_PARAMS};

pub const MAX_URLS: usize = 500_000;
const MAX_LINKS: usize = 10_000_000;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// Linked to, but left out of the crawl.
    Unvisited,
    Queued,
    Fetched,
    Redirected,
    Failed,
}

pub struct Node {
    pub url: Arc<str>,
    pub parent: Option<u32>,
    pub depth: u32,
    pub state: State,
    pub inbound: u32,
    /// The chunk that last changed it.
    pub changed: u32,
    /// The chunk that has its page, and the node under whose URL that is logged.
    pub logged: Option<(u32, u32)>,
    has_links: bool,
}

pub struct Graph {
    pub nodes: Vec<Node>,
    /// Each pair once.
    pub links: Vec<[u32; 2]>,
    by_spelling: HashMap<Arc<str>, u32>,
    by_identity: HashMap<Fingerprint, u32>,
    fingerprinter: Fingerprinter,
}

impl Graph {
    pub fn new(key: [u8; 16]) -> Self {
        let fingerprinter =
            Fingerprinter::new(key, TRACKING_AND_SESSION_PARAMS.iter().map(ToString::to_string).collect());
        Self {
            nodes: Vec::new(),
            links: Vec::new(),
            by_spelling: HashMap::new(),
            by_identity: HashMap::new(),
            fingerprinter,
        }
    }

    pub fn find(&self, url: &str) -> Option<u32> {
        self.by_spelling.get(url).copied()
    }

    pub fn is_full(&self) -> bool {
        self.by_spelling.len() >= MAX_URLS
    }

    /// None if there is no room for it.
    fn place(&mut self, url: &str, parent: Option<u32>, chunk: u32) -> Option<u32> {
        let id = match self.find(url) {
            Some(id) => id,
            None if self.is_full() => return None,
            None => {
                let (next, fingerprint) =
                    (self.nodes.len() as u32, self.fingerprinter.for_link(&Url::parse(url).ok()?));
                let (id, url) = (*self.by_identity.entry(fingerprint).or_insert(next), Arc::<str>::from(url));
                self.by_spelling.insert(Arc::clone(&url), id);
                if id == next {
                    let depth = parent.map_or(0, |parent| self.nodes[parent as usize].depth.saturating_add(1));
                    let state = State::Unvisited;
                    self.nodes.push(Node {
                        url,
                        parent,
                        depth,
                        state,
                        inbound: 0,
                        changed: 0,
                        logged: None,
                        has_links: false,
                    });
                }
                id
            }
        };
        self.nodes[id as usize].changed = chunk;
        Some(id)
    }

    pub fn add(&mut self, chunk: &Chunk, number: u32) {
        for request in &chunk.queued {
            let parent = request.parent.as_deref().and_then(|parent| self.find(parent));
            let Some(id) = self.place(&request.url, parent, number) else { continue };
            let node = &mut self.nodes[id as usize];
            if matches!(node.state, State::Unvisited | State::Failed) {
                node.state = State::Queued;
                node.depth = if request.source.is_manual() { node.depth } else { request.depth };
            }
        }
        chunk.pages.iter().for_each(|page| _ = self.add_page(page, number));
        for page in &chunk.links {
            let Some(from) = self.find(&page.url) else { continue };
            if std::mem::replace(&mut self.nodes[from as usize].has_links, true) {
                continue;
            }
            // An image or a script is a node only if it was checked.
            let target = |link: &scrape_core::model::Link| {
                (link.is_followed() || self.find(&link.to).is_some())
                    .then(|| self.place(&link.to, Some(from), number))?
            };
            let mut targets: Vec<u32> = page.links.iter().filter_map(target).filter(|&to| to != from).collect();
            targets.sort_unstable();
            targets.dedup();
            for to in targets {
                self.nodes[to as usize].inbound += 1;
                self.links.extend((self.links.len() < MAX_LINKS).then_some([from, to]));
            }
        }
    }

    fn add_page(&mut self, page: &PageEntry, chunk: u32) -> Option<()> {
        let parent = page.parent.as_deref().and_then(|parent| self.find(parent));
        let id = self.place(&page.url, parent, chunk)?;
        let state = match page.error {
            Some(Cause::Robots) if page.attempts == 0 => State::Unvisited,
            Some(_) => State::Failed,
            None => State::Fetched,
        };
        let is_redirected = state == State::Fetched && page.final_url != page.url;
        let node = &mut self.nodes[id as usize];
        (node.url, node.logged) = (page.url.as_str().into(), Some((chunk, id)));
        node.state = if is_redirected { State::Redirected } else { state };
        if is_redirected && let Some(landing) = self.place(&page.final_url, Some(id), chunk) {
            let node = &mut self.nodes[landing as usize];
            if node.state == State::Unvisited {
                (node.state, node.logged) = (state, Some((chunk, id)));
            }
        }
        Some(())
    }
}
