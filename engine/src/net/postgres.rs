//! Connecting to PostgreSQL. Nothing here ever shows a password.

use std::fmt;
use std::path::Path;
use std::time::Duration;

use crate::net::tls::{self, VerifyMode};
use anyhow::{Result, anyhow};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use scrape_core::config::DatabaseUrl;
use tokio_postgres::Client;
use tokio_postgres::config::{Host, SslMode, TargetSessionAttrs};
use tokio_postgres_rustls::MakeRustlsConnect;

/// Checks a URL for a config, and returns the database's name without credentials.
pub fn check_url(url: &str, folder: &Path) -> Result<String, String> {
    Ok(Address::parse(url, folder)?.to_string())
}

/// Opens a connection, which is driven by a task on the current runtime.
pub async fn connect(url: &DatabaseUrl) -> Result<Client> {
    let address = Address::parse(url.with_password(), url.folder()).map_err(anyhow::Error::msg)?;
    address.connect().await
}

/// A database URL as the driver understands it.
struct Address {
    config: tokio_postgres::Config,
    verify_mode: VerifyMode,
    roots: Vec<CertificateDer<'static>>,
}

impl Address {
    /// Reads a URL as libpq does. `folder` is where a relative `sslrootcert` starts from.
    fn parse(text: &str, folder: &Path) -> Result<Self, String> {
        let (start, query) = text.rsplit_once('?').filter(|(_, query)| !query.contains('@')).unwrap_or((text, ""));
        let (mut verify_mode, mut roots, mut kept) = (VerifyMode::None, Vec::new(), Vec::new());
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            match pair.split_once('=').unwrap_or_default() {
                ("sslmode", "verify-full") | ("sslrootcert", "system") => verify_mode = VerifyMode::Full,
                ("sslmode", "verify-ca") => verify_mode = VerifyMode::Issuer,
                ("sslmode", "allow") => {}
                ("sslrootcert", path) => {
                    let path = folder.join(&*percent_encoding::percent_decode_str(path).decode_utf8_lossy());
                    roots = CertificateDer::pem_file_iter(&path)
                        .and_then(Iterator::collect)
                        .map_err(|error| format!("cannot read its sslrootcert, {}: {error}", path.display()))?;
                }
                _ => kept.push(pair),
            }
        }
        let mut config: tokio_postgres::Config =
            format!("{start}?{}", kept.join("&")).parse().map_err(|error| explain(&error))?;
        if verify_mode != VerifyMode::None {
            config.ssl_mode(SslMode::Require);
        } else if !roots.is_empty() {
            verify_mode = VerifyMode::Issuer;
        }
        if config.get_hosts().is_empty() {
            config.host("localhost");
        }
        // Of a primary and its standbys, only the primary is of use.
        if config.get_hosts().len() > 1 {
            config.target_session_attrs(TargetSessionAttrs::ReadWrite);
        }
        if let (None, Ok(password)) = (config.get_password(), std::env::var("PGPASSWORD")) {
            config.password(password);
        }
        let timeout = config.get_connect_timeout().copied().unwrap_or(Duration::from_secs(10));
        config.connect_timeout(timeout).keepalives_idle(Duration::from_secs(30));
        Ok(Self { config, verify_mode, roots })
    }

    async fn connect(&self) -> Result<Client> {
        let tls = MakeRustlsConnect::new(tls::config_with(self.roots.clone(), self.verify_mode)?);
        let (client, connection) = self.config.connect(tls).await.map_err(|error| anyhow!(explain(&error)))?;
        // If it fails, so does the client's next call.
        tokio::spawn(connection);
        Ok(client)
    }
}

/// The server's own words, or else the last cause.
pub fn explain(error: &tokio_postgres::Error) -> String {
    let cause = std::iter::successors(std::error::Error::source(error), |cause| cause.source()).last();
    match error.as_db_error() {
        Some(refusal) => refusal.message().to_owned(),
        None => cause.map_or(error.to_string(), |cause| format!("{error}: {cause}")),
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let host = match self.config.get_hosts().first() {
            Some(Host::Tcp(name)) => name,
            _ => "localhost",
        };
        let (port, database) = (self.config.get_ports().first().unwrap_or(&5432), self.config.get_dbname());
        write!(f, "postgres://{host}:{port}/{}", database.or(self.config.get_user()).unwrap_or_default())
    }
}
