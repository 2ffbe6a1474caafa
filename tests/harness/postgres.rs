//! A PostgreSQL server that lasts for one test.

use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

use super::{free_port, json_lines, repository, tools};

pub struct Postgres {
    folder: TempDir,
    pub port: u16,
    tools: String,
}

impl Postgres {
    pub const PASSWORD: &str = "s3cret-word";

    /// None if the test is to be skipped.
    pub fn new() -> Option<Self> {
        let tools = tools("postgres openssl")?;

        let server = Self { folder: TempDir::new().unwrap(), port: free_port(), tools };
        server.start();
        Some(server)
    }

    fn call(&self, program: &str, arguments: &[&str]) -> Output {
        let script = format!("{}; exec \"$0\" \"$@\"", self.tools);
        Command::new("sh").args(["-c", &script, program]).args(arguments).output().unwrap()
    }

    fn control(&self, action: &str) -> Output {
        let script = repository().join("tests/postgres.sh");
        self.call(script.to_str().unwrap(), &[action, self.folder.path().to_str().unwrap(), &self.port.to_string()])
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
