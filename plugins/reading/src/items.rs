//! Microdata and RDFa, read into the shape of JSON-LD so that one reader of schema.org serves all three.

use std::collections::HashMap;

use serde_json::{Map, Value};

use crate::tree::Tree;

/// Items inside items, deeper than any real page has.
const MAX_NESTING: usize = 8;
/// Nested properties and `itemref` repeat their text, so a page can ask for far more than it holds.
const MAX_WORK: usize = 4 << 20;

/// The attributes that begin an item, give its type and its id, and name a property.
pub struct Syntax([&'static str; 4]);

pub const MICRODATA: Syntax = Syntax(["itemscope", "itemtype", "itemid", "itemprop"]);
pub const RDFA: Syntax = Syntax(["typeof", "typeof", "about", "property"]);

/// Each item that is no property of another, with its place in the tree.
pub fn read(tree: &Tree, syntax: &Syntax) -> Vec<(usize, Value)> {
    let [scope, .., property] = syntax.0;
    let has_references = tree.iter().any(|node| node.attr("itemref").is_some());
    let named = (0..tree.len()).rev().filter(|_| has_references).filter_map(|at| Some((tree[at].attr("id")?, at)));
    let mut reader = Reader { tree, syntax, by_id: named.collect(), work: 0 };
    let is_item = |at: usize| tree[at].attr(scope).is_some();
    let is_top = |at: usize| names_of(tree, at, property).is_none() || !tree.upward(at).skip(1).any(is_item);
    (0..tree.len()).filter(|&at| is_item(at) && is_top(at)).map(|at| (at, reader.item(at, 0))).collect()
}

/// RDFa names a property that holds an item with `rel` too.
fn names_of<'a>(tree: &'a Tree, at: usize, property: &str) -> Option<&'a str> {
    let is_rdfa_link = |name: &&str| property == "property" && name.contains(':');
    tree[at].attr(property).or(tree[at].attr("rel").filter(is_rdfa_link))
}

struct Reader<'a> {
    tree: &'a Tree,
    syntax: &'a Syntax,
    by_id: HashMap<&'a str, usize>,
    work: usize,
}

impl Reader<'_> {
    fn item(&mut self, top: usize, nesting: usize) -> Value {
        let (tree, [scope, types, id, property]) = (self.tree, self.syntax.0);
        let mut item = Map::new();
        item.extend(tree[top].attr(types).map(|types| ("@type".to_owned(), types.split_whitespace().collect())));
        item.extend(tree[top].attr(id).map(|id| ("@id".to_owned(), id.into())));
        let references = tree[top].attr("itemref").unwrap_or_default().split_whitespace();
        let mut pending: Vec<usize> =
            tree.children(top).chain(references.filter_map(|id| self.by_id.get(id).copied())).collect();
        pending.reverse();
        while let Some(at) = pending.pop().filter(|_| self.work < MAX_WORK) {
            self.work += 1;
            let mut inner = Some(at).filter(|&at| tree[at].attr(scope).is_some());
            if let Some(names) = names_of(tree, at, property).filter(|_| nesting < MAX_NESTING && at != top) {
                if tree[at].attr(property).is_none() {
                    inner = inner.or_else(|| tree.children(at).find(|&child| tree[child].attr(scope).is_some()));
                }
                for name in names.split_whitespace().take(8) {
                    let value = match inner {
                        Some(inner) => self.item(inner, nesting + 1),
                        None => self.value(at).into(),
                    };
                    let name = name.rsplit(['/', ':', '#']).next().unwrap_or(name);
                    if let Value::Array(values) = item.entry(name).or_insert(Value::Array(Vec::new())) {
                        values.push(value);
                    }
                }
            }
            if inner.is_none() {
                pending.extend(tree.children(at).collect::<Vec<_>>().into_iter().rev());
            }
        }
        for value in item.values_mut() {
            if let Some([only]) = value.as_array_mut().map(Vec::as_mut_slice) {
                *value = only.take();
            }
        }
        item.into()
    }

    fn value(&mut self, at: usize) -> String {
        let node = &self.tree[at];
        let attribute = match &*node.tag {
            "a" | "area" | "link" => "href",
            "audio" | "embed" | "iframe" | "img" | "source" | "video" => "src",
            "data" | "input" | "meter" => "value",
            "time" => "datetime",
            _ => "resource",
        };
        let value = node.attr("content").or(node.attr(attribute)).map_or_else(|| self.tree.text(at), str::to_owned);
        self.work += value.len() + self.tree.span(at).len();
        value
    }
}
