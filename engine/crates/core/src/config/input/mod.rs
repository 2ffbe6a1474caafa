//! The `[[input]]` tables, each of which makes one request for each row of a file or each number of a range.
//!
//! A file stays open, and is read again each time that its rows are wanted. No more than one row is held at a time.

mod body;
mod file;
mod header;
mod json_lines;
mod row;
mod row_uses;
mod step_text;
mod template;
#[cfg(test)]
mod tests;
mod url_template;

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use serde_json::json;
use siphasher::sip::SipHasher13;
use url::Url;

use self::body::BodyTemplate;
use self::file::{FileRow, InputFile};
pub use self::row::RowValues;
pub(super) use self::row_uses::{RowUses, braces_in_steps};
pub(super) use self::step_text::Braces;
pub use self::step_text::StepText;
use self::template::Placeholders;
use self::url_template::UrlTemplate;
use super::problems::{Problem, Problems};
use super::table::Table;
use super::tree::Node;
use super::values;
use crate::text::grouped;

/// The most requests that an input with ranges may make. A slip of one digit must not fill the disk.
const MAX_COUNTED_REQUESTS: u64 = 10_000_000;
/// What messages call an input that has no file.
const NAME_WITHOUT_FILE: &str = "[[input]]";

/// What an input's requests are made from.
#[derive(Debug)]
struct Templates {
    url: UrlTemplate,
    body: Option<BodyTemplate>,
    placeholders: Placeholders,
    /// A hash of the templates' text.
    digest: u64,
}

/// An `[[input]]` table whose keys have been checked, and whose file has not been opened.
pub(super) struct InputSpec<'a> {
    /// The value at which a problem with the rows is shown: `file`, or else `url`.
    pub node: &'a Node,
    templates: Templates,
    path: Option<PathBuf>,
    sheet: Option<String>,
    /// The columns that steps name, which this file or another must have.
    step_columns: Vec<String>,
}

/// An `[[input]]` table whose file is open.
#[derive(Debug)]
pub struct Input {
    templates: Templates,
    file: Option<InputFile>,
    /// Tells this input from the config's others, and does not depend on its file's name or contents.
    id: u64,
}

/// Reads the `[[input]]` tables. Those with problems are left out.
pub(super) fn read<'a>(root: &mut Table<'a>, folder: &Path, uses: &RowUses) -> Vec<InputSpec<'a>> {
    let problems = root.problems;
    let mut specs = Vec::new();
    for node in root.table_nodes("input") {
        let problems_before = problems.count();
        let mut table = Table::new(node, problems);
        let spec = read_table(&mut table, node, folder, uses);
        let has_problems = problems.count() > problems_before;
        table.finish();
        if let Some(spec) = problems.ok_or_record(spec)
            && !has_problems
        {
            specs.push(spec);
        }
    }
    specs
}

fn read_table<'a>(
    table: &mut Table<'a>,
    table_node: &Node,
    folder: &Path,
    uses: &RowUses,
) -> Result<InputSpec<'a>, Problem> {
    let file_node = table.node("file");
    let sheet = table.get("sheet", values::nonempty_string);
    let url_node = table.node("url");
    let form_node = table.node("form");
    let json_node = table.node("json");

    let Some(url_node) = url_node else {
        let help = "add url = \"https://shop.example/search?q={sku}\", or url = \"{url}\" for a column of URLs";
        return Err(Problem::at(&table_node.location, "this [[input]] has no `url`").help(help));
    };
    let templates = read_templates(url_node, form_node, json_node)?;
    let path = file_node.map(|node| values::path("file", node, folder)).transpose()?;

    let node = file_node.unwrap_or(url_node);
    let problem = |message: String, help: &str| Err(Problem::at(&node.location, message).help(help));
    match (&path, templates.placeholders.columns.first()) {
        (None, Some(column)) => {
            let help = "add file = \"rows.csv\"; or write {1..50} to count, or {{ and }} for plain braces";
            problem(format!("`{{{column}}}` names a column, but this [[input]] has no `file`"), help)
        }
        (None, None) if sheet.is_some() => problem("this [[input]] has a `sheet`, but no `file`".into(), "add one"),
        (Some(_), None) if uses.is_empty() => {
            let help = "write a column's heading in braces where its value belongs, as in ?q={sku} or in a step's \
                        `with`; or add a plugin of your own that reads page.input";
            problem("this [[input]] uses no column of its file".into(), help)
        }
        _ => Ok(InputSpec { node, templates, path, sheet, step_columns: uses.step_columns() }),
    }
}

