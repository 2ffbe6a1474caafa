//! A PostgreSQL server that lasts for one test.

use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

use super::{free_port, json_lines, repository, tools, wait_until};

pub struct Postgres {
    folder: TempDir,
    pub port: u16,
    tools: String,
    primary_port: Option<u16>,
}

impl Postgres {
    pub const PASSWORD: &str = "s3cret-word";

    /// None if the test is to be skipped.
    pub fn new() -> Option<Self> {
        let tools = tools("postgres openssl")?;
        let server = Self { folder: TempDir::new().unwrap(), port: free_port(), tools, primary_port: None };
        server.start();
        Some(server)
    }

    /// A second server, which every later commit here waits for.
    pub fn synchronous_standby(&self) -> Self {
        let (folder, tools) = (TempDir::new().unwrap(), self.tools.clone());
        let standby = Self { folder, port: free_port(), tools, primary_port: Some(self.port) };
        standby.start();
        self.execute("ALTER SYSTEM SET synchronous_standby_names = '*'");
        self.execute("SELECT pg_reload_conf()");
        wait_until("it is in step", || self.execute("SELECT sync_state FROM pg_stat_replication") == "sync\n");
        standby
    }

    fn call(&self, program: &str, arguments: &[&str]) -> Output {
        let script = format!("{}; exec \"$0\" \"$@\"", self.tools);
        Command::new("sh").args(["-c", &script, program]).args(arguments).output().unwrap()
    }

    fn control(&self, action: &str) -> Output {
        let script = repository().join("tests/postgres.sh");
        let [port, primary] =
            [Some(self.port), self.primary_port].map(|port| port.map_or(String::new(), |port| port.to_string()));
        self.call(script.to_str().unwrap(), &[action, self.folder.path().to_str().unwrap(), &port, &primary])
    }

    pub fn start(&self) {
        stdout_of(self.control("start"));
    }

    /// As abruptly as a crash.
    pub fn stop(&self) {
        stdout_of(self.control("stop"));
    }

    pub fn url(&self) -> String {
        format!("postgres://engine:{}@localhost:{}/postgres", Self::PASSWORD, self.port)
    }

    pub fn authority(&self) -> String {
        self.folder.path().join("ca.pem").display().to_string()
    }

    #[track_caller]
    pub fn execute(&self, sql: &str) -> String {
        stdout_of(self.call("psql", &["-XAtq", "-v", "ON_ERROR_STOP=1", "-c", sql, &self.url()]))
    }

    #[track_caller]
    pub fn rows(&self, sql: &str) -> Vec<Value> {
        json_lines(&self.execute(&format!("SELECT row_to_json(found) FROM ({sql}) found")))
    }
}

#[track_caller]
fn stdout_of(done: Output) -> String {
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
    String::from_utf8(done.stdout).unwrap()
}

impl Drop for Postgres {
    fn drop(&mut self) {
        // It fails if the test has stopped it already.
        self.control("stop");
    }
}
