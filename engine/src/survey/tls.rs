//! The survey's own TLS handshakes, which accept any certificate in order to record it.
//!
//! No request is ever sent over such a connection.

use std::io;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::Result;
use rustls::client::Resumption;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, Error, ProtocolVersion, SignatureScheme, SupportedCipherSuite};
use scrape_core::config::Config;
use scrape_core::policy::domain::host_of;
use scrape_core::text::duration;
use tokio_rustls::TlsConnector;
use url::Url;

use super::certificate::Handshake;
use crate::net::fetch::GuardedResolver;
use crate::net::tls;
use crate::pipeline::once_cache::OnceCache;

const HTTPS_PORT: u16 = 443;

/// Returns the server of an HTTPS URL, as `host:port`.
pub fn endpoint(url: &Url) -> String {
    format!("{}:{}", host_of(url), url.port().unwrap_or(HTTPS_PORT))
}

/// Makes TLS handshakes in order to read servers' certificates.
pub struct TlsProber {
    config: Arc<Config>,
    client_config: ClientConfig,
    /// The verifier that decides whether a certificate is reported as trusted.
    verifier: Arc<dyn ServerCertVerifier>,
    resolver: GuardedResolver,
    timeout: Duration,
    /// The results by endpoint.
    cache: OnceCache<Result<Arc<Handshake>, String>>,
}

impl TlsProber {
    /// Creates a prober that connects through `resolver`, and allows `timeout` for each handshake.
    pub fn new(config: &Arc<Config>, timeout: Duration, resolver: GuardedResolver) -> Result<Self> {
        let mut client_config = tls::client_config(Vec::new())?;
        // A server sends no certificate when a session is resumed.
        client_config.resumption = Resumption::disabled();
        let verifier = tls::verifier(config.http.extra_roots.clone());
        Ok(Self {
            config: Arc::clone(config),
            client_config,
            verifier,
            resolver,
            timeout,
            cache: OnceCache::new(super::MAX_CACHED_LOOKUPS),
        })
    }

    /// Returns whether `url` may be probed. A site that is reached through a proxy must not see a direct connection.
    pub fn may_probe(&self, url: &Url) -> bool {
        self.config.sites.for_host(host_of(url)).proxies.is_empty()
    }

    /// Returns what a handshake with the server of `url` shows, or why no certificate could be read.
    pub async fn probe(&self, url: &Url) -> Result<Arc<Handshake>, String> {
        if !self.may_probe(url) {
            return Err("a certificate is not looked at through a proxy".to_owned());
        }
        self.cache.get_or_init(&endpoint(url), self.handshake_with_timeout(url)).await
    }

    async fn handshake_with_timeout(&self, url: &Url) -> Result<Arc<Handshake>, String> {
        match tokio::time::timeout(self.timeout, self.handshake(url)).await {
            Ok(result) => result.map(Arc::new),
            Err(_) => Err(format!("no handshake within {}", duration(self.timeout))),
        }
    }

    /// Connects and makes a handshake. One that fails after the server has sent its certificate still has a result.
    async fn handshake(&self, url: &Url) -> Result<Handshake, String> {
        let host = host_of(url);
        let unbracketed_host = host.trim_matches(['[', ']']).to_owned();
        let server_name = ServerName::try_from(unbracketed_host).map_err(|error| error.to_string())?;

        let recorder = Arc::new(RecordingVerifier::new(Arc::clone(&self.verifier)));
        let mut client_config = self.client_config.clone();
        client_config.dangerous().set_certificate_verifier(recorder.clone());

        let tcp_stream = self.resolver.connect(host, url.port().unwrap_or(HTTPS_PORT)).await?;
        let connection = TlsConnector::from(Arc::new(client_config)).connect(server_name, tcp_stream).await;

        let Some(leaf) = recorder.leaf.get() else {
            return Err(match connection {
                Ok(_) => "the server sent no certificate".to_owned(),
                Err(error) => explain_io_error(&error),
            });
        };
        let mut handshake = Handshake::from_certificate(leaf, recorder.first_error.get())?;
        if let Ok(tls_stream) = &connection {
            let (_, session) = tls_stream.get_ref();
            handshake.version = session.protocol_version().map(version_number);
            handshake.cipher = session.negotiated_cipher_suite().map(cipher_name);
        }
        Ok(handshake)
    }
}

/// Explains why a handshake failed, in terms of TLS if the error comes from there.
fn explain_io_error(error: &io::Error) -> String {
    match error.get_ref().and_then(|cause| cause.downcast_ref()) {
        Some(tls_error) => tls::explain(tls_error),
        None => error.to_string(),
    }
}

/// Returns a version of TLS in the form `1.3`.
fn version_number(version: ProtocolVersion) -> String {
    format!("{version:?}").replace("TLSv", "").replace('_', ".")
}

/// Returns IANA's name for a cipher suite. Where that starts with `TLS_`, the name in rustls may start with `TLS13_`.
fn cipher_name(cipher: SupportedCipherSuite) -> String {
    format!("{:?}", cipher.suite()).replace("TLS13", "TLS")
}

/// A verifier that lets any handshake go on, and records the certificate and the first verification error.
#[derive(Debug)]
struct RecordingVerifier {
    /// The real verifier.
    inner: Arc<dyn ServerCertVerifier>,
    /// The server's own certificate.
    leaf: OnceLock<CertificateDer<'static>>,
    first_error: OnceLock<Error>,
}

impl RecordingVerifier {
    fn new(inner: Arc<dyn ServerCertVerifier>) -> Self {
        Self { inner, leaf: OnceLock::new(), first_error: OnceLock::new() }
    }

    /// Keeps the error of a failed check, unless an earlier check has failed.
    fn record_error<T>(&self, result: Result<T, Error>) {
        if let Err(error) = result {
            self.first_error.get_or_init(|| error);
        }
    }
}

impl ServerCertVerifier for RecordingVerifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        self.leaf.get_or_init(|| leaf.clone().into_owned());
        self.record_error(self.inner.verify_server_cert(leaf, chain, name, ocsp, now));
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.record_error(self.inner.verify_tls12_signature(message, leaf, signature));
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.record_error(self.inner.verify_tls13_signature(message, leaf, signature));
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.inner.supported_verify_schemes()
    }
}
