//! `[[plugin]]` tables. Every plugin gets a name that no other has. Its code is not opened here.

use std::collections::HashMap;
use std::fmt::{self, Display};
use std::path::{Path, PathBuf};
use std::time::Duration;

use regex::Regex;

use super::problems::{Problem, Problems};
use super::table::Table;
use super::tree::{Location, Node};
use super::{SURVEY_PLUGIN, values};

const BUILTIN_PREFIX: &str = "builtin:";
const SELECT_PATH: &str = "builtin:select";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(2);
const DEFAULT_MEMORY_BYTES: usize = 128 << 20;
const DEFAULT_MAX_FAILURES: u32 = 20;

/// The built-in that reads PDF and DOCX files. It has defaults of its own, since a file can have thousands of pages.
const CONTENT_PATH: &str = "builtin:content";
const CONTENT_TIMEOUT: Duration = Duration::from_secs(30);
const CONTENT_MEMORY_BYTES: usize = 512 << 20;
/// The types under which such files are served. The plugin tells from a file's bytes what it is.
const CONTENT_TYPES: [&str; 5] = [
    "application/pdf",
    "application/x-pdf",
    "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
    "application/octet-stream",
    "application/zip",
];

/// One `[[plugin]]` table.
#[derive(Clone, Debug)]
pub struct PluginSpec {
    /// The plugin's name in records and in a run's counts.
    pub name: String,
    /// The plugin's name in messages. It differs only for a file such as `NAME/plugin.wasm`, which is shown as NAME.
    pub label: String,
    /// Where the plugin's code is.
    pub code: Code,
    /// The final URLs of the pages that the plugin is given, or `None` for all.
    pub pattern: Option<Regex>,
    /// The fields that identify one of its records between runs.
    pub key: Vec<String>,
    /// The statuses that it is given as well as 2xx.
    pub statuses: Vec<u16>,
    /// The media types that it is given as well as HTML, XML, JSON and text.
    pub types: Vec<String>,
    /// The time limit for one page.
    pub timeout: Duration,
    /// The memory limit for one page, in bytes.
    pub memory: usize,
    /// How many of one site's pages it may fail on in a row before the site is suspended, or `None` for no limit.
    pub max_failures: Option<u32>,
    /// What happens when the plugin changes during a crawl.
    pub swap: SwapPolicy,
    /// Whether the engine applies a sure repair of the plugin's selectors by itself.
    pub repairs_itself: bool,
    /// The plugin's own settings, as a JSON object.
    pub config: String,
    /// The whole table as JSON, which is compared to detect an edit.
    pub table_json: String,
    /// The table as written, which is kept to show the line that a problem is on.
    table: Node,
}

/// Where a plugin's code is.
#[derive(Clone, Debug)]
pub enum Code {
    /// A plugin that is part of the engine, by its name.
    Builtin(String),
    /// A WebAssembly file.
    Compiled(PathBuf),
    /// A JavaScript or TypeScript file.
    Script(PathBuf),
}

/// What happens when a plugin changes during a crawl.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SwapPolicy {
    /// The new version replaces the old one if it passes a dry run.
    Checked,
    /// The new version replaces the old one whatever its results are.
    Force,
    /// The crawl keeps the old version.
    Never,
}

impl Code {
    /// Interprets the `path` key. A relative path starts from `folder`.
    fn from_path(path: &str, folder: &Path) -> Self {
        if let Some(name) = path.strip_prefix(BUILTIN_PREFIX) {
            return Self::Builtin(name.to_owned());
        }

        let file = values::join_without_dots(folder, path);
        let extension = file.extension().unwrap_or_default().to_ascii_lowercase();
        match extension.to_str() {
            Some("js" | "mjs" | "cjs" | "ts" | "mts") => Self::Script(file),
            _ => Self::Compiled(file),
        }
    }

    /// Returns the file that holds the code. A built-in plugin has none.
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
            Self::Builtin(name) => write!(f, "{BUILTIN_PREFIX}{name}"),
            Self::Compiled(path) | Self::Script(path) => path.display().fmt(f),
        }
    }
}

/// The names under which a config's plugins are shown to people.
#[derive(Clone, Default)]
pub struct PluginLabels(HashMap<String, String>);

