//! Ctrl-C and SIGTERM, and their like on Windows. The first lets what is in flight finish. The second ends the process, which is as safe as any
//! crash.

use std::io::Read;
use std::process::ExitCode;

use anyhow::{Context, Result};
use tokio::runtime::Handle;
use tokio::sync::watch;
use tracing::Instrument;

/// A signal that asks the process to end. Its value is the exit status that a shell gives a process that it kills.
#[derive(Clone, Copy)]
#[repr(u8)]
enum Signal {
    Interrupt = 130,
    Terminate = 143,
}

/// Whether the user has asked the process to end. Its clones share the answer.
#[derive(Clone)]
pub struct Shutdown(watch::Sender<Option<Signal>>);

impl Shutdown {
    /// Starts to handle signals, on a task of `runtime`.
    pub fn listen(runtime: &Handle) -> Result<Self> {
        let _entered = runtime.enter();
        let mut signals = Signals::new().context("cannot listen for signals")?;
        let shutdown = Self(watch::Sender::new(None));

        let sender = shutdown.0.clone();
        let handle_signals = async move {
            sender.send_replace(Some(signals.next().await));
            tracing::info!("Stopping once the requests in flight have finished. Press Ctrl-C again to stop now.");
            std::process::exit(signals.next().await as i32);
        };
        runtime.spawn(handle_signals.in_current_span());
        Ok(shutdown)
    }

    /// Asks the process to end, as Ctrl-C does.
    pub fn request(&self) {
        self.0.send_replace(Some(Signal::Interrupt));
    }

    /// Asks the process to end once a byte arrives on stdin, or stdin is closed. Closing alone would not do, since a
    /// parent that has forked shares the pipe with its other children.
    pub fn request_on_stdin(&self) -> Result<()> {
        let shutdown = self.clone();
        let wait = move || {
            // An error means that stdin has been closed.
            _ = std::io::stdin().read_exact(&mut [0]);
            shutdown.request();
        };
        std::thread::Builder::new().name("stdin".to_owned()).spawn(wait).context("cannot start a thread")?;
        Ok(())
    }

    /// Returns the status to exit with, if the process has been asked to end.
    pub fn exit_code(&self) -> Option<ExitCode> {
        self.0.borrow().map(|signal| ExitCode::from(signal as u8))
    }

    /// Waits until the process is asked to end, and returns the status to exit with.
    pub async fn requested(&self) -> ExitCode {
        // `self` holds the sender, so the channel cannot close.
        _ = self.0.subscribe().wait_for(Option::is_some).await;
        self.exit_code().unwrap_or(ExitCode::FAILURE)
    }
}

#[cfg(unix)]
struct Signals {
    interrupt: tokio::signal::unix::Signal,
    terminate: tokio::signal::unix::Signal,
    /// With a handler, passing `ulimit -f` is a write error that can be explained, and does not kill the process.
    _file_too_large: tokio::signal::unix::Signal,
}

#[cfg(unix)]
impl Signals {
    fn new() -> std::io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self {
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
            _file_too_large: signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()))?,
        })
    }

    async fn next(&mut self) -> Signal {
        tokio::select! {
            _ = self.interrupt.recv() => Signal::Interrupt,
            _ = self.terminate.recv() => Signal::Terminate,
        }
    }
}

/// After the last two, Windows gives the process only a few seconds. Being ended then is as safe as any crash.
#[cfg(windows)]
struct Signals {
    ctrl_c: tokio::signal::windows::CtrlC,
    ctrl_break: tokio::signal::windows::CtrlBreak,
    console_closed: tokio::signal::windows::CtrlClose,
    system_shutdown: tokio::signal::windows::CtrlShutdown,
}

#[cfg(windows)]
impl Signals {
    fn new() -> std::io::Result<Self> {
        use tokio::signal::windows::{ctrl_break, ctrl_c, ctrl_close, ctrl_shutdown};
        Ok(Self {
            ctrl_c: ctrl_c()?,
            ctrl_break: ctrl_break()?,
            console_closed: ctrl_close()?,
            system_shutdown: ctrl_shutdown()?,
        })
    }

    async fn next(&mut self) -> Signal {
        tokio::select! {
            _ = self.ctrl_c.recv() => Signal::Interrupt,
            _ = self.ctrl_break.recv() => Signal::Interrupt,
            _ = self.console_closed.recv() => Signal::Terminate,
            _ = self.system_shutdown.recv() => Signal::Terminate,
        }
    }
}
