//! `[[plugin]]` tables.

use std::fmt::{self, Display};
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use regex::Regex;

use super::problems::{Problem, Problems};
use super::table::Table;
use super::tree::{Location, Node};
use super::{SURVEY_PLUGIN, values};

#[derive(Clone, Debug)]
pub struct PluginSpec {
    pub name: String,
    pub code: Code,
    pub pattern: Option<Regex>,
    /// The fields that its records are known by.
    pub key: Vec<String>,
    /// Statuses and media types that it sees as well as the usual ones.
    pub statuses: Vec<u16>,
    pub types: Vec<String>,
    pub timeout: Duration,
    pub memory: usize,
    /// How many of one site's pages it may fail on in a row.
    pub max_failures: Option<u32>,
    pub swap: SwapPolicy,
    /// A JSON object.
    pub config: String,
    /// The whole table as JSON, to tell when it has been edited.
    pub written: String,
    /// The table as written, to show the line that a problem is on.
    table: Node,
}

#[derive(Clone, Debug)]
pub enum Code {
    Builtin(String),
    Compiled(PathBuf),
    Script(PathBuf),
}

/// What happens when the plugin changes during a crawl.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SwapPolicy {
    Checked,
    Force,
    Never,
}

impl Code {
    pub fn file(&self) -> Option<&Path> {
        match self {
            Self::Builtin(_) => None,
            Self::Compiled(path) | Self::Script(path) => Some(path),
        }
    }
}

impl Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Builtin(name) => write!(f, "builtin:{name}"),
            Self::Compiled(path) | Self::Script(path) => path.display().fmt(f),
        }
    }
}

impl PluginSpec {
    pub fn location_of(&self, path: &[String]) -> &Location {
        self.table.locate(path)
    }

    pub fn problem_with_code(&self, message: impl Display) -> Problem {
        Problem::at(self.location_of(&["path".to_owned()]), message)
    }
}

pub fn read(root: &mut Table, folder: &Path) -> Vec<PluginSpec> {
    let problems = root.problems;
    let mut plugins: Vec<PluginSpec> = Vec::new();
    for node in root.list("plugin", values::table).unwrap_or_default() {
        let problems_before = problems.count();
        let is_taken = |name: &str| name == SURVEY_PLUGIN || plugins.iter().any(|other| other.name == name);
        // A table with a mistake in it would only lead to more messages about the same thing.
        plugins.extend(read_one(node, folder, is_taken, problems).filter(|_| problems.count() == problems_before));
    }
    plugins
}

fn read_one(node: &Node, folder: &Path, is_taken: impl Fn(&str) -> bool, problems: &Problems) -> Option<PluginSpec> {
    let mut table = Table::new(node, problems);
    let name = table.get("name", |key, node| match values::nonempty_string(key, node)? {
        name if name == SURVEY_PLUGIN => {
            Err(Problem::at(&node.place, "this name is kept for the records of a [survey]").help("choose another"))
        }
        name if is_taken(&name) => {
            Err(Problem::at(&node.place, format_args!("two plugins are named `{name}`")).help("give each its own name"))
        }
        name => Ok(name),
    });
    let path = table.get("path", values::nonempty_string);
    let pattern = table.get("match", values::regex);
    let key = table.list("key", values::nonempty_string).unwrap_or_default();
    let statuses = table.list("statuses", values::whole(200, 599)).unwrap_or_default();
    let types = table.list("types", media_type).unwrap_or_default();
    let timeout = table.get("timeout", values::time_limit).unwrap_or(Duration::from_secs(2));
    let memory = table.get("memory", values::size).unwrap_or(128 << 20);
    let max_failures = Some(table.get("max_failures", values::whole(0, u32::MAX.into())).unwrap_or(20));
    let swap = table.get("swap", swap).unwrap_or(SwapPolicy::Checked);
    let config =
        table.get("config", values::table).map_or("{}".to_owned(), |node| values::json(node, problems).to_string());
    table.finish();
    if !node.entries().iter().any(|entry| entry.key == "path") {
        let help = "add a built-in, as in path = \"builtin:select\", or the path of a .js or .wasm file";
        problems.add(Problem::at(&node.place, "this plugin has no `path`").help(help));
    }

    let path = path?;
    let file: PathBuf = folder.join(&path).components().filter(|part| *part != Component::CurDir).collect();
    let ending = file.extension().unwrap_or_default().to_ascii_lowercase();
    let (code, stem) = match path.strip_prefix("builtin:") {
        Some(builtin) => (Code::Builtin(builtin.to_owned()), builtin.into()),
        None => {
            let is_script = ["js", "mjs", "cjs"].iter().any(|script| ending == *script);
            let code = if is_script { Code::Script(file) } else { Code::Compiled(file) };
            (code, Path::new(&path).file_stem().unwrap_or_default().to_string_lossy())
        }
    };
    let mut defaults = [stem.to_string()].into_iter().chain((2..).map(|number| format!("{stem}-{number}")));
    let name = name.or_else(|| defaults.find(|name| !is_taken(name)))?;
    Some(PluginSpec {
        name,
        code,
        pattern,
        key,
        statuses,
        types,
        timeout,
        memory,
        max_failures: max_failures.filter(|&limit| limit > 0),
        swap,
        config,
        written: values::json(node, &Problems::default()).to_string(),
        table: node.clone(),
    })
}

fn swap(key: &str, node: &Node) -> Result<SwapPolicy, Problem> {
    match values::string(key, node)?.as_str() {
        "checked" => Ok(SwapPolicy::Checked),
        "force" => Ok(SwapPolicy::Force),
        "never" => Ok(SwapPolicy::Never),
        other => Err(Problem::at(&node.place, format_args!("`{other}` is not a way to swap"))
            .help("write \"checked\", \"force\" or \"never\"")),
    }
}

fn media_type(key: &str, node: &Node) -> Result<String, Problem> {
    let text = values::string(key, node)?.to_ascii_lowercase();
    if text.contains('/') {
        return Ok(text);
    }
    let help = "write a type such as \"application/pdf\", \"image/*\" or \"*/*\"";
    Err(Problem::at(&node.place, format_args!("`{text}` is not a media type")).help(help))
}
