//! Shrinks a graph that is too large to draw, by replacing its pages with the hosts and folders that they are in.

use std::collections::HashMap;

use scrape_core::text::grouped;
use serde_json::{Value, json};

use super::{Graph, MAX_URLS, Node, State};

/// How many nodes a browser can draw without a GPU.
pub const MAX_NODES_DRAWN: usize = 50_000;
/// With more folders than this, the graph is collapsed at a shallower level.
const MAX_FOLDERS: usize = 5000;
/// The deepest level of folders that is tried.
const MAX_LEVEL: usize = 4;
/// The level at which each folder is a whole host.
const HOST_LEVEL: usize = 0;
/// The number of slashes in `https://host/`.
const SLASHES_IN_ROOT_URL: usize = 3;

/// A node of the collapsed graph. Its counts leave out the pages of its subfolders.
#[derive(Default)]
struct Folder<'a> {
    url: &'a str,
    /// The index of the enclosing folder. For a host, it is that of the host on which its first page was found.
    parent: Option<usize>,
    level: usize,
    pages: u64,
    failed: u64,
    /// How many of its pages have not been requested.
    waiting: u64,
}

impl Folder<'_> {
    fn count_page(&mut self, state: State) {
        self.pages += 1;
        match state {
            State::Failed => self.failed += 1,
            State::Queued | State::Unvisited | State::Disallowed => self.waiting += 1,
            State::Fetched | State::Redirected | State::Unchecked => {}
        }
    }

    /// A folder is shown as failed if any of its pages is, and as queued if over half are waiting.
    fn state(&self) -> State {
        if self.failed > 0 {
            State::Failed
        } else if self.waiting * 2 > self.pages {
            State::Queued
        } else {
            State::Fetched
        }
    }
}

/// A graph's folders, down to one level.
#[derive(Default)]
struct FolderTree<'a> {
    max_level: usize,
    folders: Vec<Folder<'a>>,
    indexes_by_url: HashMap<&'a str, usize>,
}

impl<'a> FolderTree<'a> {
    /// Returns the deepest tree that does not have too many folders.
    fn deepest(graph: &'a Graph) -> Self {
        (HOST_LEVEL..=MAX_LEVEL).rev().find_map(|max_level| Self::from_graph(graph, max_level)).unwrap_or_default()
    }

    /// Returns `None` if there are too many folders. That never happens at the level of hosts, where those past the
    /// limit are left out instead.
    fn from_graph(graph: &'a Graph, max_level: usize) -> Option<Self> {
        let mut tree = Self { max_level, ..Self::default() };
        for node in &graph.nodes {
            let index = match tree.find(&node.url, max_level) {
                Some(index) => index,
                None if max_level == HOST_LEVEL && tree.folders.len() >= MAX_NODES_DRAWN => continue,
                None if max_level > HOST_LEVEL && tree.folders.len() >= MAX_FOLDERS => return None,
                None => tree.insert_folders(graph, node),
            };
            tree.folders[index].count_page(node.state);
        }
        Some(tree)
    }

    /// Returns the index of the folder that contains the URL at this level.
    fn find(&self, url: &str, level: usize) -> Option<usize> {
        self.indexes_by_url.get(folder_url(url, level)).copied()
    }

    /// Adds the folders that contain a node, from its host down, and returns the index of the deepest.
    fn insert_folders(&mut self, graph: &Graph, node: &'a Node) -> usize {
        let referring_host = node.parent.and_then(|parent| self.find(&graph.node(parent).url, HOST_LEVEL));
        let mut index = self.find_or_insert(&node.url, HOST_LEVEL, referring_host);
        for level in 1..=self.max_level {
            index = self.find_or_insert(&node.url, level, Some(index));
        }
        index
    }

    fn find_or_insert(&mut self, page_url: &'a str, level: usize, parent: Option<usize>) -> usize {
        if let Some(index) = self.find(page_url, level) {
            return index;
        }
        let url = folder_url(page_url, level);
        let index = self.folders.len();
        self.folders.push(Folder { url, parent, level, ..Folder::default() });
        self.indexes_by_url.insert(url, index);
        index
    }
}

/// Returns the start of a URL: its host and at most `level` of its folders, with the final slash.
fn folder_url(url: &str, level: usize) -> &str {
    let without_query = url.split('?').next().unwrap_or_default();
    match without_query.match_indices('/').take(SLASHES_IN_ROOT_URL + level).last() {
        Some((slash_index, _)) => &without_query[..=slash_index],
        None => without_query,
    }
}

/// Returns the `/api/graph` response that has a node for each folder, and no links.
pub fn collapse(graph: &Graph) -> Value {
    let tree = FolderTree::deepest(graph);
    let mut nodes = Vec::new();
    for (id, folder) in tree.folders.iter().enumerate() {
        nodes.push(json!([id, folder.url, folder.parent, folder.level, folder.state(), folder.pages, folder.failed]));
    }

    let url_count = if graph.is_full() {
        format!("The first {}", grouped(MAX_URLS as u64))
    } else {
        grouped(graph.nodes.len() as u64)
    };
    let grouping = if tree.max_level == HOST_LEVEL { "host" } else { "path" };
    let notice = format!(
        "{url_count} URLs are too many to draw, so they are folded by {grouping}. \
         Open a node, or filter, to see its pages."
    );
    json!({ "nodes": nodes, "links": [], "notice": notice, "is_folded": true })
}
