//! One crawl's cache of scripts and style sheets, which every rendered page of a site would otherwise fetch again. Its
//! size in bytes is bounded.
//!
//! As in a browser, the cache is partitioned by the site of the page. A script that was fetched with one site's session
//! must not run in the page of another site, which could read it.

use std::sync::Arc;

use hashlink::LruCache;
use parking_lot::Mutex;
use reqwest::header::{CACHE_CONTROL, HeaderMap, SET_COOKIE};
use scrape_core::policy::domain::{host_of, registered_domain};
use url::Url;

const MAX_CACHE_BYTES: usize = 64 << 20;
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
pub(super) struct ScriptCache(Mutex<Entries>);

struct Entries {
    responses: LruCache<CacheKey, Arc<BufferedResponse>>,
    /// The sum of their [`entry_bytes`].
    bytes: usize,
}

impl ScriptCache {
    /// Returns an empty cache.
    pub fn new() -> Self {
        Self(Mutex::new(Entries { responses: LruCache::new_unbounded(), bytes: 0 }))
    }

    /// Returns the cached response for `key`.
    pub fn get(&self, key: &CacheKey) -> Option<Arc<BufferedResponse>> {
        self.0.lock().responses.get(key).cloned()
    }

    /// Stores a response, unless its status or its `Cache-Control` header rules that out. Those that were used least
    /// recently make room for it.
    pub fn insert(&self, key: CacheKey, response: &BufferedResponse) {
        let bytes = entry_bytes(&key, response);
        if !response.is_cacheable() || bytes > MAX_CACHE_BYTES {
            return;
        }
        // A cookie is set when the response arrives, and not each time that it is used.
        let mut headers = response.headers.clone();
        headers.remove(SET_COOKIE);
        let copy = Arc::new(BufferedResponse { headers, body: response.body.clone(), ..*response });

        let mut entries = self.0.lock();
        if let Some(replaced) = entries.responses.remove(&key) {
            entries.bytes -= entry_bytes(&key, &replaced);
        }
        entries.responses.insert(key, copy);
        entries.bytes += bytes;
        while entries.bytes > MAX_CACHE_BYTES
            && let Some((key, evicted)) = entries.responses.remove_lru()
        {
            entries.bytes -= entry_bytes(&key, &evicted);
        }
    }
}

fn entry_bytes(key: &CacheKey, response: &BufferedResponse) -> usize {
    response.body.len() + key.url.as_str().len() + ENTRY_OVERHEAD_BYTES
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_recently_used_script_makes_room_and_a_replaced_one_counts_once() {
        let url = |name: &str| Url::parse(&format!("http://a.example/{name}")).unwrap();
        let key = |name| CacheKey::new(&url(""), &url(name));
        let script = BufferedResponse { status: 200, headers: HeaderMap::new(), body: vec![0; MAX_CACHE_BYTES / 3] };
        let cache = ScriptCache::new();

        for name in ["a", "b", "b", "b"] {
            cache.insert(key(name), &script);
        }
        assert!(cache.get(&key("a")).is_some());
        cache.insert(key("c"), &script);

        assert_eq!(["a", "b", "c"].map(|name| cache.get(&key(name)).is_some()), [true, false, true]);
    }
}
