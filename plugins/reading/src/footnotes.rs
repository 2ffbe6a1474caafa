//! Finds the footnotes that some part of a page refers to. The notes themselves may be anywhere after their references.

use std::collections::{HashMap, HashSet, VecDeque};

use crate::tree::{Node, Tree};

/// A link with more bytes of text is no footnote's mark.
const MAX_MARK_BYTES: usize = 12;
/// A link with more nodes is no footnote's mark.
const MAX_MARK_NODES: usize = 10;
/// A larger element is a section, and not one note.
const MAX_NOTE_NODES: usize = 400;
/// Parts of the ids, classes and roles that notes have.
const NOTE_WORDS: [&str; 4] = ["note", "fn", "ftn", "cite"];
/// Class names of the element that holds all the notes.
const SECTION_CLASSES: [&str; 4] = ["footnotes", "endnotes", "footnote-list", "wp-block-footnotes"];
/// That element starts within this many nodes of the end of the text.
const MAX_NODES_TO_SECTION: usize = 100;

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
        let mut targets = None;
        let mut labels = HashSet::new();
        // A note may refer to further notes, so each is searched in its turn.
        let mut scopes = VecDeque::from([root]);
        while let Some(scope) = scopes.pop_front() {
            for link in tree.span(scope) {
                let Some(id) = referenced_id(tree, link, url) else { continue };
                if scope == root && tree.self_and_ancestors(link).take_while(|&outer| outer > root).any(is_excluded) {
                    continue;
                }
                let note = targets.get_or_insert_with(|| Targets::new(tree)).note_for(id);
                let Some(element) = note.filter(|&element| element > link) else { continue };

                let next_position = footnotes.notes.len();
                let position = *footnotes.by_element.entry(element).or_insert(next_position);
                if position == next_position {
                    let mark = tree.text(link).replace(|c: char| !c.is_ascii_alphanumeric(), "");
                    let is_usable = !mark.is_empty() && labels.insert(mark.to_ascii_lowercase());
                    let label = if is_usable { mark } else { format!("note-{}", position + 1) };
                    footnotes.notes.push(Note { element, label });
                    scopes.push_back(element);
                }
                footnotes.by_reference.insert(link, position);
            }
        }
        footnotes
    }

    /// Returns whether the element holds one of the notes, or is the term that labels one in a definition list.
    pub fn is_note(&self, tree: &Tree, index: usize) -> bool {
        !self.notes.is_empty() && self.by_element.contains_key(&definition_of(tree, index).unwrap_or(index))
    }

    /// Returns whether an element inside a note is the note's own mark, or a link back to the text.
    pub fn is_mark_or_backlink(&self, tree: &Tree, index: usize) -> bool {
        let node = &tree[index];
        if node.attr("role") == Some("doc-backlink") || node.has_class(&["backrefs", "mw-cite-backlink"]) {
            return true;
        }
        let is_link_within_page =
            node.tag == "a" && node.attr("href").is_none_or(|href| href.contains('#') && !href.contains("//"));
        let is_label = node.classes().any(|class| class.ends_with("label"));
        let is_sign = || tree.span(index).len() <= MAX_MARK_NODES && is_short_sign(&tree.text(index));
        (is_link_within_page || is_label) && self.label_for(index).is_none() && is_sign()
    }

    /// Returns whether an element has no text but that of the notes, and a heading.
    pub fn covers(&self, tree: &Tree, index: usize) -> bool {
        self.is_note(tree, index) || self.text_outside_notes(tree, index).is_empty()
    }

    /// Returns an element's text without the notes in it, their marks and any heading.
    pub fn text_outside_notes(&self, tree: &Tree, index: usize) -> String {
        tree.text_without(index, |inner| {
            self.is_note(tree, inner) || self.is_mark_or_backlink(tree, inner) || tree[inner].heading_level().is_some()
        })
    }

    /// Returns the label of the note that a link refers to, if it refers to one.
    pub fn label_for(&self, link: usize) -> Option<&str> {
        Some(&self.notes[*self.by_reference.get(&link)?].label)
    }
}

