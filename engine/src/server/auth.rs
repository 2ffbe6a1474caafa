//! Who may ask what. Any web page can make a browser send a request to loopback, so the address alone proves nothing.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use anyhow::{Result, anyhow, ensure};
use hyper::header::{AUTHORIZATION, HOST, ORIGIN};
use hyper::http::request::Parts;
use hyper::{Method, StatusCode};
use sha2::{Digest, Sha256};

use super::assets;
use super::http::{Query, Rejection};
use scrape_core::text::hex;

const TOKEN_VARIABLE: &str = "ENGINE_UI_TOKEN";

pub struct Door {
    address: SocketAddr,
    token: String,
}

fn is_loopback(authority: &str) -> bool {
    let Ok(authority) = authority.parse::<hyper::http::uri::Authority>() else { return false };
    let host = authority.host().trim_matches(['[', ']']);
    host.eq_ignore_ascii_case("localhost") || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

impl Door {
    pub fn new(address: SocketAddr) -> Result<Self> {
        let mut random = [0; 16];
        getrandom::fill(&mut random).map_err(|error| anyhow!("cannot make a token: {error}"))?;
        let token = std::env::var(TOKEN_VARIABLE).unwrap_or_else(|_| hex(&random));
        let is_usable = token.len() >= 16 && token.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        ensure!(is_usable, "{TOKEN_VARIABLE} must be 16 or more letters, digits, - and _");
        Ok(Self { address, token })
    }

    pub fn url(&self) -> String {
        let ip = Some(self.address.ip()).filter(|ip| !ip.is_unspecified()).unwrap_or(Ipv4Addr::LOCALHOST.into());
        format!("http://{}/?token={}", SocketAddr::new(ip, self.address.port()), self.token)
    }

    /// Returns the token if the request came with it.
    pub fn admit(&self, request: &Parts, query: &Query) -> Result<Option<&str>, Rejection> {
        let header = |name| request.headers.get(name).map(|value| value.to_str().unwrap_or_default());
        let (host, is_local) = (header(HOST).unwrap_or_default(), self.address.ip().is_loopback());
        if is_local && !is_loopback(host) {
            return Err(Rejection::new(
                StatusCode::FORBIDDEN,
                "the dashboard answers only to localhost and its addresses",
            ));
        }
        if header(ORIGIN).is_some_and(|origin| origin.split_once("://").is_none_or(|(_, theirs)| theirs != host)) {
            return Err(Rejection::new(StatusCode::FORBIDDEN, "the request comes from another site"));
        }
        let bearer = header(AUTHORIZATION).and_then(|value| value.strip_prefix("Bearer "));
        let offered = bearer.or(query.get("token")).or(assets::split(request.uri.path()).map(|(token, _)| token));
        // Comparing digests takes a time that says nothing of the token.
        let token = Some(&*self.token)
            .filter(|token| offered.is_some_and(|offered| Sha256::digest(offered) == Sha256::digest(token)));
        let only_reads = matches!(request.method, Method::GET | Method::HEAD);
        match token.is_some() || (only_reads && (is_local || request.uri.path() == "/health")) {
            true => Ok(token),
            false => Err(Rejection::new(
                StatusCode::UNAUTHORIZED,
                "this needs the token: open the whole URL that the engine printed",
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reading_needs_the_token_off_loopback_and_commands_always_do() {
        let (local, open) = ("127.0.0.1:1", "0.0.0.0:1");
        for (address, line, headers, status) in [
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
        ] {
            let (method, uri) = line.split_once(' ').unwrap();
            let pairs = headers.split(' ').map(|pair| pair.split_once('=').unwrap());
            let request = pairs.fold(hyper::Request::builder().method(method).uri(uri), |request, (name, value)| {
                request.header(name, value)
            });
            let request = request.body(()).unwrap().into_parts().0;
            let door = Door { address: address.parse().unwrap(), token: "T".to_owned() };
            let answer = door
                .admit(&request, &Query::of(&request.uri))
                .map_or_else(|rejection| rejection.status.as_u16(), |_| 200);
            assert_eq!(answer, status, "{line} {headers} on {address}");
        }
    }
}
