//! Builds the JavaScript expressions that the driver runs in a page. The code that they call is in `scripts/`.

use serde_json::Value;

const TREE_SCRIPT: &str = include_str!("scripts/tree.js");
const LISTS_SCRIPT: &str = include_str!("scripts/lists.js");
const PAGE_SCRIPT: &str = include_str!("scripts/page.js");

/// Returns an expression that calls a method of `scripts/page.js`. The first call in a page creates the object that has
/// those methods, and later calls find it again.
pub(super) fn call(method: &str, arguments: &Value) -> String {
    let create = format!("(() => {{\n{TREE_SCRIPT}{LISTS_SCRIPT}{PAGE_SCRIPT}\nreturn new RenderedPage(); }})()");
    format!("(globalThis[Symbol.for('scrape-engine')] ??= {create}).{method}(...{arguments})")
}
