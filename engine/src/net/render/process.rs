//! Starts and stops Chromium's process, which has a temporary profile folder that is removed afterwards.
//!
//! Chromium exits when its pipes close, so it cannot outlive the engine, however the engine ends.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStderr, ChildStdin, ChildStdout};

/// Removing the profile can fail while the killed processes are still writing to it, so it is tried several times.
const MAX_REMOVAL_ATTEMPTS: usize = 20;

/// The shell script that runs the browser. It moves the pipes to descriptors 3 and 4, where Chromium expects them, and
/// shows the end of the log if the browser never started. The shell outlives the browser, so that it can remove the
/// profile even if the engine has been killed.
#[cfg(unix)]
const LAUNCH_SCRIPT: &str = concat!(
    r#""$0" "$@" 3<&0 4>&1 </dev/null >/dev/null 2>"$TMPDIR/log"; "#,
    r#"[ -e "$TMPDIR/started" ] || tail -n 3 "$TMPDIR/log" >&2; "#,
    r#"rm -rf "$TMPDIR""#,
);

#[cfg(unix)]
const FLAGS: [&str; 22] = [
    "--headless",
    "--remote-debugging-pipe",
    // A request that is not intercepted can reach nothing. This rule covers literal addresses too.
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-breakpad",
    "--disable-component-update",
    "--disable-default-apps",
    "--disable-extensions",
    "--disable-sync",
    // The last two features would start a renderer for the address bar of every tab.
    "--disable-features=BackForwardCache,MediaRouter,OptimizationHints,RenderDocument,\
     SpareRendererForSitePerProcess,Translate,WebUIOmniboxAimPopup,WebUIOmniboxPopup",
    "--no-first-run",
    "--no-startup-window",
    "--block-new-web-contents",
    "--disable-background-timer-throttling",
    "--disable-renderer-backgrounding",
    "--disable-dev-shm-usage",
    "--disable-gpu",
    "--mute-audio",
];

/// The browser's process group. Dropping it kills the group and removes the profile.
pub(super) struct BrowserProcess {
    child: Child,
    profile: PathBuf,
}

/// The engine's ends of the browser's pipes.
pub(super) struct Pipes {
    /// Carries commands to the browser.
    pub commands: ChildStdin,
    /// Carries responses and events from the browser.
    pub messages: ChildStdout,
    /// Carries the end of the browser's log, if the browser exits without having started.
    pub startup_errors: ChildStderr,
}

impl BrowserProcess {
    /// Starts `program` with a new, empty profile.
    pub fn spawn(program: &Path) -> io::Result<Self> {
        let profile = std::env::temp_dir().join(format!("engine-{:012x}", fastrand::u64(..1 << 48)));
        let child = launch(program, &profile)?;
        Ok(Self { child, profile })
    }

    /// Takes the pipes, which can be done only once.
    pub fn take_pipes(&mut self) -> Option<Pipes> {
        Some(Pipes {
            commands: self.child.stdin.take()?,
            messages: self.child.stdout.take()?,
            startup_errors: self.child.stderr.take()?,
        })
    }

    /// Tells the launch script that the browser has started, so that the script shows no log when the browser exits.
    pub fn mark_started(&self) -> io::Result<()> {
        std::fs::write(self.profile.join("started"), "")
    }

    /// Kills the browser and all the processes that it has started.
    pub fn kill(&self) {
        #[cfg(unix)]
        {
            use rustix::process::{Pid, Signal, kill_process_group};
            // This fails if the group has already exited. No other process can have its id until it is waited for.
            _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        }
    }
}

impl Drop for BrowserProcess {
    fn drop(&mut self) {
        self.kill();
        // The exit status does not matter, and there is no caller to report an error to.
        _ = self.child.wait();
        for _ in 0..MAX_REMOVAL_ATTEMPTS {
            if std::fs::remove_dir_all(&self.profile).is_ok() || !self.profile.exists() {
                break;
            }
        }
    }
}

#[cfg(unix)]
fn launch(program: &Path, profile: &Path) -> io::Result<Child> {
    use std::os::unix::fs::DirBuilderExt;
    use std::os::unix::process::CommandExt;
    use std::process::{Command, Stdio};

    std::fs::DirBuilder::new().mode(0o700).create(profile)?;

    let mut command = Command::new("/bin/sh");
    command.args(["-c", LAUNCH_SCRIPT]).arg(program).args(FLAGS);
    command.arg(format!("--user-data-dir={}", profile.display()));
    // Chromium cannot sandbox itself when it runs as root.
    if rustix::process::geteuid().is_root() {
        command.arg("--no-sandbox");
    }
    command.env("TMPDIR", profile);
    // In its own process group the browser does not get the terminal's Ctrl-C, so it can finish the pages in flight.
    command.process_group(0);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command.spawn()
}

#[cfg(not(unix))]
fn launch(_program: &Path, _profile: &Path) -> io::Result<Child> {
    Err(io::Error::other("rendering works only on Unix"))
}
