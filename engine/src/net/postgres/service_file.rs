//! Reads a connection service file, in which each `[name]` is followed by that service's `parameter=value` lines.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, bail};

/// Returns the parameters of `service`. It looks in the file that `PGSERVICEFILE` names or else in `default_file`, and
/// then in the system's file if `PGSYSCONFDIR` says where that is.
pub(super) fn read(service: &str, default_file: Option<PathBuf>) -> Result<Vec<(String, String)>> {
    let user_file = env::var_os("PGSERVICEFILE").map(PathBuf::from).or(default_file);
    let system_file = env::var_os("PGSYSCONFDIR").map(|folder| Path::new(&folder).join("pg_service.conf"));

    for path in user_file.into_iter().chain(system_file.filter(|path| path.exists())) {
        let context = || format!("cannot read the service file {}", path.display());
        let text = fs::read_to_string(&path).with_context(context)?;
        if let Some(parameters) = find_service(&text, service).with_context(context)? {
            return Ok(parameters);
        }
    }
    bail!("no service file defines the service `{service}`")
}

fn find_service(text: &str, service: &str) -> Result<Option<Vec<(String, String)>>> {
    let heading = format!("[{service}]");
    let mut lines = (1..).zip(text.lines().map(str::trim));
    if !lines.any(|(_, line)| line.starts_with(&heading)) {
        return Ok(None);
    }

    let mut parameters = Vec::new();
    for (number, line) in lines.take_while(|(_, line)| !line.starts_with('[')) {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        match line.split_once('=') {
            Some(("service", _)) => bail!("line {number} names another service"),
            Some((name, value)) => parameters.push((name.to_owned(), value.to_owned())),
            None => bail!("line {number} has no `=`"),
        }
    }
    Ok(Some(parameters))
}
