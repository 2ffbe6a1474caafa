//! Finds the footnotes that some part of a page refers to. The notes themselves may be anywhere after their references.

use std::collections::{HashMap, HashSet};

use crate::tree::{Node, Tree};

/// A link with more bytes of text is no footnote's mark.
const MAX_MARK_BYTES: usize = 12;
/// A link with more nodes is no footnote's mark.
const MAX_MARK_NODES: usize = 10;
/// A larger element is a section, and not one note.
const MAX_NOTE_NODES: usize = 400;
/// Parts of the ids, classes and roles that notes have.
const NOTE_WORDS: [&str; 4] = ["note", "fn", "ftn", "cite"];

/// One footnote.
pub struct Note {
    /// The index of the element that holds the note.
    pub element: usize,
    /// The note's mark, such as `1`. It is made of letters, digits and hyphens, and no other note has it.
    pub label: String,
}

/// The footnotes of a text, and the links that refer to them.
#[derive(Default)]
pub struct Footnotes {
    /// The notes, in the order in which they are first referred to.
    pub notes: Vec<Note>,
    /// The position in `notes` of each note, by the index of its element.
    by_element: HashMap<usize, usize>,
    /// The position in `notes` of each reference's note, by the index of the link.
    by_reference: HashMap<usize, usize>,
}

impl Footnotes {
    /// Finds the notes that are referred to inside `root`, on the page at `url`. A reference counts unless
    /// `is_excluded` accepts it or an element around it.
    pub fn find(tree: &Tree, root: usize, url: &str, is_excluded: &dyn Fn(usize) -> bool) -> Self {
        let mut footnotes = Self::default();
        let mut elements_by_id = None;
        let mut labels = HashSet::new();
        for link in tree.span(root) {
            let Some(id) = referenced_id(tree, link, url) else { continue };
            let around = || tree.self_and_ancestors(link).take_while(|&ancestor| ancestor > root);
            if around().any(is_excluded) {
                continue;
            }
            let Some(&target) = elements_by_id.get_or_insert_with(|| index_ids(tree)).get(id) else { continue };
            let Some(element) = note_element(tree, target).filter(|&element| element > link) else { continue };

            let next_position = footnotes.notes.len();
            let position = *footnotes.by_element.entry(element).or_insert(next_position);
            if position == next_position {
                let mark = tree.text(link).replace(|c: char| !c.is_ascii_alphanumeric(), "");
                let is_usable = !mark.is_empty() && labels.insert(mark.to_ascii_lowercase());
                let label = if is_usable { mark } else { format!("note-{}", position + 1) };
                footnotes.notes.push(Note { element, label });
            }
            footnotes.by_reference.insert(link, position);
        }
        footnotes
    }

    /// Returns whether the element holds one of the notes.
    pub fn is_note(&self, index: usize) -> bool {
        !self.notes.is_empty() && self.by_element.contains_key(&index)
    }

    /// Returns the label of the note that a link refers to, if it refers to one.
    pub fn label_for(&self, link: usize) -> Option<&str> {
        Some(&self.notes[*self.by_reference.get(&link)?].label)
    }
}

/// Returns whether an element inside a note is the note's own mark, or a link back to the text.
pub fn is_mark_or_backlink(tree: &Tree, index: usize) -> bool {
    let node = &tree[index];
    if node.attr("role") == Some("doc-backlink") || node.has_class(&["label", "backrefs", "mw-cite-backlink"]) {
        return true;
    }
    let is_within_page = node.attr("href").is_none_or(|href| href.contains('#'));
    let is_sign = || tree.span(index).len() <= MAX_MARK_NODES && is_short_sign(&tree.text(index));
    node.tag == "a" && is_within_page && is_sign()
}

fn is_short_sign(text: &str) -> bool {
    text.len() <= MAX_MARK_BYTES && !text.contains(char::is_alphabetic)
}

/// Returns the id that the element points to, if it is a link that looks like a footnote's mark.
fn referenced_id<'a>(tree: &Tree<'a>, index: usize, url: &str) -> Option<&'a str> {
    let link = &tree[index];
    if link.tag != "a" || tree.span(index).len() > MAX_MARK_NODES {
        return None;
    }
    let (address, id) = link.attr("href")?.split_once('#')?;
    if !url.ends_with(address) {
        return None;
    }

    let is_raised = tree[link.parent].tag == "sup" || tree[tree.span(index)].iter().any(|node| node.tag == "sup");
    let is_mark = (is_raised || mentions_note(link) || id.contains("ftn")) && tree.text(index).len() <= MAX_MARK_BYTES;
    is_mark.then_some(id)
}

fn mentions_note(node: &Node) -> bool {
    let mut names = ["id", "name", "class", "role", "rel", "epub:type"].into_iter().filter_map(|name| node.attr(name));
    names.any(|name| NOTE_WORDS.iter().any(|word| name.to_ascii_lowercase().contains(word)))
}

fn index_ids<'a>(tree: &Tree<'a>) -> HashMap<&'a str, usize> {
    let mut elements = HashMap::new();
    for (index, node) in tree.iter().enumerate() {
        let name = if node.tag == "a" { node.attr("name") } else { None };
        for id in node.attr("id").into_iter().chain(name) {
            elements.entry(id).or_insert(index);
        }
    }
    elements
}

/// Returns the note that a link's target is, or whose mark it is.
fn note_element(tree: &Tree, target: usize) -> Option<usize> {
    let element = tree.self_and_ancestors(target).find(|&index| tree[index].is_block())?;
    let is_note = tree[element].tag == "li" || mentions_note(&tree[element]) || mentions_note(&tree[target]);
    if !is_note || tree.span(element).len() > MAX_NOTE_NODES || tree[element].heading_level().is_some() {
        return None;
    }

    // A mark that does not start its block is one of several there, and its note has no element of its own.
    let starts_block = (element..target).all(|index| tree[index].text.trim().is_empty());
    let has_other_marks = || (tree[target].end..tree[element].end).any(|index| tree[index].tag == "br");
    let is_whole = element == target || (starts_block && !has_other_marks());
    // In a definition list or a table, the mark has a block to itself.
    (is_whole && !is_short_sign(&tree.text(element))).then_some(element)
}
