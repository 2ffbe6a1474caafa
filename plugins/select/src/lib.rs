//! `builtin:select`: emits records made of the fields that the config locates with CSS or XPath.
//!
//! A record comes from the whole page, or from one row that `each` matches. If the row links to a detail page, the
//! record travels with the request for that page, and is emitted only there, or when that request fails.

mod field;
mod query;

use field::Fields;
use query::Query;
use reading::format::is_empty;
use reading::options::{self, Options};
use scrape_plugin_sdk::Node;
use scrape_plugin_sdk::hooks::{Failure, hook};
use scrape_plugin_sdk::prelude::*;
use serde_json::{Map, Value};

/// The plugin's config. Each list of queries holds alternatives, the best first.
struct Rules {
    /// The kind of the records.
    kind: String,
    /// The queries for the rows. Without any, the whole page gives one record.
    each: Vec<Query>,
    fields: Fields,
    /// The queries for the link to the next page.
    next: Vec<Query>,
    detail: Option<Detail>,
}

/// The config's `detail` table, which adds fields from each record's own page.
struct Detail {
    /// The queries for the link from a row to its page.
    link: Vec<Query>,
    fields: Fields,
}

/// The record kind and the names of the detail fields. It is a tuple because saved requests hold it as a JSON array.
type RulesId = (String, Vec<String>);

/// The context of a request for a detail page.
#[derive(Serialize, Deserialize)]
struct PartialRecord {
    /// Distinguishes this context from that of another plugin.
    #[serde(rename = "rules")]
    rules_id: RulesId,
    /// The fields that the row gave.
    record: Map<String, Value>,
}

impl Detail {
    fn read(options: &Options, locale: Option<&str>) -> Self {
        options.allow_keys(&["link", "fields"]);
        if !options.table.contains_key("link") {
            let help = "name the link to each record's own page, as in link = \"a\"";
            options.report("link", "`detail` has no `link`", help);
        }
        Self { link: Query::read(options, "link"), fields: Fields::read(options, false, locale) }
    }

    /// Adds the detail page's fields to a record. An empty value does not replace one from the row.
    fn complete(&self, record: &mut Map<String, Value>, page: &Page) -> Result<()> {
        for (name, value) in self.fields.values(page, None)? {
            if !is_empty(&value) || !record.contains_key(&name) {
                record.insert(name, value);
            }
        }
        Ok(())
    }
}

impl Rules {
    /// Reads the config, and reports its problems to `options`.
    fn read(options: &Options) -> Self {
        options.allow_keys(&["kind", "each", "fields", "next", "detail", "locale"]);
        let each = Query::read(options, "each");
        let locale = options.locale();
        let detail = options.subtable("detail").map(|detail| Detail::read(&detail, locale));
        let in_row = options.table.contains_key("each");
        let fields = Fields::read(options, in_row, locale);
        Self { kind: options.kind("record"), each, fields, next: Query::read(options, "next"), detail }
    }

    fn id(&self) -> RulesId {
        let detail_names = match &self.detail {
            Some(detail) => detail.fields.names(),
            None => Vec::new(),
        };
        (self.kind.clone(), detail_names)
    }

    /// Reads one row, or the whole page if `row` is `None`. Then requests its detail page, or else emits its record.
    fn extract_row(&self, page: &Page, row: Option<&Element>, out: &Output) -> Result<()> {
        let record = self.fields.values(page, row)?;
        if let Some(detail) = &self.detail
            && let Some(url) = first_link(&detail.link, page, row)?
        {
            let context = PartialRecord { rules_id: self.id(), record };
            out.follow(Request::get(&url).context(&context)?);
            return Ok(());
        }
        self.emit(record, out)
    }

    /// Emits a record, unless all of its fields are empty.
    fn emit(&self, mut record: Map<String, Value>, out: &Output) -> Result<()> {
        if record.values().all(is_empty) {
            return Ok(());
        }

        // Defaults come last, so that they never make a record out of nothing.
        self.fields.apply_defaults(&mut record);
        if let Some(detail) = &self.detail {
            detail.fields.apply_defaults(&mut record);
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

    // A detail page only completes its record. It is not searched for rows or for a next page.
    if let Some(detail) = &rules.detail
        && let Ok(Some(PartialRecord { rules_id, mut record })) = page.context()
        && rules_id == rules.id()
    {
        detail.complete(&mut record, page)?;
        return rules.emit(record, out);
    }

    if let Some(url) = first_link(&rules.next, page, None)? {
        out.follow(url);
    }

    if rules.each.is_empty() {
        return rules.extract_row(page, None, out);
    }
    let rows = query::only_elements(first_matches(&rules.each, page, None)?);
    for row in &rows {
        rules.extract_row(page, Some(row), out)?;
    }
    Ok(())
}

/// Returns whether a failure says nothing about the page, as when its site is down or refuses the crawler.
fn may_pass(failure: &Failure) -> bool {
    match failure.error.as_str() {
        "http" => failure.status.is_none_or(|status| matches!(status, 401 | 403 | 408 | 429 | 500..)),
        error => ["dns", "connect", "tls", "timeout", "body", "not_ready"].contains(&error),
    }
}

/// Emits the row whose detail page is lost, as a row with no link is emitted.
#[hook]
fn failed(failure: &Failure, out: &Output) -> Result<()> {
    // Such a row is left for a retry. With empty fields, it would replace the good values of an earlier run.
    if may_pass(failure) {
        return Ok(());
    }
    let Ok(PartialRecord { rules_id, record }) = PartialRecord::deserialize(&failure.context) else { return Ok(()) };
    let rules = options::read(Rules::read)?;
    if rules.detail.is_some() && rules_id == rules.id() { rules.emit(record, out) } else { Ok(()) }
}

/// Returns the matches of the first query that has any.
fn first_matches(queries: &[Query], page: &Page, row: Option<&Element>) -> Result<Vec<Node>> {
    for query in queries {
        let nodes = query.find_all(page, row)?;
        if !nodes.is_empty() {
            return Ok(nodes);
        }
    }
    Ok(Vec::new())
}

/// Returns the first match that is an HTTP link to another page, as an absolute URL. An element stands for its `href`.
fn first_link(queries: &[Query], page: &Page, row: Option<&Element>) -> Result<Option<String>> {
    for node in first_matches(queries, page, row)? {
        let link = match node {
            Node::Element(element) => element.attr("href").unwrap_or_default(),
            Node::Text(text) => text,
        };
        if link.trim().is_empty() || link.starts_with('#') {
            continue;
        }
        if let Some(url) = page.resolve(&link)
            && url.starts_with("http")
        {
            return Ok(Some(url));
        }
    }
    Ok(None)
}
