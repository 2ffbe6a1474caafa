//! The tools that fetch pages.

use std::time::{Duration, Instant};

use scrape_core::response::status_line;
use scrape_mcp::Reply;
use serde_json::{Value, json};

use super::excerpt::{ListExcerpt, Window};
use super::{ToolResult, Tools};
use crate::api::jobs::{JobKind, JobStatus};
use crate::api::{CallError, Fields};

const DEFAULT_CRAWL_PAGES: u64 = 10;
/// How long a tool waits for a crawl. Many clients give up on a call after a minute.
const MAX_CRAWL_WAIT: Duration = Duration::from_secs(45);
const POLL_INTERVAL: Duration = Duration::from_millis(100);

impl Tools {
    /// Returns a page's document. To an assistant, an error status is a failure.
    async fn document(&self, request: Fields) -> Result<Value, CallError> {
        let document = self.api.scrape(request).await?;
        let metadata = &document["metadata"];
        match metadata["statusCode"].as_u64().filter(|status| *status >= 400) {
            Some(status) => {
                Err(CallError::Failed(format!("{} answered {}", metadata["url"], status_line(status as u16))))
            }
            None => Ok(document),
        }
    }

    pub(super) async fn scrape(&self, mut arguments: Fields) -> ToolResult {
        let window = Window::read(&mut arguments)?;
        let url: String = arguments.require("url")?;
        let is_whole = arguments.flag("whole_page")?;
        arguments.finish()?;

        let document = self.document(Fields::from_value(json!({ "url": url, "onlyMainContent": !is_whole }))).await?;
        let markdown = document["markdown"].as_str().unwrap_or_default();
        let (part, next_offset) = window.cut(markdown);
        let mut content = vec![part.to_owned()];
        if let Some(offset) = next_offset {
            let length = markdown.chars().count();
            let note =
                format!("\n\n[The page has {length} characters. For the rest, call scrape with offset = {offset}.]");
            content.push(note);
        }
        Ok(Reply::Texts(content))
    }

    pub(super) async fn extract(&self, mut arguments: Fields) -> ToolResult {
        let window = Window::read(&mut arguments)?;
        let url: String = arguments.require("url")?;
        // The other arguments are the keys of the format.
        arguments.0.insert("type".to_owned(), "records".into());

        let mut document = self.document(Fields::from_value(json!({ "url": url, "formats": [arguments.0] }))).await?;
        let records = document["records"].as_array_mut().map(std::mem::take).unwrap_or_default();
        Ok(ListExcerpt::of(window, records).into_result("records"))
    }

    pub(super) async fn map(&self, mut arguments: Fields) -> ToolResult {
        let window = Window::read(&mut arguments)?;
        let links = self.api.map(arguments).await?;
        Ok(ListExcerpt::of(window, links.into_iter().map(Value::from)).into_result("links"))
    }

    pub(super) async fn crawl(&self, mut arguments: Fields) -> ToolResult {
        let window = Window::read(&mut arguments)?;
        let url: String = arguments.require("url")?;
        let limit: u64 = arguments.take("limit")?.unwrap_or(DEFAULT_CRAWL_PAGES);
        arguments.finish()?;

        let request = Fields::from_value(json!({ "url": url, "limit": limit }));
        let started = self.jobs.start(JobKind::Crawl, request).await?;
        self.pages_of(&started.id, window).await
    }

    pub(super) async fn crawl_results(&self, mut arguments: Fields) -> ToolResult {
        let window = Window::read(&mut arguments)?;
        let id: String = arguments.require("id")?;
        arguments.finish()?;
        self.pages_of(&id, window).await
    }

    /// Waits a while for a crawl to end, and returns those of its pages that are in the window.
    async fn pages_of(&self, id: &str, window: Window) -> ToolResult {
        let give_up_at = Instant::now() + MAX_CRAWL_WAIT;
        while self.jobs.report(id, usize::MAX).await?.status == JobStatus::Scraping && Instant::now() < give_up_at {
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        let report = self.jobs.report(id, window.offset).await?;
        if report.status != JobStatus::Scraping && report.completed == 0 {
            let errors = json!(self.jobs.errors(id).await?);
            return Err(CallError::Failed(report.error.unwrap_or_else(|| format!("the crawl has no page: {errors}"))));
        }

        let mut pages = Vec::new();
        let mut chars_left = window.max_chars;
        for document in &report.data {
            let text = document["markdown"].as_str().unwrap_or_default();
            let (markdown, rest) = Window { offset: 0, max_chars: chars_left }.cut(text);
            if rest.is_some() && !pages.is_empty() {
                break;
            }
            chars_left -= markdown.chars().count();
            let metadata = &document["metadata"];
            let mut page = json!({ "url": metadata["url"], "status": metadata["statusCode"], "markdown": markdown });
            if let Some(offset) = rest {
                page["note"] = format!("For the rest of this page, call scrape with offset = {offset}.").into();
            }
            pages.push(page);
        }

        let next_offset = window.offset.saturating_add(pages.len());
        let mut result = json!({ "id": id, "status": report.status, "total": report.completed, "pages": pages });
        if next_offset < report.completed || report.status == JobStatus::Scraping {
            result["next_offset"] = next_offset.into();
            result["note"] =
                format!("For more pages, call crawl_results with this id and offset = {next_offset}.").into();
        }
        Ok(Reply::Structured(result))
    }
}
