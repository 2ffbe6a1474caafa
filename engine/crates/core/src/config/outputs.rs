//! `[[output]]` tables, which say where records are written. No two outputs may have the same target.

use std::fmt;
use std::path::{Component, Path, PathBuf};

use super::problems::{Problem, Problems};
use super::table::Table;
use super::tree::Node;
use super::{DatabaseUrl, DatabaseUrlCheck, values};

/// The path that stands for stdout.
const STDOUT_PATH: &str = "-";
const FORMAT_HELP: &str = "end the path in .jsonl, .jsonl.gz, .json, .csv, .parquet or .db, or write a postgres:// \
                           URL, or \"-\" for stdout";
const DATABASE_URL_HELP: &str =
    "write postgres://user:${PASSWORD}@host:5432/database, with any @ / or ? in the password percent-encoded";

/// One `[[output]]` table.
#[derive(Clone, Debug)]
pub struct OutputSpec {
    /// The name that the output's cursor is stored under. It is the path as written, or a database's name without its
    /// secrets.
    pub name: String,
    /// Where the records go.
    pub target: Target,
    /// The only kind of record that is written, or `None` for every kind.
    pub kind: Option<String>,
    /// Whether a record replaces the rows that earlier runs gave for its site and key. Only a database can do that.
    pub upsert: bool,
    /// When the output gets a run.
    pub publish: Publish,
}

impl OutputSpec {
    /// Returns an output that gets every record of every run.
    pub fn new(name: String, target: Target) -> Self {
        Self { name, target, kind: None, upsert: false, publish: Publish::Always }
    }
}

/// When an output gets a run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Publish {
    /// It gets each record as the run goes on.
    Always,
    /// It gets the whole run, once that has finished and is not failing.
    Passed,
}

/// A destination for records.
#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    /// The process's standard output.
    Stdout,
    /// A file in the given format.
    File(PathBuf, Format),
    /// An SQLite database file.
    Sqlite(PathBuf),
    /// A PostgreSQL database.
    Postgres(DatabaseUrl),
}

/// The format of an output file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    /// One JSON object on each line.
    JsonLines,
    /// JSON lines, compressed with gzip.
    GzippedJsonLines,
    /// One JSON array.
    Json,
    /// Comma-separated values.
    Csv,
    /// Apache Parquet.
    Parquet,
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stdout => f.write_str("stdout"),
            Self::File(path, _) | Self::Sqlite(path) => path.display().fmt(f),
            Self::Postgres(url) => url.fmt(f),
        }
    }
}

impl Target {
    /// Returns whether the target is an SQLite or PostgreSQL database.
    pub fn is_database(&self) -> bool {
        matches!(self, Self::Sqlite(_) | Self::Postgres(_))
    }

    /// Returns a path that is equal for any two names of one target, as far as can be known before the target exists.
    pub fn canonical_path(&self) -> PathBuf {
        let (Self::File(path, _) | Self::Sqlite(path)) = self else {
            return self.to_string().into();
        };

        let absolute = std::path::absolute(path).unwrap_or_else(|_| path.clone());
        let mut canonical = PathBuf::new();
        for component in absolute.components() {
            if component == Component::ParentDir {
                canonical.pop();
            } else {
                canonical.push(component);
                // A part of the path that does not exist yet stays as it was written.
                canonical = canonical.canonicalize().unwrap_or(canonical);
            }
        }
        canonical
    }

    /// Parses a path or a database URL. A relative path starts from `folder`, and its extension chooses the format.
    ///
    /// The error is a message, and advice on how to fix the mistake.
    pub fn parse(path: &str, folder: &Path, check: DatabaseUrlCheck) -> Result<Self, (String, &'static str)> {
        if DatabaseUrl::has_database_scheme(path) {
            return match DatabaseUrl::parse(path, folder, check) {
                Ok(url) => Ok(Self::Postgres(url)),
                Err(reason) => Err((format!("this database URL cannot be used: {reason}"), DATABASE_URL_HELP)),
            };
        }
        if path == STDOUT_PATH {
            return Ok(Self::Stdout);
        }
        if path.contains("://") {
            return Err(("an output cannot be such a URL".to_owned(), FORMAT_HELP));
        }

        let file = values::join_without_dots(folder, path);
        if file.is_dir() {
            return Err((format!("`{path}` is a folder"), "name a file inside it"));
        }

        let lowercase_path = path.to_ascii_lowercase();
        let (stem, extension) = lowercase_path.rsplit_once('.').unwrap_or_default();
        let format = match extension {
            "db" | "sqlite" | "sqlite3" => return Ok(Self::Sqlite(file)),
            "jsonl" | "ndjson" => Format::JsonLines,
            "gz" if stem.ends_with(".jsonl") || stem.ends_with(".ndjson") => Format::GzippedJsonLines,
            "json" => Format::Json,
            "csv" => Format::Csv,
            "parquet" => Format::Parquet,
            _ => return Err((format!("`{path}` is in no format that the engine writes"), FORMAT_HELP)),
        };
        Ok(Self::File(file, format))
    }
}

/// Reads every `[[output]]` table. A config with none writes to stdout.
pub fn read(root: &mut Table, folder: &Path, check: DatabaseUrlCheck) -> Vec<OutputSpec> {
    let nodes = root.table_nodes("output");
    if nodes.is_empty() {
        return vec![OutputSpec::new(STDOUT_PATH.to_owned(), Target::Stdout)];
    }

    let mut outputs = Vec::new();
    for node in nodes {
        match read_output(node, folder, &outputs, check, root.problems) {
            Ok(output) => outputs.push(output),
            Err(problem) => root.problems.add(problem),
        }
    }
    outputs
}

/// Reads one table. A problem with its `path` is returned, and any other is recorded in `problems`.
fn read_output(
    node: &Node,
    folder: &Path,
    earlier_outputs: &[OutputSpec],
    check: DatabaseUrlCheck,
    problems: &Problems,
) -> Result<OutputSpec, Problem> {
    let mut table = Table::new(node, problems);
    let path_node = table.node("path");
    let kind = table.get("kind", values::nonempty_string);
    let upsert = table.get("upsert", values::flag).unwrap_or(false);
    let publish = table.get("publish", publish).unwrap_or(Publish::Always);
    table.finish();

    let Some(path_node) = path_node else {
        return Err(Problem::at(&node.location, "this output has no `path`").help("add path = \"records.jsonl\""));
    };
    let path = values::nonempty_string("path", path_node)?;
    let target = Target::parse(&path, path_node.folder(folder), check)
        .map_err(|(message, help)| Problem::at(&path_node.location, message).help(help))?;
    if earlier_outputs.iter().any(|other| other.target.canonical_path() == target.canonical_path()) {
        let help = "give each its own path; an output with no `kind` takes every kind";
        return Err(Problem::at(&path_node.location, format_args!("two outputs write to {target}")).help(help));
    }

    if upsert && !target.is_database() {
        let problem = Problem::at(node.locate(&["upsert".to_owned()]), "only a database can `upsert`");
        problems.add(problem.help("remove it; a file holds one run anyway"));
    }
    let name = if target.is_database() { target.to_string() } else { path };
    Ok(OutputSpec { name, target, kind, upsert, publish })
}

fn publish(key: &str, node: &Node) -> Result<Publish, Problem> {
    match values::string(key, node)?.as_str() {
        "always" => Ok(Publish::Always),
        "passed" => Ok(Publish::Passed),
        other => {
            let help = "write \"always\", or \"passed\" to hold back a run that is failing";
            Err(Problem::at(&node.location, format_args!("`{key}` cannot be `{other}`")).help(help))
        }
    }
}
