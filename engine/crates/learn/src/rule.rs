//! One field of a `builtin:select` config, and what it reads.
//!
//! Hundreds of rules are tried for each field, and ranking them needs the elements that they match. So they are read
//! here and not by the plugin. The plugin itself confirms the rule that is chosen.

use std::time::{Duration, Instant};

use scrape_dom::{Child, NodeId, Selector, XPath, find_all};
use serde_json::{Map, Value};

use crate::document::{Document, Scope};
use crate::value::{Format, ValueType, collapse_whitespace};

/// A query that takes longer than this on one page counts as matching nothing.
const TIME_LIMIT: Duration = Duration::from_millis(500);
/// No more matches of one query are read for a list.
const MAX_LIST_LENGTH: usize = 1000;
/// No more values are read for a field that is not a list. Those after the first show whether it is ambiguous.
const MAX_RIVAL_VALUES: usize = 4;
/// A rule whose regex meets an element with more text than this counts as reading nothing.
const MAX_SEARCHED_BYTES: usize = 4000;
/// The tags of text that is struck out.
pub const STRUCK_OUT_TAGS: [&str; 3] = ["del", "s", "strike"];

/// A selector.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Query {
    /// A CSS selector, which may end in `::text`.
    Css(String),
    /// An XPath expression.
    XPath(String),
}

impl Query {
    /// Reads a selector whose language the config does not name.
    pub fn guess(text: &str) -> Self {
        let has_pseudo_element = text.ends_with("::text") || text.contains("::attr(");
        if has_pseudo_element || Selector::parse(text).is_ok() {
            Self::Css(text.to_owned())
        } else {
            Self::XPath(text.to_owned())
        }
    }

    /// Returns the selector as it is written.
    pub fn text(&self) -> &str {
        let (Self::Css(text) | Self::XPath(text)) = self;
        text
    }

    /// Returns the elements that match.
    pub fn elements(&self, scope: Scope) -> Vec<NodeId> {
        let as_element = |node| if let Child::Element(element) = node { Some(element) } else { None };
        self.nodes(scope).unwrap_or_default().into_iter().filter_map(as_element).collect()
    }

    fn nodes(&self, scope: Scope) -> Option<Vec<Child>> {
        let dom = scope.document.dom;
        let deadline = Instant::now() + TIME_LIMIT;
        let css = match self {
            Self::XPath(expression) => return dom.xpath(&*XPath::parse(expression).ok()?, scope.row, deadline).ok(),
            Self::Css(css) => css,
        };
        let element_css = css.strip_suffix("::text");
        let selector = Selector::parse(element_css.unwrap_or(css)).ok()?;
        let elements = dom.select(&selector, scope.row, usize::MAX, deadline).ok()?;
        if element_css.is_none() {
            return Some(elements.into_iter().map(Child::Element).collect());
        }
        let own_text = XPath::parse("text()").ok()?;
        let texts_of = |element| dom.xpath(&own_text, Some(element), deadline).unwrap_or_default();
        Some(elements.into_iter().take(MAX_LIST_LENGTH).flat_map(texts_of).collect())
    }
}

/// Where a field's value is, and how it is read.
#[derive(Clone, Debug, PartialEq)]
pub struct Rule {
    pub query: Query,
    /// The attribute to read in place of an element's text.
    pub attribute: Option<String>,
    /// The pattern that picks the value out of the text.
    pub regex: Option<String>,
    pub format: Format,
}

/// What a rule reads in one scope.
#[derive(Clone, Default)]
pub struct Reading {
    /// The field's values. Only a list has more than one.
    pub values: Vec<Value>,
    /// The element that gave each value, or that holds its text node.
    pub elements: Vec<NodeId>,
    /// Whether a later match has another value, so that the result depends on their order.
    pub is_ambiguous: bool,
}

impl Rule {
    /// Reads the field in one scope.
    pub fn read(&self, scope: Scope) -> Reading {
        let limit = if self.format.is_list { MAX_LIST_LENGTH } else { MAX_RIVAL_VALUES };
        let mut reading = Reading::default();
        for node in self.query.nodes(scope).unwrap_or_default().into_iter().take(MAX_LIST_LENGTH) {
            let (text, element) = match node {
                Child::Element(element) if self.is_too_wide(scope.document, element) => return Reading::default(),
                Child::Element(element) => (self.text_of(scope.document, element), Some(element)),
                Child::Text(text) if text.trim().is_empty() => continue,
                Child::Text(text) => (collapse_whitespace(&text), None),
            };
            for value in self.values_in(&text, scope) {
                reading.values.push(value);
                reading.elements.push(element.unwrap_or_else(|| holder_of(&text, scope)));
            }
            // The plugin reads only the first match, unless a regex picks among them.
            let stops_empty = reading.values.is_empty() && !self.format.is_list && self.regex.is_none();
            if stops_empty || reading.values.len() >= limit {
                break;
            }
        }
        if !self.format.is_list {
            reading.is_ambiguous = reading.values.iter().any(|value| *value != reading.values[0]);
            reading.values.truncate(1);
            reading.elements.truncate(1);
        }
        reading
    }

