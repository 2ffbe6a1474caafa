//! Conditions on a row's fields, such as `price < 10 and availability = InStock`.

use std::cmp::Ordering;
use std::sync::LazyLock;

use regex::Regex;
use scrape_core::model::fields::Cell;
use scrape_core::text::clip;

use super::fold::{fold, push_searchable};
use super::lookup::{self, Fields};

const MAX_FILTER_BYTES: usize = 4000;
const EXAMPLE: &str = "write a field, then one of = != < <= > >= ~ !~, and then a value, as in: price < 10";

/// Matches a field's name, which may be quoted, and an operator.
static FIELD_AND_OPERATOR: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"^\s*(?:"([^"]+)"|`([^`]+)`|([^<>=!~"`]*[^<>=!~"`\s]))\s*(<=|>=|!=|<>|==|!~|[<>=~])\s*"#)
        .expect("the pattern is valid")
});
/// Matches a word that joins two conditions. Unless the start of a condition follows, it is part of a value.
static CONJUNCTION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"\s+([aA][nN][dD]|[oO][rR]|&&|\|\|)\s+(?:"[^"]+"|`[^`]+`|[^<>=!~"`\s]+)\s*(?:[<>=~]|![=~])"#)
        .expect("the pattern is valid")
});
/// Matches what makes a value look like several: the word `or`, a further operator with a space on each side, or one
/// anywhere after the word `and`.
static SEVERAL_VALUES: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\s(?:[oO][rR]|[<>=~]|[<>!=]=|!~)\s|\s(?:[aA][nN][dD]|&&|\|\|)\s.*[<>=~]")
        .expect("the pattern is valid")
});

/// Conditions that are joined by `and` and `or`, of which `and` binds more tightly.
#[derive(Clone, Debug, PartialEq)]
pub struct Filter {
    /// A row passes if it meets all the conditions of any one of these.
    alternatives: Vec<Vec<Condition>>,
}

#[derive(Clone, Debug, PartialEq)]
struct Condition {
    field: String,
    test: Test,
    is_negated: bool,
}

#[derive(Clone, Debug, PartialEq)]
enum Test {
    IsEmpty,
    Equals(Operand),
    Contains(String),
    /// The value must be on this side of the operand or, if the flag is set, equal to it.
    Compares(Operand, Ordering, bool),
}

#[derive(Clone, Debug, PartialEq)]
struct Operand {
    folded_text: String,
    number: Option<f64>,
}

impl Filter {
    /// Parses conditions. The error says what is wrong, and where.
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.len() > MAX_FILTER_BYTES {
            return Err(format!("a condition may have at most {MAX_FILTER_BYTES} characters"));
        }
        let mut alternatives = Vec::new();
        let mut conditions = Vec::new();
        let mut rest = text;
        loop {
            let (condition, after) = Condition::parse(rest)?;
            conditions.push(condition);
            if after.trim().is_empty() {
                alternatives.push(conditions);
                return Ok(Self { alternatives });
            }

            let conjunction = CONJUNCTION.captures(after).filter(|found| found.get_match().start() == 0);
            let Some(word) = conjunction.and_then(|found| found.get(1)) else {
                return Err(format!("`{}` must be `and` or `or`, and then another condition", clip(after.trim(), 60)));
            };
            if word.as_str().eq_ignore_ascii_case("or") || word.as_str() == "||" {
                alternatives.push(std::mem::take(&mut conditions));
            }
            rest = &after[word.end()..];
        }
    }

    /// Returns the fields that the conditions name.
    pub fn fields(&self) -> impl Iterator<Item = &str> {
        self.alternatives.iter().flatten().map(|condition| &*condition.field)
    }

    pub(super) fn passes(&self, row: &Fields) -> bool {
        self.alternatives.iter().any(|conditions| conditions.iter().all(|condition| condition.holds(row)))
    }
}

impl Condition {
    /// Parses the condition at the start of `text`, and returns it with the rest of the text.
    fn parse(text: &str) -> Result<(Self, &str), String> {
        let Some(found) = FIELD_AND_OPERATOR.captures(text) else {
            return Err(format!("`{}` is no condition; {EXAMPLE}", clip(text.trim(), 60)));
        };
        let field = (1..=3).find_map(|group| found.get(group)).map_or("", |name| name.as_str()).to_owned();
        let operator = &found[4];
        let after_operator = &text[found.get_match().end()..];

        let (value, is_quoted, rest) = match split_quoted(after_operator) {
            Some((value, rest)) => (value, true, rest),
            None => {
                let end = CONJUNCTION.find(after_operator).map_or(after_operator.len(), |found| found.start());
                (after_operator[..end].trim(), false, &after_operator[end..])
            }
        };
        if !is_quoted && (value.is_empty() || value.starts_with(['<', '>', '=', '~'])) {
            return Err(format!("`{} {operator}` must be followed by a value; {EXAMPLE}", clip(&field, 60)));
        }

        if !is_quoted && SEVERAL_VALUES.is_match(value) {
            return Err(format!(
                "`{}` is read as one value; write each condition in full with `and` or `or` between them, or put the \
                 value in quotes",
                clip(value, 60)
            ));
        }

        let operand = Operand { folded_text: fold(value), number: lookup::parse_number(value) };
        let test = match operator {
            "=" | "==" | "!=" | "<>" if value.is_empty() || (value == "null" && !is_quoted) => Test::IsEmpty,
            "=" | "==" | "!=" | "<>" => Test::Equals(operand),
            "~" | "!~" => Test::Contains(operand.folded_text),
            _ if !is_quoted && operand.number.is_none() && is_miswritten_number(value) => {
                let value = clip(value, 60);
                return Err(format!("`{value}` is no number; write one such as 1299.5, or put text in quotes"));
            }
            _ => {
                let side = if operator.starts_with('<') { Ordering::Less } else { Ordering::Greater };
                Test::Compares(operand, side, operator.ends_with('='))
            }
        };
        Ok((Self { field, test, is_negated: matches!(operator, "!=" | "<>" | "!~") }, rest))
    }

