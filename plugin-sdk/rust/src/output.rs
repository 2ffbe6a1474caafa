//! A plugin's results: the records that it extracts, and the requests that it asks the engine to make.

use serde::Serialize;

use crate::{Element, Error, Result, host};

/// Collects one page's results. The engine keeps them only if the plugin returns `Ok`.
#[derive(Debug)]
pub struct Output(pub(crate) host::Output);

impl Output {
    /// Adds a record. `kind` names its type, such as `product`.
    ///
    /// The record must serialize to a JSON object in which no field's name starts with `_`.
    pub fn emit(&self, kind: &str, record: &impl Serialize) -> Result<()> {
        let json = serde_json::to_string(record)?;
        self.0.emit(kind, &json);
        Ok(())
    }

    /// Queues a [`Request`], or a GET request for a URL. The URL may be relative to the page.
    pub fn follow(&self, request: impl Into<Request>) {
        self.0.follow(request.into().0);
    }

    /// Queues the request that a browser makes when `form` is submitted with these values. [`Request::form`] says what
    /// they may be, and lets you add a context.
    ///
    /// ```
    /// use scrape_plugin_sdk::prelude::*;
    /// use scrape_plugin_sdk::testing::TestPage;
    ///
    /// fn extract(page: &Page, out: &Output) -> Result<()> {
    ///     for form in page.select("form")? {
    ///         out.submit(&form, &json!({ "q": "green tea", "used": true }))?;
    ///     }
    ///     Ok(())
    /// }
    ///
    /// let html = "<form action=find><input type=hidden name=t value=1><input name=q><input type=checkbox name=used>";
    /// let found = TestPage::new(html).url("https://shop.example/c/").run(extract).unwrap();
    /// assert_eq!(found.requests[0].url, "https://shop.example/c/find?t=1&q=green+tea&used=on");
    /// ```
    pub fn submit(&self, form: &Element, values: &impl Serialize) -> Result<()> {
        self.follow(Request::form(form, values)?);
        Ok(())
    }
}

/// The place of a request in its host's queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Priority {
    /// The request is made before the links that the crawl finds.
    High,
    /// The request has the same priority as links. This is the default.
    Normal,
    /// The request is made after links.
    Low,
}

/// A request to queue. It obeys the same scope, robots rules, rate and limits as a link.
///
/// Requests that differ in method, body or context are not duplicates of each other.
#[derive(Debug)]
#[must_use = "a request does nothing until it is given to `Output::follow`"]
pub struct Request(host::Request);

impl Request {
    /// Creates a GET request. The URL may be relative to the page.
    pub fn get(url: &str) -> Self {
        Self(host::Request::new(url))
    }

    /// Creates a POST request. The URL may be relative to the page.
    pub fn post(url: &str) -> Self {
        Self::get(url).method("POST")
    }

    /// Creates the request that a browser makes when `form` is submitted, with its hidden fields.
    ///
    /// `values` must serialize to a JSON object. A string or a number replaces a field's value, a list gives it
    /// several, a boolean checks or unchecks a box, and null leaves the field out. It fails if the element is not a
    /// form, or if the form's action is not an HTTP or HTTPS URL.
    pub fn form(form: &Element, values: &impl Serialize) -> Result<Self> {
        let json = serde_json::to_string(values)?;
        form.0.form_request(&json).map(Self).map_err(Error::new)
    }

    /// Sets the HTTP method, such as `PUT`.
    pub fn method(self, method: &str) -> Self {
        self.0.set_method(method);
        self
    }

    /// Sets a header, replacing any earlier one of that name.
    pub fn header(self, name: &str, value: &str) -> Self {
        self.0.set_header(name, value);
        self
    }

    /// Sets the body. It changes neither the method nor the content type.
    pub fn body(self, body: impl AsRef<[u8]>) -> Self {
        self.0.set_body(body.as_ref());
        self
    }

    /// Sets a JSON body and its content type, but not the method. It fails if `body` cannot be serialized.
    pub fn json(self, body: &impl Serialize) -> Result<Self> {
        let json = serde_json::to_vec(body)?;
        Ok(self.header("content-type", "application/json").body(json))
    }

    /// Attaches a value that comes back as the response's [`Page::context`](crate::Page::context).
    ///
    /// It fails if `context` cannot be serialized as JSON.
    pub fn context(self, context: &impl Serialize) -> Result<Self> {
        let json = serde_json::to_string(context)?;
        self.0.set_context(&json);
        Ok(self)
    }

    /// Sets the request's place in its host's queue.
    pub fn priority(self, priority: Priority) -> Self {
        let priority = match priority {
            Priority::High => host::Priority::High,
            Priority::Normal => host::Priority::Normal,
            Priority::Low => host::Priority::Low,
        };
        self.0.set_priority(priority);
        self
    }
}

impl From<&str> for Request {
    fn from(url: &str) -> Self {
        Self::get(url)
    }
}

impl From<&String> for Request {
    fn from(url: &String) -> Self {
        Self::get(url)
    }
}

impl From<String> for Request {
    fn from(url: String) -> Self {
        Self::get(&url)
    }
}
