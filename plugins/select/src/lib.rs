//! `builtin:select`: records made of the fields that the config names with CSS or XPath.

mod field;
mod query;

use field::Fields;
use query::Query;
use reading::options::{self, Options};
use reading::shape::is_empty;
use scrape_plugin_sdk::Node;
use scrape_plugin_sdk::prelude::*;
use serde_json::{Map, Value};

struct Rules {
    kind: String,
    each: Vec<Query>,
    fields: Fields,
    next: Vec<Query>,
    detail: Option<(Vec<Query>, Fields)>,
}

/// A record on its way to its detail page. `rules` tells it from another plugin's context.
#[derive(Serialize, Deserialize)]
struct Begun {
    rules: (String, Vec<String>),
    record: Map<String, Value>,
}

impl Rules {
    fn read(options: &Options) -> Self {
        options.allow(&["kind", "each", "fields", "next", "detail", "locale"]);
        let (each, locale) = (Query::read(options, "each"), options.locale());
        let detail = options.inner("detail").map(|detail| {
            detail.allow(&["link", "fields"]);
            if !detail.table.contains_key("link") {
                detail.report(
                    "link",
                    "`detail` has no `link`",
                    "name the link to each record's own page, as in link = \"a\"",
                );
            }
            (Query::read(&detail, "link"), Fields::read(&detail, false, locale))
        });
        let fields = Fields::read(options, options.table.contains_key("each"), locale);
        Self { kind: options.kind("record"), each, fields, next: Query::read(options, "next"), detail }
    }

    fn identity(&self) -> (String, Vec<String>) {
        let details = self.detail.iter().flat_map(|(_, fields)| &fields.0);
        (self.kind.clone(), details.map(|(name, _)| name.clone()).collect())
    }

    fn read_row(&self, page: &Page, row: Option<&Element>, out: &Output) -> Result<()> {
        let record = self.fields.values(page, row)?;
        match self.detail.as_ref().map(|(queries, _)| link(queries, page, row)).transpose()?.flatten() {
            Some(url) => {
                Request::get(&url).context(&Begun { rules: self.identity(), record }).map(|request| out.follow(request))
            }
            None => self.emit(record, out),
        }
    }

    fn emit(&self, mut record: Map<String, Value>, out: &Output) -> Result<()> {
        if record.values().all(is_empty) {
            return Ok(());
        }
        self.fields.fill(&mut record);
        self.detail.iter().for_each(|(_, fields)| fields.fill(&mut record));
        out.emit(&self.kind, &record)
    }
}

fn check() -> Vec<Problem> {
    options::problems(Rules::read)
}

/// What the first query that finds anything finds.
fn find(queries: &[Query], page: &Page, row: Option<&Element>) -> Result<Vec<Node>> {
    let mut results = queries.iter().map(|query| query.find(page, row, false));
    results.find(|found| !found.as_ref().is_ok_and(Vec::is_empty)).unwrap_or(Ok(Vec::new()))
}

fn link(queries: &[Query], page: &Page, row: Option<&Element>) -> Result<Option<String>> {
    let mut links = find(queries, page, row)?.into_iter().filter_map(|node| match node {
        Node::Element(element) => element.attr("href"),
        Node::Text(text) => Some(text),
    });
    let leads_away = |link: &String| !link.trim().is_empty() && !link.starts_with('#');
    Ok(links.find_map(|link| {
        Some(link).filter(leads_away).and_then(|link| page.resolve(&link)).filter(|url| url.starts_with("http"))
    }))
}

#[extractor(check = check)]
fn extract(page: &Page, out: &Output) -> Result<()> {
    let rules = options::read(Rules::read)?;
    if let Some((_, details)) = &rules.detail
        && let Ok(Some(Begun { rules: theirs, mut record })) = page.context()
        && theirs == rules.identity()
    {
        let found = details.values(page, None)?.into_iter();
        let news: Vec<_> = found.filter(|(name, value)| !is_empty(value) || !record.contains_key(name)).collect();
        record.extend(news);
        return rules.emit(record, out);
    }
    link(&rules.next, page, None)?.into_iter().for_each(|url| out.follow(url));
    if rules.each.is_empty() {
        return rules.read_row(page, None, out);
    }
    query::elements(find(&rules.each, page, None)?).iter().try_for_each(|row| rules.read_row(page, Some(row), out))
}
