//! What a replay would alter: its records against a stored run's, page by page.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::{self, Write};

use serde::Deserialize;

use crate::store::Replayed;
use scrape_core::compare::{self, Differences, Row};
use scrape_core::model::{Fingerprint, Record};
use scrape_core::text::{counted, printable};

#[derive(Default)]
pub struct Preview {
    /// By URL, the stored records that the replay has not given again, and the new ones that it has given.
    pages: BTreeMap<String, Sides>,
    /// The readings that have given records. A page that is archived twice gives them once, as it would in a run.
    seen: HashSet<Fingerprint>,
    unchanged: u64,
    failures: Vec<String>,
}

/// Rows as JSON, which is far smaller than a parsed one.
#[derive(Default)]
struct Sides {
    /// Each with its places on the page.
    before: HashMap<String, Vec<usize>>,
    stored: usize,
    after: Vec<String>,
}

impl Preview {
    fn sides_and_row(&mut self, record: &Record) -> serde_json::Result<(&mut Sides, String)> {
        #[derive(Deserialize)]
        struct Located {
            _url: String,
        }
        let url = serde_json::from_str::<Located>(&record.json)?._url;
        Ok((self.pages.entry(url).or_default(), serde_json::to_string(&compare::row(record))?))
    }

    /// Call this with every stored record first.
    pub fn stored(&mut self, record: &Record) -> serde_json::Result<()> {
        let (sides, row) = self.sides_and_row(record)?;
        sides.before.entry(row).or_default().push(sides.stored);
        sides.stored += 1;
        Ok(())
    }

    pub fn replayed(&mut self, page: Replayed) -> serde_json::Result<()> {
        for reading in page.plugin_results {
            self.failures.extend(reading.failure);
            if reading.records.is_empty() || !self.seen.insert(reading.fingerprint) {
                continue;
            }
            for record in &reading.records {
                let (sides, row) = self.sides_and_row(record)?;
                match sides.before.get_mut(&row).and_then(Vec::pop) {
                    Some(_) => self.unchanged += 1,
                    None => sides.after.push(row),
                }
            }
        }
        Ok(())
    }

    /// Writes each page's changes, and returns a summary of them.
    pub fn write(self, out: &mut impl Write) -> io::Result<String> {
        let (mut differences, mut pages) = (Differences::default(), 0);
        for (url, Sides { before, after, .. }) in &self.pages {
            let placed = before.iter().flat_map(|(row, places)| places.iter().map(move |place| (place, row)));
            let before: Vec<Row> = placed
                .collect::<BTreeMap<_, _>>()
                .values()
                .map(|row| serde_json::from_str(row))
                .collect::<Result<_, _>>()?;
            let after: Vec<Row> = after.iter().map(|row| serde_json::from_str(row)).collect::<Result<_, _>>()?;
            let changes = compare::changes(&before, &after);
            if !changes.is_empty() {
                pages += 1;
                changes.iter().for_each(|change| differences.add(change));
                let lines: Vec<String> = changes.iter().flat_map(compare::Change::lines).collect();
                writeln!(out, "{url}\n  {}", printable(&lines.join("\n  ")))?;
            }
        }
        let mut lines = vec![format!(
            "{} would change, and {} would stay the same.",
            counted(pages, "page"),
            counted(self.unchanged, "record")
        )];
        lines.extend(differences.lines());
        let failures = counted(self.failures.len() as u64, "page");
        lines.extend(self.failures.first().map(|example| format!("{failures} would fail, such as {example}")));
        Ok(lines.join("\n  "))
    }
}
