//! Exports a run's pages and links as GraphML, for tools such as Gephi and NetworkX.
//!
//! The graph is collected in a scratch database, so its size is not limited by memory.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result};
use rusqlite::params;
use rusqlite::types::ValueRef;

use super::export::write_whole_file;
use crate::store::Runs;
use crate::store::scratch::Scratch;

const SCHEMA: &str = "
    CREATE TABLE node (url UNIQUE, status, depth, error, title);
    CREATE TABLE edge (source, target, tag, text, rel);";

/// Describes how the nodes or the edges are written.
struct ElementType {
    tag: &'static str,
    /// The name and the GraphML type of each piece of data that such an element may have.
    keys: &'static [(&'static str, &'static str)],
    /// Selects one row for each element: its XML attributes, and then a value for each key.
    query: &'static str,
}

const NODES: ElementType = ElementType {
    tag: "node",
    keys: &[("url", "string"), ("status", "int"), ("depth", "int"), ("error", "string"), ("title", "string")],
    query: r#"SELECT format('id="n%d"', rowid), * FROM node"#,
};

const EDGES: ElementType = ElementType {
    tag: "edge",
    keys: &[("tag", "string"), ("text", "string"), ("rel", "string")],
    query: r#"
        SELECT format('source="n%d" target="n%d"', source_node.rowid, target_node.rowid), tag, text, rel
        FROM edge
        JOIN node source_node ON source_node.url = source
        JOIN node target_node ON target_node.url = target"#,
};

/// Writes the graph of a run to `path`, and returns the number of links. A file that is already there is moved aside.
pub fn export_graphml(runs: &dyn Runs, run: u32, path: &Path) -> Result<u64> {
    let scratch = Scratch::open(SCHEMA)?;
    load_pages(&scratch, runs, run)?;
    let link_count = load_links(&scratch, runs, run)?;
    // A link's target needs a node even if it was never fetched.
    scratch.execute("INSERT OR IGNORE INTO node (url) SELECT target FROM edge", [])?;

    let written = write_whole_file(path, |file| write_graph(&scratch, file));
    written.with_context(|| format!("cannot write {}", path.display()))?;
    Ok(link_count)
}

/// Adds a node for each page. A URL that redirects has an edge to the page that it leads to.
fn load_pages(scratch: &Scratch, runs: &dyn Runs, run: u32) -> Result<()> {
    let insert_node = "INSERT OR REPLACE INTO node VALUES (?, ?, ?, ?, NULL)";
    let insert_target = "INSERT OR IGNORE INTO node VALUES (?, ?, ?, ?, NULL)";
    let insert_redirect = "INSERT INTO edge VALUES (?, ?, 'redirect', NULL, NULL)";
    runs.each_page(run, |page| {
        let error = page.error.map(<&str>::from);
        scratch.execute(insert_node, params![page.url, page.status, page.depth, error])?;
        if page.final_url != page.url {
            scratch.execute(insert_target, params![page.final_url, page.status, page.depth, error])?;
            scratch.execute(insert_redirect, [&page.url, &page.final_url])?;
        }
        Ok(())
    })
}

/// Adds an edge for each link, and the page titles that are stored with them. Returns the number of links.
fn load_links(scratch: &Scratch, runs: &dyn Runs, run: u32) -> Result<u64> {
    let set_title = "UPDATE node SET title = ? WHERE url = ?";
    let insert_edge = "INSERT INTO edge VALUES (?, ?, ?, ?, ?)";
    let mut link_count = 0;
    runs.each_linking_page(run, |page| {
        scratch.execute(set_title, params![page.title, page.url])?;
        for link in &page.links {
            scratch.execute(insert_edge, params![page.url, link.to, link.tag, link.text, link.rel])?;
            link_count += 1;
        }
        Ok(())
    })?;
    Ok(link_count)
}

fn write_graph(scratch: &Scratch, file: &File) -> Result<()> {
    let mut file = BufWriter::new(file);

    writeln!(file, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    writeln!(file, r#"<graphml xmlns="http://graphml.graphdrawing.org/xmlns">"#)?;
    write_keys(&mut file, &NODES)?;
    write_keys(&mut file, &EDGES)?;

    writeln!(file, r#"<graph edgedefault="directed">"#)?;
    write_elements(&mut file, scratch, &NODES)?;
    write_elements(&mut file, scratch, &EDGES)?;
    writeln!(file, "</graph>\n</graphml>")?;
    file.flush()?;
    Ok(())
}

/// Declares the data that one type of element may have.
fn write_keys(file: &mut impl Write, element: &ElementType) -> Result<()> {
    let tag = element.tag;
    for (name, value_type) in element.keys {
        writeln!(file, r#"<key id="{name}" for="{tag}" attr.name="{name}" attr.type="{value_type}"/>"#)?;
    }
    Ok(())
}

fn write_elements(file: &mut impl Write, scratch: &Scratch, element: &ElementType) -> Result<()> {
    scratch.each_row(element.query, [], |row| {
        let attributes = row.get_ref(0)?.as_str()?;
        write!(file, "<{} {attributes}>", element.tag)?;
        for (index, (name, _)) in element.keys.iter().enumerate() {
            let value = match row.get_ref(index + 1)? {
                ValueRef::Null => continue,
                ValueRef::Integer(number) => number.to_string(),
                text => text.as_str()?.replace(is_unsafe_in_xml, "\u{fffd}"),
            };
            write!(file, r#"<data key="{name}">{}</data>"#, htmlize::escape_text(value))?;
        }
        writeln!(file, "</{}>", element.tag)?;
        Ok(())
    })
}

/// Matches control characters and two non-characters. XML cannot represent most of them, even with an escape.
fn is_unsafe_in_xml(character: char) -> bool {
    character.is_control() || matches!(character, '\u{fffe}' | '\u{ffff}')
}
