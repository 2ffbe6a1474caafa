//! The records that one selection gives, as far as the run has been read.
//!
//! One pass over the run counts them, and keeps the places of those that come first. The records themselves are read
//! again when a page needs them. So memory depends on how far the user has paged, and not on the size of the run.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result};
use scrape_core::compare::parse_normalised;
use scrape_core::model::Record;
use serde_json::{Value, json};

use super::{PAGE_SIZE, for_display, reference_to_json};
use crate::monitor::history::RecordRef;
use crate::selection::{Least, Selection, SortKey};
use crate::server::query::within_list;
use crate::store::{Cursor, Part, StoredRun};

/// The places of at least this many records are kept. Paging beyond them reads the run again.
const MIN_PLACES_KEPT: usize = 5000;
/// How many records are read at once, so that the next few pages need no reading.
const ROWS_PER_BLOCK: usize = 5 * PAGE_SIZE;

/// Where a record is in its run. Places are in the order in which their records were committed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Place {
    /// An index into [`Matches::cursors`].
    chunk: usize,
    /// The record's position in that chunk.
    position: usize,
}

/// The matching records of one run and kind.
pub struct Matches {
    run_id: String,
    kind: String,
    selection: Selection,
    /// Where each chunk that has been read begins. The last cursor is where the next chunk will begin.
    cursors: Vec<Cursor>,
    total: usize,
    first: Least<(SortKey, Place)>,
    /// The rows of the block that was shown last.
    rows: HashMap<Place, Value>,
}

impl Matches {
    /// Returns the matches of a run that has not been read yet.
    pub fn new(stored: &StoredRun, kind: &str, selection: Selection) -> Self {
        Self {
            run_id: stored.run().id(),
            kind: kind.to_owned(),
            selection,
            cursors: vec![Cursor::default()],
            total: 0,
            first: Least::new(MIN_PLACES_KEPT),
            rows: HashMap::new(),
        }
    }

    /// Returns whether these are the matches for this question.
    pub fn is_for(&self, stored: &StoredRun, kind: &str, selection: &Selection) -> bool {
        self.run_id == stored.run().id() && self.kind == kind && self.selection == *selection
    }

    /// Returns the `rows` from `offset` on, or the last page if there are too few, with their `offset` and the `total`.
    pub fn page(&mut self, stored: &StoredRun, offset: usize) -> Result<Value> {
        self.catch_up(stored)?;
        let offset = within_list(offset, self.total, PAGE_SIZE);
        let block_start = offset - offset % ROWS_PER_BLOCK;
        if block_start + ROWS_PER_BLOCK > self.first.capacity() {
            let first = Least::new(2 * (block_start + ROWS_PER_BLOCK));
            *self = Self { first, ..Self::new(stored, &self.kind, self.selection.clone()) };
            self.catch_up(stored)?;
        }

        let places = self.first.sorted().map(|((_, place), ())| *place);
        let block: Vec<Place> = places.skip(block_start).take(ROWS_PER_BLOCK).collect();
        self.load_rows(stored, &block)?;
        let rows: Vec<&Value> =
            block.iter().skip(offset - block_start).take(PAGE_SIZE).map(|it| &self.rows[it]).collect();
        Ok(json!({ "rows": rows, "offset": offset, "total": self.total }))
    }

    fn catch_up(&mut self, stored: &StoredRun) -> Result<()> {
        let runs = stored.runs();
        let next_index = self.cursors.len() - 1;
        let chunks = runs.chunks(stored.run().number, self.cursors[next_index].clone(), &[Part::Records]);
        for (chunk_index, chunk) in (next_index..).zip(chunks) {
            let chunk = chunk?;
            for (position, record) in chunk.records.iter().enumerate() {
                if record.kind == self.kind
                    && let Some(key) = self.selection.sort_key(&record.json)?
                {
                    self.total += 1;
                    self.first.offer((key, Place { chunk: chunk_index, position }), || ());
                }
            }
            self.cursors.push(chunk.next);
        }
        Ok(())
    }

    /// Makes [`Self::rows`] hold just the rows at these places.
    fn load_rows(&mut self, stored: &StoredRun, places: &[Place]) -> Result<()> {
        self.rows.retain(|place, _| places.contains(place));
        let mut missing_by_chunk: BTreeMap<usize, Vec<Place>> = BTreeMap::new();
        for place in places.iter().filter(|place| !self.rows.contains_key(place)) {
            missing_by_chunk.entry(place.chunk).or_default().push(*place);
        }

        for (chunk_index, missing) in missing_by_chunk {
            let chunk = stored.runs().read(stored.run().number, &self.cursors[chunk_index], &[Part::Records])?;
            let records = chunk.unwrap_or_default().records;
            for place in missing {
                let record = records.get(place.position).context("the run has been removed or cut short")?;
                self.rows.insert(place, table_row(record, place)?);
            }
        }
        Ok(())
    }
}

fn table_row(record: &Record, place: Place) -> Result<Value> {
    let row = parse_normalised(&record.json)?;
    let key = record.key_or_substitute(row.get("_url").and_then(Value::as_str).unwrap_or_default());
    Ok(json!({
        "id": format!("{}-{}", place.chunk, place.position),
        "reference": reference_to_json(RecordRef::new(&record.kind, &key, &row)),
        "record": for_display(row),
    }))
}
