//! Finds the link to the next page again.

use anyhow::Result;
use scrape_sandbox::Sandbox;
use serde_json::{Value, json};

use super::{Evidence, Refusal, Repair, one_or_list, selectors_in};
use crate::document::Document;
use crate::links;
use crate::select::Select;

/// How many of the best selectors from one page are tried on the others.
const MAX_CHOICES: usize = 8;

/// Returns the repair of `next`, or `None` if it still works.
pub fn examine(
    old: &Value,
    documents: &[Document],
    evidence: &Evidence,
    sandbox: &Sandbox,
) -> Result<Option<Result<Repair, Refusal>>> {
    let pages = evidence.pages.iter().zip(documents);
    let known: Vec<(&Document, &str)> =
        pages.filter_map(|(page, document)| Some((document, page.next.as_deref()?))).collect();
    let requests_with = |next: &Value| -> Result<Vec<Option<String>>> {
        let select = Select::new(&json!({ "next": next, "fields": { "title": "title" } }), sandbox)?;
        known.iter().map(|(document, _)| select.first_request(document.page)).collect()
    };
    let working_count = requests_with(old)?.iter().flatten().count();
    if 2 * working_count >= known.len() {
        return Ok(None);
    }

    let old_selectors = if evidence.has_other_sites || working_count > 0 { selectors_in(old) } else { Vec::new() };
    let mut best: Option<Repair> = None;
    for (document, url) in known.iter().take(2) {
        for choice in links::next_choices(document.whole(), &json!(url)).iter().take(MAX_CHOICES) {
            let new = one_or_list(&[&old_selectors[..], &[choice.rule.query.text()]].concat());
            let requests = requests_with(&new)?;
            let agreed = requests.iter().zip(&known).filter(|(found, (_, url))| found.as_deref() == Some(*url)).count();
            // A list may have become shorter, but no page may lead anywhere else.
            let is_never_wrong = agreed == requests.iter().flatten().count();
            if is_never_wrong && best.as_ref().is_none_or(|best| agreed > best.agreed) {
                best = Some(Repair { new, known: known.len(), agreed, differences: Vec::new() });
            }
        }
    }

    Ok(Some(match best {
        Some(repair) if 3 * repair.agreed >= 2 * repair.known => Ok(repair),
        Some(Repair { new, known, agreed, .. }) => {
            let reason = format!("the best selector leads to only {agreed} of the {known} known next pages");
            Err(Refusal { reason, guess: Some(new) })
        }
        None => Err(Refusal::new("no link that is marked as the next leads to the known next pages")),
    }))
}
