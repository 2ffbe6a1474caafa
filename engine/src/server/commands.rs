//! The commands that control a running crawl: pause, resume, stop, set a host's rate, and request a page.

use serde::Deserialize;
use serde_json::{Value, json};

use super::Crawl;
use super::api::ApiError;
use super::query::parse_body;
use crate::JobControls;

/// The body of `/api/rate`.
#[derive(Deserialize)]
struct Rate {
    host: String,
    /// Requests per second, or 0 for no limit.
    rate: f64,
}

/// The body of `/api/crawl`.
#[derive(Deserialize)]
struct Page {
    url: String,
    /// How many levels of links to follow from the page.
    #[serde(default)]
    depth: u8,
}

/// Carries out the command at `path`. Logs a message that says what has happened, and returns it.
pub fn apply_command(crawl: &Crawl, path: &str, body: &[u8]) -> Result<Value, ApiError> {
    let Some(job) = &crawl.job else {
        return Err(ApiError::bad_request("this dashboard only reads; use `engine run --ui`"));
    };

    let message = match path {
        "/api/pause" => {
            job.controls.pause();
            "The crawl is paused.".to_owned()
        }
        "/api/resume" => {
            job.controls.resume();
            "The crawl goes on.".to_owned()
        }
        "/api/stop" => {
            (job.stop)();
            "Stopping once the requests in flight have finished.".to_owned()
        }
        "/api/rate" => set_rate(&job.controls, parse_body(body)?)?,
        "/api/crawl" => request_page(&job.controls, parse_body(body)?)?,
        _ => return Err(ApiError::not_found("there is no such command")),
    };
    tracing::info!("{message}");
    Ok(json!({ "message": message }))
}

fn set_rate(controls: &JobControls, Rate { host, rate }: Rate) -> Result<String, ApiError> {
    let limit = if rate == 0.0 { None } else { Some(rate) };
    if controls.set_rate(&host, limit).is_err() {
        return Err(ApiError::bad_request("a rate is a number of requests a second, or 0 for no limit"));
    }
    Ok(match limit {
        Some(rate) => format!("The rate for {host} is now {rate} a second."),
        None => format!("{host} now has no rate limit."),
    })
}

fn request_page(controls: &JobControls, page: Page) -> Result<String, ApiError> {
    let url = controls.request_page(&page.url, page.depth).map_err(ApiError::bad_request)?;
    let when = if controls.is_paused() { ", for when the crawl goes on" } else { "" };
    Ok(format!("{url} is queued{when}."))
}
