//! The `element` resource, outside the engine.

use std::fmt;
use std::rc::Rc;
use std::time::{Duration, Instant};

use super::dom::{Child, Dom, NodeId, OutOfTime, Selector, XPath};

const PATIENCE: Duration = Duration::from_secs(60);

pub struct Element(Rc<Dom>, NodeId);

pub enum Node {
    Element(Element),
    Text(String),
}

impl fmt::Debug for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.html())
    }
}

fn too_slow(OutOfTime: OutOfTime) -> String {
    "the search takes too long".to_owned()
}

pub fn search(dom: &Rc<Dom>, scope: Option<NodeId>, css: &str, most: usize) -> Result<Vec<Element>, String> {
    let found = dom.select(&*Selector::parse(css)?, scope, most, Instant::now() + PATIENCE).map_err(too_slow)?;
    Ok(found.into_iter().map(|id| Element(Rc::clone(dom), id)).collect())
}

fn nodes(dom: &Rc<Dom>, children: Vec<Child>) -> Vec<Node> {
    let convert = |child| match child {
        Child::Element(id) => Node::Element(Element(Rc::clone(dom), id)),
        Child::Text(text) => Node::Text(text),
    };
    children.into_iter().map(convert).collect()
}

pub fn evaluate(dom: &Rc<Dom>, scope: Option<NodeId>, expression: &str) -> Result<Vec<Node>, String> {
    Ok(nodes(dom, dom.xpath(&*XPath::parse(expression)?, scope, Instant::now() + PATIENCE).map_err(too_slow)?))
}

pub fn find_all(pattern: &str, text: &str) -> Result<Vec<String>, String> {
    super::dom::find_all(pattern, text, Instant::now() + PATIENCE).map_err(too_slow)?
}

impl Element {
    pub fn root(dom: &Rc<Dom>) -> Self {
        Self(Rc::clone(dom), dom.root())
    }

    fn other(&self, id: NodeId) -> Self {
        Self(Rc::clone(&self.0), id)
    }

    pub fn tag(&self) -> String {
        self.0.tag(self.1).to_owned()
    }

    pub fn id(&self) -> u32 {
        self.1.number()
    }

    pub fn attr(&self, name: &str) -> Option<String> {
        self.0.attribute(self.1, name).map(str::to_owned)
    }

    pub fn attributes(&self) -> Vec<(String, String)> {
        self.0.attributes(self.1).map(|(name, value)| (name, value.to_owned())).collect()
    }

    pub fn text(&self) -> String {
        self.0.text(self.1)
    }

    pub fn raw_text(&self) -> String {
        self.0.raw_text(self.1)
    }

    pub fn html(&self) -> String {
        self.0.outer_html(self.1)
    }

    pub fn inner_html(&self) -> String {
        self.0.inner_html(self.1)
    }

    pub fn select(&self, css: &str) -> Result<Vec<Self>, String> {
        search(&self.0, Some(self.1), css, usize::MAX)
    }

    pub fn select_first(&self, css: &str) -> Result<Option<Self>, String> {
        Ok(search(&self.0, Some(self.1), css, 1)?.pop())
    }

    pub fn xpath(&self, expression: &str) -> Result<Vec<Node>, String> {
        evaluate(&self.0, Some(self.1), expression)
    }

    pub fn matches(&self, css: &str) -> Result<bool, String> {
        self.0.matches(&*Selector::parse(css)?, self.1, Instant::now() + PATIENCE).map_err(too_slow)
    }

    pub fn parent(&self) -> Option<Self> {
        self.0.parent(self.1).map(|id| self.other(id))
    }

    pub fn children(&self) -> Vec<Self> {
        self.0.children(self.1).map(|id| self.other(id)).collect()
    }

    pub fn child_nodes(&self) -> Vec<Node> {
        nodes(&self.0, self.0.child_nodes(self.1))
    }

    pub fn previous_sibling(&self) -> Option<Self> {
        self.0.previous_sibling(self.1).map(|id| self.other(id))
    }

    pub fn next_sibling(&self) -> Option<Self> {
        self.0.next_sibling(self.1).map(|id| self.other(id))
    }
}
