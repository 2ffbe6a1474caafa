//! The `with` of a step, which may name columns of an input's row as a template does.
//!
//! The text may be a password, so no message shows any of it but the name of a column.

use super::header::position;
use super::template::{self, Piece, Placeholders, Values};
use crate::config::problems::Problem;
use crate::config::tree::{Node, Value};
use crate::config::values;
use crate::model::InputRow;

/// What braces in a step's `with` mean.
#[derive(Clone, Copy, PartialEq)]
pub enum Braces {
    /// They are typed as they are.
    Plain,
    /// They enclose the name of a column.
    NameColumns,
}

/// The text that a step types or chooses.
pub struct StepText {
    pieces: Vec<Piece>,
    /// The columns that the pieces refer to.
    columns: Vec<String>,
}

impl StepText {
    /// Reads the value of `with`, which is text or a whole number.
    pub(in crate::config) fn read(node: &Node, braces: Braces) -> Result<Self, Problem> {
        let text = match node.value {
            Value::Integer(number) => number.to_string(),
            _ if braces == Braces::Plain => values::string("with", node)?,
            _ => values::template("with", node)?,
        };
        if braces == Braces::Plain {
            return Ok(Self { pieces: vec![Piece::Literal(text)], columns: Vec::new() });
        }

        let problem = |reason: &str| Problem::at(&node.location, format_args!("`with` cannot be used: {reason}"));
        let mut placeholders = Placeholders::default();
        let pieces = placeholders.parse(&text).map_err(|reason| problem(&reason))?;
        if pieces.iter().any(|piece| matches!(piece, Piece::Number(_))) {
            let help = "put the range in the [[input]], and write {n} here for its number";
            return Err(problem("a step cannot count through a range").help(help));
        }
        Ok(Self { pieces, columns: placeholders.columns })
    }

    /// Returns the columns that the text names.
    pub(in crate::config) fn columns(&self) -> &[String] {
        &self.columns
    }

    /// Returns the text, if it is the same for every page.
    pub fn as_plain(&self) -> Option<&str> {
        match self.pieces.as_slice() {
            [] => Some(""),
            [piece] => piece.literal(),
            _ => None,
        }
    }

    /// Returns the text for a page that stems from `row`. The error says which value the page lacks.
    pub fn for_row(&self, row: Option<&InputRow>) -> Result<String, String> {
        let mut cells = Vec::new();
        for column in &self.columns {
            let Some(row) = row else {
                return Err(format!(
                    "it needs the column `{column}`, but this page does not stem from a row of an [[input]]; use \
                     `match` to keep the steps to the pages that do"
                ));
            };
            cells.push(value_in(row, column).ok_or_else(|| format!("this page's row has no column `{column}`"))?);
        }
        let values = Values { cells: cells.iter().map(String::as_str).collect(), numbers: Vec::new() };
        Ok(template::fill(&self.pieces, &values))
    }
}

fn value_in(row: &InputRow, column: &str) -> Option<String> {
    let object: serde_json::Map<String, serde_json::Value> = serde_json::from_str(&row.json).ok()?;
    let names: Vec<&String> = object.keys().collect();
    let name = names[position(&names, column)?];
    object[name].as_str().map(str::to_owned)
}
