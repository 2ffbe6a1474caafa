//! The browsers of one process. Crawls that name the same program share one browser, and its limit on tabs.
//!
//! Each tab has a browser context of its own, so crawls that share a browser share no cookies, storage or cache.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use anyhow::Result;
use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::browser::Browser;

/// The browsers that are in use, by the path of their program.
#[derive(Default)]
pub struct BrowserPool(Mutex<HashMap<PathBuf, Weak<SharedBrowser>>>);

impl BrowserPool {
    /// Returns the shared browser for `program`, with room for at least `tabs` pages at once. Its process starts with
    /// the first page, and ends when the last crawl that uses it does.
    pub(super) fn share(&self, program: &Path, tabs: usize) -> Arc<SharedBrowser> {
        let mut browsers = self.0.lock();
        browsers.retain(|_, browser| browser.strong_count() > 0);

        let browser = match browsers.get(program).and_then(Weak::upgrade) {
            Some(browser) => browser,
            None => Arc::new(SharedBrowser::new(program)),
        };
        browsers.insert(program.to_owned(), Arc::downgrade(&browser));
        browser.raise_tab_limit(tabs);
        browser
    }
}

/// One browser, which is started again if it dies.
pub(super) struct SharedBrowser {
    program: PathBuf,
    process: tokio::sync::Mutex<Option<Arc<Browser>>>,
    /// The largest `browser.tabs` of the crawls that have used it, which is the size of `tab_slots`.
    tab_limit: Mutex<usize>,
    tab_slots: Semaphore,
}

impl SharedBrowser {
    fn new(program: &Path) -> Self {
        Self {
            program: program.to_owned(),
            process: None.into(),
            tab_limit: Mutex::new(0),
            tab_slots: Semaphore::new(0),
        }
    }

    fn raise_tab_limit(&self, tabs: usize) {
        let mut limit = self.tab_limit.lock();
        if tabs > *limit {
            self.tab_slots.add_permits(tabs - *limit);
            *limit = tabs;
        }
    }

    /// Waits until one more page may be rendered. The slot is freed when the result is dropped.
    pub(super) async fn tab_slot(&self) -> SemaphorePermit<'_> {
        self.tab_slots.acquire().await.expect("the semaphore is never closed")
    }

    /// Returns the running browser, and starts one if there is none or it has died.
    pub(super) async fn process(&self) -> Result<Arc<Browser>> {
        let mut process = self.process.lock().await;
        let browser = match process.take() {
            Some(browser) if browser.is_alive() => browser,
            _ => Browser::start(&self.program).await?,
        };
        *process = Some(Arc::clone(&browser));
        Ok(browser)
    }
}
