//! Verifies a database server's certificate by libpq's rules, which accept more than a browser's: a certificate may be
//! of X.509 version 1, and may have its host's name only as its common name. PostgreSQL's manual makes such ones.

use std::net::IpAddr;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::verify_server_cert_signed_by_trust_anchor;
use rustls::crypto::{WebPkiSupportedAlgorithms, aws_lc_rs, verify_tls13_signature_with_raw_key};
use rustls::pki_types::{CertificateDer, CertificateRevocationListDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use x509_parser::certificate::X509Certificate;
use x509_parser::extensions::GeneralName;
use x509_parser::x509::X509Version;

use super::certificates::{self, ChainChecker};

/// What a server's certificate is checked against.
#[derive(Debug)]
pub(super) struct Trust {
    /// The only authorities that count.
    pub roots: Vec<CertificateDer<'static>>,
    /// If these are given, every issuer in the chain must have a list among them.
    pub revocation_lists: Option<Vec<CertificateRevocationListDer<'static>>>,
    /// Whether the certificate must be for the server's name.
    pub checks_name: bool,
}

/// A verifier for PostgreSQL. Whatever else it checks, the server must prove that it has its certificate's key.
#[derive(Debug)]
pub(super) struct Verifier {
    trust: Option<Trust>,
    algorithms: WebPkiSupportedAlgorithms,
}

/// Where in a certificate a server's name was found.
#[derive(PartialEq)]
enum NameMatch {
    AlternativeName,
    CommonName,
}

impl Verifier {
    /// Returns a verifier that accepts any certificate if `trust` is `None`.
    pub fn new(trust: Option<Trust>) -> Self {
        Self { trust, algorithms: aws_lc_rs::default_provider().signature_verification_algorithms }
    }

    fn verify(
        &self,
        trust: &Trust,
        leaf_der: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        now: UnixTime,
    ) -> Result<(), Error> {
        let leaf = certificates::parse(leaf_der)?;
        certificates::check_dates(&leaf, now)?;
        let name_match = if trust.checks_name { Some(find_name(&leaf, &name.to_str())?) } else { None };
        let checker = ChainChecker::new(&trust.roots, intermediates, self.algorithms.all, now);

        // A self-signed certificate vouches for itself if it is in the file, whether or not it says it is an authority.
        if leaf.subject() == leaf.issuer() && trust.roots.iter().any(|root| root == leaf_der) {
            return match &trust.revocation_lists {
                Some(lists) => checker.check_revocation(&leaf, &leaf, lists),
                None => Ok(()),
            };
        }

        let is_version_1 = leaf.version() == X509Version::V1;
        if !is_version_1 {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(checker.usable_roots());
            let parsed = ParsedCertificate::try_from(leaf_der)?;
            verify_server_cert_signed_by_trust_anchor(&parsed, &roots, intermediates, now, self.algorithms.all)?;
        }
        // rustls reads no certificate or revocation list of version 1, and applies no constraint to a common name.
        if is_version_1 || name_match == Some(NameMatch::CommonName) || trust.revocation_lists.is_some() {
            checker.check_chain(&leaf, trust.revocation_lists.as_deref())?;
        }
        Ok(())
    }
}

/// Looks for `host` among a certificate's names. The common name counts only if there is no alternative name of the
/// host's kind, which is either a domain or an address.
fn find_name(certificate: &X509Certificate, host: &str) -> Result<NameMatch, Error> {
    let is_address = host.parse::<IpAddr>().is_ok();
    let extension = certificate.subject_alternative_name().map_err(|_| CertificateError::BadEncoding)?;

    let mut names = Vec::new();
    let mut has_name_of_same_kind = false;
    for name in extension.iter().flat_map(|extension| &extension.value.general_names) {
        match name {
            GeneralName::DNSName(domain) => {
                has_name_of_same_kind |= !is_address;
                names.push((*domain).to_owned());
            }
            GeneralName::IPAddress(bytes) => {
                has_name_of_same_kind |= is_address;
                names.extend(address_text(bytes));
            }
            _ => {}
        }
    }
    if names.iter().any(|name| name_matches(name, host)) {
        return Ok(NameMatch::AlternativeName);
    }

    if !has_name_of_same_kind
        && let Some(attribute) = certificate.subject().iter_common_name().next()
        && let Ok(common_name) = attribute.as_str()
        && name_matches(common_name, host)
    {
        return Ok(NameMatch::CommonName);
    }
    Err(Error::General(format!("the certificate is not valid for name \"{host}\"")))
}

fn address_text(bytes: &[u8]) -> Option<String> {
    let address = match <[u8; 4]>::try_from(bytes) {
        Ok(octets) => IpAddr::from(octets),
        Err(_) => IpAddr::from(<[u8; 16]>::try_from(bytes).ok()?),
    };
    Some(address.to_string())
}

/// Returns whether a certificate's name is for `host`. A leading `*.` stands for exactly one label.
fn name_matches(name: &str, host: &str) -> bool {
    match (name.strip_prefix("*."), host.split_once('.')) {
        (Some(domain), Some((_, parent))) => !domain.is_empty() && domain.eq_ignore_ascii_case(parent),
        _ => name.eq_ignore_ascii_case(host),
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if let Some(trust) = &self.trust {
            self.verify(trust, leaf, intermediates, name, now)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let leaf = certificates::parse(leaf)?;
        let scheme = self.algorithms.mapping.iter().find(|(scheme, _)| *scheme == signed.scheme);
        match scheme {
            Some((_, algorithms)) if certificates::has_signed(&leaf, message, signed.signature(), algorithms) => {
                Ok(HandshakeSignatureValid::assertion())
            }
            _ => Err(Error::General("the server has not proved that it has its certificate's key".to_owned())),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let leaf = certificates::parse(leaf)?;
        verify_tls13_signature_with_raw_key(message, &leaf.public_key().raw.into(), signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wildcard_stands_for_exactly_one_label() {
        assert!(name_matches("*.DB.example", "one.db.example"));
        for host in ["db.example", "two.one.db.example", "onedb.example"] {
            assert!(!name_matches("*.db.example", host), "{host}");
        }
        assert!(!name_matches("*", "localhost"));
        assert!(!name_matches("o*.db.example", "one.db.example"));
    }
}
