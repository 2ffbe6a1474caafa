//! The state of one call into a plugin, and the limits on it.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use scrape_core::html::form::Controls;
use scrape_core::html::{Dom, TooComplex};
use scrape_core::model::Timestamp;
use scrape_core::page::Page;
use scrape_core::text;
use url::Url;
use wasmtime::{Error, GcHeapOutOfMemory, ResourceLimiter, Result, Trap};

use super::plugin::{CallMode, PluginInfo};
use super::results::Results;
use super::runtime::Runtime;
use super::scrape::plugin::host::Level;
use super::time_budget::{SearchError, TimeBudget};
use super::wasi::Wasi;

/// The maximum number of elements in one WebAssembly table.
pub const MAX_TABLE_ELEMENTS: usize = 100_000;
/// The maximum length of a plugin's log line or error.
pub const MAX_MESSAGE_CHARS: usize = 2000;
/// The maximum number of log lines that are shown for one version of a plugin.
const MAX_LOG_LINES: u32 = 1000;

/// What a call is about. Its records come from there, and its relative URLs start from there.
#[derive(Clone)]
pub enum Subject {
    /// The call is about the whole run or the config.
    Nothing,
    /// The call is about a response.
    Page(Arc<Page>),
    /// The call is about a request that has no page.
    Request {
        /// The request's URL.
        url: Url,
        /// When the request was prepared, or when it failed.
        time: Timestamp,
    },
}

impl Subject {
    /// Returns the URL of the page or the request.
    pub fn url(&self) -> Option<&Url> {
        match self {
            Self::Nothing => None,
            Self::Page(page) => Some(&page.url),
            Self::Request { url, .. } => Some(url),
        }
    }

    /// Returns the time of the page or the request, or else the current time.
    pub fn time(&self) -> Timestamp {
        match self {
            Self::Nothing => Timestamp::now(),
            Self::Page(page) => page.fetched_at,
            Self::Request { time, .. } => *time,
        }
    }

    /// Makes a link absolute.
    pub fn resolve(&self, link: &str) -> Option<Url> {
        match self {
            Self::Nothing => Url::parse(link).ok(),
            Self::Page(page) => page.resolve(link),
            Self::Request { url, .. } => url.join(link).ok(),
        }
    }
}

/// The host's data for one call, which its wasmtime store owns.
pub struct Call {
    /// The plugin that is called.
    pub(super) plugin: Arc<PluginInfo>,
    /// The runtime that the call runs in.
    pub(super) runtime: Arc<Runtime>,
    /// What the call is about.
    pub(super) subject: Subject,
    /// Why the plugin is run.
    pub(super) mode: CallMode,
    /// The time that the call has left.
    pub(super) time: TimeBudget,
    /// The records and requests that the plugin has produced so far.
    pub(super) results: Results,
    /// The number of element handles that the plugin holds.
    pub(super) handle_count: usize,
    /// The controls of the page's forms. They are found once, when the first form is submitted.
    pub(super) form_controls: Option<Controls>,
    /// The WASI state. It is created on first use, since most plugins import nothing from WASI.
    pub(super) wasi: Option<Box<Wasi>>,
    /// The total size of the plugin's memories and tables.
    memory_bytes: usize,
    /// The latest line that the plugin logged as an error. It explains a trap that follows.
    last_error_line: Option<String>,
}

/// The error of a call whose page exceeds a limit on the DOM, which is not the plugin's fault.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct PageTooComplex(String);

impl Call {
    /// Creates the state for a call, whose time limit starts at once.
    pub(super) fn new(plugin: Arc<PluginInfo>, runtime: Arc<Runtime>, subject: Subject, mode: CallMode) -> Self {
        let time = TimeBudget::new(plugin.spec.timeout);
        Self {
            plugin,
            runtime,
            subject,
            mode,
            time,
            results: Results::default(),
            handle_count: 0,
            form_controls: None,
            wasi: None,
            memory_bytes: 0,
            last_error_line: None,
        }
    }

    /// Returns the page, or fails if the call is about none.
    pub(super) fn page(&self) -> Result<&Arc<Page>> {
        match &self.subject {
            Subject::Page(page) => Ok(page),
            Subject::Nothing | Subject::Request { .. } => Err(Error::msg("this call has no page")),
        }
    }

    /// Returns the page's DOM. Parsing has a time limit of its own, and is not charged to the plugin that asks first.
    pub(super) fn dom(&mut self) -> Result<&Dom> {
        if let Subject::Page(page) = &self.subject
            && !page.has_dom()
        {
            // The page caches the result, and an error is returned below.
            self.time.exclude(|| _ = page.dom());
        }
        self.page()?.dom().map_err(|TooComplex(reason)| Error::new(PageTooComplex(reason.clone())))
    }

    /// Fails if the call has no time left.
    pub(super) fn check_time(&mut self) -> Result<()> {
        if self.time.left().is_zero() { Err(self.timeout_error()) } else { Ok(()) }
    }

