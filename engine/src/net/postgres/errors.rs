//! Puts the driver's errors into words.

use std::error::Error;
use std::io;

use rustls::CertificateError;

use crate::net::tls;

/// Describes an error with the server's own message if there is one, and otherwise with its innermost cause.
pub fn explain(error: &tokio_postgres::Error) -> String {
    if let Some(server_error) = error.as_db_error() {
        return server_error.message().to_owned();
    }
    if let Some(tls_error) = tls_cause(error) {
        return explain_tls(tls_error);
    }
    let root_cause = std::iter::successors(error.source(), |&cause| cause.source()).last();
    match root_cause {
        Some(cause) => format!("{error}: {cause}"),
        None => error.to_string(),
    }
}

/// Returns the TLS error behind a driver's error, if there is one.
pub(super) fn tls_cause(error: &tokio_postgres::Error) -> Option<&rustls::Error> {
    let io_error: &io::Error = error.source()?.downcast_ref()?;
    io_error.get_ref()?.downcast_ref()
}

/// Describes a TLS error. It has words of its own wherever the advice for a website would not fit.
fn explain_tls(error: &rustls::Error) -> String {
    match error {
        rustls::Error::General(message) => message.clone(),
        rustls::Error::InvalidMessage(_) => format!("TLS failed: {error}"),
        rustls::Error::InvalidCertificate(cause)
            if *cause == CertificateError::UnknownIssuer || tls::is_ca_used_as_leaf(cause) =>
        {
            "the certificate's issuer is not trusted; `sslrootcert` must name a file with that authority".to_owned()
        }
        _ => tls::explain(error),
    }
}
