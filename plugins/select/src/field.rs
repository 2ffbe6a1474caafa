//! The configured fields of a record: where each value is on the page, and how it is read.
//!
//! Reading a field never applies its default. That is a separate step, taken once the record is known not to be empty.

use reading::format::{FieldFormat, ValueType, is_empty};
use reading::image;
use reading::options::Options;
use reading::tree::{ROOT, Tree, flatten};
use scrape_plugin_sdk::prelude::*;
use scrape_plugin_sdk::{Node, parse_url};
use serde_json::{Map, Value};

use crate::query::Query;

/// A `fields` table: each field with its name, in the config's order.
pub struct Fields(Vec<(String, Field)>);

/// One entry of a `fields` table.
struct Field {
    /// The alternative queries for the value, the best first.
    queries: Vec<Query>,
    /// The attribute to read in place of an element's text.
    attr: Option<String>,
    format: FieldFormat,
    /// The fields of the value, if it is an object.
    nested: Option<Fields>,
}

impl Fields {
    /// Reads the `fields` table in `options`. `in_row` says whether the fields are read inside an element rather than
    /// on the whole page, and `locale` is inherited from the enclosing table.
    pub fn read(options: &Options, in_row: bool, locale: Option<&str>) -> Self {
        let fields = options.fields(|fields, name| Field::read(fields, name, in_row, locale));
        if fields.is_empty() {
            let help = "add a `fields` table with a line such as: title = \"h1\"";
            options.report("fields", "there are no fields to extract", help);
        }
        Self(fields)
    }

    /// Returns the names of the fields.
    pub fn names(&self) -> Vec<String> {
        self.0.iter().map(|(name, _)| name.clone()).collect()
    }

    /// Reads every field inside `row`, or on the whole page.
    pub fn values(&self, page: &Page, row: Option<&Element>) -> Result<Map<String, Value>> {
        let mut record = Map::new();
        for (name, field) in &self.0 {
            record.insert(name.clone(), field.value(page, row)?);
        }
        Ok(record)
    }

    /// Gives each empty field its default, in nested objects too. A missing field without a default becomes null.
    pub fn apply_defaults(&self, record: &mut Map<String, Value>) {
        for (name, field) in &self.0 {
            let value = record.entry(name).or_insert(Value::Null);
            field.format.apply_default(value);

            let Some(nested) = &field.nested else { continue };
            let items = match value {
                Value::Array(items) => items.as_mut_slice(),
                single => std::slice::from_mut(single),
            };
            for object in items.iter_mut().filter_map(Value::as_object_mut) {
                nested.apply_defaults(object);
            }
        }
    }
}

impl Field {
    /// Reads the entry `name`, which is a selector, a list of selectors or a table.
    fn read<'a>(fields: &Options<'a>, name: &'a str, in_row: bool, locale: Option<&str>) -> Self {
        let table = if fields.table[name].is_object() { fields.subtable(name) } else { None };
        let Some(options) = table else {
            return Self {
                queries: Query::read(fields, name),
                attr: None,
                format: FieldFormat::default(),
                nested: None,
            };
        };
        options.allow_keys(&[&["css", "xpath", "attr", "fields"][..], &FieldFormat::KEYS].concat());
        let has = |key: &str| options.table.contains_key(key);

        let mut queries = Query::read(&options, "css");
        queries.extend(Query::read(&options, "xpath"));

        let mut nested = None;
        if has("fields") {
            let nested_in_row = in_row || !queries.is_empty();
            nested = Some(Fields::read(&options, nested_in_row, options.locale().or(locale)));
            if let Some(key) = ["attr", "type", "regex"].into_iter().find(|key| has(key)) {
                let help = "move it into one of those fields";
                options.report(key, format!("`{key}` means nothing beside `fields`"), help);
            }
        }

        if !has("css") && !has("xpath") {
            if !in_row && !has("fields") && !has("regex") && !has("default") {
                let help = format!("write {name} = \"h1\", or {name} = {{ css = \"a\", attr = \"href\" }}");
                fields.report(name, format!("the field `{name}` has no `css` or `xpath`"), help);
            }
            // A field with only a default is a constant. Any other field reads the row or the page itself.
            let is_constant = options.table.len() == 1 && has("default");
            if !is_constant {
                queries.push(Query::XPath(".".to_owned()));
            }
        }

