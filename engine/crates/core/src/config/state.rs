//! The top-level keys `name` and `state`, which together say where a crawl's runs are stored.

use std::fmt;
use std::path::{Path, PathBuf};

use super::problems::Problem;
use super::table::Table;
use super::tree::Node;
use super::{DatabaseUrl, DatabaseUrlCheck, values};

/// Where a crawl's state is stored.
#[derive(Clone, Debug)]
pub struct State {
    /// The state folder. If there is a database, the folder holds only this machine's archives.
    pub folder: PathBuf,
    /// The database that workers share, and the crawl's name in it.
    pub database: Option<(DatabaseUrl, String)>,
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.database {
            Some((url, crawl_name)) => write!(f, "{url} named {crawl_name}"),
            None => self.folder.display().fmt(f),
        }
    }
}

/// The value of the `state` key.
enum Storage {
    Folder(PathBuf),
    Database(DatabaseUrl),
}

/// Reads the crawl's name. The default is the stem of the config's file name.
pub fn read_name(root: &mut Table, config_path: &Path) -> String {
    match root.get("name", crawl_name) {
        Some(name) => name,
        None => config_path.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
    }
}

/// Reads where the state is stored. The default is `.engine/NAME` in the config's folder.
pub fn read(root: &mut Table, name: &str, folder: &Path, check: DatabaseUrlCheck) -> State {
    let mut state = State { folder: folder.join(".engine").join(name), database: None };
    match root.get("state", |key, node| storage(key, node, folder, check)) {
        Some(Storage::Folder(path)) => state.folder = path,
        Some(Storage::Database(url)) => state.database = Some((url, name.to_owned())),
        None => {}
    }
    state
}

fn crawl_name(key: &str, node: &Node) -> Result<String, Problem> {
    let name = values::nonempty_string(key, node)?;
    if name.contains(['/', '\\']) || name.starts_with('.') {
        let help = "use a plain word; to choose where state is kept, set `state`";
        return Err(Problem::at(&node.location, "`name` cannot be a path").help(help));
    }
    Ok(name)
}

fn storage(key: &str, node: &Node, folder: &Path, check: DatabaseUrlCheck) -> Result<Storage, Problem> {
    let unusable = |reason: &str| {
        let help = "write a folder such as \".engine/prices\", or postgres://user:${PASSWORD}@host:5432/database";
        Problem::at(&node.location, format_args!("this `state` cannot be used: {reason}")).help(help)
    };

    let folder = node.folder(folder);
    let text = values::nonempty_string(key, node)?;
    if DatabaseUrl::has_database_scheme(&text) {
        let url = DatabaseUrl::parse(&text, folder, check).map_err(|reason| unusable(&reason))?;
        return Ok(Storage::Database(url));
    }
    if text.contains("://") {
        return Err(unusable("it is no folder and no PostgreSQL URL"));
    }
    Ok(Storage::Folder(folder.join(text)))
}
