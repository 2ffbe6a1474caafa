//! A response as plugins see it, whether it came from the network, an archive or a file.

use std::borrow::Cow;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use encoding_rs::Encoding;
use reqwest::header::HeaderMap;
use url::Url;

use crate::fetch::{charset, media};
use crate::html::{self, Dom, LinkScanner, Links, TooComplex};
use crate::model::{Request, Timestamp};
use crate::policy::domain::host_of;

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
        }
    }
}

/// A download that is ready to be read. Its DOM is built on first use, and shared by every plugin.
pub struct Page {
    download: Arc<Download>,
    /// What links are resolved against.
    pub base: Url,
    encoding: &'static Encoding,
    dom: OnceLock<Result<Dom, TooComplex>>,
}

impl Deref for Page {
    type Target = Download;

    fn deref(&self) -> &Download {
        &self.download
    }
}

impl Page {
    /// `scanner` has been given the whole body, if that is HTML.
    pub fn scanned(download: Download, scanner: Option<LinkScanner>) -> Result<(Self, Links), TooComplex> {
        let Download { url, headers, body, .. } = &download;
        let choose = |meta| charset::choose(body, media::declared_charset(headers), meta, host_of(url));
        let (links, encoding) = match scanner {
            Some(scanner) => scanner.finish(body, choose)?,
            None => (Links::default(), choose(None)),
        };
        let base = links.base.as_ref().and_then(|base| html::resolve(url, base, encoding));
        let base = base.filter(|base| !base.cannot_be_a_base()).unwrap_or_else(|| url.clone());
        Ok((Self { download: Arc::new(download), base, encoding, dom: OnceLock::new() }, links))
    }

    /// A page whose links are not wanted.
    pub fn new(download: Download) -> Result<Self, TooComplex> {
        let mut scanner = media::is_html(&download.media_type).then(|| LinkScanner::new("", download.body.len()));
        scanner.iter_mut().try_for_each(|scanner| scanner.write(&download.body))?;
        Ok(Self::scanned(download, scanner)?.0)
    }

    /// The same page, which shares this one's body and has no DOM yet.
    pub fn unparsed(&self) -> Self {
        let (download, base) = (Arc::clone(&self.download), self.base.clone());
        Self { download, base, encoding: self.encoding, dom: OnceLock::new() }
    }

    pub fn resolve(&self, link: &str) -> Option<Url> {
        html::resolve(&self.base, link, self.encoding)
    }

    pub fn text(&self) -> Cow<'_, str> {
        self.encoding.decode(&self.body).0
    }

    pub fn has_dom(&self) -> bool {
        self.dom.get().is_some()
    }

    pub fn dom(&self) -> Result<&Dom, &TooComplex> {
        self.dom.get_or_init(|| Ok(Dom::parse(&self.text())?)).as_ref()
    }
}
