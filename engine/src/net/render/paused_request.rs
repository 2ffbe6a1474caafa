//! One request of a page, as the DevTools protocol describes it and takes its answer.

use base64::prelude::{BASE64_STANDARD, Engine};
use scrape_core::policy::traps::{is_route, requestable};
use serde_json::{Value, json};
use url::Url;

use super::script_cache::BufferedResponse;
use super::tab::TabSession;

/// The request headers that are not forwarded, because the fetcher sets them itself.
const DROPPED_REQUEST_HEADERS: [&str; 6] =
    ["accept-encoding", "connection", "content-length", "host", "transfer-encoding", "user-agent"];
/// The response headers that the browser does not get, because they do not describe the decompressed body.
const DROPPED_RESPONSE_HEADERS: [&str; 3] = ["content-encoding", "content-length", "transfer-encoding"];

/// A request that the browser has paused until it gets a response. It holds the parameters of `Fetch.requestPaused`.
pub(super) struct PausedRequest(pub Value);

impl PausedRequest {
    /// Returns the URL, if it is one that the engine can request.
    pub fn url(&self) -> Option<Url> {
        let text = self.0["request"]["url"].as_str()?;
        let url = Url::parse(text).ok()?;
        requestable(url).ok()
    }

    /// Returns the URL's fragment, if that is a route.
    pub fn route(&self) -> Option<&str> {
        self.0["request"]["urlFragment"].as_str()?.strip_prefix('#').filter(|fragment| is_route(fragment))
    }

    /// Returns the HTTP method.
    pub fn method(&self) -> Option<&str> {
        self.0["request"]["method"].as_str()
    }

    /// Returns what the page wants the response for, such as `Script` or `Image`.
    pub fn resource_type(&self) -> &str {
        let accept = self.0["request"]["headers"]["Accept"].as_str().unwrap_or_default();
        match self.0["resourceType"].as_str().unwrap_or_default() {
            // This is the page's icon. The rest of that type, such as preloaded data and workers, is needed.
            "Other" if accept.starts_with("image/") => "Icon",
            resource_type => resource_type,
        }
    }

    /// Returns whether the method is `GET`.
    pub fn is_get(&self) -> bool {
        self.method() == Some("GET")
    }

    /// Returns whether the request only loads a script or a style sheet.
    pub fn is_static(&self) -> bool {
        matches!(self.resource_type(), "Script" | "Stylesheet") && self.is_get()
    }

    /// Returns whether the request is for the page in the tab's main frame.
    pub fn is_main_document(&self, session: &TabSession) -> bool {
        self.resource_type() == "Document" && self.0["frameId"] == session.main_frame_id
    }

    /// Returns whether the request may be for data that a script is to read.
    pub fn is_for_data(&self) -> bool {
        matches!(self.resource_type(), "XHR" | "Fetch" | "Other")
    }

    /// Returns the headers to forward, with their names in lower case.
    pub fn headers(&self) -> Vec<(String, String)> {
        let Some(headers) = self.0["request"]["headers"].as_object() else { return Vec::new() };
        let mut forwarded = Vec::new();
        for (name, value) in headers {
            let name = name.to_ascii_lowercase();
            if !DROPPED_REQUEST_HEADERS.contains(&name.as_str()) {
                forwarded.push((name, value.as_str().unwrap_or_default().to_owned()));
            }
        }
        forwarded
    }

    /// Returns the body, which the browser gives in parts that are each encoded in Base64.
    pub fn body(&self) -> Vec<u8> {
        let Some(parts) = self.0["request"]["postDataEntries"].as_array() else { return Vec::new() };
        let mut body = Vec::new();
        for part in parts {
            if let Some(encoded) = part["bytes"].as_str()
                && let Ok(bytes) = BASE64_STANDARD.decode(encoded)
            {
                body.extend(bytes);
            }
        }
        body
    }

    /// Gives the browser its response.
    pub fn fulfill(&self, session: &TabSession, response: &BufferedResponse) {
        let headers: Value = response
            .headers
            .iter()
            .filter(|(name, _)| !DROPPED_RESPONSE_HEADERS.contains(&name.as_str()))
            .map(|(name, value)| json!({ "name": name.as_str(), "value": String::from_utf8_lossy(value.as_bytes()) }))
            .collect();
        let parameters = json!({
            "requestId": self.0["requestId"],
            "responseCode": response.status,
            "responsePhrase": "-",
            "responseHeaders": headers,
            "body": BASE64_STANDARD.encode(&response.body),
        });
        session.send("Fetch.fulfillRequest", parameters);
    }

    /// Makes the request fail in the browser.
    pub fn abort(&self, session: &TabSession) {
        session.send("Fetch.failRequest", json!({ "requestId": self.0["requestId"], "errorReason": "Aborted" }));
    }
}
