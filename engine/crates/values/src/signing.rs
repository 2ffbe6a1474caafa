//! The hashes and encodings with which a plugin signs a request.

use base64::Engine as _;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use hmac::{Hmac, Mac};
use sha2::{Digest, Sha256};

/// Returns the SHA-256 hash of `data`.
pub fn sha256(data: &[u8]) -> Vec<u8> {
    Sha256::digest(data).to_vec()
}

/// Returns the HMAC of `data` under `key`, with SHA-256 as its hash.
pub fn hmac_sha256(key: &[u8], data: &[u8]) -> Vec<u8> {
    let hmac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
    hmac.chain_update(data).finalize().into_bytes().to_vec()
}

/// Encodes `data` as standard Base64, with padding.
pub fn to_base64(data: &[u8]) -> String {
    STANDARD.encode(data)
}

/// Decodes Base64 in the standard or the URL-safe alphabet, with or without padding.
pub fn from_base64(text: &str) -> Option<Vec<u8>> {
    let standard = text.trim().trim_end_matches('=').replace('-', "+").replace('_', "/");
    STANDARD_NO_PAD.decode(standard).ok()
}
