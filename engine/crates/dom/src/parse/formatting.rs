//! The repair of misnested formatting elements. In `<b>1<p>2</b>3` and in `<p><b>1<p>2`, the `b` element is copied, so
//! that the same text is bold as the author meant and the elements still form a tree.

use super::builder::{Builder, Place};
use super::open_elements::{OpenElement, Scope};
use super::token::Token;
use crate::tag::Tag;
use crate::tree::{NodeId, Span};

/// The list of active formatting elements holds at most this many that are alike.
const MAX_IDENTICAL_ELEMENTS: usize = 3;
/// One end tag is moved past at most this many blocks.
const MAX_BLOCKS_PER_END_TAG: usize = 8;
/// At most this many other formatting elements are copied for each of those blocks.
const MAX_COPIES_PER_BLOCK: usize = 3;

impl Builder {
    /// Opens a formatting element, and adds it to the list of active ones.
    pub fn open_formatting_element(&mut self, token: Token) {
        let with_same_tag = || self.active_formatting().filter(|(_, element)| element.tag == token.tag);
        if with_same_tag().count() >= MAX_IDENTICAL_ELEMENTS {
            let mut identical =
                with_same_tag().filter(|(_, element)| self.has_attributes(element.id, token.attributes));
            let earliest = identical.nth(MAX_IDENTICAL_ELEMENTS - 1);
            drop(identical);
            if let Some((index, _)) = earliest {
                self.formatting.remove(index);
            }
        }

        let id = self.open_element(token);
        self.formatting.push(Some(OpenElement::html(id, token.tag)));
    }

    /// Opens copies of the active formatting elements that were closed along with some other element.
    #[inline]
    pub fn reopen_formatting_elements(&mut self) {
        let is_closed =
            |entry: &&Option<OpenElement>| entry.is_some_and(|element| self.open.position(element.id).is_none());
        let closed_count = self.formatting.iter().rev().take_while(is_closed).count();
        if closed_count > 0 {
            self.reopen_from(self.formatting.len() - closed_count);
        }
    }

    fn reopen_from(&mut self, first_index: usize) {
        for index in first_index..self.formatting.len() {
            let Some(original) = self.formatting[index] else { continue };
            let copy = self.copy_element(original);
            self.insert_node(copy.id);
            self.open.push(copy);
            self.formatting[index] = Some(copy);
        }
    }

    /// Keeps the formatting elements that are active now from applying inside the element that has just been opened.
    pub fn add_formatting_marker(&mut self) {
        self.formatting.push(None);
    }

    /// Drops the last marker, and the formatting elements that came after it.
    pub fn clear_formatting_to_marker(&mut self) {
        while let Some(Some(_)) = self.formatting.pop() {}
    }

    /// Closes the active `a` element, if there is one. Links do not nest.
    pub fn close_active_link(&mut self) {
        let Some((_, link)) = self.find_active_formatting(Tag::A) else { return };
        self.close_formatting_element(Tag::A);
        self.remove_formatting_entry(link.id);
        self.open.remove(link.id);
    }

    /// Handles the end tag of a formatting element. The standard calls this the adoption agency algorithm.
    pub fn close_formatting_element(&mut self, tag: Tag) {
        let current = self.open.current();
        if current.tag == tag && self.formatting_index(current.id).is_none() {
            self.open.pop();
            return;
        }

        for _ in 0..MAX_BLOCKS_PER_END_TAG {
            let Some((list_index, element)) = self.find_active_formatting(tag) else {
                return self.close_ordinary_element(tag, Span::default());
            };
            let Some(stack_index) = self.open.position(element.id) else {
                self.formatting.remove(list_index);
                return;
            };
            if !self.open.any_in_scope(Scope::Default, |open| open.id == element.id) {
                return;
            }
            let Some(distance) = self.open[stack_index..].iter().position(|open| open.tag.is_special()) else {
                self.open.truncate(stack_index);
                self.formatting.remove(list_index);
                return;
            };
            self.move_block_out(stack_index, stack_index + distance);
        }
    }

    /// Moves an open block out of the formatting element that is being closed, and wraps the block's contents in a copy
    /// of that element. Both are given by their indices in the stack.
    fn move_block_out(&mut self, element_index: usize, block_index: usize) {
        let element = self.open[element_index];
        let block = self.open[block_index];

        // The formatting elements between the two go on applying to the block, so it is wrapped in copies of them.
        let mut moved = block.id;
        let mut innermost_copy = None;
        for (visited, index) in (element_index + 1..block_index).rev().enumerate() {
            let between = self.open[index];
            if visited >= MAX_COPIES_PER_BLOCK {
                self.remove_formatting_entry(between.id);
            }
            let Some(list_index) = self.formatting_index(between.id) else {
                self.open.remove_at(index);
                continue;
            };

            let copy = self.copy_element(between);
            self.open.replace_with_copy(index, copy.id);
            self.formatting[list_index] = Some(copy);
            innermost_copy.get_or_insert(copy.id);
            self.dom.detach(moved);
            self.dom.insert(copy.id, None, moved);
            moved = copy.id;
        }
        self.dom.detach(moved);
        let Place { parent, before } = self.place_in(self.open[element_index - 1]);
        self.dom.insert(parent, before, moved);

        let copy = self.copy_element(element);
        self.dom.move_children(block.id, copy.id);
        self.dom.insert(block.id, None, copy.id);

        if let Some(index) = self.formatting_index(innermost_copy.unwrap_or(element.id)) {
            self.formatting.insert(index + 1, Some(copy));
        }
        self.remove_formatting_entry(element.id);
        self.open.remove_at(element_index);
        if let Some(index) = self.open.position(block.id) {
            self.open.insert(index + 1, copy);
        }
    }

    /// Returns the formatting elements after the last marker with their indices in the list, the latest first.
    fn active_formatting(&self) -> impl Iterator<Item = (usize, OpenElement)> {
        self.formatting.iter().enumerate().rev().map_while(|(index, entry)| Some((index, (*entry)?)))
    }

    fn find_active_formatting(&self, tag: Tag) -> Option<(usize, OpenElement)> {
        self.active_formatting().find(|(_, element)| element.tag == tag)
    }

    fn formatting_index(&self, id: NodeId) -> Option<usize> {
        self.formatting.iter().rposition(|entry| entry.is_some_and(|element| element.id == id))
    }

    fn remove_formatting_entry(&mut self, id: NodeId) {
        if let Some(index) = self.formatting_index(id) {
            self.formatting.remove(index);
        }
    }

    /// Creates an element with the tag and the attributes of `original`, and no parent.
    fn copy_element(&mut self, original: OpenElement) -> OpenElement {
        self.limits.count_copy(self.dom.attributes_of(original.id));
        let element = *self.dom.element(original.id).expect("only elements are ever open");
        OpenElement { id: self.dom.add_element(element), ..original }
    }

    /// Returns whether an element has exactly the attributes in `wanted`, in any order.
    fn has_attributes(&self, id: NodeId, wanted: Span) -> bool {
        if self.dom.attributes_of(id).len() != wanted.len() {
            return false;
        }
        let mut actual: Vec<(&str, &str)> = self.dom.attributes(id).collect();
        actual.sort_unstable();
        self.dom.attributes[wanted.range()].iter().all(|attribute| {
            let pair = (self.dom.string(attribute.name), self.dom.string(attribute.value));
            actual.binary_search(&pair).is_ok()
        })
    }
}
