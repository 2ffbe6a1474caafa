//! A response as plugins see it, whether it came from the network, an archive or a file. Its encoding, links and DOM
//! are each computed on first use, and only once.

use std::borrow::Cow;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};
use encoding_rs::Encoding;
use http::header::HeaderMap;
use serde_json::{Map, Value, json};
use url::Url;

use crate::html::{self, Dom, Links, NodeId, Selector, TooComplex, stream};
use crate::model::{InputRow, Request, Timestamp};
use crate::policy::domain::host_of;
use crate::response::media;
use crate::{charset, text};

/// The time allowed for a selector that a user is trying out.
const SELECTOR_TIMEOUT: Duration = Duration::from_secs(10);

/// A response with its body decompressed, and what is known of its request.
#[derive(Clone)]
pub struct Download {
    /// The URL that gave this response, after any redirects.
    pub url: Url,
    /// The URL that was first requested, before any redirects.
    pub requested_url: String,
    /// The number of links between a seed and this page.
    pub depth: u32,
    /// The text that a plugin attached to the request.
    pub context: Option<String>,
    /// The input row that the request stems from.
    pub input: Option<Box<InputRow>>,
    /// The time at which the response arrived.
    pub fetched_at: Timestamp,
    /// The HTTP status.
    pub status: u16,
    /// The response's headers.
    pub headers: HeaderMap,
    /// The declared or sniffed media type, in lower case and without parameters.
    pub media_type: String,
    /// The decompressed body, in its original character encoding.
    pub body: Vec<u8>,
    /// For a rendered page, the URL and text of each JSON response that it loaded. Any other page has `None`.
    pub responses: Option<Vec<(String, String)>>,
}

impl Download {
    /// Returns whether the status is in the 200s.
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// Says which status the page has answered with, as in `https://shop.example/ answered 404 Not Found`.
    pub fn describe_status(&self) -> String {
        format!("{} answered {}", self.url, crate::response::status_line(self.status))
    }

    /// Creates the download for a response that has just arrived. If no type is declared, the body is sniffed.
    pub fn new(url: Url, request: &Request, status: u16, headers: HeaderMap, body: Vec<u8>) -> Self {
        let media_type = media::declared(&headers).unwrap_or_else(|| media::sniff(&body).to_owned());
        Self {
            url,
            requested_url: request.first_url().to_owned(),
            depth: request.depth,
            context: request.context().map(str::to_owned),
            input: request.input.clone(),
            fetched_at: Timestamp::now(),
            status,
            headers,
            media_type,
            body,
            responses: None,
        }
    }
}

/// A download, with a cache of what has been computed from it.
pub struct Page {
    download: Arc<Download>,
    encoding: OnceLock<&'static Encoding>,
    dom: OnceLock<Result<Dom, TooComplex>>,
    links: OnceLock<Result<Links, TooComplex>>,
    base: OnceLock<Url>,
}

impl Deref for Page {
    type Target = Download;

    fn deref(&self) -> &Download {
        &self.download
    }
}

impl Page {
    /// Returns the URL of each of the page's links that can be resolved.
    pub fn link_urls(&self) -> Vec<Url> {
        self.links().into_iter().flat_map(|links| &links.hrefs).filter_map(|href| self.resolve(href)).collect()
    }

    /// Creates a page without parsing anything.
    pub fn new(download: impl Into<Arc<Download>>) -> Self {
        Self {
            download: download.into(),
            encoding: OnceLock::new(),
            dom: OnceLock::new(),
            links: OnceLock::new(),
            base: OnceLock::new(),
        }
    }

    /// Returns a page that shares this one's download, but has no DOM yet.
    pub fn unparsed(&self) -> Self {
        Self::new(Arc::clone(&self.download))
    }

    /// Returns the values of a header, except for any that are not visible ASCII.
    pub fn header_values(&self, name: &'static str) -> impl Iterator<Item = &str> {
        self.headers.get_all(name).iter().filter_map(|value| value.to_str().ok())
    }

