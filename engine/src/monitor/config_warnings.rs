//! Finds the places where a config does not fit its run's records. Such a mistake would silence an alert for ever.

use std::collections::BTreeSet;

use scrape_core::config::{Code, Config, NotifyTopic, PluginSpec, nearest};
use scrape_core::policy::condition::Condition;
use serde_json::Value;

use super::RunStats;

/// Returns a warning for each of these kinds and fields that no record has.
pub fn unknown_names<'a>(
    run_stats: &RunStats,
    kinds: impl Iterator<Item = &'a str>,
    fields: impl Iterator<Item = &'a str>,
) -> Vec<String> {
    let known_kinds: Vec<&str> = run_stats.fields.keys().map(String::as_str).collect();
    let known_fields: Vec<&str> =
        run_stats.fields.values().flat_map(|fields| fields.keys()).map(String::as_str).collect();

    let mut warnings = warn_about_unknown("kind", kinds, &known_kinds);
    warnings.extend(warn_about_unknown("field", fields, &known_fields));
    warnings
}

/// Returns warnings about definite mistakes: names that no record has, and numeric conditions on fields of text.
pub fn definite(run_stats: &RunStats, config: &Config) -> Vec<String> {
    let output_kinds = config.outputs.iter().filter_map(|output| output.kind.as_deref());
    let notified_kinds = config.notifications.iter().filter_map(|notify| notify.kind.as_deref());
    let checked_kinds = config.checks.iter().filter_map(|check| check.kind.as_deref());
    let kinds = output_kinds.chain(notified_kinds).chain(checked_kinds);

    // A key may name one of the engine's own fields, which are not counted.
    let key_fields = config.plugins.iter().flat_map(|plugin| &plugin.key).filter(|field| !field.starts_with('_'));
    let download_fields = config.downloads.0.iter().flat_map(|download| &download.fields);
    let fields = watched_fields(config).chain(key_fields.chain(download_fields).map(String::as_str));
    let mut warnings = unknown_names(run_stats, kinds, fields);

    let compared_fields: BTreeSet<&str> =
        conditions(config).filter(|condition| condition.needs_numbers()).filter_map(Condition::field).collect();
    for field in compared_fields {
        if run_stats.has_value(field) && !run_stats.numeric_fields.contains(field) {
            warnings.push(format!(
                "`{field}` holds no numbers, so its `when` can never hold; \
                 give the field type = \"price\" or \"number\""
            ));
        }
    }
    warnings
}

/// Returns warnings about things that are often mistakes, but may be intended.
pub fn likely_mistakes(run_stats: &RunStats, config: &Config) -> Vec<String> {
    let mut fields: BTreeSet<String> = config.plugins.iter().flat_map(configured_fields).collect();
    fields.extend(watched_fields(config).map(str::to_owned));
    fields.extend(config.downloads.0.iter().flat_map(|download| download.fields.clone()));

    let mut warnings = Vec::new();
    for field in fields {
        if run_stats.is_always_empty(&field) {
            warnings.push(format!("`{field}` is empty in every record"));
        }
    }

    let notifies_of_changes = config.notifications.iter().any(|notify| notify.on.contains(&NotifyTopic::Changes));
    if run_stats.has_unkeyed_lists && notifies_of_changes {
        warnings.push(
            "records with no `key` are known by their place on the page, so a list that shifts sends false alerts; \
             give the plugin a key, such as key = \"sku\""
                .to_owned(),
        );
    }
    warnings
}

/// Returns one warning for each distinct name that is not among `known`, in alphabetical order.
fn warn_about_unknown<'a>(noun: &str, names: impl Iterator<Item = &'a str>, known: &[&str]) -> Vec<String> {
    // A run that found nothing is no evidence that a name is misspelt.
    if known.is_empty() {
        return Vec::new();
    }

    let unknown_names: BTreeSet<&str> = names.filter(|name| !known.contains(name)).collect();
    let mut warnings = Vec::new();
    for name in unknown_names {
        let mut warning = format!("no record has the {noun} `{name}`");
        if let Some(suggestion) = nearest(name, known.iter().copied()) {
            warning.push_str(&format!("; did you mean `{suggestion}`?"));
        }
        warnings.push(warning);
    }
    warnings
}

/// Returns the `when` conditions of every webhook.
fn conditions(config: &Config) -> impl Iterator<Item = &Condition> {
    config.notifications.iter().flat_map(|notify| &notify.when)
}

/// Returns the fields that the config watches for changes or names in a condition.
fn watched_fields(config: &Config) -> impl Iterator<Item = &str> {
    let change_fields = config.change_fields.fields.iter().map(String::as_str);
    change_fields.chain(conditions(config).filter_map(Condition::field))
}

/// Returns the fields that `builtin:select` or `builtin:json` is configured to extract. Other plugins have none.
fn configured_fields(plugin: &PluginSpec) -> Vec<String> {
    if !matches!(plugin.code, Code::Builtin(_)) {
        return Vec::new();
    }
    let plugin_config: Value = serde_json::from_str(&plugin.config).unwrap_or_default();
    match plugin_config["fields"].as_object() {
        Some(fields) => fields.keys().cloned().collect(),
        None => Vec::new(),
    }
}
