//! Microdata, read into the shape of JSON-LD so that one reader of schema.org serves both.

use scrape_plugin_sdk::prelude::*;
use serde_json::{Map, Value};

/// Items inside items, deeper than any real product has.
const MAX_NESTING: usize = 8;

pub fn read(page: &Page) -> Result<Vec<Value>> {
    let mut items = Vec::new();
    for element in page.select("[itemscope][itemtype]")? {
        if element.attr("itemprop").is_none() || !element.matches("[itemscope] *")? {
            items.push(item(&element, 0));
        }
    }
    Ok(items)
}

fn item(scope: &Element, nesting: usize) -> Value {
    let mut properties = Map::new();
    let types = scope.attr("itemtype").unwrap_or_default();
    properties.insert("@type".to_owned(), types.split_whitespace().collect());
    let mut pending = scope.children();
    pending.reverse();
    while let Some(element) = pending.pop() {
        let is_item = element.attr("itemscope").is_some();
        if let Some(names) = element.attr("itemprop").filter(|_| nesting < MAX_NESTING) {
            let value = if is_item { item(&element, nesting + 1) } else { value(&element).into() };
            for name in names.split_whitespace() {
                if let Value::Array(values) = properties.entry(name).or_insert_with(|| json!([])) {
                    values.push(value.clone());
                }
            }
        }
        if !is_item {
            pending.extend(element.children().into_iter().rev());
        }
    }
    properties.into()
}

fn value(element: &Element) -> String {
    let attribute = match element.tag().as_str() {
        "a" | "area" | "link" => "href",
        "img" | "source" => "src",
        "data" | "input" | "meter" => "value",
        _ => "content",
    };
    element.attr("content").or_else(|| element.attr(attribute)).unwrap_or_else(|| element.text())
}