    /// Returns the error for a search that has passed a limit.
    pub(super) fn search_error(&self, error: SearchError) -> Error {
        match error {
            SearchError::OutOfTime => self.timeout_error(),
            SearchError::TooMuchText => Error::msg("its XPath expression passed the limit of 256MB of text"),
        }
    }

    /// Returns the error for a call that has run out of time.
    pub(super) fn timeout_error(&self) -> Error {
        Error::msg(format!("it ran past its `timeout` of {}", text::duration(self.plugin.spec.timeout)))
    }

    /// Explains why the call ended in `error`. For a trap, it prefers the plugin's own last message.
    pub(super) fn explain(&self, error: &Error) -> String {
        // wasmtime ignores a refusal to grow the garbage-collected heap, and fails later if collecting does not help.
        if error.is::<GcHeapOutOfMemory<()>>() {
            return self.memory_error().to_string();
        }
        match (error.downcast_ref::<Trap>(), self.last_message()) {
            (Some(Trap::StackOverflow), _) => "it overflowed its stack".to_owned(),
            (Some(_), Some(message)) => message,
            // Most languages keep a stack of their own at the edge of their memory.
            (Some(Trap::MemoryOutOfBounds), None) => {
                "it reached outside its memory, by a bad pointer or by overflowing its stack".to_owned()
            }
            _ => text::clip(&error.root_cause().to_string(), MAX_MESSAGE_CHARS),
        }
    }

    /// Returns the last error that the plugin logged, or else the end of what it printed.
    fn last_message(&self) -> Option<String> {
        if let Some(line) = &self.last_error_line {
            return Some(line.clone());
        }
        self.wasi.as_ref()?.output_tail()
    }

    /// Logs each line that the plugin wrote to stdout or stderr.
    pub(super) fn log_output(&self) {
        let Some(wasi) = &self.wasi else { return };
        for line in wasi.output().lines() {
            self.log_line(Level::Info, &text::clip(line, MAX_MESSAGE_CHARS));
        }
    }

    /// Logs a line that the plugin has asked to, and remembers it if it is an error.
    pub(super) fn log_message(&mut self, level: Level, message: &str) {
        let message = text::clip(message, MAX_MESSAGE_CHARS);
        self.log_line(level, &message);
        if level == Level::Error {
            self.last_error_line = Some(message);
        }
    }

    /// Logs one of the plugin's lines, unless the call's mode hides it or the plugin has logged too many.
    fn log_line(&self, level: Level, message: &str) {
        let is_shown = match self.mode {
            CallMode::DryRun => false,
            CallMode::Crawl | CallMode::Replay => level != Level::Debug,
            CallMode::Authoring => true,
        };
        let logged_lines = &self.plugin.logged_lines;
        if !is_shown || logged_lines.load(Ordering::Relaxed) > MAX_LOG_LINES {
            return;
        }

        let name = &self.plugin.spec.name;
        let label = &self.plugin.spec.label;
        if logged_lines.fetch_add(1, Ordering::Relaxed) == MAX_LOG_LINES {
            tracing::warn!(
                topic = "log",
                plugin = name,
                "plugin `{label}` has logged {MAX_LOG_LINES} lines; no more are shown"
            );
            return;
        }

        // An author who is trying a plugin already knows which page it is.
        let location = match self.subject.url() {
            Some(url) if self.mode != CallMode::Authoring => format!(" at {url}"),
            _ => String::new(),
        };
        if matches!(level, Level::Debug | Level::Info) {
            tracing::info!(topic = "log", plugin = name, "plugin `{label}`{location}: {message}");
        } else {
            tracing::warn!(topic = "log", plugin = name, "plugin `{label}`{location}: {message}");
        }
    }

    /// Counts more memory against the plugin's limit, and fails if that is exceeded.
    fn charge_memory(&mut self, bytes: usize) -> Result<()> {
        let total_bytes = self.memory_bytes.saturating_add(bytes);
        if total_bytes > self.plugin.spec.memory {
            return Err(self.memory_error());
        }
        self.memory_bytes = total_bytes;
        Ok(())
    }

    fn memory_error(&self) -> Error {
        Error::msg(format!("it needed more than its `memory` of {}", text::size(self.plugin.spec.memory)))
    }
}

impl ResourceLimiter for Call {
    fn memory_growing(&mut self, current: usize, desired: usize, _maximum: Option<usize>) -> Result<bool> {
        self.charge_memory(desired - current)?;
        Ok(true)
    }

    fn table_growing(&mut self, current: usize, desired: usize, _maximum: Option<usize>) -> Result<bool> {
        if desired > MAX_TABLE_ELEMENTS {
            return Ok(false);
        }
        // Each element of a table is a pointer.
        self.charge_memory((desired - current) * size_of::<usize>())?;
        Ok(true)
    }
}
