//! The routes of `engine serve`. Those under `/api/`, `/v1/` and `/v2/` are a released interface, which
//! `engine/assets/openapi.json` describes.

mod dashboards;
mod firecrawl;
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
use crate::api::mcp::Tools;
use crate::service::{RunRefused, ServedCrawl, Service, Summary};

const OPENAPI: &str = include_str!("../../../assets/openapi.json");
/// The last response may be all the records of a large run.
const LIMITS: Limits = Limits { connections: 512, last_response_time: Duration::from_secs(3600) };

/// What the routes share.
struct Shared {
    service: Arc<Service>,
    tools: Tools,
    dashboards: Dashboards,
    /// Each reply that is streamed holds one of these.
    streams: Arc<Semaphore>,
}

/// Starts to serve the routes on a new thread.
pub fn start(listener: TcpListener, auth: Auth, tools: Tools) -> Result<()> {
    let service = Arc::clone(&tools.service);
    // `Auth` checks the `Host` and `Origin` headers.
    let mcp = tools.server()?.into_router();
    let streams = Arc::new(Semaphore::new(json_lines::MAX_STREAMS));
    let shared = Arc::new(Shared { service, tools, dashboards: Dashboards::default(), streams });
    let router = public_routes()
        .merge(dashboard_routes())
        .route_service("/mcp", mcp)
        .fallback(async || ApiError::not_found("there is no such route"));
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
        .route("/v2/scrape", post(firecrawl::scrape))
        .route("/v2/map", post(firecrawl::map))
        .route("/v2/crawl", post(firecrawl::start_crawl))
        .route("/v2/crawl/{id}", get(firecrawl::status).delete(firecrawl::cancel))
        .route("/v2/crawl/{id}/errors", get(firecrawl::errors))
        .route("/v2/batch/scrape", post(firecrawl::start_batch))
        .route("/v2/batch/scrape/{id}", get(firecrawl::status).delete(firecrawl::cancel))
        .route("/v2/batch/scrape/{id}/errors", get(firecrawl::errors))
        .route("/v1/scrape", post(firecrawl::scrape))
        .route("/v1/map", post(firecrawl::map))
        .route("/v1/crawl", post(firecrawl::start_crawl))
        .route("/v1/crawl/{id}", get(firecrawl::status).delete(firecrawl::cancel))
        .route("/v1/crawl/{id}/errors", get(firecrawl::errors))
        .route("/v1/batch/scrape", post(firecrawl::start_batch))
        .route("/v1/batch/scrape/{id}", get(firecrawl::status).delete(firecrawl::cancel))
        .route("/v1/batch/scrape/{id}/errors", get(firecrawl::errors))
        .route("/v2/team/credit-usage", get(firecrawl::credits))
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
            RunRefused::AlreadyRunning | RunRefused::CallersJob => StatusCode::CONFLICT,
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
