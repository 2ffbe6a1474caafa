//! Writes the kept parts of a page as HTML that has no scripts, and whose links are absolute.

use reading::tree::{ROOT, Tree};
use scrape_plugin_sdk::prelude::*;

/// The elements that are left out with their content.
const OMITTED_TAGS: [&str; 10] =
    ["base", "embed", "head", "iframe", "noscript", "object", "script", "style", "svg", "template"];
/// The elements that have no end tag.
const VOID_TAGS: [&str; 11] = ["area", "br", "col", "hr", "img", "input", "link", "meta", "source", "track", "wbr"];
const URL_ATTRIBUTES: [&str; 5] = ["action", "formaction", "href", "poster", "src"];

/// Returns the HTML of the nodes that are not excluded.
pub fn render(page: &Page, tree: &Tree, is_excluded: &[bool]) -> String {
    let mut html = String::new();
    write_node(page, tree, is_excluded, ROOT, &mut html);
    html
}

/// Returns HTML that shows a plain text as it is.
pub fn preformatted(text: &str) -> String {
    format!("<pre>{}</pre>", escape(text))
}

fn write_node(page: &Page, tree: &Tree, is_excluded: &[bool], index: usize, html: &mut String) {
    let node = &tree[index];
    if is_excluded[index] || OMITTED_TAGS.contains(&node.tag) {
        return;
    }
    if node.is_text() {
        html.push_str(&escape(node.text));
        return;
    }

    html.extend(["<", node.tag]);
    for (name, value) in node.attributes() {
        let is_url = URL_ATTRIBUTES.contains(&name);
        let value = if is_url { page.resolve(value) } else { Some(value.to_owned()) };
        let is_script = |value: &String| name.starts_with("on") || (is_url && value.starts_with("javascript:"));
        if let Some(value) = value.filter(|value| !is_script(value)) {
            html.extend([" ", name, "=\"", &escape(&value).replace('"', "&quot;"), "\""]);
        }
    }
    html.push('>');
    if !VOID_TAGS.contains(&node.tag) {
        for child in tree.children(index) {
            write_node(page, tree, is_excluded, child, html);
        }
        html.extend(["</", node.tag, ">"]);
    }
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
