//! Turns the `ssl…` parameters and the files that they name into TLS settings. A file that is there but cannot be used
//! is an error, and never a reason to check less.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use rustls::client::danger::ServerCertVerifier;
use rustls::crypto::aws_lc_rs::sign::any_supported_type;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, CertificateRevocationListDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::version::{TLS12, TLS13};
use rustls::{ClientConfig, DEFAULT_VERSIONS, SupportedProtocolVersion};
use tokio_postgres::config::SslMode;

use super::certificates;
use super::parameters::{Parameters, user_file};
use super::verifier::{Trust, Verifier};
use crate::net::tls;

const MODES: [&str; 6] = ["disable", "allow", "prefer", "require", "verify-ca", "verify-full"];
/// The names of the versions of TLS, which sort as text in the order of their age.
const VERSION_NAMES: [&str; 4] = ["TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"];

/// Whether and how a connection uses TLS.
pub(super) struct TlsSettings {
    /// Whether TLS is off, tried or needed.
    pub mode: SslMode,
    /// The settings for the handshake.
    pub config: ClientConfig,
    /// Whether the URL itself names `sslrootcert`. A server that fails that check is never tried again without TLS.
    pub has_roots_in_url: bool,
}

impl TlsSettings {
    /// Returns the settings for a connection without TLS.
    pub fn disabled() -> Result<Self> {
        let config = tls::config_builder(DEFAULT_VERSIONS, tls::verifier(Vec::new()))?.with_no_client_auth();
        Ok(Self { mode: SslMode::Disable, config, has_roots_in_url: false })
    }

    /// Reads the parameters, and the files that they or the defaults name.
    pub fn read(parameters: &Parameters) -> Result<Self> {
        let mode_name = mode_name(parameters)?;
        let mode = match mode_name {
            "disable" => return Self::disabled(),
            // `allow` connects in the same cases as `prefer`, and there is no reason to try the less safe way first.
            "allow" | "prefer" => SslMode::Prefer,
            _ => SslMode::Require,
        };

        let builder = tls::config_builder(&versions(parameters)?, verifier(parameters, mode_name)?)?;
        let mut config = match client_identity(parameters)? {
            Some(identity) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity))),
            None => builder.with_no_client_auth(),
        };
        config.enable_sni = parameters.choice("sslsni", &["0", "1"])? != Some("0");
        if parameters.text("sslnegotiation").as_deref() == Some("direct") {
            config.alpn_protocols = vec![b"postgresql".into()];
        }
        Ok(Self { mode, config, has_roots_in_url: parameters.is_in_url("sslrootcert") })
    }
}

fn names_system_roots(parameters: &Parameters) -> bool {
    parameters.text("sslrootcert").as_deref() == Some("system")
}

/// Returns the `sslmode` that is in effect.
fn mode_name(parameters: &Parameters) -> Result<&'static str> {
    let mode_name = parameters.choice("sslmode", &MODES)?;
    if !names_system_roots(parameters) {
        return Ok(mode_name.unwrap_or("prefer"));
    }
    // Anyone can get some certificate from a public authority, so those prove nothing unless the name is checked.
    match mode_name {
        None | Some("require" | "verify-full") => Ok("verify-full"),
        Some(weak) => {
            bail!("{} is `system`, which needs sslmode=verify-full and not {weak}", parameters.label("sslrootcert"))
        }
    }
}

fn versions(parameters: &Parameters) -> Result<Vec<&'static SupportedProtocolVersion>> {
    let oldest = parameters.choice("ssl_min_protocol_version", &VERSION_NAMES)?.unwrap_or("TLSv1.2");
    let newest = parameters.choice("ssl_max_protocol_version", &VERSION_NAMES)?.unwrap_or("TLSv1.3");
    let mut versions = Vec::new();
    for (name, version) in [("TLSv1.3", &TLS13), ("TLSv1.2", &TLS12)] {
        if (oldest..=newest).contains(&name) {
            versions.push(version);
        }
    }
    ensure!(!versions.is_empty(), "{} leaves neither TLS 1.2 nor 1.3", parameters.label("ssl_max_protocol_version"));
    Ok(versions)
}

/// Returns the path of a default file in `~/.postgresql`, if it exists.
fn default_file(name: &str) -> Option<PathBuf> {
    user_file(&format!(".postgresql/{name}"), name)
}

/// Chooses how the server's certificate is checked. If there is a file of authorities, it counts in every mode.
fn verifier(parameters: &Parameters, mode_name: &str) -> Result<Arc<dyn ServerCertVerifier>> {
    let roots_path = parameters.path("sslrootcert").or_else(|| default_file("root.crt"));
    if let Some(path) = roots_path
        && !names_system_roots(parameters)
    {
        let roots = read_certificates(&path).with_context(|| cannot_use(parameters, "sslrootcert", &path))?;
        let revocation_lists = revocation_lists(parameters)?;
        let trust = Trust { roots, revocation_lists, checks_name: mode_name == "verify-full" };
        return Ok(Arc::new(Verifier::new(Some(trust))));
    }

    for name in ["sslcrl", "sslcrldir"] {
        ensure!(
            parameters.text(name).is_none(),
            "{} needs a file of authorities in `sslrootcert`",
            parameters.label(name)
        );
    }
    match mode_name {
        "verify-full" => Ok(tls::verifier(Vec::new())),
        "verify-ca" => bail!(
            "{} is verify-ca, which needs the authority's certificate in `sslrootcert` or ~/.postgresql/root.crt",
            parameters.label("sslmode")
        ),
        _ => Ok(Arc::new(Verifier::new(None))),
    }
}

