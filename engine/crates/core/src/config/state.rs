//! Where a crawl's state is.

use std::fmt;
use std::path::PathBuf;

use super::DatabaseUrl;

#[derive(Clone, Debug)]
pub struct State {
    /// With a database, it holds only this machine's archives.
    pub folder: PathBuf,
    /// With the crawl's name there.
    pub database: Option<(DatabaseUrl, String)>,
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.database {
            Some((address, crawl)) => write!(f, "{address} named {crawl}"),
            None => self.folder.display().fmt(f),
        }
    }
}
