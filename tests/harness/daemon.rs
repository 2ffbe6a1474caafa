//! Another program's server, which lasts for one test.

use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};

use super::{Trial, wait_until};

pub struct Daemon(Child);

/// One that was free a moment ago.
pub fn free_port() -> u16 {
    TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap().local_addr().unwrap().port()
}

impl Daemon {
    /// Returns once it listens on `port`.
    pub fn start(trial: &Trial, tools: &str, command: &str, port: u16) -> Self {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("{tools}; exec {command} 2>daemon{port}.log")]).current_dir(trial.path(""));
        let mut daemon = Self(shell.stdin(Stdio::null()).spawn().unwrap());
        wait_until(command, || {
            assert!(daemon.0.try_wait().unwrap().is_none(), "{}", trial.read(&format!("daemon{port}.log")));
            TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_ok()
        });
        daemon
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}
