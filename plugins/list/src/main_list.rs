//! Finds the page's main list.
//!
//! Links that have the same place in the markup form a *column*, such as the titles of some products, or their brands.
//! Each link's *row* is the largest element that holds no other link of its column. The column with the most rows, the
//! fullest rows and the most prominent links is the main list.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use reading::tree::{Node, ROOT, Tree};

use crate::links::Link;
use crate::outline::{Outline, Region, TITLE};

/// A column that scores less is a menu or some links in a text, and the page has no list.
const MIN_SCORE: f64 = 6.0;
/// A column's score grows with this power of its number of rows, so that many bare links do not outweigh full rows.
const ROW_COUNT_EXPONENT: f64 = 0.7;
/// More text than this does not make a row any more likely to be an item.
const MAX_COUNTED_TEXT: u32 = 160;
/// A link with this much text is as likely to be a title as any longer one.
const TITLE_LENGTH: u32 = 40;
/// If a line has at most this many links, each has a role of its own, such as title and author.
const MAX_LINKS_WITH_ROLES: usize = 4;
/// Only this many nodes of a row are searched for a heading or for a second link.
const MAX_SEARCHED_NODES: usize = 200;

/// One row of the main list.
pub struct Row<'a> {
    /// The index of its element.
    pub index: usize,
    /// The link to the item that it stands for.
    pub link: &'a Link<'a>,
}

/// Returns the rows of the main list in document order, or none if the page has no list. No two have the same `href`.
pub fn find<'a>(outline: &Outline, links: &'a [Link<'a>]) -> Vec<Row<'a>> {
    let mut best_rows = Vec::new();
    let mut best_score = MIN_SCORE;
    for column in columns(outline, links) {
        let rows = rows_of(outline, &column);
        let score = score(outline, &rows);
        if score > best_score {
            best_score = score;
            best_rows = rows;
        }
    }
    add_stray_documents(outline, links, best_rows)
}

/// Adds to a list of documents those that are among its rows but in other markup, as in a list that is edited by hand.
fn add_stray_documents<'a>(outline: &Outline, links: &'a [Link<'a>], mut rows: Vec<Row<'a>>) -> Vec<Row<'a>> {
    let tree = outline.tree;
    let (Some(first), Some(last)) = (rows.first(), rows.last()) else { return rows };
    if 2 * rows.iter().filter(|row| row.link.is_document()).count() < rows.len() {
        return rows;
    }
    let holds_all = |&index: &usize| tree.span(index).contains(&last.index);
    let container = tree.self_and_ancestors(first.index).find(holds_all).unwrap_or(ROOT);

    let mut seen_hrefs: HashSet<&str> = rows.iter().map(|row| row.link.href).collect();
    let mut strays = Vec::new();
    for link in links.iter().filter(|link| tree.span(container).contains(&link.index) && link.is_document()) {
        let row_before = rows.partition_point(|row| row.index <= link.index).checked_sub(1);
        let is_in_row = row_before.is_some_and(|position| tree.span(rows[position].index).contains(&link.index));
        if !is_in_row && outline.region(link.index) == Region::Content && seen_hrefs.insert(link.href) {
            strays.push(Row { index: link.index, link });
        }
    }
    rows.extend(strays);
    rows.sort_by_key(|row| row.index);
    rows
}

/// Groups the links by their place in the markup. The groups are in the order of their first links.
fn columns<'a>(outline: &Outline, links: &'a [Link<'a>]) -> Vec<Vec<&'a Link<'a>>> {
    let tree = outline.tree;
    let paths = paths(tree);
    let mut columns: Vec<Vec<&Link>> = Vec::new();
    let mut positions = HashMap::new();
    for line in links.chunk_by(|first, second| are_on_one_line(tree, first, second)) {
        let has_roles = line.len() <= MAX_LINKS_WITH_ROLES;
        for (place_in_line, link) in line.iter().enumerate() {
            let place = if has_roles { place_in_line } else { 0 };
            let key = (paths[link.index], place, tree[link.index].class_stem());
            let position = *positions.entry(key).or_insert(columns.len());
            if position == columns.len() {
                columns.push(Vec::new());
            }
            columns[position].push(link);
        }
    }
    columns.retain(|column| column.len() > 1);
    columns
}

/// Returns, for each element, a hash of the tags from the root down to it. A table's cell also counts by its position.
fn paths(tree: &Tree) -> Vec<u64> {
    let mut paths = vec![0; tree.len()];
    let mut cell_counts = vec![0_u32; tree.len()];
    for (index, node) in tree.iter().enumerate().skip(1).filter(|(_, node)| !node.is_text()) {
        // Those who edit a list by hand wrap some of its links in these, and not others.
        if is_formatting(node) {
            paths[index] = paths[node.parent];
            continue;
        }
        if matches!(node.tag, "td" | "th") {
            cell_counts[node.parent] += 1;
        }
        let mut hasher = DefaultHasher::new();
        (paths[node.parent], node.tag, cell_counts[node.parent]).hash(&mut hasher);
        paths[index] = hasher.finish();
    }
    paths
}

