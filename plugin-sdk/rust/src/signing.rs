//! What a `prepare` hook needs in order to sign a request. The engine does the work, so a plugin needs no crate for it.
//!
//! ```
//! use scrape_plugin_sdk::signing::{hmac_sha256, to_hex};
//!
//! // This is test case 2 of RFC 4231.
//! let signature = to_hex(hmac_sha256("Jefe", "what do ya want for nothing?"));
//! assert_eq!(signature, "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843");
//! ```

use crate::host;

/// Returns the SHA-256 hash of `data`.
pub fn sha256(data: impl AsRef<[u8]>) -> Vec<u8> {
    host::sha256(data.as_ref())
}

/// Returns the HMAC of `data` under `key`, with SHA-256 as its hash.
pub fn hmac_sha256(key: impl AsRef<[u8]>, data: impl AsRef<[u8]>) -> Vec<u8> {
    host::hmac_sha256(key.as_ref(), data.as_ref())
}

/// Writes each byte as two lower-case hexadecimal digits.
pub fn to_hex(data: impl AsRef<[u8]>) -> String {
    data.as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Encodes `data` as standard Base64, with padding.
pub fn to_base64(data: impl AsRef<[u8]>) -> String {
    host::to_base64(data.as_ref())
}

/// Decodes Base64 in the standard or the URL-safe alphabet, with or without padding. It returns `None` for other text.
pub fn from_base64(text: &str) -> Option<Vec<u8>> {
    host::from_base64(text)
}