impl PluginLabels {
    /// Collects the labels of these plugins.
    pub fn new(plugins: &[PluginSpec]) -> Self {
        Self(plugins.iter().map(|plugin| (plugin.name.clone(), plugin.label.clone())).collect())
    }

    /// Returns the plugins' names, in no particular order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// Returns the label of the plugin with this name, or the name itself if the config no longer has that plugin.
    pub fn get<'a>(&'a self, name: &'a str) -> &'a str {
        self.0.get(name).map_or(name, String::as_str)
    }
}

impl PluginSpec {
    /// Returns the table with other settings for the plugin.
    pub fn with_config(&self, config: &serde_json::Value) -> Self {
        Self { config: config.to_string(), ..self.clone() }
    }

    /// Returns whether the plugin is `builtin:select`, whose selectors can be repaired.
    pub fn is_select(&self) -> bool {
        self.code.to_string() == SELECT_PATH
    }

    /// Returns the location of the value that a `path` of keys leads to in the table, or of its nearest ancestor.
    pub fn location_of(&self, path: &[String]) -> &Location {
        self.table.locate(path)
    }

    /// Returns a problem that is shown at the table's `path` key.
    pub fn problem_with_code(&self, message: impl Display) -> Problem {
        Problem::at(self.location_of(&["path".to_owned()]), message)
    }
}

/// The defaults of the keys that depend on which plugin a table names.
struct Defaults {
    types: Vec<String>,
    timeout: Duration,
    memory: usize,
}

impl Defaults {
    fn for_path(path: Option<&str>) -> Self {
        if path == Some(CONTENT_PATH) {
            let types = CONTENT_TYPES.map(str::to_owned).into();
            return Self { types, timeout: CONTENT_TIMEOUT, memory: CONTENT_MEMORY_BYTES };
        }
        Self { types: Vec::new(), timeout: DEFAULT_TIMEOUT, memory: DEFAULT_MEMORY_BYTES }
    }
}

/// Reads every `[[plugin]]` table, and leaves out those with problems.
pub fn read(root: &mut Table, folder: &Path) -> Vec<PluginSpec> {
    let problems = root.problems;
    let mut plugins = Vec::new();
    for node in root.table_nodes("plugin") {
        let problems_before = problems.count();
        let plugin = read_plugin(node, folder, &plugins, problems);
        // Loading a table with a mistake in it would only lead to more messages about that mistake.
        if let Some(plugin) = plugin
            && problems.count() == problems_before
        {
            plugins.push(plugin);
        }
    }
    plugins
}

/// Reads one table. It returns `None` if the table has no valid `path`.
fn read_plugin(node: &Node, folder: &Path, earlier_plugins: &[PluginSpec], problems: &Problems) -> Option<PluginSpec> {
    let mut table = Table::new(node, problems);
    let name = table.get("name", |key, node| unique_name(key, node, earlier_plugins));
    let path = table.get("path", values::nonempty_string);
    let pattern = table.get("match", values::regex);
    let key = table.list("key", values::nonempty_string).unwrap_or_default();
    let statuses = table.list("statuses", values::integer(200, 599)).unwrap_or_default();
    let defaults = Defaults::for_path(path.as_deref());
    let types = table.list("types", media_type).unwrap_or(defaults.types);
    let timeout = table.get("timeout", values::time_limit).unwrap_or(defaults.timeout);
    let memory = table.get("memory", values::size).unwrap_or(defaults.memory);
    let max_failures = match table.get("max_failures", values::integer(0, u32::MAX.into())) {
        Some(0) => None,
        Some(limit) => Some(limit),
        None => Some(DEFAULT_MAX_FAILURES),
    };
    let swap = table.get("swap", swap_policy).unwrap_or(SwapPolicy::Checked);
    let repairs_itself = table.get("repair", |key, node| repair_policy(key, node, path.as_deref(), swap));
    let config = match table.get("config", values::table) {
        Some(config_node) => values::json(config_node, problems).to_string(),
        None => "{}".to_owned(),
    };
    table.finish();

    if !node.has_key("path") {
        let help = "add a built-in, as in path = \"builtin:select\", or the path of a .js, .ts or .wasm file";
        problems.add(Problem::at(&node.location, "this plugin has no `path`").help(help));
    }
    let path = path?;
    let label = name.clone().or_else(|| folder_name(&path, earlier_plugins));
    let name = name.unwrap_or_else(|| default_name(&path, earlier_plugins));
    Some(PluginSpec {
        label: label.unwrap_or_else(|| name.clone()),
        name,
        code: Code::from_path(&path, node.child("path").unwrap_or(node).folder(folder)),
        pattern,
        key,
        statuses,
        types,
        timeout,
        memory,
        max_failures,
        swap,
        repairs_itself: repairs_itself.unwrap_or(false),
        config,
        table_json: values::json(node, &Problems::default()).to_string(),
        table: node.clone(),
    })
}

