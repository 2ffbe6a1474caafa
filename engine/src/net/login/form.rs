//! Finds the login form on a page, and fills it in.

use std::time::Instant;

use scrape_core::config::FormLogin;
use scrape_core::html::Selector;
use scrape_core::html::form::{Controls, Form, Kind};
use scrape_core::page::Page;
use scrape_core::text::clip;

use super::SELECT_TIMEOUT;

/// The most forms on one page that are considered.
const MAX_FORMS: usize = 50;
/// The length to which a message shortens the list of a form's fields.
const MAX_FIELD_LIST_LENGTH: usize = 200;

/// A form that has been filled in with a login's fields.
pub(super) struct LoginForm(pub Form);

impl LoginForm {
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

        let controls = Controls::new(dom);
        let candidates = elements
            .into_iter()
            .filter_map(|element| Form::fill(page, dom, &controls, element, &login.fields).map(Self))
            .filter(|form| login.form.is_some() || form.has_password() || form.has_all_fields(login));
        // A registration form has the same fields and more, so the form with the fewest inputs wins a tie.
        candidates.min_by_key(|form| (!form.has_all_fields(login), !form.has_password(), form.count_text_inputs()))
    }

    fn has_password(&self) -> bool {
        self.0.controls().iter().any(|control| control.kind == Kind::Password)
    }

    /// Returns how many inputs a person would type into.
    fn count_text_inputs(&self) -> usize {
        self.0.controls().iter().filter(|control| matches!(control.kind, Kind::Text | Kind::Password)).count()
    }

    /// Returns whether the form has a control for each of the login's fields.
    pub fn has_all_fields(&self, login: &FormLogin) -> bool {
        self.first_missing_field(login).is_none()
    }

    /// Returns whether this form is `submitted`, shown again.
    pub fn is_repeat_of(&self, submitted: &Self, login: &FormLogin) -> bool {
        self.has_all_fields(login) || (self.has_password() && self.control_names().eq(submitted.control_names()))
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
        if let Some((name, _)) = login.fields.iter().find(|(_, value)| !self.0.encoding.can_encode(value)) {
            return format!("the form is sent in {}, which lacks a character of `{name}`", self.0.encoding.name());
        }
        "are the credentials right?".to_owned()
    }

    fn first_missing_field<'a>(&self, login: &'a FormLogin) -> Option<&'a str> {
        let mut fields = login.fields.iter().map(|(name, _)| name.as_str());
        fields.find(|&field| !self.0.controls().iter().any(|control| control.answers_to(field)))
    }

    fn control_names(&self) -> impl Iterator<Item = &str> {
        self.0.controls().iter().map(|control| control.name.as_str()).filter(|name| !name.is_empty())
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

        assert!(LoginForm::may_be_in("<input name=user><input name=pin type=PASSWORD>", login));
        assert!(!LoginForm::may_be_in("<input name=user><input name=pin type=text>", login));
        assert!(!LoginForm::may_be_in("<input name=user><input name=other type=password>", login));
    }
}
