//! Everything that goes to stderr. Text from a site never reaches the terminal as a control sequence, and a closed
//! stderr is no error.

use std::fmt::Display;
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use indicatif::ProgressBar;

use crate::journal::{self, Level, Line, Topic};
use scrape_core::model::Timestamp;
use scrape_core::text::printable;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

static JSON: AtomicBool = AtomicBool::new(false);
static QUIET: AtomicBool = AtomicBool::new(false);
static LIVE_DISPLAY: Mutex<Option<ProgressBar>> = Mutex::new(None);

/// Hides notes; warnings and errors still show.
pub fn set_quiet(quiet: bool) {
    QUIET.store(quiet, Ordering::Relaxed);
}

pub fn is_quiet() -> bool {
    QUIET.load(Ordering::Relaxed)
}

/// Names the display that must be cleared while a line is written above it.
pub fn set_live_display(display: Option<ProgressBar>) {
    *LIVE_DISPLAY.lock().unwrap_or_else(PoisonError::into_inner) = display;
}

pub fn set_json(is_json: bool) {
    JSON.store(is_json, Ordering::Relaxed);
}

pub fn is_json() -> bool {
    JSON.load(Ordering::Relaxed)
}

pub fn note(message: impl Display) {
    Topic::Engine.note(message);
}

pub fn warn(message: impl Display) {
    Topic::Engine.warn(message);
}

/// The message says itself that it is an error.
pub fn error(message: impl Display) {
    tell(Topic::Engine, Level::Error, message, true);
}

/// Shown even when notes are not.
pub fn say(message: impl Display) {
    tell(Topic::Engine, Level::Info, message, true);
}

/// Shown, and kept out of the journal.
pub fn confide(message: impl Display) {
    show(&line(Topic::Engine, Level::Info, message));
}

impl Topic {
    pub fn note(self, message: impl Display) {
        tell(self, Level::Info, message, !is_quiet());
    }

    pub fn warn(self, message: impl Display) {
        tell(self, Level::Warning, message, true);
    }
}

fn line(topic: Topic, level: Level, message: impl Display) -> Line {
    Line { time: Timestamp::now(), level, topic, message: printable(&message.to_string()) }
}

fn tell(topic: Topic, level: Level, message: impl Display, is_shown: bool) {
    let line = line(topic, level, message);
    if is_shown {
        show(&line);
    }
    journal::keep(line);
}

fn show(line: &Line) {
    let text = match line.level {
        _ if is_json() => serde_json::json!(line).to_string(),
        Level::Warning => format!("warning: {}", line.message),
        Level::Info | Level::Error => line.message.clone(),
    };
    // There is nowhere left to report a failure to write to stderr.
    let write = || drop(writeln!(std::io::stderr(), "{text}"));
    match &*LIVE_DISPLAY.lock().unwrap_or_else(PoisonError::into_inner) {
        Some(display) => display.suspend(write),
        None => write(),
    }
}

/// Prints the `tracing` events of the modules below the command line.
struct Printer;

impl<S: tracing::Subscriber> Layer<S> for Printer {
    fn on_event(&self, event: &tracing::Event<'_>, _: Context<'_, S>) {
        let line = Line::from_event(event);
        if line.level != Level::Info || !is_quiet() {
            show(&line);
        }
        journal::keep(line);
    }
}

pub fn install() {
    let own_events = Targets::new().with_target("scrape_", tracing::Level::INFO);
    _ = tracing::subscriber::set_global_default(tracing_subscriber::registry().with(own_events).with(Printer));
}
