//! The dashboard's HTTP connections. The number of connections, the size of a body and the number of routes that run at
//! once are all limited.
//!
//! One thread does all of the network I/O. Routes read the store, so they run on its runtime's blocking threads.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use http_body_util::{BodyExt, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use serde_json::json;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::api::{ApiError, ApiResponse};
use super::auth::Auth;
use super::query::Query;
use super::routes::{ApiRequest, Routes};

const MAX_CONNECTIONS: usize = 48;
const MAX_BODY_BYTES: usize = 1 << 20;
/// How many routes may run at once.
const MAX_ROUTE_THREADS: usize = 3;
/// How long a request's headers may take to arrive, and then how long its body may take.
const READ_TIMEOUT: Duration = Duration::from_secs(15);
/// How long a connection may stay open, so that a client that stops reading does not hold its permit for ever.
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(300);
/// How long to wait after failing to accept a connection.
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(100);

/// What all connections share.
struct Server {
    auth: Auth,
    routes: Routes,
}

/// Starts the thread that serves `listener` until the process ends.
pub fn start(listener: std::net::TcpListener, auth: Auth, routes: Routes) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .max_blocking_threads(MAX_ROUTE_THREADS)
        .build()
        .context("cannot start the runtime")?;
    listener.set_nonblocking(true)?;
    let listener = runtime.block_on(async { TcpListener::from_std(listener) })?;

    let server = Arc::new(Server { auth, routes });
    std::thread::Builder::new()
        .name("dashboard".to_owned())
        .spawn(move || runtime.block_on(accept_connections(listener, server)))
        .context("cannot start a thread")?;
    Ok(())
}

async fn accept_connections(listener: TcpListener, server: Arc<Server>) {
    let permits = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(permit) = Arc::clone(&permits).acquire_owned().await {
        let Ok((stream, _)) = listener.accept().await else {
            // The crawl may be using every file descriptor that the process is allowed.
            tokio::time::sleep(ACCEPT_RETRY_DELAY).await;
            continue;
        };

        let server = Arc::clone(&server);
        tokio::spawn(async move {
            serve_connection(stream, server).await;
            drop(permit);
        });
    }
}

async fn serve_connection(stream: TcpStream, server: Arc<Server>) {
    let service = service_fn(move |request| respond(Arc::clone(&server), request));
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(READ_TIMEOUT)
        .serve_connection(TokioIo::new(stream), service);
    // A browser may disconnect at any time, so neither an error nor a timeout is worth reporting.
    _ = timeout(CONNECTION_TIMEOUT, connection).await;
}

/// Handles a request, and turns the result into an HTTP response. An error is sent as `{"error": MESSAGE}`.
async fn respond(server: Arc<Server>, request: Request<Incoming>) -> Result<Response<String>, Infallible> {
    match handle(server, request).await {
        Ok(response) => Ok(http_response(StatusCode::OK, response)),
        Err(error) => {
            let status = match error.downcast_ref::<ApiError>() {
                Some(client_error) => client_error.status,
                None => StatusCode::INTERNAL_SERVER_ERROR,
            };
            let body = json!({ "error": format!("{error:#}") });
            Ok(http_response(status, body.into()))
        }
    }
}

/// Authorizes a request, reads its body and runs its route.
async fn handle(server: Arc<Server>, request: Request<Incoming>) -> Result<ApiResponse> {
    let (head, body) = request.into_parts();
    let query = Query::from_uri(&head.uri);
    let token = server.auth.authorize(&head, &query)?.map(str::to_owned);
    // A health check must not wait for a free route thread.
    if head.uri.path() == "/health" {
        return Ok(json!({ "status": "ok" }).into());
    }

    let body = read_body(body).await?;
    let request = ApiRequest { method: head.method, uri: head.uri, query, body, token };
    tokio::task::spawn_blocking(move || server.routes.handle(&request)).await?
}

async fn read_body(body: Incoming) -> Result<Bytes, ApiError> {
    match timeout(READ_TIMEOUT, Limited::new(body, MAX_BODY_BYTES).collect()).await {
        Ok(Ok(collected)) => Ok(collected.to_bytes()),
        Ok(Err(_)) | Err(_) => Err(ApiError::bad_request("the body is cut short, or is over 1MB")),
    }
}

/// Adds the headers that every response has.
fn http_response(status: StatusCode, response: ApiResponse) -> Response<String> {
    Response::builder()
        .status(status)
        .header("content-type", format!("{}; charset=utf-8", response.media_type))
        .header("content-security-policy", response.content_security_policy)
        .header("cache-control", "no-store")
        .header("cross-origin-resource-policy", "same-origin")
        .header("referrer-policy", "same-origin")
        .header("x-content-type-options", "nosniff")
        .body(response.body)
        .expect("the headers are the server's own")
}
