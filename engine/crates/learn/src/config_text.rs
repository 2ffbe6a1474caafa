//! Writes selectors as TOML, into a new config or in place of those that a config has.

use anyhow::{Context, Result};
use serde_json::Value;
use toml_edit::{DocumentMut, Item, Key};

/// Returns a line such as `price = { css = ".price", type = "price" }`.
pub fn line(key: &str, value: &Value) -> String {
    format!("{} = {}", Key::new(key), to_toml(value))
}

/// Converts a value so that a config gives it back as it is. No `${...}` in it is taken for an environment variable.
fn to_toml(value: &Value) -> toml_edit::Value {
    match value {
        Value::String(text) => text.replace("${", "$${").into(),
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => number.as_i64().map_or_else(|| number.as_f64().unwrap_or_default().into(), Into::into),
        Value::Array(items) => items.iter().map(to_toml).collect(),
        Value::Object(members) => members.iter().map(|(key, member)| (key, to_toml(member))).collect(),
        Value::Null => "".into(),
    }
}

/// One change to a plugin's `config` table.
pub struct Edit<'a> {
    /// The position of the plugin's table among those of the file.
    pub plugin: usize,
    /// The keys that lead to the value.
    pub path: &'a [String],
    /// The value as the plugin has been given it.
    pub old: &'a Value,
    /// The value to write.
    pub new: &'a Value,
}

/// Returns a config's text with these edits made, or `None` if it has no plugins. Its comments and layout stay.
pub fn edited(text: &str, edits: &[Edit]) -> Result<Option<String>> {
    let mut document: DocumentMut = text.parse()?;
    let Some(plugins) = document.get_mut("plugin") else { return Ok(None) };
    for edit in edits {
        let plugin = if plugins.is_table_like() { Some(&mut *plugins) } else { plugins.get_mut(edit.plugin) };
        let config = plugin.and_then(|plugin| child(plugin, "config"));
        let item = config.and_then(|config| edit.path.iter().try_fold(config, |table, key| child(table, key)));
        replace(item.with_context(|| format!("`{}` is not in the file", edit.path.join(".")))?, edit.old, edit.new);
    }
    Ok(Some(document.to_string()))
}

fn child<'a>(table: &'a mut Item, key: &str) -> Option<&'a mut Item> {
    table.as_table_like_mut()?.get_mut(key)
}

/// Rewrites only what differs, since the rest may have comments or read the environment.
fn replace(item: &mut Item, old: &Value, new: &Value) {
    let (Some(table), Some(new_members)) = (item.as_table_like_mut(), new.as_object()) else {
        let mut value = to_toml(new);
        if let Some(old_value) = item.as_value() {
            *value.decor_mut() = old_value.decor().clone();
        }
        *item = Item::Value(value);
        return;
    };

    for key in old.as_object().into_iter().flat_map(|members| members.keys()) {
        if !new_members.contains_key(key) {
            table.remove(key);
        }
    }
    for (key, member) in new_members.iter().filter(|(key, member)| old.get(key) != Some(member)) {
        match table.get_mut(key) {
            Some(item) => replace(item, &old[key], member),
            None => _ = table.insert(key, Item::Value(to_toml(member))),
        }
    }
    if let Some(table) = item.as_inline_table_mut()
        && !old.as_object().is_some_and(|members| members.keys().eq(new_members.keys()))
    {
        let position_of = |key: &Key| new_members.keys().position(|name| name == key.get());
        table.sort_values_by(|first, _, second, _| position_of(first).cmp(&position_of(second)));
        table.fmt();
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_edit_changes_only_the_selector_however_the_field_is_written() {
        let old = json!({ "css": ".a", "default": "secret" });
        let new = json!({ "css": ".b", "default": "secret" });
        let path = ["fields".to_owned(), "price".to_owned()];
        for before in [
            "[[plugin]]\n[plugin.config.fields]\n# Above.\nprice = {css = \".a\", default = \"${X}\"}  # Beside.\n",
            "[[plugin]]\n[plugin.config.fields.price]\ncss = \".a\" # Beside.\ndefault = \"${X}\"\n",
            "[[plugin]]\nconfig.fields.price.css = \".a\"\nconfig.fields.price.default = \"${X}\"\n",
            "plugin = [{ config = { fields = { price = { css = \".a\", default = \"${X}\" } } } }]\n",
        ] {
            let after = edited(before, &[Edit { plugin: 0, path: &path, old: &old, new: &new }]).unwrap();
            assert_eq!(after.unwrap(), before.replace("\".a\"", "\".b\""));
        }
    }

    #[test]
    fn text_from_a_page_cannot_read_the_environment_or_end_its_string() {
        assert_eq!(line("my field", &json!("a[b=\"${HOME}\"]")), r#""my field" = 'a[b="$${HOME}"]'"#);
    }
}
