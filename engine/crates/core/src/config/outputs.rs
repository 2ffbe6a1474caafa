//! `[[output]]` tables.

use std::fmt;
use std::path::{Component, Path, PathBuf};

use super::problems::Problem;
use super::table::Table;
use super::tree::Node;
use super::values;
use super::{DatabaseUrl, DatabaseUrlCheck};

#[derive(Clone, Debug)]
pub struct OutputSpec {
    /// The path as written, or a URL less its secrets, under which the output's cursor is stored.
    pub name: String,
    pub target: Target,
    pub kind: Option<String>,
    pub upsert: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    Stdout,
    File(PathBuf, Format),
    Sqlite(PathBuf),
    Postgres(DatabaseUrl),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    JsonLines,
    GzippedJsonLines,
    Json,
    Csv,
    Parquet,
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stdout => f.write_str("stdout"),
            Self::File(path, _) | Self::Sqlite(path) => path.display().fmt(f),
            Self::Postgres(address) => address.fmt(f),
        }
    }
}

impl Target {
    pub fn is_database(&self) -> bool {
        matches!(self, Self::Sqlite(_) | Self::Postgres(_))
    }

    /// The same for any two names of one place, as far as that can be told before it exists.
    fn real_path(&self) -> PathBuf {
        let (Self::File(path, _) | Self::Sqlite(path)) = self else { return self.to_string().into() };
        let mut real = PathBuf::new();
        for part in std::path::absolute(path).as_ref().unwrap_or(path).components() {
            if part == Component::ParentDir {
                real.pop();
            } else {
                real.push(part);
                real = real.canonicalize().unwrap_or(real);
            }
        }
        real
    }

    /// Chooses the format by the path's ending. The error says what is wrong, and how to mend it.
    pub fn parse(path: &str, folder: &Path, check: DatabaseUrlCheck) -> Result<Self, (String, &'static str)> {
        const FORMATS: &str = "end the path in .jsonl, .jsonl.gz, .json, .csv, .parquet or .db, or write a postgres:// URL, or \"-\" for stdout";
        if DatabaseUrl::has_database_scheme(path) {
            let help = "write postgres://user:${PASSWORD}@host:5432/database, with any @ / or ? in the password percent-encoded";
            let address = DatabaseUrl::parse(path, folder, check)
                .map_err(|reason| (format!("this database URL cannot be used: {reason}"), help))?;
            return Ok(Self::Postgres(address));
        }
        let file: PathBuf = folder.join(path).components().filter(|part| *part != Component::CurDir).collect();
        let name = path.to_ascii_lowercase();
        let format = match name.rsplit_once('.').unwrap_or_default() {
            _ if path == "-" => return Ok(Self::Stdout),
            _ if path.contains("://") => return Err(("an output cannot be such a URL".to_owned(), FORMATS)),
            _ if file.is_dir() => return Err((format!("`{path}` is a folder"), "name a file inside it")),
            (_, "db" | "sqlite" | "sqlite3") => return Ok(Self::Sqlite(file)),
            (_, "jsonl" | "ndjson") => Format::JsonLines,
            (stem, "gz") if stem.ends_with(".jsonl") || stem.ends_with(".ndjson") => Format::GzippedJsonLines,
            (_, "json") => Format::Json,
            (_, "csv") => Format::Csv,
            (_, "parquet") => Format::Parquet,
            _ => return Err((format!("`{path}` is in no format that the engine writes"), FORMATS)),
        };
        Ok(Self::File(file, format))
    }
}

pub fn read(root: &mut Table, folder: &Path, check: DatabaseUrlCheck) -> Vec<OutputSpec> {
    let problems = root.problems;
    let mut outputs: Vec<OutputSpec> = Vec::new();
    let tables = root.list("output", values::table).unwrap_or_default();
    for node in &tables {
        let mut table = Table::new(node, problems);
        let (path, kind) = (table.node("path"), table.get("kind", values::nonempty_string));
        let upsert =
            table.get("upsert", |key, node| values::flag(key, node).map(|flag| flag.then_some(node))).flatten();
        table.finish();
        let missing = || Problem::at(&node.place, "this output has no `path`").help("add path = \"records.jsonl\"");
        let read = path.ok_or_else(missing).and_then(|path| read_path(path, folder, &outputs, check));
        let Some((name, target)) = problems.keep(read) else { continue };
        if let Some(node) = upsert.filter(|_| !target.is_database()) {
            problems.add(
                Problem::at(&node.place, "only a database can `upsert`").help("remove it; a file holds one run anyway"),
            );
        }
        outputs.push(OutputSpec { name, target, kind, upsert: upsert.is_some() });
    }
    if tables.is_empty() {
        outputs.push(OutputSpec { name: "-".to_owned(), target: Target::Stdout, kind: None, upsert: false });
    }
    outputs
}

fn read_path(
    node: &Node,
    folder: &Path,
    others: &[OutputSpec],
    check: DatabaseUrlCheck,
) -> Result<(String, Target), Problem> {
    let path = values::nonempty_string("path", node)?;
    let target =
        Target::parse(&path, folder, check).map_err(|(message, help)| Problem::at(&node.place, message).help(help))?;
    if others.iter().any(|other| other.target.real_path() == target.real_path()) {
        let help = "give each its own path; an output with no `kind` takes every kind";
        return Err(Problem::at(&node.place, format_args!("two outputs write to {target}")).help(help));
    }
    Ok((if target.is_database() { target.to_string() } else { path }, target))
}
