//! A client that queries DNS servers directly. It is used for records other than addresses, and for all lookups when
//! the config names the servers.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use anyhow::{Context, Result};
use hickory_resolver::TokioResolver;
use hickory_resolver::config::{NameServerConfig, ResolveHosts, ResolverConfig};
use hickory_resolver::net::runtime::TokioRuntimeProvider;
use hickory_resolver::net::{DnsError, NetError};
pub use hickory_resolver::proto::rr::{RData, RecordType};
use tokio::sync::Semaphore;

use super::sockets;

/// The most queries that may be in flight. Forwarding servers refuse more than about 150 at once.
const MAX_CONCURRENT_QUERIES: usize = 128;
/// Each query takes a socket, so the client may use only one in this many of the available sockets.
const SOCKET_SHARE_DIVISOR: usize = 8;
const MAX_CACHED_RESPONSES: u64 = 2000;

/// A caching DNS client, which ignores the system's hosts file.
pub struct Dns {
    resolver: TokioResolver,
    query_slots: Semaphore,
}

/// Why a DNS query failed.
pub enum LookupError {
    /// The server says that the name does not exist (NXDOMAIN).
    NoSuchName,
    /// The query got no usable response, for the reason given.
    Failed(String),
}

impl Dns {
    /// Returns a client for `servers`, or for the system's servers if there are none. `timeout` is for one lookup.
    pub fn new(servers: &[SocketAddr], timeout: Duration) -> Result<Self> {
        let mut builder = if servers.is_empty() {
            TokioResolver::builder_tokio().context("cannot find the system's DNS servers; set survey.resolvers")?
        } else {
            let config = ResolverConfig::from_name_servers(servers.iter().map(name_server).collect());
            TokioResolver::builder_with_config(config, TokioRuntimeProvider::default())
        };

        let options = builder.options_mut();
        // `attempts` counts the retries, so two queries share the time.
        options.attempts = 1;
        options.timeout = timeout / 2;
        options.edns0 = true;
        options.use_hosts_file = ResolveHosts::Never;
        options.cache_size = MAX_CACHED_RESPONSES;
        let resolver = builder.build()?;

        let max_queries = (sockets::available() / SOCKET_SHARE_DIVISOR).clamp(1, MAX_CONCURRENT_QUERIES);
        Ok(Self { resolver, query_slots: Semaphore::new(max_queries) })
    }

    /// Returns the name's records of one type, preceded by any CNAME records that lead to them.
    pub async fn query(&self, name: &str, record_type: RecordType) -> Result<Vec<RData>, LookupError> {
        let _slot = self.query_slots.acquire().await;
        match self.resolver.lookup(format!("{name}."), record_type).await {
            Ok(lookup) => Ok(lookup.answers().iter().map(|record| record.data.clone()).collect()),
            Err(error) if error.is_nx_domain() => Err(LookupError::NoSuchName),
            Err(error) if error.is_no_records_found() => Ok(Vec::new()),
            Err(NetError::Dns(DnsError::ResponseCode(code))) => {
                Err(LookupError::Failed(format!("the resolver answered: {code}")))
            }
            Err(NetError::Timeout | NetError::NoConnections) => {
                Err(LookupError::Failed("the resolver does not answer".to_owned()))
            }
            Err(error) => Err(LookupError::Failed(error.to_string())),
        }
    }

    /// Returns the name's IPv4 and IPv6 addresses. If there are none, the error describes the IPv4 query.
    pub(super) async fn addresses(&self, name: &str) -> Result<Vec<IpAddr>, String> {
        let (ipv4, ipv6) = tokio::join!(self.query(name, RecordType::A), self.query(name, RecordType::AAAA));

        let mut addresses = Vec::new();
        if let Ok(records) = &ipv4 {
            addresses.extend(records.iter().filter_map(RData::ip_addr));
        }
        if let Ok(records) = &ipv6 {
            addresses.extend(records.iter().filter_map(RData::ip_addr));
        }
        if !addresses.is_empty() {
            return Ok(addresses);
        }

        match ipv4 {
            Ok(_) => Err("it has no address".to_owned()),
            Err(LookupError::NoSuchName) => Err("there is no such name".to_owned()),
            Err(LookupError::Failed(reason)) => Err(reason),
        }
    }
}

fn name_server(address: &SocketAddr) -> NameServerConfig {
    let mut server = NameServerConfig::udp_and_tcp(address.ip());
    for connection in &mut server.connections {
        connection.port = address.port();
    }
    server
}
