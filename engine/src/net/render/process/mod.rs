//! Starts and stops Chromium's process, which has a temporary profile folder that is removed afterwards.
//!
//! Chromium exits when its pipes close, so it cannot outlive the engine, however the engine ends. Each system has its
//! own way of handing it the pipes.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

use std::io::{self, PipeReader, PipeWriter, Read};
use std::path::{Path, PathBuf};
use std::process::Child;

use parking_lot::Mutex;

/// Removing the profile can fail while the killed processes are still writing to it, so it is tried several times.
const MAX_REMOVAL_ATTEMPTS: usize = 20;

const FLAGS: [&str; 23] = [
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
    // Otherwise macOS asks the user for access to the keychain.
    "--use-mock-keychain",
    "--no-first-run",
    "--no-startup-window",
    "--block-new-web-contents",
    "--disable-background-timer-throttling",
    "--disable-renderer-backgrounding",
    "--disable-dev-shm-usage",
    "--disable-gpu",
    "--mute-audio",
];

/// The browser's process. Dropping it kills the browser and removes the profile.
pub(super) struct BrowserProcess {
    child: Mutex<Child>,
    profile: PathBuf,
}

/// The engine's ends of the browser's pipes.
pub(super) struct Pipes {
    /// Carries commands to the browser.
    pub commands: PipeWriter,
    /// Carries responses and events from the browser.
    pub messages: PipeReader,
    /// Gives the browser's log, once the browser has exited without having started.
    pub startup_errors: Box<dyn Read + Send>,
}

impl BrowserProcess {
    /// Starts `program` with a new, empty profile.
    pub fn spawn(program: &Path) -> io::Result<(Self, Pipes)> {
        let profile = std::env::temp_dir().join(format!("engine-{:012x}", fastrand::u64(..1 << 48)));
        let mut arguments = Vec::from(FLAGS.map(str::to_owned));
        arguments.push(format!("--user-data-dir={}", profile.display()));

        let (browser_input, commands) = io::pipe()?;
        let (messages, browser_output) = io::pipe()?;
        let (child, startup_errors) = system::launch(program, &arguments, &profile, browser_input, browser_output)?;
        Ok((Self { child: Mutex::new(child), profile }, Pipes { commands, messages, startup_errors }))
    }

    /// Notes that the browser has started, so that Unix's launch script shows no log when the browser exits.
    pub fn mark_started(&self) -> io::Result<()> {
        std::fs::write(self.profile.join("started"), "")
    }

    /// Kills the browser and all the processes that it has started.
    pub fn kill(&self) {
        system::kill(&mut self.child.lock());
    }
}

impl Drop for BrowserProcess {
    fn drop(&mut self) {
        self.kill();
        // The exit status does not matter, and there is no caller to report an error to.
        _ = self.child.get_mut().wait();
        for _ in 0..MAX_REMOVAL_ATTEMPTS {
            if std::fs::remove_dir_all(&self.profile).is_ok() || !self.profile.exists() {
                break;
            }
        }
    }
}
