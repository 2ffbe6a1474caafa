//! An input's `form` or `json`, which is the body of a POST.

use url::form_urlencoded;

use super::template::{Piece, Placeholders, Values, fill};
use crate::config::problems::{Problem, Problems};
use crate::config::tree::{Node, Value};
use crate::config::values;
use crate::model::RequestOptions;

/// The template of a request's body.
#[derive(Debug)]
pub enum BodyTemplate {
    /// The name and the value of each field.
    Form(Vec<(String, Vec<Piece>)>),
    /// A JSON document.
    Json(JsonTemplate),
}

/// A JSON value whose strings are templates.
#[derive(Debug)]
pub enum JsonTemplate {
    /// A string.
    Text(Vec<Piece>),
    /// A number or a flag.
    Constant(serde_json::Value),
    /// A list.
    Array(Vec<Self>),
    /// An object, whose keys are not templates.
    Object(Vec<(String, Self)>),
}

impl BodyTemplate {
    /// Reads `form`. A list gives its field once for each item.
    pub fn read_form(node: &Node, placeholders: &mut Placeholders) -> Result<Self, Problem> {
        let mut fields = Vec::new();
        for entry in values::table("form", node)?.entries() {
            let items = match &entry.node.value {
                Value::Array(items) => items.as_slice(),
                _ => std::slice::from_ref(&entry.node),
            };
            for item in items {
                let pieces = match JsonTemplate::read(item, placeholders)? {
                    JsonTemplate::Text(pieces) => pieces,
                    JsonTemplate::Constant(value) => vec![Piece::Literal(value.to_string())],
                    JsonTemplate::Array(_) | JsonTemplate::Object(_) => {
                        let problem = Problem::at(&item.location, "a form's field must be text, or a list of texts");
                        return Err(problem.help("put a name that has dots in quotes; for nested values, use `json`"));
                    }
                };
                fields.push((entry.key.clone(), pieces));
            }
        }
        Ok(Self::Form(fields))
    }

    /// Reads `json`.
    pub fn read_json(node: &Node, placeholders: &mut Placeholders) -> Result<Self, Problem> {
        if !matches!(node.value, Value::Table(_) | Value::Array(_)) {
            let problem = Problem::at(&node.location, "`json` must be a table or a list");
            return Err(problem.help("write json = { query = \"{sku}\" }"));
        }
        JsonTemplate::read(node, placeholders).map(Self::Json)
    }

    /// Returns the method, the content type and the body for some values.
    pub fn fill(&self, values: &Values) -> RequestOptions {
        let (content_type, body) = match self {
            Self::Form(fields) => {
                let pairs = fields.iter().map(|(name, pieces)| (name, fill(pieces, values)));
                let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
                ("application/x-www-form-urlencoded", body)
            }
            Self::Json(template) => ("application/json", template.fill(values).to_string()),
        };
        RequestOptions {
            method: Some("POST".to_owned()),
            headers: vec![("content-type".to_owned(), content_type.to_owned())],
            body: body.into_bytes(),
            context: None,
        }
    }
}

impl JsonTemplate {
    fn read(node: &Node, placeholders: &mut Placeholders) -> Result<Self, Problem> {
        match &node.value {
            Value::String(_) => {
                let pieces = placeholders.parse(&values::string("", node)?);
                pieces.map(Self::Text).map_err(|reason| Problem::at(&node.location, reason))
            }
            Value::Array(items) => {
                let items = items.iter().map(|item| Self::read(item, placeholders));
                Ok(Self::Array(items.collect::<Result<_, _>>()?))
            }
            Value::Table(entries) => {
                let mut fields = Vec::new();
                for entry in entries {
                    fields.push((entry.key.clone(), Self::read(&entry.node, placeholders)?));
                }
                Ok(Self::Object(fields))
            }
            Value::Integer(_) | Value::Float(_) | Value::Boolean(_) => {
                Ok(Self::Constant(values::json(node, &Problems::default())))
            }
        }
    }

    fn fill(&self, values: &Values) -> serde_json::Value {
        match self {
            Self::Text(pieces) => fill(pieces, values).into(),
            Self::Constant(value) => value.clone(),
            Self::Array(items) => items.iter().map(|item| item.fill(values)).collect(),
            Self::Object(fields) => fields.iter().map(|(name, field)| (name.clone(), field.fill(values))).collect(),
        }
    }
}
