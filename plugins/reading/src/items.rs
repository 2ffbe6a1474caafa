//! Reads Microdata and RDFa into the form of JSON-LD, so that the same schema.org code serves all three syntaxes.

use std::collections::HashMap;

use serde_json::{Map, Value};

use crate::graph::local_name;
use crate::tree::{Node, Tree};

/// An item that is nested this deeply gets no properties. Real pages do not reach this depth.
const MAX_NESTING: usize = 8;

/// The limit on the nodes visited plus the bytes copied for one page. Nested properties and `itemref` repeat their
/// text, so a page can describe far more data than its own size.
const MAX_WORK: usize = 4 << 20;

/// One element can give its value to several properties, up to this many.
const MAX_NAMES_PER_ELEMENT: usize = 8;

/// The attributes with which a syntax marks up items.
pub struct Syntax {
    /// This attribute starts an item.
    scope_attribute: &'static str,
    /// This attribute lists the item's types.
    type_attribute: &'static str,
    /// This attribute gives the item's id.
    id_attribute: &'static str,
    /// This attribute names the properties that an element is the value of.
    property_attribute: &'static str,
    /// Whether a prefixed `rel`, such as `rel="schema:offers"`, also names a property.
    uses_rel: bool,
}

/// The attributes of HTML Microdata.
pub const MICRODATA: Syntax = Syntax {
    scope_attribute: "itemscope",
    type_attribute: "itemtype",
    id_attribute: "itemid",
    property_attribute: "itemprop",
    uses_rel: false,
};

/// The attributes of RDFa.
pub const RDFA: Syntax = Syntax {
    scope_attribute: "typeof",
    type_attribute: "typeof",
    id_attribute: "about",
    property_attribute: "property",
    uses_rel: true,
};

impl Syntax {
    fn starts_item(&self, node: &Node) -> bool {
        node.attr(self.scope_attribute).is_some()
    }

    /// Returns the space-separated names of the properties that the element is the value of.
    fn property_names<'a>(&self, node: &'a Node<'a>) -> Option<&'a str> {
        let names = node.attr(self.property_attribute);
        if names.is_none() && self.uses_rel {
            return node.attr("rel").filter(|rel| rel.contains(':'));
        }
        names
    }
}

/// Returns each item that is not a property of another item, with the index of its element.
pub fn read(tree: &Tree, syntax: &Syntax) -> Vec<(usize, Value)> {
    let mut reader = ItemReader { tree, syntax, elements_by_id: index_ids(tree), work: 0 };
    let mut items = Vec::new();
    for (index, node) in tree.iter().enumerate() {
        if !syntax.starts_item(node) {
            continue;
        }
        let is_property = syntax.property_names(node).is_some()
            && tree.self_and_ancestors(index).skip(1).any(|ancestor| syntax.starts_item(&tree[ancestor]));
        if !is_property {
            items.push((index, reader.read_item(index, 0)));
        }
    }
    items
}

/// Maps each `id` to the first element that has it. Only `itemref` needs the map, so it is empty on most pages.
fn index_ids<'a>(tree: &Tree<'a>) -> HashMap<&'a str, usize> {
    let mut elements_by_id = HashMap::new();
    if tree.iter().any(|node| node.attr("itemref").is_some()) {
        for (index, node) in tree.iter().enumerate() {
            if let Some(id) = node.attr("id") {
                elements_by_id.entry(id).or_insert(index);
            }
        }
    }
    elements_by_id
}

/// Reads the items of one page in one syntax.
struct ItemReader<'a> {
    tree: &'a Tree<'a>,
    syntax: &'a Syntax,
    elements_by_id: HashMap<&'a str, usize>,
    /// The work done so far, which is limited by [`MAX_WORK`].
    work: usize,
}

impl ItemReader<'_> {
    /// Reads the item that starts at the element `root` and is inside `nesting` other items.
    fn read_item(&mut self, root: usize, nesting: usize) -> Value {
        let tree = self.tree;
        let mut item = Map::new();
        if let Some(types) = tree[root].attr(self.syntax.type_attribute) {
            item.insert("@type".to_owned(), types.split_whitespace().collect());
        }
        if let Some(id) = tree[root].attr(self.syntax.id_attribute) {
            item.insert("@id".to_owned(), id.into());
        }

        // Nodes are pushed in reverse, so that they are popped in document order.
        let mut stack = self.children_and_references(root);
        stack.reverse();
        while let Some(index) = stack.pop() {
            if self.work >= MAX_WORK {
                break;
            }
            self.work += 1;

            let mut holds_item = self.syntax.starts_item(&tree[index]);
            // An `itemref` can lead back to the item's own element, which is not a property of itself.
            if let Some(names) = self.syntax.property_names(&tree[index])
                && nesting < MAX_NESTING
                && index != root
            {
                let nested_item = self.find_nested_item(index);
                holds_item = nested_item.is_some();
                for name in names.split_whitespace().take(MAX_NAMES_PER_ELEMENT) {
                    let value = match nested_item {
                        Some(nested_root) => self.read_item(nested_root, nesting + 1),
                        None => self.read_text_value(index).into(),
                    };
                    add_property(&mut item, local_name(name), value);
                }
            }

            // The properties inside another item belong to that item.
            if !holds_item {
                let first_child = stack.len();
                stack.extend(tree.children(index));
                stack[first_child..].reverse();
            }
        }

        unwrap_single_values(&mut item);
        item.into()
    }

    /// Returns the children of an item's element, followed by the elements that its `itemref` names.
    fn children_and_references(&self, root: usize) -> Vec<usize> {
        let ids = self.tree[root].attr("itemref").unwrap_or_default().split_whitespace();
        let referenced = ids.filter_map(|id| self.elements_by_id.get(id).copied());
        self.tree.children(root).chain(referenced).collect()
    }

    /// Returns the element of the item that is the value of the property at `index`, or `None` if the value is text.
    fn find_nested_item(&self, index: usize) -> Option<usize> {
        let node = &self.tree[index];
        if self.syntax.starts_item(node) {
            return Some(index);
        }
        if node.attr(self.syntax.property_attribute).is_some() {
            return None;
        }
        // A property that is named by `rel` may have its item on a child.
        self.tree.children(index).find(|&child| self.syntax.starts_item(&self.tree[child]))
    }

    /// Returns a property's value: the element's `content`, or else the usual attribute for its tag, or else its text.
    fn read_text_value(&mut self, index: usize) -> String {
        let node = &self.tree[index];
        let value_attribute = match node.tag {
            "a" | "area" | "link" => "href",
            "audio" | "embed" | "iframe" | "img" | "source" | "video" => "src",
            "data" | "input" | "meter" => "value",
            "time" => "datetime",
            _ => "resource",
        };
        let value = match node.attr("content").or(node.attr(value_attribute)) {
            Some(value) => value.to_owned(),
            None => self.tree.text(index),
        };
        self.work += value.len() + self.tree.span(index).len();
        value
    }
}

/// Appends `value` to the list of values of the property `name`.
fn add_property(item: &mut Map<String, Value>, name: &str, value: Value) {
    if let Value::Array(values) = item.entry(name).or_insert(Value::Array(Vec::new())) {
        values.push(value);
    }
}

/// Replaces each list of one value with that value, as JSON-LD is usually written.
fn unwrap_single_values(item: &mut Map<String, Value>) {
    for value in item.values_mut() {
        if let Some([only]) = value.as_array_mut().map(Vec::as_mut_slice) {
            *value = only.take();
        }
    }
}
