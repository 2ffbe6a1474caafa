//! Checks a repair for one site against the pages of another that the same plugin reads.

use anyhow::Result;
use scrape_sandbox::Sandbox;
use serde_json::{Map, Value};

use super::{Finding, KnownPage, Refusal};
use crate::select::Select;

/// Turns a field's repair into a refusal if it would give a value to a record on `pages` that rightly has none.
///
/// `each` is the selector for the rows that the field is read from, if there is one.
pub fn refuse_if_harmful(
    finding: &mut Finding,
    each: Option<&Value>,
    pages: &[KnownPage],
    sandbox: &Sandbox,
) -> Result<()> {
    let (Ok(repair), Some(name)) = (&finding.outcome, finding.path.last()) else { return Ok(()) };
    let plugin_for =
        |field: &Value| Select::for_every_row(each, Map::from_iter([(name.clone(), field.clone())]), sandbox);
    let (old, new) = (plugin_for(&finding.old)?, plugin_for(&repair.new)?);
    let count_values =
        |records: &[Map<String, Value>]| records.iter().filter(|record| !is_empty(record.get(name))).count();

    for known in pages {
        let old_count = count_values(&old.records(&known.page)?);
        // If the old selector has lost values here too, this site has had the same redesign.
        if old_count >= count_values(&known.records) && count_values(&new.records(&known.page)?) > old_count {
            let reason = format!("the new selector would also find a value on {}, which has none", known.page.url);
            finding.outcome = Err(Refusal { reason, guess: None });
            break;
        }
    }
    Ok(())
}

/// Returns whether a record's field has no value.
pub fn is_empty(field: Option<&Value>) -> bool {
    field.is_none_or(|value| value.is_null() || value.as_array().is_some_and(Vec::is_empty))
}
