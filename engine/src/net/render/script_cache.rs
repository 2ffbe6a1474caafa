//! One crawl's cache of scripts and style sheets, which every rendered page of a site would otherwise fetch again. Its
//! size in bytes is bounded.

use std::sync::Arc;

use moka::policy::EvictionPolicy;
use moka::sync::Cache;
use reqwest::header::{CACHE_CONTROL, HeaderMap};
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

/// The cached responses, by URL.
pub(super) struct ScriptCache(Cache<Url, Arc<BufferedResponse>>);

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

    /// Returns the cached response for `url`.
    pub fn get(&self, url: &Url) -> Option<Arc<BufferedResponse>> {
        self.0.get(url)
    }

    /// Stores a response, unless its status or its `Cache-Control` header rules that out.
    pub fn insert(&self, url: &Url, response: &Arc<BufferedResponse>) {
        if response.is_cacheable() {
            self.0.insert(url.clone(), Arc::clone(response));
            // The cache otherwise evicts in batches, and a batch of large scripts could take it far past its bound.
            self.0.run_pending_tasks();
        }
    }
}

fn entry_bytes(url: &Url, response: &Arc<BufferedResponse>) -> u32 {
    let bytes = response.body.len() + url.as_str().len() + ENTRY_OVERHEAD_BYTES;
    u32::try_from(bytes).unwrap_or(u32::MAX)
}
