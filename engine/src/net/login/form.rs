//! Finds the login form on a page, and works out what a browser would send for it.

use std::time::Instant;

use scrape_core::config::FormLogin;
use scrape_core::html::{Dom, FormEncoding, NodeId, Selector};
use scrape_core::page::Page;
use scrape_core::text::clip;
use url::Url;

use super::SELECT_TIMEOUT;

/// The most forms on one page that are considered.
const MAX_FORMS: usize = 50;
/// The length to which a message shortens the list of a form's fields.
const MAX_FIELD_LIST_LENGTH: usize = 200;

/// An HTML form.
pub(super) struct Form {
    /// The URL that the form is submitted to.
    pub action: Url,
    /// What the form's `method` attribute says.
    pub method: FormMethod,
    encoding: FormEncoding,
    controls: Vec<Control>,
    has_password: bool,
    /// How many inputs a person would type into.
    text_inputs: usize,
}

/// How a form asks to be submitted.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum FormMethod {
    /// In the query of its URL.
    Get,
    /// In the body of the request.
    Post,
    /// The form names neither method.
    Unstated,
}

/// An input, button, select or text area that has a name.
struct Control {
    name: String,
    /// What a browser would send for the control, or `None` if it would leave the control out.
    value: Option<String>,
}

impl Form {
    /// Returns whether `html` has the word `password` and the name of each of the login's fields. Most pages fail this
    /// quick test, and so need not be parsed.
    pub fn may_be_in(html: &str, login: &FormLogin) -> bool {
        const PASSWORD: &[u8] = b"password";
        let body = html.as_bytes();
        let has_field = |name: &str| memchr::memmem::find(body, name.as_bytes()).is_some();
        // A field's name is case-sensitive, but an input's type is not.
        login.fields.iter().all(|(name, _)| has_field(name))
            && body.windows(PASSWORD.len()).any(|word| word.eq_ignore_ascii_case(PASSWORD))
    }

    /// Returns the form that is most like a login. The candidates are those that the login's `form` selector matches
    /// or, without a selector, those that have a password input or all of the login's fields.
    pub fn find(page: &Page, login: &FormLogin) -> Option<Self> {
        let dom = page.dom().ok()?;
        let selector = Selector::parse(login.form.as_deref().unwrap_or("form")).ok()?;
        let elements = dom.select(&selector, None, MAX_FORMS, Instant::now() + SELECT_TIMEOUT).ok()?;

        let candidates = elements
            .into_iter()
            .filter_map(|element| Self::from_element(page, dom, element))
            .filter(|form| login.form.is_some() || form.has_password || form.has_all_fields(login));
        // A registration form has the same fields and more, so the form with the fewest inputs wins a tie.
        candidates.min_by_key(|form| (!form.has_all_fields(login), !form.has_password, form.text_inputs))
    }

    fn from_element(page: &Page, dom: &Dom, element: NodeId) -> Option<Self> {
        // The parser leaves a form that is misplaced in a table empty, and puts its controls after it.
        let is_empty = dom.children(element).next().is_none();
        let container = if is_empty { dom.parent(element)? } else { element };

        let action = match dom.attribute(element, "action") {
            Some(action) if !action.trim().is_empty() => page.resolve(action)?,
            _ => page.url.clone(),
        };

        let method = match dom.attribute(element, "method").unwrap_or_default().to_ascii_lowercase().as_str() {
            "get" => FormMethod::Get,
            "post" => FormMethod::Post,
            _ => FormMethod::Unstated,
        };
        let encoding = FormEncoding::pick(dom.attribute(element, "accept-charset"), page.encoding());

        let mut form = Self { action, method, encoding, controls: Vec::new(), has_password: false, text_inputs: 0 };
        let mut has_submit_button = false;
        for control in dom.elements(Some(container)) {
            let tag = dom.tag(control);
            if !matches!(tag, "input" | "button" | "select" | "textarea") {
                continue;
            }

            let input_type = dom.attribute(control, "type").unwrap_or("text").to_ascii_lowercase();
            if input_type == "password" {
                form.has_password = true;
            }
            if tag == "input" && matches!(input_type.as_str(), "text" | "email" | "tel" | "password") {
                form.text_inputs += 1;
            }

            // This comes before the test for a name, because a button without one may still be the first.
            let mut value = submitted_value(dom, control, &mut has_submit_button);
            if let Some(name) = dom.attribute(control, "name")
                && !name.is_empty()
            {
                // A browser fills in a hidden field of this name, to tell the server which encoding it has used.
                if input_type == "hidden" && name.eq_ignore_ascii_case("_charset_") && value.is_some() {
                    value = Some(encoding.name().to_owned());
                }
                form.controls.push(Control { name: name.to_owned(), value });
            }
        }
        Some(form)
    }

