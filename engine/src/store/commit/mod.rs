//! The encoding of one commit, which both stores share: five sections, each a sequence of bincode values.
//!
//! The encoding is a released format, so the order of sections, fields and variants must not change.

pub mod entry;
mod prepare;
mod visits;

use anyhow::{Context, Result};
use bincode::{BorrowDecode, Decode, Encode};
use scrape_core::model::{PageEntry, PageLinks, Record, Request, Stats};

use super::warc::ArchivePosition;
use super::{Chunk, Part, Table, Tables};
pub use prepare::{PreparedCommit, SeenSet};
pub use visits::{Visit, VisitNote};

/// The number of variants of [`Section`].
pub const SECTION_COUNT: usize = 5;

const CANNOT_DECODE: &str = "cannot decode a commit of the run";

/// One section of a commit. Sections are kept apart so that a reader decodes only what it needs.
#[derive(Clone, Copy)]
pub enum Section {
    /// Holds [`entry::Entry`] values.
    Queue,
    /// Holds one [`StatsChange`], and then the commit's [`References`] unless those are empty.
    Stats,
    /// Holds [`LoggedPage`] values.
    Pages,
    /// Holds [`Record`] values.
    Records,
    /// Holds [`PageLinks`] values.
    Links,
}

/// A value in the pages section.
#[derive(Encode, Decode)]
pub struct LoggedPage {
    /// The page log entry that users see.
    pub entry: PageEntry,
    /// For a failure, the request that `--retry-failed` queues.
    pub retry: Option<Request>,
    /// Where the page's response is archived.
    pub archived_at: Option<ArchivePosition>,
    /// Whether a later run can ask the server if the archived response has changed.
    pub has_validator: bool,
}

/// The value in the stats section.
#[derive(Default, Encode, Decode)]
pub struct StatsChange {
    /// Whether the commit queues the earlier failures again, so that they no longer count.
    pub reopens: bool,
    /// What the commit adds to the run's counts.
    pub added: Stats,
    /// The new end of the archive, if it has grown.
    pub archive_end: Option<ArchivePosition>,
}

/// What a commit refers to outside itself.
#[derive(Default, PartialEq, Encode, Decode)]
pub struct References {
    /// The keys in [`Table::Records`] of the records that belong to the commit, besides those that it holds.
    pub records: Vec<u64>,
    /// The keys in [`Table::Graph`] of the links that belong to the commit, besides those that it holds.
    pub graph: Vec<u64>,
    /// The ids of the input rows that have given records.
    pub input_rows: Vec<u64>,
}

/// The sections of a commit that is being encoded, in the order of [`Section`].
#[derive(Default)]
pub struct FrameBuffer(pub [Vec<u8>; SECTION_COUNT]);

/// The sections of a commit that has been read back, in the order of [`Section`].
#[derive(Clone, Copy)]
pub struct Sections<'a>(pub [&'a [u8]; SECTION_COUNT]);

/// Appends the encoding of `value` to `buffer`.
fn encode(value: &impl Encode, buffer: &mut Vec<u8>) {
    bincode::encode_into_std_write(value, buffer, bincode::config::standard()).expect("writing to memory cannot fail");
}

/// Decodes one value, and advances `bytes` past it.
fn decode<'a, T: BorrowDecode<'a, ()>>(bytes: &mut &'a [u8]) -> Result<T> {
    let (value, length) = bincode::borrow_decode_from_slice(bytes, bincode::config::standard())?;
    *bytes = &bytes[length..];
    Ok(value)
}

/// Encodes one value in the store's format.
pub fn to_bytes(value: &impl Encode) -> Vec<u8> {
    let mut bytes = Vec::new();
    encode(value, &mut bytes);
    bytes
}

/// Decodes the value at the start of `bytes`, and ignores anything after it.
pub fn from_bytes<T: Decode<()>>(bytes: &[u8]) -> Result<T> {
    let (value, _length) = bincode::decode_from_slice(bytes, bincode::config::standard())?;
    Ok(value)
}

impl FrameBuffer {
    /// Returns what has been written to a section.
    pub fn section(&self, section: Section) -> &[u8] {
        &self.0[section as usize]
    }

    fn section_mut(&mut self, section: Section) -> &mut Vec<u8> {
        &mut self.0[section as usize]
    }

    /// Appends a value to a section.
    pub fn push(&mut self, section: Section, value: &impl Encode) {
        encode(value, self.section_mut(section));
    }

