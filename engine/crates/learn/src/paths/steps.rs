//! The ways to name one element, each with its cost. The more a name says about the element's meaning, the cheaper it
//! is.

use scrape_dom::NodeId;

use super::path::{Axis, Step, Test, is_identifier, is_quotable};
use crate::document::Document;
use crate::names::{Topic, is_generated, is_listed, is_style, stable_prefix};

const MICRODATA_COST: f32 = 0.7;
const ID_COST: f32 = 1.0;
const CLASS_COST: f32 = 1.1;
const ATTRIBUTE_COST: f32 = 1.4;
const PARTIAL_NAME_COST: f32 = 2.0;
const STYLE_COST: f32 = 2.6;
const GENERATED_COST: f32 = 6.0;
/// What a name costs besides if it has a number, which often counts elements.
const NUMBERED_COST: f32 = 1.0;
const POSITION_COST: f32 = 2.0;
/// What a name saves if it has a word of the field's own name.
pub const TOPIC_DISCOUNT: f32 = 0.6;
/// What each character of a name costs, so that the shorter of two equal names wins.
const CHARACTER_COST: f32 = 0.008;

/// The attributes whose value may name an element, besides those that start with `data-`.
const NAMING_ATTRIBUTES: &str = "property name rel role aria-label itemtype";
/// A longer attribute is data, and not a name.
const MAX_NAME_BYTES: usize = 50;
/// No more of an element's classes and attributes are looked at.
const MAX_NAMES: usize = 12;

/// Returns the steps to an element from any of its ancestors, the cheapest first. One of them is its tag alone.
pub fn naming(document: &Document, element: NodeId, topic: &Topic) -> Vec<Step> {
    let mut steps = vec![by_tag(document, element)];
    let mut add = |test: Test, name: &str, cost: f32| {
        if is_quotable(name) {
            let discount = if topic.is_in(name) { TOPIC_DISCOUNT } else { 0.0 };
            steps.push(Step::test(test, cost - discount + CHARACTER_COST * name.len() as f32));
        }
    };

    for class in document.classes(element).take(MAX_NAMES) {
        add(Test::Class(class.to_owned()), class, cost_of_name(class, CLASS_COST));
        if let Some(prefix) = stable_prefix(class) {
            add(Test::Includes("class".to_owned(), prefix.to_owned()), prefix, PARTIAL_NAME_COST);
        }
    }
    for (name, value) in document.dom.attributes(element).take(MAX_NAMES).filter(|(name, _)| is_identifier(name)) {
        let equals = Test::Equals(name.to_owned(), value.to_owned());
        let is_data = name.starts_with("data-");
        if name == "id" {
            add(Test::Id(value.to_owned()), value, cost_of_name(value, ID_COST));
            if let Some(prefix) = stable_prefix(value) {
                add(Test::Includes("id".to_owned(), prefix.to_owned()), prefix, PARTIAL_NAME_COST);
            }
        } else if name == "itemprop" {
            add(equals, value, MICRODATA_COST);
        } else if (is_data || is_listed(NAMING_ATTRIBUTES, name)) && is_name(value) {
            add(equals, value, ATTRIBUTE_COST);
        } else if is_data && !is_generated(name) {
            add(Test::HasAttribute(name.to_owned()), name, PARTIAL_NAME_COST);
        } else if let Some(start) = link_start(value).filter(|_| name == "href") {
            add(Test::Includes(name.to_owned(), start.to_owned()), start, PARTIAL_NAME_COST);
        }
    }

    steps.sort_by(|first, second| first.cost.total_cmp(&second.cost));
    steps
}

fn cost_of_name(name: &str, usual_cost: f32) -> f32 {
    if is_generated(name) {
        GENERATED_COST
    } else if is_style(name) {
        STYLE_COST
    } else if name.contains(|c: char| c.is_ascii_digit()) {
        usual_cost + NUMBERED_COST
    } else {
        usual_cost
    }
}

fn is_name(value: &str) -> bool {
    let has_words = value.contains(char::is_alphabetic) && !matches!(value, "true" | "false");
    has_words && value.len() <= MAX_NAME_BYTES && !is_generated(value) && !value.contains(['{', '"'])
}

/// Returns the part of a link that says what it leads to: a scheme such as `tel:`, or a first folder such as
/// `/author/`.
fn link_start(href: &str) -> Option<&str> {
    if let Some(scheme) = ["tel:", "mailto:"].into_iter().find(|scheme| href.starts_with(scheme)) {
        return Some(scheme);
    }
    let after_scheme = href.split_once("//").map_or(href, |(_, rest)| rest);
    let path = &after_scheme[after_scheme.find('/')?..];
    let folder = &path[..path[1..].find('/')? + 2];
    (folder.len() > 3 && !is_generated(folder)).then_some(folder)
}

/// Returns the step that goes by an element's tag alone.
pub fn by_tag(document: &Document, element: NodeId) -> Step {
    let tag = document.dom.tag(element);
    let cost = match tag {
        "h1" => 0.7,
        "title" | "main" | "article" | "time" | "address" | "h2" | "h3" | "h4" | "li" | "img" => 1.3,
        "div" | "span" => 2.2,
        "html" | "body" => 4.0,
        // The tags of XML are names that someone chose.
        _ if document.dom.is_xml() => CLASS_COST,
        _ => 1.7,
    };
    Step::tag(tag, cost)
}

/// Returns the step to an element from its parent, which counts its siblings if others have its tag.
pub fn by_position(document: &Document, element: NodeId) -> Step {
    let dom = document.dom;
    let step = Step::tag(dom.tag(element), 0.8).along(Axis::Child);
    let siblings = dom.parent(element).into_iter().flat_map(|parent| dom.children(parent));
    let namesakes: Vec<NodeId> = siblings.filter(|&sibling| dom.tag(sibling) == dom.tag(element)).collect();
    match namesakes.iter().position(|&sibling| sibling == element) {
        Some(index) if namesakes.len() > 1 => step.and(Test::Position(index + 1), POSITION_COST),
        _ => step,
    }
}

/// Returns the step to an element from its parent, if it is the last of several siblings with its tag.
pub fn as_last(document: &Document, element: NodeId) -> Option<Step> {
    let dom = document.dom;
    let mut later = std::iter::successors(dom.next_sibling(element), |&sibling| dom.next_sibling(sibling));
    let is_last = later.all(|sibling| dom.tag(sibling) != dom.tag(element));
    let has_namesakes = !by_position(document, element).tests.is_empty();
    (is_last && has_namesakes)
        .then(|| Step::tag(dom.tag(element), 0.9).along(Axis::Child).and(Test::Last, POSITION_COST))
}
