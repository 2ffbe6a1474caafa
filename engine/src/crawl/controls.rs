//! What a user wants of a crawl that is under way. It is state and not messages, so it holds from one run to the next.

use std::collections::BTreeMap;

use url::Url;

use crate::store::NewRequest;
use scrape_core::model::{Priority, Request, Source};
use scrape_core::policy::domain::host_of;

#[derive(Default)]
pub struct Controls {
    pub is_paused: bool,
    /// Requests a second, by host. None is unlimited.
    pub rates: BTreeMap<String, Option<f64>>,
    /// The crawl takes these out as it queues them.
    pub manual_requests: Vec<ManualRequest>,
}

/// A page to fetch ahead of the queue, whatever the scope and limits say.
pub struct ManualRequest {
    pub url: Url,
    /// How many links to follow from it.
    pub depth: u8,
}

impl From<ManualRequest> for NewRequest {
    fn from(ManualRequest { url, depth }: ManualRequest) -> Self {
        let source = Source::Manual { manual_id: fastrand::u32(..), links_left: depth };
        let request = Request { priority: Priority::Continuation, ..Request::new(url.as_str(), source) };
        Self { host: host_of(&url).to_owned(), fingerprint: None, request }
    }
}
