//! The settings that all workers of one run must agree on, in a form that gives away no secret.

use std::collections::BTreeMap;

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::Config;
use crate::policy::domain::host_of;
use crate::text::hex;

/// They may differ, or are compared in another way.
const LEFT_OUT: [&str; 11] =
    ["browser", "name", "state", "http", "plugin", "output", "notify", "seeds", "seeds_file", "sitemaps", "login"];

/// A number or a flag stands as it is, and anything else as `#` and a digest.
fn add(settings: &mut BTreeMap<String, String>, path: &str, value: &Value) {
    match value {
        Value::Object(table) => {
            let kept = table.iter().filter(|(key, _)| path == "survey" || !LEFT_OUT.contains(&key.as_str()));
            kept.for_each(|(key, value)| add(settings, format!("{path}.{key}").trim_start_matches('.'), value));
        }
        Value::Bool(_) | Value::Number(_) => _ = settings.insert(path.to_owned(), value.to_string()),
        _ => _ = settings.insert(path.to_owned(), format!("#{}", hex(&Sha256::digest(value.to_string())[..8]))),
    }
}

/// `written` is the whole file, with the `--set` flags.
pub fn settings(written: &Value, config: &Config) -> BTreeMap<String, String> {
    let (mut settings, start) = (BTreeMap::new(), &config.start);
    add(&mut settings, "", written);
    let seeds: Vec<&str> = start.seeds().iter().chain(&start.sitemaps).map(url::Url::as_str).collect();
    add(&mut settings, "crawl.seeds", &serde_json::json!([seeds, start.file_digest()]));
    add(
        &mut settings,
        "output",
        &config.outputs.iter().map(|output| serde_json::json!([output.name, output.kind, output.upsert])).collect(),
    );
    add(&mut settings, "notify", &config.notifications.iter().map(|notify| host_of(&notify.webhook)).collect());
    settings
}