fn is_formatting(node: &Node) -> bool {
    matches!(node.tag, "span" | "strong" | "b" | "em" | "i" | "u" | "font")
}

/// Returns whether two links that follow each other are in one line of text.
fn are_on_one_line(tree: &Tree, first: &Link, second: &Link) -> bool {
    let block_of = |link: &Link| tree.self_and_ancestors(link.index).find(|&index| tree[index].is_block());
    let has_break = tree[first.index..tree[second.index].end].iter().any(|node| node.is_block() || node.tag == "br");
    !has_break && block_of(first) == block_of(second)
}

/// Returns the rows of a column, without those in menus and those that repeat an earlier row's link.
fn rows_of<'a>(outline: &Outline, column: &[&'a Link<'a>]) -> Vec<Row<'a>> {
    let tree = outline.tree;
    let mut links = column.to_vec();
    links.dedup_by_key(|link| link.href);
    if links.len() < 2 {
        return Vec::new();
    }

    let largest_row = |position: usize| {
        let before = position.checked_sub(1).map(|before| links[before].index);
        let after = links.get(position + 1).map(|link| link.index);
        let is_own = |&index: &usize| [before, after].iter().flatten().all(|other| !tree.span(index).contains(other));
        tree.self_and_ancestors(links[position].index).take_while(is_own).last().unwrap_or(links[position].index)
    };
    let mut seen_hrefs = HashSet::new();
    let rows = (0..links.len()).map(|position| Row { index: largest_row(position), link: links[position] });
    rows.filter(|row| region_of(outline, row) != Region::Navigation && seen_hrefs.insert(row.link.href)).collect()
}

/// Returns the region that a row is in. The row's own parts do not count, since a card may have a header and a footer.
fn region_of(outline: &Outline, row: &Row) -> Region {
    let has_text_of_its_own = outline.text_length(row.index) > outline.text_length(row.link.index);
    let is_card = has_text_of_its_own && matches!(outline.tree[row.index].tag, "li" | "tr" | "article");
    outline.region(if is_card && row.index != ROOT { outline.tree[row.index].parent } else { row.index })
}

/// Returns how likely these rows are to be the main list.
fn score(outline: &Outline, rows: &[Row]) -> f64 {
    if rows.len() < 2 {
        return 0.0;
    }
    let total: f64 = rows.iter().map(|row| row_weight(outline, row) * link_weight(outline, row)).sum();
    // Any two links may have the same place by chance, and the first gives no evidence of a list.
    let repeat_count = (rows.len() - 1) as f64;
    let label_weight = if has_one_label(outline.tree, rows) { 0.8 } else { 1.0 };
    total / rows.len() as f64 * repeat_count.powf(ROW_COUNT_EXPONENT) * label_weight
}

/// Returns whether the first links all say the same, as buttons do. A title is the better link, if the rows have one.
fn has_one_label(tree: &Tree, rows: &[Row]) -> bool {
    let labels: HashSet<String> = rows.iter().take(3).map(|row| tree.text(row.link.index)).collect();
    labels.len() == 1
}

/// Returns how much a row looks like an item, by its contents and its region.
fn row_weight(outline: &Outline, row: &Row) -> f64 {
    let text_weight = f64::from(outline.text_length(row.index).min(MAX_COUNTED_TEXT)).sqrt();
    let image_weight = if outline.has_image(row.index) { 1.0 } else { 0.0 };
    let region_weight = if region_of(outline, row) == Region::Content { 1.0 } else { 0.3 };
    let is_table_row = outline.tree[row.index].tag == "tr";
    (text_weight + image_weight) * region_weight * if is_table_row { 1.3 } else { 1.0 }
}

/// Returns how much a row's link looks like the one to its item, and not to its author, its category or a map.
fn link_weight(outline: &Outline, row: &Row) -> f64 {
    let tree = outline.tree;
    let link = row.link;
    let is_title = |index: usize| tree[index].heading_level().is_some() || outline.has_role(index, TITLE);
    let mut around_link = tree.self_and_ancestors(link.index).take_while(|&index| index >= row.index).take(3);
    let has_title = around_link.any(is_title) || tree.span(link.index).take(MAX_SEARCHED_NODES).any(is_title);
    let is_second_link =
        |index: usize| index != link.index && tree[index].attr("href") == tree[link.index].attr("href");
    let is_linked_twice =
        tree.span(row.index).take(MAX_SEARCHED_NODES).any(|it| tree[it].tag == "a" && is_second_link(it));

    let mut weight = 0.6 + 0.4 * f64::from(outline.text_length(link.index).min(TITLE_LENGTH)) / f64::from(TITLE_LENGTH);
    if has_title {
        weight += 0.4;
    }
    if is_linked_twice {
        weight += 0.3;
    }
    if link.is_document() {
        weight += 0.8;
    } else if link.is_off_site {
        weight *= 0.7;
    }
    weight
}
