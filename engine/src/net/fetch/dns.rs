//! Asking a DNS server directly: for records of any type, or because the config names the server.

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

pub struct Dns {
    resolver: TokioResolver,
    /// Each question takes a socket.
    turns: Semaphore,
}

pub enum LookupError {
    NoSuchName,
    Failed(String),
}

impl Dns {
    /// With no servers, those of the system.
    pub fn new(servers: &[SocketAddr], timeout: Duration) -> Result<Self> {
        let server = |address: &SocketAddr| {
            let mut server = NameServerConfig::udp_and_tcp(address.ip());
            server.connections.iter_mut().for_each(|connection| connection.port = address.port());
            server
        };
        let config = ResolverConfig::from_name_servers(servers.iter().map(server).collect());
        let mut builder = match servers {
            [] => {
                TokioResolver::builder_tokio().context("cannot find the system's DNS servers; set survey.resolvers")?
            }
            _ => TokioResolver::builder_with_config(config, TokioRuntimeProvider::default()),
        };
        let options = builder.options_mut();
        // One more attempt follows the first.
        (options.timeout, options.attempts, options.edns0) = (timeout / 2, 1, true);
        (options.use_hosts_file, options.cache_size) = (ResolveHosts::Never, 2000);
        // Forwarding servers refuse more than about 150 at once.
        Ok(Self { resolver: builder.build()?, turns: Semaphore::new((sockets::available() / 8).clamp(1, 128)) })
    }

    /// The name's records of this type, after any CNAME records that lead to them.
    pub async fn ask(&self, name: &str, kind: RecordType) -> Result<Vec<RData>, LookupError> {
        let _turn = self.turns.acquire().await;
        match self.resolver.lookup(format!("{name}."), kind).await {
            Ok(found) => Ok(found.answers().iter().map(|record| record.data.clone()).collect()),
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

    pub async fn addresses(&self, name: &str) -> Result<Vec<IpAddr>, String> {
        let (v4, v6) = tokio::join!(self.ask(name, RecordType::A), self.ask(name, RecordType::AAAA));
        let found: Vec<IpAddr> = [&v4, &v6].into_iter().flatten().flatten().filter_map(RData::ip_addr).collect();
        match v4 {
            _ if !found.is_empty() => Ok(found),
            Ok(_) => Err("it has no address".to_owned()),
            Err(LookupError::NoSuchName) => Err("there is no such name".to_owned()),
            Err(LookupError::Failed(reason)) => Err(reason),
        }
    }
}
