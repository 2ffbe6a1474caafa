//! Name lookup with the address guard in it, so the addresses that are checked are the ones connected to.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::sync::Arc;

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use tokio::sync::Semaphore;

use super::fault::{Blocked, NotFound};
use crate::config::Config;
use crate::demo::{self, Demo};
use crate::policy::domain::is_localhost;

/// A lookup holds a thread until it ends, even if its request has timed out. Commits need one of the same 512.
static LOOKUPS: Semaphore = Semaphore::const_new(256);

async fn look_up(name: String) -> io::Result<Vec<SocketAddr>> {
    let turn = LOOKUPS.acquire().await.map_err(io::Error::other)?;
    let look_up = move || {
        let _turn = turn;
        Ok((name, 0).to_socket_addrs()?.collect())
    };
    tokio::task::spawn_blocking(look_up).await?
}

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
                _ => look_up(name.as_str().to_owned()).await.map_err(|error| NotFound(host.to_owned(), error))?,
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
