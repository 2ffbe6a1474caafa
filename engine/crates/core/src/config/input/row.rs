//! One row of an input, with one number from each range, and what is made of it: a request, and an `_input`.

use std::hash::Hasher;

use serde_json::{Map, Value};
use siphasher::sip::SipHasher13;
use url::Url;

use super::Input;
use super::file::FileRow;
use super::header::{position, unused_name};
use super::template::Values;
use crate::model::RequestOptions;
use crate::policy::domain::strip_login;

/// The name that a range's number has in `_input`.
pub const NUMBER_NAME: &str = "n";

/// The values from which one request is made.
pub struct RowValues<'a> {
    input: &'a Input,
    row: &'a FileRow<'a>,
    used: Values<'a>,
}

impl<'a> RowValues<'a> {
    pub(super) fn new(input: &'a Input, row: &'a FileRow<'a>, numbers: Vec<String>) -> Self {
        let value_of = |column: &String| position(&row.names, column).map_or("", |index| &row.values[index]);
        let cells = input.templates.placeholders.columns.iter().map(value_of).collect();
        Self { input, row, used: Values { cells, numbers } }
    }

    /// Returns the row's line in its file, if the input has a file.
    pub fn line(&self) -> Option<u64> {
        self.input.file.is_some().then_some(self.row.line)
    }

    /// Returns the file and the line, as messages show them.
    pub fn place(&self) -> String {
        match self.line() {
            Some(line) => format!("{}:{line}", self.input.name()),
            None => self.input.name().to_owned(),
        }
    }

    /// Returns the values that the templates use, for a message. If they use no cell that has a value, it returns the
    /// whole row.
    pub fn excerpt(&self) -> String {
        let filled = self.row.values.iter().filter(|value| !value.is_empty());
        let whole_row = filled.map(|value| without_login(value));
        if self.has_only_empty_cells() {
            return whole_row.collect::<Vec<_>>().join(", ");
        }
        let mut values: Vec<String> = match self.used.cells.as_slice() {
            [] => whole_row.collect(),
            cells => cells.iter().map(|cell| without_login(cell)).collect(),
        };
        values.extend_from_slice(&self.used.numbers);
        values.join(", ")
    }

    fn has_only_empty_cells(&self) -> bool {
        !self.used.cells.is_empty() && self.used.cells.iter().all(|cell| cell.trim().is_empty())
    }

    /// Returns the URL with any user name and password that it has. The error says why the row makes no request.
    pub(in crate::config) fn url_with_login(&self) -> Result<Url, String> {
        if let Some(fault) = &self.row.fault {
            return Err(fault.clone());
        }
        let templates = &self.input.templates;
        if self.has_only_empty_cells() {
            return Err(format!("it has no value for `{}`", templates.placeholders.columns.join("` or `")));
        }
        Ok(templates.url.fill(&self.used)?)
    }

    /// Returns the request's URL, or `None` for a bad row, which was reported when the config was resolved.
    pub fn url(&self) -> Option<Url> {
        let mut url = self.url_with_login().ok()?;
        strip_login(&mut url);
        Some(url)
    }

    /// Returns the request's method, content type and body, unless it is a plain GET.
    pub fn options(&self) -> Option<RequestOptions> {
        Some(self.input.templates.body.as_ref()?.fill(&self.used))
    }

    /// Returns every column and number as a JSON object. A column with no heading is left out where it is empty.
    pub fn to_json(&self) -> String {
        let names = &self.row.names;
        let mut object = Map::new();
        for (index, value) in self.row.values.iter().enumerate() {
            let name = match names.get(index).filter(|name| !name.is_empty()) {
                Some(name) => name.clone(),
                None if value.is_empty() => continue,
                None => unused_name(&format!("column_{}", index + 1), |name| names.iter().any(|taken| taken == name)),
            };
            object.insert(name, without_login(value).into());
        }
        for number in &self.used.numbers {
            let name = unused_name(NUMBER_NAME, |name| object.contains_key(name));
            object.insert(name, number.as_str().into());
        }
        Value::Object(object).to_string()
    }

    /// Hashes the row together with its input's templates. `json` is what [`Self::to_json`] has returned.
    pub fn content_hash(&self, json: &str) -> u64 {
        let mut hasher = SipHasher13::new();
        hasher.write(&self.input.id.to_le_bytes());
        hasher.write(json.as_bytes());
        hasher.finish()
    }

    /// Returns a warning if a value that is used looks like a long number that a spreadsheet has rounded.
    pub(in crate::config) fn lost_digits_warning(&self) -> Option<String> {
        let value = self.used.cells.iter().find(|cell| has_exponent(cell))?;
        let line = self.row.line;
        Some(format!("`{value}` on line {line} may be a long number that has lost digits; use the .xlsx file instead"))
    }
}

/// Returns whether `text` is a number such as `4.00638E+12`, with a point or a comma.
fn has_exponent(text: &str) -> bool {
    let Some((mantissa, exponent)) = text.split_once("E+") else { return false };
    exponent.parse::<u8>().is_ok() && mantissa.replace(',', ".").parse::<f64>().is_ok()
}

/// Returns `value`, without its user name and password if it is a URL that has them. Rows are stored and shown.
fn without_login(value: &str) -> String {
    if value.contains('@')
        && let Ok(mut url) = Url::parse(value)
        && url.password().is_some()
    {
        strip_login(&mut url);
        return url.into();
    }
    value.to_owned()
}
