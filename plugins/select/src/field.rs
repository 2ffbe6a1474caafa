//! One field: where its value is, and how it is read.

use reading::options::Options;
use reading::shape::{Shape, Type, is_empty};
use reading::tree::Tree;
use scrape_plugin_sdk::Node;
use scrape_plugin_sdk::prelude::*;
use serde_json::{Map, Value};

use crate::query::Query;

pub struct Fields(pub Vec<(String, Field)>);

pub struct Field {
    queries: Vec<Query>,
    attr: Option<String>,
    shape: Shape,
    /// For an object.
    fields: Option<Fields>,
}

impl Fields {
    pub fn read(options: &Options, in_row: bool, locale: Option<&str>) -> Self {
        let fields = options.fields(|fields, name| Field::read(fields, name, in_row, locale));
        if fields.is_empty() {
            options.report(
                "fields",
                "there are no fields to extract",
                "add a `fields` table with a line such as: title = \"h1\"",
            );
        }
        Self(fields)
    }

    pub fn values(&self, page: &Page, row: Option<&Element>) -> Result<Map<String, Value>> {
        self.0.iter().map(|(name, field)| Ok((name.clone(), field.value(page, row)?))).collect()
    }

    /// Defaults come last, so that they never make a record out of nothing.
    pub fn fill(&self, record: &mut Map<String, Value>) {
        for (name, field) in &self.0 {
            let value = record.entry(name).or_insert(Value::Null);
            field.shape.fill(value);
            let objects = if let Value::Array(values) = value { &mut values[..] } else { std::slice::from_mut(value) };
            for object in objects.iter_mut().filter_map(Value::as_object_mut) {
                field.fields.iter().for_each(|fields| fields.fill(object));
            }
        }
    }
}

impl Field {
    fn read<'a>(fields: &Options<'a>, name: &'a str, in_row: bool, locale: Option<&str>) -> Self {
        let Some(options) = fields.table[name].is_object().then(|| fields.inner(name)).flatten() else {
            return Self { queries: Query::read(fields, name), attr: None, shape: Shape::default(), fields: None };
        };
        options.allow(&[&["css", "xpath", "attr", "fields"][..], &Shape::KEYS].concat());
        let mut queries: Vec<Query> = ["css", "xpath"].into_iter().flat_map(|key| Query::read(&options, key)).collect();
        let has = |key| options.table.contains_key(key);
        let inner =
            has("fields").then(|| Fields::read(&options, in_row || !queries.is_empty(), options.locale().or(locale)));
        if let Some(key) = ["attr", "type", "regex"].into_iter().find(|key| has("fields") && has(key)) {
            options.report(key, format!("`{key}` means nothing beside `fields`"), "move it into one of those fields");
        }
        if !has("css") && !has("xpath") {
            if !in_row && !["fields", "regex", "default"].into_iter().any(has) {
                let help = format!("write {name} = \"h1\", or {name} = {{ css = \"a\", attr = \"href\" }}");
                fields.report(name, format!("the field `{name}` has no `css` or `xpath`"), help);
            }
            // One with only a default is a constant.
            queries.extend((options.table.len() > 1 || !has("default")).then(|| Query::XPath(".".to_owned())));
        }
        Self {
            queries,
            attr: options.string("attr").map(str::to_owned),
            shape: Shape::read(&options, locale),
            fields: inner,
        }
    }

    fn value(&self, page: &Page, row: Option<&Element>) -> Result<Value> {
        // A regex picks among the matches.
        let first_only = !self.shape.all && self.shape.regex.is_none();
        self.shape.first_found(self.queries.iter().map(|query| {
            let mut values = Vec::new();
            for node in query.find(page, row, first_only)?.into_iter().take(if first_only { 1 } else { usize::MAX }) {
                values.extend(self.values_in(node, page)?);
                if !self.shape.all && !values.is_empty() {
                    break;
                }
            }
            Ok(values)
        }))
    }

    fn values_in(&self, node: Node, page: &Page) -> Result<Vec<Value>> {
        let element = match node {
            Node::Text(text) => return self.shape.values(text, page),
            Node::Element(element) => element,
        };
        if let Some(fields) = &self.fields {
            return Ok(Some(Value::from(fields.values(page, Some(&element))?))
                .into_iter()
                .filter(|object| !is_empty(object))
                .collect());
        }
        let first_of =
            |names: &[&str]| names.iter().find_map(|name| element.attr(name)).unwrap_or_else(|| element.text());
        let text = match (&self.attr, self.shape.value_type) {
            (Some(name), _) => element.attr(name).map(|value| value.trim().to_owned()),
            (None, Some(Type::Price)) if self.shape.regex.is_none() => {
                let price = reading::price::of(&Tree::of(&element), 0, self.shape.locale());
                return Ok(price.into_iter().map(|price| price.amount.into()).collect());
            }
            (None, Some(Type::Html)) => Some(element.html()),
            (None, Some(Type::Url)) => Some(first_of(&["href", "src"])),
            (None, Some(Type::Date)) => Some(first_of(&["datetime", "content"])),
            (None, _) => Some(element.text()),
        };
        text.map_or(Ok(Vec::new()), |text| self.shape.values(text, page))
    }
}