        let attr = options.string("attr").map(str::to_owned);
        Self { queries, attr, format: FieldFormat::read(&options, locale), nested }
    }

    /// Returns the value from the first query that finds one.
    fn value(&self, page: &Page, row: Option<&Element>) -> Result<Value> {
        self.format.first_found(self.queries.iter().map(|query| self.query_values(query, page, row)))
    }

    /// Returns the values that one query finds. Without `all`, it stops at the first match that gives any.
    fn query_values(&self, query: &Query, page: &Page, row: Option<&Element>) -> Result<Vec<Value>> {
        // A regex picks among the matches, so it needs all of them.
        if !self.format.all && self.format.regex.is_none() {
            return match query.find_first(page, row)? {
                Some(node) => self.node_values(node, page, row),
                None => Ok(Vec::new()),
            };
        }

        let mut values = Vec::new();
        for node in query.find_all(page, row)? {
            values.extend(self.node_values(node, page, row)?);
            if !self.format.all && !values.is_empty() {
                break;
            }
        }
        Ok(values)
    }

    /// Returns the values in one match. A regex can find several.
    fn node_values(&self, node: Node, page: &Page, row: Option<&Element>) -> Result<Vec<Value>> {
        let element = match node {
            Node::Text(text) => return self.text_values(text, page, row),
            Node::Element(element) => element,
        };

        if let Some(nested) = &self.nested {
            let object = Value::Object(nested.values(page, Some(&element))?);
            return Ok(if is_empty(&object) { Vec::new() } else { vec![object] });
        }

        // A price is read with its markup, which shows struck-out amounts and raised cents.
        if self.format.value_type == Some(ValueType::Price) && self.attr.is_none() && self.format.regex.is_none() {
            return match reading::price::from_element(&Tree::new(&flatten(&element)), ROOT, self.format.locale()) {
                Some(price) => Ok(vec![price.amount.into()]),
                None => Ok(Vec::new()),
            };
        }

        match self.element_text(&element) {
            Some(text) => self.text_values(text, page, Some(&element)),
            None => Ok(Vec::new()),
        }
    }

    /// Converts text that was found in `element`. In XML, a URL is relative to each `xml:base` around that.
    fn text_values(&self, mut text: String, page: &Page, element: Option<&Element>) -> Result<Vec<Value>> {
        let is_url = self.format.value_type == Some(ValueType::Url) && self.format.regex.is_none() && !text.is_empty();
        if is_url && page.media_type().ends_with("xml") {
            let bases = match element {
                Some(element) => element.xpath("ancestor-or-self::*/@xml:base")?,
                None => page.xpath("/*/@xml:base")?,
            };
            let mut base = None;
            for node in bases {
                if let Node::Text(written) = node {
                    base = parse_url(&written, Some(&base.unwrap_or_else(|| page.url())));
                }
            }
            text = base.and_then(|base| parse_url(&text, Some(&base))).unwrap_or(text);
        }
        self.format.values(text, page)
    }

    /// Returns the text to convert: the configured attribute, or else the part of the element that suits the type.
    fn element_text(&self, element: &Element) -> Option<String> {
        if let Some(name) = &self.attr {
            return element.attr(name).map(|value| value.trim().to_owned());
        }
        let text = match self.format.value_type {
            Some(ValueType::Html) => element.html(),
            Some(ValueType::Url) => url_in(element).unwrap_or_else(|| element.text()),
            Some(ValueType::Date) => {
                first_attribute(element, &["datetime", "content"]).unwrap_or_else(|| visible_text(element))
            }
            Some(ValueType::Number | ValueType::Price) => visible_text(element),
            // What a cell hides is usually the key by which it is sorted. Elsewhere, it is text behind "read more".
            _ if matches!(element.tag().as_str(), "td" | "th" | "tr") => visible_text(element),
            _ => element.text(),
        };
        Some(text)
    }
}

fn first_attribute(element: &Element, names: &[&str]) -> Option<String> {
    names.iter().find_map(|name| element.attr(name))
}

/// Returns the URL that an element links to or shows.
fn url_in(element: &Element) -> Option<String> {
    if matches!(element.tag().as_str(), "img" | "source") {
        let flat_tree = flatten(element);
        if let Some(url) = image::source(&Tree::new(&flat_tree), ROOT) {
            return Some(url);
        }
    }
    first_attribute(element, &["href", "src"])
}

/// Returns an element's text without its hidden parts, unless those are all that it has.
fn visible_text(element: &Element) -> String {
    let text = Tree::new(&flatten(element)).visible_text(ROOT);
    if text.is_empty() { element.text() } else { text }
}
