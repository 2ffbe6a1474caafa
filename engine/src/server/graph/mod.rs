//! A run's URLs and the links between them. A node's id is its index, and its parent always has a lower id.

mod collapse;
pub mod drawing;
pub mod lists;
pub mod page;

use std::collections::HashMap;
use std::sync::Arc;

use scrape_core::model::{Fingerprint, LinkFault, PageEntry, PageLinks, Request, Source};
use scrape_core::policy::fingerprinter::Fingerprinter;
use serde::Serialize;
use url::Url;

use crate::store::links::{LinkingPage, with_final_urls};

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
    /// The site or the crawl's rules stood in the way, so it is not known whether the URL works.
    Unchecked,
    /// robots.txt disallows the URL, so it was never requested.
    Disallowed,
}

impl State {
    fn from_entry(page: &PageEntry) -> Self {
        match page.error {
            None if page.final_url != page.url => Self::Redirected,
            None => Self::Fetched,
            Some(_) if page.is_disallowed() => Self::Disallowed,
            Some(_) if page.link_fault() == Some(LinkFault::Unchecked) => Self::Unchecked,
            Some(_) => Self::Failed,
        }
    }

    /// Returns whether the URL has given a page.
    pub fn is_success(self) -> bool {
        matches!(self, Self::Fetched | Self::Redirected)
    }
}

