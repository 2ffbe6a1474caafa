//! Where requests come from before any page has been read: the config, and robots.txt.

use anyhow::Result;
use tokio::sync::watch;
use url::Url;

use super::Stop;
use super::context::Context;
use crate::store::{Batch, NewRequest, Store};
use scrape_core::model::{Priority, Request, Source, Stats};
use scrape_core::policy::domain::host_of;
use scrape_core::policy::traps::requestable;

const SEEDS_A_COMMIT: usize = 20_000;

/// Every start offers the seeds, and the store drops those that it has seen. So a crash while seeding needs no repair, and
/// a seed added before a resume is crawled. Only a file that has been offered whole, just as it is, is skipped.
pub async fn commit_seeds(
    context: &Context,
    store: &impl Store,
    stop: &watch::Receiver<Option<Stop>>,
    stats: &mut Stats,
) -> Result<()> {
    let start = &context.config.start;
    let mut file = start.file_digest().map(|digest| context.fingerprinter.for_seed_file(digest));
    if let Some(fingerprint) = file
        && store.has_seen(None, fingerprint).await?
    {
        file = None;
    }
    let listed = file.map(|_| start.listed()).transpose()?.into_iter().flatten();
    let seed = |url: Url| context.new_request(&url, Request::new(url.as_str(), Source::Seed));
    let sitemaps = start.sitemaps.iter().map(|url| Ok(sitemap(context, url, Source::Sitemap, None)));
    let mut all =
        start.seeds().iter().cloned().map(Ok).chain(listed).map(|url| url.map(seed)).chain(sitemaps).peekable();
    while all.peek().is_some() && stop.borrow().is_none() {
        let seeds = all.by_ref().take(SEEDS_A_COMMIT).collect::<Result<_>>()?;
        let seed_file = file.filter(|_| all.peek().is_none());
        let receipt = store.commit(Batch { seeds, seed_file, ..Batch::default() }).await?;
        stats.add(&receipt.change);
        receipt.seen.into_iter().for_each(|fingerprint| context.known.insert(fingerprint));
    }
    Ok(())
}

/// The sitemaps that the robots.txt at `robots` lists, or else the usual place for one.
pub fn discovered_sitemaps(context: &Context, robots: &Url, listed: &[String]) -> Vec<NewRequest> {
    if !context.config.crawl.discover_sitemaps || !context.scope.covers(host_of(robots)) {
        return Vec::new();
    }
    let request = |link: &str, source| {
        let url = requestable(robots.join(link).ok()?).ok()?;
        Some(sitemap(context, &url, source, Some(robots.to_string())))
    };
    if listed.is_empty() {
        return request("/sitemap.xml", Source::GuessedSitemap).into_iter().collect();
    }
    listed.iter().filter_map(|link| request(link, Source::Sitemap)).collect()
}

fn sitemap(context: &Context, url: &Url, source: Source, parent: Option<String>) -> NewRequest {
    context.new_request(url, Request { priority: Priority::High, parent, ..Request::new(url.as_str(), source) })
}
