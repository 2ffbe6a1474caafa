//! Pause, resume, stop, a host's rate, and a page on demand.

use anyhow::Result;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Crawl;
use super::http::Rejection;
use crate::JobControls;

#[derive(Deserialize)]
struct Rate {
    host: String,
    rate: f64,
}

#[derive(Deserialize)]
struct Page {
    url: String,
    #[serde(default)]
    depth: u8,
}

pub fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, Rejection> {
    serde_json::from_slice(body).map_err(|error| Rejection::bad(format_args!("the body cannot be read: {error}")))
}

/// Carries out the command at `path`, and returns a message that says what has happened.
pub fn apply_command(crawl: &Crawl, path: &str, body: &[u8]) -> Result<Value, Rejection> {
    let job = crawl.job.as_ref().ok_or_else(|| Rejection::bad("this dashboard only reads; use `engine run --ui`"))?;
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
        "/api/rate" => set_rate(&job.controls, parse(body)?)?,
        "/api/crawl" => request_page(&job.controls, parse(body)?)?,
        _ => return Err(Rejection::missing("there is no such command")),
    };
    tracing::info!("{message}");
    Ok(json!({ "message": message }))
}

fn set_rate(controls: &JobControls, Rate { host, rate }: Rate) -> Result<String, Rejection> {
    let limit = if rate == 0.0 { None } else { Some(rate) };
    if controls.set_rate(&host, limit).is_err() {
        return Err(Rejection::bad("a rate is a number of requests a second, or 0 for no limit"));
    }
    Ok(match limit {
        Some(rate) => format!("The rate for {host} is now {rate} a second."),
        None => format!("{host} now has no rate limit."),
    })
}

fn request_page(controls: &JobControls, page: Page) -> Result<String, Rejection> {
    let url = controls.request_page(&page.url, page.depth).map_err(Rejection::bad)?;
    let when = if controls.is_paused() { ", for when the crawl goes on" } else { "" };
    Ok(format!("{url} is queued{when}."))
}
