//! Reads the breadcrumbs: the names of the pages that lead from the shop's home page to the product.

use reading::graph::{Graph, as_list, types};
use reading::tree::{Node, non_blank_text};
use serde_json::Value;

use crate::layout::{Layout, hints};
use crate::schema::Items;

/// The most names that a trail has. A longer one is cut.
const MAX_BREADCRUMBS: usize = 20;
/// The length from which a text is too long for a trail.
const LENGTH_LIMIT: usize = 500;
/// The characters that shops write between two names.
const SEPARATORS: [char; 10] = ['>', '/', '|', '›', '»', '‹', '→', '·', '•', '\\'];

/// Returns the first trail in the page's schema.org items, or else the one that it shows.
pub fn read(items: &Items, layout: &Layout) -> Vec<String> {
    let trail = items.by_syntax().into_iter().find_map(|(_, items)| marked_up(items));
    trail.or_else(|| shown(layout)).unwrap_or_default()
}

/// Reads the first `BreadcrumbList` that has names, whether it stands alone or belongs to a `WebPage`.
fn marked_up(items: &[Value]) -> Option<Vec<String>> {
    let graph = Graph::new(items);
    let is_wanted = |name: &str| name == "BreadcrumbList" || name.ends_with("Page");
    let subjects = items.iter().flat_map(|item| graph.subjects(item, is_wanted));
    let lists = subjects.flat_map(|subject| as_list(subject).iter().chain(graph.values(subject, "breadcrumb")));
    let lists = lists.filter(|list| types(list).any(|name| name == "BreadcrumbList"));
    lists.take(MAX_BREADCRUMBS).map(|list| names_in_list(&graph, list)).find(|names| !names.is_empty())
}

fn names_in_list<'a>(graph: &Graph<'a>, list: &'a Value) -> Vec<String> {
    let mut entries: Vec<&Value> = graph.values(list, "itemListElement").take(MAX_BREADCRUMBS).collect();
    let position = |entry: &'a Value| graph.text(entry, &["position"])?.parse::<u32>().ok();
    entries.sort_by_key(|entry| position(entry).unwrap_or(u32::MAX));

    let name_of_item = |entry: &'a Value| graph.text(graph.values(entry, "item").next()?, &["name"]);
    entries.into_iter().filter_map(|entry| graph.text(entry, &["name"]).or_else(|| name_of_item(entry))).collect()
}

/// Reads the first short element that is named as a trail.
fn shown(layout: &Layout) -> Option<Vec<String>> {
    let tree = layout.tree;
    let is_labelled = |node: &Node| {
        matches!(node.tag, "nav" | "ol" | "ul" | "div")
            && node.attr("aria-label").is_some_and(|label| label.to_ascii_lowercase().contains("breadcrumb"))
    };
    let is_trail = |index: usize| {
        (1..LENGTH_LIMIT).contains(&layout.text_length(index))
            && (layout.has_hint(index, hints::BREADCRUMB) || is_labelled(&tree[index]))
            && !layout.holds_heading(index)
    };
    let mut trail = (0..tree.len()).find(|&index| is_trail(index))?;

    // Some pages name each step, and not the element around them.
    let parent = tree[trail].parent;
    if matches!(tree[trail].tag, "li" | "a" | "span") && layout.text_length(parent) < LENGTH_LIMIT {
        trail = parent;
    }
    Some(names_in_element(layout, trail))
}

/// Returns the texts in a trail, up to that of the current page.
fn names_in_element(layout: &Layout, trail: usize) -> Vec<String> {
    let tree = layout.tree;
    let mut names = Vec::new();
    let mut index = trail + 1;
    let mut end = tree[trail].end;
    while index < end && names.len() < MAX_BREADCRUMBS {
        let node = &tree[index];
        if node.attr("aria-current").is_some_and(|value| value != "false") {
            end = node.end;
        }

        // A list inside a step is a menu of that step's neighbours.
        let is_menu = matches!(node.tag, "ul" | "ol") && !names.is_empty();
        if node.is_hidden() || node.is_non_content() || is_menu || matches!(node.tag, "select" | "i") {
            index = node.end;
        } else if node.tag == "a" || node.is_text() {
            names.extend(name_in_text(&tree.text(index)));
            index = node.end;
        } else {
            index += 1;
        }
    }
    names
}

/// Returns a text without the separators around it, unless it is only a sign, or a label such as "You are here:".
fn name_in_text(text: &str) -> Option<String> {
    let name = non_blank_text(text.trim_matches(|c: char| c.is_whitespace() || SEPARATORS.contains(&c)))?;
    (name.contains(char::is_alphanumeric) && !name.ends_with(':')).then_some(name)
}
