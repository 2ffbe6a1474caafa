//! Reads the product's description as plain text.

use reading::meta::Meta;
use reading::tree::non_blank_text;
use reading::words::{Phrases, title_words};

use crate::layout::{Layout, hints};

/// The most characters that a description has. A longer one is cut.
const MAX_LENGTH: usize = 10_000;
/// A shorter text counts only under a heading, or if the page shows no description.
const MIN_LENGTH: usize = 20;
/// A description that is at least this far from the heading is of something else.
const DISTANCE_LIMIT: f64 = 4.0;
/// The headings under which shops describe a product.
static HEADINGS: Phrases = Phrases::new(
    "description|product description|item description|about this item|about this product|overview|product overview|\
    beschreibung|produktbeschreibung|artikelbeschreibung|description du produit|descriptif|descripción|\
    descripción del producto|descrizione|descrizione prodotto|descrição|beschrijving|omschrijving|productomschrijving|\
    beskrivning|beskrivelse|opis|opis produktu|popis|описание|商品説明|商品描述|商品介紹",
);
/// The tags that do not separate words.
const INLINE_TAGS: [&str; 9] = ["a", "b", "em", "i", "span", "strong", "sub", "sup", "u"];

/// Returns the description from the markup, or else from the visible page, or else from its `<meta>` elements.
pub fn choose(marked_up: Option<String>, layout: &Layout, meta: &Meta) -> Option<String> {
    let marked_up = marked_up.and_then(|html| without_tags(&html));
    // Some shops fill the markup with a word or two, or with the product's name.
    let is_informative = |text: &String| text.len() >= MIN_LENGTH && title_words(text) != layout.heading_words;
    let description = marked_up
        .clone()
        .filter(is_informative)
        .or_else(|| under_heading(layout))
        .or_else(|| in_named_element(layout))
        .or(marked_up)
        .or_else(|| without_tags(&meta.first(&["og:description", "description"])?))?;
    Some(description.chars().take(MAX_LENGTH).collect())
}

/// Removes the HTML tags that shops leave in their markup's texts. A `<` that starts no tag is kept.
fn without_tags(html: &str) -> Option<String> {
    let mut pieces = html.split('<');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let starts_tag = piece.starts_with(|c: char| c.is_ascii_alphabetic() || c == '/' || c == '!');
        let Some((tag, following_text)) = piece.split_once('>').filter(|_| starts_tag) else {
            text.push('<');
            text.push_str(piece);
            continue;
        };

        let name = tag.split(' ').next().unwrap_or_default().to_ascii_lowercase();
        if !INLINE_TAGS.contains(&name.trim_start_matches('/')) {
            text.push(' ');
        }
        if name != "style" && name != "script" {
            text.push_str(following_text);
        }
    }
    // HTML inside JSON inside HTML is often escaped twice.
    non_blank_text(&reading::entities::decode(&text))
}

fn is_description_heading(layout: &Layout, index: usize) -> bool {
    const LENGTH_LIMIT: usize = 30;

    let node = &layout.tree[index];
    (node.heading_level().is_some() || matches!(node.tag, "summary" | "dt"))
        && (1..LENGTH_LIMIT).contains(&layout.text_length(index))
        && HEADINGS.contains(layout.tree.text(index).to_lowercase().trim_end_matches([':', ' ']))
}

/// Returns the text that follows a heading such as "Description", up to the next heading of the same rank.
fn under_heading(layout: &Layout) -> Option<String> {
    let tree = layout.tree;
    let heading = (0..tree.len()).find(|&index| is_description_heading(layout, index) && !layout.is_aside(index))?;
    let rank = tree[heading].heading_level();

    // The heading may be alone in elements that only style it.
    let wrappers = tree.self_and_ancestors(heading);
    let outermost = wrappers.take_while(|&index| layout.text_length(index) == layout.text_length(heading)).last()?;
    let is_next_heading = |index: usize| match tree[index].heading_level() {
        Some(level) => rank.is_some_and(|rank| level <= rank),
        None => tree[index].tag == "dt" && tree[heading].tag == "dt",
    };

    let mut text = String::new();
    for sibling in tree.children(tree[outermost].parent).filter(|&sibling| sibling > outermost) {
        let has_text = !text.trim_start().is_empty();
        if has_text && tree.span(sibling).any(is_next_heading) || is_next_heading(sibling) {
            break;
        }
        let separator = if tree[sibling].is_block() || tree[sibling].tag == "br" { " " } else { "" };
        if tree[sibling].is_text() {
            text.push_str(tree[sibling].text);
        } else if !tree[sibling].is_non_content() && !layout.is_aside(sibling) {
            text.extend([separator, &prose(layout, sibling), separator]);
        }
    }
    non_blank_text(&text)
}

/// Returns the text of the longest element near the heading that is named as a description.
fn in_named_element(layout: &Layout) -> Option<String> {
    let is_candidate = |&index: &usize| {
        layout.has_hint(index, hints::DESCRIPTION)
            && (MIN_LENGTH..MAX_LENGTH).contains(&layout.text_length(index))
            && !layout.is_aside(index)
            && !layout.is_hidden(index)
            && !layout.holds_heading(index)
            && layout.distance(index) < DISTANCE_LIMIT
    };
    let element = (0..layout.tree.len()).filter(is_candidate).max_by_key(|&index| layout.text_length(index))?;
    non_blank_text(&prose(layout, element))
}

/// Returns an element's text without its controls, its asides and a heading such as "Description".
fn prose(layout: &Layout, element: usize) -> String {
    let is_control = |index: usize| matches!(layout.tree[index].tag, "button" | "select" | "textarea" | "noscript");
    let is_left_out = |index| is_control(index) || layout.is_aside(index) || is_description_heading(layout, index);
    layout.tree.text_without(element, is_left_out)
}
