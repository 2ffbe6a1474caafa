//! Copies a part of a [`Dom`] into flat lists, which can be handed to a plugin in one call.

use std::collections::HashSet;

use super::tag::Tag;
use super::tree::{Dom, NodeData, NodeId};

/// An element and its descendants, as the WIT record `flat-tree` describes them. Comments are left out, and texts with
/// no element between them are joined.
#[derive(Debug, Default)]
pub struct FlatTree {
    /// The strings of all the nodes, end to end.
    pub strings: String,
    /// Where each string starts, and then where the last one ends.
    pub offsets: Vec<u32>,
    /// The index of each node's first string, and then the number of strings.
    pub first_strings: Vec<u32>,
    /// For each node, the index after that of its last descendant.
    pub ends: Vec<u32>,
}

/// An element whose children are being copied.
struct OpenElement {
    /// The element's index in the flat tree.
    index: usize,
    next_child: Option<NodeId>,
}

impl Dom {
    /// Copies an element and its descendants. Those with a tag name in `leave_empty` are copied without their contents.
    pub fn flatten(&self, root: NodeId, leave_empty: &[String]) -> FlatTree {
        let is_left_empty = self.tag_matcher(leave_empty);
        let first_child = |id| if is_left_empty(id) { None } else { self.node(id).first_child };
        let mut tree = FlatTree::default();
        if root == self.root() {
            tree.offsets.reserve(2 * (self.nodes.len() + self.attributes.len()));
            tree.strings.reserve(self.strings.len());
        }
        let mut open = vec![OpenElement { index: tree.push_element(self, root), next_child: first_child(root) }];
        let mut follows_text = false;

        while let Some(parent) = open.last_mut() {
            let Some(id) = parent.next_child else {
                tree.ends[parent.index] = tree.ends.len() as u32;
                open.pop();
                follows_text = false;
                continue;
            };
            parent.next_child = self.node(id).next;

            match self.node(id).data {
                NodeData::Element(_) => {
                    open.push(OpenElement { index: tree.push_element(self, id), next_child: first_child(id) });
                    follows_text = false;
                }
                NodeData::Text(text) => {
                    tree.push_text(self.string(text), follows_text);
                    follows_text = true;
                }
                NodeData::Comment(_) | NodeData::Container => {}
            }
        }

        tree.first_strings.push(tree.offsets.len() as u32);
        tree.offsets.push(tree.strings.len() as u32);
        tree
    }

    /// Returns a test of whether an element has one of these tag names. Its cost does not depend on their number.
    fn tag_matcher(&self, names: &[String]) -> impl Fn(NodeId) -> bool {
        let mut is_listed = [false; Tag::COUNT];
        for name in names {
            is_listed[Tag::from_name(name) as usize] = true;
        }
        let names: HashSet<&str> = names.iter().map(String::as_str).collect();

        move |id| {
            let Some(element) = self.element(id) else { return false };
            is_listed[element.tag as usize] && (element.tag != Tag::Other || names.contains(self.tag(id)))
        }
    }
}

impl FlatTree {
    /// Adds an element, and returns its index.
    fn push_element(&mut self, dom: &Dom, id: NodeId) -> usize {
        self.push_node(dom.tag(id));
        for (name, value) in dom.attributes(id) {
            self.push_string(name);
            self.push_string(value);
        }
        self.ends.len() - 1
    }

    /// Adds a text node, or extends the last node if `follows_text` says that it is a text with the same parent.
    fn push_text(&mut self, text: &str, follows_text: bool) {
        if follows_text {
            self.strings.push_str(text);
        } else {
            self.push_node("");
            self.push_string(text);
        }
    }

    /// Adds a node that has no descendants yet.
    fn push_node(&mut self, tag: &str) {
        self.first_strings.push(self.offsets.len() as u32);
        self.ends.push(self.ends.len() as u32 + 1);
        self.push_string(tag);
    }

    fn push_string(&mut self, text: &str) {
        self.offsets.push(self.strings.len() as u32);
        self.strings.push_str(text);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Describes each node as its strings and its end.
    fn describe(tree: &FlatTree) -> Vec<String> {
        let string = |index: u32| {
            &tree.strings[tree.offsets[index as usize] as usize..tree.offsets[index as usize + 1] as usize]
        };
        let mut lines = Vec::new();
        for (bounds, end) in tree.first_strings.windows(2).zip(&tree.ends) {
            let strings: Vec<&str> = (bounds[0]..bounds[1]).map(string).collect();
            lines.push(format!("{} {end}", strings.join("|")));
        }
        lines
    }

    #[test]
    fn a_flat_tree_lists_elements_and_joined_texts_in_document_order() {
        let html = "<div id=a>é<!--c-->&amp;<b>x</b>y<style>p{}</style><x-a k=1 l>z</x-a><x-b>w</x-b></div>after";
        let dom = Dom::parse(html).unwrap();
        let div = dom.elements(None).find(|&id| dom.tag(id) == "div").unwrap();

        let tree = dom.flatten(div, &["style".to_owned(), "x-a".to_owned()]);

        let expected = ["div|id|a 9", "|é& 2", "b 4", "|x 4", "|y 5", "style 6", "x-a|k|1|l| 7", "x-b 9", "|w 9"];
        assert_eq!(describe(&tree), expected);
    }
}
