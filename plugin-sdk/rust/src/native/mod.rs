//! The `host` interface for a plugin that is built for the machine itself, as under `cargo test`. It has the names and
//! shapes of the generated bindings, over the engine's own DOM code.

#[allow(dead_code, reason = "the engine uses more of it")]
mod dom;
mod element;

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use dom::{Dom, Selector, XPath};
pub use element::{Element, Node, find_all};
use url::Url;

thread_local!(pub static CONFIG: RefCell<String> = RefCell::new("{}".to_owned()));

pub fn config() -> String {
    CONFIG.with_borrow(String::clone)
}

pub fn check_selector(css: &str) -> Result<(), String> {
    Selector::parse(css).map(drop)
}

pub fn check_xpath(expression: &str) -> Result<(), String> {
    XPath::parse(expression).map(drop)
}

fn parse_url(url: &str, base: Option<&str>) -> Option<String> {
    let base = base.map(Url::parse).transpose().ok()?;
    Url::options().base_url(base.as_ref()).parse(url).ok().map(String::from)
}

#[derive(Debug)]
pub enum Level {
    Debug,
    Info,
    Warn,
    Error,
}

pub fn log(level: Level, message: &str) {
    eprintln!("{level:?}: {message}");
}

#[derive(Clone, Debug)]
pub struct Page {
    pub url: String,
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub context: Option<String>,
    pub body: String,
    pub dom: OnceCell<Rc<Dom>>,
}

impl Page {
    pub fn url(&self) -> String {
        self.url.clone()
    }

    pub fn requested_url(&self) -> String {
        self.url()
    }

    pub fn depth(&self) -> u32 {
        0
    }

    pub fn context(&self) -> Option<String> {
        self.context.clone()
    }

    pub fn responses(&self) -> Vec<(String, String)> {
        Vec::new()
    }

    pub fn fetched_at(&self) -> String {
        "1970-01-01T00:00:00.000Z".to_owned()
    }

    pub fn status(&self) -> u16 {
        self.status
    }

    pub fn header(&self, name: &str) -> Option<String> {
        self.headers.iter().find(|(other, _)| other.eq_ignore_ascii_case(name)).map(|(_, value)| value.clone())
    }

    pub fn headers(&self) -> Vec<(String, String)> {
        self.headers.clone()
    }

    pub fn media_type(&self) -> String {
        let guess = || if self.body.trim_start().starts_with(['{', '[']) { "application/json" } else { "text/html" };
        let declared = self.header("content-type").unwrap_or_else(|| guess().to_owned());
        declared.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
    }

    pub fn text(&self) -> String {
        self.body.clone()
    }

    pub fn bytes(&self) -> Vec<u8> {
        self.text().into_bytes()
    }

    fn dom(&self) -> &Rc<Dom> {
        self.dom.get_or_init(|| Rc::new(Dom::parse(&self.body).expect("the page is within the engine's limits")))
    }

    pub fn root(&self) -> Element {
        Element::root(self.dom())
    }

    pub fn select(&self, css: &str) -> Result<Vec<Element>, String> {
        element::search(self.dom(), None, css, usize::MAX)
    }

    pub fn select_first(&self, css: &str) -> Result<Option<Element>, String> {
        Ok(element::search(self.dom(), None, css, 1)?.pop())
    }

    pub fn xpath(&self, expression: &str) -> Result<Vec<Node>, String> {
        element::evaluate(self.dom(), None, expression)
    }

    pub fn resolve(&self, link: &str) -> Option<String> {
        let base = self.select_first("base[href]").ok().flatten().and_then(|base| base.attr("href"));
        let base = base.and_then(|base| parse_url(&base, Some(&self.url)));
        parse_url(link, Some(base.as_ref().unwrap_or(&self.url)))
    }
}

#[derive(Debug, Default)]
pub struct Output {
    /// Kinds, and records as JSON.
    pub records: RefCell<Vec<(String, String)>>,
    pub requests: RefCell<Vec<Draft>>,
}

impl Output {
    pub fn emit(&self, kind: &str, json: &str) {
        self.records.borrow_mut().push((kind.to_owned(), json.to_owned()));
    }

    pub fn follow(&self, request: Request) {
        self.requests.borrow_mut().push(request.0.into_inner());
    }
}

#[derive(Debug)]
pub enum Priority {
    High,
    Normal,
    Low,
}

#[derive(Debug)]
pub struct Request(RefCell<Draft>);

#[derive(Debug)]
pub struct Draft {
    pub url: String,
    pub method: String,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
    pub context: Option<String>,
    pub priority: Priority,
}

impl Request {
    pub fn new(url: &str) -> Self {
        let (url, method) = (url.to_owned(), "GET".to_owned());
        Self(
            Draft { url, method, headers: Vec::new(), body: Vec::new(), context: None, priority: Priority::Normal }
                .into(),
        )
    }

    pub fn set_method(&self, method: &str) {
        self.0.borrow_mut().method = method.to_ascii_uppercase();
    }

    pub fn set_header(&self, name: &str, value: &str) {
        let headers = &mut self.0.borrow_mut().headers;
        headers.retain(|(other, _)| !other.eq_ignore_ascii_case(name));
        headers.push((name.to_ascii_lowercase(), value.to_owned()));
    }

    pub fn set_body(&self, body: &[u8]) {
        self.0.borrow_mut().body = body.to_vec();
    }

    pub fn set_context(&self, context: &str) {
        self.0.borrow_mut().context = Some(context.to_owned());
    }

    pub fn set_priority(&self, priority: Priority) {
        self.0.borrow_mut().priority = priority;
    }
}
