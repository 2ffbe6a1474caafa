//! Shows what a replay would change, by comparing its records with a stored run's, page by page.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::{self, Write};

use scrape_core::compare::{self, Differences, Row};
use scrape_core::model::{Fingerprint, Record};
use scrape_core::text::{counted, printable};
use serde::Deserialize;

use crate::store::ReplayedPage;

/// A comparison of a replay with a stored run.
#[derive(Default)]
pub struct Preview {
    /// The records that differ so far, by their page's URL.
    pages: BTreeMap<String, PageDiff>,
    /// The plugin results that have given records. A page that is archived twice gives them once, as it would in a run.
    seen_results: HashSet<Fingerprint>,
    /// How many stored records the replay has given again.
    unchanged_count: u64,
    /// The message of each plugin failure.
    failures: Vec<String>,
}

/// The records of one page that have no equal on the other side. Rows are kept as JSON text, which is far smaller than
/// a parsed row.
#[derive(Default)]
struct PageDiff {
    /// The stored rows that the replay has not given again, each with its positions on the page.
    unmatched_stored: HashMap<String, Vec<usize>>,
    /// How many stored records the page has, matched or not.
    stored_count: usize,
    /// The replayed rows that the stored run does not have.
    unmatched_replayed: Vec<String>,
}

impl PageDiff {
    /// Parses the unmatched stored rows, in their order on the page.
    fn stored_rows(&self) -> serde_json::Result<Vec<Row>> {
        let mut rows_by_position = BTreeMap::new();
        for (row, positions) in &self.unmatched_stored {
            for position in positions {
                rows_by_position.insert(position, row);
            }
        }
        rows_by_position.values().map(|row| serde_json::from_str(row)).collect()
    }

    /// Parses the unmatched replayed rows.
    fn replayed_rows(&self) -> serde_json::Result<Vec<Row>> {
        self.unmatched_replayed.iter().map(|row| serde_json::from_str(row)).collect()
    }
}

impl Preview {
    /// Adds a record of the stored run. All of them must be added before the first replayed page.
    pub fn add_stored(&mut self, record: &Record) -> serde_json::Result<()> {
        let page = self.pages.entry(page_url(record)?).or_default();
        let positions = page.unmatched_stored.entry(row_text(record)?).or_default();
        positions.push(page.stored_count);
        page.stored_count += 1;
        Ok(())
    }

    /// Adds the records and failures of a replayed page.
    pub fn add_replayed(&mut self, page: ReplayedPage) -> serde_json::Result<()> {
        for result in page.plugin_results {
            if let Some(failure) = result.failure {
                self.failures.push(failure);
            }
            if result.records.is_empty() {
                continue;
            }
            let is_new = self.seen_results.insert(result.fingerprint);
            if !is_new {
                continue;
            }
            for record in &result.records {
                self.add_replayed_record(record)?;
            }
        }
        Ok(())
    }

    /// Matches a replayed record with an equal stored one, or else keeps it as a difference.
    fn add_replayed_record(&mut self, record: &Record) -> serde_json::Result<()> {
        let page = self.pages.entry(page_url(record)?).or_default();
        let row = row_text(record)?;
        match page.unmatched_stored.get_mut(&row) {
            Some(positions) if !positions.is_empty() => {
                positions.pop();
                self.unchanged_count += 1;
            }
            _ => page.unmatched_replayed.push(row),
        }
        Ok(())
    }

    /// Writes each page's changes, and returns a summary of them.
    pub fn write(self, out: &mut impl Write) -> io::Result<String> {
        let mut differences = Differences::default();
        let mut changed_pages = 0;
        for (url, page) in &self.pages {
            let before = page.stored_rows()?;
            let after = page.replayed_rows()?;
            let changes = compare::changes(&before, &after);
            if changes.is_empty() {
                continue;
            }

            changed_pages += 1;
            let mut lines = Vec::new();
            for change in &changes {
                differences.add(change);
                lines.extend(change.lines());
            }
            writeln!(out, "{url}\n  {}", printable(&lines.join("\n  ")))?;
        }
        Ok(self.summary(changed_pages, differences))
    }

    fn summary(&self, changed_pages: u64, differences: Differences) -> String {
        let changed = counted(changed_pages, "page");
        let unchanged = counted(self.unchanged_count, "record");
        let mut lines = vec![format!("{changed} would change, and {unchanged} would stay the same.")];
        lines.extend(differences.lines());
        if let Some(example) = self.failures.first() {
            let failed = counted(self.failures.len() as u64, "page");
            lines.push(format!("{failed} would fail, such as {example}"));
        }
        lines.join("\n  ")
    }
}

/// Returns the URL of the page that a record came from, without keeping the record's other fields.
fn page_url(record: &Record) -> serde_json::Result<String> {
    #[derive(Deserialize)]
    struct UrlField {
        #[serde(rename = "_url")]
        url: String,
    }

    let field: UrlField = serde_json::from_str(&record.json)?;
    Ok(field.url)
}

/// Returns the text by which records are compared.
fn row_text(record: &Record) -> serde_json::Result<String> {
    serde_json::to_string(&compare::row(record))
}
