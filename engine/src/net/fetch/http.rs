//! HTTP/1.1 and HTTP/2, directly or through proxies.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use reqwest::header::{ACCEPT, ACCEPT_ENCODING, AUTHORIZATION, COOKIE, HeaderMap, HeaderName, HeaderValue, USER_AGENT};
use reqwest::{Client, ClientBuilder, Method, Proxy, RequestBuilder, redirect};
use url::{Host, Position, Url};

use super::cookies::Jar;
use super::errors::{self, Blocked};
use super::resolver::{GuardedResolver, HostOverride};
use super::sockets::{self, ConnectionBudget, KeepAlive};
use super::{Body, Fetcher, HttpRequest, Response};
use scrape_core::config::{Config, Site};

use crate::net::tls;
use scrape_core::policy::domain::host_of;
use scrape_core::response::{FetchError, MAX_HEADERS};
use std::net::SocketAddr;

const MAX_HTTP2_HEADER_BYTES: u32 = 400 << 10;
const WAIT_FOR_A_SOCKET: Duration = Duration::from_millis(20);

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

pub struct HttpFetcher {
    config: Arc<Config>,
    pub resolver: GuardedResolver,
    direct: Route,
    proxied: HashMap<Url, Route>,
    keep_alive: Mutex<KeepAlive>,
    turn: AtomicUsize,
    jar: Option<Jar>,
}

struct Route {
    pooled: Client,
    /// Closes each connection after one response.
    unpooled: Client,
}

impl Route {
    fn new(builder: impl Fn() -> reqwest::Result<ClientBuilder>) -> reqwest::Result<Self> {
        Ok(Self { pooled: builder()?.build()?, unpooled: builder()?.pool_max_idle_per_host(0).build()? })
    }
}

impl From<reqwest::Response> for Response {
    fn from(mut response: reqwest::Response) -> Self {
        let headers = std::mem::take(response.headers_mut());
        Self {
            status: response.status().as_u16(),
            version: response.version(),
            body: Body::new(response, &headers),
            headers,
        }
    }
}

impl HttpFetcher {
    pub fn new(config: Arc<Config>, options: FetcherOptions) -> Result<Self> {
        let tls = tls::client_config(config.http.extra_roots.clone())?;
        let resolver = GuardedResolver::new(Arc::clone(&config), &options)?;
        let most_connections = config.sites.all().map(|site| site.host_concurrency as usize).max().unwrap_or(1);
        let builder = || {
            Client::builder()
                .tls_backend_preconfigured(tls.clone())
                .dns_resolver(resolver.clone())
                .no_proxy()
                .redirect(redirect::Policy::none())
                .connect_timeout(config.http.connect_timeout)
                .pool_idle_timeout(sockets::KEEP_IDLE)
                .pool_max_idle_per_host(most_connections)
                .http1_title_case_headers()
                .http1_allow_obsolete_multiline_headers_in_responses(true)
                .http1_allow_spaces_after_header_name_in_responses(true)
                .http1_ignore_invalid_headers_in_responses(true)
                .http1_max_headers(MAX_HEADERS)
                .http2_max_header_list_size(MAX_HTTP2_HEADER_BYTES)
        };
        let mut proxied = HashMap::new();
        for url in config.sites.all().flat_map(|site| &site.proxies) {
            let client = Route::new(|| Ok(builder().proxy(Proxy::all(url.clone())?)));
            let client = client
                .map_err(reqwest::Error::without_url)
                .with_context(|| format!("cannot use the proxy at {}", host_of(url)))?;
            proxied.insert(url.clone(), client);
        }
        let direct = Route::new(|| Ok(builder())).context("cannot set up HTTP")?;
        let jar = config.http.cookies.then(|| Jar::load(options.saved_cookies));
        jar.iter().for_each(|jar| config.logins.cookies.iter().for_each(|(url, cookie)| jar.set(url, cookie)));
        let keep_alive = KeepAlive::new(Arc::clone(options.connections), Instant::now()).into();
        Ok(Self { config, resolver, direct, proxied, keep_alive, turn: AtomicUsize::new(0), jar })
    }

    /// A request of the engine's own, with none of the crawl's headers, cookies or proxies. With a body it is a POST.
    pub async fn send(&self, url: &Url, headers: HeaderMap, body: Option<Vec<u8>>) -> Result<Response, FetchError> {
        self.check_literal_address(url)?;
        let request = match body {
            Some(body) => self.direct.unpooled.post(url.clone()).body(body),
            None => self.direct.unpooled.get(url.clone()),
        };
        let sent = request.header(USER_AGENT, &self.config.sites.default().user_agent).headers(headers).send().await;
        sent.map(Response::from)
            .map_err(|error| errors::request_error(&error.without_url(), None, self.config.http.connect_timeout))
    }

