//! A handshake of the survey's own, which records any certificate. Nothing is ever sent over it.

use std::net::IpAddr;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, UNIX_EPOCH};

use anyhow::Result;
use rustls::client::Resumption;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, Error, SignatureScheme};
use serde::Serialize;
use sha2::{Digest, Sha256};
use tokio_rustls::TlsConnector;
use url::Url;
use x509_parser::prelude::{FromDer, GeneralName, ParsedExtension, X509Certificate};
use x509_parser::time::ASN1Time;

use super::memo::Memo;
use crate::net::fetch::GuardedResolver;
use crate::net::tls::{self, VerifyMode};
use scrape_core::config::Config;
use scrape_core::model::Timestamp;
use scrape_core::policy::domain::host_of;
use scrape_core::text::{duration, hex};

#[derive(Serialize)]
pub struct Handshake {
    pub version: Option<String>,
    cipher: Option<String>,
    key: String,
    subject: String,
    pub issuer: String,
    not_before: Timestamp,
    pub not_after: Timestamp,
    pub trusted: bool,
    pub problem: Option<String>,
    sha256: String,
    #[serde(skip)]
    pub names: Vec<String>,
    #[serde(skip)]
    pub policies: Vec<String>,
}

pub struct Prober {
    config: Arc<Config>,
    client: ClientConfig,
    verifier: Arc<dyn ServerCertVerifier>,
    resolver: GuardedResolver,
    timeout: Duration,
    memo: Memo<Result<Arc<Handshake>, String>>,
}

/// Lets any handshake go on, and keeps the certificate and the first objection to it.
#[derive(Debug)]
struct Recorder {
    verifier: Arc<dyn ServerCertVerifier>,
    leaf: OnceLock<CertificateDer<'static>>,
    objection: OnceLock<Error>,
}

impl Recorder {
    fn overlook<T>(&self, into_result: Result<T, Error>, assent: T) -> Result<T, Error> {
        into_result.err().into_iter().for_each(|error| _ = self.objection.get_or_init(|| error));
        Ok(assent)
    }
}

