//! Resolves host names and applies the address guard in the same step, so that the addresses that are checked are the
//! ones that are connected to.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::sync::Arc;

use futures_util::future::BoxFuture;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use scrape_core::config::Config;
use scrape_core::policy::domain::is_localhost;
use tokio::net::TcpStream;
use tokio::sync::Semaphore;

use super::FetcherOptions;
#[cfg(feature = "survey")]
use super::dns::Dns;
use super::errors::{BlockedAddress, HostNotFound};

/// The HTTP client replaces this port with the one in the URL.
const PORT_FROM_URL: u16 = 0;

type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// A host name that is served by this process, and so is never looked up or reached through a proxy.
pub trait HostOverride: Send + Sync {
    /// Returns the name.
    fn host(&self) -> &str;

    /// Returns the address and port to connect to, and starts the server if that is needed.
    fn address(&self) -> BoxFuture<'_, io::Result<SocketAddr>>;
}

/// A resolver that returns only the addresses that the config's address guard permits.
#[derive(Clone)]
pub struct GuardedResolver {
    config: Arc<Config>,
    pub(super) host_override: Arc<dyn HostOverride>,
    /// Limits how many calls to the system's resolver the whole process makes at once.
    lookup_slots: Arc<Semaphore>,
    /// The client that replaces the system's resolver, if the config names DNS servers.
    #[cfg(feature = "survey")]
    pub dns: Option<Arc<Dns>>,
}

impl GuardedResolver {
    pub(super) fn new(config: Arc<Config>, options: &FetcherOptions) -> anyhow::Result<Self> {
        Ok(Self {
            config,
            host_override: Arc::clone(&options.host_override),
            lookup_slots: Arc::clone(&options.connections.lookup_slots),
            #[cfg(feature = "survey")]
            dns: match options.dns {
                Some(settings) => Some(Arc::new(Dns::new(settings.servers, settings.timeout)?)),
                None => None,
            },
        })
    }

    /// Opens a TCP connection for a protocol other than HTTP. It tries IPv4 first, because a broken route is more
    /// common with IPv6.
    pub async fn connect(&self, host: &str, port: u16) -> Result<TcpStream, String> {
        let mut addresses = self.permitted_addresses(host).await.map_err(|error| error.to_string())?;
        for address in &mut addresses {
            address.set_port(port);
        }
        addresses.sort_by_key(SocketAddr::is_ipv6);
        TcpStream::connect(addresses.as_slice()).await.map_err(|error| format!("cannot connect: {error}"))
    }

    /// Returns one of a name's addresses if the guard blocks them all.
    pub(super) async fn find_blocked_address(&self, name: &str) -> Option<BlockedAddress> {
        if self.config.http.guard.allow_private {
            return None;
        }
        self.permitted_addresses(name).await.err()?.downcast().ok().map(|blocked| *blocked)
    }

    /// Returns those of the name's addresses that the guard permits, and fails if the guard blocks them all.
    async fn permitted_addresses(&self, name: &str) -> Result<Vec<SocketAddr>, BoxError> {
        let host = without_final_dot(name);
        let addresses = self.all_addresses(name).await?;
        let (permitted, blocked): (Vec<_>, Vec<_>) =
            addresses.into_iter().partition(|address| self.config.http.guard.permits(host, address.ip()));
        if permitted.is_empty()
            && let Some(address) = blocked.first()
        {
            return Err(BlockedAddress(address.ip()).into());
        }
        Ok(permitted)
    }

    /// Resolves a name without the guard. Only the overridden host's address comes with a real port.
    async fn all_addresses(&self, name: &str) -> Result<Vec<SocketAddr>, BoxError> {
        let host = without_final_dot(name);
        if let Ok(address) = host.trim_matches(['[', ']']).parse::<IpAddr>() {
            return Ok(vec![without_port(address)]);
        }
        if host == self.host_override.host() {
            return Ok(vec![self.host_override.address().await?]);
        }
        // RFC 6761 says that these names are loopback, but not every system's resolver knows that.
        if is_localhost(host) {
            return Ok(vec![without_port(Ipv4Addr::LOCALHOST.into()), without_port(Ipv6Addr::LOCALHOST.into())]);
        }

        self.look_up(name).await.map_err(|cause| HostNotFound { host: host.to_owned(), cause }.into())
    }

    /// Asks the DNS servers that the config names, or else the system's resolver.
    async fn look_up(&self, name: &str) -> io::Result<Vec<SocketAddr>> {
        #[cfg(feature = "survey")]
        if let Some(dns) = &self.dns {
            let addresses = dns.addresses(without_final_dot(name)).await.map_err(io::Error::other)?;
            return Ok(addresses.into_iter().map(without_port).collect());
        }
        self.system_lookup(name.to_owned()).await
    }

    /// Calls the system's resolver on a blocking thread.
    async fn system_lookup(&self, name: String) -> io::Result<Vec<SocketAddr>> {
        let slot = Arc::clone(&self.lookup_slots).acquire_owned().await.map_err(io::Error::other)?;
        let lookup = move || {
            // The thread holds the slot, because it goes on running even if the request times out.
            let _slot = slot;
            let addresses = (name, PORT_FROM_URL).to_socket_addrs()?;
            Ok(addresses.collect())
        };
        tokio::task::spawn_blocking(lookup).await?
    }
}

impl Resolve for GuardedResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let resolver = self.clone();
        Box::pin(async move {
            let addresses = resolver.permitted_addresses(name.as_str()).await?;
            Ok(Box::new(addresses.into_iter()) as Addrs)
        })
    }
}

fn without_final_dot(name: &str) -> &str {
    name.strip_suffix('.').unwrap_or(name)
}

fn without_port(address: IpAddr) -> SocketAddr {
    SocketAddr::new(address, PORT_FROM_URL)
}
