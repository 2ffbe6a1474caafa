//! `[[output]]` tables, which say where records are written. No two outputs may have the same target.

use std::fmt;
use std::path::{Component, Path, PathBuf};

use super::problems::{Problem, Problems};
use super::s3::{S3_HELP, S3Url};
use super::table::Table;
use super::tree::Node;
use super::{DatabaseUrl, DatabaseUrlCheck, values};

/// The path that stands for stdout.
const STDOUT_PATH: &str = "-";
const FORMAT_HELP: &str = "end the path in .jsonl, .jsonl.gz, .json, .csv, .xlsx, .parquet or .db, or in / for a \
                           folder of Markdown, or write a postgres:// URL, or \"-\" for stdout";
const S3_FORMAT_HELP: &str = "end the URL in .jsonl, .jsonl.gz, .json, .csv, .xlsx or .parquet";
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
    /// Whether it gets only the records that were added or changed.
    pub only_changed: bool,
    /// Whether stdout gets a resumed run from its first record. No config can ask for that.
    pub repeats_resumed_run: bool,
}

impl OutputSpec {
    /// Returns an output that gets every record of every run.
    pub fn new(name: String, target: Target) -> Self {
        Self {
            name,
            target,
            kind: None,
            upsert: false,
            publish: Publish::Always,
            only_changed: false,
            repeats_resumed_run: false,
        }
    }

    /// Returns whether the output gets a run only once that has finished, and then all at once.
    pub fn waits_for_whole_run(&self) -> bool {
        self.publish == Publish::Passed || self.only_changed || matches!(self.target, Target::S3(..))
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
    /// An object in an S3 bucket, in the given format.
    S3(S3Url, Format),
    /// A folder that has a Markdown file for each record.
    Folder(PathBuf),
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
    /// An Excel workbook.
    Xlsx,
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stdout => f.write_str("stdout"),
            Self::File(path, _) | Self::Sqlite(path) => path.display().fmt(f),
            Self::Folder(path) => write!(f, "{}/", path.display()),
            Self::S3(url, _) => url.fmt(f),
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
        let (Self::File(path, _) | Self::Folder(path) | Self::Sqlite(path)) = self else {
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
        // These systems' disks ignore case, unless they were formatted otherwise.
        if cfg!(any(windows, target_os = "macos")) {
            canonical.to_string_lossy().to_lowercase().into()
        } else {
            canonical
        }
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
        if S3Url::has_scheme(path) {
            let url = S3Url::parse(path).map_err(|reason| (reason.to_owned(), S3_HELP))?;
            let format = Format::from_path(path).filter(|_| !url.key.is_empty());
            let format = format.ok_or_else(|| (format!("{url} is in no format that S3 can take"), S3_FORMAT_HELP))?;
            return Ok(Self::S3(url, format));
        }
        if path.contains("://") {
            return Err(("an output cannot be such a URL".to_owned(), FORMAT_HELP));
        }

        let file = values::join_without_dots(folder, path);
        if path.ends_with(std::path::is_separator) {
            if file.is_file() {
                return Err((format!("{} is a file", file.display()), "name a folder, or leave out the last /"));
            }
            return Ok(Self::Folder(if file.as_os_str().is_empty() { ".".into() } else { file }));
        }
        if file.is_dir() {
            return Err((
                format!("`{path}` is a folder"),
                "name a file inside it, or end it in / to get Markdown files",
            ));
        }

        let lowercase_path = path.to_ascii_lowercase();
        if [".db", ".sqlite", ".sqlite3"].iter().any(|extension| lowercase_path.ends_with(extension)) {
            return Ok(Self::Sqlite(file));
        }
        match Format::from_path(path) {
            Some(format) => Ok(Self::File(file, format)),
            None => Err((format!("`{path}` is in no format that the engine writes"), FORMAT_HELP)),
        }
    }
}

impl Format {
    /// Returns the media type of a file in this format.
    pub fn media_type(self) -> &'static str {
        match self {
            Self::JsonLines => "application/x-ndjson",
            Self::GzippedJsonLines => "application/gzip",
            Self::Json => "application/json",
            Self::Csv => "text/csv; charset=utf-8",
            Self::Parquet => "application/vnd.apache.parquet",
            Self::Xlsx => "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
        }
    }

    /// Returns the format that a path's extension stands for.
    pub fn from_path(path: &str) -> Option<Self> {
        let lowercase_path = path.to_ascii_lowercase();
        let (stem, extension) = lowercase_path.rsplit_once('.')?;
        match extension {
            "jsonl" | "ndjson" => Some(Self::JsonLines),
            "gz" if stem.ends_with(".jsonl") || stem.ends_with(".ndjson") => Some(Self::GzippedJsonLines),
            "json" => Some(Self::Json),
            "csv" => Some(Self::Csv),
            "xlsx" => Some(Self::Xlsx),
            "parquet" => Some(Self::Parquet),
            _ => None,
        }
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
    let only_changed = table.get("only", only_changed).unwrap_or(false);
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
    if only_changed && target.is_database() {
        let problem =
            Problem::at(node.locate(&["only".to_owned()]), "a database takes whole runs, and not only changes");
        problems.add(problem.help("write the changes to a file, or set `upsert` to keep one row for each record"));
    }
    let name = if target.is_database() { target.to_string() } else { path };
    Ok(OutputSpec { kind, upsert, publish, only_changed, ..OutputSpec::new(name, target) })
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

fn only_changed(key: &str, node: &Node) -> Result<bool, Problem> {
    match values::string(key, node)?.as_str() {
        "changed" => Ok(true),
        other => {
            let help = "write \"changed\" for the records that were added or changed, or remove it to get all";
            Err(Problem::at(&node.location, format_args!("`{key}` cannot be `{other}`")).help(help))
        }
    }
}
