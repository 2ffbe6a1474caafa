//! The fetcher for HTTP/1.1 and HTTP/2, directly or through proxies. Every request passes the address guard.

use std::collections::{HashMap, HashSet};
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use reqwest::header::{
    ACCEPT, ACCEPT_ENCODING, AUTHORIZATION, CONTENT_LENGTH, COOKIE, HeaderMap, HeaderName, HeaderValue, USER_AGENT,
};
use reqwest::{Client, Method, RequestBuilder};
use scrape_core::config::{CallerHeaders, Config, Site};
use scrape_core::model::Cause;
use scrape_core::policy::domain::host_of;
use scrape_core::policy::retry::AttemptOutcome;
use scrape_core::response::FetchError;
use url::{Host, Position, Url};

use super::clients::{Clients, Route, RouteSettings};
use super::cookies::CookieJar;
use super::errors::{self, BlockedAddress};
use super::resolver::{GuardedResolver, HostOverride};
use super::secrets::SecretGuard;
use super::sockets::{ConnectionBudget, KeepAlive};
use super::{Fetcher, HttpRequest, Response};
use crate::net::tls;

const PROXY_LOGIN_REQUIRED: u16 = 407;
/// How long a request waits before it tries again, when the process has no file descriptor left.
const OUT_OF_FILES_DELAY: Duration = Duration::from_millis(20);
const DEFAULT_ACCEPT: &str = "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8";
const SUPPORTED_ENCODINGS: &str = "gzip, deflate, br, zstd";

/// What a fetcher needs besides its crawl's config.
pub struct FetcherOptions<'a> {
    /// The sockets and name lookups that all fetchers in the process share.
    pub connections: &'a Arc<ConnectionBudget>,
    /// A host that this process serves itself.
    pub host_override: Arc<dyn HostOverride>,
    /// The DNS servers to ask in place of the system's resolver.
    pub dns: Option<DnsSettings<'a>>,
    /// The cookie jar as it was saved with the run.
    pub saved_cookies: Option<&'a [u8]>,
}

/// Which DNS servers to ask, and how long to wait for them.
#[derive(Clone, Copy)]
pub struct DnsSettings<'a> {
    /// The servers' addresses.
    pub servers: &'a [SocketAddr],
    /// The time limit for one lookup.
    pub timeout: Duration,
}

/// The [`Fetcher`] that uses the network, with one crawl's headers, credentials, cookies and proxies.
pub struct HttpFetcher {
    config: Arc<Config>,
    /// The resolver that this fetcher's connections use. Other protocols use it too, to get the same address guard.
    pub resolver: GuardedResolver,
    direct: Arc<Route>,
    /// The clients for each proxy in the config, by the proxy's URL.
    proxied: Arc<HashMap<Url, Route>>,
    /// The origins that have demanded HTTP/1.1.
    http1_origins: Arc<Mutex<HashSet<String>>>,
    keep_alive: Arc<Mutex<KeepAlive>>,
    /// Counts the proxied requests, so that a site's proxies are used in turn.
    proxy_counter: Arc<AtomicUsize>,
    jar: Option<CookieJar>,
    secret_guard: Arc<SecretGuard>,
    caller_headers: Arc<CallerHeaders>,
}

/// Returns the saved cookies together with those of the config's logins, or `None` if cookies are turned off.
fn initial_jar(config: &Config, saved: Option<&[u8]>, guard: &Arc<SecretGuard>) -> Option<CookieJar> {
    if !config.http.cookies {
        return None;
    }
    let mut jar = CookieJar::load(saved);
    jar.import(&config.logins.cookies, Arc::clone(guard));
    Some(jar)
}

impl HttpFetcher {
    /// Returns a fetcher for one crawl. It makes no connection until its first request.
    pub fn new(config: Arc<Config>, options: FetcherOptions) -> Result<Self> {
        let tls = tls::client_config(config.http.extra_roots.clone())?;
        let resolver = GuardedResolver::new(Arc::clone(&config), &options)?;
        let settings = RouteSettings { config: Arc::clone(&config), tls, resolver: resolver.clone(), proxy: None };

        let mut proxied = HashMap::new();
        let endpoint_proxies = config.endpoints().into_iter().filter_map(|endpoint| endpoint.proxy.as_ref());
        for proxy in config.sites.all().flat_map(|site| &site.proxies).chain(endpoint_proxies) {
            // A proxy's URL may hold a password, so the message names only its host.
            let route = Route::new(RouteSettings { proxy: Some(proxy.clone()), ..settings.clone() })
                .map_err(reqwest::Error::without_url)
                .with_context(|| format!("cannot use the proxy at {}", host_of(proxy)))?;
            proxied.insert(proxy.clone(), route);
        }
        let direct = Route::new(settings).context("cannot set up HTTP")?;

        let secret_guard = Arc::new(SecretGuard::new(Arc::clone(&config)));
        let jar = initial_jar(&config, options.saved_cookies, &secret_guard);
        let keep_alive = Mutex::new(KeepAlive::new(Arc::clone(options.connections), Instant::now()));
        Ok(Self {
            caller_headers: config.caller.as_ref().map(|caller| Arc::clone(&caller.headers)).unwrap_or_default(),
            config,
            resolver,
            direct: Arc::new(direct),
            proxied: Arc::new(proxied),
            http1_origins: Arc::default(),
            keep_alive: Arc::new(keep_alive),
            proxy_counter: Arc::default(),
            jar,
            secret_guard,
        })
    }