    /// Writes the stats section.
    pub fn push_stats(&mut self, change: &StatsChange, references: &References) {
        self.push(Section::Stats, change);
        if *references != References::default() {
            self.push(Section::Stats, references);
        }
    }

    /// Returns the total size of the sections.
    pub fn size_bytes(&self) -> usize {
        self.0.iter().map(Vec::len).sum()
    }
}

impl<'a> Sections<'a> {
    /// Returns the bytes of a section.
    pub fn section(&self, section: Section) -> &'a [u8] {
        self.0[section as usize]
    }

    /// Decodes the values of a section one by one. The iterator ends after its first error.
    pub fn values<T: BorrowDecode<'a, ()>>(&self, section: Section) -> impl Iterator<Item = Result<T>> + use<'a, T> {
        let mut remaining = self.section(section);
        std::iter::from_fn(move || {
            if remaining.is_empty() {
                return None;
            }
            let value = decode(&mut remaining);
            if value.is_err() {
                remaining = &[];
            }
            Some(value.context(CANNOT_DECODE))
        })
    }

    /// Decodes what the commit does to the run's counts.
    pub fn stats_change(&self) -> Result<StatsChange> {
        from_bytes(self.section(Section::Stats)).context(CANNOT_DECODE)
    }

    fn references(&self) -> Result<References> {
        let mut remaining = self.section(Section::Stats);
        decode::<StatsChange>(&mut remaining).context(CANNOT_DECODE)?;
        if remaining.is_empty() { Ok(References::default()) } else { from_bytes(remaining).context(CANNOT_DECODE) }
    }

    /// Returns whether this commit queues the failures of earlier commits again.
    pub fn reopens(&self) -> bool {
        self.stats_change().is_ok_and(|change| change.reopens)
    }

    /// Decodes the requested parts of this commit, and appends them to `chunk`. What the commit has reused from earlier
    /// runs is read from `tables`.
    pub fn add_to(&self, chunk: &mut Chunk, parts: &[Part], tables: &dyn Tables) -> Result<()> {
        chunk.reopens |= self.reopens();
        for part in parts {
            match part {
                Part::Records => {
                    for record in self.values::<Record>(Section::Records) {
                        chunk.records.push(record?);
                    }
                    for bytes in read_reused(tables, Table::Records, &self.references()?.records, chunk)? {
                        chunk.records.extend(from_bytes::<Vec<Record>>(&bytes).context(CANNOT_DECODE)?);
                    }
                }
                Part::Links => {
                    for links in self.values::<PageLinks>(Section::Links) {
                        chunk.links.push(links?);
                    }
                    for bytes in read_reused(tables, Table::Graph, &self.references()?.graph, chunk)? {
                        chunk.links.push(from_bytes(&bytes).context(CANNOT_DECODE)?);
                    }
                }
                Part::Pages => {
                    for page in self.values::<LoggedPage>(Section::Pages) {
                        chunk.pages.push(page?.entry);
                    }
                }
                Part::Retries => {
                    for page in self.values::<LoggedPage>(Section::Pages) {
                        if let Some(retry) = page?.retry {
                            chunk.retries.push(retry);
                        }
                    }
                }
                Part::Counts => chunk.counts.push(self.stats_change()?.added),
                Part::Visits => chunk.visits.extend(visits::read(self).context(CANNOT_DECODE)?),
                Part::References => {
                    let References { records, graph, input_rows } = self.references()?;
                    chunk.reused_versions.extend(records.into_iter().chain(graph));
                    chunk.input_rows.extend(input_rows);
                }
                Part::Queued => chunk.queued.extend(entry::decode_requests(self.section(Section::Queue))?),
            }
        }
        Ok(())
    }
}

/// Reads the values that a commit refers to, and adds their size to the chunk's.
fn read_reused(tables: &dyn Tables, table: Table, keys: &[u64], chunk: &mut Chunk) -> Result<Vec<Vec<u8>>> {
    if keys.is_empty() {
        return Ok(Vec::new());
    }
    let values: Option<Vec<Vec<u8>>> = tables.get_bytes(table, keys)?.into_iter().collect();
    let values = values.context("the run has reused pages of an earlier run, which its state no longer holds")?;
    chunk.reused_bytes += values.iter().map(Vec::len).sum::<usize>();
    Ok(values)
}
