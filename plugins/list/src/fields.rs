//! Reads the fields of each row. A field other than `url` and `title` is kept only if half of the rows have it.

use std::collections::{HashMap, HashSet};

use reading::tree::{Tree, non_blank_text};
use reading::{image, price};
use scrape_plugin_sdk::prelude::*;
use scrape_plugin_sdk::{Locale, Price, parse_date};
use serde_json::{Map, Value};

use crate::main_list::Row;
use crate::outline::{OLD, Outline, PRICE, TITLE};

/// The fields that a list may lack, in the order of a record.
const OPTIONAL_FIELDS: [&str; 5] = ["price", "currency", "image", "date", "description"];
/// Only this many nodes of a row are searched for each field.
const MAX_SEARCHED_NODES: usize = 300;
/// A longer text is a sentence, and a date or an amount in it is not the item's own.
const MAX_VALUE_CHARS: u32 = 50;
/// A shorter text is a label or a byline, and not a description.
const MIN_DESCRIPTION_CHARS: u32 = 50;
/// An earlier year is one of another calendar, such as the Persian or the Islamic one.
const EARLIEST_YEAR: &str = "1600";

/// Returns a record for each row. All of them have the same fields, and no two have the same `url`.
pub fn read(outline: &Outline, rows: &[Row], page: &Page, locale: Option<&str>) -> Vec<Map<String, Value>> {
    let readers: Vec<_> = rows.iter().map(|row| RowReader { outline, tree: outline.tree, row, locale }).collect();
    let mut seen_urls = HashSet::new();
    let mut records = Vec::new();
    for (reader, title) in readers.iter().zip(titles(&readers)) {
        let Some(url) = page.resolve(reader.row.link.href).filter(|url| seen_urls.insert(url.clone())) else {
            continue;
        };
        let price = reader.price();
        let title_text = title.as_deref().unwrap_or_default();
        let optional_values = [
            json!(price.as_ref().map(|price| price.amount)),
            json!(price.and_then(|price| price.currency)),
            json!(reader.image().and_then(|source| page.resolve(&source))),
            json!(reader.date(title_text)),
            json!(reader.description(title_text)),
        ];

        let mut record = Map::new();
        record.insert("url".to_owned(), url.into());
        record.insert("title".to_owned(), title.into());
        record.extend(OPTIONAL_FIELDS.into_iter().map(str::to_owned).zip(optional_values));
        records.push(record);
    }

    remove_icons(&mut records);
    for field in OPTIONAL_FIELDS {
        let value_count = records.iter().filter(|record| !record[field].is_null()).count();
        if 2 * value_count < records.len() {
            for record in &mut records {
                record.retain(|name, _| name != field);
            }
        }
    }
    records
}

/// Removes each image that more than half of the rows have. It is an icon or a placeholder.
fn remove_icons(records: &mut [Map<String, Value>]) {
    let mut row_counts = HashMap::<String, usize>::new();
    for image in records.iter().filter_map(|record| record["image"].as_str()) {
        *row_counts.entry(image.to_owned()).or_default() += 1;
    }
    let record_count = records.len();
    for record in records {
        if record["image"].as_str().is_some_and(|image| 2 * row_counts[image] > record_count) {
            record["image"] = Value::Null;
        }
    }
}

/// Returns the title of each row. A text that most rows have, such as "Download", is no row's title.
fn titles(readers: &[RowReader]) -> Vec<Option<String>> {
    let candidates: Vec<Vec<String>> = readers.iter().map(RowReader::title_candidates).collect();
    let mut row_counts = HashMap::<&str, usize>::new();
    for texts in &candidates {
        for text in texts.iter().map(String::as_str).collect::<HashSet<_>>() {
            *row_counts.entry(text).or_default() += 1;
        }
    }
    let is_distinctive = |text: &&String| 2 * row_counts[text.as_str()] <= readers.len();
    candidates.iter().map(|texts| texts.iter().find(is_distinctive).or(texts.first()).cloned()).collect()
}

/// Reads the fields of one row.
struct RowReader<'a> {
    outline: &'a Outline<'a>,
    tree: &'a Tree<'a>,
    row: &'a Row<'a>,
    locale: Option<&'a str>,
}

