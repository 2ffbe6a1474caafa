//! Counts the items of a document's lists. The file holds only each list's format, and not the items' numbers.

use std::collections::HashMap;

use super::xml::{self, Node};

/// The number of levels that a list has.
const LEVEL_COUNT: usize = 9;

/// What stands before a paragraph that is in a list.
#[derive(Clone, Copy, Default)]
pub enum Marker {
    /// A bullet.
    #[default]
    Bullet,
    /// A number or a letter, by its position in the count.
    Number(u32),
    /// Nothing. The paragraph is only indented like an item.
    Blank,
}

/// One list, whose items need not be next to each other.
struct List {
    /// The id of the definition that it uses. Lists with the same definition share a count.
    definition: u32,
    /// The marker of the first item at each level.
    first_markers: [Marker; LEVEL_COUNT],
    /// Whether each level starts again at this list's next item there.
    restarts: [bool; LEVEL_COUNT],
}

/// A document's lists, and how far each has counted.
#[derive(Default)]
pub struct Numbering {
    lists: HashMap<u32, List>,
    /// The last number at each level, by the id of a definition.
    counts: HashMap<u32, [Option<u32>; LEVEL_COUNT]>,
}

impl Numbering {
    /// Reads the part that defines the lists.
    pub fn read(root: Node) -> Self {
        let mut definitions = HashMap::new();
        for definition in xml::children(root, "abstractNum") {
            let mut markers = [Marker::default(); LEVEL_COUNT];
            for level in xml::children(definition, "lvl") {
                if let Some(index) = level_index(level) {
                    markers[index] = first_marker(level);
                }
            }
            definitions.extend(id_of(definition, "abstractNumId").map(|id| (id, markers)));
        }

        let mut lists = HashMap::new();
        for element in xml::children(root, "num") {
            let Some(definition) = xml::number(element, "abstractNumId") else { continue };
            let first_markers = definitions.get(&definition).copied().unwrap_or_default();
            let mut list = List { definition, first_markers, restarts: [false; LEVEL_COUNT] };
            for change in xml::children(element, "lvlOverride") {
                list.override_level(change);
            }
            lists.extend(id_of(element, "numId").map(|id| (id, list)));
        }
        Self { lists, counts: HashMap::new() }
    }

    /// Counts an item of a list, and returns its marker.
    pub fn next_marker(&mut self, list_id: u32, level: usize) -> Marker {
        let Some(list) = self.lists.get_mut(&list_id) else { return Marker::Bullet };
        let level = level.min(LEVEL_COUNT - 1);
        let counts = self.counts.entry(list.definition).or_default();
        counts[level + 1..].fill(None);

        let Marker::Number(start) = list.first_markers[level] else { return list.first_markers[level] };
        let restarts = std::mem::take(&mut list.restarts[level]);
        let number = counts[level].filter(|_| !restarts).map_or(start, |last| last.saturating_add(1));
        counts[level] = Some(number);
        Marker::Number(number)
    }
}

impl List {
    fn override_level(&mut self, change: Node) {
        let Some(index) = level_index(change) else { return };
        if let Some(level) = xml::child(change, "lvl") {
            self.first_markers[index] = first_marker(level);
        }
        if let Some(start) = xml::number(change, "startOverride")
            && let Marker::Number(first) = &mut self.first_markers[index]
        {
            *first = start;
            self.restarts[index] = true;
        }
    }
}

fn id_of(element: Node, attribute: &str) -> Option<u32> {
    xml::attribute(element, attribute)?.parse().ok()
}

fn level_index(element: Node) -> Option<usize> {
    xml::attribute(element, "ilvl")?.parse().ok().filter(|&index| index < LEVEL_COUNT)
}

fn first_marker(level: Node) -> Marker {
    let is_blank = xml::value(level, "lvlText").is_some_and(|text| text.trim().is_empty());
    match xml::value(level, "numFmt") {
        Some("none") => Marker::Blank,
        _ if is_blank => Marker::Blank,
        Some("bullet") => Marker::Bullet,
        _ => Marker::Number(xml::number(level, "start").unwrap_or(1)),
    }
}
