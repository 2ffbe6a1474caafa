//! What a plugin hands back: records, and requests to make.

use serde::Serialize;

use crate::Result;
use crate::host;

/// Collects one page's results. The engine keeps them only if the plugin returns `Ok`.
#[derive(Debug)]
pub struct Output(pub(crate) host::Output);

impl Output {
    /// Adds a record of this kind. It must serialize to a JSON object in which no name starts with `_`.
    pub fn emit(&self, kind: &str, record: &impl Serialize) -> Result<()> {
        self.0.emit(kind, &serde_json::to_string(record)?);
        Ok(())
    }

    /// Queues a [`Request`], or a GET for a URL. The URL may be relative to the page.
    pub fn follow(&self, request: impl Into<Request>) {
        self.0.follow(request.into().0);
    }
}

/// Where a request stands in its host's queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Priority {
    /// Before links.
    High,
    /// In turn with links.
    Normal,
    /// After links.
    Low,
}

/// A request to queue. It obeys the same scope, robots rules, rate and limits as a link.
#[derive(Debug)]
#[must_use = "a request does nothing until it is given to `Output::follow`"]
pub struct Request(host::Request);

impl Request {
    /// A GET request.
    pub fn get(url: &str) -> Self {
        Self(host::Request::new(url))
    }

    /// A POST request.
    pub fn post(url: &str) -> Self {
        Self::get(url).method("POST")
    }

    /// Sets the HTTP method.
    pub fn method(self, method: &str) -> Self {
        self.0.set_method(method);
        self
    }

    /// Sets a header.
    pub fn header(self, name: &str, value: &str) -> Self {
        self.0.set_header(name, value);
        self
    }

    /// Sets the body.
    pub fn body(self, body: impl AsRef<[u8]>) -> Self {
        self.0.set_body(body.as_ref());
        self
    }

    /// Sets a JSON body and its content type.
    pub fn json(self, body: &impl Serialize) -> Result<Self> {
        Ok(self.header("content-type", "application/json").body(serde_json::to_vec(body)?))
    }

    /// Attaches a value that comes back as the response's [`Page::context`](crate::Page::context).
    pub fn context(self, context: &impl Serialize) -> Result<Self> {
        self.0.set_context(&serde_json::to_string(context)?);
        Ok(self)
    }

    /// Sets the priority.
    pub fn priority(self, priority: Priority) -> Self {
        self.0.set_priority(match priority {
            Priority::High => host::Priority::High,
            Priority::Normal => host::Priority::Normal,
            Priority::Low => host::Priority::Low,
        });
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