/// One page. URLs that have the same fingerprint share a node.
pub struct Node {
    /// The URL under which the page was logged, or else the first one that was seen.
    pub url: Arc<str>,
    /// The page on which the URL was first found, or the URL that first redirected to it.
    pub parent: Option<NodeId>,
    /// How many links the page is from a seed. It is `None` if only manual requests have led to it.
    pub depth: Option<u32>,
    /// What the crawl has done with the page.
    pub state: State,
    /// The page that the URL has redirected to, if its state is [`State::Redirected`].
    pub redirects_to: Option<NodeId>,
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
    /// The position of the page's entry in that chunk.
    pub entry_index: u32,
    /// Whether the request only checked that the URL works, and so has no records or links.
    is_check: bool,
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
    /// Whether any page has had its links kept.
    pub has_links: bool,
    /// What has gone wrong with each URL that is broken or could not be checked.
    pub faults: HashMap<NodeId, String>,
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
            has_links: false,
            faults: HashMap::new(),
            ids_by_url: HashMap::new(),
            ids_by_fingerprint: HashMap::new(),
            fingerprinter,
        }
    }

    /// Returns the id of the node for exactly this URL.
    fn find(&self, url: &str) -> Option<NodeId> {
        self.ids_by_url.get(url).copied()
    }

    /// Adds `http://` to an address with no scheme, if that is how the run reaches its host.
    pub fn with_known_scheme(&self, text: &str) -> String {
        let text = text.trim();
        let host = text.split(['/', '?', '#']).next().unwrap_or_default();
        let has_scheme = |scheme: &str| {
            let origin = format!("{scheme}://{host}/");
            self.ids_by_url.keys().any(|url| url.starts_with(&origin))
        };
        if has_scheme("http") && !has_scheme("https") { format!("http://{text}") } else { text.to_owned() }
    }

    /// Returns the id of the node for an address as a user writes it, which may lack its scheme or have a fragment.
    pub fn find_typed(&self, text: &str) -> Option<NodeId> {
        let text = text.trim();
        let spellings = [text.to_owned(), format!("https://{text}"), format!("http://{text}")];
        spellings.iter().find_map(|spelling| {
            let by_fingerprint =
                || self.ids_by_fingerprint.get(&self.fingerprinter.for_link(&Url::parse(spelling).ok()?));
            self.ids_by_url.get(spelling.as_str()).or_else(by_fingerprint).copied()
        })
    }

    /// Returns the page that a visitor of this URL ends on.
    pub fn destination(&self, id: NodeId) -> NodeId {
        self.node(id).redirects_to.unwrap_or(id)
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
    ///
    /// Each page is added together with what it has led to. So the graph is the same wherever the chunks end.
    pub fn add(&mut self, queued: &[Request], pages: &[PageEntry], links: Vec<PageLinks>, chunk_index: u32) {
        let mut children: HashMap<&str, Vec<&Request>> = pages.iter().map(|page| (&*page.url, Vec::new())).collect();
        let mut manual_requests = Vec::new();
        for request in queued {
            match request.parent.as_deref().and_then(|parent| children.get_mut(parent)) {
                Some(siblings) => siblings.push(request),
                None if request.source.is_manual() => manual_requests.push(request),
                None => self.add_request(request, chunk_index),
            }
        }

        let mut links_by_entry = HashMap::new();
        let mut links_with_no_entry = Vec::new();
        for copy in with_final_urls(pages, links) {
            match copy.entry_index {
                Some(index) => _ = links_by_entry.insert(index, copy.page),
                None => links_with_no_entry.push(copy.page),
            }
        }

        for (index, page) in pages.iter().enumerate() {
            let is_check = page.source == Source::Check;
            self.add_page(page, LogPosition { chunk_index, entry_index: index as u32, is_check });
            for request in children.remove(&*page.url).unwrap_or_default() {
                self.add_request(request, chunk_index);
            }
            if let Some(linking_page) = links_by_entry.remove(&index) {
                self.add_links(&linking_page, chunk_index);
            }
        }
        for linking_page in &links_with_no_entry {
            self.add_links(linking_page, chunk_index);
        }
        for request in manual_requests {
            self.add_request(request, chunk_index);
        }
    }

    /// Returns the page that has the links of a request's parent.
    fn find_parent(&self, url: Option<&str>) -> Option<NodeId> {
        Some(self.destination(self.find(url?)?))
    }

    fn add_request(&mut self, request: &Request, chunk_index: u32) {
        let parent = self.find_parent(request.parent.as_deref());
        let Some(id) = self.find_or_insert(&request.url, parent, chunk_index) else { return };

        let node = self.node_mut(id);
        // A manual request's depth is not its distance from a seed.
        if !request.source.is_manual() && (node.state == State::Unvisited || node.depth.is_none()) {
            node.depth = Some(request.depth);
        }
        // A page that has failed is tried again by `--retry-failed` and when it is asked for, but not for a link to it.
        let has_just_ended = node.log_position.is_some_and(|position| position.chunk_index == chunk_index);
        let is_manual_link = request.source.is_manual() && request.parent.is_some();
        let is_retry = !node.state.is_success() && !has_just_ended && !is_manual_link;
        if node.state == State::Unvisited || is_retry {
            node.state = State::Queued;
            self.faults.remove(&id);
        }
    }

    fn add_page(&mut self, page: &PageEntry, position: LogPosition) {
        let parent = self.find_parent(page.parent.as_deref());
        let Some(id) = self.find_or_insert(&page.url, parent, position.chunk_index) else { return };
        let node = self.node_mut(id);
        if node.depth.is_none() && !page.source.is_manual() {
            node.depth = Some(page.depth);
        }

        let mut state = State::from_entry(page);
        let mut url = &page.url;
        let mut redirects_to = None;
        if state == State::Redirected {
            let depth = node.depth;
            redirects_to = self.find_or_insert(&page.final_url, Some(id), position.chunk_index);
            match redirects_to {
                // The two URLs differ only in a way that the crawl ignores.
                Some(target) if target == id => (state, url, redirects_to) = (State::Fetched, &page.final_url, None),
                Some(target) => {
                    self.set_outcome(target, &page.final_url, State::Fetched, position);
                    let target = self.node_mut(target);
                    target.depth = target.depth.into_iter().chain(depth).min();
                }
                None => {}
            }
        }

        if self.set_outcome(id, url, state, position) {
            self.node_mut(id).redirects_to = redirects_to;
            if page.link_fault().is_some() {
                self.faults.insert(id, page.describe_failure());
            }
        }
    }

    /// Notes how a request has ended, and returns whether that counts. The first fetch that works is the one that has
    /// the page's records, so no later one takes its place.
    fn set_outcome(&mut self, id: NodeId, url: &str, state: State, position: LogPosition) -> bool {
        let node = self.node_mut(id);
        if node.state.is_success() && node.log_position.is_some_and(|earlier| !earlier.is_check) {
            return false;
        }
        node.url = url.into();
        node.state = state;
        node.log_position = Some(position);
        self.faults.remove(&id);
        true
    }

    fn add_links(&mut self, page: &LinkingPage, chunk_index: u32) {
        self.has_links = true;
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
            let depth = self.child_depth(Some(from));
            let target = self.node_mut(to);
            target.inbound_links += 1;
            target.depth = target.depth.or(depth);
            if self.links.len() < MAX_LINKS {
                self.links.push(Edge { from, to });
            }
        }
    }

    fn child_depth(&self, parent: Option<NodeId>) -> Option<u32> {
        Some(self.node(parent?).depth?.saturating_add(1))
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
            let depth = self.child_depth(parent);
            self.nodes.push(Node {
                url,
                parent,
                depth,
                state: State::Unvisited,
                redirects_to: None,
                inbound_links: 0,
                changed_in_chunk: 0,
                log_position: None,
                has_links: false,
            });
        }
        Some(id)
    }
}
