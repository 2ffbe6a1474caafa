//! The changes to a record that a user asks to be notified of, such as "price fell by 10%". A condition compares two
//! versions of one record and depends on nothing else.

use serde_json::{Map, Value};

/// The fields that may say whether a product is in stock. The first that a record has decides.
const STOCK_FIELDS: [&str; 3] = ["availability", "in_stock", "stock"];
/// Allows for binary rounding: 9.99 less a tenth is not quite 8.991.
const ROUNDING_TOLERANCE: f64 = 1e-9;

type Fields = Map<String, Value>;

/// A kind of change to a record.
#[derive(Debug, PartialEq)]
pub enum Condition {
    /// The record is new.
    Added,
    /// The record has disappeared.
    Removed,
    /// The product has come back in stock (true) or has run out (false).
    InStock(bool),
    /// This field has a different value.
    Changed(String),
    /// A number has risen or fallen.
    Moved {
        /// The field that holds the number.
        field: String,
        /// Which way the number must move.
        direction: Direction,
        /// The smallest change that counts.
        min_change: f64,
        /// Whether `min_change` is a percentage of the earlier value.
        is_percent: bool,
    },
    /// A number is past a limit, and was not before.
    Crossed {
        /// The field that holds the number.
        field: String,
        /// The side of the limit on which the number must end.
        direction: Direction,
        /// The value to pass.
        limit: f64,
    },
}

/// The way in which a number moves.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Direction {
    /// The number gets smaller.
    Down,
    /// The number gets larger.
    Up,
}

impl Direction {
    fn parse(word: &str) -> Option<Self> {
        match word {
            "fell" | "dropped" | "below" => Some(Self::Down),
            "rose" | "above" => Some(Self::Up),
            _ => None,
        }
    }

    /// Returns how far `to` lies from `from` in this direction, which is negative if it lies the other way.
    fn distance(self, from: f64, to: f64) -> f64 {
        match self {
            Self::Down => from - to,
            Self::Up => to - from,
        }
    }
}

impl Condition {
    /// Parses a condition as a config writes it.
    pub fn parse(text: &str) -> Option<Self> {
        let words: Vec<&str> = text.split_whitespace().collect();
        let condition = match words[..] {
            ["added"] => Self::Added,
            ["removed"] => Self::Removed,
            ["back", "in", "stock"] => Self::InStock(true),
            ["out", "of", "stock"] => Self::InStock(false),
            [field, "changed"] => Self::Changed(field.to_owned()),
            [field, side @ ("below" | "above"), limit] => Self::Crossed {
                field: field.to_owned(),
                direction: Direction::parse(side)?,
                limit: parse_finite(limit)?,
            },
            [_, "below" | "above", ..] => return None,
            [field, verb] => Self::Moved {
                field: field.to_owned(),
                direction: Direction::parse(verb)?,
                min_change: 0.0,
                is_percent: false,
            },
            [field, verb, "by", amount] => Self::Moved {
                field: field.to_owned(),
                direction: Direction::parse(verb)?,
                min_change: parse_finite(amount.strip_suffix('%').unwrap_or(amount))?,
                is_percent: amount.ends_with('%'),
            },
            _ => return None,
        };
        Some(condition)
    }

    /// Returns the field that the condition names, if it names one.
    pub fn field(&self) -> Option<&str> {
        match self {
            Self::Changed(field) | Self::Moved { field, .. } | Self::Crossed { field, .. } => Some(field),
            Self::Added | Self::Removed | Self::InStock(_) => None,
        }
    }

    /// Returns whether the condition can hold only if its field is a number.
    pub fn needs_numbers(&self) -> bool {
        matches!(self, Self::Moved { .. } | Self::Crossed { .. })
    }

    /// Returns whether the change from `before` to `after` meets the condition. `None` means that there is no record.
    pub fn holds(&self, before: Option<&Fields>, after: Option<&Fields>) -> bool {
        match self {
            Self::Added => before.is_none(),
            Self::Removed => after.is_none(),
            Self::InStock(wanted) => is_in_stock(before) == Some(!wanted) && is_in_stock(after) == Some(*wanted),
            Self::Changed(field) => {
                let Some(before) = before else { return false };
                let Some(after) = after else { return false };
                before.get(field).unwrap_or(&Value::Null) != after.get(field).unwrap_or(&Value::Null)
            }
            Self::Moved { field, direction, min_change, is_percent } => {
                let Some(before) = number_in(before, field) else { return false };
                let Some(after) = number_in(after, field) else { return false };
                let change = direction.distance(before, after);
                let threshold = if *is_percent { before.abs() * min_change / 100.0 } else { *min_change };
                change > 0.0 && change + ROUNDING_TOLERANCE >= threshold
            }
            Self::Crossed { field, direction, limit } => {
                let is_past_limit =
                    |record| number_in(record, field).is_some_and(|number| direction.distance(*limit, number) > 0.0);
                !is_past_limit(before) && is_past_limit(after)
            }
        }
    }
}

