//! Works out what a browser sends for a form, by the HTML standard's algorithm for form submission.

mod control;
mod encoding;
mod owners;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};

pub use control::{Control, Kind};
use encoding::{Enctype, Entry};
pub use encoding::{FormBody, FormEncoding};
pub use owners::Controls;
use url::Url;

use super::{Dom, NodeId};
use crate::page::Page;

/// A form that has been filled in, and is ready to be submitted with one of its buttons.
pub struct Form {
    /// The URL that the form is submitted to.
    pub action: Url,
    /// What the form or its button says about the method. A browser takes `None` for `GET`.
    pub method: Option<Method>,
    /// The character encoding of the entries.
    pub encoding: FormEncoding,
    /// The form's controls, in document order.
    pub controls: Vec<Control>,
    enctype: Enctype,
    entries: Vec<Entry>,
}

/// How a form is sent.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    /// The entries are the query of the URL.
    Get,
    /// The entries are the body of the request.
    Post,
}

impl Form {
    /// Fills in the form at `element` with the `given` names and values, and presses a button: the one that `given`
    /// names, or else the first. It returns `None` if the form's action is not a URL.
    ///
    /// A given value replaces those of all controls with its name, and is sent even if there is no such control.
    pub fn fill(page: &Page, dom: &Dom, all: &Controls, element: NodeId, given: &[(String, String)]) -> Option<Self> {
        let encoding = FormEncoding::pick(dom.attribute(element, "accept-charset"), page.encoding());
        let mut controls: Vec<Control> =
            all.of(dom, element).into_iter().map(|owned| Control::read(dom, owned, encoding)).collect();
        uncheck_earlier_radios(&mut controls);
        let submitter = choose_submitter(dom, &controls, given);

        // The button's `formaction`, `formmethod` and `formenctype` override the form's own attributes.
        let setting = |name: &str| {
            let of_button = submitter.and_then(|button| dom.attribute(button, &format!("form{name}")));
            of_button.or(dom.attribute(element, name)).unwrap_or_default()
        };
        let action = match setting("action").trim() {
            "" => page.url.clone(),
            action => page.resolve(action)?,
        };
        let method = match setting("method").to_ascii_lowercase().as_str() {
            "get" => Some(Method::Get),
            "post" => Some(Method::Post),
            _ => None,
        };
        let enctype = Enctype::parse(setting("enctype"));

        let entries = with_given_values(own_entries(&controls, submitter), given);
        Some(Self { action, method, encoding, controls, enctype, entries })
    }

    /// Returns the URL that submits the form with `GET`. The entries replace the query of the action.
    pub fn get_url(&self) -> Url {
        let mut url = self.action.clone();
        url.set_query(Some(&self.encoding.query(&self.entries)));
        url
    }

    /// Returns the body that submits the form with `POST`.
    pub fn post_body(&self) -> FormBody {
        self.encoding.body(self.enctype, &self.entries)
    }
}

/// Leaves only the last checked radio button of each name checked.
fn uncheck_earlier_radios(controls: &mut [Control]) {
    let mut checked_names = HashSet::new();
    for control in controls.iter_mut().rev() {
        if control.kind == Kind::Radio && !control.values.is_empty() && !checked_names.insert(control.name.clone()) {
            control.values.clear();
        }
    }
}

/// Returns the button with a given name and value, or else one with a given name, or else the first that is enabled.
fn choose_submitter(dom: &Dom, controls: &[Control], given: &[(String, String)]) -> Option<NodeId> {
    let buttons = || controls.iter().filter(|control| control.is_submit_button());
    let has_value =
        |button: &&Control| given.iter().any(|(name, value)| button.name == *name && button.values.contains(value));
    let has_name = |button: &&Control| given.iter().any(|(name, _)| button.answers_to(name));

    let named = buttons().find(has_value).or_else(|| buttons().find(has_name));
    // A script enables a disabled first button once the form is filled in. A later one must not send it elsewhere.
    let can_be_default = |(position, button): &(usize, &Control)| {
        !button.is_disabled && (*position == 0 || dom.attribute(button.element, "formaction").is_none())
    };
    let button = named.or_else(|| buttons().enumerate().find(can_be_default).map(|(_, button)| button))?;
    Some(button.element)
}

/// Returns what the form sends if the user changes nothing.
fn own_entries(controls: &[Control], submitter: Option<NodeId>) -> Vec<Entry> {
    let mut entries = Vec::new();
    for control in controls {
        let is_sent =
            if control.is_submit_button() { submitter == Some(control.element) } else { !control.is_disabled };
        if is_sent && control.kind == Kind::Image {
            entries.extend(control.coordinate_names().map(|name| Entry::new(name, "0")));
        } else if is_sent && !control.name.is_empty() {
            for value in &control.values {
                entries.push(Entry { is_file: control.kind == Kind::File, ..Entry::new(&control.name, value) });
            }
            entries.extend(control.dirname.iter().map(|name| Entry::new(name, "ltr")));
        }
    }
    entries
}

/// Puts the given values in the place of the first entry with their name, or at the end if there is none.
fn with_given_values(own: Vec<Entry>, given: &[(String, String)]) -> Vec<Entry> {
    let mut unplaced: HashMap<&str, Vec<Entry>> = HashMap::new();
    for (name, value) in given {
        unplaced.entry(name).or_default().push(Entry::new(name, value));
    }

    let mut entries = Vec::new();
    for entry in own {
        match unplaced.get_mut(entry.name.as_str()) {
            Some(replacements) => entries.append(replacements),
            None => entries.push(entry),
        }
    }
    for (name, _) in given {
        entries.extend(unplaced.remove(name.as_str()).unwrap_or_default());
    }
    entries
}
