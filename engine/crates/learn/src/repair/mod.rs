//! Finds new selectors for the parts of a `builtin:select` config that have stopped working, by looking on today's
//! pages for the values that an earlier run read from them.
//!
//! A wrong repair is worse than none. A selector is proposed only if the plugin itself gives most of the known values
//! back with it, and [`verdict`] finds no reason to doubt it.

mod alignment;
mod amounts;
mod each;
mod field;
mod group;
mod next;
mod old_field;
pub mod other_sites;
mod tally;
mod verdict;

use std::sync::Arc;

use anyhow::Result;
use scrape_core::compare::Row;
use scrape_core::page::Page;
use scrape_sandbox::Sandbox;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::group::Group;
use crate::document::Document;

/// The field in which a known record of a listing holds the URL of its detail page.
pub const DETAIL_LINK: &str = "_url";

/// A page as it is today, with what an earlier run read from it.
#[derive(Clone)]
pub struct KnownPage {
    /// Today's response.
    pub page: Arc<Page>,
    /// The records that it gave, or that its rows led to.
    pub records: Vec<Row>,
    /// The URL that `next` led to.
    pub next: Option<String>,
}

/// What is known about the pages of one site.
#[derive(Default)]
pub struct Evidence {
    /// The pages that `each`, `fields` and `next` are read from.
    pub pages: Vec<KnownPage>,
    /// The pages that `detail.fields` are read from.
    pub detail_pages: Vec<KnownPage>,
    /// The fields not to examine for being empty, because a later run is better evidence for them.
    pub skipped_fields: Vec<String>,
    /// Whether the config also reads other sites, where its old selectors may still work.
    pub has_other_sites: bool,
}

/// A part of the config that has stopped working.
#[derive(Clone, Serialize, Deserialize)]
pub struct Finding {
    /// The keys that lead to it in the plugin's config, such as `fields` and `price`.
    pub path: Vec<String>,
    /// Its value in the config.
    pub old: Value,
    /// Its repair, or the reason why there is none.
    pub outcome: Result<Repair, Refusal>,
}

/// A new value for a part of the config, and the evidence for it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Repair {
    /// The value.
    pub new: Value,
    /// How many known values it was tried on.
    pub known: usize,
    /// How many of them it gives back.
    pub agreed: usize,
    /// The first few of those that it does not give back.
    pub differences: Vec<Difference>,
}

/// A value that a page had, and what is read from it today.
#[derive(Clone, Serialize, Deserialize)]
pub struct Difference {
    /// The page's URL.
    pub url: String,
    /// The earlier value.
    pub was: Value,
    /// Today's value.
    pub now: Value,
}

/// Why no repair is sure.
#[derive(Clone, Serialize, Deserialize)]
pub struct Refusal {
    /// A clause that gives the reason.
    pub reason: String,
    /// The best value that was found, for a person to judge.
    pub guess: Option<Value>,
}

impl Refusal {
    fn new(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), guess: None }
    }
}

/// Returns the value that `path` leads to in a plugin's config.
pub fn value_at<'a>(config: &'a mut Value, path: &[String]) -> Option<&'a mut Value> {
    path.iter().try_fold(config, |table, key| table.get_mut(key))
}

/// Returns the parts of `config` that no longer work on the evidence's pages.
pub fn examine(config: &Value, evidence: &Evidence, sandbox: &Sandbox) -> Result<Vec<Finding>> {
    let documents = documents_of(&evidence.pages)?;
    let mut fields = config["fields"].as_object().cloned().unwrap_or_default();
    let detail_fields = config["detail"]["fields"].as_object().cloned().unwrap_or_default();
    // The stored value of such a field is the one from the detail page.
    fields.retain(|name, _| !detail_fields.contains_key(name));
    let link = &config["detail"]["link"];
    if !link.is_null() {
        fields.insert(DETAIL_LINK.to_owned(), old_field::link_as_field(link));
    }

    let locale = config["locale"].as_str();
    let group = Group { each: config.get("each"), fields, locale, evidence, sandbox };
    let mut findings = group.examine(&documents, &evidence.pages)?;
    for finding in findings.iter_mut().filter(|finding| finding.path == ["fields", DETAIL_LINK]) {
        finding.path = vec!["detail".to_owned(), "link".to_owned()];
        finding.old = link.clone();
        match &mut finding.outcome {
            Ok(repair) => repair.new = old_field::field_as_link(&repair.new),
            Err(refusal) => refusal.guess = refusal.guess.as_ref().map(old_field::field_as_link),
        }
    }
    if let Some(old) = config.get("next") {
        let outcome = next::examine(old, &documents, evidence, sandbox)?;
        findings.extend(outcome.map(|outcome| Finding { path: vec!["next".to_owned()], old: old.clone(), outcome }));
    }

    let detail_group = Group { each: None, fields: detail_fields, locale, evidence, sandbox };
    for mut finding in detail_group.examine(&documents_of(&evidence.detail_pages)?, &evidence.detail_pages)? {
        finding.path.insert(0, "detail".to_owned());
        findings.push(finding);
    }
    Ok(findings)
}

fn documents_of(pages: &[KnownPage]) -> Result<Vec<Document<'_>>> {
    pages.iter().map(|known| Document::new(&known.page)).collect()
}

/// Returns the selectors in a value that is one selector or a list of them.
fn selectors_in(value: &Value) -> Vec<&str> {
    match value {
        Value::Array(items) => items.iter().filter_map(Value::as_str).collect(),
        single => single.as_str().into_iter().collect(),
    }
}

/// Returns a selector, or a list if there are several.
fn one_or_list(selectors: &[&str]) -> Value {
    if let [single] = selectors { json!(single) } else { json!(selectors) }
}
