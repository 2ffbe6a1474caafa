//! `[[output]]` tables.

use std::path::{Component, Path, PathBuf};

use super::problems::Problem;
use super::table::Table;
use super::tree::Node;
use super::values;

#[derive(Clone, Debug)]
pub struct OutputSpec {
    /// The path as written, under which the output's cursor is stored.
    pub name: String,
    pub target: Target,
    pub kind: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    Stdout,
    JsonLines(PathBuf),
}

impl Target {
    /// The same for any two names of one file, as far as that can be told before it exists.
    fn real_path(&self) -> Option<PathBuf> {
        let Self::JsonLines(path) = self else { return None };
        let mut real = PathBuf::new();
        for part in std::path::absolute(path).as_ref().unwrap_or(path).components() {
            if part == Component::ParentDir {
                real.pop();
            } else {
                real.push(part);
                real = real.canonicalize().unwrap_or(real);
            }
        }
        Some(real)
    }

    /// Chooses the format by the path's ending. The error says what is wrong, and how to mend it.
    pub fn parse(path: &str, folder: &Path) -> Result<Self, (String, &'static str)> {
        const FORMATS: &str = "end the path in .jsonl, or write \"-\" for stdout";
        let file: PathBuf = folder.join(path).components().filter(|part| *part != Component::CurDir).collect();
        let ending = file.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
        match ending.as_str() {
            _ if path == "-" => Ok(Self::Stdout),
            _ if path.contains("://") => Err(("an output cannot be a URL".to_owned(), FORMATS)),
            _ if file.is_dir() => Err((format!("`{path}` is a folder"), "name a file inside it")),
            "jsonl" | "ndjson" => Ok(Self::JsonLines(file)),
            _ => Err((format!("`{path}` is in no format that the engine writes"), FORMATS)),
        }
    }
}

pub fn read(root: &mut Table, folder: &Path) -> Vec<OutputSpec> {
    let problems = root.problems;
    let mut outputs: Vec<OutputSpec> = Vec::new();
    let tables = root.list("output", values::table).unwrap_or_default();
    for node in &tables {
        let mut table = Table::new(node, problems);
        let (path, kind) = (table.node("path"), table.get("kind", values::nonempty_string));
        table.finish();
        let missing = || Problem::at(&node.place, "this output has no `path`").help("add path = \"records.jsonl\"");
        let read = path.ok_or_else(missing).and_then(|path| read_path(path, folder, &outputs));
        outputs.extend(problems.keep(read).map(|(name, target)| OutputSpec { name, target, kind }));
    }
    if tables.is_empty() {
        outputs.push(OutputSpec { name: "-".to_owned(), target: Target::Stdout, kind: None });
    }
    outputs
}

fn read_path(node: &Node, folder: &Path, others: &[OutputSpec]) -> Result<(String, Target), Problem> {
    let path = values::nonempty_string("path", node)?;
    let target =
        Target::parse(&path, folder).map_err(|(message, help)| Problem::at(&node.place, message).help(help))?;
    if others.iter().any(|other| other.target.real_path() == target.real_path()) {
        let help = "give each its own path; an output with no `kind` takes every kind";
        return Err(Problem::at(&node.place, format_args!("two outputs write to `{path}`")).help(help));
    }
    Ok((path, target))
}
