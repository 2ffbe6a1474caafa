//! The order of rows. Numbers come before text, text is compared without case or accents, and empty values come last
//! in both directions.

use scrape_core::model::fields::Cell;

use super::fold::fold;
use super::lookup::{self, Fields};

/// Only this many bytes at the start of a text decide its order.
const MAX_TEXT_BYTES: usize = 256;

/// A field to sort by.
#[derive(Clone, Debug, PartialEq)]
pub struct SortField {
    /// The field's name.
    pub name: String,
    /// Whether the greatest value comes first.
    pub is_descending: bool,
}

impl SortField {
    /// Parses `price` or `price asc`, and `-price` or `price desc`.
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let text = text.trim();
        let (name, is_descending) = match text.rsplit_once([' ', ':']) {
            Some((name, direction)) if direction.eq_ignore_ascii_case("desc") => (name, true),
            Some((name, direction)) if direction.eq_ignore_ascii_case("asc") => (name, false),
            _ => text.strip_prefix('-').map_or((text, false), |name| (name, true)),
        };
        if name.is_empty() || name.starts_with('-') {
            return Err("write a field's name, or -NAME to put the greatest first");
        }
        Ok(Self { name: name.trim().to_owned(), is_descending })
    }
}

/// The sorts of value, in their order.
enum Class {
    Number,
    Text,
    Empty,
}

/// A row's place in an order. Keys compare as bytes, so a database can sort them too.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct SortKey(Vec<u8>);

impl SortKey {
    pub(super) fn new(order: &[SortField], row: &Fields) -> Self {
        let mut key = Self::default();
        for field in order {
            let Some(value) = lookup::find(row, &field.name).filter(|value| !lookup::is_empty(*value)) else {
                key.0.push(Class::Empty as u8);
                continue;
            };
            let class_position = key.0.len();
            key.push_value(value);
            if field.is_descending {
                for byte in &mut key.0[class_position + 1..] {
                    *byte = !*byte;
                }
            }
        }
        key
    }

    /// Returns the key of a number, for a list that has the greatest first. `None` comes last.
    pub fn greatest_first(number: Option<f64>) -> Self {
        let mut key = Self::default();
        match number {
            Some(number) => key.push_number(-number),
            None => key.0.push(Class::Empty as u8),
        }
        key
    }

    /// Returns the bytes that are compared.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// Appends a value's class and its bytes. A text that is just a number counts as that number.
    fn push_value(&mut self, value: Cell) {
        let text = value.text();
        if let Some(number) = lookup::parse_number(&text) {
            self.push_number(number);
            // A float cannot tell long ids apart.
            let remainder = text.parse::<i128>().map_or(0, |exact| exact.saturating_sub(number as i128));
            self.0.extend((remainder as i64 as u64 ^ (1 << 63)).to_be_bytes());
            return;
        }
        self.0.push(Class::Text as u8);
        let folded = fold(&text[..text.floor_char_boundary(MAX_TEXT_BYTES)]);
        // A zero ends the text, so that it comes before any longer text that starts with it.
        self.0.extend(folded.trim_start().bytes().filter(|&byte| byte != 0));
        self.0.push(0);
    }

    /// Appends a number in a form whose bytes are in the same order as the numbers.
    fn push_number(&mut self, number: f64) {
        // Adding zero turns a negative zero into a positive one.
        let bits = (number + 0.0).to_bits();
        let is_negative = bits >> 63 == 1;
        let ordered = if is_negative { !bits } else { bits | (1 << 63) };
        self.0.reserve(1 + 2 * size_of::<u64>());
        self.0.push(Class::Number as u8);
        self.0.extend(ordered.to_be_bytes());
    }
}

#[cfg(test)]
mod tests {
    use scrape_core::model::fields;

    use super::*;

    fn sorted<'a>(values: &[&'a str], order: &str) -> Vec<&'a str> {
        let order = [SortField::parse(order).unwrap()];
        let mut values = values.to_vec();
        values.sort_by_key(|value| SortKey::new(&order, &fields::parse(&format!("{{\"v\":{value}}}")).unwrap()));
        values
    }

    #[test]
    fn numbers_come_before_text_and_empty_values_last_in_both_directions() {
        let numbers = ["-1e3", "-0.5", "0", "0.002", "\"9\"", "10", "9007199254740992", "9007199254740993"];
        let texts = ["\"a\"", "\"Ab\"", "\"écru\"", "\"Z\""];
        let ascending = [&numbers[..], &texts, &["null"]].concat();
        let mut shuffled = ascending.clone();
        fastrand::Rng::with_seed(1).shuffle(&mut shuffled);

        assert_eq!(sorted(&shuffled, "v"), ascending);
        let descending: Vec<&str> = numbers.into_iter().rev().chain(texts.into_iter().rev()).chain(["null"]).collect();
        for order in ["-v", "v desc", "v:DESC"] {
            assert_eq!(sorted(&shuffled, order), descending);
        }
    }
}
