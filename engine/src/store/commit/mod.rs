//! One commit, as both stores keep it: five sections, each a run of bincode values.

mod prepare;
pub mod entry;

use anyhow::{Context, Result};
use bincode::{BorrowDecode, Decode, Encode};
pub use prepare::{ArchiveEnd, Draft, Ledger, LoggedPage, StatsChange};

use super::{Chunk, Part};
use scrape_core::model::{PageLinks, Record};

pub const SECTIONS: usize = 5;

/// Kept apart so that a reader decodes only what it needs.
#[derive(Clone, Copy)]
pub enum Section {
    Queue,
    Stats,
    Pages,
    Records,
    Links,
}

#[derive(Default)]
pub struct FrameDraft(pub [Vec<u8>; SECTIONS]);

/// A commit that has been read back.
#[derive(Clone, Copy)]
pub struct Sections<'a>(pub [&'a [u8]; SECTIONS]);

pub fn encode(value: &impl Encode, into: &mut Vec<u8>) {
    bincode::encode_into_std_write(value, into, bincode::config::standard()).expect("writing to memory cannot fail");
}

pub fn to_bytes(value: &impl Encode) -> Vec<u8> {
    let mut bytes = Vec::new();
    encode(value, &mut bytes);
    bytes
}

/// Reads one value, and moves `bytes` past it.
pub fn decode<'a, T: BorrowDecode<'a, ()>>(bytes: &mut &'a [u8]) -> Result<T> {
    let (value, length) = bincode::borrow_decode_from_slice(bytes, bincode::config::standard())?;
    *bytes = &bytes[length..];
    Ok(value)
}

pub fn from_bytes<T: Decode<()>>(bytes: &[u8]) -> Result<T> {
    Ok(bincode::decode_from_slice(bytes, bincode::config::standard())?.0)
}

impl FrameDraft {
    pub fn section(&mut self, section: Section) -> &mut Vec<u8> {
        &mut self.0[section as usize]
    }

    pub fn push(&mut self, section: Section, value: &impl Encode) {
        encode(value, self.section(section));
    }
}

impl<'a> Sections<'a> {
    pub fn section(&self, section: Section) -> &'a [u8] {
        self.0[section as usize]
    }

    pub fn values<T: BorrowDecode<'a, ()>>(&self, section: Section) -> impl Iterator<Item = Result<T>> + use<'a, T> {
        let mut bytes = self.section(section);
        std::iter::from_fn(move || {
            let value = (!bytes.is_empty()).then(|| decode(&mut bytes))?;
            if value.is_err() {
                bytes = &[];
            }
            Some(value.context("cannot decode a commit of the run"))
        })
    }

    /// Whether the failures of earlier commits have been queued again.
    pub fn reopens(&self) -> bool {
        self.values::<StatsChange>(Section::Stats).flatten().any(|change| change.reopens)
    }

    pub fn add_to(&self, chunk: &mut Chunk, parts: &[Part]) -> Result<()> {
        fn all<T>(values: impl Iterator<Item = Result<T>>) -> Result<impl Iterator<Item = T>> {
            values.collect::<Result<Vec<_>>>().map(Vec::into_iter)
        }
        chunk.reopens |= self.reopens();
        for part in parts {
            match part {
                Part::Records => chunk.records.extend(all::<Record>(self.values(Section::Records))?),
                Part::Links => chunk.links.extend(all::<PageLinks>(self.values(Section::Links))?),
                Part::Pages => {
                    chunk.pages.extend(all::<LoggedPage>(self.values(Section::Pages))?.map(|page| page.entry))
                }
                Part::Retries => {
                    chunk.retries.extend(all::<LoggedPage>(self.values(Section::Pages))?.filter_map(|page| page.retry))
                }
                Part::Counts => {
                    chunk.counts.extend(all::<StatsChange>(self.values(Section::Stats))?.map(|change| change.added))
                }
                Part::Queued => chunk.queued.extend(entry::requests(self.section(Section::Queue))?),
            }
        }
        Ok(())
    }
}
