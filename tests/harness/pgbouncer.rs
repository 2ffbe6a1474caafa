//! Runs PgBouncer in transaction pooling mode, in front of a test's PostgreSQL server.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use super::{Daemon, Postgres, Workspace, free_port, tools};

/// Lists what a session has set or taken that outlives a transaction. PgBouncer sets `application_name` and the like
/// again for each client, so those are left out.
const SELECT_LEFTOVERS: &str = "
    SELECT 'setting ' || name FROM pg_settings
    WHERE source = 'session'
        AND lower(name) NOT IN ('application_name', 'client_encoding', 'datestyle', 'timezone')
    UNION ALL SELECT 'prepared statement ' || statement FROM pg_prepared_statements
    UNION ALL SELECT 'advisory lock ' || objid FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()
    UNION ALL SELECT 'temporary table ' || relname FROM pg_class WHERE relnamespace = pg_my_temp_schema()";

/// A PgBouncer that gives each transaction the next of its server connections. Dropping it stops it.
pub struct PgBouncer {
    _daemon: Daemon,
    workspace: Workspace,
    port: u16,
    /// The shell line that puts PgBouncer and psql on the PATH.
    tools: String,
    pool_size: usize,
}

impl PgBouncer {
    /// Starts a pool of `pool_size` connections to `server`. Returns `None` if PgBouncer is not available, in which
    /// case the test is skipped.
    pub fn new(server: &Postgres, pool_size: usize) -> Option<Self> {
        let tools = tools("pgbouncer postgres")?;
        let workspace = Workspace::empty();
        let port = free_port();
        let config = format!(
            "[databases]\n\
             postgres = host=127.0.0.1 port={}\n\
             [pgbouncer]\n\
             listen_addr = 127.0.0.1\n\
             listen_port = {port}\n\
             unix_socket_dir =\n\
             auth_type = scram-sha-256\n\
             auth_file = users.txt\n\
             pool_mode = transaction\n\
             default_pool_size = {pool_size}\n\
             min_pool_size = {pool_size}\n\
             server_round_robin = 1\n",
            server.port
        );
        workspace.write("pgbouncer.ini", config);
        workspace.write("users.txt", format!("\"engine\" \"{}\"\n", Postgres::PASSWORD));

        // PgBouncer refuses to run as root, and the user that it becomes must be able to read its files.
        fs::set_permissions(workspace.path(""), Permissions::from_mode(0o755)).unwrap();
        let user_flag = if rustix::process::getuid().is_root() { "--user nobody" } else { "" };
        let daemon = Daemon::start(&workspace, &tools, &format!("pgbouncer {user_flag} pgbouncer.ini"), port);
        Some(Self { _daemon: daemon, workspace, port, tools, pool_size })
    }

    /// Returns the connection URL, which includes the password.
    pub fn url(&self) -> String {
        format!("postgres://engine:{}@127.0.0.1:{}/postgres", Postgres::PASSWORD, self.port)
    }

    /// Returns a line for each setting, prepared statement, advisory lock or temporary table that earlier clients have
    /// left on a server connection. Call it while no other client is at work, so that it visits every connection.
    pub fn leftovers(&self) -> String {
        self.workspace.write("leftovers.sql", format!("{SELECT_LEFTOVERS};\n").repeat(self.pool_size));
        self.workspace.shell(&format!("{}; psql -XAtq -v ON_ERROR_STOP=1 -f leftovers.sql {}", self.tools, self.url()))
    }
}
