//! Reads what one control of a form holds before the user has touched it.

use super::owners::OwnedControl;
use crate::{Dom, NodeId};

/// An input, a button, a select or a text area.
pub struct Control {
    /// The control's name, which is empty if it has none.
    pub name: String,
    /// What kind of control it is.
    pub kind: Kind,
    /// The values that it sends. A submit button sends its value only if it is pressed.
    pub(super) values: Vec<String>,
    /// The value that a checkbox or a radio button sends if it is checked. Any other control has none.
    pub(super) checked_value: Option<String>,
    /// The name under which the direction of the control's text is sent.
    pub(super) dirname: Option<String>,
    pub(super) element: NodeId,
    pub(super) is_disabled: bool,
}

/// The kinds of control that are treated differently.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// An input for one line of text.
    Text,
    /// An input for a password.
    Password,
    /// One of a group of which only one can be checked.
    Radio,
    /// An input for a file.
    File,
    /// A button that submits the form.
    Submit,
    /// A picture that submits the form, and sends where it was clicked.
    Image,
    /// Any other control.
    Other,
}

impl Control {
    pub(super) fn read(dom: &Dom, owned: OwnedControl, charset: &str) -> Self {
        let element = owned.id;
        let attribute = |name| dom.attribute(element, name);
        let name = attribute("name").unwrap_or_default();
        let value = attribute("value").unwrap_or_default();
        let one_line = || value.replace(['\r', '\n'], "");

        let input_type = attribute("type").unwrap_or_default().to_ascii_lowercase();
        let can_be_checked = dom.tag(element) == "input" && matches!(input_type.as_str(), "checkbox" | "radio");
        let checked_value = can_be_checked.then(|| attribute("value").unwrap_or("on").to_owned());
        let if_checked = || attribute("checked").and(checked_value.clone());

        let (kind, values) = match (dom.tag(element), input_type.as_str()) {
            ("textarea", _) => (Kind::Other, vec![dom.raw_text(element)]),
            ("select", _) => (Kind::Other, selected_values(dom, element)),
            (_, "button" | "reset") => (Kind::Other, Vec::new()),
            ("button", _) | (_, "submit") => (Kind::Submit, vec![value.to_owned()]),
            (_, "image") => (Kind::Image, Vec::new()),
            (_, "file") => (Kind::File, vec![String::new()]),
            (_, "checkbox") => (Kind::Other, Vec::from_iter(if_checked())),
            (_, "radio") => (Kind::Radio, Vec::from_iter(if_checked())),
            // A browser fills in this field, to tell the server which encoding it has used.
            (_, "hidden") if name.eq_ignore_ascii_case("_charset_") => (Kind::Other, vec![charset.to_owned()]),
            (_, "range") if value.is_empty() => (Kind::Other, vec![middle_of_range(dom, element)]),
            (_, "color") if value.is_empty() => (Kind::Other, vec!["#000000".to_owned()]),
            (_, "password") => (Kind::Password, vec![one_line()]),
            (_, "email" | "url") => (Kind::Text, vec![one_line().trim_ascii().to_owned()]),
            (_, "" | "text" | "tel" | "search") => (Kind::Text, vec![one_line()]),
            _ => (Kind::Other, vec![value.to_owned()]),
        };
        let dirname = attribute("dirname").filter(|dirname| !dirname.is_empty()).map(str::to_owned);
        Self { name: name.to_owned(), kind, values, checked_value, dirname, element, is_disabled: owned.is_disabled }
    }

    /// Returns whether the control can submit its form.
    pub(super) fn is_submit_button(&self) -> bool {
        matches!(self.kind, Kind::Submit | Kind::Image)
    }

    /// Returns whether a user who names `field` means this control. An image is also known by its coordinates.
    pub fn answers_to(&self, field: &str) -> bool {
        self.name == field || (self.kind == Kind::Image && self.coordinate_names().iter().any(|name| name == field))
    }

    /// Returns the names under which an image sends where it was clicked.
    pub(super) fn coordinate_names(&self) -> [String; 2] {
        ["x", "y"].map(|axis| if self.name.is_empty() { axis.to_owned() } else { format!("{}.{axis}", self.name) })
    }
}

/// Returns the values of the options that a `select` sends.
fn selected_values(dom: &Dom, select: NodeId) -> Vec<String> {
    let has = |element: NodeId, name| dom.attribute(element, name).is_some();
    let is_disabled = |option: NodeId| {
        let group = dom.parent(option).filter(|&parent| dom.tag(parent) == "optgroup");
        has(option, "disabled") || group.is_some_and(|group| has(group, "disabled"))
    };
    let options = || dom.elements(Some(select)).filter(|&element| dom.tag(element) == "option");

    let mut selected: Vec<NodeId> = options().filter(|&option| has(option, "selected")).collect();
    if !has(select, "multiple") {
        let size: u32 = dom.attribute(select, "size").and_then(|size| size.parse().ok()).unwrap_or(1);
        // A drop-down list always shows some option, whereas a list of several lines need not.
        let default = if size <= 1 { options().find(|&option| !is_disabled(option)) } else { None };
        selected = Vec::from_iter(selected.pop().or(default));
    }

    let value = |option: NodeId| match dom.attribute(option, "value") {
        Some(value) => value.to_owned(),
        None => dom.raw_text(option).split_ascii_whitespace().collect::<Vec<_>>().join(" "),
    };
    selected.into_iter().filter(|&option| !is_disabled(option)).map(value).collect()
}

/// Returns the value of a slider that states none: the step that is nearest to its middle.
fn middle_of_range(dom: &Dom, input: NodeId) -> String {
    let number = |name| dom.attribute(input, name)?.parse::<f64>().ok().filter(|number| number.is_finite());
    let min = number("min").unwrap_or(0.0);
    let max = number("max").unwrap_or(100.0).max(min);
    let step = number("step").filter(|&step| step > 0.0).unwrap_or(1.0);
    let steps = ((max - min) / 2.0 / step).round();
    (min + steps * step).min(max).to_string()
}
