//! Runs a third-party server, such as nginx or dnsmasq, for the length of one test.

use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};

use super::{Workspace, wait_until};

/// A running server process. Dropping it kills the process.
pub struct Daemon {
    child: Child,
}

/// Returns a loopback port that was free a moment ago. The port is not reserved.
pub fn free_port() -> u16 {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    listener.local_addr().unwrap().port()
}

impl Daemon {
    /// Runs `command` in the test's folder, and returns once it listens on `port`.
    ///
    /// `tools` is the shell line from [`tools`](super::tools()) that puts the program on the PATH. If the program exits
    /// before it listens, this panics with the program's stderr.
    pub fn start(workspace: &Workspace, tools: &str, command: &str, port: u16) -> Self {
        let log_file = format!("daemon{port}.log");
        // With `exec` the server replaces the shell, so killing the child kills the server.
        let script = format!("{tools}; exec {command} 2>{log_file}");
        let child = Command::new("sh")
            .args(["-c", &script])
            .current_dir(workspace.path(""))
            .stdin(Stdio::null())
            .spawn()
            .unwrap();
        let mut daemon = Self { child };

        wait_until(command, || {
            let is_running = daemon.child.try_wait().unwrap().is_none();
            assert!(is_running, "{}", workspace.read(&log_file));
            TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_ok()
        });
        daemon
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}
