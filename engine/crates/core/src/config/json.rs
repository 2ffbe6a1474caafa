//! A config that is given as JSON. It becomes the same tree as a TOML file does.
//!
//! The JSON is printed as it is converted, so that a problem can show the line that it is on.

use serde_json::Value as Json;

use super::problems::{Problem, Problems};
use super::secrets;
use super::tree::{Entry, Location, Node, Value};

/// How deeply arrays and objects may nest. It is the limit that JSON parsers commonly have.
const MAX_DEPTH: usize = 128;

/// Converts `config`, and registers its printed form in `problems` under `name`.
pub fn convert(name: String, config: &Json, problems: &Problems) -> Node {
    let mut converter = Converter { text: String::new(), source: problems.next_source_index(), problems };
    let root = converter.node(config, 0);
    if !config.is_object() {
        problems.add(Problem::at(&root.location, "a config must be a JSON object"));
    }

    let secret_spans = secrets::find(&root, &converter.text);
    problems.add_source(name, converter.text, &secret_spans);
    root
}

/// Builds the tree and prints the JSON in step, so that each node gets its location in the printed text.
struct Converter<'a> {
    /// The JSON that has been printed so far.
    text: String,
    /// The number under which `problems` will know the text.
    source: usize,
    problems: &'a Problems,
}

