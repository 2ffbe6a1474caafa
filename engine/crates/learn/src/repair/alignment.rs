//! Pairs today's rows with known records, by the texts and links that only one record has. Rows may have been
//! reordered, added, removed or moved to another page.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use scrape_core::compare::Row;
use scrape_core::page::Page;

use super::KnownPage;
use crate::document::Scope;
use crate::value::fold;

/// A shorter text does not identify a record.
const MIN_KEY_BYTES: usize = 3;
/// A text of this length identifies a record even as a part of a longer one.
const MIN_PARTIAL_KEY_BYTES: usize = 8;
/// No more records than this are paired.
const MAX_RECORDS: usize = 500;

/// Known records, each with the folded texts that no other has.
pub struct KnownRecords<'a> {
    pub records: Vec<&'a Row>,
    /// The page that each record was on.
    home_pages: Vec<&'a Arc<Page>>,
    keys: HashMap<String, usize>,
}

impl<'a> KnownRecords<'a> {
    /// Indexes the values that these fields have.
    pub fn new(pages: &'a [KnownPage], fields: &[&str]) -> Self {
        let all_records = pages.iter().flat_map(|known| known.records.iter().map(move |record| (&known.page, record)));
        let mut home_pages = Vec::new();
        let mut records = Vec::new();
        let mut seen = HashSet::new();
        let mut owners: HashMap<String, HashSet<usize>> = HashMap::new();
        for (page, record) in all_records.take(MAX_RECORDS) {
            let texts: Vec<String> = fields.iter().filter_map(|&name| record.get(name)?.as_str()).map(fold).collect();
            // An item may be listed on two pages.
            if !seen.insert(texts.clone()) {
                continue;
            }
            for text in texts.into_iter().filter(|text| text.len() >= MIN_KEY_BYTES) {
                owners.entry(text).or_default().insert(records.len());
            }
            records.push(record);
            home_pages.push(page);
        }
        owners.retain(|_, records| records.len() == 1);
        let keys = owners.into_iter().flat_map(|(text, records)| records.into_iter().map(move |it| (text.clone(), it)));
        Self { records, home_pages, keys: keys.collect() }
    }

    /// Returns how strongly a page or row shows each record that it shows at all.
    pub fn shown_in(&self, scope: Scope) -> HashMap<usize, usize> {
        let document = scope.document;
        let mut whole_texts: HashSet<String> = HashSet::new();
        for &element in scope.elements() {
            for (name, value) in document.dom.attributes(element).filter(|(name, _)| *name != "class") {
                let url = matches!(name, "href" | "src" | "data-src").then(|| document.page.resolve(value)).flatten();
                whole_texts.extend(url.map(|url| fold(url.as_str())));
                whole_texts.insert(fold(value));
            }
        }
        let mut shown_texts: HashSet<&str> = scope.text_range().map(|node| document.folded_node(node)).collect();
        shown_texts.extend(whole_texts.iter().map(String::as_str));

        let text = document.folded_text(scope.root());
        let mut strengths = HashMap::new();
        for (key, &record) in &self.keys {
            if shown_texts.contains(key.as_str()) {
                *strengths.entry(record).or_default() += 2 * key.len();
            } else if key.len() >= MIN_PARTIAL_KEY_BYTES && text.contains(key) {
                *strengths.entry(record).or_default() += key.len();
            }
        }
        // Another page may show the item too, as a related one.
        for (&record, strength) in &mut strengths {
            *strength *= if self.is_at_home(record, scope) { 2 } else { 1 };
        }
        strengths
    }

    /// Returns whether a scope is on the page that a record was on.
    pub fn is_at_home(&self, record: usize, scope: Scope) -> bool {
        Arc::ptr_eq(self.home_pages[record], scope.document.page)
    }

    /// Returns the position of each row's record, if it has one. No record is given to two rows.
    pub fn pair_with(&self, rows: &[Scope]) -> Vec<Option<usize>> {
        let mut claims = Vec::new();
        for (row, &scope) in rows.iter().enumerate().take(2 * MAX_RECORDS) {
            let strongest = self.shown_in(scope).into_iter().max_by_key(|&(record, strength)| (strength, record));
            claims.extend(strongest.map(|(record, strength)| (strength, row, record)));
        }
        claims.sort_by_key(|&(strength, row, _)| (std::cmp::Reverse(strength), row));

        let mut pairs = vec![None; rows.len()];
        let mut taken = HashSet::new();
        for (_, row, record) in claims {
            if taken.insert(record) {
                pairs[row] = Some(record);
            }
        }
        pairs
    }
}
