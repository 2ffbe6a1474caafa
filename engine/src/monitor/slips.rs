//! Kinds and fields that a user has named and that no record has. Such a slip would silence an alert for ever.

use super::Census;
use crate::config::{Config, nearest};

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
    census: &Census,
    kinds: impl Iterator<Item = &'a str>,
    fields: impl Iterator<Item = &'a str>,
) -> Vec<String> {
    let known_kinds: Vec<&str> = census.fields.keys().map(String::as_str).collect();
    let known_fields: Vec<&str> = census.fields.values().flat_map(|fields| fields.keys()).map(String::as_str).collect();
    [unknown("kind", kinds, &known_kinds), unknown("field", fields, &known_fields)].concat()
}

pub fn in_config(census: &Census, config: &Config) -> Vec<String> {
    let kinds =
        config.outputs.iter().map(|output| &output.kind).chain(config.notifications.iter().map(|notify| &notify.kind));
    let conditions =
        config.notifications.iter().flat_map(|notify| &notify.when).filter_map(|condition| condition.field());
    let kinds = kinds.chain(config.checks.iter().map(|check| &check.kind)).filter_map(Option::as_deref);
    among(census, kinds, config.watched.fields.iter().map(String::as_str).chain(conditions))
}
