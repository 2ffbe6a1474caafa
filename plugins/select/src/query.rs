//! Finds nodes on a page by XPath, or by CSS with Scrapy's `::text` and `::attr(name)` pseudo-elements.
//!
//! Text in the results always has its white space collapsed.

use reading::options::Options;
use reading::tree::{collapse_whitespace, non_blank_text};
use scrape_plugin_sdk::prelude::*;
use scrape_plugin_sdk::{Node, check_selector, check_xpath};

/// One selector from the config.
pub enum Query {
    /// A CSS selector.
    Css {
        /// The selector without its pseudo-element. An empty one stands for the row or the page itself.
        selector: String,
        /// What is taken from each element that matches.
        target: Target,
    },
    /// An XPath expression.
    XPath(String),
}

/// What a CSS query takes from each element, as its pseudo-element says.
#[derive(PartialEq)]
pub enum Target {
    /// The element itself, as in `p`.
    Element,
    /// The text nodes directly inside the element, as in `p::text`.
    DirectText,
    /// The text nodes at any depth, as in `p ::text`.
    AllText,
    /// The value of an attribute, as in `a::attr(href)`.
    Attribute(String),
}

impl Query {
    /// Reads the alternative selectors under a config key, the best first, and reports invalid ones. The keys `css` and
    /// `xpath` fix the language. Under any other key, it is guessed from each selector.
    pub fn read(options: &Options, key: &str) -> Vec<Self> {
        let mut queries = Vec::new();
        for text in options.strings(key) {
            let is_xpath = key == "xpath" || (key != "css" && looks_like_xpath(text.trim()));
            let query = if is_xpath { Self::XPath(text.to_owned()) } else { Self::from_css(text) };
            options.verify(key, || query.check_syntax());
            queries.push(query);
        }
        queries
    }

    /// Splits Scrapy's pseudo-element off a selector. Any other pseudo-element stays in the selector.
    fn from_css(text: &str) -> Self {
        let text = text.trim();
        let without_target = || Self::Css { selector: text.to_owned(), target: Target::Element };
        let Some(position) = text.rfind("::") else { return without_target() };
        let (css, pseudo_element) = text.split_at(position);

        let target = if let Some(name) = attribute_name(pseudo_element) {
            Target::Attribute(name.to_owned())
        } else if pseudo_element != "::text" {
            return without_target();
        } else if css.is_empty() || css.ends_with(' ') {
            Target::AllText
        } else {
            Target::DirectText
        };

        // In a list such as `h1::text, h2::text`, each selector repeats the pseudo-element.
        let mut selector = css.replace(&format!("{pseudo_element},"), ",").trim().to_owned();
        // After a space, as in `p ::attr(href)`, the attribute is taken from the descendants.
        if css.ends_with(' ') && target != Target::AllText {
            selector.push_str(" *");
        }
        Self::Css { selector, target }
    }

    fn check_syntax(&self) -> Result<()> {
        match self {
            // A pseudo-element alone, such as `::text`, is a valid query.
            Self::Css { selector, target } if selector.is_empty() && *target != Target::Element => Ok(()),
            Self::Css { selector, .. } => check_selector(selector),
            Self::XPath(expression) => check_xpath(expression),
        }
    }

    /// Returns the first match inside `row`, or on the whole page.
    pub fn find_first(&self, page: &Page, row: Option<&Element>) -> Result<Option<Node>> {
        // Only a plain CSS selector can stop at its first match.
        let Self::Css { selector, target: Target::Element } = self else {
            return Ok(self.find_all(page, row)?.into_iter().next());
        };
        let element = match row {
            Some(row) => row.select_first(selector)?,
            None => page.select_first(selector)?,
        };
        Ok(element.map(Node::Element))
    }

    /// Returns all the matches inside `row`, or on the whole page.
    pub fn find_all(&self, page: &Page, row: Option<&Element>) -> Result<Vec<Node>> {
        let nodes = match self {
            Self::XPath(expression) => run_xpath(expression, page, row)?,
            Self::Css { selector, target } => {
                let mut nodes = Vec::new();
                for element in run_css(selector, page, row)? {
                    nodes.extend(target.nodes_in(element)?);
                }
                nodes
            }
        };
        Ok(clean_text(nodes))
    }
}

impl Target {
    fn nodes_in(&self, element: Element) -> Result<Vec<Node>> {
        match self {
            Self::Element => Ok(vec![Node::Element(element)]),
            Self::DirectText => element.xpath("text()"),
            Self::AllText => element.xpath(".//text()"),
            Self::Attribute(name) => match element.attr(name) {
                Some(value) => Ok(vec![Node::Text(value)]),
                None => Ok(Vec::new()),
            },
        }
    }
}

/// Returns the nodes that are elements.
pub fn only_elements(nodes: Vec<Node>) -> Vec<Element> {
    let mut elements = Vec::new();
    for node in nodes {
        if let Node::Element(element) = node {
            elements.push(element);
        }
    }
    elements
}

fn run_xpath(expression: &str, page: &Page, row: Option<&Element>) -> Result<Vec<Node>> {
    match row {
        Some(row) => row.xpath(expression),
        None => page.xpath(expression),
    }
}

fn run_css(selector: &str, page: &Page, row: Option<&Element>) -> Result<Vec<Element>> {
    if selector.is_empty() {
        return Ok(only_elements(run_xpath(".", page, row)?));
    }
    match row {
        Some(row) => row.select(selector),
        None => page.select(selector),
    }
}

/// Collapses the white space in text nodes, and drops the blank ones unless all of them are blank.
fn clean_text(nodes: Vec<Node>) -> Vec<Node> {
    let has_words = nodes.iter().any(|node| matches!(node, Node::Text(text) if non_blank_text(text).is_some()));

    let mut cleaned = Vec::with_capacity(nodes.len());
    for node in nodes {
        match node {
            Node::Text(text) => {
                let text = collapse_whitespace(&text);
                if !has_words || !text.is_empty() {
                    cleaned.push(Node::Text(text));
                }
            }
            element => cleaned.push(element),
        }
    }
    cleaned
}

/// Returns the name in `::attr(name)`, without any quotes.
fn attribute_name(pseudo_element: &str) -> Option<&str> {
    let argument = pseudo_element.strip_prefix("::attr(")?.strip_suffix(')')?;
    Some(argument.trim().trim_matches(['"', '\'']))
}

/// Returns whether a selector starts like an XPath path, a function call or a parenthesised expression.
fn looks_like_xpath(text: &str) -> bool {
    let is_function_name = |name: &str| name.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-');
    let is_call = text.split_once('(').is_some_and(|(name, _)| is_function_name(name));
    is_call || text == "." || ["/", "./", "..", "@"].iter().any(|prefix| text.starts_with(prefix))
}
