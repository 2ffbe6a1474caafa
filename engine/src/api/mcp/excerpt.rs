//! Cuts a result to a size that fits an assistant's context window, and says how to get the rest.

use scrape_mcp::Reply;
use serde_json::{Value, json};

use crate::api::{CallError, Fields};

const DEFAULT_MAX_CHARS: u64 = 30_000;
const MOST_CHARS: u64 = 1_000_000;

/// The part of a result that a caller has asked for.
#[derive(Clone, Copy)]
pub struct Window {
    /// How many characters of a text, or items of a list, are skipped.
    pub offset: usize,
    /// The size that the part should not pass.
    pub max_chars: usize,
}

impl Window {
    /// Takes `offset` and `max_chars` out of a tool's arguments.
    pub fn read(arguments: &mut Fields) -> Result<Self, CallError> {
        let max_chars = arguments.number("max_chars", 1..=MOST_CHARS)?.unwrap_or(DEFAULT_MAX_CHARS) as usize;
        Ok(Self { offset: arguments.take("offset")?.unwrap_or(0), max_chars })
    }

    /// Returns this part of a text, and the offset of the rest if there is any.
    pub fn cut(self, text: &str) -> (String, Option<usize>) {
        let mut chars = text.chars().skip(self.offset);
        let part = chars.by_ref().take(self.max_chars).collect();
        (part, chars.next().map(|_| self.offset + self.max_chars))
    }
}

/// Collects the items of a list that are in a window, and counts all of them.
pub struct ListExcerpt {
    window: Window,
    items: Vec<Value>,
    size: usize,
    is_full: bool,
    total: usize,
}

impl ListExcerpt {
    /// Starts with no items.
    pub fn new(window: Window) -> Self {
        Self { window, items: Vec::new(), size: 0, is_full: false, total: 0 }
    }

    /// Returns the excerpt of a whole list.
    pub fn of(window: Window, items: impl IntoIterator<Item = Value>) -> Self {
        let mut excerpt = Self::new(window);
        for item in items {
            excerpt.push(|| item);
        }
        excerpt
    }

    /// Counts the next item, and makes it only if it may be in the window. The first always fits.
    pub fn push(&mut self, make_item: impl FnOnce() -> Value) {
        self.total += 1;
        if self.total <= self.window.offset || self.is_full {
            return;
        }
        let item = make_item();
        self.size += item.to_string().chars().count();
        self.is_full = self.size > self.window.max_chars && !self.items.is_empty();
        if !self.is_full {
            self.items.push(item);
        }
    }

    /// Returns a result that has the items under `key`.
    pub fn into_result(self, key: &str) -> Reply {
        let next_offset = self.window.offset.saturating_add(self.items.len());
        let mut result = json!({ key: self.items, "total": self.total });
        if self.is_full {
            result["next_offset"] = next_offset.into();
            result["note"] = format!("For the rest, call this tool again with offset = {next_offset}.").into();
        }
        Reply::Structured(result)
    }
}
