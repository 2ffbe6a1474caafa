//! The values in a page's JSON-LD. They are never selected, but show which of two rules reads another page rightly.

use std::collections::BTreeMap;

use scrape_dom::decode_attribute;
use serde_json::Value;

use crate::document::Document;
use crate::value::Format;

/// Returns the texts and numbers in a page's JSON-LD, by their nearest types and keys, such as `Product.name`.
pub fn values(document: &Document, format: &Format) -> BTreeMap<String, Vec<Value>> {
    let dom = document.dom;
    let mut texts = BTreeMap::new();
    for &element in document.whole().elements() {
        if dom.attribute(element, "type") == Some("application/ld+json")
            && let Ok(json) = serde_json::from_str(&dom.raw_text(element))
        {
            collect(&json, "", &mut texts);
        }
    }
    let convert = |texts: Vec<String>| texts.iter().filter_map(|text| format.convert(text, document.page)).collect();
    texts.into_iter().map(|(key, texts)| (key, convert(texts))).collect()
}

/// Adds the values inside `json` to `texts`. The parser limits how deeply it can nest.
fn collect(json: &Value, key: &str, texts: &mut BTreeMap<String, Vec<String>>) {
    match json {
        Value::Array(items) => {
            for item in items {
                collect(item, key, texts);
            }
        }
        Value::Object(members) => {
            let type_name = members.get("@type").map(Value::to_string);
            for (name, member) in members {
                collect(member, &format!("{}.{name}", type_name.as_deref().unwrap_or(key)), texts);
            }
        }
        Value::String(text) => texts.entry(key.to_owned()).or_default().push(decode_attribute(text).to_string()),
        Value::Number(number) => texts.entry(key.to_owned()).or_default().push(number.to_string()),
        Value::Null | Value::Bool(_) => {}
    }
}