fn parse_finite(text: &str) -> Option<f64> {
    let number: f64 = text.parse().ok()?;
    number.is_finite().then_some(number)
}

fn number_in(record: Option<&Fields>, field: &str) -> Option<f64> {
    record?.get(field)?.as_f64()
}

/// Returns whether the record's product is in stock, or `None` if the record does not say.
fn is_in_stock(record: Option<&Fields>) -> Option<bool> {
    let fields = record?;
    let stock = STOCK_FIELDS.into_iter().find_map(|name| fields.get(name).filter(|value| !value.is_null()))?;
    match stock {
        Value::Bool(in_stock) => Some(*in_stock),
        Value::Number(count) => Some(count.as_f64()? > 0.0),
        Value::String(text) => Some(says_in_stock(text)),
        _ => None,
    }
}

/// Returns whether a text says that a product is in stock. Any text that does not is taken to say that it is out.
fn says_in_stock(text: &str) -> bool {
    /// Any other word before "in stock" may deny it, as in "not in stock" and "tell me when it is in stock".
    const HARMLESS_WORDS: &[&str] = &[
        "a",
        "currently",
        "few",
        "item",
        "items",
        "last",
        "left",
        "low",
        "more",
        "now",
        "only",
        "still",
        "than",
        "units",
    ];
    const OTHER_WAYS_TO_SAY_IT: &[&str] = &["available", "limitedavailability", "onlineonly", "true", "yes"];

    let text = text.to_lowercase();
    let text = text.split_once("schema.org/").map_or(&*text, |(_, term)| term);
    let words =
        text.split(|c: char| !c.is_alphabetic()).skip_while(|word| word.is_empty() || HARMLESS_WORDS.contains(word));
    let letters: String = words.collect();
    let numbers = text.split(|c: char| !c.is_ascii_digit() && !matches!(c, '.' | ','));
    let count = numbers.filter_map(|number| number.replace(',', ".").parse::<f64>().ok()).next();

    match count {
        Some(0.0) => false,
        Some(_) if letters.is_empty() => true,
        _ => letters.starts_with("instock") || OTHER_WAYS_TO_SAY_IT.contains(&&*letters),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn stock_is_read_from_the_words_that_shops_use() {
        let in_stock = [
            "InStock",
            "In stock (22 available)",
            "Only 2 left in stock",
            "https://schema.org/InStock",
            "Available",
            "10",
        ];
        let out_of_stock =
            ["Sold out", "Not in stock", "0 in stock", "In stock: 0", "Back in stock soon", "0", "Unavailable"];
        for (texts, expected) in [(&in_stock[..], true), (&out_of_stock[..], false)] {
            for text in texts {
                assert_eq!(is_in_stock(json!({ "availability": text }).as_object()), Some(expected), "{text}");
            }
        }
        assert_eq!(is_in_stock(json!({ "availability": null, "stock": 5 }).as_object()), Some(true));
    }

    #[test]
    fn a_condition_holds_only_for_the_change_that_it_names() {
        let records = [
            json!(null),
            json!({ "price": 9.9, "availability": "OutOfStock" }),
            json!({ "price": 8.91, "availability": "InStock" }),
            json!({ "price": 8.5, "availability": "InStock" }),
            json!({ "price": null, "availability": null }),
            json!({ "price": 20, "availability": "InStock" }),
            json!(null),
        ];
        for (text, steps) in [
            ("added", &[0][..]),
            ("removed", &[5]),
            ("price fell", &[1, 2]),
            ("price fell by 10%", &[1]),
            ("price dropped by 1", &[]),
            ("price rose", &[]),
            ("price below 9", &[1]),
            ("price above 9", &[0, 4]),
            ("back in stock", &[1]),
            ("out of stock", &[]),
            ("availability changed", &[1, 3, 4]),
        ] {
            let condition = Condition::parse(text).unwrap();
            let holds = |&step: &usize| condition.holds(records[step].as_object(), records[step + 1].as_object());
            assert_eq!((0..6).filter(holds).collect::<Vec<_>>(), steps, "{text}");
        }
        for text in ["price", "price below", "price fell by much", "price soared"] {
            assert_eq!(Condition::parse(text), None, "{text}");
        }
    }
}
