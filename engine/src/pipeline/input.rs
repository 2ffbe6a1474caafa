//! The rows of `[[input]]` tables: the id of each on its way into the queue, and the `_input` of its records.

use std::hash::Hasher;

use anyhow::{Context as _, Result};
use scrape_core::config::{Input, RowValues};
use scrape_core::model::{InputRow, Request};
use siphasher::sip::SipHasher13;
use url::Url;

use crate::store::PluginResult;
use crate::store::scratch::Scratch;

const SCHEMA: &str = "CREATE TABLE seen (hash INTEGER PRIMARY KEY, repeats)";
const COUNT_REPEAT: &str = "UPDATE seen SET repeats = repeats + 1 WHERE hash = ? RETURNING repeats";

/// Calls `visit` with each row of `input` that makes a request, its URL, and what the request carries.
///
/// A row's id depends on the templates, on its values and on how many identical rows came before it. It therefore stays
/// the same when other rows are added, removed or moved.
pub fn each_row(input: &Input, mut visit: impl FnMut(&RowValues, Url, InputRow) -> Result<()>) -> Result<()> {
    let scratch = Scratch::open(SCHEMA)?;
    input.each_row(|values| {
        let Some(url) = values.url() else { return Ok(()) };
        let json = values.to_json();
        let content_hash = values.content_hash(&json);

        let mut hasher = SipHasher13::new();
        hasher.write(&content_hash.to_le_bytes());
        hasher.write(&count_earlier(&scratch, content_hash)?.to_le_bytes());
        visit(values, url, InputRow { id: hasher.finish(), json })
    })
}

/// Notes a row's hash, and returns how many times it has been noted before.
fn count_earlier(scratch: &Scratch, content_hash: u64) -> Result<i64> {
    let key = [content_hash as i64];
    if scratch.execute("INSERT OR IGNORE INTO seen VALUES (?, 0)", key)? == 1 {
        return Ok(0);
    }
    let (repeats,) = scratch.first_row(COUNT_REPEAT, key)?.context("a row's count has been lost")?;
    Ok(repeats)
}

/// Gives every record the input row that `request` stems from, if it stems from one.
pub fn add_to_records(request: &Request, results: &mut [PluginResult]) {
    let Some(row) = &request.input else { return };
    for record in results.iter_mut().flat_map(|result| &mut result.records) {
        record.add_input(row);
    }
}
