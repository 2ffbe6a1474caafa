//! `builtin:table`: each row of each HTML table as a record, with spans resolved.

use std::collections::HashSet;

use reading::options::{self, Options};
use reading::tree::Tree;
use scrape_plugin_sdk::check_selector;
use scrape_plugin_sdk::prelude::*;
use serde_json::{Map, Value};

/// Spans let a small table ask for a huge grid.
const MAX_CELLS: usize = 1_000_000;
/// The standard's limit on one `colspan`.
const MAX_SPAN: usize = 1000;

struct Rules {
    kind: String,
    css: Option<String>,
    header: Option<bool>,
}

fn read_rules(options: &Options) -> Rules {
    options.allow(&["kind", "css", "header"]);
    let css = options.string("css").inspect(|css| options.verify("css", || check_selector(css)));
    Rules { kind: options.kind("row"), css: css.map(str::to_owned), header: options.flag("header") }
}

fn check() -> Vec<Problem> {
    options::problems(read_rules)
}

struct Row {
    in_head: bool,
    /// The cell that covers each column.
    cells: Vec<Option<usize>>,
}

fn grid(tree: &Tree) -> Result<Vec<Row>> {
    let (mut rows, mut size) = (Vec::new(), 0);
    for section in tree.children(0) {
        let written: Vec<usize> = tree.children(section).filter(|&row| tree[row].tag == "tr").collect();
        let mut covered: Vec<Vec<Option<usize>>> = vec![Vec::new(); written.len()];
        for (y, &row) in written.iter().enumerate() {
            let mut x = 0;
            for cell in tree.children(row).filter(|&cell| matches!(&*tree[cell].tag, "td" | "th")) {
                let span = |name| {
                    tree[cell]
                        .attr(name)
                        .and_then(|text| text.trim().split(|c: char| !c.is_ascii_digit()).next()?.parse().ok())
                };
                x += covered[y].iter().skip(x).take_while(|slot| slot.is_some()).count();
                let end = x + span("colspan").unwrap_or(1_usize).clamp(1, MAX_SPAN);
                let height = span("rowspan").map_or(1, |rows| if rows == 0 { usize::MAX } else { rows });
                for cells in covered[y..].iter_mut().take(height) {
                    size += (end - x).max(end.saturating_sub(cells.len()));
                    if size > MAX_CELLS {
                        return Err(Error::new("a table's spans pass the limit of 1,000,000 cells"));
                    }
                    cells.resize(cells.len().max(end), None);
                    cells[x..end].iter_mut().for_each(|slot| _ = slot.get_or_insert(cell));
                }
                x = end;
            }
        }
        let in_head = tree[section].tag == "thead";
        rows.extend(covered.into_iter().filter(|cells| !cells.is_empty()).map(|cells| Row { in_head, cells }));
    }
    Ok(rows)
}

/// Headings above one another are joined, and each name is its own.
fn column_names(tree: &Tree, headings: &[Row], width: usize) -> Vec<String> {
    let mut taken = HashSet::from(["table".to_owned()]);
    let name = |x: usize| {
        let mut parts: Vec<String> =
            headings.iter().filter_map(|row| *row.cells.get(x)?).map(|cell| tree.text(cell)).collect();
        parts.dedup();
        let joined = reading::tree::tidy(parts.join(" ").trim_start_matches(['_', ' ']));
        let mut name = joined.unwrap_or_else(|| format!("column_{}", x + 1));
        while !taken.insert(name.clone()) {
            name = format!("{name}_{}", x + 1);
        }
        name
    };
    (0..width).map(name).collect()
}

#[extractor(check = check)]
fn extract(page: &Page, out: &Output) -> Result<()> {
    let rules = options::read(read_rules)?;
    let mut tables = Vec::new();
    // A table that holds another only lays the page out.
    for found in page.select(rules.css.as_deref().unwrap_or("table:not([role=presentation], :has(table))"))? {
        if found.tag() == "table" { tables.push(found) } else { tables.extend(found.select("table")?) }
    }
    for (number, table) in (1..).zip(tables) {
        let tree = Tree::of(&table);
        let rows = grid(&tree)?;
        let is_heading = |row: &&Row| {
            let is_th = |&cell: &usize| tree[cell].tag == "th";
            row.in_head
                || (row.cells.iter().flatten().any(is_th)
                    && row.cells.iter().flatten().all(|cell| is_th(cell) || tree.text(*cell).is_empty()))
        };
        let marked = rows.iter().take_while(is_heading).count();
        let count = rules.header.map_or(marked, |has_header| if has_header { marked.max(1) } else { 0 });
        let (headings, body) = rows.split_at(count.min(rows.len()));
        let names = column_names(&tree, headings, rows.iter().map(|row| row.cells.len()).max().unwrap_or(0));
        for row in body {
            let text = |x: usize| row.cells.get(x).copied().flatten().map(|cell| tree.text(cell));
            let cells: Vec<Option<String>> = (0..names.len()).map(text).collect();
            if cells.iter().flatten().any(|text| !text.is_empty()) {
                let mut record: Map<String, Value> =
                    names.iter().cloned().zip(cells.into_iter().map(Value::from)).collect();
                record.insert("table".to_owned(), number.into());
                out.emit(&rules.kind, &record)?;
            }
        }
    }
    Ok(())
}
