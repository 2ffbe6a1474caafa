//! Reads the facts that a page gives as a label and a value: in a table, in a definition list, or as "Label: value".

use reading::tree::collapse_whitespace;
use reading::words::Phrases;

use crate::codes;
use crate::layout::Layout;
use crate::product::parse_count;

/// The labels of a barcode number, in the form that [`codes::normalize`] gives.
static BARCODE_LABELS: Phrases = Phrases::new(
    "upc|ean|gtin|isbn|barcode|upccode|eancode|codeean|eanupc|upcean|eangtin|gtinean|eanisbn|isbnean|eannummer|\
    codebarres|codiceean|códigoean|códigodebarras|kodean|штрихкод|janコード",
);
/// The labels of the number of reviews, in the same form.
static REVIEW_COUNT_LABELS: Phrases = Phrases::new("numberofreviews|reviewcount|numberofratings");
/// How many of a page's labels are read.
const MAX_LABELS: usize = 50;

/// The first value of each kind that the page labels.
#[derive(Default)]
pub struct Facts {
    /// A barcode number, without spaces and hyphens.
    pub gtin: Option<String>,
    /// A code in a cell that is labelled as the shop's own. It may have no digit.
    pub sku: Option<String>,
    /// A code that is labelled as a barcode but does not have the form of one. Some shops keep their own codes there.
    pub other_code: Option<String>,
    /// The number of reviews.
    pub review_count: Option<u64>,
}

/// What a label introduces.
enum Kind {
    Barcode,
    Sku,
    ReviewCount,
}

impl Facts {
    /// Reads the labels outside the page's asides.
    pub fn new(layout: &Layout) -> Self {
        let mut facts = Self::default();
        let labels = (0..layout.tree.len()).filter_map(|index| Some((index, label_kind(layout, index)?)));
        for (label, kind) in labels.take(MAX_LABELS) {
            let Some(value) = value_of(layout, label) else { continue };
            match kind {
                Kind::Barcode => facts.add_barcode(value),
                Kind::Sku if facts.sku.is_none() && is_whole_code(&value) => facts.sku = Some(value),
                Kind::Sku => {}
                Kind::ReviewCount => facts.review_count = facts.review_count.or(parse_count(&value)),
            }
        }
        facts
    }

    fn add_barcode(&mut self, value: String) {
        /// The length of an ISBN in its old form, which gives way to any other barcode.
        const OLD_ISBN_LENGTH: usize = 10;

        match parse_barcode(&value) {
            Some(gtin) if self.gtin.as_ref().is_none_or(|known| known.len() == OLD_ISBN_LENGTH) => {
                self.gtin = Some(gtin);
            }
            None if self.other_code.is_none() && is_whole_code(&value) => self.other_code = Some(value),
            _ => {}
        }
    }
}

/// Returns what a text node introduces, if it is a label or starts with one.
fn label_kind(layout: &Layout, index: usize) -> Option<Kind> {
    const LENGTHS: std::ops::Range<usize> = 3..50;
    const LABEL_LENGTH_LIMIT: usize = 24;

    let node = &layout.tree[index];
    if !node.is_text() || !LENGTHS.contains(&layout.text_length(index)) || layout.is_aside(index) {
        return None;
    }
    let (label, _) = split_label(node.text);
    if label.len() >= LABEL_LENGTH_LIMIT || layout.tree[node.parent].tag == "a" {
        return None;
    }

    let normalized = codes::normalize(label);
    if BARCODE_LABELS.contains(&normalized) {
        Some(Kind::Barcode)
    } else if REVIEW_COUNT_LABELS.contains(&normalized) {
        Some(Kind::ReviewCount)
    } else {
        (cell_around(layout, index).is_some() && codes::is_label(label)).then_some(Kind::Sku)
    }
}

/// Splits a text at its colon, or else before a last word that is a long number, as in "EAN 4006381333931".
fn split_label(text: &str) -> (&str, &str) {
    const MIN_NUMBER_LENGTH: usize = 8;

    let text = text.trim();
    let is_number = |word: &str| word.len() >= MIN_NUMBER_LENGTH && word.starts_with(|c: char| c.is_ascii_digit());
    let before_number = || text.rsplit_once(' ').filter(|(_, word)| is_number(word));
    let (label, value) = text.split_once([':', '：']).or_else(before_number).unwrap_or((text, ""));
    (label.trim_end(), value)
}

/// Returns the cell or the term that holds a text and nothing else.
fn cell_around(layout: &Layout, text_node: usize) -> Option<usize> {
    const MAX_LEVELS: usize = 4;

    let mut ancestors = layout.tree.self_and_ancestors(text_node).take(MAX_LEVELS);
    let cell = ancestors.find(|&index| matches!(layout.tree[index].tag, "th" | "td" | "dt"))?;
    (layout.text_length(cell) == layout.text_length(text_node)).then_some(cell)
}

/// Returns the value of a label: the rest of its text, the cell under it if it heads a column, or else the next text.
fn value_of(layout: &Layout, label: usize) -> Option<String> {
    const MAX_LATER_NODES: usize = 12;

    let tree = layout.tree;
    let has_content = |text: &&str| text.contains(char::is_alphanumeric);
    let clean = |text: &str| collapse_whitespace(text.trim_matches(|c: char| !c.is_alphanumeric()));
    let (_, rest) = split_label(tree[label].text);
    if has_content(&rest) {
        return Some(clean(rest));
    }
    if let Some(cell) = cell_around(layout, label) {
        return Some(clean(&tree.text(value_cell(layout, cell)?)));
    }
    let later_nodes = tree[label + 1..].iter().take(MAX_LATER_NODES);
    later_nodes.filter(|node| node.is_text()).map(|node| node.text).find(has_content).map(clean)
}

/// Returns the cell beside a label's cell. For a column's heading, it is the cell below, if the table has only one row
/// of values. Several rows describe several products.
fn value_cell(layout: &Layout, cell: usize) -> Option<usize> {
    let tree = layout.tree;
    let cells = |row: usize| tree.children(row).filter(|&child| !tree[child].is_text());
    let row = tree[cell].parent;
    if tree[cell].tag != "th" || cells(row).any(|other| tree[other].tag == "td") {
        return cells(row).find(|&other| other > cell);
    }

    let table = tree.self_and_ancestors(row).find(|&index| tree[index].tag == "table")?;
    let mut later_rows = (tree[row].end..tree[table].end).filter(|&index| tree[index].tag == "tr");
    let value_row = later_rows.next().filter(|_| later_rows.next().is_none())?;
    cells(value_row).nth(cells(row).position(|other| other == cell)?)
}

/// Returns the first number in a text, if it has as many digits as a GTIN or an ISBN.
fn parse_barcode(text: &str) -> Option<String> {
    const LENGTHS: [usize; 5] = [8, 10, 12, 13, 14];

    let number = text.split([',', ';', '/', '(']).next()?.replace([' ', '-'], "");
    // The check digit of an old ISBN may be an X.
    let digits = number.strip_suffix('X').unwrap_or(&number);
    (LENGTHS.contains(&number.len()) && digits.bytes().all(|byte| byte.is_ascii_digit())).then_some(number)
}

/// Returns whether a value is a code and nothing else. With no digit it must be in capitals, and not be "N/A".
fn is_whole_code(value: &str) -> bool {
    const LENGTHS: std::ops::RangeInclusive<usize> = 4..=40;

    let is_in_capitals = value.chars().all(|c| c.is_ascii_uppercase() || "-_".contains(c));
    codes::is_code(value) || (is_in_capitals && LENGTHS.contains(&value.len()) && value != "NONE")
}
