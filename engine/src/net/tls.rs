//! TLS. A site is always verified, against the system's authorities and `ca_file`.

use std::sync::{Arc, OnceLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{
    CryptoProvider, WebPkiSupportedAlgorithms, aws_lc_rs, verify_tls12_signature, verify_tls13_signature,
};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    AlertDescription, CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};

pub fn client_config(extra_roots: Vec<CertificateDer<'static>>) -> Result<ClientConfig, Error> {
    let mut config = config_with(extra_roots, VerifyMode::Full)?;
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    Ok(config)
}

/// How closely a server's certificate is looked at. Anything less than `Full` is only for PostgreSQL's `sslmode`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum VerifyMode {
    None,
    Issuer,
    Full,
}

pub fn config_with(extra_roots: Vec<CertificateDer<'static>>, verify_mode: VerifyMode) -> Result<ClientConfig, Error> {
    use aws_lc_rs::kx_group::{SECP256R1, SECP384R1, X25519, X25519MLKEM768};
    // In a browser's order. With rustls's own, a server that lacks the first takes P-384, which is slow and costs a round trip.
    let kx_groups = vec![X25519MLKEM768, X25519, SECP256R1, SECP384R1];
    Ok(ClientConfig::builder_with_provider(CryptoProvider { kx_groups, ..aws_lc_rs::default_provider() }.into())
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(verifier(extra_roots, verify_mode))
        .with_no_client_auth())
}

pub fn verifier(extra_roots: Vec<CertificateDer<'static>>, verify_mode: VerifyMode) -> Arc<dyn ServerCertVerifier> {
    let algorithms = aws_lc_rs::default_provider().signature_verification_algorithms;
    Arc::new(Verifier { extra_roots, verify_mode, roots: OnceLock::new(), algorithms })
}

/// rustls's own checks, with two differences. The system's authorities are read only when first needed. And a
/// certificate that is itself in `ca_file` is accepted even if it is marked as an authority, as `openssl req -x509`
/// marks them.
#[derive(Debug)]
struct Verifier {
    extra_roots: Vec<CertificateDer<'static>>,
    verify_mode: VerifyMode,
    roots: OnceLock<RootCertStore>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    fn load_roots(&self) -> RootCertStore {
        let mut roots = RootCertStore::empty();
        // Where the name is not checked, anyone could get a certificate from a public authority.
        if self.verify_mode == VerifyMode::Full || self.extra_roots.is_empty() {
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
            if roots.is_empty() {
                roots.extend(webpki_roots::TLS_SERVER_ROOTS.iter().cloned());
            }
        }
        roots.add_parsable_certificates(self.extra_roots.iter().cloned());
        roots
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
        if self.verify_mode == VerifyMode::None {
            return Ok(ServerCertVerified::assertion());
        }
        let (parsed, roots) = (ParsedCertificate::try_from(leaf)?, self.roots.get_or_init(|| self.load_roots()));
        match verify_server_cert_signed_by_trust_anchor(&parsed, roots, intermediates, now, self.algorithms.all) {
            // The dates are checked before this is, so they have passed.
            Err(Error::InvalidCertificate(error))
                if is_authority(&error) && self.extra_roots.iter().any(|root| root == leaf) => {}
            other => other?,
        }
        if self.verify_mode == VerifyMode::Full {
            verify_server_name(&parsed, name)?;
        }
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

/// rustls has no variant for this, and passes on its certificate library's error.
fn is_authority(error: &CertificateError) -> bool {
    matches!(error, CertificateError::Other(other) if format!("{other:?}").contains("CaUsedAsEndEntity"))
}

/// Whether another attempt could go differently.
pub fn is_transient(error: &Error) -> bool {
    matches!(
        error,
        Error::DecryptError | Error::AlertReceived(AlertDescription::InternalError | AlertDescription::BadRecordMac)
    )
}

pub fn explain(error: &Error) -> String {
    use AlertDescription as Alert;
    match error {
        Error::InvalidCertificate(error) => explain_certificate(error),
        Error::InvalidMessage(_) => "the server does not speak TLS on this port; try http://".to_owned(),
        Error::PeerIncompatible(_) | Error::AlertReceived(Alert::ProtocolVersion | Alert::InsufficientSecurity) => {
            "the server offers only TLS versions or ciphers that are no longer safe; TLS 1.2 or later is needed".to_owned()
        }
        Error::AlertReceived(Alert::HandshakeFailure) => {
            "the server refused the TLS handshake: it shares no cipher with the engine, or has no certificate for this name".to_owned()
        }
        Error::AlertReceived(Alert::UnrecognisedName) => "the server has no certificate for this name".to_owned(),
        Error::AlertReceived(Alert::CertificateRequired | Alert::BadCertificate) => "the server asks for a client certificate".to_owned(),
        other => format!("TLS failed: {other}"),
    }
}

fn explain_certificate(error: &CertificateError) -> String {
    use CertificateError as Bad;
    let date = |time: &UnixTime| {
        httpdate::fmt_http_date(std::time::UNIX_EPOCH + std::time::Duration::from_secs(time.as_secs()))
    };
    match error {
        Bad::ExpiredContext { not_after, .. } => format!("the certificate expired on {}", date(not_after)),
        Bad::NotValidYetContext { not_before, .. } => {
            format!("the certificate is not valid until {}; is this machine's clock right?", date(not_before))
        }
        Bad::NotValidForNameContext { expected, presented } => {
            let names: Vec<_> = presented
                .iter()
                .take(5)
                .map(|name| name.split(['(', ')']).nth(1).unwrap_or(name).trim_matches('"'))
                .collect();
            let names = if names.is_empty() { "no name".to_owned() } else { names.join(", ") };
            format!("the certificate is for another name: {names}, not {}", expected.to_str())
        }
        Bad::UnknownIssuer => {
            "the certificate's issuer is not trusted: it is self-signed, from a private authority, or sent \
                               without its chain; to trust it, set http.ca_file"
                .to_owned()
        }
        other if is_authority(other) => {
            "the certificate is self-signed and not trusted; to trust it, set http.ca_file".to_owned()
        }
        Bad::BadSignature => "the certificate's signature is not its issuer's".to_owned(),
        other => format!("the certificate is not valid: {other}"),
    }
}
