//! The keys of `[http]` that apply to every site, and that a `[site]` cannot override.

use std::path::Path;
use std::time::Duration;

use rustls_pki_types::CertificateDer;
use rustls_pki_types::pem::PemObject;

use super::table::Table;
use super::tree::Node;
use super::{Problem, Site, Sites, values};
use crate::policy::address::AddressGuard;
use crate::policy::domain::{HostSet, host_of};
use crate::user_file::read_text;

const DEFAULT_CONCURRENCY: usize = 128;
const DEFAULT_CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const DEFAULT_MAX_BODY_BYTES: usize = 10 << 20;
const DEFAULT_MAX_REDIRECTS: usize = 10;
/// Words which suggest that a header holds a credential, if its name contains one.
const CREDENTIAL_WORDS: [&str; 7] = ["auth", "cookie", "token", "key", "secret", "session", "password"];

/// The `[http]` settings that apply to every site.
#[derive(Debug)]
pub struct HttpSettings {
    /// The maximum number of requests in flight, over all hosts.
    pub concurrency: usize,
    /// The time limit for making a connection, including its TLS handshake.
    pub connect_timeout: Duration,
    /// The maximum size of a body in bytes, after decompression.
    pub max_body: usize,
    /// The maximum number of redirects for one page.
    pub max_redirects: usize,
    /// Whether cookies are kept for the length of a run.
    pub cookies: bool,
    /// The certificates from `ca_file`, which are trusted as well as the system's.
    pub extra_roots: Vec<CertificateDer<'static>>,
    /// The guard that decides which hosts may have private addresses.
    pub guard: AddressGuard,
    /// The hosts that may be sent configured headers.
    pub trusted: HostSet,
}

/// Reads `[http]`. `trusted` holds the hosts that the config names. They and the proxies may have private addresses.
pub fn read(table: &mut Table, trusted: HostSet, sites: &Sites, folder: &Path) -> HttpSettings {
    let mut named = trusted.clone();
    for proxy in sites.all().flat_map(|site| &site.proxies) {
        named.insert(&host_of(proxy).to_ascii_lowercase());
    }

    HttpSettings {
        concurrency: table.get("concurrency", values::integer(1, values::MAX_COUNT)).unwrap_or(DEFAULT_CONCURRENCY),
        connect_timeout: table.get("connect_timeout", values::time_limit).unwrap_or(DEFAULT_CONNECT_TIMEOUT),
        max_body: table.get("max_body", values::size).unwrap_or(DEFAULT_MAX_BODY_BYTES),
        max_redirects: table.get("max_redirects", values::integer(0, 100)).unwrap_or(DEFAULT_MAX_REDIRECTS),
        cookies: table.get("cookies", values::flag).unwrap_or(true),
        extra_roots: table.get("ca_file", |key, node| ca_file(key, node, folder)).unwrap_or_default(),
        guard: AddressGuard {
            allow_private: table.get("allow_private", values::flag).unwrap_or(false),
            configured_hosts: named,
        },
        trusted,
    }
}

/// Reads the certificates in the file that `node` names. At least one must be usable as a trust anchor.
fn ca_file(key: &str, node: &Node, folder: &Path) -> Result<Vec<CertificateDer<'static>>, Problem> {
    let path = values::path(key, node, folder)?;
    let certificates = parse_certificates(values::read_file(&path, node)?);
    if certificates.iter().any(|certificate| webpki::anchor_from_trusted_cert(certificate).is_ok()) {
        return Ok(certificates);
    }

    let message = format!("{} holds no certificate that can be read", path.display());
    let help = "give the authority's certificate in PEM form, which starts with -----BEGIN CERTIFICATE-----";
    Err(Problem::at(&node.location, message).help(help))
}

/// Parses a file in DER or PEM form. A malformed PEM file gives no certificates.
fn parse_certificates(bytes: Vec<u8>) -> Vec<CertificateDer<'static>> {
    // A certificate in DER form starts with the tag of a sequence, and a length of one or two bytes.
    let is_der = matches!(bytes[..], [0x30, 0x81 | 0x82, ..]);
    if is_der {
        return vec![bytes.into()];
    }

    // A pasted certificate may be indented, which PEM does not allow.
    let pem = read_text(&bytes).lines().map(str::trim).collect::<Vec<_>>().join("\n");
    let certificates: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem.as_bytes()).collect();
    certificates.unwrap_or_default()
}

/// Returns a warning if a header under `[http]` looks like a credential and would be sent to several sites.
pub fn shared_credentials_warning(default_site: &Site, named_hosts: &HostSet) -> Option<String> {
    let site_count = named_hosts.len();
    if site_count <= 1 {
        return None;
    }

    let is_credential = |name: &str| CREDENTIAL_WORDS.iter().any(|word| name.contains(word));
    let name = default_site.headers.keys().find(|name| is_credential(name.as_str()))?;
    Some(format!(
        "the `{name}` header under [http] is sent to all {site_count} sites that this config names. If it is meant \
         for one, move it under that [site]."
    ))
}
