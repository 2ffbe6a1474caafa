//! A document that the survey itself needs.

use std::time::Duration;

use reqwest::header::{ACCEPT, HeaderMap, HeaderValue};
use url::Url;

use crate::net::fetch::HttpFetcher;
use scrape_core::charset;
use scrape_core::response::{BodyLimit, FetchError, status_line};

const MAX_REDIRECTS: usize = 5;
const MAX_BYTES: usize = 20 << 20;

pub enum Missing {
    NotFound,
    /// It has asked for a pause.
    Busy(Duration),
    Failed(String),
}

impl std::fmt::Display for Missing {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::NotFound => write!(f, "it answered {}", status_line(404)),
            Self::Busy(_) => write!(f, "it answered {}", status_line(429)),
            Self::Failed(reason) => f.write_str(reason),
        }
    }
}

impl From<FetchError> for Missing {
    fn from(fault: FetchError) -> Self {
        Self::Failed(fault.failure.detail)
    }
}

pub async fn json(fetcher: &HttpFetcher, mut url: Url, timeout: Duration) -> Result<String, Missing> {
    let headers = HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static("application/rdap+json, application/json"))]);
    let download = async {
        for _ in 0..=MAX_REDIRECTS {
            let (mut response, mut body) = (fetcher.send(&url, headers.clone(), None).await?, Vec::new());
            match (response.status, response.redirect(&url)) {
                (_, Some(target)) => url = target.map_err(|failure| Missing::Failed(failure.detail))?,
                (200, _) => {
                    response
                        .body
                        .read_to_end(&mut body, BodyLimit(MAX_BYTES, "the limit for a survey's own downloads"))
                        .await?;
                    return Ok(charset::decode_unlabelled(&body).into_owned());
                }
                (404, _) => return Err(Missing::NotFound),
                (429, _) => return Err(Missing::Busy(response.retry_after().unwrap_or(Duration::from_secs(10)))),
                (status, _) => return Err(Missing::Failed(format!("it answered {}", status_line(status)))),
            }
        }
        Err(Missing::Failed("it redirects too often".to_owned()))
    };
    tokio::time::timeout(timeout, download).await.unwrap_or_else(|_| Err(FetchError::timeout(timeout).into()))
}
