//! Turns the options of a scrape into the `plugin` and `render` tables of a config, and their records into a document.

use std::collections::BTreeMap;
use std::time::Duration;

use http::{HeaderMap, HeaderName, HeaderValue};
use serde_json::{Map, Value, json};

use super::fields::{Fields, invalid, unsupported};
use super::{CallError, Settings};

const DEFAULT_TIMEOUT_MS: u64 = 30_000;
const MAX_TIMEOUT_MS: u64 = 300_000;
const MAX_SELECTORS: usize = 100;
const MAX_ACTIONS: usize = 50;
/// The names of the plugins, which tell their records apart.
const DOCUMENT_PLUGIN: &str = "document";
const RECORDS_PLUGIN: &str = "records";
/// The options for which a fresh, verified copy of the whole page is always good enough.
const IGNORED_KEYS: [&str; 8] = [
    "blockAds",
    "fastMode",
    "maxAge",
    "parsePDF",
    "parsers",
    "removeBase64Images",
    "skipTlsVerification",
    "storeInCache",
];
/// The headers that belong to the connection.
const RESERVED_HEADERS: [&str; 8] = [
    "accept-encoding",
    "connection",
    "content-length",
    "host",
    "proxy-authorization",
    "te",
    "transfer-encoding",
    "upgrade",
];

/// How each page of a call is fetched and read.
pub struct PageOptions {
    /// A config that has only the plugins and the rendering.
    pub config: Value,
    /// The caller's headers, which must never be stored.
    pub headers: HeaderMap,
    /// The time limit for one page, with its retries.
    pub timeout: Duration,
    /// Whether a document has `records`.
    pub wants_records: bool,
}

impl PageOptions {
    /// Takes the options of a scrape out of a request.
    pub fn read(request: &mut Fields, settings: &Settings) -> Result<Self, CallError> {
        request.ignore(&IGNORED_KEYS);
        if request.take::<String>("proxy")?.is_some_and(|proxy| !matches!(proxy.as_str(), "basic" | "auto")) {
            return Err(unsupported("a `proxy` other than \"basic\" or \"auto\""));
        }
        let timeout_ms = request.number("timeout", 1..=MAX_TIMEOUT_MS)?.unwrap_or(DEFAULT_TIMEOUT_MS);

        let (formats, records_plugin) = read_formats(request)?;
        let mut document =
            json!({ "formats": formats, "onlyMainContent": request.take("onlyMainContent")?.unwrap_or(true) });
        for key in ["includeTags", "excludeTags"] {
            let selectors: Vec<String> = request.take(key)?.unwrap_or_default();
            if selectors.len() > MAX_SELECTORS {
                return Err(CallError::TooLarge(format!("`{key}` may have at most {MAX_SELECTORS} selectors")));
            }
            document[key] = selectors.into();
        }
        if let Some(options) = document.as_object_mut() {
            // A plugin's config may not have an empty list.
            options.retain(|_, value| *value != json!([]));
        }
        let mut plugins = vec![json!({
            "path": "builtin:content",
            "name": DOCUMENT_PLUGIN,
            "statuses": (400..600).collect::<Vec<u16>>(),
            "max_failures": 0,
            "config": { "api": document },
        })];
        let wants_records = records_plugin.is_some();
        plugins.extend(records_plugin);

        let mut config = json!({ "plugin": plugins });
        if let Some(render) = read_rendering(request, timeout_ms, settings)? {
            config["render"] = json!([render]);
        }
        Ok(Self { config, headers: read_headers(request)?, timeout: Duration::from_millis(timeout_ms), wants_records })
    }
}

/// Returns the names of the formats that `builtin:content` gives, and the plugin for the format `records`.
fn read_formats(request: &mut Fields) -> Result<(Vec<String>, Option<Value>), CallError> {
    let formats: Vec<Value> = request.take("formats")?.unwrap_or_default();
    let mut names = if formats.is_empty() { vec!["markdown".to_owned()] } else { Vec::new() };
    let mut records_plugin = None;
    for format in formats {
        let mut format = Fields::from_value(if format.is_string() { json!({ "type": format }) } else { format });
        let name: String = format.take("type")?.ok_or_else(|| invalid("formats", "each needs a `type`"))?;
        match name.as_str() {
            "markdown" | "html" | "rawHtml" | "links" if names.contains(&name) => {}
            "markdown" | "html" | "rawHtml" | "links" => names.push(name),
            "records" if records_plugin.is_none() => records_plugin = Some(read_records_plugin(&mut format)?),
            "records" => return Err(invalid("formats", "it has `records` twice")),
            _ => return Err(unsupported(format_args!("the format `{name}`"))),
        }
        format.finish()?;
    }
    Ok((names, records_plugin))
}

