//! Finds the places where a page has a value: as an element's text, a text node, an attribute, or a part of one.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use scrape_dom::NodeId;
use serde_json::Value;

use crate::document::{Document, Scope, TextNode};
use crate::names::{is_listed, words};
use crate::patterns::{self, Pattern};
use crate::rule::{STRUCK_OUT_TAGS, text_for_type};
use crate::value::{Format, ValueType, collapse_whitespace, fold};

/// A value such as "1" occurs very often in a page's text, and only this many occurrences are examined.
const MAX_TEXT_HITS: usize = 2000;
/// A value is looked for as a part only in texts that are at most this much longer than it.
const MAX_SURROUNDING_BYTES: usize = 300;
/// An element with more text than this is not read as one number or date.
const MAX_TYPED_BYTES: usize = 80;
/// This many elements around the innermost one are also tried, if they give the same value.
const MAX_WRAPPERS: usize = 3;
/// The attributes that never hold a page's data.
const IGNORED_ATTRIBUTES: &str = "style width height d points viewbox tabindex colspan rowspan size maxlength sizes";

/// The words in the names of the parts of a page that only repeat its values.
const REPEATING_WORDS: &str = "bread breadcrumb breadcrumbs crumb crumbs modal nav popup share sticky tooltip";

// A place's cost says how much less a person would like to read the value there than in an element of its own.
const TEXT_NODE_COST: f32 = 0.6;
const ATTRIBUTE_COST: f32 = 1.8;
/// Menus, breadcrumbs and dialogs repeat what the page says elsewhere, and often shorten it.
const REPETITION_COST: f32 = 1.0;
const PART_COST: f32 = 2.5;
const INEXACT_COST: f32 = 1.5;
const STRUCK_OUT_COST: f32 = 3.0;
const SCRIPT_COST: f32 = 6.0;

