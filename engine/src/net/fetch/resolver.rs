//! Name lookup with the address guard in it, so the addresses that are checked are the ones connected to.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::sync::Arc;

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use tokio::net::TcpStream;
use tokio::sync::Semaphore;

use super::FetcherOptions;
use super::dns::Dns;
use super::errors::{Blocked, NotFound};
use futures_util::future::BoxFuture;
use scrape_core::config::Config;
use scrape_core::policy::domain::is_localhost;

/// A host name that is served by this process, and so is never looked up or reached through a proxy.
pub trait HostOverride: Send + Sync {
    /// Returns the name.
    fn host(&self) -> &str;

    /// Returns the address and port to connect to, and starts the server if that is needed.
    fn address(&self) -> BoxFuture<'_, io::Result<SocketAddr>>;
}

/// Asks the system's resolver. `slots` limits the lookups of the whole process.
async fn look_up(name: String, slots: &Arc<Semaphore>) -> io::Result<Vec<SocketAddr>> {
    let slot = Arc::clone(slots).acquire_owned().await.map_err(io::Error::other)?;
    let look_up = move || {
        let _slot = slot;
        Ok((name, 0).to_socket_addrs()?.collect())
    };
    tokio::task::spawn_blocking(look_up).await?
}

#[derive(Clone)]
pub struct GuardedResolver {
    config: Arc<Config>,
    pub(super) host_override: Arc<dyn HostOverride>,
    lookup_slots: Arc<Semaphore>,
    /// Set if the config names the servers.
    pub dns: Option<Arc<Dns>>,
}

type Refusal = Box<dyn std::error::Error + Send + Sync>;

impl GuardedResolver {
    pub(super) fn new(config: Arc<Config>, options: &FetcherOptions) -> anyhow::Result<Self> {
        let dns = match options.dns {
            Some(settings) => Some(Arc::new(Dns::new(settings.servers, settings.timeout)?)),
            None => None,
        };
        let host_override = Arc::clone(&options.host_override);
        Ok(Self { config, host_override, lookup_slots: Arc::clone(&options.connections.lookup_slots), dns })
    }

    /// A port of 0 stands for the URL's.
    async fn permitted(&self, name: &str) -> Result<Vec<SocketAddr>, Refusal> {
        let host = name.strip_suffix('.').unwrap_or(name);
        let not_found = |error| NotFound(host.to_owned(), error);
        let found: Vec<SocketAddr> = match (host.trim_matches(['[', ']']).parse::<IpAddr>(), &self.dns) {
            (Ok(address), _) => vec![(address, 0).into()],
            _ if host == self.host_override.host() => vec![self.host_override.address().await?],
            // RFC 6761 says that these names are loopback, but not every system's resolver knows.
            _ if is_localhost(host) => vec![(Ipv4Addr::LOCALHOST, 0).into(), (Ipv6Addr::LOCALHOST, 0).into()],
            (_, Some(dns)) => {
                let addresses = dns.addresses(host).await.map_err(io::Error::other).map_err(not_found)?;
                addresses.into_iter().map(|address| (address, 0).into()).collect()
            }
            (_, None) => look_up(name.to_owned(), &self.lookup_slots).await.map_err(not_found)?,
        };
        let (open, barred): (Vec<_>, Vec<_>) =
            found.into_iter().partition(|address| self.config.http.guard.permits(host, address.ip()));
        match barred.first() {
            Some(address) if open.is_empty() => Err(Blocked(address.ip()).into()),
            _ => Ok(open),
        }
    }

    /// For what does not speak HTTP. IPv4 is tried first, since a broken route to IPv6 is the more common.
    pub async fn connect(&self, host: &str, port: u16) -> Result<TcpStream, String> {
        let mut addresses = self.permitted(host).await.map_err(|refusal| refusal.to_string())?;
        addresses.iter_mut().for_each(|address| address.set_port(port));
        addresses.sort_by_key(SocketAddr::is_ipv6);
        TcpStream::connect(&addresses[..]).await.map_err(|error| format!("cannot connect: {error}"))
    }
}

impl Resolve for GuardedResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let resolver = self.clone();
        Box::pin(async move { Ok(Box::new(resolver.permitted(name.as_str()).await?.into_iter()) as Addrs) })
    }
}
