//! The latest messages of this process, kept for the dashboard.

use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};

use serde::Serialize;

use scrape_core::model::Timestamp;
use scrape_core::text::printable;
use std::fmt::Debug;
use tracing::Event;
use tracing::field::{Field, Visit};

const KEPT: usize = 3000;

static LINES: Mutex<VecDeque<Line>> = Mutex::new(VecDeque::new());

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Info,
    Warning,
    Error,
}

/// What a message is about.
#[derive(Clone, PartialEq, Serialize)]
#[serde(rename_all = "snake_case", tag = "topic", content = "plugin")]
pub enum Topic {
    Engine,
    /// A line that this plugin has logged.
    Log(String),
    /// A new version of this plugin.
    Swap(String),
}

/// One line of `--log-format json`.
#[derive(Clone, Serialize)]
pub struct Line {
    pub time: Timestamp,
    pub level: Level,
    #[serde(flatten)]
    pub topic: Topic,
    pub message: String,
}

pub fn keep(line: Line) {
    let mut lines = LINES.lock().unwrap_or_else(PoisonError::into_inner);
    if lines.len() == KEPT {
        lines.pop_front();
    }
    lines.push_back(line);
}

/// The oldest first.
pub fn lines(is_wanted: impl Fn(&Line) -> bool) -> Vec<Line> {
    LINES.lock().unwrap_or_else(PoisonError::into_inner).iter().filter(|line| is_wanted(line)).cloned().collect()
}

impl Line {
    /// Returns a line with this message, dated now. Control characters in the message are replaced, so that text from a
    /// site cannot reach a terminal as an escape sequence.
    pub fn new(level: Level, topic: Topic, message: &str) -> Self {
        Self { time: Timestamp::now(), level, topic, message: printable(message) }
    }

    /// Converts one of the engine's `tracing` events.
    pub fn from_event(event: &Event<'_>) -> Self {
        let mut fields = EventFields::default();
        event.record(&mut fields);

        let level = match *event.metadata().level() {
            tracing::Level::ERROR => Level::Error,
            tracing::Level::WARN => Level::Warning,
            _ => Level::Info,
        };
        let topic = match fields.topic.as_str() {
            "log" => Topic::Log(fields.plugin),
            "swap" => Topic::Swap(fields.plugin),
            _ => Topic::Engine,
        };
        Self::new(level, topic, &fields.message)
    }
}

/// The fields that the engine's events may have. An event about a plugin sets `topic` and `plugin`.
#[derive(Default)]
struct EventFields {
    message: String,
    topic: String,
    plugin: String,
}

impl Visit for EventFields {
    fn record_str(&mut self, field: &Field, value: &str) {
        match field.name() {
            "topic" => self.topic = value.to_owned(),
            "plugin" => self.plugin = value.to_owned(),
            _ => {}
        }
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        if field.name() == "message" {
            self.message = format!("{value:?}");
        }
    }
}
