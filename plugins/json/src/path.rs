//! Reads and runs JSONPath expressions, as RFC 9535 defines them. The config may leave out the `$.` at the start.

use reading::options::Options;
use scrape_plugin_sdk::Error;
use serde_json::Value;
use serde_json_path::JsonPath;

/// Reads the alternative paths under a config key, the best first. An invalid path is reported and left out.
pub fn read(options: &Options, key: &str) -> Vec<JsonPath> {
    let mut paths = Vec::new();
    for text in options.strings(key) {
        match JsonPath::parse(&with_root(text)) {
            Ok(path) => paths.push(path),
            Err(error) => options.verify(key, || {
                let message = format!("`{text}` is not a valid JSONPath: {error}; write an odd name as in $['a-b']");
                Err::<(), _>(Error::new(message))
            }),
        }
    }
    paths
}

/// Adds the `$` or `$.` that a path leaves out.
fn with_root(text: &str) -> String {
    if text.starts_with('$') {
        text.to_owned()
    } else if text.starts_with(['[', '.']) {
        format!("${text}")
    } else {
        format!("$.{text}")
    }
}

/// Returns the matches of the first path that has any. A single list stands for its items, and a single null for none.
pub fn items<'a>(paths: &[JsonPath], value: &'a Value) -> Vec<&'a Value> {
    for path in paths {
        let matches = path.query(value).all();
        match matches.as_slice() {
            [] => {}
            [Value::Array(items)] => return items.iter().collect(),
            [Value::Null] => return Vec::new(),
            _ => return matches,
        }
    }
    Vec::new()
}

/// Returns a string's contents, or the JSON of any other value. Null has no text.
pub fn text(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    }
}
