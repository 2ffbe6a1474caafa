//! Interprets TLS errors: whether a retry could help, and what to tell the user.

use std::time::{Duration, UNIX_EPOCH};

use rustls::pki_types::UnixTime;
use rustls::{AlertDescription as Alert, CertificateError, Error};

/// The most of a certificate's names that a message lists.
const MAX_NAMES_SHOWN: usize = 5;

/// Returns whether another attempt could have a different result.
pub fn is_transient(error: &Error) -> bool {
    matches!(error, Error::DecryptError | Error::AlertReceived(Alert::InternalError | Alert::BadRecordMac))
}

/// Returns whether a server presented an authority's certificate as its own. rustls has no variant for this, and passes
/// on the error of its certificate library.
pub fn is_ca_used_as_leaf(error: &CertificateError) -> bool {
    matches!(error, CertificateError::Other(other) if format!("{other:?}").contains("CaUsedAsEndEntity"))
}

/// Describes an error for the user, with the likely fix where there is one.
pub fn explain(error: &Error) -> String {
    let message = match error {
        Error::InvalidCertificate(error) => return explain_certificate(error),
        Error::InvalidMessage(_) => "the server does not speak TLS on this port; try http://",
        Error::PeerIncompatible(_) | Error::AlertReceived(Alert::ProtocolVersion | Alert::InsufficientSecurity) => {
            "the server offers only TLS versions or ciphers that are no longer safe; TLS 1.2 or later is needed"
        }
        Error::AlertReceived(Alert::HandshakeFailure) => {
            "the server refused the TLS handshake: it shares no cipher with the engine, or has no certificate for this \
             name"
        }
        Error::AlertReceived(Alert::UnrecognisedName) => "the server has no certificate for this name",
        Error::AlertReceived(Alert::CertificateRequired | Alert::BadCertificate) => {
            "the server asks for a client certificate"
        }
        other => return format!("TLS failed: {other}"),
    };
    message.to_owned()
}

fn explain_certificate(error: &CertificateError) -> String {
    match error {
        CertificateError::ExpiredContext { not_after, .. } => {
            format!("the certificate expired on {}", format_date(not_after))
        }
        CertificateError::NotValidYetContext { not_before, .. } => {
            format!("the certificate is not valid until {}; is this machine's clock right?", format_date(not_before))
        }
        CertificateError::NotValidForNameContext { expected, presented } => {
            format!("the certificate is for another name: {}, not {}", list_names(presented), expected.to_str())
        }
        CertificateError::UnknownIssuer => {
            let message = "the certificate's issuer is not trusted: it is self-signed, from a private authority, or \
                           sent without its chain; to trust it, set http.ca_file";
            message.to_owned()
        }
        other if is_ca_used_as_leaf(other) => {
            "the certificate is self-signed and not trusted; to trust it, set http.ca_file".to_owned()
        }
        CertificateError::BadSignature => "the certificate's signature is not its issuer's".to_owned(),
        other => format!("the certificate is not valid: {other}"),
    }
}

fn format_date(time: &UnixTime) -> String {
    httpdate::fmt_http_date(UNIX_EPOCH + Duration::from_secs(time.as_secs()))
}

/// Lists a certificate's first few names, which rustls gives in the form `DnsName("example.com")`.
fn list_names(presented: &[String]) -> String {
    if presented.is_empty() {
        return "no name".to_owned();
    }
    let mut names = Vec::new();
    for name in presented.iter().take(MAX_NAMES_SHOWN) {
        let quoted = name.split(['(', ')']).nth(1).unwrap_or(name);
        names.push(quoted.trim_matches('"'));
    }
    names.join(", ")
}
