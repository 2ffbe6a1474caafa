//! A run's pages and links as GraphML, for Gephi, NetworkX and the like.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, params};

use crate::store::scratch;
use crate::store::{Part, Runs};
use scrape_core::disk;

const SCHEMA: &str =
    "CREATE TABLE node (url UNIQUE, status, depth, error, title); CREATE TABLE edge (source, target, tag, text, rel);";
const NODE_KEYS: [(&str, &str); 5] =
    [("url", "string"), ("status", "int"), ("depth", "int"), ("error", "string"), ("title", "string")];
const EDGE_KEYS: [(&str, &str); 3] = [("tag", "string"), ("text", "string"), ("rel", "string")];

/// Returns how many links there are.
pub fn export_graphml(runs: &dyn Runs, run: u32, path: &Path) -> Result<u64> {
    let (scratch, mut links) = (scratch::open(SCHEMA)?, 0);
    let mut add_page = scratch.prepare("INSERT OR REPLACE INTO node VALUES (?, ?, ?, ?, NULL)")?;
    runs.each_page(run, |page| {
        Ok(add_page.execute(params![page.url, page.status, page.depth, page.error.map(<&str>::from)]).map(drop)?)
    })?;
    let mut add_title = scratch.prepare("UPDATE node SET title = ? WHERE url = ?")?;
    let mut add_edge = scratch.prepare("INSERT INTO edge VALUES (?, ?, ?, ?, ?)")?;
    runs.each_chunk(run, &[Part::Links], |chunk| {
        for page in &chunk.links {
            add_title.execute(params![page.title, page.url])?;
            for link in &page.links {
                links += add_edge.execute(params![page.url, link.to, link.tag, link.text, link.rel])? as u64;
            }
        }
        Ok(())
    })?;
    scratch.execute("INSERT OR IGNORE INTO node (url) SELECT target FROM edge", [])?;
    disk::keep_foreign_file(path)?;
    write(&scratch, path).with_context(|| format!("cannot write {}", path.display()))?;
    Ok(links)
}

fn write(scratch: &Connection, path: &Path) -> Result<()> {
    disk::create_parent_dir(path)?;
    let mut file = BufWriter::new(File::create(path)?);
    writeln!(
        file,
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<graphml xmlns=\"http://graphml.graphdrawing.org/xmlns\">"
    )?;
    let nodes = "SELECT format('id=\"n%d\"', rowid), * FROM node";
    let edges = "SELECT format('source=\"n%d\" target=\"n%d\"', a.rowid, b.rowid), tag, text, rel
        FROM edge JOIN node a ON a.url = source JOIN node b ON b.url = target";
    let parts = [("node", &NODE_KEYS[..], nodes), ("edge", &EDGE_KEYS[..], edges)];
    for (element, keys, _) in parts {
        for (name, kind) in keys {
            writeln!(file, r#"<key id="{name}" for="{element}" attr.name="{name}" attr.type="{kind}"/>"#)?;
        }
    }
    writeln!(file, r#"<graph edgedefault="directed">"#)?;
    for (element, keys, sql) in parts {
        let mut statement = scratch.prepare(sql)?;
        let mut rows = statement.query([])?;
        while let Some(row) = rows.next()? {
            write!(file, "<{element} {}>", row.get_ref(0)?.as_str()?)?;
            for (at, (name, _)) in keys.iter().enumerate() {
                let value = match row.get_ref(at + 1)? {
                    ValueRef::Null => continue,
                    ValueRef::Integer(number) => number.to_string(),
                    // XML has no way to write these.
                    text => text
                        .as_str()?
                        .replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), "\u{fffd}"),
                };
                write!(file, r#"<data key="{name}">{}</data>"#, htmlize::escape_text(value))?;
            }
            writeln!(file, "</{element}>")?;
        }
    }
    writeln!(file, "</graph>\n</graphml>")?;
    Ok(file.flush()?)
}
