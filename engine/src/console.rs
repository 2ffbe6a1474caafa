//! Everything that goes to stderr. Text from a site never reaches the terminal as a control sequence, and a closed
//! stderr is no error.

use std::fmt::Display;
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use indicatif::ProgressBar;

use crate::journal::{self, Level, Line, Topic};
use crate::model::Timestamp;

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

pub fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n', "\u{fffd}")
}

/// `text` on one line, cut to `width` characters.
pub fn clip(text: &str, width: usize) -> String {
    let mut characters = text.chars().map(|c| if c.is_whitespace() { ' ' } else { c });
    let mut line: String = characters.by_ref().take(width).collect();
    if characters.next().is_some() {
        line.push('…');
    }
    line
}

/// A word as a shell would need it.
pub fn quoted(word: &str) -> String {
    let is_plain = word.chars().all(|c| c.is_alphanumeric() || "-_./=".contains(c));
    if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', "'\\''")) }
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// `12,345`
pub fn grouped(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

/// `1 page`, `2,000 pages`
pub fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(number), if number == 1 { "" } else { "s" })
}

/// `10MB`, in the units that the config uses.
pub fn size(bytes: usize) -> String {
    let unit = [("GB", 30), ("MB", 20), ("KB", 10)].into_iter().find(|(_, shift)| bytes >> shift > 0);
    let (name, shift) = unit.unwrap_or(("B", 0));
    format!("{}{name}", (bytes as f64 * 10.0 / f64::from(1 << shift)).round() / 10.0)
}

/// `250ms`, `4.2s`, `3m 20s`, `5h 12m`
pub fn duration(duration: std::time::Duration) -> String {
    match duration.as_secs() {
        0 => format!("{}ms", duration.as_millis()),
        1..60 => format!("{}s", (duration.as_secs_f64() * 10.0).round() / 10.0),
        seconds @ 60..3600 => format!("{}m {}s", seconds / 60, seconds % 60),
        seconds => format!("{}h {}m", seconds / 3600, seconds / 60 % 60),
    }
}