    fn client(&self, url: &Url, site: &Site, proxy: Option<&Url>) -> &Client {
        let route = proxy.map_or(&self.direct, |proxy| &self.proxied[proxy]);
        let connections = self.config.http.concurrency.min(site.host_concurrency as usize) * site.proxies.len().max(1);
        let (mut keep_alive, now) = (self.keep_alive.lock().unwrap_or_else(PoisonError::into_inner), Instant::now());
        match keep_alive.admits(&url[..Position::BeforePath], connections, now, now + site.timeout) {
            true => &route.pooled,
            false => &route.unpooled,
        }
    }

    fn request(&self, client: &Client, order: &HttpRequest, site: &Site) -> RequestBuilder {
        let method = Method::try_from(order.method).unwrap_or_default();
        let has_body = !order.body.is_empty() || matches!(method, Method::POST | Method::PUT | Method::PATCH);
        let mut request = client.request(method, order.url.clone());
        if let Some((user, password)) = self.config.start.logins.get(host_of(order.url)).filter(|_| !order.is_anonymous)
        {
            request = request.basic_auth(user, Some(password));
        }
        request = request.headers(self.headers(order, site));
        if has_body {
            request = request.header(reqwest::header::CONTENT_LENGTH, order.body.len()).body(order.body.to_vec());
        }
        request
    }

    fn headers(&self, order: &HttpRequest, site: &Site) -> HeaderMap {
        let mut headers = HeaderMap::new();
        headers.extend(HeaderValue::try_from(&site.user_agent).ok().map(|value| (USER_AGENT, value)));
        headers.insert(
            ACCEPT,
            HeaderValue::from_static("text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"),
        );
        headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("gzip, deflate, br, zstd"));
        for (name, value) in &site.headers {
            if name.as_str().starts_with("accept")
                || (self.config.http.trusted.contains(host_of(order.url)) && !order.is_anonymous)
            {
                headers.insert(name, value.clone());
            }
        }
        headers.extend(
            self.config
                .logins
                .credential(order.url)
                .filter(|_| !order.is_anonymous)
                .map(|value| (AUTHORIZATION, value.clone())),
        );
        for (name, value) in order.headers {
            if let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) {
                headers.insert(name, value);
            }
        }
        if let Some(cookies) =
            self.jar.as_ref().filter(|_| !order.is_anonymous).and_then(|jar| jar.header(order.url, headers.get(COOKIE)))
        {
            headers.insert(COOKIE, cookies);
        }
        headers
    }

    /// An address in the URL never reaches the resolver, where names are checked.
    fn check_literal_address(&self, url: &Url) -> Result<(), FetchError> {
        let address = match url.host() {
            Some(Host::Ipv4(address)) => address.into(),
            Some(Host::Ipv6(address)) => address.into(),
            _ => return Ok(()),
        };
        if self.config.http.guard.permits(host_of(url), address) {
            Ok(())
        } else {
            Err(errors::blocked_error(&Blocked(address)))
        }
    }
}

impl Fetcher for HttpFetcher {
    async fn fetch(&self, order: HttpRequest<'_>) -> Result<Response, FetchError> {
        self.check_literal_address(order.url)?;
        let host = host_of(order.url);
        let site = self.config.sites.for_host(host);
        let proxy = (!site.proxies.is_empty() && host != self.resolver.host_override.host())
            .then(|| &site.proxies[self.turn.fetch_add(1, Ordering::Relaxed) % site.proxies.len()]);
        let client = self.client(order.url, site, proxy);
        let response: Response = loop {
            match self.request(client, &order, site).send().await {
                // Nothing has been sent, and it is no fault of the site's.
                Err(error) if errors::is_out_of_files(&error) => tokio::time::sleep(WAIT_FOR_A_SOCKET).await,
                sent => {
                    break sent
                        .map_err(|error| errors::request_error(&error, proxy, self.config.http.connect_timeout))?
                        .into();
                }
            }
        };
        if let Some(jar) = self.jar.as_ref().filter(|_| !order.is_anonymous) {
            jar.store(order.url, &response.headers);
        }
        Ok(response)
    }

    fn jar(&self) -> Option<&Jar> {
        self.jar.as_ref()
    }
}
