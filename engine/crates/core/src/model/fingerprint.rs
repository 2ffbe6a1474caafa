//! The hashes by which duplicate requests are recognised, and sets of them.

use std::collections::HashSet;
use std::hash::{BuildHasherDefault, Hasher};

use bincode::{Decode, Encode};

/// A keyed hash of a request's identity. Two requests with the same one are duplicates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Encode, Decode)]
pub struct Fingerprint(pub u64);

/// A set of fingerprints, which does not hash them again.
pub type FingerprintSet = HashSet<Fingerprint, BuildHasherDefault<IdentityHasher>>;

/// Uses a fingerprint as its own hash, which is safe because fingerprints are keyed hashes already.
#[derive(Default)]
pub struct IdentityHasher(u64);

impl Hasher for IdentityHasher {
    fn finish(&self) -> u64 {
        self.0
    }

    fn write(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            self.0 = self.0.rotate_left(8) ^ u64::from(byte);
        }
    }

    fn write_u64(&mut self, value: u64) {
        self.0 = value;
    }
}
