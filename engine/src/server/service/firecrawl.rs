//! The routes of Firecrawl's API, under `/v2` and `/v1`. The two versions differ only in the links of a map.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{Path, State};
use hyper::header::HOST;
use hyper::{HeaderMap, StatusCode, Uri};
use serde_json::{Value, json};

use super::Shared;
use crate::api::jobs::JobKind;
use crate::api::{CallError, Fields};
use crate::server::api::{ApiError, ApiResponse};
use crate::server::query::Query;

/// What the route for credits reports. The engine counts none, but some clients test their key with that route.
const UNLIMITED_CREDITS: u64 = 1_000_000_000;

type Reply = Result<ApiResponse, ApiError>;

impl From<CallError> for ApiError {
    fn from(error: CallError) -> Self {
        let status = match error {
            CallError::Invalid(_) => StatusCode::BAD_REQUEST,
            CallError::Forbidden(_) => StatusCode::FORBIDDEN,
            CallError::NotFound(_) => StatusCode::NOT_FOUND,
            CallError::Timeout(_) => StatusCode::REQUEST_TIMEOUT,
            CallError::Ended(_) => StatusCode::CONFLICT,
            CallError::TooLarge(_) => StatusCode::PAYLOAD_TOO_LARGE,
            CallError::Unreadable(_) => StatusCode::UNPROCESSABLE_ENTITY,
            CallError::Busy(_) => StatusCode::TOO_MANY_REQUESTS,
            // After a 502, Firecrawl's Python client would send the request again.
            CallError::Failed(_) => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self::new(status, error)
    }
}

fn success(mut reply: Value) -> Reply {
    reply["success"] = true.into();
    Ok(reply.into())
}

/// Returns the URL of a request as its client knows it, without the query. A proxy in front may have ended TLS.
fn own_url(headers: &HeaderMap, uri: &Uri) -> String {
    let scheme = if headers.get("x-forwarded-proto").is_some_and(|it| it == "https") { "https" } else { "http" };
    let host = headers.get(HOST).and_then(|host| host.to_str().ok()).unwrap_or("localhost");
    format!("{scheme}://{host}{}", uri.path())
}

pub async fn scrape(State(shared): State<Arc<Shared>>, body: Bytes) -> Reply {
    let mut reply = json!({});
    reply["data"] = shared.tools.api.scrape(Fields::parse(&body)?).await?;
    success(reply)
}

pub async fn map(State(shared): State<Arc<Shared>>, uri: Uri, body: Bytes) -> Reply {
    let urls = shared.tools.api.map(Fields::parse(&body)?).await?;
    let link_to = |url: String| if uri.path().starts_with("/v1/") { url.into() } else { json!({ "url": url }) };
    success(json!({ "links": urls.into_iter().map(link_to).collect::<Value>() }))
}

pub async fn start_crawl(State(shared): State<Arc<Shared>>, headers: HeaderMap, uri: Uri, body: Bytes) -> Reply {
    let id = shared.tools.jobs.start(JobKind::Crawl, Fields::parse(&body)?).await?.id;
    success(json!({ "id": id, "url": format!("{}/{id}", own_url(&headers, &uri)) }))
}

pub async fn start_batch(State(shared): State<Arc<Shared>>, headers: HeaderMap, uri: Uri, body: Bytes) -> Reply {
    let started = shared.tools.jobs.start(JobKind::Batch, Fields::parse(&body)?).await?;
    let url = format!("{}/{}", own_url(&headers, &uri), started.id);
    success(json!({ "id": started.id, "url": url, "invalidURLs": started.invalid_urls }))
}

pub async fn status(State(shared): State<Arc<Shared>>, JobId(id): JobId, headers: HeaderMap, uri: Uri) -> Reply {
    let skip: usize = Query::from_uri(&uri).number("skip")?.unwrap_or(0);
    let report = shared.tools.jobs.report(&id, skip).await?;
    let mut reply = json!(report);
    reply["creditsUsed"] = report.completed.into();
    // Some clients loop for as long as there is a `next`, so it is given only if more is stored already.
    let next_skip = skip.saturating_add(report.data.len());
    if next_skip < report.completed {
        reply["next"] = format!("{}?skip={next_skip}", own_url(&headers, &uri)).into();
    }
    success(reply)
}

pub async fn errors(State(shared): State<Arc<Shared>>, JobId(id): JobId) -> Reply {
    Ok(json!(shared.tools.jobs.errors(&id).await?).into())
}

pub async fn cancel(State(shared): State<Arc<Shared>>, JobId(id): JobId) -> Reply {
    shared.tools.jobs.cancel(&id).await?;
    Ok(json!({ "status": "cancelled" }).into())
}

pub async fn credits() -> Reply {
    success(json!({ "data": { "remainingCredits": UNLIMITED_CREDITS } }))
}

/// The `{id}` of a route.
pub struct JobId(String);

impl<S: Send + Sync> axum::extract::FromRequestParts<S> for JobId {
    type Rejection = ApiError;

    async fn from_request_parts(head: &mut hyper::http::request::Parts, state: &S) -> Result<Self, ApiError> {
        let Path(id) = Path::from_request_parts(head, state).await.map_err(ApiError::not_found)?;
        Ok(Self(id))
    }
}
