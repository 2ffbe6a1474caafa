//! Tests the renderer on small pages whose Markdown is known, and by a property that holds for any page.

mod examples;
mod round_trip;

use std::cell::RefCell;

use scrape_plugin_sdk::testing::TestPage;

use super::Markdown;
use crate::tree::{ROOT, Tree, flatten};

/// Calls `read` with the tree of a page at `http://a/`, and returns its result.
fn with_tree<T>(html: &str, read: impl FnOnce(&Tree, &scrape_plugin_sdk::Page) -> T) -> T {
    let result = RefCell::new(None);
    let page = TestPage::new(html).url("http://a/").header("content-type", "text/html");
    page.run(|page, _| {
        result.replace(Some(read(&Tree::new(&flatten(&page.root())), page)));
        Ok(())
    })
    .unwrap();
    result.into_inner().unwrap()
}

fn render(html: &str) -> String {
    with_tree(html, |tree, page| {
        let is_excluded = |index: usize| tree[index].is_hidden();
        Markdown { tree, page, is_excluded: &is_excluded, links: true, images: true }.render(ROOT)
    })
}
