//! Finds what a config does with its inputs' rows besides making requests: steps type them, and plugins read them.
//!
//! The inputs are opened before the other tables are read, so this looks ahead at those. It leaves their mistakes to
//! their own readers.

use super::header::{position, similar_name};
use super::step_text::{Braces, StepText};
use super::{Input, file};
use crate::config::problems::{Problem, Problems};
use crate::config::table::Table;
use crate::config::tree::{Node, Value};
use crate::config::values;

/// The uses of rows outside the `[[input]]` tables.
pub struct RowUses<'a> {
    /// Each column that a step names, with the `with` that names it.
    step_columns: Vec<(String, &'a Node)>,
    /// Whether there is a plugin that is not a built-in, which may read `page.input`.
    has_own_plugin: bool,
}

impl<'a> RowUses<'a> {
    /// Looks at the config's `[[render]]` and `[[plugin]]` tables.
    pub fn find(root: &Table<'a>) -> Self {
        let braces = braces_in_steps(root);
        let mut step_columns = Vec::new();
        for table in items(root.peek("render")) {
            for with in items(table.child("steps")).iter().filter_map(|step| step.child("with")) {
                if let Ok(text) = StepText::read(with, braces) {
                    step_columns.extend(text.columns().iter().map(|column| (column.clone(), with)));
                }
            }
        }
        Self { step_columns, has_own_plugin: !items(root.peek("plugin")).iter().all(is_builtin) }
    }

    /// Returns whether nothing but the templates can use a row.
    pub(super) fn is_empty(&self) -> bool {
        self.step_columns.is_empty() && !self.has_own_plugin
    }

    /// Returns the columns that steps name.
    pub(super) fn step_columns(&self) -> Vec<String> {
        self.step_columns.iter().map(|(column, _)| column.clone()).collect()
    }

    /// Reports each column that a step names and none of the `inputs` has.
    pub fn check_step_columns(&self, inputs: &[Input], problems: &Problems) {
        let names: Vec<String> = inputs.iter().flat_map(Input::column_names).collect();
        // A file with nothing in it has no rows, which is not a mistake in the steps.
        if names.is_empty() {
            return;
        }
        for (column, node) in &self.step_columns {
            if position(&names, column).is_some() {
                continue;
            }
            let message = format!("no [[input]] has a column `{column}`; the columns are {}", file::listed(&names));
            let help = match similar_name(&names, column) {
                Some(similar) => format!("did you mean `{{{similar}}}`?"),
                None => "for plain braces, write {{ and }}".to_owned(),
            };
            problems.add(Problem::at(&node.location, message).help(help));
        }
    }
}

/// Returns what braces mean in the steps of `[[render]]` tables. They name columns only if some input has a file.
pub fn braces_in_steps(root: &Table) -> Braces {
    let has_file = items(root.peek("input")).iter().any(|input| input.has_key("file"));
    if has_file { Braces::NameColumns } else { Braces::Plain }
}

fn is_builtin(plugin: &Node) -> bool {
    let path = plugin.child("path").and_then(|node| values::string("path", node).ok());
    path.is_some_and(|path| path.starts_with("builtin:"))
}

/// Returns the items of a list. Any other value stands for a list of one.
fn items(node: Option<&Node>) -> &[Node] {
    match node {
        Some(Node { value: Value::Array(items), .. }) => items,
        Some(node) => std::slice::from_ref(node),
        None => &[],
    }
}
