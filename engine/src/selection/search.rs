//! A search for words. They may be in any order and in any of the texts, and each may be part of a longer word.

use scrape_core::model::fields::{self, Cell, INPUT_FIELD};

use super::fold::{fold, push_searchable};
use super::lookup::{self, Fields};

/// The words that a user has typed. With none, it matches everything.
#[derive(Clone, Default, PartialEq)]
pub struct Search {
    words: Vec<String>,
}

impl Search {
    /// Splits a text into words.
    pub fn new(text: &str) -> Self {
        Self { words: fold(text).split_whitespace().map(str::to_owned).collect() }
    }

    /// Returns whether there is no word.
    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    /// Returns whether each word is in one of these texts.
    pub fn is_in<'a>(&self, texts: impl IntoIterator<Item = &'a str>) -> bool {
        if self.is_empty() {
            return true;
        }
        let mut all_text = String::new();
        for text in texts {
            push_line(&mut all_text, text);
        }
        self.is_in_folded(&all_text)
    }

    /// Returns whether each word is in one of a record's values, its page's URL or its input row. The names of fields
    /// do not count.
    pub fn is_in_record(&self, record: &Fields) -> bool {
        if self.is_empty() {
            return true;
        }
        let mut all_text = String::new();
        for (name, value) in record {
            if !name.starts_with('_') || name == "_url" || name == INPUT_FIELD {
                push_values(&mut all_text, *value);
            }
        }
        self.is_in_folded(&all_text)
    }

    fn is_in_folded(&self, text: &str) -> bool {
        self.words.iter().all(|word| text.contains(word.as_str()))
    }
}

fn push_line(all_text: &mut String, text: &str) {
    push_searchable(all_text, text);
    all_text.push('\n');
}

/// Appends a value, or all the values inside a list or an object.
fn push_values(all_text: &mut String, value: Cell) {
    if let Some(items) = lookup::items(value) {
        for item in items {
            push_values(all_text, item);
        }
    } else if value.0.starts_with('{') {
        for (_, inner) in fields::parse(value.0).unwrap_or_default() {
            push_values(all_text, inner);
        }
    } else if value.0 != "null" {
        push_line(all_text, &value.text());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_syllable_does_not_match_another_that_begins_like_it() {
        let record = fields::parse(r#"{"name":"강남 ガス"}"#).unwrap();
        let finds = |text| Search::new(text).is_in_record(&record);

        assert_eq!(["강", "ｶﾞ", "가", "カ"].map(finds), [true, true, false, false]);
    }

    #[test]
    fn words_are_found_in_values_in_any_order_and_without_accents() {
        let json = r#"{"name":"Monitor 27\" 4K","brand":{"label":"Crème Straße"},"stock":null,"tags":["27″",5],
            "_url":"http://a.example/p/1/caf%C3%A9","_kind":"product"}"#;
        let record = fields::parse(json).unwrap();
        let finds = |text| Search::new(text).is_in_record(&record);

        for text in
            ["Monitor 27\" 4K", "4k monitor ", "27” 4K", "creme STRASSE", "Crème", "/p/1", "1/café", "%c3%a9", "5", " "]
        {
            assert!(finds(text), "{text}");
        }
        for text in ["name", "stock", "label", "null", "product", "monitor 5K", "4Kcreme"] {
            assert!(!finds(text), "{text}");
        }
    }
}
