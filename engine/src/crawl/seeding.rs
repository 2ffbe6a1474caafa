//! Where requests come from before any page has been read: the config, plugins, and the sitemaps that robots.txt lists.

use anyhow::Result;
use scrape_core::model::{Fingerprint, Priority, Request, Source, Stats};
use scrape_core::policy::domain::host_of;
use scrape_core::policy::traps::requestable;
use scrape_sandbox::Function;
use tokio::sync::watch;
use url::Url;

use super::StopReason;
use crate::pipeline::{Context, start};
use crate::store::{Batch, NewRequest, Store};

const SEEDS_PER_COMMIT: usize = 20_000;

/// Queues the config's seeds and sitemaps, and adds them to `stats`.
///
/// Every start offers the seeds, and the store drops those that it has seen. So a crash while seeding needs no repair,
/// and a seed that is added before a resume is crawled. Only a seed file that has been offered whole, and has not
/// changed since, is skipped.
pub async fn commit_seeds(
    context: &Context,
    store: &impl Store,
    stop: &watch::Receiver<Option<StopReason>>,
    stats: &mut Stats,
) -> Result<()> {
    let start = &context.config.start;
    let seed_file = unseen_seed_file(context, store).await?;
    let urls_in_file = match seed_file {
        Some(_) => Some(start.file_seeds()?),
        None => None,
    };
    let seed_urls = start.seeds().iter().cloned().map(Ok).chain(urls_in_file.into_iter().flatten());
    let seeds = seed_urls.map(|url| Ok(seed_request(context, url?)));
    let sitemaps = start.sitemaps.iter().map(|url| Ok(sitemap_request(context, url, Source::Sitemap, None)));
    let mut requests = seeds.chain(sitemaps).peekable();

    while requests.peek().is_some() && stop.borrow().is_none() {
        let seeds = requests.by_ref().take(SEEDS_PER_COMMIT).collect::<Result<_>>()?;
        let mut batch = Batch { seeds, ..Batch::default() };
        // The file counts as seen only with its last seeds.
        if requests.peek().is_none() {
            batch.seed_file = seed_file;
        }

        commit(context, store, batch, stats).await?;
    }
    Ok(())
}

/// Queues the requests of each plugin's `start` that the run has not had yet, and adds them to `stats`.
///
/// A second call could give other requests, so one plugin's are committed together with the mark that it was called.
pub async fn commit_start_hooks(context: &Context, store: &impl Store, stats: &mut Stats) -> Result<()> {
    // `--seed` replaces every other starting point.
    if !context.config.start.seed_flags.is_empty() {
        return Ok(());
    }
    let chain = context.extractor.chain();
    for plugin in chain.plugins().filter(|plugin| plugin.has(Function::Start)) {
        let mark = context.fingerprinter.for_start_hook(plugin.name());
        if !store.has_seen(None, mark).await? {
            let seeds = start::seeds(context, plugin).await?;
            commit(context, store, Batch { seeds, start_hook: Some(mark), ..Batch::default() }, stats).await?;
        }
    }
    Ok(())
}

async fn commit(context: &Context, store: &impl Store, batch: Batch, stats: &mut Stats) -> Result<()> {
    let result = store.commit(batch).await?;
    stats.add(&result.change);
    for fingerprint in result.seen {
        context.known_links.insert(fingerprint);
    }
    Ok(())
}

/// Returns the fingerprint of the config's seed file, unless it has none or the run has had that file already.
async fn unseen_seed_file(context: &Context, store: &impl Store) -> Result<Option<Fingerprint>> {
    let Some(digest) = context.config.start.file_digest() else { return Ok(None) };
    let fingerprint = context.fingerprinter.for_seed_file(digest);
    if store.has_seen(None, fingerprint).await? { Ok(None) } else { Ok(Some(fingerprint)) }
}

/// Returns requests for the sitemaps that the robots.txt at `robots_url` has `listed`, or else for `/sitemap.xml`.
pub fn discovered_sitemaps(context: &Context, robots_url: &Url, listed: &[String]) -> Vec<NewRequest> {
    if !context.config.crawl.discover_sitemaps || !context.scope.covers(host_of(robots_url)) {
        return Vec::new();
    }
    let request = |link: &str, source| {
        let url = robots_url.join(link).ok()?;
        let url = requestable(url).ok()?;
        Some(sitemap_request(context, &url, source, Some(robots_url.to_string())))
    };
    if listed.is_empty() {
        return request("/sitemap.xml", Source::GuessedSitemap).into_iter().collect();
    }
    listed.iter().filter_map(|link| request(link, Source::Sitemap)).collect()
}

fn seed_request(context: &Context, url: Url) -> NewRequest {
    let url = context.config.seed_url(url);
    context.new_request(&url, Request::new(url.as_str(), Source::Seed))
}

fn sitemap_request(context: &Context, url: &Url, source: Source, parent: Option<String>) -> NewRequest {
    let request = Request { priority: Priority::High, parent, ..Request::new(url.as_str(), source) };
    context.new_request(url, request)
}
