//! The routes of `engine serve`. Those under `/api/` are a released interface, which `engine/assets/openapi.json`
//! describes.

mod dashboards;
mod json_lines;

use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::extract::{FromRequestParts, RawPathParams, State};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get, post};
use axum::{Extension, Router};
use hyper::http::request::Parts;
use hyper::{StatusCode, Uri};
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use self::dashboards::Dashboards;
use super::api::{ApiError, ApiResponse};
use super::assets;
use super::auth::{Access, Auth};
use super::http::{self, Limits};
use super::metrics::{self, CrawlMetrics};
use crate::service::{RunRefused, ServedCrawl, Service, Summary};

const OPENAPI: &str = include_str!("../../../assets/openapi.json");
/// The last response may be all the records of a large run.
const LIMITS: Limits = Limits { connections: 256, last_response_time: Duration::from_secs(3600) };

/// What the routes share.
struct Shared {
    service: Arc<Service>,
    dashboards: Dashboards,
    /// Each reply that is streamed holds one of these.
    streams: Arc<Semaphore>,
}

/// Starts to serve the routes on a new thread.
pub fn start(listener: TcpListener, auth: Auth, service: Arc<Service>) -> Result<()> {
    let streams = Arc::new(Semaphore::new(json_lines::MAX_STREAMS));
    let shared = Arc::new(Shared { service, dashboards: Dashboards::default(), streams });
    let router =
        public_routes().merge(dashboard_routes()).fallback(async || ApiError::not_found("there is no such route"));
    http::start(listener, auth, router.with_state(shared), LIMITS)
}

/// A test compares the paths in this function with those in the OpenAPI document.
fn public_routes() -> Router<Arc<Shared>> {
    Router::new()
        .route("/api/crawls", get(list_crawls))
        .route("/api/crawls/{name}", get(show_crawl))
        .route("/api/crawls/{name}/runs", post(start_run))
        .route("/api/crawls/{name}/records", get(json_lines::records))
        .route("/api/crawls/{name}/pages", get(json_lines::pages))
        .route("/api/crawls/{name}/changes", get(json_lines::changes))
        .route("/metrics", get(show_metrics))
        .route("/openapi.json", get(async || ApiResponse::new("application/json", OPENAPI)))
}

fn dashboard_routes() -> Router<Arc<Shared>> {
    Router::new()
        .route("/", get(async |Extension(access): Extension<Access>| assets::page("crawls.js", &access)))
        .route("/assets/{*path}", get(show_asset))
        .route("/crawls/{name}/", any(dashboards::respond))
        .route("/crawls/{name}/{*path}", any(dashboards::respond))
}

/// The crawl that a route's `{name}` names.
struct NamedCrawl(Arc<ServedCrawl>);

impl FromRequestParts<Arc<Shared>> for NamedCrawl {
    type Rejection = ApiError;

    async fn from_request_parts(head: &mut Parts, shared: &Arc<Shared>) -> Result<Self, ApiError> {
        let parameters = RawPathParams::from_request_parts(head, shared).await.map_err(ApiError::bad_request)?;
        let (_, name) = parameters.iter().find(|(key, _)| *key == "name").unwrap_or_default();
        let crawl = shared.service.find(name);
        crawl.map(Self).ok_or_else(|| ApiError::not_found(format_args!("there is no crawl named `{name}`")))
    }
}

async fn list_crawls(State(shared): State<Arc<Shared>>) -> ApiResponse {
    let summaries = shared.service.summaries().await;
    summaries.iter().map(Summary::to_json).collect::<Value>().into()
}

async fn show_crawl(NamedCrawl(crawl): NamedCrawl) -> ApiResponse {
    crawl.summary().await.to_json().into()
}

async fn start_run(NamedCrawl(crawl): NamedCrawl) -> Result<Response, ApiError> {
    let run = crawl.request_run().await.map_err(|refusal| {
        let status = match refusal {
            RunRefused::AlreadyRunning => StatusCode::CONFLICT,
            RunRefused::UnusableConfig(_) => StatusCode::UNPROCESSABLE_ENTITY,
            RunRefused::Retired => StatusCode::SERVICE_UNAVAILABLE,
        };
        ApiError::new(status, refusal)
    })?;
    Ok((StatusCode::ACCEPTED, ApiResponse::from(json!({ "name": crawl.name(), "run": run }))).into_response())
}

async fn show_metrics(State(shared): State<Arc<Shared>>) -> ApiResponse {
    let summaries = shared.service.summaries().await;
    metrics::render(summaries.iter().map(|summary| CrawlMetrics {
        name: &summary.name,
        status: &summary.status,
        is_paused: summary.is_paused,
        in_flight: summary.in_flight,
        next_run_at: summary.next_run_at,
    }))
}

async fn show_asset(uri: Uri) -> Result<ApiResponse, ApiError> {
    assets::file(uri.path()).ok_or_else(|| ApiError::not_found("there is no such file"))
}
