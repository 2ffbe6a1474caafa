//! What every stage of the crawl reads.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use url::Url;

use crate::net::login::Sessions;
use crate::net::render::Renderer;
use crate::reload::RecentPages;
use crate::store::NewRequest;
use crate::store::PreviousResponses;
use crate::survey::Survey;
use scrape_core::config::{Config, Site};
use scrape_core::model::{Fingerprint, Request, SkipReason, Source};
use scrape_core::policy::domain::host_of;
use scrape_core::policy::duplicate_content::DuplicateContent;
use scrape_core::policy::fingerprinter::Fingerprinter;
use scrape_core::policy::scope::Candidate;
use scrape_core::policy::scope::RunScope;
use scrape_sandbox::PluginSet;

pub struct Context {
    pub config: Arc<Config>,
    pub scope: RunScope,
    pub plugins: Arc<PluginSet>,
    pub recent: Arc<RecentPages>,
    pub fingerprinter: Fingerprinter,
    pub known: KnownLinks,
    pub duplicate_content: DuplicateContent,
    pub shelf: Option<Arc<dyn PreviousResponses>>,
    pub survey: Option<Survey>,
    pub sessions: Sessions,
    pub renderer: Renderer,
    /// Whether the run had fetched anything before this process opened it.
    pub has_history: bool,
}

impl Context {
    pub fn new(config: Arc<Config>, plugins: Arc<PluginSet>, fingerprint_key: [u8; 16]) -> Self {
        let fingerprinter = Fingerprinter::new(fingerprint_key, config.crawl.ignore_params.clone());
        Self {
            scope: RunScope::new(Arc::clone(&config.scope)),
            sessions: Sessions::new(&config),
            renderer: Renderer::new(&config, &Default::default()),
            config,
            plugins,
            recent: Arc::default(),
            fingerprinter,
            known: KnownLinks::default(),
            duplicate_content: DuplicateContent::default(),
            shelf: None,
            survey: None,
            has_history: false,
        }
    }

    /// The survey, if this request is for a site that it covers.
    pub fn survey_of(&self, request: &Request) -> Option<&Survey> {
        let is_listed = request.source == Source::Seed || (request.source.is_manual() && request.depth == 0);
        self.survey.as_ref().filter(|_| is_listed)
    }

    pub fn site(&self, url: &Url) -> &Site {
        self.config.sites.for_host(host_of(url))
    }

    pub fn check_scope(&self, candidate: &Candidate) -> Result<(), SkipReason> {
        let (logins, is_named) = (&self.config.logins, candidate.source == Source::Seed && !candidate.redirected);
        if !is_named && (logins.logs_out(candidate.url) || logins.forms.iter().any(|login| login.is_at(candidate.url)))
        {
            return Err(SkipReason::Login);
        }
        self.scope.check(candidate, &self.site(candidate.url).filters)
    }

    /// `url` is the request's own, parsed.
    pub fn check_request(&self, url: &Url, request: &Request) -> Result<(), SkipReason> {
        self.check_scope(&Candidate {
            url,
            source: request.source,
            depth: request.depth,
            redirected: !request.redirects.is_empty(),
        })
    }

    pub fn new_request(&self, url: &Url, request: Request) -> NewRequest {
        NewRequest {
            host: host_of(url).to_owned(),
            fingerprint: Some(self.fingerprinter.for_request(url, &request)),
            request,
        }
    }
}

/// Some of the fingerprints that the store has committed, and spellings of them. Most links on a page are on every page, and this drops them
/// early. A miss costs only a trip to the store, which has the last word.
pub struct KnownLinks(Box<[AtomicU64]>);

impl Default for KnownLinks {
    fn default() -> Self {
        Self((0..1 << 18).map(|_| AtomicU64::new(0)).collect())
    }
}

impl KnownLinks {
    fn slot(&self, fingerprint: Fingerprint) -> &AtomicU64 {
        &self.0[fingerprint.0 as usize % self.0.len()]
    }

    pub fn contains(&self, fingerprint: Fingerprint) -> bool {
        self.slot(fingerprint).load(Ordering::Relaxed) == fingerprint.0
    }

    pub fn insert(&self, fingerprint: Fingerprint) {
        self.slot(fingerprint).store(fingerprint.0, Ordering::Relaxed);
    }
}
