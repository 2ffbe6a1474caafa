//! Reads the values that a plugin gives for a form's fields.

use serde_json::{Map, Value};

use super::FieldValue;

/// The limit on the values for one form. They are parsed into memory that the plugin's own limit does not count.
const MAX_VALUES_BYTES: usize = 1 << 20;

/// Reads a JSON object of field values. Null stands for an empty one.
pub fn parse_values(json: &str) -> Result<Vec<(String, FieldValue)>, String> {
    let too_large = || format!("a form's values passed the limit of {}MB", MAX_VALUES_BYTES >> 20);
    if json.len() > MAX_VALUES_BYTES {
        return Err(too_large());
    }
    let Ok(fields) = serde_json::from_str::<Option<Map<String, Value>>>(json) else {
        return Err("a form's values must be an object, with the name of each field as a key".to_owned());
    };

    let mut values = Vec::new();
    let mut name_bytes = 0;
    for (name, value) in fields.unwrap_or_default() {
        let items = match value {
            Value::Array(items) if items.is_empty() => vec![Value::Null],
            Value::Array(items) => items,
            single => vec![single],
        };
        // A name is sent again with each item of its list.
        name_bytes = name.len().saturating_mul(items.len()).saturating_add(name_bytes);
        if name_bytes > MAX_VALUES_BYTES {
            return Err(too_large());
        }
        for item in items {
            let value = match item {
                Value::Null => FieldValue::Omitted,
                Value::Bool(flag) => FieldValue::Flag(flag),
                Value::Number(number) => FieldValue::Text(number.to_string()),
                Value::String(text) => FieldValue::Text(text),
                Value::Array(_) | Value::Object(_) => {
                    return Err(format!(
                        "the value of `{name:.80}` must be text, a number, a boolean or a list of them"
                    ));
                }
            };
            values.push((name.clone(), value));
        }
    }
    Ok(values)
}
