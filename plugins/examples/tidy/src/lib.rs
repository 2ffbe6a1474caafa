//! A plugin that has only hooks. It tidies a shop's links, and the records of the plugins above it in the config.

use scrape_plugin_sdk::hooks::*;
use scrape_plugin_sdk::prelude::*;

/// Skips products that cannot be bought, and fetches each listing in one order only.
#[hook]
fn filter_link(link: &Link) -> Result<LinkAction> {
    if link.text == "Sold out" {
        return Ok(LinkAction::Skip);
    }
    match link.url.split_once("?sort=") {
        Some((unsorted, _)) => Ok(LinkAction::Replace(unsorted.to_owned())),
        None => Ok(LinkAction::Keep),
    }
}

/// Adds the price as a number, and drops a record that has none.
#[hook]
fn transform(mut record: Record) -> Result<Option<Record>> {
    let text = record.get("price").and_then(|price| price.as_str());
    let Some(amount) = text.and_then(parse_price) else { return Ok(None) };
    record.insert("amount".to_owned(), json!(amount));
    Ok(Some(record))
}
