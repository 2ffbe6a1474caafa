//! The state of one call into a plugin, and the limits on it.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Instant;

use url::Url;
use wasmtime::{Error, ResourceLimiter, Result, Trap, bail};

use super::results::Results;
use super::scrape::plugin::host::{self, Level};
use super::wasi::Wasi;
use super::{CallMode, PluginInfo};
use scrape_core::html::{self, DeadlineExceeded, Dom, Selector, XPath};
use scrape_core::page::Page;
use scrape_core::text;

pub const MAX_TABLE_ELEMENTS: usize = 100_000;
/// In characters, for a log line or an error.
pub const MAX_MESSAGE: usize = 2000;
const MAX_LOG_LINES: u32 = 1000;

pub struct Call {
    pub(super) about: Arc<PluginInfo>,
    /// None while the config is checked.
    page: Option<Arc<Page>>,
    mode: CallMode,
    pub(super) deadline: Instant,
    pub(super) results: Results,
    /// Element handles that the plugin holds.
    pub(super) handles: usize,
    /// Made on first use, since most plugins import nothing from WASI.
    pub(super) wasi: Option<Box<Wasi>>,
    memory: usize,
    last_error_line: Option<String>,
}

/// The page is past a limit of the DOM, which is no fault of the plugin's.
#[derive(Debug)]
pub struct PageRefused(String);

impl fmt::Display for PageRefused {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for PageRefused {}

/// Lines that a plugin has logged in this process.
#[derive(Default)]
pub struct LogBudget(AtomicU32);

impl Call {
    pub(super) fn new(about: Arc<PluginInfo>, page: Option<Arc<Page>>, mode: CallMode) -> Self {
        let deadline = Instant::now() + about.spec.timeout;
        Self {
            about,
            page,
            mode,
            deadline,
            results: Results::default(),
            handles: 0,
            wasi: None,
            memory: 0,
            last_error_line: None,
        }
    }

    pub(super) fn page(&self) -> Result<&Arc<Page>> {
        self.page.as_ref().ok_or_else(|| Error::msg("there is no page while the config is checked"))
    }

    /// The DOM has a time limit of its own, and building it is not charged to whichever plugin asks first.
    pub(super) fn dom(&mut self) -> Result<&Dom> {
        if !self.page()?.has_dom() {
            let start = Instant::now();
            _ = self.page()?.dom();
            self.deadline += start.elapsed();
        }
        self.page()?.dom().map_err(|refused| Error::new(PageRefused(refused.0.clone())))
    }

    pub(super) fn check_time(&self) -> Result<()> {
        if Instant::now() < self.deadline { Ok(()) } else { Err(self.out_of_time()) }
    }

    pub(super) fn out_of_time(&self) -> Error {
        Error::msg(format!("it ran past its `timeout` of {}", text::duration(self.about.spec.timeout)))
    }

    /// Why the call ended in `error`, in the plugin's own words if it left any.
    pub(super) fn explain(&self, error: &Error) -> String {
        let last_words = self.last_error_line.clone().or_else(|| self.wasi.as_ref()?.last_words());
        match (error.downcast_ref::<Trap>(), last_words) {
            (Some(Trap::StackOverflow), _) => "it overflowed its stack".to_owned(),
            (Some(_), Some(words)) => words,
            // Most languages keep a stack of their own at the edge of their memory.
            (Some(Trap::MemoryOutOfBounds), None) => {
                "it reached outside its memory, by a bad pointer or by overflowing its stack".to_owned()
            }
            _ => text::clip(&error.root_cause().to_string(), MAX_MESSAGE),
        }
    }

    pub(super) fn log_what_was_printed(&self) {
        let printed = self.wasi.as_ref().map(|wasi| wasi.printed()).unwrap_or_default();
        printed.lines().for_each(|line| self.show(Level::Info, &text::clip(line, MAX_MESSAGE)));
    }

    fn show(&self, level: Level, message: &str) {
        let (name, budget) = (&self.about.spec.name, &self.about.log_budget.0);
        let is_wanted = match self.mode {
            CallMode::DryRun => false,
            CallMode::Crawl | CallMode::Replay => level != Level::Debug,
            CallMode::Authoring => true,
        };
        if !is_wanted || budget.load(Ordering::Relaxed) > MAX_LOG_LINES {
            return;
        }
        let page = self.page.as_ref().filter(|_| self.mode != CallMode::Authoring);
        let place = page.map_or(String::new(), |page| format!(" at {}", page.url));
        match (budget.fetch_add(1, Ordering::Relaxed), level) {
            (MAX_LOG_LINES, _) => {
                tracing::warn!(
                    topic = "log",
                    plugin = name,
                    "plugin `{name}` has logged {MAX_LOG_LINES} lines; no more are shown"
                )
            }
            (_, Level::Debug | Level::Info) => {
                tracing::info!(topic = "log", plugin = name, "plugin `{name}`{place}: {message}")
            }
            _ => tracing::warn!(topic = "log", plugin = name, "plugin `{name}`{place}: {message}"),
        }
    }

    fn take_memory(&mut self, bytes: usize) -> Result<bool> {
        self.memory = self.memory.saturating_add(bytes);
        if self.memory > self.about.spec.memory {
            bail!("it needed more than its `memory` of {}", text::size(self.about.spec.memory));
        }
        Ok(true)
    }
}

impl ResourceLimiter for Call {
    fn memory_growing(&mut self, current: usize, desired: usize, _maximum: Option<usize>) -> Result<bool> {
        self.take_memory(desired - current)
    }

    fn table_growing(&mut self, current: usize, desired: usize, _maximum: Option<usize>) -> Result<bool> {
        Ok(desired <= MAX_TABLE_ELEMENTS && self.take_memory((desired - current) * size_of::<usize>())?)
    }
}

impl host::Host for Call {
    fn config(&mut self) -> Result<String> {
        Ok(self.about.config.clone())
    }

    fn check_selector(&mut self, css: String) -> Result<Result<(), String>> {
        Ok(Selector::parse(&css).map(drop))
    }

    fn check_xpath(&mut self, expression: String) -> Result<Result<(), String>> {
        Ok(XPath::parse(&expression).map(drop))
    }

    fn find_all(&mut self, pattern: String, text: String) -> Result<Result<Vec<String>, String>> {
        html::find_all(&pattern, &text, self.deadline).map_err(|DeadlineExceeded| self.out_of_time())
    }

    fn parse_url(&mut self, url: String, base: Option<String>) -> Result<Option<String>> {
        let Ok(base) = base.as_deref().map(Url::parse).transpose() else { return Ok(None) };
        Ok(Url::options().base_url(base.as_ref()).parse(&url).ok().map(String::from))
    }

    fn log(&mut self, level: Level, message: String) -> Result<()> {
        let message = text::clip(&message, MAX_MESSAGE);
        self.show(level, &message);
        if level == Level::Error {
            self.last_error_line = Some(message);
        }
        Ok(())
    }
}