    /// Returns whether the form has a control for each of the login's fields.
    pub fn has_all_fields(&self, login: &FormLogin) -> bool {
        self.first_missing_field(login).is_none()
    }

    /// Returns whether this form is `submitted`, shown again.
    pub fn is_repeat_of(&self, submitted: &Self, login: &FormLogin) -> bool {
        self.has_all_fields(login) || (self.has_password && self.control_names().eq(submitted.control_names()))
    }

    /// Returns what the user should check if logging in with this form fails.
    pub fn failure_hint(&self, login: &FormLogin) -> String {
        if let Some(missing) = self.first_missing_field(login) {
            let names: Vec<&str> = self.control_names().collect();
            return format!(
                "the form has no field `{missing}`, only {}",
                clip(&names.join(", "), MAX_FIELD_LIST_LENGTH)
            );
        }
        if let Some((name, _)) = login.fields.iter().find(|(_, value)| !self.encoding.can_encode(value)) {
            return format!("the form is sent in {}, which lacks a character of `{name}`", self.encoding.name());
        }
        "are the credentials right?".to_owned()
    }

    /// Returns the URL-encoded fields that submit the form, with the login's fields in place of the form's own values.
    pub fn encode(&self, login: &FormLogin) -> String {
        let mut fields = Vec::new();
        for control in &self.controls {
            let is_replaced = login.fields.iter().any(|(name, _)| *name == control.name);
            if !is_replaced && let Some(value) = &control.value {
                fields.push((control.name.as_str(), value.as_str()));
            }
        }
        for (name, value) in &login.fields {
            fields.push((name, value));
        }
        self.encoding.serialize(&fields)
    }

    fn first_missing_field<'a>(&self, login: &'a FormLogin) -> Option<&'a str> {
        let mut fields = login.fields.iter().map(|(name, _)| name.as_str());
        fields.find(|&field| self.control_names().all(|name| name != field))
    }

    fn control_names(&self) -> impl Iterator<Item = &str> {
        self.controls.iter().map(|control| control.name.as_str())
    }
}

/// Returns what a browser would send for a control that the user has not touched, or `None` if it would send nothing.
/// Only the first submit button counts as pressed, and `has_submit_button` records that it has been passed.
fn submitted_value(dom: &Dom, control: NodeId, has_submit_button: &mut bool) -> Option<String> {
    if dom.attribute(control, "disabled").is_some() {
        return None;
    }

    let value = dom.attribute(control, "value");
    let input_type = dom.attribute(control, "type").unwrap_or_default().to_ascii_lowercase();
    match (dom.tag(control), input_type.as_str()) {
        ("textarea", _) => Some(dom.raw_text(control)),
        ("select", _) => selected_value(dom, control),
        (_, "checkbox" | "radio") => {
            let is_checked = dom.attribute(control, "checked").is_some();
            if is_checked { Some(value.unwrap_or("on").to_owned()) } else { None }
        }
        (_, "submit") | ("button", "") => {
            if *has_submit_button {
                return None;
            }
            *has_submit_button = true;
            Some(value.unwrap_or_default().to_owned())
        }
        (_, "button" | "reset" | "file" | "image") => None,
        _ => Some(value.unwrap_or_default().to_owned()),
    }
}

/// Returns the value of the option that is selected in a `<select>`, which by default is the first.
fn selected_value(dom: &Dom, select: NodeId) -> Option<String> {
    let options = || dom.elements(Some(select)).filter(|&element| dom.tag(element) == "option");
    let option = match options().find(|&option| dom.attribute(option, "selected").is_some()) {
        Some(selected) => selected,
        None => options().next()?,
    };
    match dom.attribute(option, "value") {
        Some(value) => Some(value.to_owned()),
        None => Some(dom.text(option)),
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use scrape_core::config::{RawConfig, ResolveOptions};

    use super::*;

    #[test]
    fn a_password_input_is_noticed_whatever_the_case_of_its_type() {
        let text = "[[login]]\nurl = 'https://shop.example/in'\nfields = { user = 'me', pin = '1234' }";
        let raw = RawConfig::parse(Path::new("job.toml"), text, &[]).unwrap();
        let (config, _) = raw.resolve(ResolveOptions::new(|_, _| Err("no database is used".to_owned())));
        let login = &config.logins.forms[0];

        assert!(Form::may_be_in("<input name=user><input name=pin type=PASSWORD>", login));
        assert!(!Form::may_be_in("<input name=user><input name=pin type=text>", login));
        assert!(!Form::may_be_in("<input name=user><input name=other type=password>", login));
    }
}