fn read_templates(url_node: &Node, form_node: Option<&Node>, json_node: Option<&Node>) -> Result<Templates, Problem> {
    let mut placeholders = Placeholders::default();
    let url_text = values::nonempty_string("url", url_node)?;
    let url = UrlTemplate::parse(&url_text, &mut placeholders)
        .map_err(|reason| Problem::at(&url_node.location, format_args!("`url` cannot be used: {reason}")))?;

    let body = match (form_node, json_node) {
        (None, None) => None,
        (Some(node), None) => Some(BodyTemplate::read_form(node, &mut placeholders)?),
        (None, Some(node)) => Some(BodyTemplate::read_json(node, &mut placeholders)?),
        (Some(_), Some(node)) => {
            let problem = Problem::at(&node.location, "an [[input]] cannot have both `form` and `json`");
            return Err(problem.help("a request has one body, so remove one of them"));
        }
    };

    if placeholders.combinations() > MAX_COUNTED_REQUESTS {
        return Err(Problem::at(&url_node.location, too_many_requests()));
    }
    let as_json = |node: Option<&Node>| node.map(|node| values::json(node, &Problems::default()));
    let digest = hash(&json!([url_text, as_json(form_node), as_json(json_node)]));
    Ok(Templates { url, body, placeholders, digest })
}

fn too_many_requests() -> String {
    format!("with its ranges, this [[input]] makes more than {} requests", grouped(MAX_COUNTED_REQUESTS))
}

/// Runs store what is derived from this hash, so the way that it is computed must not change.
fn hash(value: &serde_json::Value) -> u64 {
    SipHasher13::new().hash(value.to_string().as_bytes())
}

impl InputSpec<'_> {
    /// Returns the scheme, host and port of every request, unless some of that comes from the rows.
    pub fn fixed_origin(&self) -> Option<Url> {
        self.templates.url.fixed_origin()
    }

    /// Opens the file, and finds its header. `earlier` are the inputs above this one in the config.
    pub fn open(self, earlier: &[Input]) -> Result<Input, Problem> {
        let Self { node, templates, path, sheet, step_columns } = self;
        let columns = &templates.placeholders.columns;
        let open = |path: PathBuf| InputFile::open(&path, node, sheet.as_deref(), columns, &step_columns);
        let file = path.map(open).transpose()?;

        let earlier_twins = earlier.iter().filter(|input| input.templates.digest == templates.digest).count();
        let id = hash(&json!([templates.digest, earlier_twins]));
        Ok(Input { templates, file, id })
    }
}

impl Input {
    /// Returns what messages call the input, which is its file's path if it has one.
    pub fn name(&self) -> &str {
        self.file.as_ref().map_or(NAME_WITHOUT_FILE, InputFile::name)
    }

    /// Returns the names that a row has: the file's headings, and then those of the ranges' numbers.
    fn column_names(&self) -> Vec<String> {
        let mut names = self.file.as_ref().map_or(&[][..], InputFile::headings).to_vec();
        names.retain(|name| !name.is_empty());
        for _ in self.templates.placeholders.numbers(0) {
            let name = header::unused_name(row::NUMBER_NAME, |name| names.iter().any(|taken| taken == name));
            names.push(name);
        }
        names
    }

    /// Returns warnings about the file as a whole.
    pub(super) fn file_warnings(&self) -> Vec<String> {
        let Some(file) = &self.file else { return Vec::new() };
        file.header_warning().into_iter().chain(file.formula_warning()).collect()
    }

    /// Returns a hash of everything that decides the input's requests.
    pub fn digest(&self) -> u64 {
        hash(&json!([self.id, self.file.as_ref().map(InputFile::identity)]))
    }

    /// Returns whether the file has been written to since the config was read.
    pub fn has_changed(&self) -> std::io::Result<bool> {
        self.file.as_ref().map_or(Ok(false), InputFile::has_changed)
    }

    /// Calls `visit` with each row of the file, once for each combination of the ranges' numbers.
    pub fn each_row(&self, mut visit: impl FnMut(&RowValues) -> Result<()>) -> Result<()> {
        let placeholders = &self.templates.placeholders;
        let combinations = placeholders.combinations();
        let mut request_count = 0;
        let mut visit_combinations = |row: &FileRow| {
            request_count += combinations;
            if combinations > 1 && request_count > MAX_COUNTED_REQUESTS {
                bail!(too_many_requests());
            }
            for combination in 0..combinations {
                visit(&RowValues::new(self, row, placeholders.numbers(combination)))?;
            }
            Ok(())
        };

        match &self.file {
            Some(file) => file.each_row(&mut visit_combinations),
            None => visit_combinations(&FileRow::default()),
        }
    }
}
