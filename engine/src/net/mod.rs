//! Everything that makes a connection: HTTP, logins, the browser, PostgreSQL and S3, and the TLS under them.

pub mod fetch;
pub mod login;
#[cfg(feature = "postgres")]
pub mod postgres;
pub mod render;
pub mod s3;
pub mod tls;
