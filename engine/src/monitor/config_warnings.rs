//! Where a config and its records do not fit each other. Such a slip would silence an alert for ever.

use std::collections::BTreeSet;

use serde_json::Value;

use super::RunStats;
use scrape_core::config::{Code, Config, NotifyTopic, PluginSpec, nearest};
use scrape_core::policy::condition::Condition;

fn unknown<'a>(noun: &str, named: impl Iterator<Item = &'a str>, known: &[&str]) -> Vec<String> {
    let mut named: Vec<&str> = named.filter(|name| !known.is_empty() && !known.contains(name)).collect();
    named.sort_unstable();
    named.dedup();
    let warning = |name: &str| {
        let guess =
            nearest(name, known.iter().copied()).map_or(String::new(), |guess| format!("; did you mean `{guess}`?"));
        format!("no record has the {noun} `{name}`{guess}")
    };
    named.into_iter().map(warning).collect()
}

pub fn among<'a>(
    run_stats: &RunStats,
    kinds: impl Iterator<Item = &'a str>,
    fields: impl Iterator<Item = &'a str>,
) -> Vec<String> {
    let known_kinds: Vec<&str> = run_stats.fields.keys().map(String::as_str).collect();
    let known_fields: Vec<&str> =
        run_stats.fields.values().flat_map(|fields| fields.keys()).map(String::as_str).collect();
    [unknown("kind", kinds, &known_kinds), unknown("field", fields, &known_fields)].concat()
}

fn conditions(config: &Config) -> impl Iterator<Item = &Condition> {
    config.notifications.iter().flat_map(|notify| &notify.when)
}

fn watched_fields(config: &Config) -> impl Iterator<Item = &str> {
    config.change_fields.fields.iter().map(String::as_str).chain(conditions(config).filter_map(Condition::field))
}

pub fn in_config(run_stats: &RunStats, config: &Config) -> Vec<String> {
    let kinds =
        config.outputs.iter().map(|output| &output.kind).chain(config.notifications.iter().map(|notify| &notify.kind));
    let kinds = kinds.chain(config.checks.iter().map(|check| &check.kind)).filter_map(Option::as_deref);
    let keys = config.plugins.iter().flat_map(|plugin| &plugin.key).filter(|field| !field.starts_with('_'));
    let compared = conditions(config).filter(|condition| condition.needs_numbers()).filter_map(Condition::field);
    let texts: BTreeSet<&str> = compared
        .filter(|field| run_stats.has_value(field) == Some(true) && !run_stats.numeric.contains(*field))
        .collect();
    let warning = |field| {
        format!(
            "`{field}` holds no numbers, so its `when` can never hold; give the field type = \"price\" or \"number\""
        )
    };
    let mut warnings = among(run_stats, kinds, watched_fields(config).chain(keys.map(String::as_str)));
    warnings.extend(texts.into_iter().map(warning));
    warnings
}

/// Those that `builtin:select` or `builtin:json` is told to read.
fn fields_of(plugin: &PluginSpec) -> Vec<String> {
    let config: Value = serde_json::from_str(&plugin.config).unwrap_or_default();
    let fields = config["fields"].as_object().filter(|_| matches!(plugin.code, Code::Builtin(_)));
    fields.into_iter().flat_map(|fields| fields.keys().cloned()).collect()
}

/// What is often a slip, but may be meant.
pub fn likely(run_stats: &RunStats, config: &Config) -> Vec<String> {
    let named = config.plugins.iter().flat_map(fields_of).chain(watched_fields(config).map(str::to_owned));
    let empty: BTreeSet<String> = named.filter(|field| run_stats.has_value(field) == Some(false)).collect();
    let mut warnings: Vec<String> = empty.iter().map(|field| format!("`{field}` is empty in every record")).collect();
    if run_stats.has_unkeyed_lists
        && config.notifications.iter().any(|notify| notify.on.contains(&NotifyTopic::Changes))
    {
        warnings.push(
            "records with no `key` are known by their place on the page, so a list that shifts sends false alerts; \
             give the plugin a key, such as key = \"sku\""
                .to_owned(),
        );
    }
    warnings
}
