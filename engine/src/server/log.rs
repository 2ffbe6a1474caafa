//! The engine's `tracing` events as lines of a log, and the latest lines of one crawl, which its dashboard shows.

use std::collections::VecDeque;
use std::fmt::Debug;
use std::sync::Arc;

use parking_lot::Mutex;
use scrape_core::model::Timestamp;
use scrape_core::text::printable;
use serde::Serialize;
use tracing::field::{Field, Visit};
use tracing::{Event, Span, Subscriber};
use tracing_subscriber::Registry;
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::registry::LookupSpan;

/// How many lines a buffer keeps.
const MAX_LINES: usize = 3000;

/// How serious a message is.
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
    /// Anything but a plugin.
    Engine,
    /// A line that this plugin has logged.
    Log(String),
    /// A new version of this plugin.
    Swap(String),
}

/// One message. Its fields are those of `--log-format json`, which are a released interface.
#[derive(Clone, Serialize)]
pub struct Line {
    /// When it was logged.
    pub time: Timestamp,
    /// How serious it is.
    pub level: Level,
    /// What it is about.
    #[serde(flatten)]
    pub topic: Topic,
    /// Its text, with no control character but line feeds.
    pub message: String,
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

type Lines = Arc<Mutex<VecDeque<Line>>>;

/// The latest messages inside one span. Its clones are the same buffer.
#[derive(Clone)]
pub struct LogBuffer {
    span: Span,
    lines: Lines,
}

impl LogBuffer {
    /// Returns an empty buffer with a new span. It fills only if the subscriber has a [`LogCapture`] layer.
    pub fn new() -> Self {
        let buffer = Self { span: tracing::info_span!("log_buffer"), lines: Lines::default() };
        buffer.span.with_subscriber(|(id, subscriber)| {
            if let Some(registry) = subscriber.downcast_ref::<Registry>()
                && let Some(span) = registry.span(id)
            {
                span.extensions_mut().insert(Arc::clone(&buffer.lines));
            }
        });
        buffer
    }

    /// Returns the span whose events the buffer keeps. A job that is made inside it logs inside it.
    pub fn span(&self) -> &Span {
        &self.span
    }

    /// Returns the lines that are wanted, the oldest first.
    pub fn lines(&self, is_wanted: impl Fn(&Line) -> bool) -> Vec<Line> {
        self.lines.lock().iter().filter(|line| is_wanted(line)).cloned().collect()
    }
}

/// The layer that adds each event to the [`LogBuffer`] whose span it is inside, if there is one.
pub struct LogCapture;

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for LogCapture {
    fn on_event(&self, event: &Event<'_>, context: Context<'_, S>) {
        let Some(mut spans) = context.event_scope(event) else { return };
        let Some(lines) = spans.find_map(|span| span.extensions().get::<Lines>().cloned()) else { return };
        let mut lines = lines.lock();
        if lines.len() == MAX_LINES {
            lines.pop_front();
        }
        lines.push_back(Line::from_event(event));
    }
}
