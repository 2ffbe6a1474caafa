//! TLS settings for outgoing connections. A site's certificate is always verified, against the system's certificate
//! authorities and those in `http.ca_file`.

mod errors;
mod verifier;

use std::sync::Arc;

use rustls::client::WantsClientCert;
use rustls::client::danger::ServerCertVerifier;
use rustls::crypto::aws_lc_rs::kx_group::{SECP256R1, SECP384R1, X25519, X25519MLKEM768};
use rustls::crypto::{CryptoProvider, aws_lc_rs};
use rustls::pki_types::CertificateDer;
use rustls::{ClientConfig, ConfigBuilder, DEFAULT_VERSIONS, Error, SupportedProtocolVersion};

#[cfg(feature = "postgres")]
pub(super) use errors::is_ca_used_as_leaf;
pub use errors::{explain, is_transient};
pub use verifier::verifier;

/// Returns the settings for HTTPS, which verify the server fully and offer HTTP/2 and HTTP/1.1.
pub fn client_config(extra_roots: Vec<CertificateDer<'static>>) -> Result<ClientConfig, Error> {
    let mut config = config_builder(DEFAULT_VERSIONS, verifier(extra_roots))?.with_no_client_auth();
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    Ok(config)
}

/// Begins settings that offer `versions` of TLS, and check the server with `verifier`.
pub(super) fn config_builder(
    versions: &[&'static SupportedProtocolVersion],
    verifier: Arc<dyn ServerCertVerifier>,
) -> Result<ConfigBuilder<ClientConfig, WantsClientCert>, Error> {
    // This is a browser's order. With the default order, a server that lacks the first group chooses P-384, which is
    // slow and costs a round trip.
    let kx_groups = vec![X25519MLKEM768, X25519, SECP256R1, SECP384R1];
    let provider = CryptoProvider { kx_groups, ..aws_lc_rs::default_provider() };
    let builder = ClientConfig::builder_with_provider(Arc::new(provider)).with_protocol_versions(versions)?;
    Ok(builder.dangerous().with_custom_certificate_verifier(verifier))
}
