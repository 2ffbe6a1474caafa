//! Everything that makes a connection: HTTP, logins, the browser and PostgreSQL, and the TLS under them.

pub mod fetch;
pub mod login;
#[cfg(feature = "postgres")]
pub mod postgres;
pub mod render;
pub mod tls;
