//! A run's URLs and the links between them. A node's id is its index, and its parent always has a lower id.

use std::collections::HashMap;
use std::sync::Arc;

use scrape_core::model::{Cause, Fingerprint, PageEntry, PageLinks, Request};
use scrape_core::policy::fingerprinter::Fingerprinter;
use serde::Serialize;
use url::Url;

use crate::store::Chunk;

/// How many URLs a graph holds. Later ones are left out.
pub const MAX_URLS: usize = 500_000;
/// How many links a graph holds. Later ones only add to their target's `inbound_links`.
const MAX_LINKS: usize = 10_000_000;

/// An index into [`Graph::nodes`].
pub type NodeId = u32;

/// What the crawl has done with a URL.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// A page links to the URL, but the crawl left it out.
    Unvisited,
    /// The URL is waiting to be fetched.
    Queued,
    /// The URL was fetched with no error.
    Fetched,
    /// The URL was fetched with no error, and redirected to another.
    Redirected,
    /// The URL ended in an error.
    Failed,
}

/// One page. URLs that have the same fingerprint share a node.
pub struct Node {
    /// The URL under which the page was logged, or else the first one that was seen.
    pub url: Arc<str>,
    /// The page on which the URL was first found.
    pub parent: Option<NodeId>,
    /// How many links the page is from a seed.
    pub depth: u32,
    /// What the crawl has done with the page.
    pub state: State,
    /// How many other pages link to this one.
    pub inbound_links: u32,
    /// The index of the last chunk that mentioned the node, and so may have changed it.
    pub changed_in_chunk: u32,
    /// Where the page's entry is in the log, once it has one.
    pub log_position: Option<LogPosition>,
    /// Whether the page's links have been added. A page that is logged twice adds them once.
    has_links: bool,
}

/// Where a node's page is in the run's log.
#[derive(Clone, Copy)]
pub struct LogPosition {
    /// The index of the chunk that has the page.
    pub chunk_index: u32,
    /// The node under whose URL the page is logged. For a redirect's target, this is the node that redirected.
    pub logged_as: NodeId,
}

/// A link from one page to another.
#[derive(Clone, Copy)]
pub struct Edge {
    /// The page that has the link.
    pub from: NodeId,
    /// The page that the link points to.
    pub to: NodeId,
}

/// The link graph of one run. Nodes and links are only ever appended.
pub struct Graph {
    /// The nodes, in the order in which they were found.
    pub nodes: Vec<Node>,
    /// The links. Each pair of nodes appears once in each direction at most.
    pub links: Vec<Edge>,
    /// The node of each exact URL, so that a URL is parsed and hashed only once.
    ids_by_url: HashMap<Arc<str>, NodeId>,
    ids_by_fingerprint: HashMap<Fingerprint, NodeId>,
    fingerprinter: Fingerprinter,
}

impl Graph {
    /// Returns an empty graph. `fingerprinter` says which URLs the crawl takes for the same page.
    pub fn new(fingerprinter: Fingerprinter) -> Self {
        Self {
            nodes: Vec::new(),
            links: Vec::new(),
            ids_by_url: HashMap::new(),
            ids_by_fingerprint: HashMap::new(),
            fingerprinter,
        }
    }

    /// Returns the id of the node for exactly this URL.
    pub fn find(&self, url: &str) -> Option<NodeId> {
        self.ids_by_url.get(url).copied()
    }

