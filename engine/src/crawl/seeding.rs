//! Where requests come from before any page has been read: the config, plugins, and the sitemaps that robots.txt lists.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use scrape_core::config::Input;
use scrape_core::model::{Fingerprint, Priority, Request, Source, Stats};
use scrape_core::policy::domain::host_of;
use scrape_core::policy::traps::requestable;
use scrape_sandbox::Function;
use tokio::sync::{mpsc, watch};
use url::Url;

use super::StopReason;
use crate::pipeline::{Context, input, reuse, start};
use crate::store::{Batch, NewRequest, SeenLink, Store};

/// A commit of seeds ends when it reaches either limit.
const SEEDS_PER_COMMIT: usize = 20_000;
const BYTES_PER_COMMIT: usize = 4 << 20;

/// Queues the config's seeds, sitemaps and inputs, and adds them to `stats`.
///
/// Every start offers the seeds, and the store drops those that it has seen. So a crash while seeding needs no repair,
/// and a seed that is added before a resume is crawled. Only a seed file or an input that has been offered whole, and
/// has not changed since, is skipped.
pub async fn commit_seeds(
    context: &Arc<Context>,
    store: &impl Store,
    stop: &watch::Receiver<Option<StopReason>>,
    stats: &mut Stats,
) -> Result<()> {
    let start = &context.config.start;
    let seed_file_mark = match start.file_digest() {
        Some(digest) => unseen_mark(context, store, digest).await?,
        None => None,
    };
    let mut input_marks = Vec::new();
    for input in &start.inputs {
        input_marks.push(unseen_mark(context, store, input.digest()).await?);
    }

    // Reading a file blocks, so another thread prepares each batch while the one before it is committed.
    let (sender, mut batches) = mpsc::channel(1);
    let reader = SeedReader { context: Arc::clone(context), sender, batch: Batch::default(), batch_bytes: 0 };
    let reading = tokio::task::spawn_blocking(move || reader.send_all(seed_file_mark, &input_marks));
    while let Some(batch) = batches.recv().await {
        if stop.borrow().is_some() {
            return Ok(());
        }
        commit(context, store, batch, stats).await?;
    }
    reading.await?
}

/// Reads the config's seeds, sitemaps and inputs, and sends their requests in batches.
struct SeedReader {
    context: Arc<Context>,
    sender: mpsc::Sender<Batch>,
    /// The batch that is being filled.
    batch: Batch,
    batch_bytes: usize,
}

impl SeedReader {
    /// Sends every request. The seed file and each input are read only if they have a mark, which is then sent with
    /// their last requests.
    fn send_all(mut self, seed_file_mark: Option<Fingerprint>, input_marks: &[Option<Fingerprint>]) -> Result<()> {
        let context = Arc::clone(&self.context);
        let start = &context.config.start;
        for url in start.seeds() {
            self.add(seed_request(&context, url.clone()))?;
        }
        if seed_file_mark.is_some() {
            start.each_file_seed(|url| self.add(seed_request(&context, url)))?;
        }
        for url in &start.sitemaps {
            self.add(sitemap_request(&context, url, Source::Sitemap, None))?;
        }
        self.send(seed_file_mark)?;

        for (input, &mark) in start.inputs.iter().zip(input_marks) {
            if mark.is_some() {
                self.add_input(input)?;
                self.send(mark)?;
            }
        }
        Ok(())
    }

    fn add_input(&mut self, input: &Input) -> Result<()> {
        input::each_row(input, |values, url, row| {
            let url = self.context.config.seed_url(url);
            let options = values.options().map(Box::new);
            // A link to the page would otherwise fetch it again, and give its records once more with no row.
            if options.is_none() {
                let fingerprint = self.context.fingerprinter.for_link(&url);
                self.batch.seen_links.push(SeenLink { host: host_of(&url).to_owned(), fingerprint });
            }
            let request = Request { options, input: Some(Box::new(row)), ..Request::new(url.as_str(), Source::Seed) };
            self.add(self.context.new_request(&url, request))
        })
    }

    fn add(&mut self, seed: NewRequest) -> Result<()> {
        let request = &seed.request;
        let (_, body) = request.method_and_body();
        self.batch_bytes += request.url.len() + body.len() + request.input.as_ref().map_or(0, |row| row.json.len());
        self.batch.seeds.push(seed);
        if self.batch.seeds.len() >= SEEDS_PER_COMMIT || self.batch_bytes >= BYTES_PER_COMMIT {
            self.send(None)?;
        }
        Ok(())
    }

    /// Sends the batch with `mark`, unless that would commit nothing. It fails if seeding has been given up.
    fn send(&mut self, mark: Option<Fingerprint>) -> Result<()> {
        if self.batch.seeds.is_empty() && mark.is_none() {
            return Ok(());
        }
        self.batch_bytes = 0;
        reuse::exempt_from_page_limits(&self.context, &mut self.batch.seeds);
        let batch = Batch { seed_file: mark, ..std::mem::take(&mut self.batch) };
        self.sender.blocking_send(batch).map_err(|_| anyhow!("the crawl has stopped"))
    }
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

/// Returns the mark of the seed file or the input with this digest, unless the run has had all of it already.
async fn unseen_mark(context: &Context, store: &impl Store, digest: u64) -> Result<Option<Fingerprint>> {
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
