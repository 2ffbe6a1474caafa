//! What every stage reads during one run.

use std::borrow::Cow;
use std::sync::{Arc, LazyLock};

use scrape_core::config::{Config, Site};
use scrape_core::frontier::Task;
use scrape_core::model::{Fingerprint, Request, SkipReason, Source};
use scrape_core::page::Page;
use scrape_core::policy::domain::host_of;
use scrape_core::policy::duplicate_content::DuplicateContent;
use scrape_core::policy::fingerprinter::Fingerprinter;
use scrape_core::policy::scope::{Candidate, RunScope};
use scrape_core::policy::traps::InvalidUrl;
use scrape_sandbox::{CallMode, PluginSet};
use url::Url;

use super::download::Downloader;
use super::enrich::Enricher;
use super::extract::Extractor;
use super::extraction_pool::ExtractionPool;
use super::hook_runner::HookRunner;
use super::known_links::{KnownLinks, LinkKeys};
use super::plugin_results::ResultKey;
use crate::net::login::Sessions;
use crate::net::render::{BrowserPool, Renderer};
use crate::revisit::KnownPages;
use crate::store::{NewRequest, PreviousResponses};

/// Is called with each page that the plugins have read, and the names of those that gave a record or a request.
pub type PageObserver = Box<dyn Fn(&Page, &[String]) + Send + Sync>;

/// The settings and shared state of one run. Nothing in it belongs to another crawl, except the browser's process.
pub struct Context {
    /// The crawl's config.
    pub config: Arc<Config>,
    /// The hosts that the run may follow links to.
    pub scope: RunScope,
    /// Runs the plugins.
    pub extractor: Extractor,
    /// Runs the hooks that a request waits for.
    pub hooks: HookRunner,
    /// Gives each request its fingerprint, under the run's key.
    pub fingerprinter: Fingerprinter,
    /// Links that the store is known to have already. It is large, and a page that is fetched alone never needs it.
    pub known_links: LazyLock<KnownLinks>,
    /// The keys of some of those links. It is built when the first page is noted for later runs.
    pub link_keys: LazyLock<LinkKeys>,
    /// Notices pages that repeat under new URLs.
    pub duplicate_content: DuplicateContent,
    /// The sessions of the config's logins.
    pub sessions: Sessions,
    /// Runs pages' scripts in a browser.
    pub renderer: Renderer,
    /// The archived responses of earlier runs, which a request can ask the server to confirm.
    pub previous_responses: Option<Arc<dyn PreviousResponses>>,
    /// The pages of earlier runs, if the config has `[[revisit]]` tables.
    pub known_pages: Option<KnownPages>,
    /// Saves files, if the config has `[[download]]` tables.
    pub downloader: Option<Downloader>,
    /// What runs at stage 8.
    pub enricher: Option<Arc<dyn Enricher>>,
    /// Is shown each page after stage 9.
    pub page_observer: Option<PageObserver>,
    /// Whether the run had fetched anything before this process opened it.
    pub has_history: bool,
}

impl Context {
    /// Returns the context of a new run, with none of its optional parts.
    pub fn new(
        config: Arc<Config>,
        plugins: Arc<PluginSet>,
        fingerprint_key: [u8; 16],
        browsers: &BrowserPool,
        extraction_pool: &ExtractionPool,
    ) -> Self {
        Self {
            scope: RunScope::new(Arc::clone(&config.scope)),
            extractor: Extractor::new(plugins, CallMode::Crawl),
            hooks: HookRunner::new(extraction_pool.clone()),
            fingerprinter: Fingerprinter::new(fingerprint_key, config.crawl.ignore_params.clone()),
            known_links: LazyLock::new(KnownLinks::default),
            link_keys: LazyLock::new(LinkKeys::default),
            duplicate_content: DuplicateContent::default(),
            sessions: Sessions::new(&config),
            renderer: Renderer::new(&config, browsers),
            previous_responses: None,
            known_pages: None,
            downloader: None,
            enricher: None,
            page_observer: None,
            has_history: false,
            config,
        }
    }

    /// Returns the enricher, if there is one and it selects this request.
    pub fn enricher_for(&self, request: &Request) -> Option<&Arc<dyn Enricher>> {
        self.enricher.as_ref().filter(|enricher| enricher.selects(request))
    }

