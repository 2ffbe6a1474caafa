//! Connects to PostgreSQL as libpq does, which is the library behind `psql`. `docs/postgres.md` lists the differences.
//! No message from this module contains a password.

mod certificates;
mod errors;
mod parameters;
mod password_file;
mod server;
mod service_file;
mod session;
mod tls;
mod url;
mod verifier;

use std::path::Path;

use anyhow::{Result, bail};
use scrape_core::config::DatabaseUrl;
use tokio_postgres::Client;

pub use errors::explain;
use parameters::Parameters;
use server::Server;
pub use session::announced_process_id;

/// Checks a URL for a config, and returns the database's name without credentials.
pub fn check_url(url: &str, folder: &Path) -> Result<String, String> {
    match read_servers(url, folder) {
        Ok(servers) => Ok(servers[0].database_name()),
        Err(error) => Err(format!("{error:#}")),
    }
}

/// Opens a connection to the first of the URL's servers that accepts one. It is driven by a task on the current
/// runtime. The files are read again for each connection, so a renewed certificate or password needs no restart.
pub async fn connect(url: &DatabaseUrl) -> Result<Client> {
    let mut servers = read_servers(url.with_password(), url.folder())?;
    if servers[0].balances_load() {
        fastrand::shuffle(&mut servers);
    }

    let mut failures = Vec::new();
    for server in &servers {
        match server.connect().await {
            Ok(client) => return Ok(client),
            Err(error) if servers.len() == 1 => return Err(error),
            Err(error) => failures.push(format!("{}: {error:#}", server.host_and_port())),
        }
    }
    bail!("{}", failures.join("; "))
}

/// Returns the servers that a URL and the environment name, of which there is at least one.
fn read_servers(url: &str, folder: &Path) -> Result<Vec<Server>> {
    Server::list(&Parameters::read(url, folder)?)
}
