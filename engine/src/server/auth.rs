//! Decides which requests are allowed. Any web page can make a browser send a request to loopback, so the client's
//! address alone proves nothing.
//!
//! The dashboard of one crawl always has a token, which commands need. Reading needs it too, unless the server listens
//! on loopback. `engine serve` has a token only if the user gives it one, and every route then needs it. `/health` never
//! does.

use std::borrow::Cow;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use anyhow::{Result, anyhow, ensure};
use hyper::header::{AUTHORIZATION, HOST, HeaderName, ORIGIN};
use hyper::http::request::Parts;
use hyper::http::uri::Authority;
use hyper::{Method, StatusCode};
use percent_encoding::percent_decode_str;
use scrape_core::config::{ConfigError, Problem};
use scrape_core::text::hex;
use sha2::{Digest, Sha256};

use super::api::ApiError;
use super::assets::AssetPath;
use super::query::Query;

/// The environment variable that sets the token, in place of a random one.
const TOKEN_VARIABLE: &str = "ENGINE_UI_TOKEN";
/// The environment variable that sets the token of `engine serve`.
const SERVICE_TOKEN_VARIABLE: &str = "ENGINE_TOKEN";
const MIN_TOKEN_LENGTH: usize = 16;
const RANDOM_TOKEN_BYTES: usize = 16;

/// The server's address and token, against which each request is checked.
pub struct Auth {
    address: SocketAddr,
    policy: Policy,
}

/// Which requests need which token.
enum Policy {
    /// Commands need it, and off loopback so does reading.
    Dashboard(String),
    /// Every request needs it.
    Token(String),
    /// There is none. The server listens on loopback, and trusts every program on this machine.
    Local,
}

/// What an authorized client may do.
#[derive(Clone)]
pub struct Access {
    /// The server's token, if the request came with it.
    pub token: Option<String>,
    /// Whether the client may change anything.
    pub may_command: bool,
}

impl Auth {
    /// Takes a dashboard's token from the environment, or else makes a random one. `address` is where it listens.
    pub fn for_dashboard(address: SocketAddr) -> Result<Self> {
        let mut random = [0; RANDOM_TOKEN_BYTES];
        getrandom::fill(&mut random).map_err(|error| anyhow!("cannot make a token: {error}"))?;
        let token = std::env::var(TOKEN_VARIABLE).unwrap_or_else(|_| hex(&random));

        // The token goes into URLs and HTML without escaping.
        let is_url_safe = token.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_');
        ensure!(
            token.len() >= MIN_TOKEN_LENGTH && is_url_safe,
            "{TOKEN_VARIABLE} must be {MIN_TOKEN_LENGTH} or more letters, digits, - and _"
        );
        Ok(Self { address, policy: Policy::Dashboard(token) })
    }

    /// Takes the token of `engine serve` from the environment. It fails if there is none and `address` is not loopback.
    pub fn for_service(address: SocketAddr) -> Result<Self, ConfigError> {
        let advice =
            format!("set it to a long random word, as in: export {SERVICE_TOKEN_VARIABLE}=$(openssl rand -hex 16)");
        let token = std::env::var_os(SERVICE_TOKEN_VARIABLE).unwrap_or_default().to_string_lossy().trim().to_owned();
        if token.is_empty() && address.ip().is_loopback() {
            return Ok(Self { address, policy: Policy::Local });
        }
        if token.is_empty() {
            let message = format!("other machines can reach {address}, so {SERVICE_TOKEN_VARIABLE} must be set");
            return Err(Problem::new(message).help(advice).into());
        }
        if !token.chars().all(|character| character.is_ascii_graphic()) {
            let message =
                format!("{SERVICE_TOKEN_VARIABLE} has a space, or a character that cannot be sent in a header");
            return Err(Problem::new(message).help(advice).into());
        }
        if token.len() < MIN_TOKEN_LENGTH {
            tracing::warn!("{SERVICE_TOKEN_VARIABLE} is short enough to be guessed; {advice}");
        }
        Ok(Self { address, policy: Policy::Token(token) })
    }

    /// Returns the URL to open. That of `engine serve` ends up in logs, so it only names the token's variable.
    pub fn url(&self) -> String {
        let ip = if self.address.ip().is_unspecified() { Ipv4Addr::LOCALHOST.into() } else { self.address.ip() };
        let address = SocketAddr::new(ip, self.address.port());
        match &self.policy {
            Policy::Dashboard(token) => format!("http://{address}/?token={token}"),
            Policy::Token(_) => format!("http://{address}/?token=${SERVICE_TOKEN_VARIABLE}"),
            Policy::Local => format!("http://{address}/"),
        }
    }

    /// Fails if the request is not allowed.
    pub fn authorize(&self, request: &Parts, query: &Query) -> Result<Access, ApiError> {
        // No other site can know the token. A proxy in front of the server may then pass on any `Host`.
        if !matches!(self.policy, Policy::Token(_)) {
            self.check_not_from_other_site(request)?;
        }
        let token = match &self.policy {
            Policy::Dashboard(token) | Policy::Token(token) => token,
            Policy::Local => return Ok(Access { token: None, may_command: true }),
        };
        // Comparing digests ensures that the time taken reveals nothing about the token.
        if offered_token(request, query).is_some_and(|offered| Sha256::digest(&*offered) == Sha256::digest(token)) {
            return Ok(Access { token: Some(token.clone()), may_command: true });
        }

        let is_dashboard = matches!(self.policy, Policy::Dashboard(_));
        let only_reads = matches!(request.method, Method::GET | Method::HEAD);
        if only_reads && ((is_dashboard && self.address.ip().is_loopback()) || request.uri.path() == "/health") {
            return Ok(Access { token: None, may_command: false });
        }
        let message = if is_dashboard {
            "this needs the token: open the whole URL that the engine printed"
        } else {
            "this needs the token: send `Authorization: Bearer TOKEN`, or add `?token=TOKEN` to the URL"
        };
        Err(ApiError::new(StatusCode::UNAUTHORIZED, message))
    }

