//! What all crawls in one process share.

use std::num::NonZeroUsize;
use std::sync::Arc;

use anyhow::Context as _;
use scrape_core::config::Config;
use scrape_core::frontier::HostLimits;
use scrape_sandbox::Sandbox;
use tokio::runtime::{Handle, Runtime};

use super::{ConfigSource, Error, Job, JobOptions};
use crate::demo::Demo;
use crate::net::fetch::sockets::{self, ConnectionBudget};
use crate::net::fetch::{DnsSettings, FetcherOptions, HttpFetcher};
use crate::net::render::BrowserPool;
use crate::pipeline::ExtractionPool;

/// The settings of an [`Engine`]. Start from `EngineOptions::default()`, and set the fields that should differ.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct EngineOptions {
    /// How many threads run plugins and read links, for all jobs together. The default is one for each core.
    pub extraction_threads: Option<NonZeroUsize>,
}

/// The threads, sandbox and limits that all jobs in a process share. Make one, and clone it where it is needed.
///
/// Jobs of one engine share the threads that run plugins, the browser and the open files. Where they meet on a host,
/// together they keep to the strictest of their rates and concurrency limits.
#[derive(Clone)]
pub struct Engine(pub(super) Arc<SharedResources>);

pub(super) struct SharedResources {
    runtime: OwnedRuntime,
    pub sandbox: Sandbox,
    pub extraction_pool: ExtractionPool,
    pub host_limits: HostLimits,
    pub connections: Arc<ConnectionBudget>,
    pub browsers: BrowserPool,
}

impl Engine {
    /// Starts the engine's threads. On Unix it also raises the process's limit on open files as far as is allowed.
    pub fn new(options: EngineOptions) -> Result<Self, Error> {
        let runtime = OwnedRuntime::start().map_err(Error::other)?;
        let sandbox = options.extraction_threads.map_or_else(Sandbox::default, Sandbox::new);
        let extraction_pool = ExtractionPool::start(sandbox.thread_count(), &runtime.handle).map_err(Error::other)?;
        Ok(Self(Arc::new(SharedResources {
            runtime,
            sandbox,
            extraction_pool,
            host_limits: HostLimits::default(),
            connections: ConnectionBudget::new(sockets::available()),
            browsers: BrowserPool::default(),
        })))
    }

    /// Reads a config and compiles its plugins, and returns the crawl that it describes.
    ///
    /// It makes no request and touches no state. It blocks while plugins compile, which can take seconds the first time
    /// that this machine sees one. Every mistake in the config is reported in one [`Error::Config`].
    /// The config must have somewhere to start from, even if the job is only for replays or its history.
    pub fn job(&self, config: ConfigSource) -> Result<Job, Error> {
        self.job_with_options(config, JobOptions::default())
    }

    /// Does what [`Self::job`] does, with the options that only the command line needs.
    pub(crate) fn job_with_options(&self, config: ConfigSource, options: JobOptions) -> Result<Job, Error> {
        Job::new(self, config, options)
    }

    /// Returns the runtime that all requests run on.
    pub(crate) fn runtime(&self) -> &Handle {
        &self.0.runtime.handle
    }

    /// Returns the sandbox that all plugins run in.
    pub(crate) fn sandbox(&self) -> &Sandbox {
        &self.0.sandbox
    }

    /// Returns a new HTTP client, with its own cookies and connections. The demo shop's prices depend on `run`.
    pub(crate) fn fetcher(
        &self,
        config: &Arc<Config>,
        run: u32,
        saved_cookies: Option<&[u8]>,
    ) -> anyhow::Result<HttpFetcher> {
        let mut dns = None;
        if let Some(survey) = &config.survey
            && !survey.resolvers.is_empty()
        {
            dns = Some(DnsSettings { servers: &survey.resolvers, timeout: survey.timeout });
        }
        let host_override = Arc::new(Demo::for_run(run));
        let options = FetcherOptions { connections: &self.0.connections, host_override, dns, saved_cookies };
        HttpFetcher::new(Arc::clone(config), options)
    }
}

/// A runtime that does not wait for its work when it is dropped.
///
/// A name lookup cannot be cancelled, and is not worth waiting for. Waiting would also panic in async code, where the
/// last clone of an engine may well be dropped.
struct OwnedRuntime {
    runtime: Option<Runtime>,
    handle: Handle,
}

impl OwnedRuntime {
    fn start() -> anyhow::Result<Self> {
        let runtime = Runtime::new().context("cannot start the runtime")?;
        Ok(Self { handle: runtime.handle().clone(), runtime: Some(runtime) })
    }
}

impl Drop for OwnedRuntime {
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}
