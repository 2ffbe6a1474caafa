//! The `host` interface for a plugin that is built natively, as under `cargo test`. It has the names and shapes of the
//! generated bindings, and it parses and searches pages with the engine's DOM code.

#[allow(dead_code, reason = "the engine uses more of it")]
mod element;
mod form;

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

pub use element::{Element, Node, find_all};
pub use scrape_dom::FlatTree;
use scrape_dom::{Dom, Selector, XPath};
pub use scrape_values::signing::{from_base64, hmac_sha256, sha256, to_base64};
use url::Url;

/// The time at which every page of a test was fetched. It is fixed, so that tests are repeatable.
const FETCHED_AT: &str = "1970-01-01T00:00:00.000Z";

thread_local! {
    /// The plugin's `config` table, as JSON. Each thread has one, so that tests can run in parallel.
    pub static CONFIG: RefCell<String> = RefCell::new("{}".to_owned());
    /// The page of the test that runs on this thread. A form's request depends on its URL.
    pub static PAGE: RefCell<Option<Page>> = const { RefCell::new(None) };
}

/// Returns the config of the test that runs on this thread, as JSON.
pub fn config() -> String {
    CONFIG.with_borrow(String::clone)
}

/// Checks that a CSS selector parses.
pub fn check_selector(css: &str) -> Result<(), String> {
    Selector::parse(css)?;
    Ok(())
}

/// Checks that an XPath expression parses.
pub fn check_xpath(expression: &str) -> Result<(), String> {
    XPath::parse(expression)?;
    Ok(())
}

/// Returns the first date in `text`, in ISO 8601 form.
pub fn parse_date(text: &str, locale: Option<&str>) -> Option<String> {
    scrape_values::date::parse(text, locale, FETCHED_AT)
}

/// Parses a URL, against `base` if there is one.
pub fn parse_url(url: &str, base: Option<&str>) -> Option<String> {
    join_url(base.unwrap_or(url), url)
}

/// Resolves `link` against `base`. It returns `None` if either is invalid.
fn join_url(base: &str, link: &str) -> Option<String> {
    let base = Url::parse(base).ok()?;
    let url = base.join(link).ok()?;
    Some(url.into())
}

/// The severity of a log line. [`log`] prints the variant's name.
#[derive(Debug)]
pub enum Level {
    /// Detail for the plugin's author.
    Debug,
    /// Information for the user.
    Info,
    /// Something looks wrong.
    Warn,
    /// Something is wrong.
    Error,
}

/// Prints a line to stderr, where the test harness captures it.
pub fn log(level: Level, message: &str) {
    eprintln!("{level:?}: {message}");
}

/// A response that a test has made up. It behaves as a seed that was neither redirected nor rendered.
#[derive(Clone, Debug)]
pub struct Page {
    /// The page's URL.
    pub url: String,
    /// The HTTP status code.
    pub status: u16,
    /// The response headers, with their names in lower case.
    pub headers: Vec<(String, String)>,
    /// The request's context, as JSON.
    pub context: Option<String>,
    /// The input's row, as JSON.
    pub input: Option<String>,
    /// The decoded body.
    pub body: String,
    /// The body as a document, which is parsed on first use.
    pub dom: OnceCell<Rc<Dom>>,
}

impl Page {
    /// Returns the page's URL.
    pub fn url(&self) -> String {
        self.url.clone()
    }

    /// Returns the page's URL too, since a test has no redirects.
    pub fn requested_url(&self) -> String {
        self.url()
    }

    /// Returns the depth of a seed.
    pub fn depth(&self) -> u32 {
        0
    }

    /// Returns the request's context, as JSON.
    pub fn context(&self) -> Option<String> {
        self.context.clone()
    }

    /// Returns the input's row, as JSON.
    pub fn input(&self) -> Option<String> {
        self.input.clone()
    }

    /// Returns no responses, since a test runs no scripts.
    pub fn responses(&self) -> Vec<(String, String)> {
        Vec::new()
    }

    /// Returns a fixed time.
    pub fn fetched_at(&self) -> String {
        FETCHED_AT.to_owned()
    }

    /// Returns the HTTP status code.
    pub fn status(&self) -> u16 {
        self.status
    }

    /// Returns the value of the first header with this name, ignoring case.
    pub fn header(&self, name: &str) -> Option<String> {
        let (_, value) = self.headers.iter().find(|(other, _)| other.eq_ignore_ascii_case(name))?;
        Some(value.clone())
    }

    /// Returns the name and value of every header.
    pub fn headers(&self) -> Vec<(String, String)> {
        self.headers.clone()
    }

    /// Returns the declared media type without its parameters, or else a guess between JSON and HTML.
    pub fn media_type(&self) -> String {
        if let Some(content_type) = self.header("content-type") {
            let media_type = content_type.split(';').next().unwrap_or_default();
            return media_type.trim().to_ascii_lowercase();
        }

        let looks_like_json = self.body.trim_start().starts_with(['{', '[']);
        let media_type = if looks_like_json { "application/json" } else { "text/html" };
        media_type.to_owned()
    }

