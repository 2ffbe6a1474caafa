//! `builtin:json`: records from a JSON API, and its next page.

mod paging;
mod path;

use paging::{After, Paging};
use reading::options::{self, Options};
use reading::shape::{Shape, Type, is_empty};
use scrape_plugin_sdk::prelude::*;
use scrape_plugin_sdk::{Level, log};
use serde_json::{Map, Value};
use serde_json_path::JsonPath;

struct Rules {
    kind: String,
    each: Vec<JsonPath>,
    fields: Vec<(String, Field)>,
    next: Option<Paging>,
}

struct Field {
    paths: Vec<JsonPath>,
    shape: Shape,
}

fn read_rules(options: &Options) -> Rules {
    options.allow(&["kind", "each", "fields", "next", "locale"]);
    let locale = options.locale();
    let fields =
        options.fields(|fields, name| match fields.table[name].is_object().then(|| fields.inner(name)).flatten() {
            None => Field { paths: path::read(fields, name), shape: Shape::default() },
            Some(field) => {
                field.allow(&[&["path"][..], &Shape::KEYS].concat());
                if !field.table.contains_key("path") && !field.table.contains_key("default") {
                    fields.report(
                        name,
                        format!("the field `{name}` has no `path`"),
                        format!("write {name} = {{ path = \"$.{name}\" }}"),
                    );
                }
                Field { paths: path::read(&field, "path"), shape: Shape::read(&field, locale) }
            }
        });
    Rules { kind: options.kind("record"), each: path::read(options, "each"), fields, next: Paging::read(options) }
}

fn check() -> Vec<Problem> {
    options::problems(read_rules)
}

impl Field {
    fn value(&self, item: &Value, page: &Page) -> Result<Value> {
        let shaped = |value: &Value| match (self.shape.value_type, value) {
            (None, _) | (Some(Type::Number | Type::Price), Value::Number(_)) if self.shape.regex.is_none() => {
                Ok(vec![value.clone()])
            }
            _ => path::text(value).map_or(Ok(Vec::new()), |text| self.shape.values(text, page)),
        };
        self.shape.first_found(self.paths.iter().map(|path| {
            let found =
                if self.shape.all { path::items(std::slice::from_ref(path), item) } else { path.query(item).all() };
            Ok(found.into_iter().map(shaped).collect::<Result<Vec<_>>>()?.concat())
        }))
    }
}

/// An item as it is, but for names that start with `_`, which lose it.
fn whole(item: &Value) -> Map<String, Value> {
    let Value::Object(fields) = item else { return Map::from_iter([("value".to_owned(), item.clone())]) };
    let mut record = Map::new();
    for (written, value) in fields {
        let mut name = written.trim_start_matches('_').to_owned();
        while name != *written && (fields.contains_key(&name) || record.contains_key(&name)) {
            name.push(if name.is_empty() { 'x' } else { '_' });
        }
        record.insert(name, value.clone());
    }
    record
}

#[extractor(check = check)]
fn extract(page: &Page, out: &Output) -> Result<()> {
    let (rules, text) = (options::read(read_rules)?, page.text());
    let body: Value = match serde_json::from_str(&text) {
        Ok(body) => body,
        Err(_) if page.media_type().ends_with("ndjson") || page.media_type().ends_with("jsonl") => {
            serde_json::Deserializer::from_str(&text).into_iter::<Value>().collect::<Result<_, _>>()?
        }
        Err(_) if !page.media_type().contains("json") || text.trim().is_empty() => return Ok(()),
        Err(error) => return Err(Error::new(format_args!("the response is not valid JSON: {error}"))),
    };
    let items = if rules.each.is_empty() {
        reading::graph::each(&body).iter().collect()
    } else {
        path::items(&rules.each, &body)
    };
    if page.context::<After>().is_ok_and(|before| before.is_some_and(|before| before == After::items(&items))) {
        log(
            Level::Info,
            "paging ends, as this page repeats the one before; if that is too soon, check the parameter in `next`",
        );
        return Ok(());
    }
    for item in &items {
        let named = rules.fields.iter().map(|(name, field)| Ok((name.clone(), field.value(item, page)?)));
        let mut record = if rules.fields.is_empty() { whole(item) } else { named.collect::<Result<_>>()? };
        if !record.values().all(is_empty) {
            rules.fields.iter().zip(record.values_mut()).for_each(|((_, field), value)| field.shape.fill(value));
            out.emit(&rules.kind, &record)?;
        }
    }
    rules.next.map_or(Ok(()), |next| next.follow(page, &body, &items, out))
}
