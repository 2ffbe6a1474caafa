//! HTTP for the dashboard, with bounds on connections, bodies and the work that is done at once.

use std::collections::HashMap;
use std::convert::Infallible;
use std::fmt::Display;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode, Uri};
use hyper_util::rt::{TokioIo, TokioTimer};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

use super::auth::Door;
use super::routes::Routes;

const MAX_CONNECTIONS: usize = 48;
const MAX_BODY: usize = 1 << 20;
const WORKERS: usize = 3;
/// For a request to arrive; and for a connection, so that one which stops reading gives up its place.
const PATIENCE: Duration = Duration::from_secs(15);
const LIFETIME: Duration = Duration::from_secs(300);
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; frame-src 'self'; img-src data:; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

pub struct Answer {
    media_type: &'static str,
    body: String,
    pub policy: &'static str,
}

/// An error that is the asker's.
#[derive(Debug)]
pub struct Rejection {
    pub status: StatusCode,
    message: String,
}

pub struct Query(HashMap<String, String>);

impl Answer {
    pub fn new(media_type: &'static str, body: impl Into<String>) -> Self {
        Self { media_type, body: body.into(), policy: POLICY }
    }
}

impl From<Value> for Answer {
    fn from(value: Value) -> Self {
        Self::new("application/json", value.to_string())
    }
}

impl Rejection {
    pub fn new(status: StatusCode, message: impl Display) -> Self {
        Self { status, message: message.to_string() }
    }

    pub fn bad(message: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn missing(message: impl Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }
}

impl Display for Rejection {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Rejection {}

impl Query {
    pub fn of(uri: &Uri) -> Self {
        Self(url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).into_owned().collect())
    }

    /// None also if it is empty.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>, Rejection> {
        self.get(name)
            .map(str::parse)
            .transpose()
            .map_err(|_| Rejection::bad(format_args!("`{name}` must be a whole number")))
    }

    /// Finds the text of `q`, in any case.
    pub fn search(&self) -> Result<regex::Regex, Rejection> {
        let pattern = regex::escape(self.get("q").unwrap_or_default());
        regex::RegexBuilder::new(&pattern)
            .case_insensitive(true)
            .build()
            .map_err(|_| Rejection::bad("the search is too long"))
    }
}

pub fn start(listener: std::net::TcpListener, door: Door, routes: Routes) -> Result<()> {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.enable_all().max_blocking_threads(WORKERS).build().context("cannot start the runtime")?;
    listener.set_nonblocking(true)?;
    let listener = runtime.block_on(async { TcpListener::from_std(listener) })?;
    let serve = move || runtime.block_on(accept(listener, Arc::new((door, routes))));
    std::thread::Builder::new().name("dashboard".to_owned()).spawn(serve).map(drop).context("cannot start a thread")
}

async fn accept(listener: TcpListener, shared: Arc<(Door, Routes)>) {
    let places = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(place) = Arc::clone(&places).acquire_owned().await {
        let Ok((stream, _)) = listener.accept().await else {
            // The crawl may be using every file that can be open.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let shared = Arc::clone(&shared);
        let service = service_fn(move |request| respond(Arc::clone(&shared), request));
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(PATIENCE)
            .serve_connection(TokioIo::new(stream), service);
        // A browser may go away at any time.
        tokio::spawn(async move { drop((tokio::time::timeout(LIFETIME, connection).await, place)) });
    }
}

async fn answer(shared: Arc<(Door, Routes)>, request: Request<Incoming>) -> Result<Answer> {
    let (request, body) = request.into_parts();
    let query = Query::of(&request.uri);
    let token = shared.0.admit(&request, &query)?.map(str::to_owned);
    if request.uri.path() == "/health" {
        return Ok(json!({ "status": "ok" }).into());
    }
    let body = tokio::time::timeout(PATIENCE, Limited::new(body, MAX_BODY).collect()).await;
    let body = body
        .ok()
        .and_then(Result::ok)
        .ok_or_else(|| Rejection::bad("the body is cut short, or is over 1MB"))?
        .to_bytes();
    tokio::task::spawn_blocking(move || {
        shared.1.answer(&request.method, request.uri.path(), &query, &body, token.as_deref())
    })
    .await?
}

async fn respond(shared: Arc<(Door, Routes)>, request: Request<Incoming>) -> Result<Response<String>, Infallible> {
    let (status, answer) = match answer(shared, request).await {
        Ok(answer) => (StatusCode::OK, answer),
        Err(error) => {
            let status = error
                .downcast_ref()
                .map_or(StatusCode::INTERNAL_SERVER_ERROR, |rejection: &Rejection| rejection.status);
            (status, json!({ "error": format!("{error:#}") }).into())
        }
    };
    let response = Response::builder()
        .status(status)
        .header("content-type", format!("{}; charset=utf-8", answer.media_type))
        .header("content-security-policy", answer.policy)
        .header("cache-control", "no-store")
        .header("cross-origin-resource-policy", "same-origin")
        .header("referrer-policy", "same-origin")
        .header("x-content-type-options", "nosniff");
    Ok(response.body(answer.body).expect("the headers are the server's own"))
}
