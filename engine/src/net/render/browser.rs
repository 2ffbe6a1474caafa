//! A connection to a running browser, which speaks the DevTools protocol over its pipes. Each message is a JSON object
//! followed by a zero byte.
//!
//! The engine uses so little of the protocol that a library of its generated types would not be worth the build time.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, PipeReader, PipeWriter, Read, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use parking_lot::Mutex;
use scrape_core::text::clip;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use super::process::BrowserProcess;

const START_TIMEOUT: Duration = Duration::from_secs(60);
const HEALTH_CHECK_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_MESSAGE_BYTES: u64 = 256 << 20;
const READ_BUFFER_BYTES: usize = 64 << 10;
/// The most events that wait for one tab. A page that floods its tab with requests loses some of them.
const MAX_QUEUED_EVENTS: usize = 2000;
/// The length to which a message shortens the log of a browser that did not start.
const MAX_LOG_LENGTH: usize = 600;

/// A running browser. Dropping it ends the process.
pub(super) struct Browser {
    process: BrowserProcess,
    /// The queue of the thread that writes commands to the pipe.
    commands: std::sync::mpsc::Sender<Value>,
    next_command_id: AtomicU64,
    /// This is `None` once the browser has exited or been killed, which closes every channel that waits for it.
    recipients: Arc<Mutex<Option<Recipients>>>,
}

/// The channels that wait for the browser's messages.
#[derive(Default)]
struct Recipients {
    /// Where each response goes, by the id of its command.
    responses: HashMap<u64, oneshot::Sender<Value>>,
    /// Where each tab's events go, by the id of its session.
    events: HashMap<String, mpsc::Sender<Value>>,
}

impl Recipients {
    fn deliver(&mut self, message: Value) {
        if let Some(command_id) = message["id"].as_u64() {
            if let Some(caller) = self.responses.remove(&command_id) {
                // The caller may have stopped waiting.
                _ = caller.send(message);
            }
        } else if let Some(session_id) = message["sessionId"].as_str()
            && let Some(tab) = self.events.get(session_id)
        {
            // The tab may be closed or its queue full, and waiting for it would hold up all the other tabs.
            _ = tab.try_send(message);
        }
    }
}

impl Browser {
    /// Starts `program`, and waits until it responds to a command.
    pub async fn start(program: &Path) -> Result<Arc<Self>> {
        let cannot_start = || format!("cannot start {}", program.display());
        let (process, mut pipes) = BrowserProcess::spawn(program).with_context(cannot_start)?;

        let (commands, command_queue) = std::sync::mpsc::channel();
        let recipients = Arc::new(Mutex::new(Some(Recipients::default())));
        let browser =
            Self { process, commands, next_command_id: AtomicU64::new(0), recipients: Arc::clone(&recipients) };
        spawn_pipe_thread(move || write_commands(pipes.commands, command_queue))?;
        spawn_pipe_thread(move || read_messages(pipes.messages, &recipients))?;

        if !browser.responds_within(START_TIMEOUT).await {
            // Killing the process closes its stderr, so that the read below ends.
            drop(browser);
            let mut log = String::new();
            pipes.startup_errors.read_to_string(&mut log)?;
            bail!("{}: it does not answer. {}", cannot_start(), clip(log.trim(), MAX_LOG_LENGTH));
        }
        browser.process.mark_started()?;
        Ok(Arc::new(browser))
    }

    /// Returns false once the browser has exited or been killed.
    pub fn is_alive(&self) -> bool {
        self.recipients.lock().is_some()
    }

    /// Returns whether the browser still responds to commands, and kills it if it does not.
    pub async fn check_health(&self) -> bool {
        let is_healthy = self.responds_within(HEALTH_CHECK_TIMEOUT).await;
        if !is_healthy {
            *self.recipients.lock() = None;
            self.process.kill();
        }
        is_healthy
    }

    async fn responds_within(&self, timeout: Duration) -> bool {
        let response = tokio::time::timeout(timeout, self.call(None, "Browser.getVersion", json!({}))).await;
        matches!(response, Ok(Ok(_)))
    }

    /// Sends a command to a tab's session or, without one, to the browser itself. The caller need not wait for the
    /// response.
    pub fn send(&self, session_id: Option<&str>, method: &str, parameters: Value) -> oneshot::Receiver<Value> {
        let command_id = self.next_command_id.fetch_add(1, Ordering::Relaxed);
        let mut command = json!({ "id": command_id, "method": method, "params": parameters });
        if let Some(session_id) = session_id {
            command["sessionId"] = session_id.into();
        }

        // The lock is taken before the command is sent, so that the response cannot arrive before it has a recipient.
        let (sender, receiver) = oneshot::channel();
        if let Some(recipients) = &mut *self.recipients.lock()
            && self.commands.send(command).is_ok()
        {
            recipients.responses.insert(command_id, sender);
        }
        receiver
    }

    /// Sends a command, and waits for its result.
    pub async fn call(&self, session_id: Option<&str>, method: &str, parameters: Value) -> Result<Value, String> {
        let mut response = self.send(session_id, method, parameters).await.map_err(|_| "the browser has crashed")?;
        match response["error"]["message"].as_str() {
            Some(message) => Err(format!("the browser refused {method}: {message}")),
            None => Ok(response["result"].take()),
        }
    }

    /// Returns the channel of a session's events. It also forgets the recipients that have stopped waiting.
    pub fn subscribe(&self, session_id: &str) -> mpsc::Receiver<Value> {
        let (sender, receiver) = mpsc::channel(MAX_QUEUED_EVENTS);
        if let Some(recipients) = &mut *self.recipients.lock() {
            recipients.events.retain(|_, tab| !tab.is_closed());
            recipients.responses.retain(|_, caller| !caller.is_closed());
            recipients.events.insert(session_id.to_owned(), sender);
        }
        receiver
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        *self.recipients.lock() = None;
    }
}

/// Starts a thread for one pipe. It needs no tracing span, because it never logs.
fn spawn_pipe_thread(work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    thread::Builder::new().name("browser".to_owned()).spawn(work)?;
    Ok(())
}

/// Writes commands until the [`Browser`] is dropped or the pipe breaks. The reading thread reports a browser's exit.
fn write_commands(mut pipe: PipeWriter, queue: std::sync::mpsc::Receiver<Value>) {
    for command in queue {
        if pipe.write_all(format!("{command}\0").as_bytes()).is_err() {
            return;
        }
    }
}

/// Delivers messages until the pipe closes, and then marks the browser as gone.
fn read_messages(pipe: PipeReader, recipients: &Mutex<Option<Recipients>>) {
    let mut pipe = BufReader::with_capacity(READ_BUFFER_BYTES, pipe);
    while let Some(message) = read_message(&mut pipe) {
        let Some(recipients) = &mut *recipients.lock() else { return };
        recipients.deliver(message);
    }
    *recipients.lock() = None;
}

/// Returns the next message, which is null if it is not JSON. Returns `None` if the pipe has closed or the message is
/// too long.
fn read_message(pipe: &mut impl BufRead) -> Option<Value> {
    let mut bytes = Vec::new();
    pipe.take(MAX_MESSAGE_BYTES).read_until(0, &mut bytes).ok()?;
    let json = bytes.strip_suffix(&[0])?;
    Some(serde_json::from_slice(json).unwrap_or_default())
}
