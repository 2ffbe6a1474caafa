//! Reads the main content of an HTML page.

use std::collections::HashSet;

use reading::article::Metadata;
use reading::content::{Features, Layout, Selection};
use reading::tree::{ROOT, Tree, flatten};
use scrape_plugin_sdk::prelude::*;

use crate::document::Document;

/// Returns the page's content. The elements that a selector in `keep` matches are always part of it, and those that one
/// in `drop` matches never are.
pub fn read(page: &Page, keep: &[String], drop: &[String]) -> Result<Document> {
    let flat_tree = flatten(&page.root());
    let tree = Tree::new(&flat_tree);
    let layout = Layout::new(&tree, page);
    let features = Features::new(&layout);

    let wanted = matching_indices(page, &tree, keep)?;
    let selection = select(&tree, &layout, &features, wanted, &matching_indices(page, &tree, drop)?);
    let text = selection.text();
    let markdown = selection.markdown(page);

    let Metadata { title, authors, published, language, .. } = layout.metadata;
    Ok(Document { title, r#type: features.page_type(), authors, published, language, text, markdown })
}

/// Returns whether a response is an HTML page.
pub fn is_html(page: &Page) -> bool {
    matches!(page.media_type().as_str(), "text/html" | "application/xhtml+xml")
}

/// Chooses the main content. It has the `wanted` elements, and lacks the `unwanted` ones.
pub fn select<'a>(
    tree: &Tree,
    layout: &'a Layout<'a>,
    features: &Features,
    mut wanted: HashSet<usize>,
    unwanted: &HashSet<usize>,
) -> Selection<'a> {
    if features.page_type() == "product" {
        // The model often drops a product's name, which tends to stand among prices and buttons.
        wanted.extend(layout.metadata.heading.filter(|&heading| tree[heading].tag == "h1"));
    }
    let is_wanted = |index: usize| wanted.contains(&index);
    let is_unwanted = |index: usize| unwanted.contains(&index);
    Selection::new(layout, &features.probabilities(), is_wanted, is_unwanted)
}

/// Returns the indices in `tree` of the elements that match any of the selectors, and are not inside another match.
pub fn matching_indices(page: &Page, tree: &Tree, selectors: &[String]) -> Result<HashSet<usize>> {
    let css = selectors.join(", ");
    // The tree has the page's elements in the same order, except that it leaves some of them empty.
    let mut indices = HashSet::new();
    let mut unvisited = if selectors.is_empty() { Vec::new() } else { vec![(page.root(), ROOT)] };
    while let Some((element, index)) = unvisited.pop() {
        if element.matches(&css)? {
            indices.insert(index);
        } else {
            let children = tree.children(index).filter(|&child| !tree[child].is_text());
            unvisited.extend(element.children().into_iter().zip(children));
        }
    }
    Ok(indices)
}
