//! `builtin:json`: emits a record for each item in a JSON API's response, and requests the API's next page.

mod field;
mod functions;
mod paging;
mod path;
mod query_string;

use field::Field;
use paging::Paging;
use reading::format::is_empty;
use reading::options::{self, Options};
use scrape_plugin_sdk::prelude::*;
use scrape_plugin_sdk::{Level, log};
use serde_json::{Deserializer, Map, Value};
use serde_json_path::JsonPath;

/// The plugin's config.
struct Rules {
    /// The kind of the records.
    kind: String,
    /// The alternative paths to the items. Without any, the body itself is the item or the list of items.
    each: Vec<JsonPath>,
    /// The fields of a record, by name. Without any, each item is copied whole.
    fields: Vec<(String, Field)>,
    next: Option<Paging>,
}

impl Rules {
    /// Reads the config, and reports its problems to `options`.
    fn read(options: &Options) -> Self {
        options.allow_keys(&["kind", "each", "fields", "next", "locale"]);
        let locale = options.locale();
        let fields = options.fields(|fields, name| Field::read(fields, name, locale));
        Self { kind: options.kind("record"), each: path::read(options, "each"), fields, next: Paging::read(options) }
    }

    /// Returns the values in the body that each become a record.
    fn items<'a>(&self, body: &'a Value) -> Vec<&'a Value> {
        if self.each.is_empty() {
            return reading::graph::as_list(body).iter().collect();
        }
        path::items(&self.each, body)
    }

    /// Emits an item's record, unless all of its fields are empty.
    fn emit(&self, item: &Value, page: &Page, out: &Output) -> Result<()> {
        let mut record = if self.fields.is_empty() { copy_item(item) } else { Map::new() };
        for (name, field) in &self.fields {
            record.insert(name.clone(), field.value(item, page)?);
        }
        if record.values().all(is_empty) {
            return Ok(());
        }

        // Defaults come last, so that they never make a record out of nothing.
        for ((_, field), value) in self.fields.iter().zip(record.values_mut()) {
            field.apply_default(value);
        }
        out.emit(&self.kind, &record)
    }
}

fn check() -> Vec<Problem> {
    options::problems(Rules::read)
}

#[extractor(check = check)]
fn extract(page: &Page, out: &Output) -> Result<()> {
    let rules = options::read(Rules::read)?;
    let Some(body) = parse_body(page)? else {
        // Other pages that are not JSON may be meant for another plugin.
        let is_next_page = rules.next.as_ref().is_some_and(|paging| paging.has_requested(page));
        if is_next_page && !page.text().trim().is_empty() {
            return Err(Error::new(format_args!("the API's next page is {}, and not JSON", page.media_type())));
        }
        return Ok(());
    };

    let items = rules.items(&body);
    if let Some(paging) = &rules.next
        && page.depth() > 0
        && items.is_empty()
        && let Some(error) = stated_error(&body)
    {
        let message = format!("the API's next page has no items, and says: {error}");
        if !paging.may_pass_the_end() {
            return Err(Error::new(message));
        }
        log(
            Level::Warn,
            format_args!("{message}; if that is a failure and not the end, give `next` a `last` or `more`"),
        );
    }
    if paging::repeats_previous_page(page, &items) {
        log(
            Level::Info,
            "paging ends, as this page repeats the one before; if that is too soon, check the parameter in `next`",
        );
        return Ok(());
    }

    for item in &items {
        rules.emit(item, page, out)?;
    }
    if let Some(paging) = &rules.next {
        paging.follow(page, &body, &items, out)?;
    }
    Ok(())
}

/// Returns the error that a body reports, as some APIs do with the status 200.
fn stated_error(body: &Value) -> Option<&Value> {
    ["error", "errors"].iter().filter_map(|name| body.get(name)).find(|error| match error {
        Value::Null | Value::Bool(false) => false,
        Value::Number(code) => code.as_i64() != Some(0),
        Value::Object(fields) => !fields.is_empty(),
        other => !is_empty(other),
    })
}

/// Parses the response as JSON, or as JSON Lines if its media type says so. Invalid JSON is an error only if the
/// response claims to be JSON and is not blank. Otherwise the result is `None`.
fn parse_body(page: &Page) -> Result<Option<Value>> {
    let text = page.text();
    let error = match serde_json::from_str(&text) {
        Ok(body) => return Ok(Some(body)),
        Err(error) => error,
    };

    let media_type = page.media_type();
    if media_type.ends_with("ndjson") || media_type.ends_with("jsonl") {
        let lines = Deserializer::from_str(&text).into_iter::<Value>().collect::<Result<_, _>>()?;
        return Ok(Some(Value::Array(lines)));
    }
    if !media_type.contains("json") || text.trim().is_empty() {
        return Ok(None);
    }
    Err(Error::new(format_args!("the response is not valid JSON: {error}")))
}

/// Copies an item into a record. An item that is not an object becomes the field `value`.
///
/// Names that start with `_` are reserved for the engine, so they lose their leading underscores. If the shorter name
/// is taken, characters are appended until it is unique.
fn copy_item(item: &Value) -> Map<String, Value> {
    let mut record = Map::new();
    let Value::Object(fields) = item else {
        record.insert("value".to_owned(), item.clone());
        return record;
    };

    for (original_name, value) in fields {
        let mut name = original_name.trim_start_matches('_').to_owned();
        while name != *original_name && (fields.contains_key(&name) || record.contains_key(&name)) {
            name.push(if name.is_empty() { 'x' } else { '_' });
        }
        record.insert(name, value.clone());
    }
    record
}
