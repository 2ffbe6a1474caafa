//! What a route returns: a response, or an error that is the client's fault.

use std::fmt::Display;

use hyper::StatusCode;
use serde_json::Value;

/// Lets the dashboard load only its own files, and forbids other sites to frame it.
const DEFAULT_CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
    connect-src 'self'; frame-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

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

/// An error that the client has caused. An error of any other type is sent with status 500.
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
