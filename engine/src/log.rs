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

/// How many lines the buffer of a process's only crawl keeps.
const MAX_LINES: usize = 3000;
/// How many lines each of many crawls keeps.
const MAX_LINES_OF_NAMED_CRAWL: usize = 200;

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
    /// The crawl that it is about, if the process has several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub crawl: Option<String>,
    /// Its text, with no control character but line feeds.
    pub message: String,
}

impl Line {
    /// Returns a line with this message, dated now. Control characters in the message are replaced, so that text from a
    /// site cannot reach a terminal as an escape sequence.
    pub fn new(level: Level, topic: Topic, message: &str) -> Self {
        Self { time: Timestamp::now(), level, topic, crawl: None, message: printable(message) }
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

/// What a buffer's span holds.
struct Lines {
    crawl: Option<String>,
    max_count: usize,
    latest: Mutex<VecDeque<Line>>,
}

/// The latest messages inside one span. Its clones are the same buffer.
#[derive(Clone)]
pub struct LogBuffer {
    span: Span,
    lines: Arc<Lines>,
    /// When the buffer was made. It has no line from before that.
    pub started_at: Timestamp,
}

impl LogBuffer {
    /// Returns an empty buffer with a new span. It fills only if the subscriber has a [`LogCapture`] layer.
    pub fn new() -> Self {
        Self::with_lines(Lines { crawl: None, max_count: MAX_LINES, latest: Mutex::default() })
    }

    /// Returns a smaller buffer for one of many crawls. The messages inside its span are printed with this name.
    pub fn for_crawl(name: &str) -> Self {
        let crawl = Some(printable(name));
        Self::with_lines(Lines { crawl, max_count: MAX_LINES_OF_NAMED_CRAWL, latest: Mutex::default() })
    }

    fn with_lines(lines: Lines) -> Self {
        let buffer =
            Self { span: tracing::info_span!("log_buffer"), lines: Arc::new(lines), started_at: Timestamp::now() };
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
        self.lines.latest.lock().iter().filter(|line| is_wanted(line)).cloned().collect()
    }
}

/// The layer that adds each event to the [`LogBuffer`] whose span it is inside, if there is one.
pub struct LogCapture;

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for LogCapture {
    fn on_event(&self, event: &Event<'_>, context: Context<'_, S>) {
        let Some(lines) = find_lines(event, &context) else { return };
        let mut latest = lines.latest.lock();
        if latest.len() == lines.max_count {
            latest.pop_front();
        }
        latest.push_back(Line::from_event(event));
    }
}

/// Returns the name of the crawl that an event is about, if the process has several.
pub fn crawl_of<S: Subscriber + for<'a> LookupSpan<'a>>(event: &Event<'_>, context: &Context<'_, S>) -> Option<String> {
    find_lines(event, context)?.crawl.clone()
}

fn find_lines<S: Subscriber + for<'a> LookupSpan<'a>>(
    event: &Event<'_>,
    context: &Context<'_, S>,
) -> Option<Arc<Lines>> {
    context.event_scope(event)?.find_map(|span| span.extensions().get::<Arc<Lines>>().cloned())
}
