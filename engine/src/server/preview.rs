//! A page, rewritten from its DOM with only markup that can neither run nor load anything.
//!
//! The content security policy would block most of the other markup too, but not every kind of `<link>`.

use std::collections::HashMap;

use anyhow::Result;
use htmlize::{escape_all_quotes, escape_text};
use scrape_core::html::{Child, Dom, NodeId};
use scrape_core::page::Page;

use super::api::{ApiError, ApiResponse};

/// Allows inline styles and nothing else. Only the dashboard may frame the page.
const PREVIEW_POLICY: &str = "sandbox; default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'self'";
/// Also allows inline images, and lets the dashboard's own script see what is clicked. The page still has no scripts.
const PICKER_POLICY: &str =
    "sandbox allow-same-origin; default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'self'";
/// The start of every preview. Links lose their `href`, so they need a colour to look like links.
const PREAMBLE: &str = "<!doctype html><style>body{font:14px/1.45 system-ui,sans-serif}a{color:#2f62d9}\
    img{max-width:100%}</style>";

/// The elements that are copied. An element that is in no list is replaced by its contents.
const ALLOWED_ELEMENTS: &str = "a abbr address article aside b blockquote body br button caption center cite code data \
    dd del details div dl dt em fieldset figcaption figure font footer form h1 h2 h3 h4 h5 h6 header hr html i ins label \
    legend li main mark nav ol p pre q s section small span strike strong sub summary sup table tbody td tfoot th thead \
    time tr u ul";
/// The allowed elements that have no end tag.
const VOID_ELEMENTS: &str = "br hr";
/// The elements that are removed together with their contents.
const DROPPED_ELEMENTS: &str = "iframe math noembed noframes script select svg textarea title";
const ALLOWED_ATTRIBUTES: &str = "class colspan dir hidden id open rowspan style";

/// Something that is still to be written.
enum Pending {
    Element(NodeId),
    /// Escaped text or an end tag, which is written as it is.
    Markup(String),
}

/// What stands for each `<link>` and `<img>` whose file has been fetched, by the element's number: the text of a style
/// sheet, or an image's `data:` URL.
pub type Embedded = HashMap<u32, String>;

/// Returns a page's preview, which has no images and only the styles that are written in the page.
pub fn render(page: &Page) -> Result<ApiResponse> {
    Ok(ApiResponse { content_security_policy: PREVIEW_POLICY, ..sanitise(page, None)? })
}

/// Returns a page for the picker, in which each element has its number in the attribute `data-element`.
pub fn render_for_picker(page: &Page, embedded: &Embedded) -> Result<ApiResponse> {
    Ok(ApiResponse { content_security_policy: PICKER_POLICY, ..sanitise(page, Some(embedded))? })
}

/// Writes the safe parts of a document. It uses a stack and no recursion, since a page may be nested deeply.
fn sanitise(page: &Page, embedded: Option<&Embedded>) -> Result<ApiResponse> {
    let dom = page.dom().map_err(|too_complex| ApiError::bad_request(&too_complex.0))?;
    let mut writer = Writer { dom, embedded, html: PREAMBLE.to_owned(), stack: vec![Pending::Element(dom.root())] };
    while let Some(pending) = writer.stack.pop() {
        match pending {
            Pending::Element(id) => writer.open_element(id),
            Pending::Markup(markup) => writer.html.push_str(&markup),
        }
    }
    Ok(ApiResponse::new("text/html", writer.html))
}

struct Writer<'a> {
    dom: &'a Dom,
    /// It is `Some` if the page is for the picker.
    embedded: Option<&'a Embedded>,
    html: String,
    stack: Vec<Pending>,
}

impl Writer<'_> {
    /// Writes the start of an element, and pushes what is to follow it onto the stack in reverse order.
    fn open_element(&mut self, id: NodeId) {
        let dom = self.dom;
        let embedded = self.embedded.and_then(|embedded| embedded.get(&id.number()));
        match (dom.tag(id), embedded) {
            (tag, _) if is_listed(DROPPED_ELEMENTS, tag) => return,
            ("style", _) => return self.write_style(&dom.raw_text(id)),
            ("link", Some(css)) => self.write_style(css),
            ("img", Some(url)) => {
                self.write_start_tag("img", id);
                self.html.extend([" src=\"", &escape_all_quotes(url), "\">"]);
            }
            ("img", None) => {
                self.write_start_tag("small", id);
                self.html.extend([">[", &escape_text(dom.attribute(id, "alt").unwrap_or("image")), "]</small>"]);
            }
            (tag, _) if is_listed(ALLOWED_ELEMENTS, tag) || is_custom_element(tag) => {
                self.write_start_tag(tag, id);
                self.html.push('>');
                if !is_listed(VOID_ELEMENTS, tag) {
                    self.stack.push(Pending::Markup(format!("</{tag}>")));
                }
            }
            _ => {}
        }

        for child in dom.child_nodes(id).into_iter().rev() {
            self.stack.push(match child {
                Child::Element(child_id) => Pending::Element(child_id),
                Child::Text(text) => Pending::Markup(escape_text(text).into_owned()),
            });
        }
    }

    fn write_style(&mut self, css: &str) {
        // The CSS escape for `<` keeps the text from closing the element.
        self.html.extend(["<style>", &css.replace('<', "\\3c "), "</style>"]);
    }

    /// Writes a start tag with an element's allowed attributes, but not its `>`.
    fn write_start_tag(&mut self, tag: &str, id: NodeId) {
        self.html.extend(["<", tag]);
        for (name, value) in self.dom.attributes(id).filter(|(name, _)| is_listed(ALLOWED_ATTRIBUTES, name)) {
            self.html.extend([" ", name, "=\"", &escape_all_quotes(value), "\""]);
        }
        if self.embedded.is_some() {
            self.html.extend([" data-element=", &id.number().to_string()]);
        }
    }
}

/// Returns whether a tag is that of a custom element, which does nothing without a script but may have styles.
fn is_custom_element(tag: &str) -> bool {
    tag.contains('-') && tag.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-') && !tag.starts_with('-')
}

/// Returns whether a list of names, separated by spaces, has this one.
fn is_listed(names: &str, name: &str) -> bool {
    names.split(' ').any(|listed| listed == name)
}
