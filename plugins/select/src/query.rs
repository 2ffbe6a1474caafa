//! Finding things on a page, by CSS with Scrapy's endings or by XPath.

use reading::options::Options;
use reading::tree::{collapsed, tidy};
use scrape_plugin_sdk::prelude::*;
use scrape_plugin_sdk::{Node, check_selector, check_xpath};

pub enum Query {
    Css(String, Ending),
    XPath(String),
}

#[derive(PartialEq)]
pub enum Ending {
    None,
    /// `::text`
    OwnText,
    /// The same after a space.
    AllText,
    Attribute(String),
}

impl Query {
    /// Each of the selectors under a key, the best first.
    pub fn read(options: &Options, key: &str) -> Vec<Self> {
        let read = |text: &str| {
            let is_xpath = key == "xpath" || (key != "css" && looks_like_xpath(text.trim()));
            let query = if is_xpath { Self::XPath(text.to_owned()) } else { Self::of_css(text) };
            options.verify(key, || match &query {
                Self::Css(css, ending) if css.is_empty() && *ending != Ending::None => Ok(()),
                Self::Css(css, _) => check_selector(css),
                Self::XPath(path) => check_xpath(path),
            });
            query
        };
        options.strings(key).into_iter().map(read).collect()
    }

    fn of_css(text: &str) -> Self {
        let text = text.trim();
        let Some((css, written)) = text.rfind("::").map(|at| text.split_at(at)) else {
            return Self::Css(text.to_owned(), Ending::None);
        };
        let ending = match written.strip_prefix("::attr(").and_then(|rest| rest.strip_suffix(')')) {
            Some(name) => Ending::Attribute(name.trim().trim_matches(['"', '\'']).to_owned()),
            None if written != "::text" => return Self::Css(text.to_owned(), Ending::None),
            None if css.is_empty() || css.ends_with(' ') => Ending::AllText,
            None => Ending::OwnText,
        };
        let inside = if css.ends_with(' ') && ending != Ending::AllText { " *" } else { "" };
        // In a list, each selector repeats the ending.
        Self::Css(css.replace(&format!("{written},"), ",").trim().to_owned() + inside, ending)
    }

    /// Inside `row`, or on the whole page. With `first_only`, there may still be more than one.
    pub fn find(&self, page: &Page, row: Option<&Element>, first_only: bool) -> Result<Vec<Node>> {
        let xpath = |path: &str| row.map_or_else(|| page.xpath(path), |row| row.xpath(path));
        let found = match self {
            Self::XPath(path) => xpath(path)?,
            Self::Css(css, Ending::None) if first_only => {
                let first = row.map_or_else(|| page.select_first(css), |row| row.select_first(css))?;
                first.into_iter().map(Node::Element).collect()
            }
            Self::Css(css, ending) => {
                let elements = match css.is_empty() {
                    true => elements(xpath(".")?),
                    false => row.map_or_else(|| page.select(css), |row| row.select(css))?,
                };
                let parts = |element: Element| match ending {
                    Ending::None => Ok(vec![Node::Element(element)]),
                    Ending::OwnText => element.xpath("text()"),
                    Ending::AllText => element.xpath(".//text()"),
                    Ending::Attribute(name) => Ok(element.attr(name).into_iter().map(Node::Text).collect()),
                };
                elements.into_iter().map(parts).collect::<Result<Vec<_>>>()?.into_iter().flatten().collect()
            }
        };
        let has_words = found.iter().any(|node| matches!(node, Node::Text(text) if tidy(text).is_some()));
        let tidied = |node| match node {
            Node::Text(text) => Some(collapsed(&text)).filter(|text| !has_words || !text.is_empty()).map(Node::Text),
            element => Some(element),
        };
        Ok(found.into_iter().filter_map(tidied).collect())
    }
}

pub fn elements(nodes: Vec<Node>) -> Vec<Element> {
    nodes.into_iter().filter_map(|node| if let Node::Element(element) = node { Some(element) } else { None }).collect()
}

fn looks_like_xpath(text: &str) -> bool {
    let is_call = text
        .split_once('(')
        .is_some_and(|(name, _)| name.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-'));
    is_call || text == "." || ["/", "./", "..", "@"].iter().any(|start| text.starts_with(start))
}