    /// Returns the body's character encoding.
    pub fn encoding(&self) -> &'static Encoding {
        self.encoding.get_or_init(|| {
            let header_charset = media::declared_charset(&self.headers);
            charset::choose(&self.body, header_charset, || self.meta_charset(), host_of(&self.url))
        })
    }

    fn meta_charset(&self) -> Option<&'static Encoding> {
        if self.is_html() { stream::declared_charset(&self.body) } else { None }
    }

    fn is_html(&self) -> bool {
        media::is_html(&self.media_type)
    }

    /// Returns the body as text.
    pub fn text(&self) -> Cow<'_, str> {
        let (text, _, _) = self.encoding().decode(&self.body);
        text
    }

    /// Returns whether parsing the DOM has been attempted, so that [`Self::dom`] returns at once.
    pub fn has_dom(&self) -> bool {
        self.dom.get().is_some()
    }

    /// Returns the body parsed as XML if it is served as that and is well formed, and otherwise as HTML.
    pub fn dom(&self) -> Result<&Dom, &TooComplex> {
        self.dom.get_or_init(|| Dom::parse_as(&self.text(), &self.media_type).map_err(TooComplex::from)).as_ref()
    }

    /// Returns the links in the body, if it is HTML, and in any `Refresh` header.
    pub fn links(&self) -> Result<&Links, &TooComplex> {
        self.links.get_or_init(|| self.collect_links()).as_ref()
    }

    fn collect_links(&self) -> Result<Links, TooComplex> {
        let mut links = if !self.is_html() {
            Links::default()
        } else if html::is_xml_type(&self.media_type)
            && let Ok(dom) = self.dom()
            && dom.is_xml()
        {
            // The stream knows only HTML's syntax, in which `<title/>` hides the rest of the page.
            Links::from_dom(dom)?
        } else if let Some(Ok(dom)) = self.dom.get()
            && !dom.has_frames
        {
            // A page that already has a DOM is not tokenized again.
            Links::from_dom(dom)?
        } else {
            stream::links(&self.body, self.encoding())?
        };

        for refresh in self.header_values("refresh") {
            if let Some(target) = html::refresh_target(refresh) {
                links.hrefs.push(target.to_owned());
            }
        }
        Ok(links)
    }

    /// Returns the URL that links are resolved against: the page's `<base>` if it is usable, or else its own URL.
    pub fn base(&self) -> &Url {
        self.base.get_or_init(|| {
            if let Ok(links) = self.links()
                && let Some(href) = &links.base
                && let Some(base) = html::resolve(&self.url, href, self.encoding())
                && !base.cannot_be_a_base()
            {
                return base;
            }
            self.url.clone()
        })
    }

    /// Resolves a link as a browser would on this page.
    pub fn resolve(&self, link: &str) -> Option<Url> {
        html::resolve(self.base(), link, self.encoding())
    }

    /// Returns the text, tag and attributes of the first elements that match, for a user who is trying a selector.
    pub fn describe_matches(&self, css: &str, max_matches: usize) -> Result<Vec<Value>> {
        let dom = self.dom().map_err(|TooComplex(reason)| anyhow!("the page cannot be read: {reason}"))?;
        let selector = Selector::parse(css).map_err(anyhow::Error::msg)?;

        let deadline = Instant::now() + SELECTOR_TIMEOUT;
        let Ok(matches) = dom.select(&selector, None, max_matches, deadline) else {
            bail!("the selector takes more than {}", text::duration(SELECTOR_TIMEOUT));
        };
        Ok(matches.into_iter().map(|id| describe_element(dom, id)).collect())
    }

    /// Returns whether an element matches `css`. A page that is too complex to search by the deadline has none.
    pub fn has_element(&self, css: &str, deadline: Instant) -> bool {
        let Ok(selector) = Selector::parse(css) else { return false };
        let Ok(dom) = self.dom() else { return false };
        dom.select(&selector, None, 1, deadline).is_ok_and(|elements| !elements.is_empty())
    }

    /// Returns whether the page seems to be an empty shell, which its scripts fill in a browser. A page that has been
    /// rendered gives false.
    pub fn needs_rendering(&self) -> bool {
        let is_rendered = self.responses.is_some();
        !is_rendered && self.is_html() && self.dom().is_ok_and(html::is_empty_shell)
    }
}

fn describe_element(dom: &Dom, id: NodeId) -> Value {
    let attributes: Map<_, _> = dom.attributes(id).map(|(name, value)| (name.to_owned(), value.into())).collect();
    json!({ "text": dom.text(id), "tag": dom.tag(id), "attributes": attributes })
}
