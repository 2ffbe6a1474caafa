//! The browser's process, and the DevTools protocol over its pipes.
//!
//! Chromium exits when those pipes close, so it cannot outlive the engine however that ends. The protocol is small enough
//! here that a library of its generated types would cost more build time than it saved.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use scrape_core::text::clip;
use serde_json::{Value, json};
use tokio::sync::{mpsc as events, oneshot};

const START_TIME: Duration = Duration::from_secs(60);
const ANSWER_TIME: Duration = Duration::from_secs(10);
const MAX_MESSAGE_BYTES: u64 = 256 << 20;
/// A page that floods its tab with requests loses some of them.
const EVENTS_HELD: usize = 2000;
/// The protocol is on descriptors 3 and 4. The shell stays, to remove the profile even if the engine has been killed.
#[cfg(unix)]
const SHELL: &str = r#""$0" "$@" 3<&0 4>&1 </dev/null >/dev/null 2>"$TMPDIR/log"; [ -e "$TMPDIR/started" ] || tail -n 3 "$TMPDIR/log" >&2; rm -rf "$TMPDIR""#;
#[cfg(unix)]
const FLAGS: [&str; 22] = [
    "--headless",
    "--remote-debugging-pipe",
    // Whatever is not caught can reach nothing: this covers literal addresses too.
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
    // The last two would start a renderer for the address bar of every tab.
    "--disable-features=BackForwardCache,MediaRouter,OptimizationHints,RenderDocument,SpareRendererForSitePerProcess,Translate,\
     WebUIOmniboxAimPopup,WebUIOmniboxPopup",
    "--no-first-run",
    "--no-startup-window",
    "--block-new-web-contents",
    "--disable-background-timer-throttling",
    "--disable-renderer-backgrounding",
    "--disable-dev-shm-usage",
    "--disable-gpu",
    "--mute-audio",
];

#[derive(Default)]
struct Routes {
    answers: HashMap<u64, oneshot::Sender<Value>>,
    /// By session.
    events: HashMap<String, events::Sender<Value>>,
}

pub struct Browser {
    process: Mutex<Child>,
    profile: PathBuf,
    outbox: mpsc::Sender<Value>,
    next_id: AtomicU64,
    /// None once it has gone.
    routes: Arc<Mutex<Option<Routes>>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn route(pipe: ChildStdout, routes: &Mutex<Option<Routes>>) {
    let (mut pipe, mut bytes) = (BufReader::with_capacity(1 << 16, pipe), Vec::new());
    while pipe.by_ref().take(MAX_MESSAGE_BYTES).read_until(0, &mut bytes).is_ok() && bytes.pop() == Some(0) {
        let message: Value = serde_json::from_slice(&std::mem::take(&mut bytes)).unwrap_or_default();
        let Some(routes) = &mut *lock(routes) else { return };
        // Whoever was waiting may have given up.
        match (message["id"].as_u64(), message["sessionId"].as_str()) {
            (Some(id), _) => {
                routes.answers.remove(&id).into_iter().for_each(|waiting| _ = waiting.send(message.clone()))
            }
            (None, Some(session)) => {
                routes.events.get(session).into_iter().for_each(|tab| _ = tab.try_send(message.clone()))
            }
            _ => {}
        }
    }
    *lock(routes) = None;
}

#[cfg(unix)]
fn spawn(program: &Path, profile: &Path) -> std::io::Result<Child> {
    use std::os::unix::fs::DirBuilderExt;
    use std::os::unix::process::CommandExt;
    use std::process::{Command, Stdio};
    std::fs::DirBuilder::new().mode(0o700).create(profile)?;
    let mut command = Command::new("/bin/sh");
    command.args(["-c", SHELL]).arg(program).args(FLAGS).arg(format!("--user-data-dir={}", profile.display()));
    // Chromium cannot sandbox itself as root.
    command.args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
    // In a group of its own it does not get the terminal's Ctrl-C, and so can finish what is in flight.
    command
        .env("TMPDIR", profile)
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
}

#[cfg(not(unix))]
fn spawn(_: &Path, _: &Path) -> std::io::Result<Child> {
    Err(std::io::Error::other("rendering works only on Unix"))
}

impl Browser {
    pub async fn start(program: &Path) -> Result<Arc<Self>> {
        let (profile, cannot) = (
            std::env::temp_dir().join(format!("engine-{:012x}", fastrand::u64(..1 << 48))),
            format!("cannot start {}", program.display()),
        );
        let mut process = spawn(program, &profile).with_context(|| cannot.clone())?;
        let ((mut input, output), mut complaints) =
            process.stdin.take().zip(process.stdout.take()).zip(process.stderr.take()).context("it has no pipes")?;
        let ((outbox, messages), routes) = (mpsc::channel::<Value>(), Arc::new(Mutex::new(Some(Routes::default()))));
        let browser =
            Arc::new(Self { process: process.into(), profile, outbox, next_id: 0.into(), routes: Arc::clone(&routes) });
        let thread = || std::thread::Builder::new().name("browser".to_owned());
        thread().spawn(move || {
            messages.iter().try_for_each(|message| input.write_all(format!("{message}\0").as_bytes()))
        })?;
        thread().spawn(move || route(output, &routes))?;
        if !matches!(
            tokio::time::timeout(START_TIME, browser.call(None, "Browser.getVersion", json!({}))).await,
            Ok(Ok(_))
        ) {
            drop(browser);
            let mut said = String::new();
            complaints.read_to_string(&mut said)?;
            bail!("{cannot}: it does not answer. {}", clip(said.trim(), 600));
        }
        std::fs::write(browser.profile.join("started"), "")?;
        Ok(browser)
    }

