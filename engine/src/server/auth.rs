//! Decides which requests are allowed. Any web page can make a browser send a request to loopback, so the client's
//! address alone proves nothing.
//!
//! A command always needs the token. Reading needs it too, unless the server listens on loopback or the path is
//! `/health`.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use anyhow::{Result, anyhow, ensure};
use hyper::header::{AUTHORIZATION, HOST, HeaderName, ORIGIN};
use hyper::http::request::Parts;
use hyper::http::uri::Authority;
use hyper::{Method, StatusCode};
use scrape_core::text::hex;
use sha2::{Digest, Sha256};

use super::api::ApiError;
use super::assets::AssetPath;
use super::query::Query;

/// The environment variable that sets the token, in place of a random one.
const TOKEN_VARIABLE: &str = "ENGINE_UI_TOKEN";
const MIN_TOKEN_LENGTH: usize = 16;
const RANDOM_TOKEN_BYTES: usize = 16;

/// The server's address and token, against which each request is checked.
pub struct Auth {
    address: SocketAddr,
    token: String,
}

impl Auth {
    /// Takes the token from the environment, or else makes a random one. `address` is where the server listens.
    pub fn new(address: SocketAddr) -> Result<Self> {
        let mut random = [0; RANDOM_TOKEN_BYTES];
        getrandom::fill(&mut random).map_err(|error| anyhow!("cannot make a token: {error}"))?;
        let token = std::env::var(TOKEN_VARIABLE).unwrap_or_else(|_| hex(&random));

        // The token goes into URLs and HTML without escaping.
        let is_url_safe = token.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_');
        ensure!(
            token.len() >= MIN_TOKEN_LENGTH && is_url_safe,
            "{TOKEN_VARIABLE} must be {MIN_TOKEN_LENGTH} or more letters, digits, - and _"
        );
        Ok(Self { address, token })
    }

    /// Returns the dashboard's URL, with the token.
    pub fn url(&self) -> String {
        let ip = if self.address.ip().is_unspecified() { Ipv4Addr::LOCALHOST.into() } else { self.address.ip() };
        let address = SocketAddr::new(ip, self.address.port());
        format!("http://{address}/?token={}", self.token)
    }

    /// Fails if the request is not allowed. Otherwise returns the token, if the request came with it.
    pub fn authorize(&self, request: &Parts, query: &Query) -> Result<Option<&str>, ApiError> {
        let host = header(request, HOST).unwrap_or_default();
        let listens_on_loopback = self.address.ip().is_loopback();
        // Another site can make its own name resolve to loopback (DNS rebinding), but its name stays in `Host`.
        if listens_on_loopback && !is_loopback(host) {
            return Err(ApiError::forbidden("the dashboard answers only to localhost and its addresses"));
        }
        if let Some(origin) = header(request, ORIGIN)
            && !is_same_origin(origin, host)
        {
            return Err(ApiError::forbidden("the request comes from another site"));
        }

        if let Some(offered) = offered_token(request, query)
            && self.is_token(offered)
        {
            return Ok(Some(&self.token));
        }
        let only_reads = matches!(request.method, Method::GET | Method::HEAD);
        if only_reads && (listens_on_loopback || request.uri.path() == "/health") {
            return Ok(None);
        }
        Err(ApiError::new(StatusCode::UNAUTHORIZED, "this needs the token: open the whole URL that the engine printed"))
    }

    /// Compares digests, so that the time taken reveals nothing about the token.
    fn is_token(&self, offered: &str) -> bool {
        Sha256::digest(offered) == Sha256::digest(&self.token)
    }
}

/// Returns a header's value. A value that is not visible ASCII counts as present and empty.
fn header(request: &Parts, name: HeaderName) -> Option<&str> {
    let value = request.headers.get(name)?;
    Some(value.to_str().unwrap_or_default())
}

/// Returns the first token that the request has: in its `Authorization` header, its query or an asset's path.
fn offered_token<'a>(request: &'a Parts, query: &'a Query) -> Option<&'a str> {
    if let Some(authorization) = header(request, AUTHORIZATION)
        && let Some(token) = authorization.strip_prefix("Bearer ")
    {
        return Some(token);
    }
    if let Some(token) = query.get("token") {
        return Some(token);
    }
    let asset = AssetPath::parse(request.uri.path())?;
    Some(asset.token)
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

    /// Returns the status that a server on `address`, whose token is `T`, gives to a request.
    fn status_for(address: &str, request_line: &str, headers: &str) -> u16 {
        let (method, uri) = request_line.split_once(' ').unwrap();
        let mut builder = hyper::Request::builder().method(method).uri(uri);
        for header in headers.split(' ') {
            let (name, value) = header.split_once('=').unwrap();
            builder = builder.header(name, value);
        }
        let (request, ()) = builder.body(()).unwrap().into_parts();

        let auth = Auth { address: address.parse().unwrap(), token: "T".to_owned() };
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
            assert_eq!(status_for(address, request_line, headers), expected, "{request_line} {headers} on {address}");
        }
    }
}
