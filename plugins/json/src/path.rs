//! JSONPath, as RFC 9535 has it. The `$.` at the start may be left out.

use reading::options::Options;
use scrape_plugin_sdk::Error;
use serde_json::Value;
use serde_json_path::JsonPath;

/// Each of the paths under a key, the best first.
pub fn read(options: &Options, key: &str) -> Vec<JsonPath> {
    let parse = |text: &str| {
        let start = if text.starts_with('$') {
            ""
        } else if text.starts_with(['[', '.']) {
            "$"
        } else {
            "$."
        };
        let explain = |error| format!("`{text}` is not a valid JSONPath: {error}; write an odd name as in $['a-b']");
        JsonPath::parse(&format!("{start}{text}"))
            .map_err(|error| options.verify(key, || Err::<(), _>(Error::new(explain(error)))))
            .ok()
    };
    options.strings(key).into_iter().filter_map(parse).collect()
}

/// What the first path that finds anything finds. One list stands for its items.
pub fn items<'a>(paths: &[JsonPath], value: &'a Value) -> Vec<&'a Value> {
    match &paths.iter().map(|path| path.query(value).all()).find(|found| !found.is_empty()).unwrap_or_default()[..] {
        [Value::Array(items)] => items.iter().collect(),
        [Value::Null] => Vec::new(),
        found => found.to_vec(),
    }
}

pub fn text(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    }
}
