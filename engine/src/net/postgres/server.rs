//! One of the servers that a URL names: the driver's settings for it, and the attempts to connect to it.

use std::net::IpAddr;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use tokio_postgres::config::{LoadBalanceHosts, SslMode, TargetSessionAttrs};
use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::errors::{explain, tls_cause};
use super::parameters::{Parameters, user_file};
use super::password_file;
use super::tls::TlsSettings;

const DEFAULT_HOST: &str = "localhost";
const DEFAULT_PORT: u16 = 5432;
const DEFAULT_CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a connection may be silent before TCP keepalive probes start.
const DEFAULT_KEEPALIVE_IDLE_TIME: Duration = Duration::from_secs(30);
/// The folders in which builds of libpq look for the server's socket. In a password file they are `localhost`.
const DEFAULT_SOCKET_FOLDERS: [&str; 3] = ["/tmp", "/run/postgresql", "/var/run/postgresql"];

/// The parameters that the driver reads itself, each with the driver's name for it.
const DRIVER_PARAMETERS: [(&str, &str); 15] = [
    ("channel_binding", "channel_binding"),
    ("connect_timeout", "connect_timeout"),
    ("dbname", "dbname"),
    // If both are given, the later of these two counts.
    ("fallback_application_name", "application_name"),
    ("application_name", "application_name"),
    ("keepalives", "keepalives"),
    ("keepalives_count", "keepalives_retries"),
    ("keepalives_idle", "keepalives_idle"),
    ("keepalives_interval", "keepalives_interval"),
    ("keepalives_retries", "keepalives_retries"),
    ("load_balance_hosts", "load_balance_hosts"),
    ("options", "options"),
    ("sslnegotiation", "sslnegotiation"),
    ("tcp_user_timeout", "tcp_user_timeout"),
    ("user", "user"),
];

/// Where a server listens.
struct Endpoint {
    /// A host's name or address, or the folder of a Unix socket.
    host: Option<String>,
    /// The address to use in place of looking up `host`.
    address: Option<IpAddr>,
    port: u16,
}

impl Endpoint {
    /// Pairs up the lists `host`, `hostaddr` and `port`. A single port is for every host.
    fn list(parameters: &Parameters) -> Result<Vec<Self>> {
        let hosts = parameters.list("host");
        let addresses = parameters.list("hostaddr");
        let ports = parameters.list("port");
        let count = hosts.len().max(addresses.len()).max(1);
        ensure!(
            hosts.is_empty() || addresses.is_empty() || hosts.len() == addresses.len(),
            "{} must have one address for each host",
            parameters.label("hostaddr")
        );
        ensure!(
            ports.len() <= 1 || ports.len() == count,
            "{} must have one port for each host",
            parameters.label("port")
        );

        let mut endpoints = Vec::new();
        for index in 0..count {
            let host = hosts.get(index).filter(|host| !host.is_empty()).cloned();
            let address = match addresses.get(index).filter(|address| !address.is_empty()) {
                Some(text) => {
                    Some(text.parse().with_context(|| format!("{} is not valid", parameters.label("hostaddr")))?)
                }
                None => None,
            };
            let port = match ports.get(index).or(ports.first()).filter(|port| !port.is_empty()) {
                Some(text) => text.parse().with_context(|| format!("{} is not valid", parameters.label("port")))?,
                None => DEFAULT_PORT,
            };
            endpoints.push(Self { host, address, port });
        }
        Ok(endpoints)
    }

    fn host(&self) -> &str {
        self.host.as_deref().unwrap_or(DEFAULT_HOST)
    }

    fn is_unix_socket(&self) -> bool {
        self.address.is_none() && self.host().starts_with('/')
    }

    fn host_in_password_file(&self) -> String {
        match (&self.host, self.address) {
            (None, Some(address)) => address.to_string(),
            _ if DEFAULT_SOCKET_FOLDERS.contains(&self.host()) => DEFAULT_HOST.to_owned(),
            _ => self.host().to_owned(),
        }
    }
}

/// A server, and all that is needed to connect to it.
pub(super) struct Server {
    endpoint: Endpoint,
    config: Config,
    tls: TlsSettings,
    /// Why the password file gave no password, if one was looked for there.
    password_file_problem: Option<anyhow::Error>,
}

impl Server {
    /// Returns the servers that `parameters` name, of which there is at least one.
    pub fn list(parameters: &Parameters) -> Result<Vec<Self>> {
        let endpoints = Endpoint::list(parameters)?;
        refuse_unsupported_checks(parameters, &endpoints)?;
        let common_config = driver_config(parameters, endpoints.len())?;

        let mut servers = Vec::new();
        for endpoint in endpoints {
            let tls = if endpoint.is_unix_socket() { TlsSettings::disabled()? } else { TlsSettings::read(parameters)? };
            let mut config = common_config.clone();
            config.host(endpoint.host()).port(endpoint.port);
            if let Some(address) = endpoint.address {
                config.hostaddr(address);
            }
            let password_file_problem = set_password(&mut config, parameters, &endpoint).err();
            servers.push(Self { endpoint, config, tls, password_file_problem });
        }
        Ok(servers)
    }

    /// Returns the server's host and port, for a message.
    pub fn host_and_port(&self) -> String {
        let host = if self.endpoint.host().starts_with('/') { DEFAULT_HOST } else { self.endpoint.host() };
        format!("{host}:{}", self.endpoint.port)
    }

