//! The settings that all workers of one run must agree on, in a form that gives away no secret.
//!
//! The result is stored in the database and compared between workers, so its form must not change.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use url::Position;

use super::{Config, Input};
use crate::policy::domain::host_of;
use crate::text::hex;

/// The keys that may differ between workers, or that are compared in another way.
const EXCLUDED_KEYS: [&str; 12] = [
    "browser",
    "name",
    "state",
    "http",
    "plugin",
    "output",
    "notify",
    "heartbeat",
    "seeds",
    "seeds_file",
    "sitemaps",
    "login",
];
/// How many bytes of a value's hash are kept.
const DIGEST_BYTES: usize = 8;

/// Returns the shared settings by their dotted keys. `config_json` is the whole config, with its overrides applied.
pub fn settings(config_json: &Value, config: &Config) -> BTreeMap<String, String> {
    let mut settings = BTreeMap::new();
    insert(&mut settings, "", config_json);
    // These say only when a run starts.
    settings.remove("schedule");
    settings.remove("timezone");

    let start = &config.start;
    let start_urls: Vec<&str> =
        start.seeds().iter().chain(&start.sitemaps).map(|url| &url[..Position::AfterQuery]).collect();
    insert(&mut settings, "crawl.seeds", &json!([start_urls, start.file_digest()]));

    // An input's file may have another path on each machine, so only its contents count.
    settings.retain(|key, _| key != "input" && !key.starts_with("input."));
    if !start.inputs.is_empty() {
        insert(&mut settings, "input", &start.inputs.iter().map(Input::digest).collect());
    }

    let outputs = config.outputs.iter().map(|output| json!([output.name, output.kind, output.upsert])).collect();
    insert(&mut settings, "output", &outputs);

    let notified_hosts = config.notifications.iter().map(|notify| notify.destination.host()).collect();
    insert(&mut settings, "notify", &notified_hosts);
    if let Some(heartbeat) = &config.heartbeat {
        insert(&mut settings, "heartbeat", &json!(host_of(&heartbeat.url)));
    }
    settings
}

/// Adds the value at the dotted `path`, or each value inside it if it is a table. A number or a flag is added as it is.
/// Anything else may be a secret, and is added as `#` and a digest.
fn insert(settings: &mut BTreeMap<String, String>, path: &str, value: &Value) {
    match value {
        Value::Object(table) => {
            for (key, child) in table {
                // `survey.http` only shares its name with an excluded table.
                if path == "survey" || !EXCLUDED_KEYS.contains(&key.as_str()) {
                    let child_path = format!("{path}.{key}");
                    insert(settings, child_path.trim_start_matches('.'), child);
                }
            }
        }
        Value::Bool(_) | Value::Number(_) => {
            settings.insert(path.to_owned(), value.to_string());
        }
        _ => {
            let digest = Sha256::digest(value.to_string());
            settings.insert(path.to_owned(), format!("#{}", hex(&digest[..DIGEST_BYTES])));
        }
    }
}
