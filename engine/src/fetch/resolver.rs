//! Name lookup with the address guard in it, so the addresses that are checked are the ones connected to.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;

use reqwest::dns::{Addrs, Name, Resolve, Resolving};

use super::fault::{Blocked, NotFound};
use crate::config::Config;
use crate::demo::{self, Demo};
use crate::policy::domain::is_localhost;

pub struct GuardedResolver {
    config: Arc<Config>,
    demo: Arc<Demo>,
}

impl GuardedResolver {
    pub fn new(config: Arc<Config>, demo: Demo) -> Self {
        Self { config, demo: Arc::new(demo) }
    }
}

impl Resolve for GuardedResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let (config, demo) = (Arc::clone(&self.config), Arc::clone(&self.demo));
        Box::pin(async move {
            let host = name.as_str().strip_suffix('.').unwrap_or(name.as_str());
            // The connector puts in the URL's port wherever the URL has one or this one is 0.
            let found: Vec<SocketAddr> = match host {
                demo::HOST => vec![demo.address().await?],
                // RFC 6761 says that these names are loopback, but not every system's resolver knows.
                _ if is_localhost(host) => vec![(Ipv4Addr::LOCALHOST, 0).into(), (Ipv6Addr::LOCALHOST, 0).into()],
                _ => tokio::net::lookup_host((name.as_str(), 0))
                    .await
                    .map_err(|error| NotFound(host.to_owned(), error))?
                    .collect(),
            };
            let (open, barred): (Vec<_>, Vec<_>) =
                found.into_iter().partition(|address| config.http.guard.permits(host, address.ip()));
            match barred.first() {
                Some(address) if open.is_empty() => Err(Blocked(address.ip()).into()),
                _ => Ok(Box::new(open.into_iter()) as Addrs),
            }
        })
    }
}
