//! The keys of `[http]` that hold for every site.

use std::path::Path;
use std::time::Duration;

use rustls_pki_types::CertificateDer;
use rustls_pki_types::pem::PemObject;

use super::table::Table;
use super::tree::Node;
use super::{Problem, Site, Sites, read_file, values};
use crate::policy::address::AddressGuard;
use crate::policy::domain::{HostSet, host_of};
use crate::user_file::read_text;

#[derive(Debug)]
pub struct HttpSettings {
    pub concurrency: usize,
    pub connect_timeout: Duration,
    pub max_body: usize,
    pub max_redirects: usize,
    pub cookies: bool,
    pub extra_roots: Vec<CertificateDer<'static>>,
    pub guard: AddressGuard,
    /// The hosts that may be sent configured headers.
    pub trusted: HostSet,
}

pub fn read(table: &mut Table, trusted: HostSet, sites: &Sites, folder: &Path) -> HttpSettings {
    let mut named = trusted.clone();
    sites.all().flat_map(|site| &site.proxies).for_each(|proxy| named.insert(&host_of(proxy).to_ascii_lowercase()));
    HttpSettings {
        concurrency: table.get("concurrency", values::whole(1, 1_000_000)).unwrap_or(128),
        connect_timeout: table.get("connect_timeout", values::time_limit).unwrap_or(Duration::from_secs(10)),
        max_body: table.get("max_body", values::size).unwrap_or(10 << 20),
        max_redirects: table.get("max_redirects", values::whole(0, 100)).unwrap_or(10),
        cookies: table.get("cookies", values::flag).unwrap_or(true),
        extra_roots: table
            .get("ca_file", |key, node| certificates(&folder.join(values::nonempty_string(key, node)?), node))
            .unwrap_or_default(),
        guard: AddressGuard { allow_private: table.get("allow_private", values::flag).unwrap_or(false), named },
        trusted,
    }
}

fn certificates(path: &Path, node: &Node) -> Result<Vec<CertificateDer<'static>>, Problem> {
    let bytes = read_file(path, node)?;
    let is_der = bytes.starts_with(&[0x30, 0x82]) || bytes.starts_with(&[0x30, 0x81]);
    let pem = read_text(&bytes).lines().map(str::trim).collect::<Vec<_>>().join("\n");
    let found = if is_der { Ok(vec![bytes.into()]) } else { CertificateDer::pem_slice_iter(pem.as_bytes()).collect() };
    let is_usable = |certificate: &CertificateDer<'static>| webpki::anchor_from_trusted_cert(certificate).is_ok();
    found.ok().filter(|all: &Vec<_>| all.iter().any(is_usable)).ok_or_else(|| {
        Problem::at(&node.place, format_args!("{} holds no certificate that can be read", path.display()))
            .help("give the authority's certificate in PEM form, which starts with -----BEGIN CERTIFICATE-----")
    })
}

pub fn shared_credentials(default: &Site, named: &HostSet) -> Option<String> {
    const SIGNS: [&str; 7] = ["auth", "cookie", "token", "key", "secret", "session", "password"];
    let name = default.headers.keys().find(|name| SIGNS.iter().any(|sign| name.as_str().contains(sign)))?;
    (named.len() > 1).then(|| {
        format!(
            "the `{name}` header under [http] is sent to all {} sites that this config names. If it is meant for one, move \
             it under that [site].",
            named.len()
        )
    })
}