impl Converter<'_> {
    fn node(&mut self, json: &Json, depth: usize) -> Node {
        let start = self.text.len();
        let value = match json {
            Json::Array(_) | Json::Object(_) if depth == MAX_DEPTH => {
                self.text.push_str("...");
                let message = format_args!("the config nests deeper than the limit of {MAX_DEPTH}");
                self.problems.add(Problem::at(&self.location_from(start), message));
                Value::Array(Vec::new())
            }
            Json::Array(items) => self.array(items, depth),
            Json::Object(fields) => self.table(fields, depth),
            scalar => self.scalar(scalar),
        };
        Node { value, location: self.location_from(start) }
    }

    fn scalar(&mut self, json: &Json) -> Value {
        let start = self.text.len();
        self.text.push_str(&json.to_string());
        match json {
            Json::Bool(flag) => Value::Boolean(*flag),
            Json::Number(number) => match number.as_i64() {
                Some(integer) => Value::Integer(integer),
                None => Value::Float(number.as_f64().unwrap_or(f64::NAN)),
            },
            // The tree's strings are expanded when they are read, and `$${` expands to a plain `${`.
            Json::String(text) => Value::String(text.replace("${", "$${")),
            _ => {
                let problem = Problem::at(&self.location_from(start), "a config cannot hold null");
                self.problems.add(problem.help("leave it out"));
                Value::Boolean(false)
            }
        }
    }

    fn array(&mut self, items: &[Json], depth: usize) -> Value {
        self.text.push('[');
        let mut nodes = Vec::new();
        for (index, item) in items.iter().enumerate() {
            self.start_item(index, depth + 1);
            nodes.push(self.node(item, depth + 1));
        }
        self.start_line(depth);
        self.text.push(']');
        Value::Array(nodes)
    }

    fn table(&mut self, fields: &serde_json::Map<String, Json>, depth: usize) -> Value {
        self.text.push('{');
        let mut entries = Vec::new();
        for (index, (key, value)) in fields.iter().enumerate() {
            self.start_item(index, depth + 1);
            let key_start = self.text.len();
            self.text.push_str(&Json::from(key.as_str()).to_string());
            let key_location = self.location_from(key_start);

            self.text.push_str(": ");
            let node = self.node(value, depth + 1);
            entries.push(Entry { key: key.clone(), key_location, node });
        }
        self.start_line(depth);
        self.text.push('}');
        Value::Table(entries)
    }

    fn start_item(&mut self, index: usize, depth: usize) {
        if index > 0 {
            self.text.push(',');
        }
        self.start_line(depth);
    }

    fn start_line(&mut self, depth: usize) {
        self.text.push('\n');
        self.text.push_str(&"  ".repeat(depth));
    }

    /// Returns the location of what has been printed since `start`.
    fn location_from(&self, start: usize) -> Location {
        Location::new(self.source, start..self.text.len())
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use serde_json::json;

    use super::Json;
    use crate::config::{Config, ConfigError, RawConfig, ResolveOptions};

    fn resolve(raw_config: RawConfig) -> Result<Config, ConfigError> {
        let options = ResolveOptions::new(|_, _| Err("there is no driver".to_owned()));
        let (config, problems) = raw_config.resolve(ResolveOptions { seeds: Some(&[]), ..options });
        problems.check()?;
        Ok(config)
    }

    fn resolve_json(config: &Json) -> Result<Config, ConfigError> {
        resolve(RawConfig::from_json(Path::new("job"), config, &[])?)
    }

    /// Checks that `config` is refused with an error that holds each of `parts`, and returns the error.
    fn assert_refused(config: &Json, parts: &[&str]) -> String {
        let error = resolve_json(config).unwrap_err().to_string();
        for part in parts {
            assert!(error.contains(part), "{part:?} is not in:\n{error}");
        }
        error
    }

    #[test]
    fn a_json_config_resolves_like_the_same_config_in_toml() {
        let toml = r#"
            name = "prices"
            crawl = { seeds = ["shop.example"], max_pages = 7, robots = false }
            rate = { per_host = 0.5 }
            site."shop.example".http.timeout = "5s"
            output = [{ path = "prices.csv" }]
        "#;
        let json = json!({
            "name": "prices",
            "crawl": { "seeds": ["shop.example"], "max_pages": 7, "robots": false },
            "rate": { "per_host": 0.5 },
            "site": { "shop.example": { "http": { "timeout": "5s" } } },
            "output": [{ "path": "prices.csv" }],
        });

        let from_toml = resolve(RawConfig::parse(Path::new("job"), toml, &[]).unwrap()).unwrap();
        let from_json = resolve_json(&json).unwrap();

        // There is only one host, so the order of hash sets cannot differ.
        assert_eq!(format!("{from_json:?}"), format!("{from_toml:?}"));
        assert_eq!(from_json.sites.for_host("shop.example").timeout.as_secs(), 5);
    }

    #[test]
    fn strings_do_not_read_the_environment() {
        for text in ["${PATH}", "a ${X} b ${Y}", "$${X}", "$$${X}", "${"] {
            let json = json!({ "crawl": { "seeds": "shop.example" }, "http": { "user_agent": text } });
            let config = resolve_json(&json).unwrap();
            assert_eq!(config.sites.default().user_agent, text);
        }
    }

    #[test]
    fn null_is_refused_with_its_line() {
        let json = json!({ "crawl": { "max_pages": null } });
        assert_refused(&json, &["a config cannot hold null", "job:3:", r#""max_pages": null"#]);
    }

    #[test]
    fn a_config_that_is_not_an_object_is_refused_with_its_line() {
        for json in [json!(["shop.example"]), json!("shop.example")] {
            assert_refused(&json, &["a config must be a JSON object", "job:1:", r#""shop.example""#]);
        }
    }

    #[test]
    fn an_unknown_key_is_refused_with_its_line() {
        let json = json!({ "crawl": { "seeds": "shop.example", "max_page": 7 } });
        assert_refused(&json, &["unknown key `max_page`", "job:4:", r#""max_page": 7"#, "did you mean `max_pages`?"]);
    }

    #[test]
    fn a_secret_that_looks_like_a_reference_to_the_environment_is_masked() {
        let config = serde_json::json!({ "login": [{ "host": "shop.example", "bearer": "x${y}", "bearr": 1 }] });
        let raw = crate::config::RawConfig::from_json(std::path::Path::new("job.json"), &config, &[]).unwrap();
        let (_, problems) = raw.resolve(crate::config::ResolveOptions::new(|_, _| Err(String::new())));
        let location = super::Location::new(0, 0..90);
        let shown = problems.to_error(&[super::Problem::at(&location, "here")]).to_string();
        assert!(shown.contains("\"bearer\": \"*****\"") && !shown.contains("x${y}"), "{shown}");
    }

    #[test]
    fn passwords_are_masked_in_the_lines_that_are_shown() {
        let json = json!({
            "state": "postgres://me:hunter2@db.example/prices",
            "login": [{ "host": "shop.example", "user": "me", "pasword": "hunter2" }],
        });

        let error = assert_refused(&json, &["postgres://**********@db.example", r#""pasword": "*******""#]);

        assert!(!error.contains("hunter2"), "{error}");
    }
}
