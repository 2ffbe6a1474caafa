//! The state of one call into a plugin, the limits on it, and the host functions that belong to no resource. An error
//! from a host function ends the call.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use scrape_core::html::{self, Dom, Selector, TooComplex, XPath};
use scrape_core::page::Page;
use scrape_core::text;
use url::Url;
use wasmtime::{Error, ResourceLimiter, Result, Trap, bail};

use super::plugin::{CallMode, PluginInfo};
use super::results::Results;
use super::scrape::plugin::host::{self, Level};
use super::time_budget::{SearchError, TimeBudget};
use super::wasi::Wasi;

/// The maximum number of elements in one WebAssembly table.
pub const MAX_TABLE_ELEMENTS: usize = 100_000;
/// The maximum length of a plugin's log line or error.
pub const MAX_MESSAGE_CHARS: usize = 2000;
/// The maximum number of log lines that are shown for one version of a plugin.
const MAX_LOG_LINES: u32 = 1000;

/// The host's data for one call, which its wasmtime store owns.
pub struct Call {
    /// The plugin that is called.
    pub(super) plugin: Arc<PluginInfo>,
    /// The page to extract from. There is none while the config is checked.
    page: Option<Arc<Page>>,
    mode: CallMode,
    /// The time that the call has left.
    pub(super) time: TimeBudget,
    /// The records and requests that the plugin has produced so far.
    pub(super) results: Results,
    /// The number of element handles that the plugin holds.
    pub(super) handle_count: usize,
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
    pub(super) fn new(plugin: Arc<PluginInfo>, page: Option<Arc<Page>>, mode: CallMode) -> Self {
        let time = TimeBudget::new(plugin.spec.timeout);
        Self {
            plugin,
            page,
            mode,
            time,
            results: Results::default(),
            handle_count: 0,
            wasi: None,
            memory_bytes: 0,
            last_error_line: None,
        }
    }

    /// Returns the page, or fails if the call is checking the config.
    pub(super) fn page(&self) -> Result<&Arc<Page>> {
        self.page.as_ref().ok_or_else(|| Error::msg("there is no page while the config is checked"))
    }

    /// Returns the page's DOM. Parsing has a time limit of its own, and is not charged to the plugin that asks first.
    pub(super) fn dom(&mut self) -> Result<&Dom> {
        if let Some(page) = &self.page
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
        if logged_lines.fetch_add(1, Ordering::Relaxed) == MAX_LOG_LINES {
            tracing::warn!(
                topic = "log",
                plugin = name,
                "plugin `{name}` has logged {MAX_LOG_LINES} lines; no more are shown"
            );
            return;
        }

        // An author who is trying a plugin already knows which page it is.
        let location = match &self.page {
            Some(page) if self.mode != CallMode::Authoring => format!(" at {}", page.url),
            _ => String::new(),
        };
        if matches!(level, Level::Debug | Level::Info) {
            tracing::info!(topic = "log", plugin = name, "plugin `{name}`{location}: {message}");
        } else {
            tracing::warn!(topic = "log", plugin = name, "plugin `{name}`{location}: {message}");
        }
    }

    /// Counts more memory against the plugin's limit, and fails if that is exceeded.
    fn charge_memory(&mut self, bytes: usize) -> Result<()> {
        self.memory_bytes = self.memory_bytes.saturating_add(bytes);
        if self.memory_bytes > self.plugin.spec.memory {
            bail!("it needed more than its `memory` of {}", text::size(self.plugin.spec.memory));
        }
        Ok(())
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

impl host::Host for Call {
    fn config(&mut self) -> Result<String> {
        Ok(self.plugin.config.clone())
    }

    fn check_selector(&mut self, css: String) -> Result<Result<(), String>> {
        Ok(Selector::parse(&css).map(drop))
    }

    fn check_xpath(&mut self, expression: String) -> Result<Result<(), String>> {
        Ok(XPath::parse(&expression).map(drop))
    }

    fn find_all(&mut self, pattern: String, text: String) -> Result<Result<Vec<String>, String>> {
        let found = self.time.search(|deadline| html::find_all(&pattern, &text, deadline));
        found.map_err(|error| self.search_error(error))
    }

    fn parse_url(&mut self, url: String, base: Option<String>) -> Result<Option<String>> {
        let parsed = match base {
            Some(base) => Url::parse(&base).and_then(|base| base.join(&url)),
            None => Url::parse(&url),
        };
        Ok(parsed.ok().map(String::from))
    }

    fn log(&mut self, level: Level, message: String) -> Result<()> {
        let message = text::clip(&message, MAX_MESSAGE_CHARS);
        self.log_line(level, &message);
        if level == Level::Error {
            self.last_error_line = Some(message);
        }
        Ok(())
    }
}
