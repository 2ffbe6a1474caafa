//! The fetcher for HTTP/1.1 and HTTP/2, directly or through proxies. Every request passes the address guard.

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use reqwest::header::{
    ACCEPT, ACCEPT_ENCODING, AUTHORIZATION, CONTENT_LENGTH, COOKIE, HeaderMap, HeaderName, HeaderValue, USER_AGENT,
};
use reqwest::{Client, ClientBuilder, Method, Proxy, RequestBuilder, redirect};
use rustls::ClientConfig;
use scrape_core::config::{Config, Site};
use scrape_core::policy::domain::host_of;
use scrape_core::response::{FetchError, MAX_HEADERS};
use url::{Host, Position, Url};

use super::cookies::CookieJar;
use super::errors::{self, BlockedAddress};
use super::resolver::{GuardedResolver, HostOverride};
use super::secrets::SecretGuard;
use super::sockets::{self, ConnectionBudget, KeepAlive};
use super::{Fetcher, HttpRequest, Response};
use crate::net::tls;

const MAX_HTTP2_HEADER_BYTES: u32 = 400 << 10;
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
    direct: Clients,
    /// The clients for each proxy in the config, by the proxy's URL.
    proxied: HashMap<Url, Clients>,
    keep_alive: Mutex<KeepAlive>,
    /// Counts the proxied requests, so that a site's proxies are used in turn.
    proxy_counter: AtomicUsize,
    jar: Option<CookieJar>,
    secret_guard: Arc<SecretGuard>,
}

/// The two clients for one route, which is either direct or through one proxy.
struct Clients {
    /// Keeps its connections open for later requests.
    pooled: Client,
    /// Closes each connection after one response.
    unpooled: Client,
}

impl Clients {
    fn new(
        config: &Config,
        tls: &ClientConfig,
        resolver: &GuardedResolver,
        proxy: Option<&Url>,
    ) -> reqwest::Result<Self> {
        let pooled = client_builder(config, tls, resolver, proxy)?.build()?;
        let unpooled = client_builder(config, tls, resolver, proxy)?.pool_max_idle_per_host(0).build()?;
        Ok(Self { pooled, unpooled })
    }
}

/// Sets up a client that follows no redirects, ignores the environment's proxies and tolerates malformed headers.
fn client_builder(
    config: &Config,
    tls: &ClientConfig,
    resolver: &GuardedResolver,
    proxy: Option<&Url>,
) -> reqwest::Result<ClientBuilder> {
    let max_connections_per_host = config.sites.all().map(|site| site.host_concurrency as usize).max().unwrap_or(1);
    let builder = Client::builder()
        .tls_backend_preconfigured(tls.clone())
        .dns_resolver(resolver.clone())
        .no_proxy()
        .redirect(redirect::Policy::none())
        .connect_timeout(config.http.connect_timeout)
        .pool_idle_timeout(sockets::IDLE_TIMEOUT)
        .pool_max_idle_per_host(max_connections_per_host)
        .http1_title_case_headers()
        .http1_allow_obsolete_multiline_headers_in_responses(true)
        .http1_allow_spaces_after_header_name_in_responses(true)
        .http1_ignore_invalid_headers_in_responses(true)
        .http1_max_headers(MAX_HEADERS)
        .http2_max_header_list_size(MAX_HTTP2_HEADER_BYTES);
    match proxy {
        Some(url) => Ok(builder.proxy(Proxy::all(url.clone())?)),
        None => Ok(builder),
    }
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

        let mut proxied = HashMap::new();
        let endpoint_proxies = config.endpoints().into_iter().filter_map(|endpoint| endpoint.proxy.as_ref());
        for proxy in config.sites.all().flat_map(|site| &site.proxies).chain(endpoint_proxies) {
            // A proxy's URL may hold a password, so the message names only its host.
            let clients = Clients::new(&config, &tls, &resolver, Some(proxy))
                .map_err(reqwest::Error::without_url)
                .with_context(|| format!("cannot use the proxy at {}", host_of(proxy)))?;
            proxied.insert(proxy.clone(), clients);
        }
        let direct = Clients::new(&config, &tls, &resolver, None).context("cannot set up HTTP")?;

        let secret_guard = Arc::new(SecretGuard::new(Arc::clone(&config)));
        let jar = initial_jar(&config, options.saved_cookies, &secret_guard);
        let keep_alive = Mutex::new(KeepAlive::new(Arc::clone(options.connections), Instant::now()));
        Ok(Self {
            config,
            resolver,
            direct,
            proxied,
            keep_alive,
            proxy_counter: AtomicUsize::new(0),
            jar,
            secret_guard,
        })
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
        let clients = proxy.map_or(&self.direct, |proxy| &self.proxied[proxy]);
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
        let address = match url.host() {
            Some(Host::Ipv4(address)) => IpAddr::V4(address),
            Some(Host::Ipv6(address)) => IpAddr::V6(address),
            _ => return Ok(()),
        };
        if self.config.http.guard.permits(host_of(url), address) {
            Ok(())
        } else {
            Err(errors::blocked_error(&BlockedAddress(address)))
        }
    }

    /// Returns the site's next proxy, or `None` if the request is to go directly.
    fn next_proxy<'a>(&self, host: &str, site: &'a Site) -> Option<&'a Url> {
        if site.proxies.is_empty() || host == self.resolver.host_override.host() {
            return None;
        }
        let count = self.proxy_counter.fetch_add(1, Ordering::Relaxed);
        Some(&site.proxies[count % site.proxies.len()])
    }

    /// Returns the route's pooled client if there is room for this origin to keep its connections open, and otherwise
    /// the unpooled one.
    fn choose_client(&self, url: &Url, site: &Site, proxy: Option<&Url>) -> &Client {
        let clients = match proxy {
            Some(proxy) => &self.proxied[proxy],
            None => &self.direct,
        };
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
        let proxy = self.next_proxy(host, site);
        let client = self.choose_client(request.url, site, proxy);

        let response = loop {
            match self.build_request(client, &request, site).send().await {
                Ok(response) => break Response::from(response),
                // Nothing has been sent, and the site is not to blame, so this does not count as an attempt.
                Err(error) if errors::is_out_of_files(&error) => tokio::time::sleep(OUT_OF_FILES_DELAY).await,
                Err(error) => return Err(errors::request_error(&error, proxy, self.config.http.connect_timeout)),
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