    /// Returns whether the rule would search a large part of the page with its regex, which is slow and easily misled.
    fn is_too_wide(&self, document: &Document, element: NodeId) -> bool {
        self.regex.is_some() && self.attribute.is_none() && document.folded_text(element).len() > MAX_SEARCHED_BYTES
    }

    fn text_of(&self, document: &Document, element: NodeId) -> String {
        match &self.attribute {
            Some(name) => document.dom.attribute(element, name).unwrap_or_default().trim().to_owned(),
            None if self.regex.is_some() => document.dom.text(element),
            None => text_for_type(document, element, self.format.value_type),
        }
    }

    fn values_in(&self, text: &str, scope: Scope) -> Vec<Value> {
        let convert = |text: &str| self.format.convert(text, scope.document.page);
        match &self.regex {
            Some(pattern) => regex_matches(pattern, text).iter().filter_map(|part| convert(part)).collect(),
            None => convert(text).into_iter().collect(),
        }
    }

    /// Returns the rule as an entry of a `fields` table, in the shortest form that says it.
    pub fn to_config(&self) -> Value {
        let mut table = Map::new();
        let language = if matches!(self.query, Query::Css(_)) { "css" } else { "xpath" };
        table.insert(language.to_owned(), self.query.text().into());
        let Format { value_type, locale, is_list } = &self.format;
        let value_type = Some(value_type).filter(|it| **it != ValueType::Text);
        let options = [
            ("attr", serde_json::json!(self.attribute)),
            ("regex", serde_json::json!(self.regex)),
            ("type", serde_json::json!(value_type)),
            ("locale", serde_json::json!(locale)),
            ("all", serde_json::json!(is_list.then_some(true))),
        ];
        table.extend(options.into_iter().filter(|(_, it)| !it.is_null()).map(|(key, it)| (key.to_owned(), it)));
        if table.len() == 1 { self.query.text().into() } else { table.into() }
    }
}

/// Returns what a field's regex picks out of a text.
pub fn regex_matches(pattern: &str, text: &str) -> Vec<String> {
    find_all(pattern, text, Instant::now() + TIME_LIMIT).ok().and_then(Result::ok).unwrap_or_default()
}

/// Returns the element that holds the first text node with this text. XPath gives a text node as text alone.
fn holder_of(text: &str, scope: Scope) -> NodeId {
    let texts = &scope.document.texts[scope.text_range()];
    texts.iter().find(|node| node.text == text).map_or(scope.root(), |node| node.parent)
}

/// Returns the part of an element that a field of this type reads, if it names no attribute.
pub fn text_for_type(document: &Document, element: NodeId, value_type: ValueType) -> String {
    let attributes: &[&str] = match value_type {
        ValueType::Url => &["href", "data-src", "src"],
        ValueType::Date => &["datetime", "content"],
        ValueType::Price if document.text_range(element).len() > 1 => return price_text(document, element),
        _ => &[],
    };
    match attributes.iter().find_map(|name| document.dom.attribute(element, name)) {
        Some(text) => text.trim().to_owned(),
        None => document.dom.text(element),
    }
}

/// Returns an element's text without the parts that are struck out, and with a point before cents that stand apart.
fn price_text(document: &Document, element: NodeId) -> String {
    let mut text = String::new();
    for node in &document.texts[document.text_range(element)] {
        let mut enclosing = document.self_and_ancestors(node.parent).take_while(|&outer| outer != element);
        if enclosing.any(|outer| STRUCK_OUT_TAGS.contains(&document.dom.tag(outer))) {
            continue;
        }
        let is_two_digits = node.text.len() == 2 && node.text.bytes().all(|byte| byte.is_ascii_digit());
        if text.ends_with(|c: char| c.is_ascii_digit()) && !node.text.starts_with(['.', ',']) {
            text.push(if is_two_digits { '.' } else { ' ' });
        }
        text.push_str(&node.text);
    }
    text
}