    /// Returns a fetcher that shares this one's connections, but has its own cookies and these headers.
    pub fn for_call(&self, caller_headers: Arc<CallerHeaders>) -> Self {
        Self {
            config: Arc::clone(&self.config),
            resolver: self.resolver.clone(),
            direct: Arc::clone(&self.direct),
            proxied: Arc::clone(&self.proxied),
            http1_origins: Arc::clone(&self.http1_origins),
            keep_alive: Arc::clone(&self.keep_alive),
            proxy_counter: Arc::clone(&self.proxy_counter),
            jar: initial_jar(&self.config, None, &self.secret_guard),
            secret_guard: Arc::clone(&self.secret_guard),
            caller_headers,
        }
    }

    /// Fails if the address guard bars the URL's host. It makes no connection, and a name that is not found passes.
    pub async fn check_address(&self, url: &Url) -> Result<(), FetchError> {
        self.check_literal_address(url)?;
        match self.resolver.find_blocked_address(host_of(url)).await {
            Some(address) => Err(errors::blocked_error(&address)),
            None => Ok(()),
        }
    }

    /// Sends a request on the engine's own behalf, such as a webhook, with none of the crawl's headers, cookies or
    /// proxies. It is a `POST` if there is a body, and otherwise a `GET`.
    pub async fn send(&self, url: &Url, headers: HeaderMap, body: Option<Vec<u8>>) -> Result<Response, FetchError> {
        self.send_through(None, url, headers, body).await
    }

    /// Does what [`Self::send`] does, through a proxy that the config names.
    pub async fn send_through(
        &self,
        proxy: Option<&Url>,
        url: &Url,
        headers: HeaderMap,
        body: Option<Vec<u8>>,
    ) -> Result<Response, FetchError> {
        self.check_literal_address(url)?;
        let clients = &self.route(proxy).any_version;
        let builder = match body {
            Some(body) => clients.unpooled.post(url.clone()).body(body),
            None => clients.unpooled.get(url.clone()),
        };
        let user_agent = &self.config.sites.default().user_agent;
        match builder.header(USER_AGENT, user_agent).headers(headers).send().await {
            Ok(response) => Ok(Response::from(response)),
            Err(error) => Err(errors::request_error(&error.without_url(), proxy, self.config.http.connect_timeout)),
        }
    }

    /// Applies the address guard to a URL whose host is an IP address. Such a host never reaches the resolver, which is
    /// where names are checked.
    fn check_literal_address(&self, url: &Url) -> Result<(), FetchError> {
        let guard = &self.config.http.guard;
        // A caller's config names only its proxies, which are not for the caller to fetch.
        if self.config.caller.is_some() && !guard.allow_private && guard.configured_hosts.contains(host_of(url)) {
            return Err(FetchError::new(Cause::Blocked, AttemptOutcome::Permanent, "the host is not for callers"));
        }
        let address = match url.host() {
            Some(Host::Ipv4(address)) => IpAddr::V4(address),
            Some(Host::Ipv6(address)) => IpAddr::V6(address),
            _ => return Ok(()),
        };
        if guard.permits(host_of(url), address) { Ok(()) } else { Err(errors::blocked_error(&BlockedAddress(address))) }
    }

    fn route(&self, proxy: Option<&Url>) -> &Route {
        proxy.map_or(&self.direct, |proxy| &self.proxied[proxy])
    }

