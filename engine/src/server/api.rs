//! What a route is given, and what it returns: a response, or an error.

use std::fmt::Display;

use axum::body::Bytes;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use http_body_util::BodyExt;
use hyper::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE, HeaderValue, WWW_AUTHENTICATE};
use hyper::{Method, StatusCode};
use serde_json::{Value, json};

use super::auth::Access;
use super::query::Query;

/// Lets the dashboard load only its own files, and forbids other sites to frame it.
const DEFAULT_CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
    connect-src 'self'; frame-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

/// A request that has been authorized and read in full.
pub struct ApiRequest {
    pub method: Method,
    /// The path below the dashboard's own, which starts with a slash.
    pub path: String,
    pub query: Query,
    pub body: Bytes,
    pub access: Access,
}

impl ApiRequest {
    /// Reads a request for `path`.
    pub async fn read(path: String, request: Request) -> Result<Self, ApiError> {
        let (mut head, body) = request.into_parts();
        let access = head.extensions.remove().ok_or_else(|| ApiError::forbidden("the request is not authorized"))?;
        let body = body.collect().await.map_err(ApiError::bad_request)?.to_bytes();
        Ok(Self { method: head.method, path, query: Query::from_uri(&head.uri), body, access })
    }
}

/// A response's body, and the headers that depend on the route.
pub struct ApiResponse {
    /// The `Content-Type` header without its charset, which is always UTF-8.
    pub media_type: &'static str,
    /// The whole body.
    pub body: String,
    /// The `Content-Security-Policy` header.
    pub content_security_policy: &'static str,
}

impl ApiResponse {
    /// Returns a response with the default content security policy.
    pub fn new(media_type: &'static str, body: impl Into<String>) -> Self {
        Self { media_type, body: body.into(), content_security_policy: DEFAULT_CONTENT_SECURITY_POLICY }
    }
}

impl From<Value> for ApiResponse {
    fn from(value: Value) -> Self {
        Self::new("application/json", value.to_string())
    }
}

impl IntoResponse for ApiResponse {
    fn into_response(self) -> Response {
        let headers = [
            (CONTENT_TYPE, format!("{}; charset=utf-8", self.media_type)),
            (CONTENT_SECURITY_POLICY, self.content_security_policy.to_owned()),
        ];
        (headers, self.body).into_response()
    }
}

/// An error with the status to answer with. It is sent as `{"success": false, "error": MESSAGE}`.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct ApiError {
    /// The response's status.
    pub status: StatusCode,
    message: String,
}

impl ApiError {
    /// Returns an error with this status.
    pub fn new(status: StatusCode, message: impl Display) -> Self {
        Self { status, message: message.to_string() }
    }

    /// Returns an error with status 400.
    pub fn bad_request(message: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    /// Returns an error with status 403.
    pub fn forbidden(message: impl Display) -> Self {
        Self::new(StatusCode::FORBIDDEN, message)
    }

    /// Returns an error with status 404.
    pub fn not_found(message: impl Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }
}

/// An error that is not already an [`ApiError`] is the server's own, and gets status 500.
impl From<anyhow::Error> for ApiError {
    fn from(error: anyhow::Error) -> Self {
        error.downcast().unwrap_or_else(|error| Self::new(StatusCode::INTERNAL_SERVER_ERROR, format_args!("{error:#}")))
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let mut response =
            (self.status, ApiResponse::from(json!({ "success": false, "error": self.message }))).into_response();
        if self.status == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}

/// Runs the part of a route that blocks, on a thread that may.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> Result<T, ApiError> {
    let result = tokio::task::spawn_blocking(work).await.map_err(anyhow::Error::from)?;
    Ok(result?)
}
