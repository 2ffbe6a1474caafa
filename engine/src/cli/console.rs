//! Everything that goes to stderr. It prints the engine's `tracing` events, as text or as JSON lines.
//!
//! Text from a site never reaches the terminal as a control sequence, and a closed stderr is no error.

use std::io::Write;
use std::sync::Arc;

use indicatif::ProgressBar;
use parking_lot::Mutex;
use tracing::{Event, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;

use crate::log::{Level, Line, LogCapture, Topic, crawl_of};

/// The process's stderr. Its clones are the same console.
#[derive(Clone)]
pub struct Console {
    /// Whether each message is a line of JSON.
    pub is_json: bool,
    /// Whether only warnings and errors are shown.
    pub is_quiet: bool,
    /// The progress display, which must be cleared while a line is written above it.
    live_display: Arc<Mutex<Option<ProgressBar>>>,
}

impl Console {
    /// Returns a console that prints the engine's events, from every thread, for the rest of the process.
    pub fn install(is_json: bool, is_quiet: bool) -> Self {
        let console = Self { is_json, is_quiet, live_display: Arc::default() };
        // The engine's crates all have this prefix. What its libraries log is not meant for users.
        let own_events = Targets::new().with_target("scrape_", tracing::Level::INFO);
        let subscriber = tracing_subscriber::registry().with(own_events).with(LogCapture).with(console.clone());
        // A program that calls `main` may have set a subscriber of its own, which then gets the events.
        _ = tracing::subscriber::set_global_default(subscriber);
        console
    }

    /// Sets the display that lines are written above, or with `None` says that it has gone.
    pub fn set_live_display(&self, display: Option<ProgressBar>) {
        *self.live_display.lock() = display;
    }

    /// Prints a message even if the console is quiet. It is no event, so no log keeps it, and it may hold a secret.
    pub fn print_unlogged(&self, message: &str) {
        self.print(&Line::new(Level::Info, Topic::Engine, message));
    }

    fn print(&self, line: &Line) {
        let prefix = line.crawl.as_ref().map(|name| format!("[{name}] ")).unwrap_or_default();
        let text = if self.is_json {
            serde_json::json!(line).to_string()
        } else if line.level == Level::Warning {
            format!("{prefix}warning: {}", line.message)
        } else {
            // An error's message says itself that it is one.
            format!("{prefix}{}", line.message)
        };
        let write = || {
            // There is nowhere left to report a failure to write to stderr.
            _ = writeln!(std::io::stderr(), "{text}");
        };
        match &*self.live_display.lock() {
            Some(display) => display.suspend(write),
            None => write(),
        }
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Console {
    fn on_event(&self, event: &Event<'_>, context: Context<'_, S>) {
        let line = Line { crawl: crawl_of(event, &context), ..Line::from_event(event) };
        if line.level != Level::Info || !self.is_quiet {
            self.print(&line);
        }
    }
}
