//! A login form, and what a browser would send for it.

use std::time::{Duration, Instant};

use url::Url;

use scrape_core::config::FormLogin;
use scrape_core::html::{Dom, NodeId, Selector};
use scrape_core::page::Page;
use scrape_core::text::clip;

const MAX_FORMS: usize = 50;

pub struct Form {
    pub action: Url,
    /// Each control's name, and its value if it would be sent.
    controls: Vec<(String, Option<String>)>,
    has_password: bool,
    /// How many things a person would type.
    blanks: usize,
}

fn value_of(dom: &Dom, id: NodeId, has_submitter: &mut bool) -> Option<String> {
    let (has, own) = (|name| dom.attribute(id, name).is_some(), dom.attribute(id, "value").map(str::to_owned));
    match (dom.tag(id), &*dom.attribute(id, "type").unwrap_or_default().to_ascii_lowercase()) {
        _ if has("disabled") => None,
        ("textarea", _) => Some(dom.raw_text(id)),
        ("select", _) => {
            let options = || dom.elements(Some(id)).filter(|&option| dom.tag(option) == "option");
            let chosen = options().find(|&option| dom.attribute(option, "selected").is_some()).or(options().next())?;
            Some(dom.attribute(chosen, "value").map_or_else(|| dom.text(chosen), str::to_owned))
        }
        (_, "checkbox" | "radio") => has("checked").then(|| own.unwrap_or("on".to_owned())),
        (_, "submit") | ("button", "") => (!std::mem::replace(has_submitter, true)).then(|| own.unwrap_or_default()),
        (_, "button" | "reset" | "file" | "image") => None,
        _ => Some(own.unwrap_or_default()),
    }
}

impl Form {
    fn read(page: &Page, dom: &Dom, form: NodeId) -> Option<Self> {
        let (mut controls, mut has_submitter, mut has_password, mut blanks) = (Vec::new(), false, false, 0);
        // A form that is misplaced in a table is left empty by the parser, and its controls follow it.
        let holder = if dom.children(form).next().is_some() { form } else { dom.parent(form)? };
        for id in
            dom.elements(Some(holder)).filter(|&id| matches!(dom.tag(id), "input" | "button" | "select" | "textarea"))
        {
            let value = value_of(dom, id, &mut has_submitter);
            let kind = dom.attribute(id, "type").unwrap_or("text").to_ascii_lowercase();
            has_password |= kind == "password";
            blanks += usize::from(dom.tag(id) == "input" && matches!(&*kind, "text" | "email" | "tel" | "password"));
            controls
                .extend(dom.attribute(id, "name").filter(|name| !name.is_empty()).map(|name| (name.to_owned(), value)));
        }
        let action = dom
            .attribute(form, "action")
            .filter(|action| !action.trim().is_empty())
            .map_or(Some(page.url.clone()), |action| page.resolve(action))?;
        Some(Self { action, controls, has_password, blanks })
    }

    /// A quick test that most pages fail.
    pub fn may_be_in(body: &[u8], login: &FormLogin) -> bool {
        ["password"]
            .into_iter()
            .chain(login.fields.iter().map(|(name, _)| &**name))
            .all(|word| memchr::memmem::find(body, word.as_bytes()).is_some())
    }

    /// The one that `form` names; or else, of those with a password or every field, the one most like a login.
    pub fn find(page: &Page, login: &FormLogin) -> Option<Self> {
        let (dom, selector) = (page.dom().ok()?, Selector::parse(login.form.as_deref().unwrap_or("form")).ok()?);
        let found = dom.select(&selector, None, MAX_FORMS, Instant::now() + Duration::from_secs(2)).ok()?;
        let forms = found.into_iter().filter_map(|id| Self::read(page, dom, id));
        // A form to register with has the same fields, and more.
        forms
            .filter(|form| login.form.is_some() || form.has_password || form.has_all(login))
            .min_by_key(|form| (!form.has_all(login), !form.has_password, form.blanks))
    }

    pub fn has_all(&self, login: &FormLogin) -> bool {
        self.lacks(login).is_none()
    }

    /// The first of the login's fields that it does not have.
    fn lacks<'a>(&self, login: &'a FormLogin) -> Option<&'a str> {
        login.fields.iter().map(|(wanted, _)| &**wanted).find(|wanted| self.names().all(|name| name != *wanted))
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.controls.iter().map(|(name, _)| &**name)
    }

    /// Whether this is `sent`, shown again.
    pub fn repeats(&self, sent: &Self, login: &FormLogin) -> bool {
        self.has_all(login) || (self.has_password && self.names().eq(sent.names()))
    }

    /// What to ask the user if the login fails.
    pub fn doubt(&self, login: &FormLogin) -> String {
        match self.lacks(login) {
            Some(name) => {
                format!(
                    "the form has no field `{name}`, only {}",
                    clip(&self.names().collect::<Vec<_>>().join(", "), 200)
                )
            }
            None => "are the credentials right?".to_owned(),
        }
    }

    pub fn filled_in(&self, login: &FormLogin) -> String {
        let kept = self.controls.iter().filter(|(name, _)| login.fields.iter().all(|(given, _)| given != name));
        let kept = kept.filter_map(|(name, value)| Some((name, value.as_ref()?)));
        url::form_urlencoded::Serializer::new(String::new()).extend_pairs(kept).extend_pairs(&login.fields).finish()
    }
}
