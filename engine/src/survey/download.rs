//! Downloads the JSON documents that the survey itself needs. Each download is limited in time, size and redirects.

use std::time::Duration;

use http::header::{ACCEPT, HeaderMap, HeaderValue};
use scrape_core::charset;
use scrape_core::response::{BodyLimit, FetchError, status_line};
use url::Url;

use crate::net::fetch::HttpFetcher;

const MAX_REDIRECTS: usize = 5;
const MAX_BODY_BYTES: usize = 20 << 20;

/// How long to wait after a 429 response that has no `Retry-After`.
const DEFAULT_RETRY_AFTER: Duration = Duration::from_secs(10);

/// Why a document could not be downloaded.
#[derive(Debug, thiserror::Error)]
pub enum DownloadError {
    /// The server has no such document.
    #[error("it answered {}", status_line(404))]
    NotFound,
    /// The server asks for a pause.
    #[error("it answered {}", status_line(429))]
    RateLimited {
        /// How long the pause should be.
        retry_after: Duration,
    },
    /// The download failed for another reason, which is given.
    #[error("{0}")]
    Failed(String),
}

impl From<FetchError> for DownloadError {
    fn from(error: FetchError) -> Self {
        Self::Failed(error.failure.detail)
    }
}

/// Requests JSON from `url`, and returns the body as text without parsing it. `timeout` includes any redirects.
pub async fn download_json(fetcher: &HttpFetcher, url: Url, timeout: Duration) -> Result<String, DownloadError> {
    match tokio::time::timeout(timeout, fetch_following_redirects(fetcher, url)).await {
        Ok(result) => result,
        Err(_) => Err(FetchError::timeout(timeout).into()),
    }
}

async fn fetch_following_redirects(fetcher: &HttpFetcher, mut url: Url) -> Result<String, DownloadError> {
    let mut headers = HeaderMap::new();
    headers.insert(ACCEPT, HeaderValue::from_static("application/rdap+json, application/json"));

    for _ in 0..=MAX_REDIRECTS {
        let mut response = fetcher.send(&url, headers.clone(), None).await?;
        if let Some(target) = response.redirect(&url) {
            url = target.map_err(|failure| DownloadError::Failed(failure.detail))?;
            continue;
        }

        return match response.status {
            200 => {
                let limit = BodyLimit { max_bytes: MAX_BODY_BYTES, name: "the limit for a survey's own downloads" };
                let mut body = Vec::new();
                response.body.read_to_end(&mut body, limit).await?;
                Ok(charset::decode_unlabelled(&body).into_owned())
            }
            404 => Err(DownloadError::NotFound),
            429 => {
                let retry_after = response.retry_after().unwrap_or(DEFAULT_RETRY_AFTER);
                Err(DownloadError::RateLimited { retry_after })
            }
            status => Err(DownloadError::Failed(format!("it answered {}", status_line(status)))),
        };
    }
    Err(DownloadError::Failed("it redirects too often".to_owned()))
}
