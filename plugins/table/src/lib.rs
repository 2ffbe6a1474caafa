//! `builtin:table`: emits each row of each HTML table as a record. All records of one table have the same fields.

use std::collections::HashSet;

use reading::grid::{self, Row};
use reading::options::{self, Options};
use reading::tree::{ROOT, Tree, flatten, non_blank_text};
use scrape_plugin_sdk::check_selector;
use scrape_plugin_sdk::prelude::*;
use serde_json::{Map, Value};

/// The tables that are read unless `css` is set. A table that holds another table only lays out the page.
const DEFAULT_SELECTOR: &str = "table:not([role=presentation], :has(table))";

/// The most positions that are filled for one table.
const MAX_CELLS: usize = 1_000_000;

/// The field that holds the number of a record's table, counted from 1.
const TABLE_NUMBER_FIELD: &str = "table";

/// The plugin's config.
struct Settings {
    /// The kind of the records.
    kind: String,
    /// A selector for the tables to read, or for elements that contain them.
    css: Option<String>,
    /// Whether each table has a header row. If this is not set, the markup decides.
    header: Option<bool>,
}

fn read_settings(options: &Options) -> Settings {
    options.allow_keys(&["kind", "css", "header"]);
    let css = options.string("css");
    if let Some(css) = css {
        options.verify("css", || check_selector(css));
    }
    Settings { kind: options.kind("row"), css: css.map(str::to_owned), header: options.flag("header") }
}

fn check() -> Vec<Problem> {
    options::problems(read_settings)
}

#[extractor(check = check)]
fn extract(page: &Page, out: &Output) -> Result<()> {
    let settings = options::read(read_settings)?;
    let tables = find_tables(page, settings.css.as_deref().unwrap_or(DEFAULT_SELECTOR))?;
    for (index, table) in tables.into_iter().enumerate() {
        emit_table(&Tree::new(&flatten(&table)), index + 1, &settings, out)?;
    }
    Ok(())
}

/// Returns the tables that match `selector`, and the tables inside any other elements that match it.
fn find_tables(page: &Page, selector: &str) -> Result<Vec<Element>> {
    let mut tables = Vec::new();
    for element in page.select(selector)? {
        if element.tag() == "table" {
            tables.push(element);
        } else {
            tables.extend(element.select("table")?);
        }
    }
    Ok(tables)
}

/// Emits a record for each row that is below the header and has some text.
fn emit_table(tree: &Tree, table_number: usize, settings: &Settings, out: &Output) -> Result<()> {
    // A row that is hidden, as those past the first page of a table often are, still holds data.
    let Some(rows) = grid::build(tree, ROOT, MAX_CELLS, |_| false) else {
        return Err(Error::new("a table's spans pass the limit of 1,000,000 cells"));
    };
    let width = rows.iter().map(|row| row.cells.len()).max().unwrap_or(0);
    let (header_rows, body_rows) = rows.split_at(count_header_rows(tree, &rows, settings.header));
    let names = column_names(tree, header_rows, width);

    for row in body_rows {
        let texts: Vec<Option<String>> = (0..width).map(|column| cell_text(tree, row, column)).collect();
        if texts.iter().flatten().all(String::is_empty) {
            continue;
        }

        let values = texts.into_iter().map(Value::from);
        let mut record: Map<String, Value> = names.iter().cloned().zip(values).collect();
        record.insert(TABLE_NUMBER_FIELD.to_owned(), table_number.into());
        out.emit(&settings.kind, &record)?;
    }
    Ok(())
}

/// Returns the text at `column`, or `None` if no cell covers that position.
fn cell_text(tree: &Tree, row: &Row, column: usize) -> Option<String> {
    row.cell(column).map(|cell| tree.visible_text(cell))
}

/// Returns how many of the first rows form the header. `has_header` is the `header` option.
fn count_header_rows(tree: &Tree, rows: &[Row], has_header: Option<bool>) -> usize {
    let marked_up = rows.iter().take_while(|row| is_header_row(tree, row)).count();
    match has_header {
        None => marked_up,
        Some(true) => marked_up.max(1).min(rows.len()),
        Some(false) => 0,
    }
}

/// Returns whether the row is in a `<thead>`, or else has a `<th>` and no text outside `<th>` cells.
fn is_header_row(tree: &Tree, row: &Row) -> bool {
    if row.in_head {
        return true;
    }
    let cells = || row.cells.iter().flatten().copied();
    let is_th = |cell: usize| tree[cell].tag == "th";
    cells().any(is_th) && cells().all(|cell| is_th(cell) || tree.visible_text(cell).is_empty())
}

/// Returns a unique field name for each column. A column with no heading is named `column_1` and so on, and a name that
/// is already taken gets the column's number appended.
fn column_names(tree: &Tree, header_rows: &[Row], width: usize) -> Vec<String> {
    let mut taken = HashSet::from([TABLE_NUMBER_FIELD.to_owned()]);
    let mut names = Vec::with_capacity(width);
    for column in 0..width {
        let number = column + 1;
        let mut name = column_heading(tree, header_rows, column).unwrap_or_else(|| format!("column_{number}"));
        while !taken.insert(name.clone()) {
            name = format!("{name}_{number}");
        }
        names.push(name);
    }
    names
}

/// Joins the headings above `column`, from top to bottom. A heading that spans several rows appears once.
fn column_heading(tree: &Tree, header_rows: &[Row], column: usize) -> Option<String> {
    let mut headings: Vec<String> = header_rows.iter().filter_map(|row| cell_text(tree, row, column)).collect();
    headings.dedup();
    // Names that start with an underscore are reserved for the engine's own fields.
    non_blank_text(headings.join(" ").trim_start_matches(['_', ' ']))
}
