//! One crawl's cache of scripts and style sheets, which every rendered page of a site would otherwise fetch again. Its
//! size in bytes is bounded.
//!
//! As in a browser, the cache is partitioned by the site of the page. A script that was fetched with one site's session
//! must not run in the page of another site, which could read it.

use std::sync::Arc;

use moka::policy::EvictionPolicy;
use moka::sync::Cache;
use reqwest::header::{CACHE_CONTROL, HeaderMap, SET_COOKIE};
use scrape_core::policy::domain::{host_of, registered_domain};
use url::Url;

const MAX_CACHE_BYTES: u64 = 64 << 20;
/// An estimate of what an entry takes besides its URL and body, which is mostly its headers.
const ENTRY_OVERHEAD_BYTES: usize = 1000;

/// A response whose body has been read and decompressed.
pub(super) struct BufferedResponse {
    /// The HTTP status code.
    pub status: u16,
    /// The headers as they were received.
    pub headers: HeaderMap,
    /// The decompressed body.
    pub body: Vec<u8>,
}

impl BufferedResponse {
    fn is_cacheable(&self) -> bool {
        let cache_control = self.headers.get(CACHE_CONTROL).and_then(|value| value.to_str().ok()).unwrap_or_default();
        self.status == 200 && !cache_control.contains("no-store") && !cache_control.contains("no-cache")
    }
}

/// What a response is cached under.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct CacheKey {
    /// The scheme and registered domain of the page that asked for it.
    page_site: String,
    url: Url,
}

impl CacheKey {
    /// Returns the key for a request that the page at `page_url` makes for `url`.
    pub fn new(page_url: &Url, url: &Url) -> Self {
        let page_site = format!("{}://{}", page_url.scheme(), registered_domain(host_of(page_url)));
        Self { page_site, url: url.clone() }
    }
}

/// The cached responses.
pub(super) struct ScriptCache(Cache<CacheKey, Arc<BufferedResponse>>);

impl ScriptCache {
    /// Returns an empty cache.
    pub fn new() -> Self {
        let cache = Cache::builder()
            .max_capacity(MAX_CACHE_BYTES)
            .weigher(entry_bytes)
            // The default policy may turn new entries away in favour of popular ones from sites that are finished.
            .eviction_policy(EvictionPolicy::lru())
            .build();
        Self(cache)
    }

    /// Returns the cached response for `key`.
    pub fn get(&self, key: &CacheKey) -> Option<Arc<BufferedResponse>> {
        self.0.get(key)
    }

    /// Stores a response, unless its status or its `Cache-Control` header rules that out.
    pub fn insert(&self, key: CacheKey, response: &BufferedResponse) {
        if response.is_cacheable() {
            // A cookie is set when the response arrives, and not each time that it is used.
            let mut headers = response.headers.clone();
            headers.remove(SET_COOKIE);
            self.0.insert(key, Arc::new(BufferedResponse { headers, body: response.body.clone(), ..*response }));
            // The cache otherwise evicts in batches, and a batch of large scripts could take it far past its bound.
            self.0.run_pending_tasks();
        }
    }
}

fn entry_bytes(key: &CacheKey, response: &Arc<BufferedResponse>) -> u32 {
    let bytes = response.body.len() + key.url.as_str().len() + ENTRY_OVERHEAD_BYTES;
    u32::try_from(bytes).unwrap_or(u32::MAX)
}
