//! Describes a server's X.509 certificate for the survey's records, whether or not it is trusted.

use std::net::IpAddr;
use std::time::{Duration, UNIX_EPOCH};

use scrape_core::model::Timestamp;
use scrape_core::text::hex;
use serde::Serialize;
use sha2::{Digest, Sha256};
use x509_parser::prelude::{FromDer, GeneralName, ParsedExtension, X509Certificate};
use x509_parser::time::ASN1Time;

use crate::net::tls;

// The object identifiers of key algorithms and of elliptic curves.
const OID_RSA: &str = "1.2.840.113549.1.1.1";
const OID_ED25519: &str = "1.3.101.112";
const OID_P256: &str = "1.2.840.10045.3.1.7";
const OID_P384: &str = "1.3.132.0.34";
const OID_P521: &str = "1.3.132.0.35";

/// The last second of the year 9999, in Unix time.
const MAX_UNIX_SECONDS: i64 = 253_402_300_799;

/// What a TLS handshake showed: the fields of a `certificate` record.
#[derive(Serialize)]
pub struct Handshake {
    /// The version of TLS, such as `1.3`, if the handshake was completed.
    pub version: Option<String>,
    /// The cipher suite, if the handshake was completed.
    pub cipher: Option<String>,
    /// The public key's algorithm and size, such as `RSA 2048`.
    key: String,
    subject: String,
    /// The distinguished name of the certificate's issuer.
    pub issuer: String,
    not_before: Timestamp,
    /// When the certificate expires.
    pub not_after: Timestamp,
    /// Whether the certificate passed verification.
    pub trusted: bool,
    /// Why the certificate is not trusted, if it is not.
    pub problem: Option<String>,
    /// The certificate's fingerprint, in hexadecimal.
    sha256: String,
    /// The subject's alternative names, which become records of their own.
    #[serde(skip)]
    pub names: Vec<String>,
    /// The object identifiers of the certificate's policies, which become records of their own.
    #[serde(skip)]
    pub policies: Vec<String>,
}

impl Handshake {
    /// Describes a certificate in DER form. The caller fills in `version` and `cipher`.
    pub fn from_certificate(der: &[u8], verify_error: Option<&rustls::Error>) -> Result<Self, String> {
        let (_, certificate) =
            X509Certificate::from_der(der).map_err(|error| format!("the certificate cannot be read: {error}"))?;

        let mut names = Vec::new();
        let mut policies = Vec::new();
        for extension in certificate.extensions() {
            match extension.parsed_extension() {
                ParsedExtension::SubjectAlternativeName(alternatives) => {
                    names.extend(alternatives.general_names.iter().filter_map(host_name));
                }
                ParsedExtension::CertificatePolicies(listed) => {
                    policies.extend(listed.iter().map(|policy| policy.policy_id.to_id_string()));
                }
                _ => {}
            }
        }

        Ok(Self {
            version: None,
            cipher: None,
            key: describe_key(&certificate),
            subject: certificate.subject().to_string(),
            issuer: certificate.issuer().to_string(),
            not_before: to_timestamp(certificate.validity().not_before),
            not_after: to_timestamp(certificate.validity().not_after),
            trusted: verify_error.is_none(),
            problem: verify_error.map(tls::explain),
            sha256: hex(&Sha256::digest(der)),
            names,
            policies,
        })
    }
}

/// Returns the usual name of the certificate's type of key, or else its algorithm's object identifier.
fn describe_key(certificate: &X509Certificate) -> String {
    let key = certificate.public_key();
    let algorithm = key.algorithm.algorithm.to_id_string();
    let curve_oid = key.algorithm.parameters.as_ref().and_then(|parameters| parameters.as_oid().ok());
    let curve = curve_oid.map(|oid| oid.to_id_string());

    match (algorithm.as_str(), curve.as_deref()) {
        (OID_RSA, _) => {
            let bits = key.parsed().map_or(0, |key| key.key_size());
            format!("RSA {bits}")
        }
        (_, Some(OID_P256)) => "ECDSA P-256".to_owned(),
        (_, Some(OID_P384)) => "ECDSA P-384".to_owned(),
        (_, Some(OID_P521)) => "ECDSA P-521".to_owned(),
        (OID_ED25519, _) => "Ed25519".to_owned(),
        _ => algorithm,
    }
}

/// Returns an alternative name as text, if it is a DNS name or an IP address.
fn host_name(name: &GeneralName) -> Option<String> {
    match *name {
        GeneralName::DNSName(name) => Some(name.to_owned()),
        GeneralName::IPAddress(bytes) => Some(parse_address(bytes)?.to_string()),
        _ => None,
    }
}

fn parse_address(bytes: &[u8]) -> Option<IpAddr> {
    if let Ok(ipv4) = <[u8; 4]>::try_from(bytes) {
        return Some(IpAddr::from(ipv4));
    }
    let ipv6 = <[u8; 16]>::try_from(bytes).ok()?;
    Some(IpAddr::from(ipv6))
}

/// Converts a certificate's time, which the server controls, and clamps it to the years 1970 to 9999.
fn to_timestamp(time: ASN1Time) -> Timestamp {
    let seconds = time.timestamp().clamp(0, MAX_UNIX_SECONDS) as u64;
    Timestamp::from(UNIX_EPOCH + Duration::from_secs(seconds))
}
