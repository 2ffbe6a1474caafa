//! A graph as the browser is given it: whole, or cut down to what a browser with no GPU can draw.

use std::collections::HashMap;

use regex::Regex;
use serde_json::{Value, json};

use super::graph::{Graph, MAX_URLS, Node, State};
use scrape_core::text::{counted, grouped};

pub const MAX_DRAWN: usize = 50_000;
/// The rest are drawn for the node that is selected.
const MAX_LINKS_DRAWN: usize = 30_000;
const MAX_FOLDERS: usize = 5000;
const DEEPEST_FOLD: usize = 4;

fn row(id: usize, parent: Option<u32>, node: &Node) -> Value {
    json!([id, &*node.url, parent, node.depth, node.state, node.inbound])
}

/// `known` is how many chunks and links the browser has had.
pub fn whole(graph: &Graph, known: Option<(usize, usize)>) -> Value {
    let (chunks, links) = known.unwrap_or_default();
    let changed = graph.nodes.iter().enumerate().filter(|(_, node)| node.changed as usize >= chunks);
    json!({
        "is_update": known.is_some(),
        "nodes": changed.map(|(id, node)| row(id, node.parent, node)).collect::<Value>(),
        "links": graph.links.iter().take(MAX_LINKS_DRAWN).skip(links).collect::<Vec<_>>(),
    })
}

pub fn matching(graph: &Graph, search: &Regex) -> Value {
    let mut found = graph.nodes.iter().zip(0..).filter(|(node, _)| search.is_match(&node.url));
    let (mut ids, mut nodes) = (HashMap::<u32, u32>::new(), Vec::new());
    for (node, id) in found.by_ref().take(MAX_DRAWN) {
        ids.insert(id, nodes.len() as u32);
        nodes.push(row(nodes.len(), node.parent.and_then(|parent| ids.get(&parent).copied()), node));
    }
    let links = graph.links.iter().filter_map(|[from, to]| Some([ids.get(from)?, ids.get(to)?])).take(MAX_LINKS_DRAWN);
    let notice = match found.count() {
        0 => format!("Only the {} that match are shown.", counted(nodes.len() as u64, "URL")),
        more => format!(
            "The first {} that match are shown, and {} more are not.",
            grouped(MAX_DRAWN as u64),
            grouped(more as u64)
        ),
    };
    json!({ "nodes": nodes, "links": links.collect::<Vec<_>>(), "notice": notice })
}

/// The start of a URL, with this many of its folders at most.
fn folder(url: &str, level: usize) -> &str {
    let path = url.split('?').next().unwrap_or_default();
    path.match_indices('/').take(3 + level).last().map_or(path, |(at, _)| &path[..=at])
}

#[derive(Default)]
struct Folder<'a> {
    url: &'a str,
    parent: Option<usize>,
    level: usize,
    pages: u64,
    failed: u64,
    waiting: u64,
}

/// None if there are too many. Hosts are never too many: those past the limit are left out.
fn folders(graph: &Graph, deepest: usize) -> Option<Vec<Folder<'_>>> {
    let (mut folders, mut places) = (Vec::<Folder>::new(), HashMap::new());
    for node in &graph.nodes {
        let leads_here = |parent: u32| places.get(folder(&graph.nodes[parent as usize].url, 0)).copied();
        let mut place = places.get(folder(&node.url, deepest)).copied();
        if place.is_none() {
            if folders.len() >= if deepest == 0 { MAX_DRAWN } else { MAX_FOLDERS } {
                if deepest == 0 { continue } else { return None }
            }
            place = node.parent.and_then(leads_here);
            for level in 0..=deepest {
                let url = folder(&node.url, level);
                place = Some(*places.entry(url).or_insert_with(|| {
                    folders.push(Folder { url, parent: place, level, ..Folder::default() });
                    folders.len() - 1
                }));
            }
        }
        let home = &mut folders[place?];
        home.pages += 1;
        home.failed += u64::from(node.state == State::Failed);
        home.waiting += u64::from(matches!(node.state, State::Queued | State::Unvisited));
    }
    Some(folders)
}

pub fn folded(graph: &Graph) -> Value {
    let (level, folders) =
        (0..=DEEPEST_FOLD).rev().find_map(|level| Some((level, folders(graph, level)?))).unwrap_or_default();
    let row = |(id, folder): (usize, &Folder)| {
        let state = match folder {
            Folder { failed, pages, .. } if failed * 10 > *pages => State::Failed,
            Folder { waiting, pages, .. } if waiting * 2 > *pages => State::Queued,
            _ => State::Fetched,
        };
        json!([id, folder.url, folder.parent, folder.level, state, folder.pages])
    };
    let notice = format!(
        "{} URLs are too many to draw, so they are folded by {}. Open a node, or filter, to see its pages.",
        if graph.is_full() {
            format!("The first {}", grouped(MAX_URLS as u64))
        } else {
            grouped(graph.nodes.len() as u64)
        },
        if level == 0 { "host" } else { "path" }
    );
    json!({ "nodes": folders.iter().enumerate().map(row).collect::<Value>(), "links": [], "notice": notice, "is_folded": true })
}
