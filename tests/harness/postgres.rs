//! Runs a PostgreSQL server for the length of one test, through `tests/postgres.sh`.

use std::fs;
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

use super::{free_port, json_lines, repository, tools, wait_until};

/// A PostgreSQL server with its own data folder. Dropping it stops the server and deletes the data.
pub struct Postgres {
    folder: TempDir,
    /// The loopback port that the server listens on.
    pub port: u16,
    /// The shell line that puts PostgreSQL's programs on the PATH.
    tools: String,
    /// The port of the server that this one replicates, if this one is a standby.
    primary_port: Option<u16>,
}

impl Postgres {
    /// The password of the user `engine`.
    pub const PASSWORD: &str = "s3cret-word";

    /// Starts a server. Returns `None` if PostgreSQL is not available, in which case the test is skipped.
    pub fn new() -> Option<Self> {
        let tools = tools("postgres openssl")?;
        let server = Self { folder: TempDir::new().unwrap(), port: free_port(), tools, primary_port: None };
        server.start();
        Some(server)
    }

    /// Starts a standby of this server. Every later commit on this server waits for the standby.
    pub fn synchronous_standby(&self) -> Self {
        let standby = Self {
            folder: TempDir::new().unwrap(),
            port: free_port(),
            tools: self.tools.clone(),
            primary_port: Some(self.port),
        };
        standby.start();

        self.execute("ALTER SYSTEM SET synchronous_standby_names = '*'");
        self.execute("SELECT pg_reload_conf()");
        wait_until("the standby is synchronous", || {
            self.execute("SELECT sync_state FROM pg_stat_replication") == "sync\n"
        });
        standby
    }

    /// Starts the server. After [`Postgres::stop`] it comes back with the same data and port.
    pub fn start(&self) {
        expect_success(self.control("start"));
    }

    /// Stops the server as abruptly as a crash would.
    pub fn stop(&self) {
        expect_success(self.control("stop"));
    }

    /// Returns the connection URL, which includes the password.
    pub fn url(&self) -> String {
        format!("postgres://engine:{}@localhost:{}/postgres", Self::PASSWORD, self.port)
    }

    /// Returns the path of the CA certificate that signed the server's certificate.
    pub fn authority(&self) -> String {
        self.folder.path().join("ca.pem").display().to_string()
    }

    /// Writes a file in the data folder, for the server to read when it next starts.
    pub fn write_file(&self, name: &str, content: &str) {
        fs::write(self.folder.path().join("data").join(name), content).unwrap();
    }

    /// Returns all that the server has logged.
    pub fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("log")).unwrap()
    }

    /// Runs `sql` in psql and returns the rows as unaligned text, with no header. Panics if the SQL fails.
    #[track_caller]
    pub fn execute(&self, sql: &str) -> String {
        expect_success(self.run_program("psql", &["-XAtq", "-v", "ON_ERROR_STOP=1", "-c", sql, &self.url()]))
    }

    /// Runs a query and returns each row as a JSON object.
    #[track_caller]
    pub fn rows(&self, sql: &str) -> Vec<Value> {
        json_lines(&self.execute(&format!("SELECT row_to_json(found) FROM ({sql}) found")))
    }

    /// Runs `tests/postgres.sh` for this server. `action` is `start` or `stop`.
    fn control(&self, action: &str) -> Output {
        let script = repository().join("tests/postgres.sh");
        let folder = self.folder.path().to_str().unwrap();
        let port = self.port.to_string();
        let primary_port = match self.primary_port {
            Some(port) => port.to_string(),
            None => String::new(),
        };
        self.run_program(script.to_str().unwrap(), &[action, folder, &port, &primary_port])
    }

    /// Runs `program` to its end, with PostgreSQL's programs on the PATH.
    fn run_program(&self, program: &str, arguments: &[&str]) -> Output {
        let script = format!("{}; exec \"$0\" \"$@\"", self.tools);
        Command::new("sh").args(["-c", &script, program]).args(arguments).output().unwrap()
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        // The result is ignored, because stopping fails if the test has stopped the server already.
        self.control("stop");
    }
}

/// Asserts that a program succeeded, and returns its stdout.
#[track_caller]
fn expect_success(output: Output) -> String {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