    /// Returns the node with this id.
    pub fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id as usize]
    }

    fn node_mut(&mut self, id: NodeId) -> &mut Node {
        &mut self.nodes[id as usize]
    }

    /// Returns whether the graph has no room for another URL.
    pub fn is_full(&self) -> bool {
        self.ids_by_url.len() >= MAX_URLS
    }

    /// Adds the queued requests, pages and links of a chunk of the log.
    pub fn add(&mut self, chunk: &Chunk, chunk_index: u32) {
        for request in &chunk.queued {
            self.add_request(request, chunk_index);
        }
        for page in &chunk.pages {
            self.add_page(page, chunk_index);
        }
        for page_links in &chunk.links {
            self.add_links(page_links, chunk_index);
        }
    }

    fn add_request(&mut self, request: &Request, chunk_index: u32) {
        let parent = request.parent.as_deref().and_then(|parent| self.find(parent));
        let Some(id) = self.find_or_insert(&request.url, parent, chunk_index) else { return };

        let node = self.node_mut(id);
        if matches!(node.state, State::Unvisited | State::Failed) {
            node.state = State::Queued;
            // A manual request's depth is not its distance from a seed.
            if !request.source.is_manual() {
                node.depth = request.depth;
            }
        }
    }

    fn add_page(&mut self, page: &PageEntry, chunk_index: u32) {
        let parent = page.parent.as_deref().and_then(|parent| self.find(parent));
        let Some(id) = self.find_or_insert(&page.url, parent, chunk_index) else { return };
        let state = match page.error {
            // robots.txt disallows the page, so it was never requested.
            Some(Cause::Robots) if page.attempts == 0 => State::Unvisited,
            Some(_) => State::Failed,
            None if page.final_url != page.url => State::Redirected,
            None => State::Fetched,
        };
        let log_position = LogPosition { chunk_index, logged_as: id };

        let node = self.node_mut(id);
        node.url = page.url.as_str().into();
        node.log_position = Some(log_position);
        node.state = state;

        if state == State::Redirected
            && let Some(target_id) = self.find_or_insert(&page.final_url, Some(id), chunk_index)
        {
            let target = self.node_mut(target_id);
            if target.state == State::Unvisited {
                target.state = State::Fetched;
                target.log_position = Some(log_position);
            }
        }
    }

    fn add_links(&mut self, page: &PageLinks, chunk_index: u32) {
        let Some(from) = self.find(&page.url) else { return };
        if self.node(from).has_links {
            return;
        }
        self.node_mut(from).has_links = true;

        let mut targets = Vec::new();
        for link in &page.links {
            // An image or a script is a node only if the crawl has checked it.
            if !link.is_followed() && self.find(&link.to).is_none() {
                continue;
            }
            if let Some(to) = self.find_or_insert(&link.to, Some(from), chunk_index)
                && to != from
            {
                targets.push(to);
            }
        }
        targets.sort_unstable();
        targets.dedup();

        for to in targets {
            self.node_mut(to).inbound_links += 1;
            if self.links.len() < MAX_LINKS {
                self.links.push(Edge { from, to });
            }
        }
    }

    /// Returns the URL's node, and marks it as changed in this chunk. Returns `None` if the URL cannot be added.
    fn find_or_insert(&mut self, url: &str, parent: Option<NodeId>, chunk_index: u32) -> Option<NodeId> {
        let id = match self.find(url) {
            Some(id) => id,
            None => self.insert_url(url, parent)?,
        };
        self.node_mut(id).changed_in_chunk = chunk_index;
        Some(id)
    }

    /// Adds a new URL, with a new node unless one has its fingerprint. Returns `None` if the graph is full or the URL
    /// is invalid.
    fn insert_url(&mut self, url: &str, parent: Option<NodeId>) -> Option<NodeId> {
        if self.is_full() {
            return None;
        }
        let fingerprint = self.fingerprinter.for_link(&Url::parse(url).ok()?);
        let next_id = self.nodes.len() as NodeId;
        let id = *self.ids_by_fingerprint.entry(fingerprint).or_insert(next_id);
        let url = Arc::<str>::from(url);
        self.ids_by_url.insert(Arc::clone(&url), id);

        if id == next_id {
            let depth = match parent {
                Some(parent) => self.node(parent).depth.saturating_add(1),
                None => 0,
            };
            self.nodes.push(Node {
                url,
                parent,
                depth,
                state: State::Unvisited,
                inbound_links: 0,
                changed_in_chunk: 0,
                log_position: None,
                has_links: false,
            });
        }
        Some(id)
    }
}
