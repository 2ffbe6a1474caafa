//! The values that a user gives for a form's fields, which take the place of the form's own.

use std::collections::HashMap;

use super::control::Control;
use super::entries::Entry;

/// What a user gives for one name.
#[derive(Clone, Debug)]
pub enum FieldValue {
    /// Text that replaces the values of all controls with the name, and is sent even if there is no such control. A
    /// name that is given several texts sends them all.
    Text(String),
    /// Whether the checkboxes with the name are checked. For a submit button, true presses it. For any other name it is
    /// the text `true` or `false`.
    Flag(bool),
    /// Nothing is sent under the name.
    Omitted,
}

/// The names whose entries are replaced, each with a new value or with none.
pub(super) struct Given<'a>(Vec<(&'a str, Option<String>)>);

impl<'a> Given<'a> {
    /// Checks and unchecks the controls that `values` has flags for, and returns the rest of the values.
    pub fn apply(values: &'a [(String, FieldValue)], controls: &mut [Control]) -> Self {
        let mut controls_by_name: HashMap<String, Vec<&mut Control>> = HashMap::new();
        for control in controls {
            controls_by_name.entry(control.name.clone()).or_default().push(control);
        }

        let mut replacements = Vec::new();
        for (name, value) in values {
            match value {
                FieldValue::Text(text) => replacements.push((name.as_str(), Some(text.clone()))),
                FieldValue::Omitted => replacements.push((name.as_str(), None)),
                FieldValue::Flag(flag) => {
                    let mut named = controls_by_name.remove(name).unwrap_or_default();
                    if !set_checked(&mut named, *flag) {
                        replacements.push((name.as_str(), flag_as_text(&named, *flag)));
                    }
                }
            }
        }
        Self(replacements)
    }

    /// Returns each name and text that is to be sent.
    pub fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().filter_map(|(name, value)| Some((*name, value.as_deref()?)))
    }

    /// Puts the given values in the place of the first entry with their name, or at the end if there is none.
    pub fn replace_in(&self, own: Vec<Entry>) -> Vec<Entry> {
        let mut unplaced: HashMap<&str, Vec<Entry>> = HashMap::new();
        for (name, value) in &self.0 {
            unplaced.entry(name).or_default().extend(value.iter().map(|value| Entry::new(*name, value)));
        }

        let mut entries = Vec::new();
        for entry in own {
            match unplaced.get_mut(entry.name.as_str()) {
                Some(replacements) => entries.append(replacements),
                None => entries.push(entry),
            }
        }
        for (name, _) in &self.0 {
            entries.extend(unplaced.remove(name).unwrap_or_default());
        }
        entries
    }
}

/// Checks or unchecks those of the controls that can be, and returns whether there are any. A hidden field of the same
/// name is left alone, since many frameworks use one to send the value of an unchecked box.
fn set_checked(controls: &mut [&mut Control], is_checked: bool) -> bool {
    let mut has_any = false;
    for control in controls {
        if let Some(value) = &control.checked_value {
            control.values = if is_checked { vec![value.clone()] } else { Vec::new() };
            has_any = true;
        }
    }
    has_any
}

/// Returns what a flag sends under a name that has these controls, none of which can be checked.
fn flag_as_text(controls: &[&mut Control], flag: bool) -> Option<String> {
    match controls.iter().find(|control| control.is_submit_button()) {
        Some(button) => flag.then(|| button.values.first().cloned().unwrap_or_default()),
        None => Some(flag.to_string()),
    }
}
