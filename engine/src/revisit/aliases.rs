//! Finds the known pages that a URL in a sitemap stands for.
//!
//! A request that has an input row or a context is known under a key of its own, which its URL alone does not give.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use scrape_core::model::Request;
use url::Url;

use super::known_page::PageKeys;
use crate::store::{Table, Tables};

/// The key of a request, with that of a plain link to its URL.
pub struct Alias {
    link_key: u64,
    key: u64,
}

/// Returns the aliases of a GET request, at the URL that it began with and at the one that it ended at.
pub fn of_request(keys: &PageKeys, request: &Request) -> Vec<Alias> {
    let alias_of = |request: &Request| {
        let url = Url::parse(&request.url).ok().filter(|_| request.method_and_body().0 == "GET")?;
        let alias = Alias { link_key: keys.for_link(&url), key: keys.for_request(&url, request) };
        (alias.key != alias.link_key).then_some(alias)
    };
    let of_first_hop = if request.redirects.is_empty() { None } else { alias_of(&request.first_hop()) };
    of_first_hop.into_iter().chain(alias_of(request)).collect()
}

/// Adds aliases to those that are stored.
pub fn store(tables: &dyn Tables, aliases: Vec<Alias>) -> Result<()> {
    let mut rows = BTreeMap::<u64, BTreeSet<u64>>::new();
    for Alias { link_key, key } in aliases {
        rows.entry(link_key).or_default().insert(key);
    }
    let link_keys: Vec<u64> = rows.keys().copied().collect();
    for (keys, stored) in rows.values_mut().zip(tables.get::<BTreeSet<u64>>(Table::Aliases, &link_keys)?) {
        keys.extend(stored.into_iter().flatten());
    }
    tables.put(Table::Aliases, rows)
}

/// Returns, for each of these links, its own key and those of its aliases.
pub fn with_aliases(tables: &dyn Tables, link_keys: &[u64]) -> Result<Vec<BTreeSet<u64>>> {
    let stored = tables.get::<BTreeSet<u64>>(Table::Aliases, link_keys)?;
    let with_link = |(keys, &link_key): (Option<BTreeSet<u64>>, &u64)| {
        let mut keys = keys.unwrap_or_default();
        keys.insert(link_key);
        keys
    };
    Ok(stored.into_iter().zip(link_keys).map(with_link).collect())
}