impl ServerCertVerifier for Recorder {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        self.leaf.get_or_init(|| leaf.clone().into_owned());
        self.overlook(self.verifier.verify_server_cert(leaf, chain, name, ocsp, now), ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.overlook(self.verifier.verify_tls12_signature(message, leaf, signed), HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.overlook(self.verifier.verify_tls13_signature(message, leaf, signed), HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.verifier.supported_verify_schemes()
    }
}

pub fn endpoint(url: &Url) -> String {
    format!("{}:{}", host_of(url), url.port().unwrap_or(443))
}

fn key_of(certificate: &X509Certificate) -> String {
    let key = certificate.public_key();
    let curve =
        key.algorithm.parameters.as_ref().and_then(|parameters| parameters.as_oid().ok()).map(|oid| oid.to_id_string());
    match (&*key.algorithm.algorithm.to_id_string(), curve.as_deref()) {
        ("1.2.840.113549.1.1.1", _) => format!("RSA {}", key.parsed().map_or(0, |key| key.key_size())),
        (_, Some("1.2.840.10045.3.1.7")) => "ECDSA P-256".to_owned(),
        (_, Some("1.3.132.0.34")) => "ECDSA P-384".to_owned(),
        (_, Some("1.3.132.0.35")) => "ECDSA P-521".to_owned(),
        ("1.3.101.112", _) => "Ed25519".to_owned(),
        (other, _) => other.to_owned(),
    }
}

fn describe(der: &[u8], objection: Option<&Error>) -> Result<Handshake, String> {
    let (_, certificate) =
        X509Certificate::from_der(der).map_err(|error| format!("the certificate cannot be read: {error}"))?;
    let time = |time: ASN1Time| {
        Timestamp::from(UNIX_EPOCH + Duration::from_secs(time.timestamp().clamp(0, 253_402_300_799) as u64))
    };
    let name = |name: &GeneralName| match *name {
        GeneralName::DNSName(name) => Some(name.to_owned()),
        GeneralName::IPAddress(bytes) => <[u8; 4]>::try_from(bytes)
            .map(IpAddr::from)
            .or(<[u8; 16]>::try_from(bytes).map(IpAddr::from))
            .ok()
            .map(|address| address.to_string()),
        _ => None,
    };
    let (mut names, mut policies) = (Vec::new(), Vec::new());
    for extension in certificate.extensions() {
        match extension.parsed_extension() {
            ParsedExtension::SubjectAlternativeName(all) => names.extend(all.general_names.iter().filter_map(name)),
            ParsedExtension::CertificatePolicies(all) => {
                policies.extend(all.iter().map(|policy| policy.policy_id.to_id_string()))
            }
            _ => {}
        }
    }
    Ok(Handshake {
        version: None,
        cipher: None,
        key: key_of(&certificate),
        subject: certificate.subject().to_string(),
        issuer: certificate.issuer().to_string(),
        not_before: time(certificate.validity().not_before),
        not_after: time(certificate.validity().not_after),
        trusted: objection.is_none(),
        problem: objection.map(tls::explain),
        sha256: hex(&Sha256::digest(der)),
        names,
        policies,
    })
}

impl Prober {
    pub fn new(config: &Arc<Config>, timeout: Duration, resolver: GuardedResolver) -> Result<Self> {
        let (mut client, verifier) =
            (tls::client_config(Vec::new())?, tls::verifier(config.http.extra_roots.clone(), VerifyMode::Full));
        client.resumption = Resumption::disabled();
        Ok(Self { config: Arc::clone(config), client, verifier, resolver, timeout, memo: Memo::default() })
    }

    /// A site that is reached through a proxy must not see a direct connection.
    pub fn may_probe(&self, url: &Url) -> bool {
        self.config.sites.for_host(host_of(url)).proxies.is_empty()
    }

    pub async fn probe(&self, url: &Url) -> Result<Arc<Handshake>, String> {
        if !self.may_probe(url) {
            return Err("a certificate is not looked at through a proxy".to_owned());
        }
        let work = async {
            let done = tokio::time::timeout(self.timeout, self.shake_hands(url)).await;
            done.unwrap_or_else(|_| Err(format!("no handshake within {}", duration(self.timeout)))).map(Arc::new)
        };
        self.memo.get(&endpoint(url), work).await
    }

    async fn shake_hands(&self, url: &Url) -> Result<Handshake, String> {
        let name = ServerName::try_from(host_of(url).trim_matches(['[', ']']).to_owned())
            .map_err(|error| error.to_string())?;
        let recorder = Arc::new(Recorder {
            verifier: Arc::clone(&self.verifier),
            leaf: OnceLock::new(),
            objection: OnceLock::new(),
        });
        let mut client = self.client.clone();
        client.dangerous().set_certificate_verifier(Arc::clone(&recorder) as _);
        let stream = self.resolver.connect(host_of(url), url.port().unwrap_or(443)).await?;
        let stream = TlsConnector::from(Arc::new(client)).connect(name, stream).await;
        let Some(leaf) = recorder.leaf.get() else {
            let error = stream.err().unwrap_or_else(|| std::io::Error::other("the server sent no certificate"));
            return Err(error
                .get_ref()
                .and_then(|cause| cause.downcast_ref())
                .map_or_else(|| error.to_string(), tls::explain));
        };
        let mut handshake = describe(leaf, recorder.objection.get())?;
        if let Ok((_, session)) = stream.as_ref().map(|stream| stream.get_ref()) {
            handshake.version =
                session.protocol_version().map(|version| format!("{version:?}").replace("TLSv", "").replace('_', "."));
            handshake.cipher =
                session.negotiated_cipher_suite().map(|cipher| format!("{:?}", cipher.suite()).replace("TLS13", "TLS"));
        }
        Ok(handshake)
    }
}
