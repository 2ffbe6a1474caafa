//! The URL of a PostgreSQL database, as a config or a flag gives it. Its password is never shown.

use std::fmt;
use std::path::{Path, PathBuf};

/// Checks a database URL, given the folder that its relative paths start from.
///
/// It returns the database's name without credentials, or the reason why the URL cannot be used. The caller supplies
/// this function because only the database driver knows which URLs it accepts, and configs do not depend on a driver.
pub type DatabaseUrlCheck = fn(url: &str, folder: &Path) -> Result<String, String>;

/// A database URL that has passed its check. `Display` and `Debug` show its name, which holds no credentials.
#[derive(Clone, PartialEq)]
pub struct DatabaseUrl {
    url: String,
    folder: PathBuf,
    name: String,
}

impl DatabaseUrl {
    /// Returns whether `text` is meant as a database URL and not as a path.
    pub fn has_database_scheme(text: &str) -> bool {
        text.starts_with("postgres://") || text.starts_with("postgresql://")
    }

    /// Checks `url`. A relative path in it, such as `sslrootcert`, starts from `folder`.
    pub fn parse(url: &str, folder: &Path, check: DatabaseUrlCheck) -> Result<Self, String> {
        let name = check(url, folder)?;
        Ok(Self { url: url.to_owned(), folder: folder.to_owned(), name })
    }

    /// Returns the whole URL, password included. It is for the driver alone.
    pub fn with_password(&self) -> &str {
        &self.url
    }

    /// Returns the folder that relative paths in the URL start from.
    pub fn folder(&self) -> &Path {
        &self.folder
    }
}

impl fmt::Display for DatabaseUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl fmt::Debug for DatabaseUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}
