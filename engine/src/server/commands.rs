//! The commands that control a running crawl: pause, resume, stop, set a host's rate, and request a page.

use hyper::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Crawl;
use super::api::ApiError;
use super::graph::State;
use super::query::parse_body;
use crate::JobControls;
use crate::store::StoredRun;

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

/// The run that the dashboard shows, and what that run has done with a URL.
pub struct Shown {
    /// The run as it is stored.
    pub stored: StoredRun,
    /// The URL, with the scheme that the run uses for its host if the user has left that out.
    pub url: String,
    /// The URL's state, if the run knows the URL.
    pub state: Option<State>,
}

/// Carries out the command at `path`. Logs a message that says what has happened, and returns it. `look_up` is called
/// with the URL of a page that is asked for.
pub fn apply_command(
    crawl: &Crawl,
    path: &str,
    body: &[u8],
    look_up: impl FnOnce(&str) -> Result<Shown, ApiError>,
) -> Result<Value, ApiError> {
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
        "/api/crawl" => {
            let page: Page = parse_body(body)?;
            request_page(&job.controls, &page, &look_up(&page.url)?)?
        }
        _ => return Err(ApiError::not_found("there is no such command")),
    };
    tracing::info!("{message}");
    Ok(json!({ "message": message }))
}

fn set_rate(controls: &JobControls, Rate { host, rate }: Rate) -> Result<String, ApiError> {
    let limit = if rate == 0.0 { None } else { Some(rate) };
    controls.set_rate(&host, limit).map_err(ApiError::bad_request)?;
    Ok(match limit {
        Some(rate) => format!("The rate for {host} is now {rate} a second."),
        None => format!("{host} now has no rate limit."),
    })
}

fn request_page(controls: &JobControls, page: &Page, Shown { stored, url, state }: &Shown) -> Result<String, ApiError> {
    let run = stored.run().number;
    let conflict = |message: String| Err(ApiError::new(StatusCode::CONFLICT, message));
    if let Some(latest) = stored.runs().latest()?.map(|latest| latest.number)
        && latest != run
    {
        return conflict(format!("pages can be added only to the latest run, which is run {latest}"));
    }
    match state {
        Some(State::Disallowed) => return conflict("robots.txt disallows that page".to_owned()),
        Some(state) if state.is_success() && page.depth == 0 => {
            return conflict(format!("run {run} has that page already; give a depth to follow its links"));
        }
        _ => {}
    }

    let url = controls.request_page(url, page.depth).map_err(ApiError::bad_request)?;
    let when = if controls.is_paused() { " when the pause ends" } else { "" };
    let mut message = format!("{url} will be added to run {run}{when}, if robots.txt allows it.");
    if !stored.is_running && stored.run().finished.is_none() {
        message += " That run was stopped, so the rest of it is resumed too.";
    }
    Ok(message)
}