fn cannot_use(parameters: &Parameters, name: &str, path: &Path) -> String {
    format!("cannot use {} as {}", path.display(), parameters.label(name))
}

/// Reads a PEM file, which must hold at least one item of the type.
fn read_pem<T: PemObject>(path: &Path, what: &str) -> Result<Vec<T>> {
    let content = fs::read(path)?;
    let items: Vec<T> = T::pem_slice_iter(&content).collect::<Result<_, _>>()?;
    ensure!(!items.is_empty(), "it holds no {what} in PEM form");
    Ok(items)
}

fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let found: Vec<CertificateDer> = read_pem(path, "certificate")?;
    ensure!(found.iter().any(|der| certificates::parse(der).is_ok()), "it holds no certificate that can be read");
    Ok(found)
}

/// Reads the lists of revoked certificates, or returns `None` if revocation is not to be checked.
fn revocation_lists(parameters: &Parameters) -> Result<Option<Vec<CertificateRevocationListDer<'static>>>> {
    let folder = parameters.path("sslcrldir");
    let mut file = parameters.path("sslcrl");
    if file.is_none() && folder.is_none() {
        file = default_file("root.crl");
        if file.is_none() {
            return Ok(None);
        }
    }

    let mut lists = Vec::new();
    if let Some(path) = file {
        lists.extend(read_pem(&path, "revocation list").with_context(|| cannot_use(parameters, "sslcrl", &path))?);
    }
    if let Some(path) = folder {
        lists.extend(read_revocation_folder(&path).with_context(|| cannot_use(parameters, "sslcrldir", &path))?);
    }
    Ok(Some(lists))
}

/// Reads the files that `openssl rehash` has given names such as `1a2b3c4d.r0`.
fn read_revocation_folder(folder: &Path) -> Result<Vec<CertificateRevocationListDer<'static>>> {
    let mut lists = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        let extension = path.extension().unwrap_or_default().to_string_lossy();
        if extension.strip_prefix('r').is_some_and(|number| number.parse::<u32>().is_ok()) {
            lists.extend(read_pem(&path, "revocation list").with_context(|| path.display().to_string())?);
        }
    }
    ensure!(!lists.is_empty(), "it holds no revocation list that `openssl rehash` has named");
    Ok(lists)
}

/// Reads the client's certificate and key. If the certificate's file does not exist, the client has none.
fn client_identity(parameters: &Parameters) -> Result<Option<CertifiedKey>> {
    match parameters.choice("sslcertmode", &["disable", "allow", "require"])? {
        Some("disable") => return Ok(None),
        Some("require") => bail!("{} is `require`, which is not supported", parameters.label("sslcertmode")),
        _ => {}
    }
    let Some(path) = parameters.path("sslcert").or_else(|| default_file("postgresql.crt")) else { return Ok(None) };
    if matches!(path.try_exists(), Ok(false)) {
        return Ok(None);
    }
    let chain = read_certificates(&path).with_context(|| cannot_use(parameters, "sslcert", &path))?;

    let Some(key_path) = parameters.path("sslkey").or_else(|| default_file("postgresql.key")) else {
        bail!("the certificate {} needs its key in `sslkey` or ~/.postgresql/postgresql.key", path.display());
    };
    let identity = add_key(chain, &key_path).with_context(|| cannot_use(parameters, "sslkey", &key_path))?;
    Ok(Some(identity))
}

/// Pairs certificates with the key of the first. rustls would do that only for a certificate of version 3.
fn add_key(chain: Vec<CertificateDer<'static>>, key_path: &Path) -> Result<CertifiedKey> {
    let key = any_supported_type(&read_key(key_path)?)?;
    let certificate = certificates::parse(&chain[0])?;
    let is_other_key = key.public_key().is_some_and(|public_key| *public_key != *certificate.public_key().raw);
    ensure!(!is_other_key, "it is not the key of the certificate");
    Ok(CertifiedKey::new(chain, key))
}

/// Reads a private key in PEM or DER form.
fn read_key(path: &Path) -> Result<PrivateKeyDer<'static>> {
    let metadata = fs::metadata(path)?;
    ensure!(metadata.is_file(), "it is not a plain file");
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        // A key that root owns may be shared with a group.
        let forbidden_access = if metadata.uid() == 0 { 0o037 } else { 0o077 };
        ensure!(metadata.mode() & forbidden_access == 0, "other users have access to it; run chmod 600 on it");
    }

    let content = fs::read(path)?;
    let is_encrypted = memchr::memmem::find(&content, b"ENCRYPTED").is_some();
    ensure!(!is_encrypted, "it is encrypted, which is not supported; `openssl pkey` can write it without a password");
    match PrivateKeyDer::from_pem_slice(&content) {
        Ok(key) => Ok(key),
        Err(_) => PrivateKeyDer::try_from(content).map_err(|_| anyhow!("it holds no private key")),
    }
}
