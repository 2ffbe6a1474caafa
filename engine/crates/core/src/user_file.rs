//! Text files that users have saved: configs, seed lists, scripts, cookies, certificates and fixtures.

use crate::charset;

/// Returns the text of a user's file, whatever encoding and line ends their editor chose. Every line of the result
/// ends in a line feed alone, and a byte order mark is removed.
pub fn read_text(bytes: &[u8]) -> String {
    charset::decode_unlabelled(bytes).replace("\r\n", "\n").replace('\r', "\n")
}
