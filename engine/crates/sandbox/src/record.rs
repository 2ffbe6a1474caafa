//! Makes a stored record of what a plugin has emitted or transformed. The plugin's own text is kept, so no number loses
//! a digit, and the engine's fields always come last.

use std::collections::HashMap;

use scrape_core::compare;
use scrape_core::model::{Key, Record, Timestamp, fields};
use scrape_core::page::Page;
use scrape_core::text::clip;
use serde::Serialize;
use serde_json::{Map, Value};
use url::Url;
use wasmtime::{Error, Result, bail};

use super::plugin::PluginInfo;

const MAX_KIND_BYTES: usize = 200;
/// The maximum length of a field's name that is quoted in a message.
const MAX_SHOWN_NAME_CHARS: usize = 80;
/// How the engine's fields begin in a record's JSON.
const FIRST_ENGINE_FIELD: &str = "\"_url\":";

/// The fields that the engine adds to every record.
#[derive(Serialize)]
struct Provenance<'a> {
    _url: &'a str,
    _kind: &'a str,
    _plugin: &'a str,
    _plugin_hash: &'a str,
    _fetched_at: Timestamp,
}

/// Checks what a plugin has emitted for the page at `url`, and returns it as a record that has no position yet.
pub fn from_emitted(kind: String, json: &str, plugin: &PluginInfo, url: &Url, fetched_at: Timestamp) -> Result<Record> {
    let fields = parse_record(&kind, json)?;
    let provenance = serde_json::to_string(&Provenance {
        _url: url.as_str(),
        _kind: &kind,
        _plugin: &plugin.spec.name,
        _plugin_hash: &plugin.hash,
        _fetched_at: fetched_at,
    })?;

    let json = join(without_closing_brace(json), !fields.is_empty(), &provenance[1..]);
    Ok(Record { kind, json, key: record_key(&fields, &plugin.spec.key), position: 0 })
}

/// Returns the record that `transform` has made of `original`, which has no position yet. It has the engine's fields of
/// the original, whatever `json` says.
pub fn from_transformed(original: &Record, json: &str, key_fields: &[String]) -> Result<Record, String> {
    let not_an_object =
        |error: &dyn std::fmt::Display| format!("it returned a record that is not a JSON object: {error}");
    // Unlike the reading of the fields' text below, this finds bad escapes and nesting that is too deep.
    let values: Map<String, Value> = serde_json::from_str(json).map_err(|error| not_an_object(&error))?;

    let engine_fields = &original.json[start_of_engine_fields(original)..];
    let json = if values.keys().any(|name| name.starts_with('_')) {
        let own_fields = without_engine_fields(json, &values).map_err(|error| not_an_object(&error))?;
        join(&format!("{{{own_fields}"), !own_fields.is_empty(), engine_fields)
    } else {
        join(without_closing_brace(json), !values.is_empty(), engine_fields)
    };
    Ok(Record { kind: original.kind.clone(), json, key: record_key(&values, key_fields), position: 0 })
}

/// Returns the text of an object's fields, with no braces and without those whose names start with `_`.
fn without_engine_fields(json: &str, values: &Map<String, Value>) -> anyhow::Result<String> {
    // A field that is written twice has its first place and its last value, as in JavaScript.
    let texts: HashMap<_, _> = fields::parse(json)?.into_iter().collect();

    let mut own_fields = Vec::new();
    for name in values.keys().filter(|name| !name.starts_with('_')) {
        let text = texts.get(name.as_str()).map_or("null", |text| text.0);
        own_fields.push(format!("{}:{text}", Value::from(name.as_str())));
    }
    Ok(own_fields.join(","))
}

fn without_closing_brace(object: &str) -> &str {
    object.trim().strip_suffix('}').unwrap_or_default()
}

/// Makes a record of a fixture's fields, as if a plugin named `given` had emitted them for `page`.
pub fn from_given(given: &Value, page: &Page) -> Record {
    let kind = given["_kind"].as_str().unwrap_or("record");
    let mut fields = given.as_object().cloned().unwrap_or_default();
    fields.retain(|name, _| !name.starts_with('_'));
    let provenance = Provenance {
        _url: page.url.as_str(),
        _kind: kind,
        _plugin: "given",
        _plugin_hash: "",
        _fetched_at: page.fetched_at,
    };
    if let Ok(Value::Object(engine_fields)) = serde_json::to_value(provenance) {
        fields.extend(engine_fields);
    }
    Record { kind: kind.to_owned(), json: Value::from(fields).to_string(), key: Key::Unset, position: 0 }
}

/// Returns a record's JSON without the engine's fields.
pub fn own_fields(record: &Record) -> String {
    let open_object = record.json[..start_of_engine_fields(record)].trim_end_matches(',');
    format!("{open_object}}}")
}

/// Returns where the engine's fields begin in a record's JSON. Inside their own values, every quote is escaped, and
/// [`Record::add_input`] keeps the text that is searched for out of `_input`.
fn start_of_engine_fields(record: &Record) -> usize {
    record.json.rfind(FIRST_ENGINE_FIELD).expect("every record has the engine's fields")
}

/// Gives each of one plugin's records for one page its position among those of its kind.
pub fn number(records: &mut [Record]) {
    let mut counts_by_kind: HashMap<&str, u32> = HashMap::new();
    for Record { kind, position, .. } in records {
        let count = counts_by_kind.entry(kind).or_default();
        *count += 1;
        *position = *count;
    }
}

/// Joins an object that lacks its closing brace and one that lacks its opening brace, on a single line.
fn join(own_fields: &str, has_fields: bool, engine_fields: &str) -> String {
    // In valid JSON, a line break is only ever whitespace.
    let own_fields = own_fields.replace(['\n', '\r'], " ");
    let separator = if has_fields { "," } else { "" };
    [own_fields.as_str(), separator, engine_fields].concat()
}

/// Checks a record that a plugin emitted, and returns its fields.
fn parse_record(kind: &str, json: &str) -> Result<Map<String, Value>> {
    if kind.trim().is_empty() || kind.len() > MAX_KIND_BYTES {
        bail!("it emitted a record whose kind is empty or longer than {MAX_KIND_BYTES} bytes");
    }

    let fields: Map<String, Value> = serde_json::from_str(json)
        .map_err(|error| Error::msg(format!("it emitted a record that is not a JSON object: {error}")))?;
    if let Some(name) = fields.keys().find(|name| name.starts_with('_')) {
        let name = clip(name, MAX_SHOWN_NAME_CHARS);
        bail!("it emitted the field `{name}`, but names that start with `_` are the engine's");
    }
    Ok(fields)
}

/// Returns a record's key: the text of its one key field, or those of several as a JSON list.
fn record_key(fields: &Map<String, Value>, key_fields: &[String]) -> Key {
    if key_fields.is_empty() {
        return Key::Unset;
    }
    let parts: Vec<Option<String>> = key_fields.iter().map(|name| key_part(fields, name)).collect();
    if parts.iter().all(Option::is_none) {
        return Key::Null;
    }

    let text = match parts.as_slice() {
        [Some(only)] => only.clone(),
        several => Value::from(several).to_string(),
    };
    Key::Text(Key::shortened(text))
}

/// Returns a key field as text, unless it is missing, null or empty. A number and its digits in quotes are the same.
fn key_part(fields: &Map<String, Value>, name: &str) -> Option<String> {
    let mut value = fields.get(name)?.clone();
    compare::normalise(&mut value);
    match value {
        Value::Null => None,
        Value::String(text) if text.is_empty() => None,
        Value::String(text) => Some(text),
        other => Some(other.to_string()),
    }
}
