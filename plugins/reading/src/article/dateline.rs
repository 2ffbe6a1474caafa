//! Tells the date on which an article was published from that of an update, where a page shows both.

use crate::tree::{Node, Tree};

/// How words start that introduce the date of an update, in lower case.
#[rustfmt::skip]
const UPDATE_WORDS: [&str; 24] = [
    "changed", "republished", "stand:",
    "update", "modified", "edited", "revised", "reviewed", "aktualisiert", "geändert", "mis à jour", "mise à jour",
    "modifié", "actualiza", "atualiza", "aggiorna", "bijgewerkt", "uppdaterad", "oppdatert", "aktualizac", "güncelle",
    "обновл", "更新", "수정",
];
/// How words start that introduce the date of publication, in lower case.
#[rustfmt::skip]
const PUBLICATION_WORDS: [&str; 15] = [
    "publi", "posted", "created", "written", "veröffentlicht", "erstellt", "pubblicat", "opublikowan", "yayın",
    "опубликов", "发布", "發布", "公開", "投稿", "입력",
];
/// The word that introduces a date is looked for in this many nodes before its element.
const MAX_NODES_TO_LABEL: usize = 8;
/// At most this many words come between a label and the first digit of its date, as in "on Monday, June".
const MAX_WORDS_AFTER_LABEL: usize = 3;
/// Only this much of the text after a label is looked at.
const MAX_BYTES_AFTER_LABEL: usize = 100;
/// A label that is a block of its own has at most this many words.
const MAX_WORDS_IN_LABEL_BLOCK: usize = 3;
/// After one of these, a name follows and not a date.
const WORDS_BEFORE_NAMES: [&str; 7] = ["by", "von", "par", "por", "da", "door", "editor"];

/// Returns the text of an element that may show a date, without what it says about updates.
pub fn publication_text(tree: &Tree, index: usize) -> String {
    let label = if is_followed_by_update_label(tree, index) { Label::Update } else { label_before(tree, index) };
    let text = tree.text_without(index, |inner| is_marked_as_update(&tree[inner])).to_lowercase();
    let Some(datetime) = tree[index].attr("datetime") else { return without_updates(&text, label) };

    // The attribute stands for the first date in the text, to which the words before the first digit apply.
    let lead_in = text.split(|c: char| c.is_ascii_digit()).next().unwrap_or_default();
    let is_update = labels_in(lead_in).last().map_or(label, |(_, label)| *label) == Label::Update;
    if is_update { String::new() } else { datetime.to_owned() }
}

/// Returns whether the element's names say that it is about an update, and not about the publication as well.
pub fn is_marked_as_update(node: &Node) -> bool {
    let names = ["class", "itemprop", "title"].map(|name| node.attr(name).unwrap_or_default()).join(" ").to_lowercase();
    ["update", "modified", "lastmod"].iter().any(|word| names.contains(word)) && !names.contains("publish")
}

/// Returns whether a text has a year of this century or the last, and at least one other number.
pub fn has_year(text: &str) -> bool {
    let numbers = || text.split(|c: char| !c.is_ascii_digit()).filter(|digits| !digits.is_empty());
    let is_year = |digits: &str| digits.len() == 4 && (digits.starts_with("19") || digits.starts_with("20"));
    numbers().any(is_year) && numbers().count() > 1
}

/// What a date is introduced as. One with no introduction counts as the date of publication.
#[derive(Clone, Copy, PartialEq)]
enum Label {
    Publication,
    Update,
}

/// Returns the words that introduce dates, each with its position, in the order of the text.
fn labels_in(text: &str) -> Vec<(usize, Label)> {
    let mut labels = Vec::new();
    for (words, label) in [(&UPDATE_WORDS[..], Label::Update), (&PUBLICATION_WORDS[..], Label::Publication)] {
        for word in words {
            let positions = text.match_indices(word).map(|(position, _)| position);
            labels.extend(
                positions.filter(|&position| introduces_date(text, position)).map(|position| (position, label)),
            );
        }
    }
    labels.sort_by_key(|(position, _)| *position);
    labels
}

/// Returns whether the word at `position` leads straight to the next date, which may come after the end of the text.
fn introduces_date(text: &str, position: usize) -> bool {
    let (before, from_label) = text.split_at(position);
    let nearby = &from_label[..from_label.floor_char_boundary(MAX_BYTES_AFTER_LABEL)];
    let up_to_date = nearby.split(|c: char| c.is_ascii_digit()).next().unwrap_or_default();
    let mut words = up_to_date.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty());
    let is_plural = words.next() == Some("updates");
    let following: Vec<&str> = words.take(MAX_WORDS_AFTER_LABEL + 1).collect();

    // A label in brackets, as in "(updated)", is about the date before it.
    !before.ends_with(|c: char| c.is_ascii_alphabetic())
        && !up_to_date.contains(')')
        && !is_plural
        && following.len() <= MAX_WORDS_AFTER_LABEL
        && !following.iter().any(|word| WORDS_BEFORE_NAMES.contains(word))
}

fn is_followed_by_update_label(tree: &Tree, index: usize) -> bool {
    let following = tree.get(tree[index].end).map_or("", |next| next.text).trim_start().to_lowercase();
    let Some((label, _)) = following.strip_prefix('(').and_then(|text| text.split_once(')')) else { return false };
    !label.contains(|c: char| c.is_ascii_digit()) && UPDATE_WORDS.iter().any(|word| label.contains(word))
}

/// Returns the label that comes directly before an element, in the same block or in a short one of its own.
fn label_before(tree: &Tree, index: usize) -> Label {
    let block_of = |node: usize| tree.self_and_ancestors(node).find(|&outer| tree[outer].is_block());
    let mut texts = Vec::new();
    for node in (0..index).rev().take(MAX_NODES_TO_LABEL).filter(|&node| tree[node].is_text()) {
        let text = tree[node].text;
        // Neither a headline such as "Rules updated", nor the name of a section, nor another date is a label.
        let is_other = |outer: usize| matches!(tree[outer].tag, "h1" | "h2" | "a" | "time") && tree[outer].end <= index;
        let is_sentence =
            block_of(node) != block_of(index) && text.split_whitespace().count() > MAX_WORDS_IN_LABEL_BLOCK;
        if is_sentence || tree.self_and_ancestors(node).take(3).any(is_other) {
            break;
        }
        texts.insert(0, text);
    }

    let text = texts.join(" ");
    let after_last_date = text.rsplit(|c: char| c.is_ascii_digit()).next().unwrap_or_default();
    labels_in(&after_last_date.to_lowercase()).last().map_or(Label::Publication, |(_, label)| *label)
}

/// Removes each part of `text` from a label of an update up to the next label. `label` is in force at the start.
fn without_updates(text: &str, mut label: Label) -> String {
    let mut kept = Vec::new();
    let mut start = 0;
    for (position, next_label) in labels_in(text).into_iter().chain([(text.len(), Label::Update)]) {
        if label == Label::Publication {
            kept.push(&text[start..position]);
        }
        start = position;
        label = next_label;
    }
    kept.join(" | ")
}