    /// Returns the site's proxies, starting with the one whose turn it is. A request that is to go directly has none.
    fn proxies_in_turn<'a>(&self, host: &str, site: &'a Site) -> impl Iterator<Item = &'a Url> + use<'a> {
        let (earlier, later) = if site.proxies.is_empty() || host == self.resolver.host_override.host() {
            Default::default()
        } else {
            site.proxies.split_at(self.proxy_counter.fetch_add(1, Ordering::Relaxed) % site.proxies.len())
        };
        later.iter().chain(earlier)
    }

    /// Returns the pooled client if there is room for this origin to keep its connections open, and otherwise the
    /// unpooled one.
    fn choose_client<'a>(&self, clients: &'a Clients, url: &Url, site: &Site) -> &'a Client {
        let connections_per_route = self.config.http.concurrency.min(site.host_concurrency as usize);
        let max_connections = connections_per_route * site.proxies.len().max(1);
        let origin = &url[..Position::BeforePath];

        let mut keep_alive = self.keep_alive.lock();
        let now = Instant::now();
        if keep_alive.try_admit(origin, max_connections, now, now + site.timeout) {
            &clients.pooled
        } else {
            &clients.unpooled
        }
    }

    /// Returns the jar, unless `request` must neither send nor store cookies.
    fn jar_for(&self, request: &HttpRequest) -> Option<&CookieJar> {
        if request.is_anonymous { None } else { self.jar.as_ref() }
    }

    fn build_request(&self, client: &Client, request: &HttpRequest, site: &Site) -> RequestBuilder {
        let method = Method::try_from(request.method).unwrap_or_default();
        let has_body = !request.body.is_empty() || matches!(method, Method::POST | Method::PUT | Method::PATCH);

        let mut builder = client.request(method, request.url.clone());
        if !request.is_anonymous
            && let Some(login) = self.config.start.logins.get(host_of(request.url))
            && (login.allows_plain_http || self.secret_guard.permits(request.url))
        {
            builder = builder.basic_auth(&login.user, Some(&login.password));
        }
        builder = builder.headers(self.build_headers(request, site));
        if has_body {
            builder = builder.header(CONTENT_LENGTH, request.body.len()).body(request.body.to_vec());
        }
        builder
    }

    /// Collects a request's headers from the defaults, the site's settings, the login, the request itself and the jar.
    fn build_headers(&self, request: &HttpRequest, site: &Site) -> HeaderMap {
        let mut headers = HeaderMap::new();
        if let Ok(user_agent) = HeaderValue::try_from(&site.user_agent) {
            headers.insert(USER_AGENT, user_agent);
        }
        headers.insert(ACCEPT, HeaderValue::from_static(DEFAULT_ACCEPT));
        headers.insert(ACCEPT_ENCODING, HeaderValue::from_static(SUPPORTED_ENCODINGS));

        // A configured header other than `Accept*` may hold a secret, so it goes only to a trusted host.
        let is_trusted = || !request.is_anonymous && self.config.http.trusted.contains(host_of(request.url));
        for (name, value) in &site.headers {
            if name.as_str().starts_with("accept") || (is_trusted() && self.secret_guard.permits(request.url)) {
                headers.insert(name, value.clone());
            }
        }

        if !request.is_anonymous
            && let Some(credential) = self.config.logins.credential(request.url)
        {
            headers.append(AUTHORIZATION, credential.clone());
        }

        if let Some(caller_headers) = self.caller_headers.for_url(request.url).filter(|_| !request.is_anonymous) {
            headers.extend(caller_headers.clone());
        }

        for (name, value) in request.headers {
            if let Ok(name) = HeaderName::try_from(name)
                && let Ok(value) = HeaderValue::try_from(value)
            {
                headers.insert(name, value);
            }
        }

        if let Some(jar) = self.jar_for(request)
            && let Some(cookies) = jar.request_header(request.url, headers.get(COOKIE))
        {
            headers.insert(COOKIE, cookies);
        }
        headers
    }
}

impl Fetcher for HttpFetcher {
    async fn fetch(&self, request: HttpRequest<'_>) -> Result<Response, FetchError> {
        self.check_literal_address(request.url)?;
        let host = host_of(request.url);
        let site = self.config.sites.for_host(host);
        let origin = &request.url[..Position::BeforePath];
        let mut proxies = self.proxies_in_turn(host, site);
        let mut proxy = proxies.next();

        // The request is sent again only if the site has not acted on it, so none of this counts as an attempt.
        let response = loop {
            let is_http1_only = self.http1_origins.lock().contains(origin);
            let route = self.route(proxy);
            let clients = if is_http1_only { route.http1_only() } else { &route.any_version };
            let client = self.choose_client(clients, request.url, site);
            match self.build_request(client, &request, site).send().await {
                Ok(response) if response.status() != PROXY_LOGIN_REQUIRED => break Response::from(response),
                Err(error) if errors::is_out_of_files(&error) => tokio::time::sleep(OUT_OF_FILES_DELAY).await,
                Err(error) if !is_http1_only && errors::requires_http1(&error) => {
                    self.http1_origins.lock().insert(origin.to_owned());
                }
                Err(error) if !errors::is_refused_tunnel(&error) => {
                    return Err(errors::request_error(&error, proxy, self.config.http.connect_timeout));
                }
                // The proxy has refused its credentials.
                _ => match proxies.next() {
                    Some(next) => proxy = Some(next),
                    None => return Err(errors::proxy_login_error(proxy)),
                },
            }
        };

        if let Some(jar) = self.jar_for(&request) {
            jar.store_from_response(request.url, &response.headers);
        }
        Ok(response)
    }

    fn jar(&self) -> Option<&CookieJar> {
        self.jar.as_ref()
    }
}
