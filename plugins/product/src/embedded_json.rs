//! Finds the JSON in a page's scripts and attributes, and searches it for objects.

use memchr::{memchr_iter, memmem};
use serde_json::{Deserializer, Value};

use crate::layout::Layout;

/// How many times parsing is tried in one script. Most braces in a script start code rather than JSON.
const MAX_PARSE_ATTEMPTS: usize = 60;
/// How many objects a search returns.
const MAX_OBJECTS: usize = 20;

/// Parses the state. That is slow, so a text must hold `word` and the longest ASCII word of the product's name.
pub fn parse(layout: &Layout, name: &str, word: &str) -> Vec<Value> {
    let keyword = name.split(|c: char| !c.is_ascii_alphanumeric()).max_by_key(|word| word.len()).unwrap_or_default();
    let contains = |text: &str, word: &str| memmem::find(text.as_bytes(), word.as_bytes()).is_some();
    let is_in_capitals = !keyword.bytes().any(|byte| byte.is_ascii_lowercase());
    let may_hold_product = |text: &&str| {
        contains(text, word)
            && (contains(text, keyword) || (is_in_capitals && contains(&text.to_ascii_uppercase(), keyword)))
    };
    state_texts(layout).filter(may_hold_product).flat_map(json_values).collect()
}

/// Returns the scripts other than JSON-LD, and then the attribute values that look like JSON objects.
fn state_texts<'a>(layout: &Layout<'a>) -> impl Iterator<Item = &'a str> {
    let tree = layout.tree;
    let scripts = tree
        .iter()
        .filter(|node| node.tag == "script" && !node.attr("type").is_some_and(|media_type| media_type.contains("ld+")))
        .map(|script| script.text);
    let attribute_values = tree.iter().flat_map(|node| node.attributes()).map(|(_, value)| value);
    scripts.chain(attribute_values.filter(|value| value.starts_with("{\"")))
}

/// Returns the JSON objects in a script: the whole script, or what it assigns or passes, perhaps as a string to parse.
fn json_values(script: &str) -> Vec<Value> {
    let mut values = Vec::new();
    let mut position = 0;
    for _ in 0..MAX_PARSE_ATTEMPTS {
        let Some(brace) = next_json_brace(script, position) else { break };
        // In `JSON.parse("{\"a\":1}")`, the string is parsed first, from its opening quote.
        let is_in_string = script[brace + 1..].starts_with('\\') && script[..brace].ends_with('"');
        let start = if is_in_string { brace - 1 } else { brace };

        let mut stream = Deserializer::from_str(&script[start..]).into_iter();
        match stream.next() {
            Some(Ok(Value::String(json))) => {
                if let Ok(value) = serde_json::from_str(&json) {
                    values.push(value);
                }
            }
            Some(Ok(value)) => values.push(value),
            Some(Err(_)) | None => {}
        }
        position = (start + stream.byte_offset()).max(brace + 1);
    }
    values
}

/// Finds the next `{`, from `start` on, that is followed by a quote or a backslash.
fn next_json_brace(script: &str, start: usize) -> Option<usize> {
    let mut braces = memchr_iter(b'{', &script.as_bytes()[start..]).map(|offset| start + offset);
    braces.find(|brace| script[brace + 1..].trim_start().starts_with(['"', '\\']))
}

/// Returns the first few of the outermost objects that `is_wanted` accepts, in their order.
pub fn find_objects(values: &[Value], is_wanted: impl Fn(&Value) -> bool) -> Vec<&Value> {
    let mut objects = Vec::new();
    let mut stack: Vec<&Value> = values.iter().rev().collect();
    while objects.len() < MAX_OBJECTS
        && let Some(value) = stack.pop()
    {
        match value {
            Value::Array(items) => stack.extend(items.iter().rev()),
            Value::Object(_) if is_wanted(value) => objects.push(value),
            Value::Object(fields) => stack.extend(fields.values().rev()),
            _ => {}
        }
    }
    objects
}
