//! Puts variants that name their group together with it, so that they read as if the group had listed them.

use reading::graph::Graph;
use serde_json::Value;

/// An item that a page is about, with the items that say that they are its variants.
pub struct Group<'a> {
    /// The item. It is null if the variants give only its id.
    pub node: &'a Value,
    /// The variants, in the page's order.
    pub members: Vec<&'a Value>,
    /// The ids by which variants refer to the item.
    ids: Vec<String>,
}

/// Returns the groups that `subjects` form, in the order in which each first appears. Most have no members.
pub fn gather<'a>(graph: &Graph<'a>, subjects: &[&'a Value]) -> Vec<Group<'a>> {
    let mut groups: Vec<Group> = Vec::new();
    for &subject in subjects {
        let group = group_of_variant(graph, subject).unwrap_or_else(|| Group {
            node: subject,
            members: Vec::new(),
            ids: ids_of(graph, subject),
        });

        // Two items that merely share an id, with no variant between them, stay apart.
        let is_same = |known: &&mut Group| {
            let has_variants = !known.members.is_empty() || !group.members.is_empty();
            has_variants && known.ids.iter().any(|id| group.ids.contains(id))
        };
        match groups.iter_mut().find(is_same) {
            Some(known) => {
                if group.members.is_empty() || known.node.is_null() {
                    known.node = group.node;
                }
                known.members.extend(group.members);
                known.ids.extend(group.ids);
            }
            None => groups.push(group),
        }
    }
    groups
}

/// Returns the group that `variant` names, with that variant as its only member.
fn group_of_variant<'a>(graph: &Graph<'a>, variant: &'a Value) -> Option<Group<'a>> {
    let mut ids = Vec::from_iter(graph.text(variant, &["inProductGroupWithID"]));
    let mut node = &Value::Null;
    match graph.values(variant, "isVariantOf").next() {
        Some(Value::String(id)) => {
            ids.push(id.clone());
            node = graph.item(id).unwrap_or(node);
        }
        Some(group) => node = group,
        None => {}
    }

    ids.extend(ids_of(graph, node));
    if ids.is_empty() {
        ids.push(graph.text(node, &["name"])?);
    }
    Some(Group { node, members: vec![variant], ids })
}

fn ids_of<'a>(graph: &Graph<'a>, group: &'a Value) -> Vec<String> {
    ["@id", "productGroupID"].into_iter().filter_map(|name| graph.text(group, &[name])).collect()
}
