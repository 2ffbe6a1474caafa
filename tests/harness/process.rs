//! A running engine process, which a test can watch, signal and wait for. It never outlives its handle.

use std::fs::{self, File};
use std::process::{Child, Command};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use super::wait_until;

/// A running engine. Dropping it kills the process with SIGKILL, which is how tests simulate a crash.
pub struct Process {
    child: Child,
    /// The folder with the files `stdout` and `stderr`. Unlike a pipe, a file never fills up and blocks the engine.
    output_folder: TempDir,
}

/// The exit code and output of an engine that has ended.
pub struct ProcessOutput {
    /// The exit code, or `None` if a signal killed the process.
    pub code: Option<i32>,
    /// Everything that the process wrote to stdout.
    pub stdout: String,
    /// Everything that the process wrote to stderr.
    pub stderr: String,
}

impl Process {
    /// Starts `command`, and captures its output.
    pub(super) fn spawn(mut command: Command) -> Self {
        let output_folder = TempDir::new().unwrap();
        let stdout = File::create(output_folder.path().join("stdout")).unwrap();
        let stderr = File::create(output_folder.path().join("stderr")).unwrap();
        let child = command.stdout(stdout).stderr(stderr).spawn().unwrap();
        Self { child, output_folder }
    }

    /// Sends a signal, and does not wait for its effect.
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Sends SIGKILL, and does not wait for the process to end.
    pub fn kill(&mut self) {
        self.child.kill().unwrap();
    }

    /// Returns whether the process has ended, without blocking.
    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// Returns what the process has written to stderr so far.
    pub fn stderr(&self) -> String {
        fs::read_to_string(self.output_folder.path().join("stderr")).unwrap()
    }

    /// Returns what the process has written to stdout so far.
    pub fn stdout(&self) -> String {
        fs::read_to_string(self.output_folder.path().join("stdout")).unwrap()
    }

    /// Waits until stderr contains `text` at least `times` times. Panics if the process ends before that.
    #[track_caller]
    pub fn wait_for_stderr(&mut self, text: &str, times: usize) {
        wait_until(&format!("the engine prints {text:?}"), || {
            // This comes first, so that text printed just before the exit is not missed.
            let has_ended = self.has_ended();
            let has_printed = self.stderr().matches(text).count() >= times;
            assert!(has_printed || !has_ended, "no {text:?} in:\n{}", self.stderr());
            has_printed
        });
    }

    /// Sends `signal`, and returns once the engine has stopped starting requests.
    pub fn ask_to_stop(&self, signal: Signal) {
        self.signal(signal);
        wait_until("the engine is stopping", || self.stderr().contains("Stopping"));
    }

    /// Waits for the process to end, and asserts that none of its threads panicked.
    #[track_caller]
    pub fn wait(mut self) -> ProcessOutput {
        wait_until("the engine ends", || self.has_ended());

        let stderr = self.stderr();
        // A panic message starts with `thread 'NAME'`.
        assert!(!stderr.contains("thread '"), "{stderr}");

        let code = self.child.wait().unwrap().code();
        ProcessOutput { code, stdout: self.stdout(), stderr }
    }

    /// Does what [`Process::wait`] does, and asserts that the exit code is `code`.
    #[track_caller]
    pub fn expect(self, code: i32) -> ProcessOutput {
        let finished = self.wait();
        assert_eq!(finished.code, Some(code), "{}", finished.stderr);
        finished
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}
