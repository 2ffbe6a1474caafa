//! The key `extends`, with which a config takes the keys that it does not set itself from another file.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::problems::{Problem, Problems};
use super::tree::{Entry, Node, Value};
use super::{toml, values};
use crate::user_file::read_text;

/// How many files a config may extend, one through another.
const MAX_EXTENDED_FILES: usize = 8;

/// Adds to `root` the keys of the files that it extends, and returns those files, the nearest first.
///
/// A file that cannot be used is among them, so that the caller can watch for it to appear.
pub fn resolve(root: &mut Node, config_path: &Path, problems: &Problems) -> Vec<PathBuf> {
    let mut files: Vec<PathBuf> = Vec::new();
    let mut extends = take_entry(root, "extends");
    while let Some(Entry { node, .. }) = extends {
        let Some(written) = problems.ok_or_record(values::nonempty_string("extends", &node)) else { break };
        let naming_file = files.last().map_or(config_path, PathBuf::as_path);
        let path = values::join_without_dots(naming_file.parent().unwrap_or(Path::new("")), &written);
        let checked = check_chain(config_path, &files, &path, &node);
        files.push(path.clone());
        if problems.ok_or_record(checked).is_none() {
            break;
        }

        let Some(bytes) = problems.ok_or_record(values::read_file(&path, &node)) else { break };
        let mut base = toml::parse(path.display().to_string(), read_text(&bytes), problems);
        extends = take_entry(&mut base, "extends");
        // Crawls that had the same name would have the same state.
        take_entry(&mut base, "name");
        set_folder(&mut base, &Arc::from(path.parent().unwrap_or(Path::new(""))));
        inherit_root(root, base);
    }
    files
}

/// Fails if extending `next` would make the chain circular or too long.
fn check_chain(config_path: &Path, files: &[PathBuf], next: &Path, node: &Node) -> Result<(), Problem> {
    let canonical_next = next.canonicalize().ok();
    let mut chain = files.iter().map(PathBuf::as_path).chain([config_path]);
    if canonical_next.is_some() && chain.any(|file| file.canonicalize().ok() == canonical_next) {
        let problem = Problem::at(&node.location, format_args!("{} extends itself", next.display()));
        return Err(problem.help("remove this line, or name another file"));
    }
    if files.len() == MAX_EXTENDED_FILES {
        let message = format!("a config can extend at most {MAX_EXTENDED_FILES} files, one through another");
        return Err(Problem::at(&node.location, message).help("merge some of them"));
    }
    Ok(())
}

fn take_entry(table: &mut Node, key: &str) -> Option<Entry> {
    let Value::Table(entries) = &mut table.value else { return None };
    let index = entries.iter().position(|entry| entry.key == key)?;
    Some(entries.remove(index))
}

/// Notes in each value the folder of the file that it was written in.
fn set_folder(node: &mut Node, folder: &Arc<Path>) {
    node.location.folder = Some(Arc::clone(folder));
    match &mut node.value {
        Value::Array(items) => {
            for item in items {
                set_folder(item, folder);
            }
        }
        Value::Table(entries) => {
            for entry in entries {
                set_folder(&mut entry.node, folder);
            }
        }
        _ => {}
    }
}

/// A heading such as `[http]` with nothing under it changes nothing. Further down, `headers = {}` clears a table.
fn inherit_root(root: &mut Node, base: Node) {
    if let Value::Table(entries) = &mut root.value {
        let is_empty_table = |node: &Node| matches!(&node.value, Value::Table(inner) if inner.is_empty());
        entries.retain(|entry| !(is_empty_table(&entry.node) && base.has_key(&entry.key)));
    }
    inherit(root, base);
}

/// Adds the keys of `base` that `node` lacks, if both are tables. Any other value stands as it is.
fn inherit(node: &mut Node, base: Node) {
    let Value::Table(entries) = &mut node.value else { return };
    let Value::Table(base_entries) = base.value else { return };

    // The base's keys come first, because the order of some tables, such as a plugin's fields, is that of columns.
    let mut own_entries = std::mem::take(entries);
    for base_entry in base_entries {
        let Some(index) = own_entries.iter().position(|entry| entry.key == base_entry.key) else {
            entries.push(base_entry);
            continue;
        };
        let mut own = own_entries.remove(index);
        if !own.node.entries().is_empty() {
            inherit(&mut own.node, base_entry.node);
        }
        entries.push(own);
    }
    entries.append(&mut own_entries);
}