    /// Returns the database's URL without credentials or parameters.
    pub fn database_name(&self) -> String {
        // The server takes the user's name for the database's, if that is not given.
        let database = self.config.get_dbname().or(self.config.get_user()).unwrap_or_default();
        format!("postgres://{}/{database}", self.host_and_port())
    }

    /// Returns whether the servers are to be tried in a random order.
    pub fn balances_load(&self) -> bool {
        self.config.get_load_balance_hosts() == LoadBalanceHosts::Random
    }

    /// Connects. If TLS is only preferred, an attempt that fails because of TLS is repeated without it.
    pub async fn connect(&self) -> Result<Client> {
        let error = match self.attempt(self.tls.mode).await {
            Ok(client) => return Ok(client),
            Err(error) => error,
        };

        let reason = explain(&error);
        let has_tls_failed = tls_cause(&error).is_some();
        // The server's rules may admit this user only without TLS.
        let is_not_admitted = error.code() == Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION);
        let may_retry = is_not_admitted || (has_tls_failed && !self.tls.has_roots_in_url);
        if self.tls.mode != SslMode::Prefer || !may_retry {
            return Err(self.with_password_hint(reason));
        }

        let client = match self.attempt(SslMode::Disable).await {
            Ok(client) => client,
            Err(error) if explain(&error) == reason => bail!(reason),
            Err(error) => {
                return Err(self.with_password_hint(format!("{reason}; and without TLS: {}", explain(&error))));
            }
        };
        if has_tls_failed {
            tracing::warn!(
                "the connection to {} is not encrypted, because TLS failed: {reason}; to forbid that, set sslmode=require",
                self.database_name()
            );
        }
        Ok(client)
    }

    async fn attempt(&self, mode: SslMode) -> Result<Client, tokio_postgres::Error> {
        let tls = MakeRustlsConnect::new(self.tls.config.clone());
        let (client, connection) = self.config.clone().ssl_mode(mode).connect(tls).await?;
        // The task's result is not needed: if the connection fails, so does the client's next call.
        tokio::spawn(connection);
        Ok(client)
    }

    /// Makes an error of `reason`. If that is about the password, it adds why the password file gave none.
    fn with_password_hint(&self, reason: String) -> anyhow::Error {
        match &self.password_file_problem {
            Some(problem) if reason.contains("password") => anyhow!("{reason} ({problem:#})"),
            _ => anyhow!(reason),
        }
    }
}

/// Fails if the parameters ask for a check that the engine cannot make, since going on would be less safe than asked.
fn refuse_unsupported_checks(parameters: &Parameters, endpoints: &[Endpoint]) -> Result<()> {
    if parameters.choice("gssencmode", &["disable", "prefer", "require"])? == Some("require") {
        bail!("{} requires GSSAPI, which the engine does not support", parameters.label("gssencmode"));
    }
    if parameters.text("require_auth").is_some() {
        bail!("{} is not supported; channel_binding=require demands SCRAM too", parameters.label("require_auth"));
    }
    if parameters.text("requirepeer").is_some() && endpoints.iter().any(Endpoint::is_unix_socket) {
        bail!("{} is not supported", parameters.label("requirepeer"));
    }
    Ok(())
}

/// Returns the driver's settings that are the same for all `server_count` servers.
fn driver_config(parameters: &Parameters, server_count: usize) -> Result<Config> {
    let mut settings = String::new();
    for (name, driver_name) in DRIVER_PARAMETERS {
        let Some(value) = parameters.text(name) else { continue };
        let setting = format!("{driver_name}='{}' ", value.replace('\\', r"\\").replace('\'', r"\'"));
        ensure!(setting.parse::<Config>().is_ok(), "{} is not valid", parameters.label(name));
        settings += &setting;
    }
    let mut config: Config = settings.parse()?;

    let session_kinds = ["any", "read-write", "primary", "read-only", "standby", "prefer-standby"];
    let session_kind = match parameters.choice("target_session_attrs", &session_kinds)? {
        // Several hosts are a primary and its standbys, and the engine needs the one that accepts writes.
        _ if server_count > 1 => TargetSessionAttrs::ReadWrite,
        Some("read-write" | "primary") => TargetSessionAttrs::ReadWrite,
        Some("read-only" | "standby") => TargetSessionAttrs::ReadOnly,
        _ => TargetSessionAttrs::Any,
    };
    config.target_session_attrs(session_kind);
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(DEFAULT_CONNECT_TIMEOUT);
    }
    if parameters.text("keepalives_idle").is_none() {
        config.keepalives_idle(DEFAULT_KEEPALIVE_IDLE_TIME);
    }
    Ok(config)
}

/// Sets the password from the parameters, or else from the password file. The error says why the file gave none, which
/// matters only if the server asks for one.
fn set_password(config: &mut Config, parameters: &Parameters, endpoint: &Endpoint) -> Result<()> {
    if let Some(password) = parameters.bytes("password") {
        config.password(password);
        return Ok(());
    }
    let Some(path) = parameters.path("passfile").or_else(|| user_file(".pgpass", "pgpass.conf")) else { return Ok(()) };

    let user = match config.get_user() {
        Some(user) => user.to_owned(),
        None => whoami::username().map_err(std::io::Error::from).context("cannot find this user's name")?,
    };
    let database = config.get_dbname().unwrap_or(&user);
    let password =
        password_file::find(&path, [&endpoint.host_in_password_file(), &endpoint.port.to_string(), database, &user])?;
    config.password(password);
    Ok(())
}