    /// Returns the body as text.
    pub fn text(&self) -> String {
        self.body.clone()
    }

    /// Returns the body as UTF-8.
    pub fn bytes(&self) -> Vec<u8> {
        self.text().into_bytes()
    }

    fn dom(&self) -> &Rc<Dom> {
        let parse = || Dom::parse_as(&self.body, &self.media_type()).expect("the page is within the engine's limits");
        self.dom.get_or_init(|| Rc::new(parse()))
    }

    /// Returns the `html` element.
    pub fn root(&self) -> Element {
        Element::root(self.dom())
    }

    /// Returns the elements that match a CSS selector.
    pub fn select(&self, css: &str) -> Result<Vec<Element>, String> {
        element::select(self.dom(), None, css, usize::MAX)
    }

    /// Returns the first element that matches a CSS selector.
    pub fn select_first(&self, css: &str) -> Result<Option<Element>, String> {
        let mut matches = element::select(self.dom(), None, css, 1)?;
        Ok(matches.pop())
    }

    /// Evaluates an XPath expression on the whole document.
    pub fn xpath(&self, expression: &str) -> Result<Vec<Node>, String> {
        element::xpath(self.dom(), None, expression)
    }

    /// Makes a link absolute, against the `<base>` element or else the page's URL.
    pub fn resolve(&self, link: &str) -> Option<String> {
        match self.declared_base_url() {
            Some(base) => join_url(&base, link),
            None => join_url(&self.url, link),
        }
    }

    /// Fails, since the built-in plugins are inside the engine.
    pub fn extract(&self, builtin: &str, _config: &str) -> Result<Vec<String>, String> {
        Err(format!("{builtin} runs only inside the engine; test this page as a fixture, with `engine plugin test`"))
    }

    /// Returns the absolute URL of the first `<base href>`, if there is one and it is valid.
    fn declared_base_url(&self) -> Option<String> {
        let Ok(Some(base)) = self.select_first("base[href]") else {
            return None;
        };
        let href = base.attr("href")?;
        join_url(&self.url, &href)
    }
}

/// Collects a plugin's results. They are not checked until the plugin has returned.
#[derive(Debug, Default)]
pub struct Output {
    /// The records, in the order emitted.
    pub records: RefCell<Vec<EmittedRecord>>,
    /// The requests, in the order made.
    pub requests: RefCell<Vec<RequestParts>>,
}

/// A record as the plugin emitted it.
#[derive(Debug)]
pub struct EmittedRecord {
    /// The record's type, such as `product`.
    pub kind: String,
    /// The record's fields, as JSON.
    pub json: String,
}

impl Output {
    /// Adds a record.
    pub fn emit(&self, kind: &str, json: &str) {
        let record = EmittedRecord { kind: kind.to_owned(), json: json.to_owned() };
        self.records.borrow_mut().push(record);
    }

    /// Adds a request.
    pub fn follow(&self, request: Request) {
        self.requests.borrow_mut().push(request.0.into_inner());
    }
}

/// The place of a request in its host's queue.
#[derive(Debug)]
pub enum Priority {
    /// Before links.
    High,
    /// The same as links.
    Normal,
    /// After links.
    Low,
}

/// A request that is being built. It has a `RefCell` because the setters of the generated bindings take `&self`.
#[derive(Debug)]
pub struct Request(RefCell<RequestParts>);

/// Everything that a plugin has set on a [`Request`].
#[derive(Debug)]
pub struct RequestParts {
    /// The URL as given, which may be relative or invalid.
    pub url: String,
    /// The method, in upper case.
    pub method: String,
    /// The headers, with their names in lower case.
    pub headers: Vec<(String, String)>,
    /// The body, which is empty if none was set.
    pub body: Vec<u8>,
    /// The context, as JSON.
    pub context: Option<String>,
    /// The request's place in its host's queue.
    pub priority: Priority,
}

impl Request {
    /// Creates a GET request of normal priority.
    pub fn new(url: &str) -> Self {
        let parts = RequestParts {
            url: url.to_owned(),
            method: "GET".to_owned(),
            headers: Vec::new(),
            body: Vec::new(),
            context: None,
            priority: Priority::Normal,
        };
        Self(RefCell::new(parts))
    }

    /// Sets the HTTP method.
    pub fn set_method(&self, method: &str) {
        self.0.borrow_mut().method = method.to_ascii_uppercase();
    }

    /// Sets a header, replacing any earlier one of that name.
    pub fn set_header(&self, name: &str, value: &str) {
        let headers = &mut self.0.borrow_mut().headers;
        headers.retain(|(other, _)| !other.eq_ignore_ascii_case(name));
        headers.push((name.to_ascii_lowercase(), value.to_owned()));
    }

    /// Sets the body.
    pub fn set_body(&self, body: &[u8]) {
        self.0.borrow_mut().body = body.to_vec();
    }

    /// Sets the context.
    pub fn set_context(&self, context: &str) {
        self.0.borrow_mut().context = Some(context.to_owned());
    }

    /// Sets the priority.
    pub fn set_priority(&self, priority: Priority) {
        self.0.borrow_mut().priority = priority;
    }
}
