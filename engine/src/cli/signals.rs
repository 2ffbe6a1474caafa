//! Ctrl-C and SIGTERM. The first lets what is in flight finish; the second ends the process, which is as safe as any crash.

use anyhow::{Context, Result};
use tokio::runtime::Runtime;
use tokio::sync::watch;

use crate::console;
use crate::crawl::Stop;

pub fn exit_code(stop: Option<Stop>) -> Option<u8> {
    match stop? {
        Stop::Interrupt => Some(130),
        Stop::Terminate => Some(143),
        Stop::Output => None,
    }
}

pub fn listen(runtime: &Runtime, stop: watch::Sender<Option<Stop>>) -> Result<()> {
    let _entered = runtime.enter();
    let mut signals = Signals::new().context("cannot listen for signals")?;
    runtime.spawn(async move {
        stop.send_replace(Some(signals.next().await));
        console::note("Stopping once the requests in flight have finished. Press Ctrl-C again to stop now.");
        std::process::exit(exit_code(Some(signals.next().await)).unwrap_or(1).into());
    });
    Ok(())
}

#[cfg(unix)]
struct Signals([tokio::signal::unix::Signal; 3]);

#[cfg(unix)]
impl Signals {
    fn new() -> std::io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        // With a handler, passing `ulimit -f` is a write error that can be explained, and not a sudden death.
        let file_too_large = SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw());
        Ok(Self([signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?, signal(file_too_large)?]))
    }

    async fn next(&mut self) -> Stop {
        let [interrupt, terminate, _] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => Stop::Interrupt,
            _ = terminate.recv() => Stop::Terminate,
        }
    }
}

#[cfg(windows)]
struct Signals(tokio::signal::windows::CtrlC);

#[cfg(windows)]
impl Signals {
    fn new() -> std::io::Result<Self> {
        tokio::signal::windows::ctrl_c().map(Self)
    }

    async fn next(&mut self) -> Stop {
        self.0.recv().await;
        Stop::Interrupt
    }
}
