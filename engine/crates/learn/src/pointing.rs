//! The values that a user may mean by clicking an element.

use std::sync::Arc;

use anyhow::{Context, Result};
use scrape_core::page::Page;
use scrape_values::Price;
use serde::Serialize;
use serde_json::Value;

use crate::document::Document;
use crate::rule::text_for_type;
use crate::value::{Format, ValueType, amount_of};

/// A longer text is not offered as a number, a price or a date.
const MAX_TYPED_BYTES: usize = 60;
/// How many of an element's own text nodes are offered.
const MAX_TEXT_NODES: usize = 4;

/// One way to read an element.
#[derive(Serialize)]
pub struct Offer {
    /// What it is read as, such as `price`.
    pub kind: &'static str,
    /// The value, as a user would type it for a [`Lesson`](crate::Lesson).
    pub text: String,
}

/// Returns the values of the element with this number, the likeliest first.
pub fn offers(page: &Arc<Page>, number: u32) -> Result<Vec<Offer>> {
    let document = Document::new(page)?;
    let dom = document.dom;
    let element = dom.element_by_number(number).context("the page has no such element")?;
    let read = |element, value_type| {
        let value =
            Format { value_type, ..Format::default() }.convert(&text_for_type(&document, element, value_type), page)?;
        Some(if let Value::String(text) = value { text } else { value.as_f64()?.to_string() })
    };
    let text = dom.text(element);
    let may_be_typed = text.len() <= MAX_TYPED_BYTES && text.contains(char::is_numeric);
    let is_price = may_be_typed && Price::parse(&text, None).is_some_and(|price| price.has_currency);
    let is_date = dom.tag(element) == "time" || (may_be_typed && text.len() > 5);
    let link = document.self_and_ancestors(element).take(4).find(|&outer| dom.attribute(outer, "href").is_some());

    // A price comes before the text only if the text is little more than that.
    let price = read(element, ValueType::Price).filter(|_| is_price);
    let mut values = vec![
        ("price", price.clone().filter(|_| amount_of(&text.as_str().into()).is_some())),
        ("date", read(element, ValueType::Date).filter(|_| is_date && !is_price)),
        ("text", Some(text)),
        ("price", price),
    ];
    let own_nodes = document.texts[document.text_range(element)].iter().filter(|node| node.parent == element);
    values.extend(own_nodes.take(MAX_TEXT_NODES).map(|node| ("part", Some(node.text.clone()))));
    values.extend([
        ("number", read(element, ValueType::Number).filter(|_| may_be_typed && !is_price)),
        ("image", read(element, ValueType::Url).filter(|_| dom.tag(element) == "img")),
        ("link", link.and_then(|link| read(link, ValueType::Url))),
    ]);
    values.extend(["title", "alt"].map(|name| (name, dom.attribute(element, name).map(str::to_owned))));

    let mut offers: Vec<Offer> = Vec::new();
    for (kind, text) in values {
        if let Some(text) = text.filter(|text| !text.trim().is_empty() && offers.iter().all(|it| it.text != *text)) {
            offers.push(Offer { kind, text });
        }
    }
    Ok(offers)
}
