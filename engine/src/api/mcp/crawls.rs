//! The tools that read the operator's crawls. None of them changes anything.

use std::sync::Arc;

use serde_json::json;

use super::excerpt::{ListExcerpt, Window};
use super::{ToolResult, Tools};
use crate::api::{CallError, Fields};
use crate::monitor;
use crate::service::{ServedCrawl, Summary};
use crate::store::StoredRun;

/// The arguments that choose a part of a stored run.
struct RunArguments {
    crawl: Arc<ServedCrawl>,
    run: Option<u32>,
    window: Window,
}

impl RunArguments {
    /// Opens the run that was named, or else the latest that has finished, or else the latest. It blocks.
    fn open(&self) -> Result<StoredRun, CallError> {
        let not_found = || CallError::NotFound(format!("the crawl `{}` has no such run", self.crawl.name()));
        let runs = self.crawl.open_runs()?.ok_or_else(not_found)?;
        let last_finished = runs.last_finished()?.map(|run| run.number);
        StoredRun::find(&runs, self.run.or(last_finished))?.ok_or_else(not_found)
    }
}

impl Tools {
    fn run_arguments(&self, mut arguments: Fields) -> Result<RunArguments, CallError> {
        let name: String = arguments.require("name")?;
        let not_found = || CallError::NotFound(format!("there is no crawl named `{name}`; list_crawls names them"));
        let crawl = self.service.find(&name).ok_or_else(not_found)?;
        let read = RunArguments { crawl, run: arguments.take("run")?, window: Window::read(&mut arguments)? };
        arguments.finish()?;
        Ok(read)
    }

    pub(super) async fn list_crawls(&self, mut arguments: Fields) -> ToolResult {
        let window = Window::read(&mut arguments)?;
        arguments.finish()?;
        let summaries = self.service.summaries().await;
        Ok(ListExcerpt::of(window, summaries.iter().map(Summary::to_json)).into_result("crawls"))
    }

    pub(super) async fn read_records(&self, arguments: Fields) -> ToolResult {
        let arguments = self.run_arguments(arguments)?;
        let read = move || {
            let stored = arguments.open()?;
            let mut excerpt = ListExcerpt::new(arguments.window);
            stored.runs().each_record(stored.run().number, |record| {
                excerpt.push(|| serde_json::from_str(&record.json).unwrap_or_default());
                Ok(())
            })?;
            Ok(excerpt.into_result("records"))
        };
        self.api.blocking(read).await
    }

    pub(super) async fn read_changes(&self, arguments: Fields) -> ToolResult {
        let arguments = self.run_arguments(arguments)?;
        let read = move || {
            let stored = arguments.open()?;
            let run = stored.run();
            if run.finished.is_none() {
                return Err(CallError::NotFound(format!("run {} has not finished", run.number)));
            }
            let config = arguments.crawl.config();
            let mut excerpt = ListExcerpt::new(arguments.window);
            for change in monitor::significant_changes(&*stored.runs(), run.number, &config.change_fields)? {
                let change = change?;
                excerpt.push(|| json!(change));
            }
            Ok(excerpt.into_result("changes"))
        };
        self.api.blocking(read).await
    }
}