fn read_records_plugin(format: &mut Fields) -> Result<Value, CallError> {
    let builtin: String = format.take("builtin")?.unwrap_or_else(|| "select".to_owned());
    let mut config: Map<String, Value> = format.take("config")?.unwrap_or_default();
    for key in ["each", "fields"] {
        config.extend(format.take(key)?.map(|value| (key.to_owned(), value)));
    }
    if config.contains_key("detail") {
        return Err(unsupported("`detail`, which fetches further pages,"));
    }
    // With this prefix, the path can only name a plugin that is embedded in the engine.
    let path = format!("builtin:{}", builtin.trim_start_matches("builtin:"));
    Ok(json!({ "path": path, "name": RECORDS_PLUGIN, "max_failures": 0, "config": config }))
}

/// Returns the `[[render]]` table. A page is rendered if the caller asks for that, or if it is empty without a browser.
fn read_rendering(request: &mut Fields, timeout_ms: u64, settings: &Settings) -> Result<Option<Value>, CallError> {
    let wait_ms = request.number("waitFor", 0..=timeout_ms / 2)?.filter(|&wait| wait > 0);
    let actions: Vec<Value> = request.take("actions")?.unwrap_or_default();
    if actions.len() > MAX_ACTIONS {
        return Err(CallError::TooLarge(format!("`actions` may have at most {MAX_ACTIONS} items")));
    }
    let mut steps: Vec<Value> = wait_ms.map(wait_step).into_iter().collect();
    for action in actions {
        let step = read_action(Fields::from_value(action), &steps)?;
        steps.push(step);
    }

    match (steps.is_empty(), settings.has_browser) {
        (true, true) => Ok(Some(json!({ "when": "needed" }))),
        (true, false) => Ok(None),
        (false, true) => Ok(Some(json!({ "steps": steps, "timeout": format!("{timeout_ms}ms") }))),
        (false, false) => {
            Err(CallError::Invalid("`waitFor` and `actions` need Chromium, which the server lacks".into()))
        }
    }
}

fn wait_step(milliseconds: u64) -> Value {
    json!({ "wait": format!("{milliseconds}ms") })
}

fn read_action(mut action: Fields, earlier_steps: &[Value]) -> Result<Value, CallError> {
    let kind: String = action.take("type")?.ok_or_else(|| invalid("actions", "each needs a `type`"))?;
    let step = match kind.as_str() {
        "wait" => match action.take::<String>("selector")? {
            Some(selector) => json!({ "wait_for": selector }),
            None => wait_step(action.require("milliseconds")?),
        },
        "click" => json!({ "click": action.require::<String>("selector")? }),
        "press" => json!({ "press": action.require::<String>("key")? }),
        "write" => {
            let field = earlier_steps.iter().rev().find_map(|step| step.get("click"));
            let field = field.ok_or_else(|| invalid("actions", "`write` must come after a `click` on its field"))?;
            json!({ "fill": field, "with": action.require::<String>("text")? })
        }
        "scroll" if action.take::<String>("direction")?.is_none_or(|it| it == "down") => json!({ "scroll": "bottom" }),
        _ => return Err(unsupported(format_args!("this action of type `{kind}`"))),
    };
    action.finish()?;
    Ok(step)
}

fn read_headers(request: &mut Fields) -> Result<HeaderMap, CallError> {
    // The parser's own message would repeat a value, which may be a secret.
    let given: Option<BTreeMap<String, String>> =
        request.take("headers").map_err(|_| invalid("headers", "it must be an object of strings"))?;
    let mut headers = HeaderMap::new();
    for (name, value) in given.unwrap_or_default() {
        let header = HeaderName::try_from(&name).ok().zip(HeaderValue::try_from(value).ok());
        match header.filter(|(name, _)| !RESERVED_HEADERS.contains(&name.as_str())) {
            Some((name, value)) if headers.try_insert(&name, value.clone()).is_ok() => {}
            _ => return Err(invalid("headers", format_args!("`{name}` cannot be sent"))),
        }
    }
    Ok(headers)
}

/// Joins the records of one page into its document. It returns `None` if the page has no text.
pub fn document_of(records: Vec<Value>, wants_records: bool) -> Option<Value> {
    let (documents, mut others): (Vec<Value>, Vec<Value>) =
        records.into_iter().partition(|record| record["_plugin"] == DOCUMENT_PLUGIN);
    let mut document = documents.into_iter().next()?;
    for record in others.iter_mut().chain([&mut document]).filter_map(Value::as_object_mut) {
        record.retain(|key, _| !key.starts_with('_'));
    }
    if wants_records {
        document["records"] = others.into();
    }
    Some(document)
}