    /// Returns whether the response to a request is saved as a file.
    pub fn is_download(&self, request: &Request) -> bool {
        self.downloader.is_some() && self.config.downloads.for_request(request).is_some()
    }

    /// Returns the settings for the host of `url`.
    pub fn site(&self, url: &Url) -> &Site {
        self.config.sites.for_host(host_of(url))
    }

    /// Checks that a URL is in scope.
    pub fn check_scope(&self, candidate: &Candidate) -> Result<(), SkipReason> {
        check_scope(&self.config, &self.scope, candidate)
    }

    /// Checks that a request is in scope. `url` is the request's own URL, parsed.
    pub fn check_request(&self, url: &Url, request: &Request) -> Result<(), SkipReason> {
        let redirected = !request.redirects.is_empty();
        let mut source = request.source;
        // A site often sends the request for a file on to another host, which is fine since nothing is crawled there.
        if redirected && self.config.downloads.for_request(request).is_some() {
            source = Source::Download { table: 0 };
        }
        self.check_scope(&Candidate { url, source, depth: request.depth, redirected })
    }

    /// Returns the URL that a page's records are stored once for. That is the page's own, except in a caller's batch,
    /// where each listed URL gets its records even if several redirect to one page.
    pub fn url_of_results<'a>(&self, task: &'a Task) -> Cow<'a, Url> {
        let is_batch = self.config.caller.as_ref().is_some_and(|caller| caller.is_batch());
        let listed = is_batch.then(|| Url::parse(task.request.first_url()).ok()).flatten();
        listed.map_or(Cow::Borrowed(&task.url), Cow::Owned)
    }

    /// Returns what counts as a duplicate once a request's redirects have ended at a page whose records have `key`.
    ///
    /// For the row of an input that is a plain link to the page, which would give its records again with no row.
    pub fn final_fingerprint(&self, task: &Task, key: ResultKey) -> Fingerprint {
        let is_row_by_get = task.request.input.is_some() && task.request.method_and_body().0 == "GET";
        if is_row_by_get { self.fingerprinter.for_link(&task.url) } else { key.fingerprint }
    }

    /// Gives a request its host and fingerprint, which the store needs in order to queue it.
    pub fn new_request(&self, url: &Url, request: Request) -> NewRequest {
        let fingerprint = self.fingerprinter.for_request(url, &request);
        NewRequest { host: host_of(url).to_owned(), fingerprint: Some(fingerprint), request }
    }
}

/// Checks that a URL is in scope. The pages for logging in and out are not, unless a seed names one.
fn check_scope(config: &Config, scope: &RunScope, candidate: &Candidate) -> Result<(), SkipReason> {
    let url = candidate.url;
    let logins = &config.logins;
    let is_named_by_seed = candidate.source == Source::Seed && !candidate.redirected;
    if !is_named_by_seed && (logins.logs_out(url) || logins.forms.iter().any(|login| login.is_login_page(url))) {
        return Err(SkipReason::Login);
    }
    if let Some(caller) = &config.caller {
        caller.check(candidate)?;
    }
    let filters = &config.sites.for_host(host_of(url)).filters;
    // `include` and `max_depth` choose among pages. A file belongs to the page that leads to it.
    let is_found = matches!(candidate.source, Source::Link | Source::Listed | Source::Plugin);
    if is_found && config.downloads.for_link(url.as_str()).is_some() {
        return scope.check(&Candidate { source: Source::Plugin, depth: 0, ..*candidate }, filters);
    }
    scope.check(candidate, filters)
}

/// Checks a URL that a plugin has asked for on a page at `page_depth`, as stage 1 will.
pub fn check_plugin_request(config: &Config, scope: &RunScope, url: &Url, page_depth: u32) -> Result<(), SkipReason> {
    let url = match config.requestable(url.clone()) {
        Ok(url) => url,
        Err(InvalidUrl::TooLong(_)) => return Err(SkipReason::TooLong),
        Err(InvalidUrl::UnsupportedScheme) => return Err(SkipReason::OffSite),
    };
    let depth = page_depth.saturating_add(1);
    check_scope(config, scope, &Candidate { url: &url, source: Source::Plugin, depth, redirected: false })
}