static NUMERAL: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[0-9]+(?:[.,'’][0-9]+)*").expect("the regex is valid"));
static JSON_MEMBER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#""([A-Za-z_]+)" *: *(?:"([^"\\]*)"|([0-9.]+))"#).expect("the regex is valid"));

/// The part of an element that holds a value.
#[derive(Clone, PartialEq)]
pub enum Source {
    /// What a field reads from an element by default.
    Content,
    /// One of the element's own text nodes, by its position in [`Document::texts`].
    TextNode(usize),
    /// The attribute with this name.
    Attribute(String),
    /// The code of a script.
    Script,
}

/// One place that has a value.
#[derive(Clone)]
pub struct Place {
    /// The element, and then those around it that give the same value.
    pub elements: Vec<NodeId>,
    pub source: Source,
    /// The regexes that pick the value out of the source. There are none if it is the whole source.
    pub patterns: Vec<Pattern>,
    pub cost: f32,
}

/// A place, before the slow step of writing its regexes.
struct Hit {
    element: NodeId,
    source: Source,
    /// The source's text and the value's range in it, if the value is only a part.
    part: Option<(String, Range<usize>)>,
    cost: f32,
}

/// Returns up to `limit` places in `scope` that have the `wanted` value, the best first.
pub fn find(scope: Scope, wanted: &Value, format: &Format, limit: usize) -> Vec<Place> {
    let mut search = Search { scope, document: scope.document, wanted, format, hits: Vec::new() };
    match (format.value_type, wanted.as_str()) {
        (ValueType::Text | ValueType::Html, Some(text)) => search.find_text(text),
        _ => search.find_typed(),
    }
    if format.value_type != ValueType::Html {
        search.find_in_attributes();
    }

    let mut hits = std::mem::take(&mut search.hits);
    hits.sort_by(|first, second| first.cost.total_cmp(&second.cost));
    let places: Vec<Place> = hits.into_iter().filter_map(|hit| search.place_of(hit)).take(limit).collect();
    if places.is_empty() { search.find_in_scripts().into_iter().collect() } else { places }
}

struct Search<'a> {
    scope: Scope<'a>,
    document: &'a Document<'a>,
    wanted: &'a Value,
    format: &'a Format,
    hits: Vec<Hit>,
}

impl Search<'_> {
    fn gives_value(&self, text: &str) -> bool {
        self.format.convert(text, self.document.page).is_some_and(|value| self.format.is_same(self.wanted, &value))
    }

    fn element_gives_value(&self, element: NodeId) -> bool {
        self.gives_value(&text_for_type(self.document, element, self.format.value_type))
    }

    /// Adds a hit if `text` is the value, or has it as a part.
    fn examine(&mut self, element: NodeId, source: Source, text: &str, mut cost: f32) {
        let mut part = None;
        if !self.gives_value(text) {
            let Some(range) = self.range_in(text) else { return };
            cost += PART_COST + (text.len() - range.len()) as f32 / 100.0;
            part = Some((text.to_owned(), range));
        } else if self.format.value_type == ValueType::Text && self.wanted != text {
            cost += INEXACT_COST;
        }
        let is_struck_out = |outer: NodeId| STRUCK_OUT_TAGS.contains(&self.document.dom.tag(outer));
        if self.document.self_and_ancestors(element).take(3).any(is_struck_out) {
            cost += STRUCK_OUT_COST;
        }
        if self.scope.ancestors(element).take(6).chain([element]).any(|outer| self.only_repeats(outer)) {
            cost += REPETITION_COST;
        }
        self.hits.push(Hit { element, source, part, cost });
    }

    fn only_repeats(&self, element: NodeId) -> bool {
        let dom = self.document.dom;
        let mut names = ["class", "id"].into_iter().filter_map(|name| dom.attribute(element, name)).flat_map(words);
        dom.tag(element) != "body" && (dom.tag(element) == "nav" || names.any(|word| is_listed(REPEATING_WORDS, &word)))
    }

    /// Returns where a text has the value as a part. The value must not begin or end in the middle of a word.
    fn range_in(&self, text: &str) -> Option<Range<usize>> {
        match (self.format.value_type, self.wanted.as_str()) {
            (ValueType::Text, Some(value)) if text.len() <= value.len() + MAX_SURROUNDING_BYTES => {
                let joins = |first: &str, second: &str| {
                    first.ends_with(|c: char| c.is_ascii_alphanumeric())
                        && second.starts_with(|c: char| c.is_ascii_alphanumeric())
                };
                let mut ranges = text.match_indices(value).map(|(start, _)| start..start + value.len());
                ranges.find(|range| !joins(&text[..range.start], value) && !joins(value, &text[range.end..]))
            }
            (ValueType::Number | ValueType::Price, _) if text.len() <= MAX_SURROUNDING_BYTES => {
                NUMERAL.find_iter(text).find(|numeral| self.gives_value(numeral.as_str())).map(|it| it.range())
            }
            _ => None,
        }
    }

    fn find_text(&mut self, value: &str) {
        let document = self.document;
        let folded_value = fold(value);
        let range = document.folded_range(self.scope.text_range());
        let occurrences = document.folded[range.clone()].match_indices(&folded_value);
        let node_at = |offset: usize| document.texts.partition_point(|node| node.folded.end <= offset);

        let mut last_nodes = None;
        for (offset, _) in occurrences.take(if folded_value.is_empty() { 0 } else { MAX_TEXT_HITS }) {
            let first = node_at(range.start + offset);
            let last = node_at(range.start + offset + folded_value.len() - 1);
            if last_nodes.replace((first, last)) == Some((first, last)) {
                continue;
            }
            let element = document.common_ancestor(document.texts[first].parent, document.texts[last].parent);
            if first == last && document.text_range(element).len() > 1 {
                self.examine(element, Source::TextNode(first), &document.texts[first].text, TEXT_NODE_COST);
            } else if document.folded_text(element).len() <= folded_value.len() + MAX_SURROUNDING_BYTES {
                self.examine(element, Source::Content, &document.dom.text(element), 0.0);
            }
        }
    }

    /// Finds a number, a date or a URL in the elements. It goes from the last, so that it meets the innermost first.
    fn find_typed(&mut self) {
        let document = self.document;
        let is_url = self.format.value_type == ValueType::Url;
        for &element in self.scope.elements().iter().rev() {
            let holds_hit = self.hits.last().is_some_and(|hit| document.contains(element, hit.element));
            let is_link = is_url && ["href", "src"].iter().any(|name| document.dom.attribute(element, name).is_some());
            let is_code = matches!(document.dom.tag(element), "script" | "style");
            if is_code || (holds_hit || document.folded_text(element).len() > MAX_TYPED_BYTES) && !is_link {
                continue;
            }
            let text = text_for_type(document, element, self.format.value_type);
            let is_possible =
                if is_url { is_link || text.starts_with("http") } else { text.contains(char::is_numeric) };
            if is_possible {
                self.examine(element, Source::Content, &text, 0.0);
            }
        }
        self.hits.reverse();

        for position in self.scope.text_range().filter(|_| !is_url) {
            let node = &document.texts[position];
            let is_one_of_several = document.text_range(node.parent).len() > 1;
            let is_skipped_element = document.folded_text(node.parent).len() > MAX_TYPED_BYTES;
            if (is_one_of_several || is_skipped_element) && node.text.len() <= MAX_SURROUNDING_BYTES {
                self.examine(node.parent, Source::TextNode(position), &node.text, TEXT_NODE_COST);
            }
        }
    }

    fn find_in_attributes(&mut self) {
        let dom = self.document.dom;
        for &element in self.scope.elements() {
            for (name, text) in dom.attributes(element) {
                let text = text.trim();
                if !is_listed(IGNORED_ATTRIBUTES, name) && !name.starts_with("on") && self.may_hold_value(name, text) {
                    // Such an attribute is meant for machines, and so is as good as text.
                    let is_microdata = name == "content" && dom.attribute(element, "itemprop").is_some();
                    let cost = if is_microdata { ATTRIBUTE_COST / 4.0 } else { ATTRIBUTE_COST };
                    self.examine(element, Source::Attribute(name.to_owned()), text, cost);
                }
            }
        }
    }

    /// Returns false for the attributes in which a number or a URL would be found by chance.
    fn may_hold_value(&self, name: &str, text: &str) -> bool {
        let is_for_data = name.starts_with("data-") || is_listed("content value title aria-label alt datetime", name);
        match self.format.value_type {
            ValueType::Text | ValueType::Html => true,
            ValueType::Url => text.contains('/'),
            _ => is_for_data && text.len() <= MAX_TYPED_BYTES && text.contains(char::is_numeric),
        }
    }

    /// Finds the value as a member of an object in a script's JSON.
    fn find_in_scripts(&self) -> Option<Place> {
        let dom = self.document.dom;
        for &script in self.scope.elements().iter().filter(|&&element| dom.tag(element) == "script") {
            let code = collapse_whitespace(&dom.raw_text(script));
            for member in JSON_MEMBER.captures_iter(&code) {
                let (value, group) = match member.get(2) {
                    Some(text) => (text.as_str(), r#""([^"]*)""#),
                    None => (&member[3], r"([\d.]+)"),
                };
                if self.gives_value(value) {
                    let patterns = vec![Pattern { regex: format!(r#""{}" ?: ?{group}"#, &member[1]), cost: 0.0 }];
                    return Some(Place { elements: vec![script], source: Source::Script, patterns, cost: SCRIPT_COST });
                }
            }
        }
        None
    }

    /// Counts the text nodes in an element that have a digit and are not struck out. A large element has too many.
    fn count_numbers(&self, element: NodeId) -> Option<usize> {
        let document = self.document;
        let has_number = |node: &&TextNode| {
            node.text.contains(char::is_numeric) && !STRUCK_OUT_TAGS.contains(&document.dom.tag(node.parent))
        };
        let is_small = document.folded_text(element).len() <= MAX_TYPED_BYTES;
        is_small.then(|| document.texts[document.text_range(element)].iter().filter(has_number).count())
    }

    fn place_of(&self, Hit { element, source, part, cost }: Hit) -> Option<Place> {
        let mut elements = vec![element];
        if source == Source::Content {
            let own_length = self.document.folded_text(element).len();
            let is_heading = |element| matches!(self.document.dom.tag(element), "h1" | "h2" | "h3" | "h4");
            let gives_same = |outer: &NodeId| match self.format.value_type {
                ValueType::Url => false,
                _ if self.document.folded_text(*outer).len() == own_length => true,
                ValueType::Text | ValueType::Html => false,
                // A heading may have a number of its own on another page.
                _ if self.document.subtree(*outer).iter().any(|&inner| is_heading(inner)) => false,
                _ => self.count_numbers(*outer) == self.count_numbers(element) && self.element_gives_value(*outer),
            };
            elements.extend(self.scope.ancestors(element).take(MAX_WRAPPERS).take_while(gives_same));
        }
        let patterns = match part {
            Some((text, range)) => Some(patterns::for_part(&text, range)).filter(|it| !it.is_empty())?,
            None => Vec::new(),
        };
        Some(Place { elements, source, patterns, cost })
    }
}