/// Returns the list of notes that comes soon after the element at `index`, if there is one.
pub fn section_after(tree: &Tree, index: usize) -> Option<usize> {
    let is_section = |&other: &usize| {
        let node = &tree[other];
        node.attr("role") == Some("doc-endnotes") || (node.is_block() && node.has_class(&SECTION_CLASSES))
    };
    (tree[index].end..tree.len())
        .take(MAX_NODES_TO_SECTION)
        .find(is_section)
        .filter(|&section| !tree[section].is_hidden())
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
    let text = tree.text(index);
    // A mark on the line is a number or a sign, and not a word such as the name of a function.
    let is_mark_on_line = (mentions_note(link) || id.contains("ftn")) && is_short_sign(&text);
    ((is_raised && text.len() <= MAX_MARK_BYTES) || is_mark_on_line).then_some(id)
}

fn mentions_note(node: &Node) -> bool {
    let mut names = ["id", "name", "class", "role", "rel", "epub:type"].into_iter().filter_map(|name| node.attr(name));
    names.any(|name| NOTE_WORDS.iter().any(|word| name.to_ascii_lowercase().contains(word)))
}

/// The elements that links can point to.
struct Targets<'a> {
    tree: &'a Tree<'a>,
    by_id: HashMap<&'a str, usize>,
    /// The results of [`note_element`] so far, by target.
    notes: HashMap<usize, Option<usize>>,
}

impl<'a> Targets<'a> {
    fn new(tree: &'a Tree<'a>) -> Self {
        let mut by_id = HashMap::new();
        for (index, node) in tree.iter().enumerate() {
            let name = if node.tag == "a" { node.attr("name") } else { None };
            for id in node.attr("id").into_iter().chain(name) {
                by_id.entry(id).or_insert(index);
            }
        }
        Self { tree, by_id, notes: HashMap::new() }
    }

    /// Returns the element of the note that a fragment points to.
    fn note_for(&mut self, fragment: &str) -> Option<usize> {
        let decoded = percent_encoding::percent_decode_str(fragment).decode_utf8_lossy();
        let target = *self.by_id.get(fragment).or_else(|| self.by_id.get(&*decoded))?;
        *self.notes.entry(target).or_insert_with(|| note_element(self.tree, target))
    }
}

/// Returns the `<dd>` that follows an element, if that is a `<dt>`.
fn definition_of(tree: &Tree, term: usize) -> Option<usize> {
    let mut following = (tree[term].end..tree.len()).take(2);
    if tree[term].tag == "dt" { following.find(|&next| tree[next].tag == "dd") } else { None }
}

/// Returns the note that a link's target is, or whose mark it is.
fn note_element(tree: &Tree, target: usize) -> Option<usize> {
    let element = tree.self_and_ancestors(target).find(|&index| tree[index].is_block())?;
    let is_note = tree[element].tag == "li"
        || [target, element, tree[element].parent].iter().any(|&index| mentions_note(&tree[index]));
    if !is_note || tree.span(element).len() > MAX_NOTE_NODES || tree[element].heading_level().is_some() {
        return None;
    }

    if let Some(definition) = definition_of(tree, element) {
        return (tree.span(definition).len() <= MAX_NOTE_NODES).then_some(definition);
    }

    // A mark that does not start its block is one of several there, and its note has no element of its own.
    let starts_block = (element..target).all(|index| tree[index].text.trim().is_empty());
    let has_other_marks = || (tree[target].end..tree[element].end).any(|index| tree[index].tag == "br");
    let is_whole = element == target || (starts_block && !has_other_marks());
    // In a table, the mark has a block to itself.
    (is_whole && !is_short_sign(&tree.text(element))).then_some(element)
}
