//! A response as plugins see it, whether it came from the network, an archive or a file.

use std::borrow::Cow;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use encoding_rs::Encoding;
use http::header::HeaderMap;
use serde_json::{Map, Value, json};
use url::Url;

use crate::charset;
use crate::html::{self, DeadlineExceeded, Dom, Links, Selector, TooComplex, stream};
use crate::model::{Request, Timestamp};
use crate::policy::domain::host_of;
use crate::response::media;
use crate::text;

/// A response with its body decompressed, and what is known of its request.
#[derive(Clone)]
pub struct Download {
    pub url: Url,
    pub requested_url: String,
    pub depth: u32,
    pub context: Option<String>,
    pub fetched_at: Timestamp,
    pub status: u16,
    pub headers: HeaderMap,
    pub media_type: String,
    pub body: Vec<u8>,
    /// Set if it was rendered: the URL and text of each JSON response that it loaded.
    pub responses: Option<Vec<(String, String)>>,
}

impl Download {
    /// A response to `request` that has just arrived. With no declared type, the body is sniffed.
    pub fn new(url: Url, request: &Request, status: u16, headers: HeaderMap, body: Vec<u8>) -> Self {
        Self {
            url,
            requested_url: request.first_url().to_owned(),
            depth: request.depth,
            context: request.context().map(str::to_owned),
            fetched_at: Timestamp::now(),
            status,
            media_type: media::declared(&headers).unwrap_or_else(|| media::sniff(&body).to_owned()),
            headers,
            body,
            responses: None,
        }
    }
}

/// A download that is being read. Each thing that is worked out from it is worked out on first use, and once.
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
    pub fn new(download: impl Into<Arc<Download>>) -> Self {
        let download = download.into();
        Self {
            download,
            encoding: OnceLock::new(),
            dom: OnceLock::new(),
            links: OnceLock::new(),
            base: OnceLock::new(),
        }
    }

    /// The same page, which shares this one's body and has no DOM yet.
    pub fn unparsed(&self) -> Self {
        Self::new(Arc::clone(&self.download))
    }

    pub fn encoding(&self) -> &'static Encoding {
        self.encoding.get_or_init(|| {
            let meta = || media::is_html(&self.media_type).then(|| stream::declared_charset(&self.body))?;
            charset::choose(&self.body, media::declared_charset(&self.headers), meta, host_of(&self.url))
        })
    }

    /// A page that has a DOM by now is not tokenized again.
    pub fn links(&self) -> Result<&Links, &TooComplex> {
        let read = || {
            let mut links = match self.dom.get() {
                _ if !media::is_html(&self.media_type) => Links::default(),
                Some(Ok(dom)) if !dom.has_frames => Links::from_dom(dom)?,
                _ => stream::links(&self.body, self.encoding())?,
            };
            links.hrefs.extend(self.header_values("refresh").filter_map(html::refresh_target).map(str::to_owned));
            Ok(links)
        };
        self.links.get_or_init(read).as_ref()
    }

    pub fn header_values(&self, name: &'static str) -> impl Iterator<Item = &str> {
        self.headers.get_all(name).iter().filter_map(|value| value.to_str().ok())
    }

    /// What links are resolved against.
    pub fn base(&self) -> &Url {
        self.base.get_or_init(|| {
            let written = self.links().ok().and_then(|links| links.base.as_ref());
            let base = written.and_then(|base| html::resolve(&self.url, base, self.encoding()));
            base.filter(|base| !base.cannot_be_a_base()).unwrap_or_else(|| self.url.clone())
        })
    }

    pub fn resolve(&self, link: &str) -> Option<Url> {
        html::resolve(self.base(), link, self.encoding())
    }

    pub fn text(&self) -> Cow<'_, str> {
        self.encoding().decode(&self.body).0
    }

    /// The text, tag and attributes of the first `most` elements that match, for someone who is trying a selector.
    pub fn describe_matches(&self, css: &str, most: usize) -> Result<Vec<Value>> {
        const TIME: Duration = Duration::from_secs(10);
        let dom = self.dom().map_err(|too_complex| anyhow!("the page cannot be read: {}", too_complex.0))?;
        let found = dom.select(&*Selector::parse(css).map_err(anyhow::Error::msg)?, None, most, Instant::now() + TIME);
        let found =
            found.map_err(|DeadlineExceeded| anyhow!("the selector takes more than {}", text::duration(TIME)))?;
        let describe = |id| {
            let attributes: Map<_, _> = dom.attributes(id).map(|(name, value)| (name, value.into())).collect();
            json!({ "text": dom.text(id), "tag": dom.tag(id), "attributes": attributes })
        };
        Ok(found.into_iter().map(describe).collect())
    }

    /// Whether it has scripts and hardly any text, as a page that is built in the browser has.
    pub fn needs_rendering(&self) -> bool {
        const LITTLE_TEXT: usize = 250;
        let is_bare = |dom: &Dom| {
            dom.text_up_to(dom.root(), 20 * LITTLE_TEXT).len() < LITTLE_TEXT
                && dom.elements(None).any(|id| {
                    dom.tag(id) == "script" && dom.attribute(id, "type").is_none_or(|kind| !kind.contains("json"))
                })
        };
        self.responses.is_none() && media::is_html(&self.media_type) && self.dom().is_ok_and(is_bare)
    }

    pub fn has_dom(&self) -> bool {
        self.dom.get().is_some()
    }

    pub fn dom(&self) -> Result<&Dom, &TooComplex> {
        self.dom.get_or_init(|| Ok(Dom::parse(&self.text())?)).as_ref()
    }
}
