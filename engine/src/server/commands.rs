//! Pause, resume, stop, a host's rate, and a page on demand.

use anyhow::Result;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Crawl;
use super::http::Rejection;
use crate::crawl::{ManualRequest, Stop};
use scrape_core::config::{SLOWEST_RATE, seeds};
use scrape_core::policy::domain::strip_login;
use scrape_core::policy::traps::MAX_URL_BYTES;
use scrape_core::text;

const MAX_DEPTH: u8 = 10;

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

pub fn obey(crawl: &Crawl, path: &str, body: &[u8]) -> Result<Value, Rejection> {
    let helm = crawl.helm.as_ref().ok_or_else(|| Rejection::bad("this dashboard only reads; use `engine run --ui`"))?;
    let said = match path {
        "/api/pause" | "/api/resume" => {
            helm.controls.send_modify(|controls| controls.is_paused = path == "/api/pause");
            if crawl.is_paused() { "The crawl is paused." } else { "The crawl goes on." }.to_owned()
        }
        "/api/stop" => {
            helm.stop.send_replace(Some(Stop::Interrupt));
            "Stopping once the requests in flight have finished.".to_owned()
        }
        "/api/rate" => {
            let Rate { host, rate } = parse(body)?;
            if rate != 0.0 && rate < SLOWEST_RATE {
                return Err(Rejection::bad("a rate is a number of requests a second, or 0 for no limit"));
            }
            helm.controls.send_modify(|controls| _ = controls.rates.insert(host.clone(), (rate > 0.0).then_some(rate)));
            if rate > 0.0 {
                format!("The rate for {host} is now {rate} a second.")
            } else {
                format!("{host} now has no rate limit.")
            }
        }
        "/api/crawl" => {
            let Page { url: text, depth } = parse(body)?;
            let mut url = seeds::parse_url(text.trim())
                .map_err(|reason| Rejection::bad(format_args!("that address cannot be used: {reason}")))?;
            if depth > MAX_DEPTH || url.as_str().len() > MAX_URL_BYTES {
                return Err(Rejection::bad(format_args!(
                    "the depth is over {MAX_DEPTH}, or the address over {}",
                    text::size(MAX_URL_BYTES)
                )));
            }
            strip_login(&mut url);
            let said =
                format!("{url} is queued{}.", if crawl.is_paused() { ", for when the crawl goes on" } else { "" });
            helm.controls.send_modify(|controls| controls.manual_requests.push(ManualRequest { url, depth }));
            said
        }
        _ => return Err(Rejection::missing("there is no such command")),
    };
    tracing::info!("{said}");
    Ok(json!({ "message": said }))
}
