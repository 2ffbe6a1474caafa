//! Matches a `revisit` record, which has no body of its own, with the `response` record that has the same one.
//!
//! Crawlers name the original in different ways, so both records are described by keys, and match if they share one.

use super::records::Record;

/// Returns the keys that may find the original of a `revisit` record, the most exact first.
pub fn keys_of_revisit(revisit: &Record) -> Vec<String> {
    let mut keys = Vec::new();
    keys.extend(revisit.field("warc-refers-to").map(id_key));
    keys.extend(revisit.field("warc-payload-digest").map(digest_key));
    let url = revisit.field("warc-refers-to-target-uri").or(revisit.field("warc-target-uri"));
    if let (Some(url), Some(date)) = (url, revisit.field("warc-refers-to-date")) {
        keys.push(capture_key(url, date));
    }
    // A record that says only that its page had not changed refers to an earlier capture of the same URL.
    if keys.is_empty() {
        keys.extend(url.map(url_key));
    }
    keys
}

/// Returns the keys by which a `revisit` record may refer to a `response` record.
pub fn keys_of_response(response: &Record) -> Vec<String> {
    let mut keys = Vec::new();
    keys.extend(response.field("warc-record-id").map(id_key));
    keys.extend(response.field("warc-payload-digest").map(digest_key));
    if let Some(url) = response.field("warc-target-uri") {
        keys.extend(response.field("warc-date").map(|date| capture_key(url, date)));
        keys.push(url_key(url));
    }
    keys
}

fn id_key(id: &str) -> String {
    format!("id {}", without_brackets(id))
}

fn digest_key(digest: &str) -> String {
    format!("digest {}", digest.to_ascii_lowercase())
}

fn capture_key(url: &str, date: &str) -> String {
    format!("capture {} {date}", without_brackets(url))
}

fn url_key(url: &str) -> String {
    format!("url {}", without_brackets(url))
}

/// WARC 1.0's grammar puts every URI in angle brackets, and so does wget.
pub(super) fn without_brackets(uri: &str) -> &str {
    uri.trim_start_matches('<').trim_end_matches('>')
}
