//! Serves a router over HTTP. The number of connections, the size of a request and the number of routes that block at
//! once are all limited.
//!
//! One thread does all of the network I/O. Routes that read the store run on its runtime's blocking threads.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{Request, State};
use axum::middleware::{self, Next};
use axum::response::Response;
use axum::routing::get;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::StatusCode;
use hyper::header::HeaderValue;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use serde_json::json;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tower_service::Service;

use super::api::{ApiError, ApiResponse};
use super::auth::Auth;
use super::query::Query;

const MAX_HEAD_BYTES: usize = 64 << 10;
const MAX_BODY_BYTES: usize = 1 << 20;
/// How many routes may block at once.
const MAX_ROUTE_THREADS: usize = 3;
/// How long a request's headers may take to arrive, and then how long its body may take.
const READ_TIMEOUT: Duration = Duration::from_secs(15);
/// How long a connection takes new requests.
const KEEP_ALIVE_TIME: Duration = Duration::from_secs(300);
/// How long to wait after failing to accept a connection.
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(100);
/// The headers that every response has.
const COMMON_HEADERS: [(&str, &str); 4] = [
    ("cache-control", "no-store"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
];

/// What one server allows its clients.
#[derive(Clone, Copy)]
pub struct Limits {
    /// How many connections may be open. Any other waits.
    pub connections: usize,
    /// How long a connection's last response may take, so that a client that stops reading does not keep it for ever.
    pub last_response_time: Duration,
}

/// Starts the thread that serves `router` and `/health` until the process ends. Every request has to pass `auth`.
pub fn start(listener: std::net::TcpListener, auth: Auth, router: Router, limits: Limits) -> Result<()> {
    let router = router
        .route("/health", get(async || ApiResponse::from(json!({ "status": "ok" }))))
        .method_not_allowed_fallback(async || {
            ApiError::new(StatusCode::METHOD_NOT_ALLOWED, "this method is not allowed here")
        })
        .layer(middleware::from_fn_with_state(Arc::new(auth), admit))
        .layer(middleware::map_response(add_common_headers));

    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .max_blocking_threads(MAX_ROUTE_THREADS)
        .build()
        .context("cannot start the runtime")?;
    listener.set_nonblocking(true)?;
    let listener = runtime.block_on(async { TcpListener::from_std(listener) })?;
    std::thread::Builder::new()
        .name("dashboard".to_owned())
        .spawn(move || runtime.block_on(accept_connections(listener, router, limits)))
        .context("cannot start a thread")?;
    Ok(())
}

/// axum's own loop limits neither the number of connections nor how long one may take.
async fn accept_connections(listener: TcpListener, router: Router, limits: Limits) {
    let permits = Arc::new(Semaphore::new(limits.connections));
    while let Ok(permit) = Arc::clone(&permits).acquire_owned().await {
        let Ok((stream, _)) = listener.accept().await else {
            // The crawl may be using every file descriptor that the process is allowed.
            tokio::time::sleep(ACCEPT_RETRY_DELAY).await;
            continue;
        };

        let router = router.clone();
        tokio::spawn(async move {
            serve_connection(stream, router, limits).await;
            drop(permit);
        });
    }
}

async fn serve_connection(stream: TcpStream, router: Router, limits: Limits) {
    // A router is always ready, so it need not be asked first.
    let service = service_fn(move |request| router.clone().call(request));
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(READ_TIMEOUT)
        .max_buf_size(MAX_HEAD_BYTES)
        .serve_connection(TokioIo::new(stream), service);
    let mut connection = std::pin::pin!(connection);

    // A client may disconnect at any time, so neither an error nor a timeout is worth reporting.
    if timeout(KEEP_ALIVE_TIME, connection.as_mut()).await.is_err() {
        connection.as_mut().graceful_shutdown();
        _ = timeout(limits.last_response_time, connection).await;
    }
}

/// Authorizes a request and reads its body. A route finds what the client may do among the request's extensions.
async fn admit(State(auth): State<Arc<Auth>>, request: Request, next: Next) -> Result<Response, ApiError> {
    let (mut head, body) = request.into_parts();
    let access = auth.authorize(&head, &Query::from_uri(&head.uri))?;
    head.extensions.insert(access);
    let body = read_body(body).await?;
    Ok(next.run(Request::from_parts(head, body.into())).await)
}

async fn read_body(body: Body) -> Result<Bytes, ApiError> {
    match timeout(READ_TIMEOUT, Limited::new(body, MAX_BODY_BYTES).collect()).await {
        Ok(Ok(collected)) => Ok(collected.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => {
            Err(ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, "the body is over 1MB"))
        }
        Ok(Err(_)) | Err(_) => Err(ApiError::bad_request("the body is cut short")),
    }
}

async fn add_common_headers(mut response: Response) -> Response {
    for (name, value) in COMMON_HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
