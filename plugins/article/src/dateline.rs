//! Tells the date on which an article was published from that of an update, where a page shows both.

use reading::tree::{Node, Tree};

/// How words start that introduce the date of an update, in lower case.
#[rustfmt::skip]
const UPDATE_WORDS: [&str; 21] = [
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
/// It is within this many bytes of the date.
const MAX_BYTES_TO_LABEL: usize = 40;

/// Returns the text of an element that may show a date, without what it says about updates.
pub fn publication_text(tree: &Tree, index: usize) -> String {
    let label = label_before(tree, index);
    let text = tree.text_without(index, |inner| is_marked_as_update(&tree[inner])).to_lowercase();
    let Some(datetime) = tree[index].attr("datetime") else { return without_updates(&text, label) };

    // The attribute stands for the first date in the text, to which the words before the first digit apply.
    let lead_in = text.split(|c: char| c.is_ascii_digit()).next().unwrap_or_default();
    let is_update = labels_in(lead_in).last().map_or(label, |(_, label)| *label) == Label::Update;
    if is_update { String::new() } else { datetime.to_owned() }
}

/// Returns whether the element's names say that it is about an update, and not about the publication as well.
pub fn is_marked_as_update(node: &Node) -> bool {
    let names = ["class", "itemprop"].map(|name| node.attr(name).unwrap_or_default()).join(" ").to_ascii_lowercase();
    (names.contains("update") || names.contains("modified")) && !names.contains("publish")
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
            labels.extend(text.match_indices(word).map(|(position, _)| (position, label)));
        }
    }
    labels.sort_by_key(|(position, _)| *position);
    labels
}

/// Returns the label that comes shortly before an element, with no other date between the two.
fn label_before(tree: &Tree, index: usize) -> Label {
    // A headline such as "Rules updated" is no label.
    let is_outside_heading =
        |&node: &usize| !tree.self_and_ancestors(node).take(3).any(|outer| matches!(tree[outer].tag, "h1" | "h2"));
    let nodes = (0..index).rev().take(MAX_NODES_TO_LABEL).take_while(is_outside_heading);
    let mut texts: Vec<&str> = nodes.filter(|&node| tree[node].is_text()).map(|node| tree[node].text.trim()).collect();
    texts.reverse();

    let text = texts.join(" ");
    let nearby = &text[text.ceil_char_boundary(text.len().saturating_sub(MAX_BYTES_TO_LABEL))..];
    let after_last_date = nearby.rsplit(|c: char| c.is_ascii_digit()).next().unwrap_or_default();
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
