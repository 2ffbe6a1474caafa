//! `/api/links`: the broken links of a graph, those that could not be checked, and its hubs, as lists.

use std::cmp::Reverse;

use anyhow::Result;
use serde_json::{Value, json};

use super::{Graph, NodeId, State};
use crate::selection::Least;
use crate::server::api::ApiError;
use crate::server::query::{Query, within_list};
use crate::server::view::RunView;

const PAGE_SIZE: usize = 50;

/// Returns one `page` of the `list` named `broken`, `unchecked`, `linked` or `linking`, with the most links first.
pub fn respond(view: &RunView, query: &Query) -> Result<Value> {
    let graph = &view.graph;
    let with_faults = |is_broken: bool| {
        let ids = graph.faults.keys().filter(move |&&id| (graph.node(id).state == State::Failed) == is_broken);
        ids.map(|&id| (id, graph.node(id).inbound_links))
    };
    let link_counts: Vec<(NodeId, u32)> = match query.get("list") {
        Some("broken") => with_faults(true).collect(),
        Some("unchecked") => with_faults(false).collect(),
        Some("linked") => nonzero(inbound_counts(graph)),
        Some("linking") => nonzero(outbound_counts(graph)),
        _ => return Err(ApiError::bad_request("there is no such list").into()),
    };

    let offset = within_list(query.offset(PAGE_SIZE)?, link_counts.len(), PAGE_SIZE);
    let mut first = Least::new(offset + PAGE_SIZE);
    for &(id, count) in &link_counts {
        first.offer((Reverse(count), &graph.node(id).url), || id);
    }
    let mut rows = Vec::new();
    for ((Reverse(count), url), &id) in first.sorted().skip(offset) {
        let state = graph.node(id).state;
        rows.push(json!({ "url": &***url, "state": state, "links": count, "fault": graph.faults.get(&id) }));
    }
    Ok(json!({
        "is_behind": view.is_behind,
        "has_links": graph.has_links,
        "rows": rows,
        "offset": offset,
        "total": link_counts.len(),
    }))
}

/// Counts the other pages that link to each page, directly or through a redirect.
fn inbound_counts(graph: &Graph) -> Vec<u32> {
    let mut counts = vec![0; graph.nodes.len()];
    // A page's links are consecutive, so the last page that was counted is enough to count each once.
    let mut last_counted = vec![None; graph.nodes.len()];
    for link in &graph.links {
        let target = graph.destination(link.to);
        if target != link.from && last_counted[target as usize].replace(link.from) != Some(link.from) {
            counts[target as usize] += 1;
        }
    }
    counts
}

fn outbound_counts(graph: &Graph) -> Vec<u32> {
    let mut counts = vec![0; graph.nodes.len()];
    for link in &graph.links {
        counts[link.from as usize] += 1;
    }
    counts
}

fn nonzero(counts: Vec<u32>) -> Vec<(NodeId, u32)> {
    (0..).zip(counts).filter(|&(_, count)| count > 0).collect()
}