    fn check_not_from_other_site(&self, request: &Parts) -> Result<(), ApiError> {
        let host = header(request, HOST).unwrap_or_default();
        // Another site can make its own name resolve to loopback (DNS rebinding), but its name stays in `Host`.
        if self.address.ip().is_loopback() && !is_loopback(host) {
            return Err(ApiError::forbidden("the dashboard answers only to localhost and its addresses"));
        }
        if let Some(origin) = header(request, ORIGIN)
            && !is_same_origin(origin, host)
        {
            return Err(ApiError::forbidden("the request comes from another site"));
        }
        Ok(())
    }
}

/// Returns a header's value. A value that is not visible ASCII counts as present and empty.
fn header(request: &Parts, name: HeaderName) -> Option<&str> {
    let value = request.headers.get(name)?;
    Some(value.to_str().unwrap_or_default())
}

/// Returns the first token that the request has: in its `Authorization` header, its query or an asset's path.
fn offered_token<'a>(request: &'a Parts, query: &'a Query) -> Option<Cow<'a, str>> {
    if let Some((scheme, token)) = header(request, AUTHORIZATION).and_then(|value| value.split_once(' '))
        && scheme.eq_ignore_ascii_case("bearer")
    {
        return Some(token.trim().into());
    }
    if let Some(token) = query.get("token") {
        // A `+` that is pasted into a query is read as a space, which no token has.
        return Some(token.replace(' ', "+").into());
    }
    let asset = AssetPath::parse(request.uri.path())?;
    Some(percent_decode_str(asset.token).decode_utf8_lossy())
}

/// Returns whether a `Host` header names `localhost` or a loopback address.
fn is_loopback(host_header: &str) -> bool {
    let Ok(authority) = host_header.parse::<Authority>() else { return false };
    let host = authority.host().trim_matches(['[', ']']);
    host.eq_ignore_ascii_case("localhost") || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

/// Returns whether an `Origin` header has the same host and port as the `Host` header.
fn is_same_origin(origin: &str, host_header: &str) -> bool {
    origin.split_once("://").is_some_and(|(_scheme, authority)| authority == host_header)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the status that a server on `address` gives to a request.
    fn status_for(policy: Policy, address: &str, request_line: &str, headers: &str) -> u16 {
        let (method, uri) = request_line.split_once(' ').unwrap();
        let mut builder = hyper::Request::builder().method(method).uri(uri);
        for header in headers.split(' ') {
            let (name, value) = header.split_once('=').unwrap();
            builder = builder.header(name, value);
        }
        let (request, ()) = builder.body(()).unwrap().into_parts();

        let auth = Auth { address: address.parse().unwrap(), policy };
        match auth.authorize(&request, &Query::from_uri(&request.uri)) {
            Ok(_) => 200,
            Err(error) => error.status.as_u16(),
        }
    }

    #[test]
    fn reading_needs_the_token_off_loopback_and_commands_always_do() {
        let local = "127.0.0.1:1";
        let open = "0.0.0.0:1";
        let cases = [
            (local, "GET /status", "host=localhost:1", 200),
            (local, "GET /status", "host=[::1]:1", 200),
            (local, "GET /status?token=T", "host=rebound.example:1", 403),
            (local, "GET /status", "host=localhost.example", 403),
            (local, "GET /status", "host=localhost:1 origin=http://localhost:2", 403),
            (local, "POST /api/stop", "host=localhost:1", 401),
            (local, "POST /api/stop?token=T", "host=localhost:1 origin=null", 403),
            (local, "POST /api/stop?token=T", "host=localhost:1 origin=http://localhost:1", 200),
            (open, "GET /health", "host=box:1", 200),
            (open, "GET /", "host=localhost:1", 401),
            (open, "GET /metrics?token=", "host=box:1", 401),
            (open, "GET /assets/-/app.js", "host=box:1", 401),
            (open, "GET /assets/T/app.js", "host=box:1", 200),
        ];
        for (address, request_line, headers, expected) in cases {
            let status = status_for(Policy::Dashboard("T".to_owned()), address, request_line, headers);
            assert_eq!(status, expected, "{request_line} {headers} on {address}");
        }
    }

    #[test]
    fn a_service_needs_its_token_for_all_but_health_and_without_one_trusts_no_other_site() {
        let with_token = || Policy::Token("T+/=".to_owned());
        let cases = [
            (with_token(), "GET /health", "host=proxy.example", 200),
            (with_token(), "GET /metrics", "host=localhost:1", 401),
            (with_token(), "GET /metrics?token=T+/=", "host=proxy.example", 200),
            (with_token(), "GET /assets/T%2B%2F%3D/app.js", "host=localhost:1", 200),
            (Policy::Local, "POST /api/crawls/a/runs", "host=localhost:1", 200),
            (Policy::Local, "POST /api/crawls/a/runs", "host=localhost:1 origin=https://other.example", 403),
            (Policy::Local, "GET /api/crawls", "host=rebound.example:1", 403),
        ];
        for (policy, request_line, headers, expected) in cases {
            assert_eq!(status_for(policy, "127.0.0.1:1", request_line, headers), expected, "{request_line} {headers}");
        }
    }
}
