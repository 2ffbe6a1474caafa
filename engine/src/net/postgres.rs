//! Connects to PostgreSQL. No message from this module contains a password.

use std::error::Error;
use std::fmt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, anyhow};
use percent_encoding::percent_decode_str;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use scrape_core::config::DatabaseUrl;
use tokio_postgres::Client;
use tokio_postgres::config::{Host, SslMode, TargetSessionAttrs};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::net::tls::{self, VerifyMode};

const DEFAULT_HOST: &str = "localhost";
const DEFAULT_PORT: u16 = 5432;
const DEFAULT_CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a connection may be silent before TCP keepalive probes start.
const KEEPALIVE_IDLE_TIME: Duration = Duration::from_secs(30);

/// Checks a URL for a config, and returns the database's name without credentials.
pub fn check_url(url: &str, folder: &Path) -> Result<String, String> {
    Ok(ConnectOptions::parse(url, folder)?.to_string())
}

/// Opens a connection, which is driven by a task on the current runtime. As libpq does, it reads the `sslrootcert`
/// file for each connection.
pub async fn connect(url: &DatabaseUrl) -> Result<Client> {
    let options = ConnectOptions::parse(url.with_password(), url.folder()).map_err(anyhow::Error::msg)?;
    options.connect().await
}

/// Describes an error with the server's own message if there is one, and otherwise with its innermost cause.
pub fn explain(error: &tokio_postgres::Error) -> String {
    if let Some(server_error) = error.as_db_error() {
        return server_error.message().to_owned();
    }
    let root_cause = std::iter::successors(error.source(), |&cause| cause.source()).last();
    match root_cause {
        Some(cause) => format!("{error}: {cause}"),
        None => error.to_string(),
    }
}

/// A parsed database URL. It is displayed without its credentials or parameters.
struct ConnectOptions {
    config: tokio_postgres::Config,
    verify_mode: VerifyMode,
    /// The authorities in the `sslrootcert` file.
    roots: Vec<CertificateDer<'static>>,
}

impl ConnectOptions {
    /// Reads a URL as libpq does. A relative `sslrootcert` is taken to be in `folder`.
    fn parse(url: &str, folder: &Path) -> Result<Self, String> {
        let (base, query) = split_query(url);

        // The driver does not know these TLS parameters, so they are handled here and the others are left to it.
        let mut verify_mode = VerifyMode::None;
        let mut roots = Vec::new();
        let mut driver_parameters = Vec::new();
        for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
            match parameter.split_once('=').unwrap_or_default() {
                ("sslmode", "verify-full") | ("sslrootcert", "system") => verify_mode = VerifyMode::Full,
                ("sslmode", "verify-ca") => verify_mode = VerifyMode::Issuer,
                ("sslmode", "allow") => {}
                ("sslrootcert", encoded_path) => roots = read_roots(folder, encoded_path)?,
                _ => driver_parameters.push(parameter),
            }
        }

        let driver_url = format!("{base}?{}", driver_parameters.join("&"));
        let mut config: tokio_postgres::Config = driver_url.parse().map_err(|error| explain(&error))?;
        if verify_mode != VerifyMode::None {
            config.ssl_mode(SslMode::Require);
        } else if !roots.is_empty() {
            verify_mode = VerifyMode::Issuer;
        }
        apply_defaults(&mut config);
        Ok(Self { config, verify_mode, roots })
    }

    async fn connect(&self) -> Result<Client> {
        let tls = MakeRustlsConnect::new(tls::config_for_mode(self.roots.clone(), self.verify_mode)?);
        let (client, connection) = self.config.connect(tls).await.map_err(|error| anyhow!(explain(&error)))?;
        // The task's result is not needed: if the connection fails, so does the client's next call.
        tokio::spawn(connection);
        Ok(client)
    }
}

impl fmt::Display for ConnectOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let host = match self.config.get_hosts().first() {
            Some(Host::Tcp(name)) => name,
            _ => DEFAULT_HOST,
        };
        let port = self.config.get_ports().first().unwrap_or(&DEFAULT_PORT);
        // The server takes the user's name for the database's, if that is not given.
        let database = self.config.get_dbname().or(self.config.get_user()).unwrap_or_default();
        write!(f, "postgres://{host}:{port}/{database}")
    }
}

/// Splits a URL before and after the `?` of its query. A `?` that has an `@` after it is part of the password.
fn split_query(url: &str) -> (&str, &str) {
    match url.rsplit_once('?') {
        Some((base, query)) if !query.contains('@') => (base, query),
        _ => (url, ""),
    }
}

/// Reads the certificates in the file that `sslrootcert` names.
fn read_roots(folder: &Path, encoded_path: &str) -> Result<Vec<CertificateDer<'static>>, String> {
    let decoded_path = percent_decode_str(encoded_path).decode_utf8_lossy();
    let path = folder.join(&*decoded_path);
    let cannot_read = |error| format!("cannot read its sslrootcert, {}: {error}", path.display());
    let certificates = CertificateDer::pem_file_iter(&path).map_err(cannot_read)?;
    certificates.collect::<Result<_, _>>().map_err(cannot_read)
}

/// Fills in what the URL leaves out, and sets what the engine always needs.
fn apply_defaults(config: &mut tokio_postgres::Config) {
    if config.get_hosts().is_empty() {
        config.host(DEFAULT_HOST);
    }
    // Several hosts are a primary and its standbys, and the engine needs the one that accepts writes.
    if config.get_hosts().len() > 1 {
        config.target_session_attrs(TargetSessionAttrs::ReadWrite);
    }
    if config.get_password().is_none()
        && let Ok(password) = std::env::var("PGPASSWORD")
    {
        config.password(password);
    }
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(DEFAULT_CONNECT_TIMEOUT);
    }
    config.keepalives_idle(KEEPALIVE_IDLE_TIME);
}
