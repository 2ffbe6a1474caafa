//! `/api/graph`: the nodes and links that the browser draws. It is never sent more than it can draw without a GPU.
//!
//! Each response has a `mark`, which the browser sends with its next request to get only what has changed since.

use std::collections::HashMap;
use std::fmt;

use scrape_core::text::{counted, grouped};
use serde_json::{Value, json};

use super::collapse::{MAX_NODES_DRAWN, collapse};
use super::{Graph, Node, NodeId};
use crate::selection::Search;
use crate::server::query::Query;
use crate::server::view::RunView;

/// How many links are sent. The browser fetches the others only for the node that is selected.
const MAX_LINKS_DRAWN: usize = 30_000;

/// How much of a view's graph the browser has received. Its text form is the `mark`.
#[derive(Clone, Copy, Default)]
struct GraphCursor {
    view_id: usize,
    chunk_count: usize,
    link_count: usize,
}

impl GraphCursor {
    /// Returns the cursor of a browser that has everything in the view.
    fn from_view(view: &RunView) -> Self {
        Self { view_id: view.view_id as usize, chunk_count: view.chunk_count(), link_count: view.graph.links.len() }
    }

    fn parse(mark: &str) -> Option<Self> {
        let numbers: Vec<usize> = mark.split(' ').filter_map(|part| part.parse().ok()).collect();
        let [view_id, chunk_count, link_count] = numbers[..] else { return None };
        Some(Self { view_id, chunk_count, link_count })
    }
}

impl fmt::Display for GraphCursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.view_id, self.chunk_count, self.link_count)
    }
}

/// Returns the view's graph, or what has changed in it since the `mark` parameter. The `q` parameter filters its URLs.
pub fn respond(view: &RunView, query: &Query) -> Value {
    let current = GraphCursor::from_view(view);
    let current_mark = current.to_string();
    let client_mark = query.get("mark").unwrap_or_default();
    let search = query.search();

    let mut response = if client_mark == current_mark {
        json!({ "nodes": [], "links": [], "is_update": true })
    } else if !search.is_empty() {
        matching_nodes(&view.graph, &search)
    } else if view.graph.nodes.len() > MAX_NODES_DRAWN {
        collapse(&view.graph)
    } else {
        // Another view's cursor means nothing in this one.
        let received = GraphCursor::parse(client_mark).filter(|cursor| cursor.view_id == current.view_id);
        changes_since(&view.graph, received)
    };
    response["mark"] = current_mark.into();
    response["is_behind"] = view.is_behind.into();
    response
}

/// Returns what the browser has not yet `received`. With no cursor, that is the whole graph.
fn changes_since(graph: &Graph, received: Option<GraphCursor>) -> Value {
    let start = received.unwrap_or_default();
    let mut nodes = Vec::new();
    for (id, node) in graph.nodes.iter().enumerate() {
        if node.changed_in_chunk as usize >= start.chunk_count {
            nodes.push(node_row(id as NodeId, node.parent, node));
        }
    }

    let new_links = graph.links.iter().take(MAX_LINKS_DRAWN).skip(start.link_count);
    let links: Vec<_> = new_links.map(|link| [link.from, link.to]).collect();
    json!({ "is_update": received.is_some(), "nodes": nodes, "links": links })
}

/// Returns the nodes whose URLs match, numbered again from 0, and the links between them.
fn matching_nodes(graph: &Graph, search: &Search) -> Value {
    let mut matches = graph.nodes.iter().enumerate().filter(|(_, node)| search.is_in([&*node.url]));
    let mut new_ids: HashMap<NodeId, NodeId> = HashMap::new();
    let mut nodes = Vec::new();
    for (id, node) in matches.by_ref().take(MAX_NODES_DRAWN) {
        let new_id = nodes.len() as NodeId;
        new_ids.insert(id as NodeId, new_id);
        let parent = node.parent.and_then(|parent| new_ids.get(&parent).copied());
        nodes.push(node_row(new_id, parent, node));
    }

    let mut links = Vec::new();
    for link in &graph.links {
        if let Some(from) = new_ids.get(&link.from)
            && let Some(to) = new_ids.get(&link.to)
        {
            links.push([from, to]);
            if links.len() == MAX_LINKS_DRAWN {
                break;
            }
        }
    }

    let notice = match matches.count() {
        0 if nodes.is_empty() => "No URL matches.".to_owned(),
        0 => format!("The filter leaves {}.", counted(nodes.len() as u64, "URL")),
        omitted => format!(
            "The first {} of the {} URLs that match are shown.",
            grouped(MAX_NODES_DRAWN as u64),
            grouped((MAX_NODES_DRAWN + omitted) as u64)
        ),
    };
    json!({ "nodes": nodes, "links": links, "notice": notice })
}

/// Returns a node as an array, which is much smaller than an object with field names.
fn node_row(id: NodeId, parent: Option<NodeId>, node: &Node) -> Value {
    json!([id, &*node.url, parent, node.depth, node.state, node.inbound_links])
}