fn is_name_taken(name: &str, plugins: &[PluginSpec]) -> bool {
    name == SURVEY_PLUGIN || plugins.iter().any(|plugin| plugin.name == name)
}

fn unique_name(key: &str, node: &Node, earlier_plugins: &[PluginSpec]) -> Result<String, Problem> {
    let name = values::nonempty_string(key, node)?;
    if name == SURVEY_PLUGIN {
        let problem = Problem::at(&node.location, "this name is kept for the records of a [survey]");
        return Err(problem.help("choose another"));
    }
    if is_name_taken(&name, earlier_plugins) {
        let problem = Problem::at(&node.location, format_args!("two plugins are named `{name}`"));
        return Err(problem.help("give each its own name"));
    }
    Ok(name)
}

/// Returns the built-in's name or the file's stem, with `-2`, `-3` and so on added if that is taken.
fn default_name(path: &str, earlier_plugins: &[PluginSpec]) -> String {
    let stem = match path.strip_prefix(BUILTIN_PREFIX) {
        Some(builtin) => builtin.to_owned(),
        None => Path::new(path).file_stem().unwrap_or_default().to_string_lossy().into_owned(),
    };

    let mut name = stem.clone();
    let mut number = 1;
    while is_name_taken(&name, earlier_plugins) {
        number += 1;
        name = format!("{stem}-{number}");
    }
    name
}

/// Returns NAME for a path such as `NAME/plugin.wasm`, unless an earlier plugin is shown under that name.
fn folder_name(path: &str, earlier_plugins: &[PluginSpec]) -> Option<String> {
    let path = Path::new(path);
    if path.file_stem()? != "plugin" {
        return None;
    }
    let name = path.parent()?.file_name()?.to_string_lossy().into_owned();
    if earlier_plugins.iter().any(|plugin| plugin.label == name) { None } else { Some(name) }
}

fn swap_policy(key: &str, node: &Node) -> Result<SwapPolicy, Problem> {
    match values::string(key, node)?.as_str() {
        "checked" => Ok(SwapPolicy::Checked),
        "force" => Ok(SwapPolicy::Force),
        "never" => Ok(SwapPolicy::Never),
        other => {
            let problem = Problem::at(&node.location, format_args!("`{other}` is not a way to swap"));
            Err(problem.help("write \"checked\", \"force\" or \"never\""))
        }
    }
}

/// Returns whether the `repair` key of a plugin with this `path` and `swap` says "auto".
fn repair_policy(key: &str, node: &Node, path: Option<&str>, swap: SwapPolicy) -> Result<bool, Problem> {
    let refuse = |message: &str, help: &str| Err(Problem::at(&node.location, message).help(help));
    match values::string(key, node)?.as_str() {
        "offer" => Ok(false),
        "auto" if path != Some(SELECT_PATH) => refuse("only builtin:select can be repaired", "take this line out"),
        "auto" if swap == SwapPolicy::Never => refuse("a repair is a swap, and `swap` is \"never\"", "take one out"),
        "auto" => Ok(true),
        other => refuse(&format!("`{other}` is not a way to repair"), "write \"offer\" or \"auto\""),
    }
}

fn media_type(key: &str, node: &Node) -> Result<String, Problem> {
    let text = values::string(key, node)?.to_ascii_lowercase();
    if text.contains('/') {
        return Ok(text);
    }
    let help = "write a type such as \"application/pdf\", \"image/*\" or \"*/*\"";
    Err(Problem::at(&node.location, format_args!("`{text}` is not a media type")).help(help))
}
