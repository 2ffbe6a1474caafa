//! Collects the parameters of a connection. Each comes from the first place that has it: the URL, the service file or
//! the environment.

use std::collections::HashMap;
use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::{service_file, url};

/// Each parameter that is accepted, and the variable that gives its default if there is one.
const PARAMETERS: &[(&str, Option<&str>)] = &[
    ("application_name", Some("PGAPPNAME")),
    ("channel_binding", Some("PGCHANNELBINDING")),
    ("connect_timeout", Some("PGCONNECT_TIMEOUT")),
    ("dbname", Some("PGDATABASE")),
    ("fallback_application_name", None),
    ("gssencmode", Some("PGGSSENCMODE")),
    ("host", Some("PGHOST")),
    ("hostaddr", Some("PGHOSTADDR")),
    ("keepalives", None),
    ("keepalives_count", None),
    ("keepalives_idle", None),
    ("keepalives_interval", None),
    // This is the driver's own name for `keepalives_count`.
    ("keepalives_retries", None),
    ("load_balance_hosts", Some("PGLOADBALANCEHOSTS")),
    ("options", Some("PGOPTIONS")),
    ("passfile", Some("PGPASSFILE")),
    ("password", Some("PGPASSWORD")),
    ("port", Some("PGPORT")),
    ("require_auth", Some("PGREQUIREAUTH")),
    ("requirepeer", Some("PGREQUIREPEER")),
    ("requiressl", Some("PGREQUIRESSL")),
    ("service", Some("PGSERVICE")),
    ("ssl_max_protocol_version", Some("PGSSLMAXPROTOCOLVERSION")),
    ("ssl_min_protocol_version", Some("PGSSLMINPROTOCOLVERSION")),
    ("sslcert", Some("PGSSLCERT")),
    ("sslcertmode", Some("PGSSLCERTMODE")),
    ("sslcrl", Some("PGSSLCRL")),
    ("sslcrldir", Some("PGSSLCRLDIR")),
    ("sslkey", Some("PGSSLKEY")),
    ("sslmode", Some("PGSSLMODE")),
    ("sslnegotiation", Some("PGSSLNEGOTIATION")),
    ("sslrootcert", Some("PGSSLROOTCERT")),
    ("sslsni", Some("PGSSLSNI")),
    ("target_session_attrs", Some("PGTARGETSESSIONATTRS")),
    ("tcp_user_timeout", None),
    ("user", Some("PGUSER")),
];

/// The parameters that are accepted, but make no difference to the engine's connections.
const UNUSED_PARAMETERS: [&str; 6] =
    ["client_encoding", "gssdelegation", "gsslib", "krbsrvname", "sslcompression", "sslpassword"];

/// Where a parameter was given.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    Url,
    ServiceFile,
    Variable(&'static str),
}

struct Value {
    bytes: Vec<u8>,
    source: Source,
}

/// The parameters of a connection. One that is empty counts as not given, but keeps a later source from giving it.
pub(super) struct Parameters {
    values: HashMap<String, Value>,
    /// The folder that relative paths in the URL start from.
    folder: PathBuf,
}

impl Parameters {
    /// Reads `url`, and fills in what it leaves out.
    pub fn read(url: &str, folder: &Path) -> Result<Self> {
        let mut parameters = Self { values: HashMap::new(), folder: folder.to_owned() };
        // Within a URL, the last value counts.
        for (name, bytes) in url::parse(url, is_parameter)?.into_iter().rev() {
            parameters.add_if_missing(&name, bytes, Source::Url)?;
        }

        parameters.add_variable("service", "PGSERVICE")?;
        if let Some(service) = parameters.text("service") {
            for (name, value) in service_file::read(&service, user_file(".pg_service.conf", ".pg_service.conf"))? {
                parameters.add_if_missing(&name, value.into_bytes(), Source::ServiceFile)?;
            }
        }

        for &(name, variable) in PARAMETERS {
            // An older way to set `sslmode` must not come before `PGSSLMODE`.
            if let Some(variable) = variable
                && name != "requiressl"
            {
                parameters.add_variable(name, variable)?;
            }
        }
        parameters.add_variable("requiressl", "PGREQUIRESSL")?;
        Ok(parameters)
    }

