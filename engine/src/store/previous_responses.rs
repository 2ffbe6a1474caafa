//! The interface through which a run reads the responses that earlier runs stored.

use url::Url;

use scrape_core::page::Download;

/// The responses that earlier runs of a crawl have stored, by URL.
pub trait PreviousResponses: Send + Sync {
    /// Returns whether [`Self::load`] is worth calling for `url`. It does no I/O.
    fn may_have(&self, url: &Url) -> bool;

    /// Reads the stored response to `url`, and blocks while it does. It returns `None` also if the response has been
    /// removed or damaged, since the page can simply be downloaded again.
    fn load(&self, url: &Url, max_body: usize) -> Option<Download>;
}
