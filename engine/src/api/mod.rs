//! Scrapes, maps and crawls for callers that send a URL and no config. The HTTP routes and the MCP tools share it.
//!
//! A caller is not the operator. Its request becomes a config here, from keys that this module chooses, and that config
//! names no host. Nothing that a caller sends is taken as a path, a plugin's file or an environment variable.

mod admission;
mod error;
mod fields;
pub mod jobs;
mod map;
pub mod mcp;
mod page_options;
mod settings;

use std::sync::Arc;
use std::time::Instant;

use scrape_core::config::CallerHeaders;
use serde_json::Value;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use url::Url;

use self::admission::Admission;
pub use self::error::CallError;
pub use self::fields::Fields;
use self::page_options::{PageOptions, document_of};
pub use self::settings::Settings;
use crate::Engine;
use crate::job::PageReader;
use crate::pipeline::once_cache::OnceCache;

/// How many different sets of options keep their plugins loaded.
const MAX_READERS: usize = 64;
/// How many pages are handed over at once for each extraction thread.
const READINGS_PER_THREAD: usize = 4;

/// Answers the calls that end with their reply.
pub struct Api {
    engine: Engine,
    settings: Settings,
    /// The reader that runs no plugin.
    plain_reader: PageReader,
    /// The other readers, by the text of their configs.
    readers: OnceCache<Arc<PageReader>>,
    admission: Admission,
    /// Each page that is with the extraction threads holds one of these. A call that waits for its site holds none.
    readings: Semaphore,
}

impl Api {
    /// Prepares to answer calls. It fails if the operator's settings have a mistake.
    pub fn new(engine: &Engine, settings: Settings) -> Result<Arc<Self>, crate::Error> {
        let plain_reader = PageReader::new(engine, &settings.source_for_pages(serde_json::json!({})))?;
        let readers = OnceCache::new(MAX_READERS);
        let readings = Semaphore::new(READINGS_PER_THREAD * engine.sandbox().thread_count());
        Ok(Arc::new(Self {
            engine: engine.clone(),
            settings,
            plain_reader,
            readers,
            readings,
            admission: Admission::default(),
        }))
    }

    /// Fetches one page, and returns its document. A page with an error status is a document too.
    pub async fn scrape(self: &Arc<Self>, mut request: Fields) -> Result<Value, CallError> {
        let url = request.url()?;
        let options = PageOptions::read(&mut request, &self.settings)?;
        request.finish()?;

        let api = Arc::clone(self);
        let timeout = options.timeout;
        self.answer(&url.clone(), timeout, async move {
            let reader = api.reader(&options).await?;
            api.check_address(&url).await?;
            let headers = Arc::new(CallerHeaders::new(options.headers.clone(), std::slice::from_ref(&url)));
            // While pages wait to be read, another would only take memory.
            drop(api.readings.acquire().await);
            let call = reader.call(headers, Instant::now() + timeout);
            let download = call.single().download(url.clone(), None).await?;
            let turn = api.readings.acquire().await;
            let page = reader.read(download).await?;
            drop(turn);
            if let Some(failure) = page.plugin_failure {
                return Err(CallError::Unreadable(format!("{url} cannot be read: {failure}")));
            }
            let no_text = || CallError::Unreadable(format!("{url} is {}, which has no text to read", page.media_type));
            let mut document = document_of(page.records, options.wants_records).ok_or_else(no_text)?;
            document["metadata"]["sourceURL"] = url.as_str().into();
            Ok(document)
        })
        .await
    }

    /// Does a call's work on the engine's runtime, within the limits. Dropping the future cancels the work.
    async fn answer<T: Send + 'static>(
        &self,
        url: &Url,
        timeout: std::time::Duration,
        work: impl Future<Output = Result<T, CallError>> + Send + 'static,
    ) -> Result<T, CallError> {
        let _permit = self.admission.admit(url)?;
        let mut tasks = JoinSet::new();
        tasks.spawn_on(work, self.engine.runtime());
        match tokio::time::timeout(timeout, tasks.join_next()).await {
            Ok(joined) => joined.expect("the set has a task").map_err(anyhow::Error::from)?,
            Err(_) => Err(CallError::Timeout(format!("{url} was not read within {} ms", timeout.as_millis()))),
        }
    }

    /// Runs work that blocks on one of the engine's threads.
    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T, CallError> + Send + 'static,
    ) -> Result<T, CallError> {
        self.engine.runtime().spawn_blocking(work).await.map_err(anyhow::Error::from)?
    }

    /// Returns the reader for some options. Loading its plugins is also what checks their selectors.
    async fn reader(self: &Arc<Self>, options: &PageOptions) -> Result<Arc<PageReader>, CallError> {
        let load = async {
            let api = Arc::clone(self);
            let source = self.settings.source_for_pages(options.config.clone());
            self.blocking(move || Ok(Arc::new(api.plain_reader.variant(&source)?))).await
        };
        self.readers.get_or_try_init(&options.config.to_string(), load).await
    }

    async fn check_address(&self, url: &Url) -> Result<(), CallError> {
        let checked = self.plain_reader.check_address(url).await;
        checked.map_err(|_| CallError::private_address(url))
    }
}