    fn add_variable(&mut self, name: &str, variable: &'static str) -> Result<()> {
        let Some(value) = env::var_os(variable) else { return Ok(()) };
        self.add_if_missing(name, value.into_encoded_bytes(), Source::Variable(variable))
    }

    fn add_if_missing(&mut self, name: &str, bytes: Vec<u8>, source: Source) -> Result<()> {
        let (name, bytes) = match (name, bytes.as_slice()) {
            ("ssl", b"true") | ("requiressl", [b'1', ..]) => ("sslmode", b"require".to_vec()),
            _ if is_parameter(name) => (name, bytes),
            _ if source == Source::ServiceFile => bail!("its service has the unknown parameter `{name}`"),
            _ => bail!("it has the unknown parameter `{name}`"),
        };
        self.values.entry(name.to_owned()).or_insert(Value { bytes, source });
        Ok(())
    }

    /// Returns a parameter's value as it was given.
    pub fn bytes(&self, name: &str) -> Option<&[u8]> {
        let value = self.values.get(name)?;
        if value.bytes.is_empty() { None } else { Some(&value.bytes) }
    }

    /// Returns a parameter's value as text.
    pub fn text(&self, name: &str) -> Option<String> {
        Some(String::from_utf8_lossy(self.bytes(name)?).into_owned())
    }

    /// Returns the entries of a parameter that has one for each host.
    pub fn list(&self, name: &str) -> Vec<String> {
        let Some(text) = self.text(name) else { return Vec::new() };
        text.split(',').map(str::to_owned).collect()
    }

    /// Returns the path that a parameter names. A relative one starts from the config's folder if it is in the URL, and
    /// otherwise from the working folder.
    pub fn path(&self, name: &str) -> Option<PathBuf> {
        let path = PathBuf::from(self.text(name)?);
        if self.is_in_url(name) { Some(self.folder.join(path)) } else { Some(path) }
    }

    /// Returns a parameter's value, which must be one of `allowed`.
    pub fn choice(&self, name: &str, allowed: &[&'static str]) -> Result<Option<&'static str>> {
        let Some(text) = self.text(name) else { return Ok(None) };
        match allowed.iter().find(|choice| choice.eq_ignore_ascii_case(&text)) {
            Some(choice) => Ok(Some(choice)),
            None => bail!("{} must be one of {}", self.label(name), allowed.join(", ")),
        }
    }

    /// Returns whether the URL itself gives a parameter.
    pub fn is_in_url(&self, name: &str) -> bool {
        self.values.get(name).is_some_and(|value| value.source == Source::Url && !value.bytes.is_empty())
    }

    /// Names a parameter for a message, in a way that shows where it was given.
    pub fn label(&self, name: &str) -> String {
        match self.values.get(name).map(|value| value.source) {
            Some(Source::Variable(variable)) => variable.to_owned(),
            Some(Source::ServiceFile) => format!("its service's `{name}`"),
            Some(Source::Url) | None => format!("`{name}`"),
        }
    }
}

fn is_parameter(name: &str) -> bool {
    UNUSED_PARAMETERS.contains(&name) || PARAMETERS.iter().any(|(known, _)| *known == name)
}

/// Returns the path of one of libpq's default files, if it exists. It has one name in the home folder on Unix, and
/// another in `%APPDATA%\postgresql` on Windows.
pub(super) fn user_file(unix_name: &str, windows_name: &str) -> Option<PathBuf> {
    let path = if cfg!(windows) {
        Path::new(&env::var_os("APPDATA")?).join("postgresql").join(windows_name)
    } else {
        env::home_dir()?.join(unix_name)
    };
    path.exists().then_some(path)
}
