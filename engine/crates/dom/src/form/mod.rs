//! Works out what a browser sends for a form, by the HTML standard's algorithm for form submission.
//!
//! This crate has no parser of URLs and no character encodings, so its callers supply both.

mod control;
mod entries;
mod given;
mod json;
mod owners;
mod referrer;

use std::collections::HashSet;

pub use control::{Control, Kind};
pub use entries::{Encode, FormBody};
use entries::{Enctype, Entry};
pub use given::FieldValue;
use given::Given;
pub use json::parse_values;
pub use owners::Controls;
pub use referrer::Referrer;

use crate::{Dom, NodeId};

/// A form that has been filled in, and is ready to be submitted with one of its buttons.
pub struct FilledForm {
    /// Where the form is submitted, as the page writes it. It is empty if that is the page's own URL.
    pub action: String,
    /// What the form or its button says about the method. A browser takes `None` for `GET`.
    pub method: Option<Method>,
    /// The form's controls, in document order.
    pub controls: Vec<Control>,
    is_for_dialog: bool,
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

impl FilledForm {
    /// Fills in the form at `element` with `values`, and presses a button: the one that `values` names, or else the
    /// first. `charset` is the name of the encoding in which the form will be sent.
    pub fn new(dom: &Dom, all: &Controls, element: NodeId, values: &[(String, FieldValue)], charset: &str) -> Self {
        let mut controls: Vec<Control> =
            all.of(dom, element).into_iter().map(|owned| Control::read(dom, owned, charset)).collect();
        let given = Given::apply(values, &mut controls);
        uncheck_earlier_radios(&mut controls);
        let submitter = choose_submitter(dom, &controls, &given);

        // The button's `formaction`, `formmethod` and `formenctype` override the form's own attributes.
        let setting = |name: &str| {
            let of_button = submitter.and_then(|button| dom.attribute(button, &format!("form{name}")));
            of_button.or(dom.attribute(element, name)).unwrap_or_default()
        };
        let action = setting("action").trim().to_owned();
        let method = match setting("method").to_ascii_lowercase().as_str() {
            "get" => Some(Method::Get),
            "post" => Some(Method::Post),
            _ => None,
        };
        let is_for_dialog = setting("method").eq_ignore_ascii_case("dialog");
        let enctype = Enctype::parse(setting("enctype"));

        let entries = given.replace_in(own_entries(&controls, submitter));
        Self { action, method, controls, is_for_dialog, enctype, entries }
    }

    /// Checks that submitting this form, which was read from an element with this `tag`, makes a request. `scheme` is
    /// that of the resolved action, or `None` if the action is not a URL. The error is a message for a plugin's author.
    pub fn check_makes_request(&self, tag: &str, scheme: Option<&str>) -> Result<(), String> {
        if tag != "form" {
            return Err(format!("only a <form> can be submitted, and this element is a <{tag:.40}>"));
        }
        if self.is_for_dialog {
            return Err("this form only closes a dialog, and makes no request".to_owned());
        }
        if !matches!(scheme, Some("http" | "https")) {
            return Err(format!("this form's action, `{:.200}`, is not an HTTP or HTTPS URL", self.action));
        }
        Ok(())
    }

    /// Returns the query that submits the form with `GET`.
    pub fn query(&self, encode: Encode) -> String {
        entries::query(&self.entries, encode)
    }

    /// Returns the body that submits the form with `POST`.
    pub fn body(&self, encode: Encode) -> FormBody {
        entries::body(self.enctype, &self.entries, encode)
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
fn choose_submitter(dom: &Dom, controls: &[Control], given: &Given) -> Option<NodeId> {
    let buttons = || controls.iter().filter(|control| control.is_submit_button());
    let pairs: HashSet<(&str, &str)> = given.pairs().collect();
    let names: HashSet<&str> = given.pairs().map(|(name, _)| name).collect();
    let has_value = |button: &&Control| button.values.iter().any(|value| pairs.contains(&(&button.name, value)));
    let has_name = |button: &&Control| {
        let has_coordinate = || button.coordinate_names().iter().any(|name| names.contains(name.as_str()));
        names.contains(button.name.as_str()) || (button.kind == Kind::Image && has_coordinate())
    };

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