impl RowReader<'_> {
    /// Returns the elements of the row, beginning with its own.
    fn elements(&self) -> impl Iterator<Item = usize> {
        self.tree.span(self.row.index).take(MAX_SEARCHED_NODES).filter(|&index| !self.tree[index].is_text())
    }

    /// Returns the elements that have text directly inside them.
    fn text_elements(&self) -> impl Iterator<Item = usize> {
        let is_text = |child: usize| self.tree[child].is_text() && self.outline.text_length(child) > 0;
        self.elements().filter(move |&index| self.tree.children(index).take(MAX_SEARCHED_NODES).any(is_text))
    }

    /// Returns the texts that may be the row's title, the most likely first.
    fn title_candidates(&self) -> Vec<String> {
        let tree = self.tree;
        let link = self.row.link.index;
        let is_heading = |&index: &usize| tree[index].heading_level().is_some();
        let is_named_title = |&index: &usize| index != link && self.outline.has_role(index, TITLE);
        let in_link = || self.elements().filter(|index| tree.span(link).contains(index));
        let is_same_link =
            |&index: &usize| tree[index].tag == "a" && tree[index].attr("href") == tree[link].attr("href");
        let longest_link = self.elements().filter(is_same_link).max_by_key(|&index| self.outline.text_length(index));

        let elements = [
            in_link().find(is_heading),
            in_link().find(is_named_title),
            self.elements().filter(is_heading).find(|&heading| tree.span(heading).any(|index| is_same_link(&index))),
            self.elements().find(is_heading),
            Some(self.longest_line(longest_link.unwrap_or(link))),
            self.elements().skip(1).find(is_named_title),
            self.text_elements().max_by_key(|&index| self.outline.text_length(index)),
        ];
        let mut texts: Vec<String> = elements.into_iter().flatten().map(|index| tree.visible_text(index)).collect();
        let labels = in_link().flat_map(|index| ["title", "aria-label", "alt"].map(|name| tree[index].attr(name)));
        texts.extend(labels.flatten().filter_map(non_blank_text));
        texts.retain(|text| !text.is_empty());
        texts
    }

    /// Returns a link itself, or its longest text if it is a whole card.
    fn longest_line(&self, link: usize) -> usize {
        let span = self.tree.span(link);
        let is_card = span.clone().take(MAX_SEARCHED_NODES).any(|index| self.tree[index].is_block());
        let lines = self.text_elements().filter(|index| is_card && span.contains(index));
        lines.max_by_key(|&index| self.outline.text_length(index)).unwrap_or(link)
    }

    /// Returns the first amount that is marked as a price, or else the first that has a currency.
    fn price(&self) -> Option<Price> {
        let locale = self.locale.and_then(Locale::new);
        let is_old = |index: usize| {
            let is_old_price = self.outline.has_role(index, OLD) && self.outline.has_role(index, PRICE);
            is_old_price || matches!(self.tree[index].tag, "del" | "s" | "strike")
        };
        let in_row = |index: usize| self.tree.self_and_ancestors(index).take_while(|&it| it >= self.row.index);
        let is_current = |&index: &usize| !in_row(index).any(is_old) && !self.tree.span(index).any(is_old);
        let is_short = |&index: &usize| (1..=MAX_VALUE_CHARS).contains(&self.outline.text_length(index));
        let amount_in = |index: usize| price::from_element(self.tree, index, locale);

        let marked = || self.elements().filter(|&index| self.outline.has_role(index, PRICE)).filter(is_short);
        let unmarked = self.text_elements().filter(is_short).filter(|&index| self.has_digit(index));
        let unmarked = unmarked.filter(|&index| !in_row(index).any(is_old));
        // A shop may call its only price "regular".
        (marked().filter(is_current).find_map(amount_in))
            .or_else(|| marked().find_map(amount_in))
            .or_else(|| unmarked.filter_map(amount_in).find(|price| price.has_currency))
    }

    fn has_digit(&self, index: usize) -> bool {
        let nodes = &self.tree[self.tree.span(index)];
        nodes.iter().any(|node| node.text.bytes().any(|byte| byte.is_ascii_digit()))
    }

    /// Returns the URL of the image in the row's link, or else of its first image, as it is written.
    fn image(&self) -> Option<String> {
        let images = || self.elements().filter(|&index| self.tree[index].tag == "img");
        let in_link = images().filter(|index| self.tree.span(self.row.link.index).contains(index));
        in_link.chain(images()).find_map(|index| image::source(self.tree, index))
    }

    /// Returns the date of a `<time>`, or else the first date in a short text other than the title.
    fn date(&self, title: &str) -> Option<String> {
        let mut times = self.elements().filter_map(|index| self.tree[index].attr("datetime"));
        if let Some(date) = times.find_map(|time| parse_date(time, self.locale)) {
            return Some(date);
        }
        let is_short = |&index: &usize| self.outline.text_length(index) <= MAX_VALUE_CHARS && self.has_digit(index);
        let texts = self.text_elements().filter(is_short).map(|index| self.tree.text(index));
        // A number alone would be read as a timestamp, but in a row it is a phone number or a code.
        let mut texts = texts.filter(|text| !title.contains(text) && text.parse::<u64>().is_err());
        texts.find_map(|text| parse_date(&text, self.locale).filter(|date| date.as_str() >= EARLIEST_YEAR))
    }

    /// Returns the longest text that is neither the title nor holds it.
    fn description(&self, title: &str) -> Option<String> {
        let is_apart = |&index: &usize| !self.tree.span(index).contains(&self.row.link.index);
        let is_long = |&index: &usize| self.outline.text_length(index) >= MIN_DESCRIPTION_CHARS;
        let texts = self.text_elements().filter(is_apart).filter(is_long).take(8);
        let texts = texts.map(|index| self.tree.visible_text(index));
        texts.filter(|text| !title.contains(text.as_str())).max_by_key(String::len)
    }
}
