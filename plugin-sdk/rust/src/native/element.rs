//! The `element` resource and the searches of the `host` interface, for a native build.
//! Each method behaves as `wit/plugin.wit` describes it.

use std::fmt;
use std::rc::Rc;
use std::time::{Duration, Instant};

use scrape_dom::{Child, DeadlineExceeded, Dom, FlatTree, NodeId, Selector, XPath};

/// How long one search may take. It stands in for the engine's time limit on a plugin's call.
const SEARCH_TIMEOUT: Duration = Duration::from_secs(60);

/// One element of a document. It keeps the document alive.
pub struct Element {
    dom: Rc<Dom>,
    id: NodeId,
}

/// An element or some text.
pub enum Node {
    /// An element.
    Element(Element),
    /// Text, with its white space unchanged.
    Text(String),
}

impl fmt::Debug for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.html())
    }
}

/// Returns the deadline for a search that starts at this moment.
fn deadline() -> Instant {
    Instant::now() + SEARCH_TIMEOUT
}

fn timeout_message(_: DeadlineExceeded) -> String {
    "the search takes too long".to_owned()
}

/// Returns the first `max` elements that match a CSS selector, inside `scope` or else in the whole document.
pub fn select(dom: &Rc<Dom>, scope: Option<NodeId>, css: &str, max: usize) -> Result<Vec<Element>, String> {
    let selector = Selector::parse(css)?;
    let ids = dom.select(&selector, scope, max, deadline()).map_err(timeout_message)?;
    Ok(ids.into_iter().map(|id| Element::new(dom, id)).collect())
}

/// Evaluates an XPath expression, with `scope` or else the document as the context node.
pub fn xpath(dom: &Rc<Dom>, scope: Option<NodeId>, expression: &str) -> Result<Vec<Node>, String> {
    let xpath = XPath::parse(expression)?;
    let results = dom.xpath(&xpath, scope, deadline()).map_err(timeout_message)?;
    Ok(results.into_iter().map(|result| Node::new(dom, result)).collect())
}

/// Returns, for each match of a regex, the first group that took part in it, or else the whole match.
pub fn find_all(pattern: &str, text: &str) -> Result<Vec<String>, String> {
    scrape_dom::find_all(pattern, text, deadline()).map_err(timeout_message)?
}

impl Node {
    fn new(dom: &Rc<Dom>, child: Child) -> Self {
        match child {
            Child::Element(id) => Self::Element(Element::new(dom, id)),
            Child::Text(text) => Self::Text(text),
        }
    }
}

impl Element {
    fn new(dom: &Rc<Dom>, id: NodeId) -> Self {
        Self { dom: Rc::clone(dom), id }
    }

    /// Returns the document's `html` element.
    pub fn root(dom: &Rc<Dom>) -> Self {
        Self::new(dom, dom.root())
    }

    /// Returns the tag name.
    pub fn tag(&self) -> String {
        self.dom.tag(self.id).to_owned()
    }

    /// Returns a number that identifies the element in its document.
    pub fn id(&self) -> u32 {
        self.id.number()
    }

    /// Returns the value of an attribute.
    pub fn attr(&self, name: &str) -> Option<String> {
        self.dom.attribute(self.id, name).map(str::to_owned)
    }

    /// Returns the name and value of every attribute.
    pub fn attributes(&self) -> Vec<(String, String)> {
        self.dom.attributes(self.id).map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
    }

    /// Returns the request that submits this form with the values in a JSON object.
    pub fn form_request(&self, values: &str) -> Result<super::Request, String> {
        super::form::request(&self.dom, self.id, values)
    }

    /// Returns a flat copy of the element and its descendants.
    pub fn flatten(&self, leave_empty: &[String]) -> FlatTree {
        self.dom.flatten(self.id, leave_empty)
    }

    /// Returns the text as a reader sees it.
    pub fn text(&self) -> String {
        self.dom.text(self.id)
    }

    /// Returns every text node inside the element, joined and unchanged.
    pub fn raw_text(&self) -> String {
        self.dom.raw_text(self.id)
    }

    /// Returns the element as HTML, including its tags.
    pub fn html(&self) -> String {
        self.dom.outer_html(self.id)
    }

    /// Returns the element's content as HTML.
    pub fn inner_html(&self) -> String {
        self.dom.inner_html(self.id)
    }

    /// Returns the descendants that match a CSS selector.
    pub fn select(&self, css: &str) -> Result<Vec<Self>, String> {
        select(&self.dom, Some(self.id), css, usize::MAX)
    }

    /// Returns the first descendant that matches a CSS selector.
    pub fn select_first(&self, css: &str) -> Result<Option<Self>, String> {
        let mut matches = select(&self.dom, Some(self.id), css, 1)?;
        Ok(matches.pop())
    }

    /// Evaluates an XPath expression with this element as `.`.
    pub fn xpath(&self, expression: &str) -> Result<Vec<Node>, String> {
        xpath(&self.dom, Some(self.id), expression)
    }

    /// Returns whether this element matches a CSS selector.
    pub fn matches(&self, css: &str) -> Result<bool, String> {
        let selector = Selector::parse(css)?;
        self.dom.matches(&selector, self.id, deadline()).map_err(timeout_message)
    }

    /// Returns the element that contains this one.
    pub fn parent(&self) -> Option<Self> {
        self.dom.parent(self.id).map(|id| Self::new(&self.dom, id))
    }

    /// Returns the elements directly inside this one.
    pub fn children(&self) -> Vec<Self> {
        self.dom.children(self.id).map(|id| Self::new(&self.dom, id)).collect()
    }

    /// Returns the elements and the text directly inside this one.
    pub fn child_nodes(&self) -> Vec<Node> {
        self.dom.child_nodes(self.id).into_iter().map(|child| Node::new(&self.dom, child)).collect()
    }

    /// Returns the element before this one in its parent.
    pub fn previous_sibling(&self) -> Option<Self> {
        self.dom.previous_sibling(self.id).map(|id| Self::new(&self.dom, id))
    }

    /// Returns the element after this one in its parent.
    pub fn next_sibling(&self) -> Option<Self> {
        self.dom.next_sibling(self.id).map(|id| Self::new(&self.dom, id))
    }
}
