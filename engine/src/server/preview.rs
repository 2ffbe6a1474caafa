//! `/preview`: a stored page, rewritten from its DOM with only markup that can neither run nor load anything.
//!
//! The content security policy would block most of the other markup too, but not every kind of `<link>`.

use anyhow::Result;
use htmlize::{escape_all_quotes, escape_text};
use scrape_core::html::{Child, Dom, NodeId};
use scrape_core::page::Page;

use super::api::{ApiError, ApiResponse};

/// Allows inline styles and nothing else. Only the dashboard may frame the page.
const CONTENT_SECURITY_POLICY: &str = "sandbox; default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'self'";
/// The start of every preview. Links lose their `href`, so they need a colour to look like links.
const PREAMBLE: &str = "<!doctype html><style>body{font:14px/1.45 system-ui,sans-serif}a{color:#2f62d9}</style>";

/// The elements that are copied. An element that is in no list is replaced by its contents.
const ALLOWED_ELEMENTS: &str = "a article aside b blockquote body br button caption code dd del div dl dt em \
    figcaption figure footer h1 h2 h3 h4 h5 h6 header hr i label li main nav ol p pre s section small span strong sub \
    sup table tbody td tfoot th thead tr u ul";
/// The allowed elements that have no end tag.
const VOID_ELEMENTS: &str = "br hr";
/// The elements that are removed together with their contents.
const DROPPED_ELEMENTS: &str = "iframe math noembed noframes script select svg textarea title";
const ALLOWED_ATTRIBUTES: &str = "class colspan dir hidden id rowspan style";

/// Something that is still to be written.
enum Pending {
    Element(NodeId),
    /// Escaped text or an end tag, which is written as it is.
    Markup(String),
}

/// Returns the page's preview.
pub fn render(page: Page) -> Result<ApiResponse> {
    let dom = page.dom().map_err(|too_complex| ApiError::bad_request(&too_complex.0))?;
    let mut response = ApiResponse::new("text/html", sanitise(dom));
    response.content_security_policy = CONTENT_SECURITY_POLICY;
    Ok(response)
}

/// Writes the safe parts of a document. It uses a stack and no recursion, since a page may be nested deeply.
fn sanitise(dom: &Dom) -> String {
    let mut html = PREAMBLE.to_owned();
    let mut stack = vec![Pending::Element(dom.root())];
    while let Some(pending) = stack.pop() {
        match pending {
            Pending::Element(id) => open_element(dom, id, &mut html, &mut stack),
            Pending::Markup(markup) => html.push_str(&markup),
        }
    }
    html
}

/// Writes the start of an element, and pushes what is to follow it onto the stack in reverse order.
fn open_element(dom: &Dom, id: NodeId, html: &mut String, stack: &mut Vec<Pending>) {
    match dom.tag(id) {
        tag if is_listed(DROPPED_ELEMENTS, tag) => return,
        "style" => {
            // The CSS escape for `<` keeps the text from closing the element.
            let css = dom.raw_text(id).replace('<', "\\3c ");
            html.extend(["<style>", &css, "</style>"]);
            return;
        }
        "img" => {
            let description = escape_text(dom.attribute(id, "alt").unwrap_or("image"));
            html.extend(["<small>[", &description, "]</small>"]);
        }
        tag if is_listed(ALLOWED_ELEMENTS, tag) => {
            write_start_tag(dom, id, html);
            if !is_listed(VOID_ELEMENTS, tag) {
                stack.push(Pending::Markup(format!("</{tag}>")));
            }
        }
        _ => {}
    }

    for child in dom.child_nodes(id).into_iter().rev() {
        stack.push(match child {
            Child::Element(child_id) => Pending::Element(child_id),
            Child::Text(text) => Pending::Markup(escape_text(text).into_owned()),
        });
    }
}

fn write_start_tag(dom: &Dom, id: NodeId, html: &mut String) {
    html.extend(["<", dom.tag(id)]);
    for (name, value) in dom.attributes(id) {
        if is_listed(ALLOWED_ATTRIBUTES, name) {
            html.extend([" ", name, "=\"", &escape_all_quotes(value), "\""]);
        }
    }
    html.push('>');
}

/// Returns whether a list of names, separated by spaces, has this one.
fn is_listed(names: &str, name: &str) -> bool {
    names.split(' ').any(|listed| listed == name)
}
