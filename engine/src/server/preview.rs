//! A stored page, written afresh from its DOM with only markup that can neither run nor load anything.
//!
//! The policy would stop most of that too, but not every kind of `<link>`.

use anyhow::Result;
use htmlize::{escape_all_quotes, escape_text};

use super::http::{Answer, Rejection};
use scrape_core::html::Child;
use scrape_core::page::Page;

const POLICY: &str = "sandbox; default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'self'";
const OPENING: &str = "<!doctype html><style>body{font:14px/1.45 system-ui,sans-serif}a{color:#2f62d9}</style>";
const KEPT: &str = "a article aside b blockquote body br button caption code dd del div dl dt em figcaption figure footer h1 h2 h3 h4 \
    h5 h6 header hr i label li main nav ol p pre s section small span strong sub sup table tbody td tfoot th thead tr u ul";
/// With their contents. Any other element leaves its own in its place.
const DROPPED: &str = "iframe math noembed noframes script select svg textarea title";
const ATTRIBUTES: &str = "class colspan dir hidden id rowspan style";

fn is_in(names: &str, name: &str) -> bool {
    names.split(' ').any(|known| known == name)
}

pub fn of(page: Page) -> Result<Answer> {
    let dom = page.dom().map_err(|too_complex| Rejection::bad(&too_complex.0))?;
    // What is on the stack as text is markup already.
    let (mut html, mut pending) = (OPENING.to_owned(), vec![Child::Element(dom.root())]);
    while let Some(next) = pending.pop() {
        let id = match next {
            Child::Element(id) => id,
            Child::Text(markup) => {
                html += &markup;
                continue;
            }
        };
        match dom.tag(id) {
            tag if is_in(DROPPED, tag) => continue,
            "style" => {
                html.extend(["<style>", &dom.raw_text(id).replace('<', "\\3c "), "</style>"]);
                continue;
            }
            "img" => html.extend(["<small>[", &escape_text(dom.attribute(id, "alt").unwrap_or("image")), "]</small>"]),
            tag if is_in(KEPT, tag) => {
                html.extend(["<", tag]);
                for (name, value) in dom.attributes(id).filter(|(name, _)| is_in(ATTRIBUTES, name)) {
                    html.extend([" ", &name, "=\"", &escape_all_quotes(value), "\""]);
                }
                html.push('>');
                pending.extend((!is_in("br hr", tag)).then(|| Child::Text(format!("</{tag}>"))));
            }
            _ => {}
        }
        pending.extend(dom.child_nodes(id).into_iter().rev().map(|child| match child {
            Child::Text(text) => Child::Text(escape_text(text).into_owned()),
            element => element,
        }));
    }
    let mut answer = Answer::new("text/html", html);
    answer.policy = POLICY;
    Ok(answer)
}