    /// A list meets a condition if any of its items does.
    fn holds(&self, row: &Fields) -> bool {
        let is_met = match lookup::find(row, &self.field).filter(|value| !lookup::is_empty(*value)) {
            None => self.test == Test::IsEmpty,
            Some(value) => match lookup::items(value) {
                Some(items) => items.into_iter().any(|item| self.test.accepts(item)),
                None => self.test.accepts(value),
            },
        };
        is_met != self.is_negated
    }
}

/// Splits a text that starts with a quoted value into that value and the rest.
fn split_quoted(text: &str) -> Option<(&str, &str)> {
    let quote = text.chars().next().filter(|first| matches!(first, '"' | '\''))?;
    text[1..].split_once(quote)
}

/// Returns whether a value has digits but is no date, as `$10`, `9,99` and `10 EUR` are not. Comparing it as text would
/// give a wrong answer in silence.
fn is_miswritten_number(value: &str) -> bool {
    let is_date = value.split_once('-').is_some_and(|(year, _)| year.len() == 4 && year.parse::<u16>().is_ok());
    !is_date && value.contains(|character: char| character.is_ascii_digit())
}

impl Test {
    fn accepts(&self, value: Cell) -> bool {
        let text = value.text();
        let is_text = value.0.starts_with('"');
        match self {
            Self::IsEmpty => false,
            Self::Contains(part) => {
                let mut searched = String::new();
                push_searchable(&mut searched, &text);
                searched.contains(part.as_str())
            }
            // Codes such as "007" and "7" differ, though the numbers would not.
            Self::Equals(operand) if is_text || operand.number.is_none() => fold(&text).trim() == operand.folded_text,
            Self::Equals(operand) => operand.compare(&text) == Some(Ordering::Equal),
            Self::Compares(operand, side, accepts_equal) => match operand.compare(&text) {
                Some(Ordering::Equal) => *accepts_equal,
                ordering => ordering == Some(*side),
            },
        }
    }
}

impl Operand {
    /// Returns how a value compares with the operand. Only a number can be compared with a number.
    fn compare(&self, value: &str) -> Option<Ordering> {
        let Some(number) = self.number else { return Some(fold(value).cmp(&self.folded_text)) };
        match lookup::parse_number(value)?.partial_cmp(&number)? {
            // A float cannot tell long ids apart.
            Ordering::Equal => match (value.parse::<i128>(), self.folded_text.parse::<i128>()) {
                (Ok(value), Ok(operand)) => Some(value.cmp(&operand)),
                _ => Some(Ordering::Equal),
            },
            unequal => Some(unequal),
        }
    }
}

#[cfg(test)]
mod tests {
    use scrape_core::model::fields;

    use super::*;

    const ROW: &str = r#"{"name":"Black and Décker 27\"","price":9.5,"old price":"12.00","sku":"007","in_stock":true,
        "tags":["tools","sale"],"note":null,"day":"2026-03-01","id":9007199254740993,"_input":{"shop":"A"}}"#;

    #[test]
    fn conditions_compare_numbers_as_numbers_and_text_without_case() {
        let row = fields::parse(ROW).unwrap();
        let passes = |text| Filter::parse(text).unwrap().passes(&row);

        for text in [
            "price < 10",
            "price<=9.50",
            "price == 9.50",
            "old price > 9",
            "`old price` >= 12",
            "name = black and decker 27\"",
            "name ~ DECKER and price > 1",
            "name !~ 'and price > 1'",
            "price > 10 or sku = 007 and in_stock = true",
            "tags = sale",
            "tags != new",
            "note = null",
            "absent = ''",
            "note != 1",
            "day >= 2026-01-01",
            "_input.shop = a",
            "id > 9007199254740992",
        ] {
            assert!(passes(text), "{text}");
        }
        for text in
            ["price > 9.5", "sku = 7", "note < 1", "name < 1", "price = null", "tags != sale", "price < 10 AND sku = 1"]
        {
            assert!(!passes(text), "{text}");
        }
    }

    #[test]
    fn a_mistake_is_named() {
        for (text, expected) in [
            ("cheap", "`cheap` is no condition"),
            ("price <", "`price <` must be followed by a value"),
            ("price => 3", "`price =` must be followed by a value"),
            ("price < $10", "`$10` is no number"),
            ("price < 9,99", "`9,99` is no number"),
            ("price < 10, sku = a", "`10, sku = a` is read as one value"),
            ("stock = yes, price < 10", "is read as one value"),
            ("stock = InStock or Out", "`InStock or Out` is read as one value"),
            ("stock != no and old price>9", "is read as one value"),
            ("name = 'a' b", "`b` must be `and` or `or`"),
        ] {
            let error = Filter::parse(text).unwrap_err();
            assert!(error.contains(expected), "{text}: {error}");
        }
    }

    #[test]
    fn no_text_makes_the_parser_panic() {
        let pieces = ["a", " ", "é", "\"", "'", "`", "<", "=", "!", "~", " and ", " or ", "1", "-", ".", "null"];
        let row = fields::parse(ROW).unwrap();
        let mut rng = fastrand::Rng::with_seed(7);
        let mut accepted = 0;
        for _ in 0..20_000 {
            let text: String = (0..rng.usize(..10)).map(|_| pieces[rng.usize(..pieces.len())]).collect();
            if let Ok(filter) = Filter::parse(&text) {
                filter.passes(&row);
                accepted += 1;
            }
        }
        assert!(accepted > 100);
    }
}