    pub fn is_alive(&self) -> bool {
        lock(&self.routes).is_some()
    }

    /// One that hangs is ended.
    pub async fn answers(&self) -> bool {
        let answers = matches!(
            tokio::time::timeout(ANSWER_TIME, self.call(None, "Browser.getVersion", json!({}))).await,
            Ok(Ok(_))
        );
        if !answers {
            self.end();
        }
        answers
    }

    fn end(&self) {
        *lock(&self.routes) = None;
        // It may have ended by itself. Until it is waited for, its id is no other process's.
        #[cfg(unix)]
        {
            use rustix::process::{Pid, Signal, kill_process_group};
            _ = kill_process_group(Pid::from_child(&lock(&self.process)), Signal::KILL);
        }
    }

    /// Sends a command. The answer need not be waited for.
    pub fn send(&self, session: Option<&str>, method: &str, parameters: Value) -> oneshot::Receiver<Value> {
        let (id, (answer, answered)) = (self.next_id.fetch_add(1, Ordering::Relaxed), oneshot::channel());
        let mut message = json!({ "id": id, "method": method, "params": parameters });
        session.into_iter().for_each(|session| message["sessionId"] = session.into());
        if let Some(routes) = &mut *lock(&self.routes)
            && self.outbox.send(message).is_ok()
        {
            routes.answers.insert(id, answer);
        }
        answered
    }

    pub async fn call(&self, session: Option<&str>, method: &str, parameters: Value) -> Result<Value, String> {
        let mut answer = self.send(session, method, parameters).await.map_err(|_| "the browser has crashed")?;
        match answer["error"]["message"].as_str() {
            Some(message) => Err(format!("the browser refused {method}: {message}")),
            None => Ok(answer["result"].take()),
        }
    }

    pub fn listen(&self, session: &str) -> events::Receiver<Value> {
        let (sender, receiver) = events::channel(EVENTS_HELD);
        if let Some(routes) = &mut *lock(&self.routes) {
            routes.events.retain(|_, tab| !tab.is_closed());
            routes.answers.retain(|_, waiting| !waiting.is_closed());
            routes.events.insert(session.to_owned(), sender);
        }
        receiver
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        self.end();
        // There is nobody left to tell.
        _ = lock(&self.process).wait();
        _ = (0..20).find(|_| std::fs::remove_dir_all(&self.profile).is_ok() || !self.profile.exists());
    }
}
