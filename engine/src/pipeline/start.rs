//! Stage 1 for the requests of a plugin's `start`, which become seeds if they are in scope.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use scrape_core::model::{Request, RequestOptions, Source};
use scrape_core::text::{clip, counted};
use scrape_sandbox::{CallMode, FollowUp, Plugin};

use super::context::Context;
use crate::store::NewRequest;

/// How much of a URL a warning shows.
const MAX_SHOWN_URL_CHARS: usize = 200;

/// Calls a plugin's `start`, and returns the requests to queue. It warns of those that the crawl's rules bar.
pub async fn seeds(context: &Context, plugin: &Arc<Plugin>) -> Result<Vec<NewRequest>> {
    let called = Arc::clone(plugin);
    let follow_ups = context.hooks.run(move || called.start(CallMode::Crawl)).await.flatten();
    let follow_ups = follow_ups.map_err(|failure| anyhow!(failure.detail))?;

    let mut seeds = Vec::new();
    let mut barred_urls = Vec::new();
    for follow_up in follow_ups {
        let shown_url = clip(follow_up.url.as_str(), MAX_SHOWN_URL_CHARS);
        match admit(context, follow_up) {
            Some(seed) => seeds.push(seed),
            None => barred_urls.push(shown_url),
        }
    }

    if let Some(example) = barred_urls.first() {
        tracing::warn!(
            "`allowed_domains` or `exclude` leaves out {} that plugin `{}` starts with, such as {example}",
            counted(barred_urls.len() as u64, "request"),
            plugin.label()
        );
    }
    Ok(seeds)
}

fn admit(context: &Context, follow_up: FollowUp) -> Option<NewRequest> {
    let FollowUp { url, priority, options } = follow_up;
    let url = context.config.requestable(url).ok()?;
    let mut request = Request { priority, ..Request::new(url.as_str(), Source::Start) };
    if options != RequestOptions::default() {
        request.options = Some(Box::new(options));
    }
    context.check_request(&url, &request).ok()?;
    Some(context.new_request(&url, request))
}
