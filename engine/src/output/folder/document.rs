//! Writes a record as a Markdown file, whose front matter is YAML.

use std::fmt::Write;

use anyhow::Result;
use scrape_core::model::fields;
use serde_json::Value;
use url::Url;

/// The words that YAML 1.1 reads as something other than text.
const RESERVED_WORDS: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];

/// A record in the form of a file.
pub struct Document {
    /// The URL of the record's page.
    pub url: Url,
    /// The contents of the file.
    pub text: String,
}

impl Document {
    /// Returns the document for a record, or `None` if the record has no text in `markdown`.
    pub fn from_record(json: &str) -> Result<Option<Self>> {
        let fields = fields::parse(json)?;
        let markdown = fields.iter().rfind(|(name, _)| name == "markdown").filter(|(_, cell)| cell.0.starts_with('"'));
        let Some((_, markdown)) = markdown else { return Ok(None) };

        let mut text = "---\n".to_owned();
        for (name, cell) in fields.iter().filter(|(name, _)| name != "markdown") {
            push_name(&mut text, name);
            text.push_str(": ");
            // JSON is YAML, so no value can be read as another type, or end the front matter.
            if cell.0.starts_with(['"', '[', '{']) {
                push_json(&mut text, &serde_json::from_str(cell.0)?);
            } else {
                text.push_str(cell.0);
            }
            text.push('\n');
        }
        writeln!(text, "---\n\n{}", markdown.text().trim_end())?;
        Ok(Some(Self { url: fields::record_url(&fields).parse()?, text }))
    }
}

fn push_name(text: &mut String, name: &str) {
    let is_plain = name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        && !RESERVED_WORDS.iter().any(|word| name.eq_ignore_ascii_case(word));
    if is_plain { text.push_str(name) } else { push_json(text, &name.into()) }
}

/// Appends a value as JSON. It also escapes the characters that YAML forbids, or takes for the end of a line.
fn push_json(text: &mut String, value: &Value) {
    for character in value.to_string().chars() {
        if character.is_control() || matches!(character, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
        {
            text.push_str(&format!("\\u{:04x}", u32::from(character)));
        } else {
            text.push(character);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn text_from_a_site_stays_inside_its_field() {
        let record = json!({
            "title": "a: b\n---\nc\u{85}\u{2028}",
            "markdown": "# Heading\n\n---\n",
            "no": [1, { "x": null }],
            "our price": 1.5,
            "_url": "https://a.example/",
        });
        let document = Document::from_record(&record.to_string()).unwrap().unwrap();

        let expected = "---\ntitle: \"a: b\\n---\\nc\\u0085\\u2028\"\n\"no\": [1,{\"x\":null}]\n\"our price\": 1.5\n\
                        _url: \"https://a.example/\"\n---\n\n# Heading\n\n---\n";
        assert_eq!(document.text, expected);
        assert!(Document::from_record(r#"{"markdown":null,"_url":"https://a.example/"}"#).unwrap().is_none());
    }
}
