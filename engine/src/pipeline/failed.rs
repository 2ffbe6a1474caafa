//! Stage 9 for a request that gave no page: deciding whether the plugins' `failed` is told of it.

use scrape_core::frontier::Task;
use scrape_core::model::Cause;
use scrape_sandbox::FailedRequest;
use url::Url;

use super::fetch_result::{Content, FetchResult};
use super::request::is_for_a_page;

/// The error for a request whose context is lost because no plugin reads the media type of its response.
pub const UNREAD_TYPE: &str = "unread_type";

/// Describes a request for a page that has failed for good or is barred. It returns `None` for any other request.
pub fn describe(task: &Task, result: &FetchResult) -> Option<FailedRequest> {
    let error = match (&result.content, &result.failure) {
        (Content::Barred(reason), _) => reason.name(),
        // A plugin's own failure says nothing about the page, which a retry with a fixed plugin will read.
        (_, Some(failure)) if failure.cause != Cause::Plugin => failure.cause.to_string(),
        (Content::Nothing, None) if task.request.context().is_some() => UNREAD_TYPE.to_owned(),
        _ => return None,
    };
    if !is_for_a_page(&task.request) {
        return None;
    }
    Some(FailedRequest {
        url: Url::parse(task.request.first_url()).ok()?,
        error,
        status: result.status,
        context: task.request.context().map(str::to_owned),
        input: task.request.input.clone(),
        time: result.ended_at,
    })
}
