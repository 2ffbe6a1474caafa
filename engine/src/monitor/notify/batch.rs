//! Groups a run's items into batches, each of which becomes one message.
//!
//! A program gets every item, in as many messages as that takes. A person gets one, which counts what it cannot list.

use std::collections::BTreeSet;

use anyhow::Result;
use scrape_core::config::{Destination, Service};

use super::item::{Item, ItemId};
use super::progress::MAX_REMEMBERED_ITEMS;
use super::selection::{Items, is_malformed};
use crate::store::Run;

const MAX_ITEMS: usize = 500;
/// The limit on the items' JSON. With the rest of the message, it stays below the 100 KB that Express takes by default.
const MAX_DATA_BYTES: usize = 90_000;
/// A chat's message never has room for more lines than this.
const MAX_CHAT_ITEMS: usize = 64;

/// The items of one message.
pub struct Batch {
    /// The number of the run that the items belong to.
    pub run: u32,
    /// The run's identifier, which no run of any other crawl has.
    pub run_id: String,
    /// The items that the message may list. There is at least one.
    pub items: Vec<Item>,
    /// The number of further items, which the message only counts.
    unlisted_count: usize,
    /// As many of those as can be remembered.
    unlisted_ids: Vec<ItemId>,
}

impl Batch {
    fn new(run: u32, run_id: &str, items: Vec<Item>) -> Self {
        Self { run, run_id: run_id.to_owned(), items, unlisted_count: 0, unlisted_ids: Vec::new() }
    }

    /// Returns the number of items that the message stands for.
    pub fn total(&self) -> usize {
        self.items.len() + self.unlisted_count
    }

    /// Returns what is to be remembered once the batch has been sent.
    pub fn ids(&self) -> impl Iterator<Item = &ItemId> {
        self.items.iter().map(|item| &item.id).chain(&self.unlisted_ids)
    }

    /// Splits a batch of at least two items in half.
    pub fn halves(mut self) -> [Self; 2] {
        let first_items = self.items.drain(..self.items.len() / 2).collect();
        [Self::new(self.run, &self.run_id, first_items), self]
    }

    /// Returns a batch that has only a copy of the item at `index`.
    pub fn single(&self, index: usize) -> Self {
        Self::new(self.run, &self.run_id, vec![self.items[index].clone()])
    }
}

/// Reads a run's items, and returns those that have not been sent in batches.
pub struct Batcher<'a> {
    items: Items<'a>,
    run: &'a Run,
    destination: &'a Destination,
    sent_digests: BTreeSet<u64>,
    /// The item that did not fit into the previous batch.
    left_over: Option<Item>,
    /// The errors of the items that could not be read, which are left out.
    pub malformed: Vec<anyhow::Error>,
}

impl<'a> Batcher<'a> {
    /// Starts at the first of `items`.
    pub fn new(items: Items<'a>, run: &'a Run, destination: &'a Destination, sent_digests: BTreeSet<u64>) -> Self {
        Self { items, run, destination, sent_digests, left_over: None, malformed: Vec::new() }
    }

    /// Returns the next batch, or `None` after the last.
    pub fn next_batch(&mut self) -> Result<Option<Batch>> {
        match self.destination {
            Destination::Webhook(webhook) if webhook.format == Service::Json => self.next_for_program(),
            Destination::Webhook(_) => self.all_for_person(MAX_CHAT_ITEMS),
            Destination::Email(_) => self.all_for_person(MAX_ITEMS),
        }
    }

    fn next_for_program(&mut self) -> Result<Option<Batch>> {
        loop {
            let mut items = self.next_group()?;
            if items.is_empty() {
                return Ok(None);
            }
            // Sent items are removed only after grouping, so that a message which is repeated is the same as before.
            items.retain(|item| !self.sent_digests.contains(&item.id.digest));
            if !items.is_empty() {
                return Ok(Some(Batch::new(self.run.number, &self.run.id(), items)));
            }
        }
    }

    /// Returns as many items as fit into a message. An item that is too large for any has a message of its own.
    fn next_group(&mut self) -> Result<Vec<Item>> {
        let mut items = Vec::new();
        let mut bytes = 0;
        while items.len() < MAX_ITEMS
            && let Some(item) = self.next_item()?
        {
            bytes += item.data.to_string().len();
            if bytes > MAX_DATA_BYTES && !items.is_empty() {
                self.left_over = Some(item);
                break;
            }
            items.push(item);
        }
        Ok(items)
    }

    fn all_for_person(&mut self, max_listed: usize) -> Result<Option<Batch>> {
        let mut batch = Batch::new(self.run.number, &self.run.id(), Vec::new());
        while let Some(item) = self.next_item()? {
            if self.sent_digests.contains(&item.id.digest) {
                continue;
            }
            if batch.items.len() < max_listed {
                // A person is sent only the line, and the records may be large.
                batch.items.push(Item { data: serde_json::Value::Null, ..item });
                continue;
            }
            batch.unlisted_count += 1;
            if batch.unlisted_ids.len() < MAX_REMEMBERED_ITEMS {
                batch.unlisted_ids.push(item.id);
            }
        }
        Ok(if batch.items.is_empty() { None } else { Some(batch) })
    }

    fn next_item(&mut self) -> Result<Option<Item>> {
        if let Some(item) = self.left_over.take() {
            return Ok(Some(item));
        }
        for item in &mut self.items {
            match item {
                Err(error) if is_malformed(&error) => self.malformed.push(error),
                item => return item.map(Some),
            }
        }
        Ok(None)
    }
}
