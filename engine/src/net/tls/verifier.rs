//! Verifies servers' certificates. The checks are those of rustls, with the two differences that [`Verifier`] lists.

use std::sync::{Arc, OnceLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, aws_lc_rs, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

use super::errors::is_ca_used_as_leaf;

/// Returns a verifier that trusts the system's authorities and `extra_roots`.
pub fn verifier(extra_roots: Vec<CertificateDer<'static>>) -> Arc<dyn ServerCertVerifier> {
    let algorithms = aws_lc_rs::default_provider().signature_verification_algorithms;
    Arc::new(Verifier { extra_roots, roots: OnceLock::new(), algorithms })
}

/// A verifier that differs from that of rustls in two ways. It reads the system's authorities only when they are first
/// needed. And it accepts a certificate that is itself in `ca_file` even if that is marked as an authority, as those
/// made by `openssl req -x509` are.
#[derive(Debug)]
struct Verifier {
    extra_roots: Vec<CertificateDer<'static>>,
    /// All the trusted authorities, including `extra_roots`.
    roots: OnceLock<RootCertStore>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    fn load_roots(&self) -> RootCertStore {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        if roots.is_empty() {
            roots.extend(webpki_roots::TLS_SERVER_ROOTS.iter().cloned());
        }
        roots.add_parsable_certificates(self.extra_roots.iter().cloned());
        roots
    }

    fn is_extra_root(&self, certificate: &CertificateDer<'_>) -> bool {
        self.extra_roots.iter().any(|root| root == certificate)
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
        let parsed = ParsedCertificate::try_from(leaf)?;
        let roots = self.roots.get_or_init(|| self.load_roots());
        match verify_server_cert_signed_by_trust_anchor(&parsed, roots, intermediates, now, self.algorithms.all) {
            Ok(()) => {}
            // The dates are checked before this error can arise, so the certificate is known to be in date.
            Err(Error::InvalidCertificate(error)) if is_ca_used_as_leaf(&error) && self.is_extra_root(leaf) => {}
            Err(error) => return Err(error),
        }

        verify_server_name(&parsed, name)?;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, leaf, signed, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, leaf, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
